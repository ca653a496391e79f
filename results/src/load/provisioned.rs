//! What provisioned capacity did under a load.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProvisionedUse {
    pub units: f64,
    /// What the units are called, in the plural.
    pub unit: String,
    pub model: String,
    /// Otherwise it is a quota, and every call is still paid by the token.
    pub is_bought: bool,
    /// For 30 days; `None` when the units have no price.
    pub units_monthly_usd: Option<f64>,
    /// Requests that the units served whole.
    pub served: u64,
    /// Requests to their model that were paid by the token, in whole or in part.
    pub spilled: u64,
    /// What the units served would have cost by the token. The run's cost includes it.
    pub served_nano_usd: u64,
    /// The time for which the requests sent in the window would keep all the units busy.
    pub busy_nanoseconds: u64,
}

impl ProvisionedUse {
    pub(super) fn merge(&mut self, other: &Self) {
        add!(self, other: served, spilled, served_nano_usd, busy_nanoseconds);
    }
}
