//! The kinds of rate limit.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolfare_wire::Quota;

/// One of the rate limits that a provider keeps for each model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuotaLimit {
    Rpm,
    Rpd,
    InputTpm,
    OutputTpm,
    Tpm,
}

impl QuotaLimit {
    pub const ALL: [Self; 5] = [Self::Rpm, Self::Rpd, Self::InputTpm, Self::OutputTpm, Self::Tpm];

    /// The scenario key that sets it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Rpm => "provider.quota.rpm",
            Self::Rpd => "provider.quota.rpd",
            Self::InputTpm => "provider.quota.input_tpm",
            Self::OutputTpm => "provider.quota.output_tpm",
            Self::Tpm => "provider.quota.tpm",
        }
    }

    /// The time in which an empty bucket refills.
    pub fn window(self) -> Duration {
        Duration::from_secs(if self == Self::Rpd { 24 * 3600 } else { 60 })
    }

    pub fn on_the_wire(self) -> Quota {
        match self {
            Self::Rpm => Quota::Requests,
            Self::Rpd => Quota::DailyRequests,
            Self::InputTpm | Self::Tpm => Quota::InputTokens,
            Self::OutputTpm => Quota::OutputTokens,
        }
    }

    pub fn counts_requests(self) -> bool {
        matches!(self, Self::Rpm | Self::Rpd)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Rpm => "requests a minute",
            Self::Rpd => "requests a day",
            Self::InputTpm => "input tokens a minute",
            Self::OutputTpm => "output tokens a minute",
            Self::Tpm => "tokens a minute",
        }
    }
}
