//! What `inspect` advises for one variant.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Basis, BudgetAdvice};

#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    pub variant: String,
    pub conversations: usize,
    /// How many of them the levers were tried on.
    pub sampled: usize,
    /// Means for a conversation, as `run` gives them. `None` where a model is unpriced.
    pub cost_usd: Option<f64>,
    pub cost_basis: Basis,
    pub steady_cost_usd: Option<f64>,
    pub steady_cost_basis: Basis,
    /// The levers that are advised, largest saving first; then the rest.
    pub levers: Vec<Lever>,
    pub budget: Option<BudgetAdvice>,
    pub prefix_breaks: Vec<BrokenPrefix>,
    /// For a UC AI run: the keys to put in its prompt profile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_config_json: Option<Map<String, Value>>,
}

/// One change that was tried. Savings are for a thousand conversations, and negative where it costs more.
#[derive(Clone, Debug, Serialize)]
pub struct Lever {
    pub name: &'static str,
    pub verdict: LeverVerdict,
    /// The flags that make `run` show the figures after the change.
    pub set: String,
    /// The flags of the run that it is compared with. Empty for the input as it is.
    pub baseline_set: String,
    #[serde(flatten)]
    pub saved: Saving,
    /// Where programs may go well or badly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_case: Option<Saving>,
    pub basis: Basis,
    pub risk: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LeverVerdict {
    Advised,
    /// It is expected to save, but not in its worst case, or only because more of a longer prompt is cached.
    Uncertain,
    CostsMore,
    /// One side stops early, so the two cannot be compared.
    Incomparable,
    NoEffect,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Saving {
    /// `None` where a model is unpriced.
    pub saved_usd_per_thousand: Option<f64>,
    /// The same in steady traffic. A worst case has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steady_saved_usd_per_thousand: Option<f64>,
    /// Input and output.
    pub saved_tokens_per_thousand: f64,
    /// Of the cost, or of the tokens where that is unknown.
    pub saved_share: f64,
}

impl Saving {
    /// What levers are ranked by.
    pub fn amount(self) -> f64 {
        self.saved_usd_per_thousand.unwrap_or(self.saved_tokens_per_thousand)
    }
}

/// A request that does not repeat all of an earlier one, so that a cache cannot be read past `block`.
#[derive(Clone, Debug, Serialize)]
pub struct BrokenPrefix {
    /// The first place where it happens. Trips count from 1.
    pub conversation: String,
    pub trip: usize,
    /// The earlier request opens another conversation.
    pub between_conversations: bool,
    pub block: String,
    pub before: String,
    pub after: String,
    /// How many trips break at this block.
    pub times: u64,
}
