//! The providers' published rate limits.

use toolfare_wire::ModelName;

use super::{Limit, QuotaRules};
use crate::ConfigError;

const THOUSAND: u64 = 1_000;
const MILLION: u64 = 1_000_000;

/// A provider's rate limits for one class of account.
#[derive(Debug)]
pub struct Tier {
    /// The value of `provider.quota.tier`.
    pub name: &'static str,
    /// When the figures were published.
    pub as_of: &'static str,
    /// What an account may spend in a calendar month, on all models together.
    pub spend_cap_usd: Option<f64>,
    pub(super) rules: QuotaRules,
    /// Whether new accounts still get it.
    current: bool,
    /// The first row that fits a model holds for it, and the last stands in for models that have none.
    rows: &'static [Row],
}

#[derive(Debug)]
pub(super) struct Row {
    /// Part of the model's name.
    pub model: &'static str,
    rpm: u64,
    input_tpm: Option<u64>,
    output_tpm: Option<u64>,
    tpm: Option<u64>,
}

const fn split(model: &'static str, rpm: u64, input: u64, output: u64) -> Row {
    Row { model, rpm, input_tpm: Some(input), output_tpm: Some(output), tpm: None }
}

const fn pooled(model: &'static str, rpm: u64, tpm: u64) -> Row {
    Row { model, rpm, input_tpm: None, output_tpm: None, tpm: Some(tpm) }
}

const fn anthropic(name: &'static str, cap: f64, rows: &'static [Row]) -> Tier {
    Tier {
        name,
        as_of: "2026-08",
        spend_cap_usd: Some(cap),
        rules: QuotaRules::Anthropic,
        current: true,
        rows,
    }
}

const fn openai(name: &'static str, cap: f64, rows: &'static [Row]) -> Tier {
    Tier { name, as_of: "2026-11", spend_cap_usd: Some(cap), rules: QuotaRules::OpenAi, current: true, rows }
}

const fn former_openai(name: &'static str, rows: &'static [Row]) -> Tier {
    let as_of = "2026, before tiers were renamed";
    Tier { name, as_of, spend_cap_usd: None, rules: QuotaRules::OpenAi, current: false, rows }
}

/// Each ladder from its smallest tier up.
#[rustfmt::skip]
static TIERS: [Tier; 11] = [
    anthropic("anthropic-start", 500.0, &[split("claude-fable", 1_000, 500 * THOUSAND, 100 * THOUSAND), split("claude", 1_000, 2 * MILLION, 400 * THOUSAND)]),
    anthropic("anthropic-build", 1_000.0, &[split("claude-fable", 2_000, 1_500 * THOUSAND, 300 * THOUSAND), split("claude", 5_000, 5 * MILLION, MILLION)]),
    anthropic("anthropic-scale", 200_000.0, &[split("claude-fable", 4_000, 4 * MILLION, 800 * THOUSAND), split("claude", 10_000, 10 * MILLION, 2 * MILLION)]),
    openai("openai-build", 500.0, &[pooled("gpt-5-mini", 5_000, 2 * MILLION), pooled("gpt-6.1-terra", 5_000, MILLION)]),
    openai("openai-launch", 5_000.0, &[pooled("gpt-5-mini", 10_000, 10 * MILLION), pooled("gpt-6.1-terra", 10_000, 4 * MILLION)]),
    openai("openai-grow", 200_000.0, &[pooled("gpt-5-mini", 30_000, 180 * MILLION), pooled("gpt-6.1-terra", 15_000, 40 * MILLION)]),
    former_openai("openai-tier-1", &[pooled("gpt-4o", 500, 30 * THOUSAND), pooled("gpt-5.6-sol", 500, 500 * THOUSAND)]),
    former_openai("openai-tier-2", &[pooled("gpt-5.6-sol", 5_000, MILLION)]),
    former_openai("openai-tier-3", &[pooled("gpt-5.6-sol", 5_000, 2 * MILLION)]),
    former_openai("openai-tier-4", &[pooled("gpt-5.6-sol", 10_000, 4 * MILLION)]),
    former_openai("openai-tier-5", &[pooled("gpt-5.6-sol", 15_000, 40 * MILLION)]),
];

impl Tier {
    /// The tiers that the model's maker offers now, smallest first. None where it publishes no figures.
    pub fn ladder(model: &str) -> impl Iterator<Item = &'static Self> + use<> {
        let rules = QuotaRules::of(ModelName::parse(model).rules_of);
        TIERS.iter().filter(move |tier| tier.current && tier.rules == rules)
    }

    /// Whether its figures were published for this model, or are borrowed from another.
    pub fn covers(&self, model_id: &str) -> bool {
        self.row(model_id).1
    }

    pub fn allows_spend(&self, usd_a_month: f64) -> bool {
        self.spend_cap_usd.is_none_or(|cap| usd_a_month <= cap)
    }

    pub fn named(name: &str) -> Result<&'static Self, ConfigError> {
        TIERS.iter().find(|tier| tier.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let names = TIERS.each_ref().map(|tier| tier.name).join("`, `");
            ConfigError(format!(
                "provider.quota.tier: unknown tier `{name}`; use `{names}`, or set the limits"
            ))
        })
    }

    /// The model's limits, and whether they were published for it.
    pub(super) fn row(&self, model_id: &str) -> (&'static Row, bool) {
        // Anthropic publishes for families and OpenAI for single models: `gpt-4o` is not `gpt-4o-mini`.
        let fits = |row: &&Row| match self.rules {
            QuotaRules::Anthropic => model_id.contains(row.model),
            _ => model_id.ends_with(row.model),
        };
        self.rows.iter().find(fits).map_or((&self.rows[self.rows.len() - 1], false), |row| (row, true))
    }
}

impl Row {
    pub(super) fn limit(&self, limit: Limit) -> Option<u64> {
        match limit {
            Limit::Rpm => Some(self.rpm),
            Limit::Rpd => None,
            Limit::InputTpm => self.input_tpm,
            Limit::OutputTpm => self.output_tpm,
            Limit::Tpm => self.tpm,
        }
    }
}
