//! What share of conversations finishes under each tool budget, and which budget to choose.
//!
//! A recording that stops early gives only a lower bound on its need. It stays in every count, never
//! as finished, and widens the interval upwards once the limit passes that bound.

mod binomial;
mod words;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Basis, BudgetRecord, Metric, Outcome, VariantResult};

/// The share of conversations that finish, with its exact 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finishing {
    pub share: f64,
    pub low: f64,
    pub high: f64,
}

impl Finishing {
    /// `finished` may be an expected count. `undecided` conversations end early for another reason than the limit.
    fn new(finished: f64, undecided: u64, all: u64) -> Self {
        let at_most = (finished.ceil() as u64 + undecided).min(all);
        Self {
            share: finished / all as f64,
            low: binomial::lower_bound(finished as u64, all),
            high: binomial::upper_bound(at_most, all),
        }
    }
}

/// The limit that a set of traces calls for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BudgetAdvice {
    /// `raise`, `cut-off` or `turns`: that of the first trace.
    pub rule: String,
    pub basis: Basis,
    /// The share of conversations that should finish.
    pub target: f64,
    pub traces: u64,
    /// Those whose recording stops early, so that their need is only a lower bound.
    pub censored: u64,
    /// The highest need seen, lower bounds included.
    pub highest_need: u32,
    /// Spare calls for programs that fail and are written again.
    pub room_for_programs: u32,
    /// The lowest limit whose interval lies at or above the target, plus that room.
    pub recommended_limit: Option<u32>,
    /// Without a recommendation: how many more traces, all finishing, would give one.
    pub more_traces_needed: u64,
    /// The limit that all the traces have now, if they share one.
    pub current_limit: Option<u32>,
    /// Under each trace's own limit.
    pub finishing_now: Finishing,
}

impl BudgetAdvice {
    /// `None` without traces. `target` is above 0 and below 1.
    pub fn new(budgets: &[&BudgetRecord], target: f64, room_for_programs: u32, basis: Basis) -> Option<Self> {
        let (first, all) = (budgets.first()?, budgets.len() as u64);
        let whole = budgets.iter().filter(|budget| !budget.needed_is_lower_bound);
        let mut needs: Vec<u32> = whole.map(|budget| budget.needed).collect();
        needs.sort_unstable();
        let finished = needs.len() as u64;
        let enough = binomial::first_where(finished, |index| binomial::shows(index + 1, all, target));
        let passing = |censored: bool| {
            let passes = budgets.iter().filter(|budget| budget.headroom().is_none_or(|spare| spare >= 0));
            passes.filter(|budget| budget.needed_is_lower_bound == censored).count() as u64
        };
        Some(Self {
            rule: first.rule.clone(),
            basis,
            target,
            traces: all,
            censored: all - finished,
            highest_need: budgets.iter().map(|budget| budget.needed).max()?,
            room_for_programs,
            recommended_limit: needs.get(enough as usize).map(|need| need.saturating_add(room_for_programs)),
            more_traces_needed: binomial::more_hits_to_show(finished, all, target),
            current_limit: first.limit.filter(|_| budgets.iter().all(|budget| budget.limit == first.limit)),
            finishing_now: Finishing::new(passing(false) as f64, passing(true), all),
        })
    }

    /// The recommendation. Without one, a limit that no trace is known to exceed and that lowers nothing.
    pub fn safe_limit(&self) -> u32 {
        self.recommended_limit.unwrap_or(self.highest_need_with_room().max(self.current_limit.unwrap_or(0)))
    }

    pub(crate) fn highest_need_with_room(&self) -> u32 {
        self.highest_need.saturating_add(self.room_for_programs)
    }
}

/// One variant under each limit of a sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BudgetCurve {
    pub variant: String,
    /// The other swept key, if there is one.
    pub set: Map<String, Value>,
    #[serde(flatten)]
    pub advice: BudgetAdvice,
    /// Lowest first.
    pub limits: Vec<AtLimit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AtLimit {
    /// `None` for no limit.
    pub limit: Option<u32>,
    pub finishing: Finishing,
    /// All that was spent, over the conversations that finished. `None` if none did, or a model is unpriced.
    pub cost_per_finished_usd: Option<f64>,
    /// Input and output tokens of exhausted and failed conversations, over all conversations.
    pub wasted_tokens_per_conversation: f64,
}

impl AtLimit {
    /// `result` holds at least one conversation.
    pub fn new(limit: Option<u32>, result: &VariantResult) -> Self {
        let (all, count) = (result.conversations, |outcome| result.outcomes.get(outcome));
        // A sum of probabilities may fall a hair short of the whole number that it stands for.
        let finished = (result.completion() * all as f64 * 1e6).round() / 1e6;
        let finishing =
            Finishing::new(finished, count(Outcome::RecordingEnded) + count(Outcome::Failed), all);
        Self {
            limit,
            finishing,
            cost_per_finished_usd: result
                .mean(Metric::CostUsd)
                .filter(|_| finished > 0.0)
                .map(|usd| usd / finishing.share),
            wasted_tokens_per_conversation: result.wasted_tokens() / all as f64,
        }
    }
}
