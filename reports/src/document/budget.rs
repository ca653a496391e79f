//! Tool budgets in words: what one conversation used, and the limit that many call for.

use toolfare_results::{BudgetAdvice, BudgetRecord, Finishing};

use super::when;
use crate::format::{counted, number, percent};

/// What a limit counts under this rule.
pub(super) fn unit(rule: &str) -> &'static str {
    if rule == "turns" { "turn" } else { "call" }
}

/// For a budget with a limit, such as `limit 8 (cut-off rule); 4 of 8 calls on memory, no headroom`.
pub(super) fn used(budget: &BudgetRecord) -> String {
    let (rule, needed, limit) = (&budget.rule, budget.needed, budget.limit.unwrap_or_default());
    let used = counted(budget.used.into(), unit(rule));
    let spent = match budget.memory_calls {
        0 => format!("{used} used"),
        memory => format!("{memory} of {used} on memory"),
    };
    // Without the need, the headroom would seem not to add up.
    let need =
        when(budget.headroom() >= Some(0) && needed != budget.used, format!("needs a limit of {needed}, "));
    format!("limit {limit} ({rule} rule); {spent}, {need}{}", margin(budget))
}

pub(super) fn margin(budget: &BudgetRecord) -> String {
    let is_bound = budget.needed_is_lower_bound;
    match budget.headroom() {
        Some(0) => "no headroom".into(),
        Some(spare @ 1..) => format!("headroom {}{spare}", when(is_bound, "at most ")),
        _ => format!("needs a limit of {}{}", when(is_bound, "at least "), budget.needed),
    }
}

pub(super) fn interval(finishing: Finishing) -> String {
    format!("{} to {}", percent(finishing.low), percent(finishing.high))
}

/// The share that finishes as the agent is set up.
pub(super) fn today(advice: &BudgetAdvice) -> String {
    let under =
        advice.current_limit.map_or("As set up now".into(), |limit| format!("At the limit of {limit}"));
    let now = advice.finishing_now;
    format!("{under}, {} finish (95% interval {}).", percent(now.share), interval(now))
}

pub(super) fn advice(advice: &BudgetAdvice) -> String {
    let (some, all) = (number(advice.censored as f64), counted(advice.traces as f64, "recording"));
    let censored = format!(
        " In {some} of {all} the run hit its limit, failed or was left unfinished; none of those counts as finishing."
    );
    limit_to_set(advice) + &when(advice.censored > 0, censored)
}

fn limit_to_set(advice: &BudgetAdvice) -> String {
    let (target, traces) = (percent(advice.target), counted(advice.traces as f64, "trace"));
    let limit = advice.recommended_limit.unwrap_or(advice.highest_need_with_room());
    let room = format!(", {} of them spare for failed programs", advice.room_for_programs);
    let limit = counted(limit.into(), unit(&advice.rule)) + &when(advice.room_for_programs > 0, room);
    let finished = advice.traces.saturating_sub(advice.censored);
    match advice.recommended_limit {
        Some(_) => format!(
            "Set the limit to {limit}: {traces} show, with 95% confidence, that at least {target} finish within it."
        ),
        None if (finished as f64) < advice.target * advice.traces as f64 => format!(
            "No limit can be shown to let {target} finish. Record again with a limit of more than {limit}, and \
             let each run end."
        ),
        None => format!(
            "Too few traces to tell which limit lets {target} finish: that takes {} more, all finishing. \
             Judged on {traces}, the limit must be at least {limit}.",
            number(advice.more_traces_needed as f64)
        ),
    }
}
