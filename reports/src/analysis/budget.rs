//! What share of conversations finishes under each tool budget, and which budget to choose.
//!
//! A recording that stops early gives only a lower bound on its need. It stays in every count, never
//! as finished, and widens the interval upwards once the limit passes that bound.

use toolfare_results::{
    AtLimit, Basis, BudgetAdvice, BudgetRecord, Finishing, Metric, Outcome, VariantResult,
};

use super::binomial;

/// `None` without traces. `target` is above 0 and below 1.
pub fn advise(
    budgets: &[&BudgetRecord],
    target: f64,
    room_for_programs: u32,
    basis: Basis,
) -> Option<BudgetAdvice> {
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
    Some(BudgetAdvice {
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
        is_limited: budgets.iter().any(|budget| budget.limit.is_some()),
        finishing_now: finishing(passing(false) as f64, passing(true), all),
    })
}

/// `result` holds at least one conversation.
pub fn at_limit(limit: Option<u32>, result: &VariantResult) -> AtLimit {
    let (all, count) = (result.conversations, |outcome| result.outcomes.get(outcome));
    // A sum of probabilities may fall a hair short of the whole number that it stands for.
    let finished = (result.completion() * all as f64 * 1e6).round() / 1e6;
    let finishing = finishing(finished, count(Outcome::RecordingEnded) + count(Outcome::Failed), all);
    AtLimit {
        limit,
        finishing,
        cost_per_finished_usd: result
            .mean(Metric::CostUsd)
            .filter(|_| finished > 0.0)
            .map(|usd| usd / finishing.share),
        wasted_tokens_per_conversation: result.wasted_tokens() / all as f64,
    }
}

/// `finished` may be an expected count. `undecided` conversations end early for another reason than the limit.
fn finishing(finished: f64, undecided: u64, all: u64) -> Finishing {
    let at_most = (finished.ceil() as u64 + undecided).min(all);
    Finishing {
        share: finished / all as f64,
        low: binomial::lower_bound(finished as u64, all),
        high: binomial::upper_bound(at_most, all),
    }
}
