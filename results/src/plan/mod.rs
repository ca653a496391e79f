//! What `plan` gives: each variant's highest steady rate, and what a demand needs and costs.

mod goal;
mod hosting;
mod purchase;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use goal::{Demand, Goal, Latency, Slo};
pub use hosting::{Against, Hosting};
pub use purchase::{Purchase, Size};

use crate::load::Cause;
use crate::{Assumption, Basis, MadeWith, QuotaLimit, ReadError, RunKind, RunResult, VariantResult};

/// A plan's result file. Rates are conversations a minute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanResult {
    pub version: u32,
    pub kind: RunKind,
    pub name: String,
    pub description: String,
    pub credit: Option<String>,
    pub seed: u64,
    pub made_with: MadeWith,
    pub warnings: Vec<String>,
    pub caveat: String,
    /// The variants that do the same work, and so can be ranked.
    pub peers: Vec<String>,
    pub goal: Goal,
    pub variants: Vec<VariantPlan>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VariantPlan {
    pub name: String,
    pub description: String,
    /// 0 where no rate meets the goal, and `None` where every rate does.
    pub max_rate_per_minute: Option<f64>,
    pub limited_by: Bound,
    /// Why no rate meets the goal.
    pub reason: Option<String>,
    pub basis: Basis,
    pub tier: Option<String>,
    /// The scenario set no limit, so the maker's smallest tier stood in.
    pub tier_assumed: bool,
    /// The tier's, which the highest rate and `users` leave aside.
    pub spend_cap: Option<SpendCap>,
    /// The mean number of conversations under way at the highest rate.
    pub in_flight: Option<f64>,
    /// The users whose peak is the highest rate.
    pub users: Option<u64>,
    /// The rate tried that completes most conversations for each second of latency.
    pub knee_per_minute: Option<f64>,
    /// Lowest first.
    pub ceilings: Vec<Ceiling>,
    /// With no other conversation under way.
    pub alone: Figures,
    /// In order of rate.
    pub curve: Vec<Point>,
    pub demand: Option<Sizing>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provisioned: Option<Purchase>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hosting: Option<Hosting>,
    pub unpriced_models: BTreeSet<String>,
    pub assumptions: Vec<Assumption>,
}

/// What a tier lets an account spend in a month.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpendCap {
    pub usd: f64,
    /// How many that pays for.
    pub conversations: u64,
}

/// What holds a rate down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum Bound {
    Provisioned = 1,
    Slots,
    /// A batching server's limits.
    Compute,
    KvMemory,
    RunningLimit,
    Workers,
    /// A conversation is too slow even alone.
    Latency,
    /// Too many conversations exhaust their tool budget.
    Budget,
    /// One request is larger than a whole quota.
    RequestSize,
    /// Too many conversations fail whatever the load.
    Failures,
    /// A demand's bill is more than a tier allows in a month.
    SpendCap,
    #[default]
    Nothing,
    /// Sorts first. It is declared last because serde needs an untagged variant there.
    #[serde(untagged)]
    Quota(QuotaLimit) = 0,
}

impl From<Cause> for Bound {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Quota(limit) => Self::Quota(limit),
            Cause::Provisioned => Self::Provisioned,
            Cause::QueueFull => Self::Slots,
            Cause::TooLarge => Self::RequestSize,
            _ => Self::Failures,
        }
    }
}

impl Bound {
    pub fn is_quota(self) -> bool {
        matches!(self, Self::Quota(_) | Self::Provisioned)
    }

    pub fn is_of_server(self) -> bool {
        matches!(self, Self::Compute | Self::KvMemory | Self::RunningLimit)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Quota(limit) => limit.label(),
            Self::Provisioned => "provisioned tokens a minute",
            Self::Slots => "slots",
            Self::Compute => "compute",
            Self::KvMemory => "KV memory",
            Self::RunningLimit => "the running limit",
            Self::Workers => "workers",
            Self::Latency => "its own latency",
            Self::Budget => "its tool budget",
            Self::RequestSize => "the size of a request",
            Self::Failures => "failures",
            Self::SpendCap => "spend cap",
            Self::Nothing => "nothing",
        }
    }
}

