//! What to buy of provisioned capacity, and what it costs against paying by the token.

use serde::{Deserialize, Serialize};

/// Of the calls to one model. Shares are from 0 to 1, and a month is 30 days.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Purchase {
    pub kind: String,
    /// What the units are called, in the plural.
    pub unit: String,
    pub model: String,
    /// Otherwise it is a quota, and every call is still paid by the token.
    pub is_bought: bool,
    pub spillover: bool,
    /// In words.
    pub traffic: String,
    /// Conversations; `None` where they arrive as recorded.
    pub peak_rate_per_minute: Option<f64>,
    /// The units that the mean traffic would use to the full.
    pub mean_need: f64,
    /// The same for the peak.
    pub peak_need: f64,
    /// The tokens that the mean request holds while it runs, beyond what it settles to.
    pub held_per_request: f64,
    /// `peak_need`, rounded up to a size on sale.
    pub units_for_peak: f64,
    /// With spillover and a price, the cheapest size. Otherwise the smallest at which enough conversations
    /// find room for every request.
    pub units_to_buy: f64,
    pub units_set: Option<f64>,
    /// The share of requests whose prompt no number of units serves.
    pub too_long: f64,
    /// With no units. `None` when the model has no price.
    pub per_token_monthly_usd: Option<f64>,
    /// Of the calls to other models that have a price.
    pub other_models_monthly_usd: f64,
    /// How busy a unit must be to cost less than its tokens would. Over 1, it never does.
    pub break_even_utilisation: Option<f64>,
    /// Smallest first.
    pub sizes: Vec<Size>,
    /// Hours since the start, and the units needed from then on. Empty for steady traffic.
    pub need_over_time: Vec<(f64, f64)>,
}

/// The traffic on one number of units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Size {
    pub units: f64,
    /// Where output is sold apart.
    pub output_units: Option<f64>,
    pub utilisation: f64,
    /// The share of requests that are paid by the token.
    pub spilled: f64,
    /// The share of requests whose first try is turned away.
    pub refused: f64,
    /// The share of conversations in which no request lacks room.
    pub unhindered: f64,
    /// `None` when the units have no price.
    pub units_monthly_usd: Option<f64>,
    /// With what is paid by the token.
    pub monthly_usd: Option<f64>,
}

impl Purchase {
    pub fn size(&self, units: f64) -> Option<&Size> {
        self.sizes.iter().find(|size| size.units == units)
    }
}
