//! What a plan says of a server that its user hosts.

use serde::{Deserialize, Serialize};

use crate::server::Reach;

/// At the variant's highest rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hosting {
    pub replicas: u32,
    /// The share of input that is read from the server's cache.
    pub cached_share: f64,
    /// What a replica then has under way.
    pub load: Reach,
    /// It goes further than any run that the server was fitted to.
    pub beyond_measured: bool,
    pub replica_hour_usd: Option<f64>,
    /// With every replica that busy, all day.
    pub cost_usd_per_conversation: Option<f64>,
    pub against: Option<Against>,
}

/// The same conversations at an API, paid by the token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Against {
    pub model: String,
    pub cost_usd_per_conversation: f64,
    /// The mean rate from which one replica costs less. `None` where it could not carry that rate's peak.
    pub break_even_per_minute: Option<f64>,
}

impl Hosting {
    pub const HOURS_A_MONTH: f64 = 30.0 * 24.0;
}