/// The rate at which one limit would be used to the full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ceiling {
    pub limit: Bound,
    /// Whose bucket it is; `None` for slots and workers.
    pub model: Option<String>,
    /// What other traffic leaves of the limit.
    pub available: f64,
    /// Requests or tokens, or the seconds for which a slot or a worker is held.
    pub per_conversation: f64,
    pub rate_per_minute: f64,
}

/// One simulated rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub rate_per_minute: f64,
    pub in_flight: f64,
    /// Never above the lowest ceiling.
    pub meets_goal: bool,
    #[serde(flatten)]
    pub figures: Figures,
}

/// Latencies are of the conversations that were served, and `None` where none was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// A share of the conversations.
    pub completed: f64,
    pub mean_seconds: Option<f64>,
    pub p50_seconds: Option<f64>,
    pub p95_seconds: Option<f64>,
    pub p99_seconds: Option<f64>,
    /// One for each of the goal's SLOs.
    pub slo_seconds: Vec<Option<f64>>,
}

/// What the goal's demand needs at its peak, and costs at its mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sizing {
    pub mean_rate_per_minute: f64,
    pub peak_rate_per_minute: f64,
    /// Whether the variant's own limits carry the peak, and its tier allows the bill.
    pub fits: bool,
    /// The smallest that carries the peak and allows the bill.
    pub smallest_tier: Option<String>,
    /// The smallest that carries the peak, whatever the bill.
    pub tier_for_peak: Option<String>,
    pub smallest_slots: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub smallest_replicas: Option<u64>,
    /// What misses the goal even in the largest tier, or with any number of slots.
    pub blocked_by: Option<Bound>,
    pub peak_quota: Vec<QuotaNeed>,
    pub cost_usd_per_conversation: Option<f64>,
    /// `None` when a model has no price.
    pub monthly_cost_usd: Option<f64>,
    /// What those of its calls that have a price cost, where others have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priced_usd_per_conversation: Option<f64>,
    /// What the calls that have a price cost a month, where others have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub monthly_priced_usd: Option<f64>,
}

/// The limits that the peak and other traffic together would use to the full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuotaNeed {
    pub model: String,
    pub rpm: f64,
    pub input_tpm: f64,
    pub output_tpm: f64,
    pub tpm: f64,
}

impl PlanResult {
    /// The file's content, indented, with a final newline.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a plan has no maps") + "\n"
    }

    pub fn from_json(text: &str) -> Result<Self, ReadError> {
        crate::result::read(text)
    }

    /// What a plan has in common with a run, for the remarks that both show.
    pub fn as_run(&self) -> RunResult {
        let variant = |plan: &VariantPlan| VariantResult {
            assumptions: plan.assumptions.clone(),
            unpriced_models: plan
                .unpriced_models
                .iter()
                .filter(|_| plan.demand.is_some() || plan.provisioned.is_some())
                .cloned()
                .collect(),
            ..VariantResult::new(&plan.name)
        };
        RunResult {
            credit: self.credit.clone(),
            made_with: self.made_with.clone(),
            warnings: self.warnings.clone(),
            variants: self.variants.iter().map(variant).collect(),
            ..RunResult::new(&self.name, self.seed)
        }
    }
}

impl VariantPlan {
    /// The highest rate, where there is one above 0.
    pub fn rate(&self) -> Option<f64> {
        self.max_rate_per_minute.filter(|rate| *rate > 0.0)
    }

    pub fn at(&self, rate: f64) -> Option<&Point> {
        self.curve.iter().find(|point| point.rate_per_minute == rate)
    }

    /// The lowest ceiling of the kind that limits the rate.
    pub fn binding(&self) -> Option<&Ceiling> {
        self.ceilings.iter().find(|ceiling| ceiling.limit == self.limited_by)
    }
}
