//! The `[provider]` table of a scenario.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{CacheMode, FaultConfig, Latency, ModelPrices, QuotaConfig};

/// How the mock provider bills and paces its replies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderConfig {
    /// Bill every trip as this model instead of the recorded one.
    /// Replies stay as recorded, so this shows what they would cost there, not what it would answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Where the cached share of input comes from. The default is `recorded` for a trace that has
    /// usage, and otherwise `modelled`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<CacheMode>,
    /// How long replies take. The default is each trip's recorded time, else a fit to the recorded
    /// times, else the model's preset, else a guess.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency: Option<Latency>,
    /// The length of the text that answers every request when there is no trace. The default is 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_tokens: Option<u64>,
    /// Longer prompts are refused. The default is the model's listed window, if it has one. A trip
    /// that is sent as recorded is never refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// Prices by model name, for a negotiated rate or a model that is not listed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub prices: BTreeMap<String, ModelPrices>,
    /// How many requests a self-hosted server works on at once; the rest wait their turn. Each runs
    /// at full speed, so set the latency that was measured with all slots busy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slots: Option<usize>,
    /// How many requests may wait for a slot before the next gets a 503. By default, any number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_queue: Option<usize>,
    pub quota: QuotaConfig,
    pub faults: FaultConfig,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

/// A duration written like `200ms`, `2.5s` or `10m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TimeSpan(pub Duration);

impl TimeSpan {
    /// Keeps sums of spans far from overflow.
    pub const MAX: Duration = Duration::from_secs(366 * 24 * 3600);
}

impl FromStr for TimeSpan {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let signed = text.trim().to_lowercase().parse::<SignedDuration>().ok();
        match signed.and_then(|signed| Duration::try_from(signed).ok()) {
            Some(duration) if duration <= Self::MAX => Ok(Self(duration)),
            Some(_) => Err(format!("`{text}` is longer than a year")),
            None => Err(format!("`{text}` is not a duration; write one like `200ms`, `2.5s`, `10m` or `1h`")),
        }
    }
}

impl fmt::Display for TimeSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_secs() {
            0 => write!(f, "{}ms", self.0.as_nanos() as f64 / 1e6),
            _ => write!(f, "{}s", self.0.as_nanos() as f64 / 1e9),
        }
    }
}

impl TryFrom<String> for TimeSpan {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<TimeSpan> for String {
    fn from(span: TimeSpan) -> Self {
        span.to_string()
    }
}

impl JsonSchema for TimeSpan {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["200ms", "2.5s", "10m"] })
    }
}
