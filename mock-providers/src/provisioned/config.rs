//! The `provider.provisioned` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ConfigError, TimeSpan};

/// Capacity that is bought or capped, for one model. Calls to other models are paid by the token.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Provisioned {
    /// Whose rules apply.
    pub kind: Option<CapacityKind>,
    /// How much there is: PTUs, GSUs, Scale Tier's input units, Reserved Tier's dollars a minute, or else
    /// tokens a minute. `plan` needs none.
    pub units: Option<f64>,
    /// The same for output, where that is sold apart.
    pub output_units: Option<f64>,
    /// The model that it is for. The default is the one that is sent the most tokens.
    pub model: Option<String>,
    /// Whether a request that finds no room is paid by the token instead of refused. By default it is, except
    /// on Azure and under Bedrock's quota.
    pub spillover: Option<bool>,
    /// It is kept within one region, which changes the sizes on sale, the price or the weights.
    pub regional: bool,
    /// How long it is bought for, which chooses the published price. The default is `month`.
    pub term: Option<Term>,
    /// What a unit costs for 30 days, in US dollars. The default is the published price, where there is one.
    pub unit_price: Option<f64>,
    /// The same for an output unit.
    pub output_unit_price: Option<f64>,
    /// The input tokens a minute that a unit serves, for a model with no figures here.
    pub unit_tpm: Option<f64>,
    /// The output tokens a minute that one of Scale Tier's output units serves.
    pub output_unit_tpm: Option<f64>,
    /// How many input tokens an output token counts as. Bedrock calls it the burndown rate.
    pub output_weight: Option<f64>,
    /// The output limit of a request that shows none, as in an agent's log. Azure and Bedrock hold it until
    /// the reply ends.
    pub max_tokens: Option<u64>,
    /// The time over which use is counted. A longer one lets larger bursts through.
    pub window: Option<TimeSpan>,
    /// Bedrock's cap on a day's tokens. By default there is none.
    pub daily_tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CapacityKind {
    #[serde(alias = "azure", alias = "azure_ptu", alias = "ptu")]
    AzurePtu,
    #[serde(alias = "bedrock", alias = "bedrock_quota")]
    BedrockQuota,
    #[serde(alias = "bedrock_reserved")]
    BedrockReserved,
    #[serde(alias = "vertex", alias = "vertex_gsu", alias = "gsu")]
    VertexGsu,
    #[serde(alias = "openai_scale")]
    OpenaiScale,
    #[serde(alias = "openai_reserved")]
    OpenaiReserved,
    #[serde(alias = "anthropic_priority")]
    AnthropicPriority,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Term {
    Hour,
    Week,
    Month,
    Quarter,
    Year,
}

impl CapacityKind {
    /// As a scenario has it.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }

    pub fn sells_output_apart(self) -> bool {
        matches!(self, Self::BedrockReserved | Self::OpenaiScale | Self::AnthropicPriority)
    }

    /// What its units are called, in the plural.
    pub fn units(self) -> &'static str {
        match self {
            Self::AzurePtu => "PTUs",
            Self::VertexGsu => "GSUs",
            Self::OpenaiScale => "units",
            Self::OpenaiReserved => "dollars a minute",
            Self::BedrockQuota | Self::BedrockReserved | Self::AnthropicPriority => "tokens a minute",
        }
    }
}

impl Provisioned {
    /// Checks every key, and gives the kind.
    pub(crate) fn check(&self) -> Result<CapacityKind, ConfigError> {
        use CapacityKind::*;
        let fail = |problem: String| Err(ConfigError(format!("provider.provisioned.{problem}")));
        let Some(kind) = self.kind else {
            return fail(
                "kind is missing; set it to `azure-ptu`, `bedrock-quota` or `vertex-gsu`, say".into(),
            );
        };
        let (is_apart, is_sold) = (kind.sells_output_apart(), kind != BedrockQuota);
        let numbers = [
            ("units", self.units, true),
            ("output_units", self.output_units, is_apart),
            ("unit_price", self.unit_price, is_sold),
            ("output_unit_price", self.output_unit_price, is_apart),
            ("unit_tpm", self.unit_tpm, matches!(kind, AzurePtu | VertexGsu | OpenaiScale)),
            ("output_unit_tpm", self.output_unit_tpm, kind == OpenaiScale),
            ("output_weight", self.output_weight, matches!(kind, AzurePtu | VertexGsu | BedrockQuota)),
            ("max_tokens", self.max_tokens.map(|tokens| tokens as f64), true),
            ("window", self.window.map(|span| span.0.as_secs_f64()), true),
            ("daily_tokens", self.daily_tokens.map(|tokens| tokens as f64), !is_sold),
        ];
        for (key, value, applies) in numbers {
            match value {
                Some(_) if !applies => {
                    return fail(format!("{key} does not apply to {}; leave it out", kind.name()));
                }
                Some(value) if !(1e-6..1e15).contains(&value) => {
                    return fail(format!("{key} must be a number above 0"));
                }
                _ => {}
            }
        }
        if is_apart && self.units.is_some() != self.output_units.is_some() {
            return fail(format!(
                "units and output_units go together: {} sells input and output apart",
                kind.name()
            ));
        }
        match (kind, self.spillover) {
            (AzurePtu | VertexGsu, _) | (_, None) => Ok(kind),
            (_, Some(spills)) if spills == is_sold => Ok(kind),
            _ => fail(format!("spillover cannot be chosen for {}; leave it out", kind.name())),
        }
    }

    /// Whether what finds no room is paid by the token.
    pub fn spills(&self) -> bool {
        let refuses = matches!(self.kind, Some(CapacityKind::AzurePtu | CapacityKind::BedrockQuota));
        self.spillover.unwrap_or(!refuses)
    }

    /// Input and output units; 0 of the latter where they are not sold apart.
    pub fn size(&self) -> Option<[f64; 2]> {
        Some([self.units?, self.output_units.unwrap_or(0.0)])
    }
}
