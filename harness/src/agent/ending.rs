//! How a whole trace ends, and the budget it takes to get there.

use std::collections::HashMap;

use toolfare_fixtures::{Ending, Trace, Trip};
use toolfare_results::Outcome;
use toolfare_wire::Finish;

use super::budget::{Budget, Check, Spent};
use super::turns::is_answer;
use crate::scenario::AgentConfig;

/// The outcome when nothing but the trace itself stops the agent, and why if it is not completion.
pub(super) fn as_recorded(trace: &Trace, budget: Budget, config: &AgentConfig) -> (Outcome, Option<String>) {
    let ended = |reason: &str| (Outcome::RecordingEnded, Some(reason.to_owned()));
    match (trace.ending, last_main_trip(trace)) {
        (Some(Ending::BudgetExhausted), _) => match (budget.limit, trace.agent.max_tool_calls) {
            (None, Some(_)) => ended("the recorded run hit its limit, so what follows is unknown"),
            (Some(limit), Some(recorded)) if limit > recorded => {
                ended("the recorded run hit a lower limit, so what follows is unknown")
            }
            _ => (Outcome::BudgetExhausted, Some("the recorded run hit its limit".to_owned())),
        },
        (Some(Ending::Failed), _) => (Outcome::Failed, Some("the recorded run failed".to_owned())),
        (None, None) => ended("the trace has no trips"),
        (None, Some(last)) => match (&last.reply.error, last.reply.calls().next()) {
            (Some(error), _) => (Outcome::Failed, Some(crate::accounting::record::describe_error(error))),
            (None, Some(call)) if !is_answer(last, config) => ended(&format!(
                "the recording stops at a call of {}; if that is the answer, name it in agent.answer_tools",
                call.name
            )),
            (None, _) if last.reply.finish == Finish::Cut => ended("the recording stops inside a reply"),
            (None, _) => (Outcome::Completed, None),
        },
    }
}

/// The smallest limit under which the whole trace is played.
pub(super) fn limit_needed(trace: &Trace, turns: &[u32], budget: Budget, config: &AgentConfig) -> u32 {
    let mut spent_in_turn: HashMap<_, Spent> = HashMap::new();
    let mut needed = match (trace.ending, trace.agent.max_tool_calls) {
        (Some(Ending::BudgetExhausted), Some(hit))
            if trace.agent.budget_rule.unwrap_or_default() == budget.rule =>
        {
            hit.saturating_add(1)
        }
        _ => 0,
    };
    for (trip, turn) in trace.trips.iter().zip(turns) {
        let spent = spent_in_turn.entry((&trip.thread, turn)).or_default();
        needed = needed.max(budget.needed(Check::BeforeRequest, *spent));
        spent.replies += u32::from(trip.reply.error.is_none());
        let calls = trip.reply.calls().count() as u32;
        if calls > 0 {
            needed = needed.max(budget.needed(Check::BeforeCalls, *spent));
            spent.calls += calls;
        }
        if awaits_request(trace, trip, config) {
            needed = needed.max(budget.needed(Check::BeforeRequest, *spent));
        }
    }
    needed
}

/// Results call for one more request, even if the recording stops before it.
pub(super) fn awaits_request(trace: &Trace, trip: &Trip, config: &AgentConfig) -> bool {
    !trip.results.is_empty()
        && last_main_trip(trace).is_some_and(|last| std::ptr::eq(last, trip))
        && !is_answer(trip, config)
}

/// A side call may come after the answer, so the main thread decides the outcome.
fn last_main_trip(trace: &Trace) -> Option<&Trip> {
    trace.trips.iter().rfind(|trip| trip.thread == Trip::MAIN_THREAD).or(trace.trips.last())
}
