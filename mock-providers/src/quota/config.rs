//! The `provider.quota` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolfare_wire::Maker;

use super::{Limit, Tier};
use crate::ConfigError;

/// The account's rate limits. Each model has its own buckets, which start full and refill steadily.
/// With no key set, nothing is limited.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct QuotaConfig {
    /// A published tier, such as `anthropic-start` or `openai-build`. The keys below override its
    /// figures. Accounts differ, so prefer the figures in your provider's console.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier: Option<String>,
    /// Requests a minute. Agents with many short trips meet this limit first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rpm: Option<u64>,
    /// Requests a day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rpd: Option<u64>,
    /// Input tokens a minute. History is sent again on every trip, so long conversations meet it first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tpm: Option<u64>,
    /// Output tokens a minute. A request is admitted while any are left, and may overdraw them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tpm: Option<u64>,
    /// Tokens a minute in one bucket. Under OpenAI's rules a request takes the greater of its input
    /// and its output limit; under the others, its input and its output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpm: Option<u64>,
    /// Whose way of charging the buckets applies. The default is the tier's, else the model's maker's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<QuotaRules>,
    /// Whether input read from the cache is charged. By default it is, except under Anthropic's rules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count_cache_reads: Option<bool>,
    /// The share of every limit that other users of the account take, from 0 to under 1.
    pub other_traffic: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum QuotaRules {
    /// The output limit is reserved, and a request refused for its tokens still counts as a request.
    OpenAi,
    /// Cache reads are free.
    Anthropic,
    /// Each token counts once.
    Gemini,
}

impl QuotaRules {
    /// Most other hosts speak OpenAI's protocol but do not reserve the output limit.
    pub(super) fn of(maker: Maker) -> Self {
        match maker {
            Maker::OpenAi => Self::OpenAi,
            Maker::Anthropic => Self::Anthropic,
            Maker::Google | Maker::Other => Self::Gemini,
        }
    }
}

impl QuotaConfig {
    pub fn is_limited(&self) -> bool {
        self.tier.is_some() || Limit::ALL.iter().any(|&limit| self.limit(limit).is_some())
    }

    pub(super) fn limit(&self, limit: Limit) -> Option<u64> {
        match limit {
            Limit::Rpm => self.rpm,
            Limit::Rpd => self.rpd,
            Limit::InputTpm => self.input_tpm,
            Limit::OutputTpm => self.output_tpm,
            Limit::Tpm => self.tpm,
        }
    }

    /// Checks every key, and gives the tier that is named.
    pub(super) fn check(&self) -> Result<Option<&'static Tier>, ConfigError> {
        if let Some(limit) = Limit::ALL.into_iter().find(|&limit| self.limit(limit) == Some(0)) {
            return Err(ConfigError(format!(
                "{} must be at least 1; leave it out for no limit",
                limit.key()
            )));
        }
        if !(0.0..1.0).contains(&self.other_traffic) {
            return Err(ConfigError("provider.quota.other_traffic is a share, from 0 to under 1".into()));
        }
        self.tier.as_deref().map(Tier::named).transpose()
    }
}
