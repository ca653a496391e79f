//! The agent's own time between trips.

use std::time::Duration;

use toolfare_results::{Basis, CallRecord, CallStatus};

use super::Step;
use crate::scenario::{AgentConfig, key};
use crate::what_if::Notes;

/// The time after a trip whose calls ran as `calls`. `gap_ms` is what was recorded.
pub(super) fn after(calls: &[CallRecord], gap_ms: f64, config: &AgentConfig) -> (Duration, Basis) {
    if let Some(latency) = config.timing.tool_latency {
        let ran = calls.iter().filter(|call| call.status != CallStatus::Dropped);
        // A program's calls are served one at a time.
        let lengths = ran.map(|call| call.program.as_ref().map_or(1, |program| program.inner_calls));
        let length = if config.timing.parallel_tools == Some(true) {
            lengths.max().unwrap_or(0)
        } else {
            lengths.sum()
        };
        return (latency.0 * length, Basis::Modelled);
    }
    let basis = if gap_ms < 0.0 { Basis::Modelled } else { Basis::Recorded };
    (Duration::try_from_secs_f64(gap_ms / 1e3).unwrap_or_default(), basis)
}

/// What the steps of some scripts hold that takes the agent's time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TimeUse {
    has_calls: bool,
    has_pauses: bool,
    has_overlaps: bool,
    has_thinking: bool,
}

impl TimeUse {
    pub(super) fn of(step: &Step) -> Self {
        Self {
            has_calls: !step.calls.is_empty(),
            has_pauses: !step.pause.is_zero(),
            has_overlaps: step.slot.concurrent,
            has_thinking: !step.slot.think.is_zero(),
        }
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self {
            has_calls: self.has_calls || other.has_calls,
            has_pauses: self.has_pauses || other.has_pauses,
            has_overlaps: self.has_overlaps || other.has_overlaps,
            has_thinking: self.has_thinking || other.has_thinking,
        }
    }

    pub(super) fn state(self, config: &AgentConfig, notes: &mut Notes) {
        if self.has_calls {
            let text = match config.timing.tool_latency {
                Some(latency) if config.timing.parallel_tools == Some(true) => {
                    &format!("Each tool call takes {latency}, and the calls of a round run at once.")
                }
                Some(latency) => &format!("Each tool call takes {latency}, one after another."),
                None if self.has_pauses => {
                    "Tools take their recorded time; waiting for the user is left out."
                }
                None => "Tools add no time of their own.",
            };
            notes.state(key::tool_latency, text);
        }
        if self.has_thinking {
            let text = "Gaps after an answer, and a log's of over ten minutes, are a person's time and no \
                        latency. A simulation waits them out, up to 61 minutes each, unless this key is set.";
            notes.state("load.think_time", text);
        }
        if self.has_overlaps {
            notes.state("", "Trips of different threads that overlapped in the recording are sent together.");
        }
    }
}
