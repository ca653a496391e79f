//! The agent's own time between trips.

use std::time::Duration;

use toolfare_fixtures::Trace;
use toolfare_results::{Assumption, Basis, CallRecord, CallStatus};

use super::Script;
use crate::scenario::AgentConfig;

/// The time after trip `index`, whose calls ran as `calls`. `turns` holds each trip's user turn.
pub(super) fn after(
    trace: &Trace,
    turns: &[u32],
    index: usize,
    calls: &[CallRecord],
    config: &AgentConfig,
) -> (Duration, Basis) {
    if let Some(latency) = config.tool_latency {
        let ran = calls.iter().filter(|call| call.status != CallStatus::Dropped);
        // A program's calls are served one at a time.
        let lengths = ran.map(|call| call.program.as_ref().map_or(1, |program| program.inner_calls));
        let length =
            if config.parallel_tools == Some(true) { lengths.max().unwrap_or(0) } else { lengths.sum() };
        return (latency.0 * length, Basis::Modelled);
    }
    let Some(next) = trace.trips.get(index + 1) else { return (Duration::ZERO, Basis::Recorded) };
    // The wait for the user's next turn is not the agent's time.
    let before_in_thread = trace.trips[..=index].iter().rposition(|trip| trip.thread == next.thread);
    let waits_for_user = before_in_thread.is_some_and(|before| turns[before] != turns[index + 1]);
    let gap_ms = next.timing.gap_ms.filter(|_| !waits_for_user).unwrap_or(0.0);
    let basis = if gap_ms < 0.0 { Basis::Modelled } else { Basis::Recorded };
    (Duration::try_from_secs_f64(gap_ms / 1e3).unwrap_or_default(), basis)
}

/// For each trip, whether it overlapped the trips before it in the recording, none of its own thread.
pub(super) fn concurrent(trace: &Trace) -> Vec<bool> {
    let mut running = std::collections::HashSet::new();
    let joins = |trip| {
        let trip: &toolfare_fixtures::Trip = trip;
        let overlaps = trip.timing.gap_ms.is_some_and(|gap| gap < 0.0);
        let joins = overlaps && !running.is_empty() && !running.contains(&trip.thread);
        if !joins {
            running.clear();
        }
        running.insert(trip.thread.clone());
        joins
    };
    trace.trips.iter().map(joins).collect()
}

/// What the scripts' times assume of the agent.
pub(crate) fn time_assumptions(scripts: &[Script], config: &AgentConfig) -> Vec<Assumption> {
    let steps = || scripts.iter().flat_map(|script| &script.steps);
    let mut assumptions = Vec::new();
    if steps().any(|step| !step.calls.is_empty()) {
        let text = match config.tool_latency {
            Some(latency) if config.parallel_tools == Some(true) => {
                format!("Each tool call takes {latency}, and the calls of a round run at once.")
            }
            Some(latency) => format!("Each tool call takes {latency}, one after another."),
            None if steps().any(|step| !step.pause.is_zero()) => {
                "Tools take their recorded time; waiting for the user is left out.".to_owned()
            }
            None => "Tools add no time of their own.".to_owned(),
        };
        assumptions.push(Assumption { key: "agent.tool_latency".to_owned(), text });
    }
    if steps().any(|step| step.concurrent) {
        let text =
            "Trips of different threads that overlapped in the recording are sent together.".to_owned();
        assumptions.push(Assumption { key: String::new(), text });
    }
    assumptions
}
