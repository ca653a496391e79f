//! One trip, as a client really sent it.

use std::time::Instant;

use toolfare_mock_providers::{Answer, Call};
use toolfare_wire::{Part, Protocol, Request, Role, Text, ToolResult};

use crate::agent::{memory, refusal_reason};
use crate::engine::event::is_broken_off;

#[derive(Clone)]
pub(crate) struct Observed {
    pub protocol: Protocol,
    /// With its whole history. `None` in a conversation that is counted but not kept in detail.
    pub request: Option<Request>,
    /// The client named the trip, as toolfare's own driver does.
    pub placed: bool,
    pub answer: Answer,
    /// The tool results that follow the request's last model turn.
    pub results: Vec<Returned>,
    pub arrived: Instant,
    /// When the mock had sent its reply, or was due to have.
    pub ended: Instant,
}

/// What a tool returned, without the content.
#[derive(Clone)]
pub(crate) struct Returned {
    pub id: Text,
    pub tool: Text,
    pub bytes: u64,
    pub is_error: bool,
    /// It reads as an error, if it comes from the memory tool.
    pub is_memory_failure: bool,
    pub refusal: Option<String>,
}

impl Observed {
    /// Leaves the request out.
    pub(crate) fn new(arrived: Instant, call: Call<'_>, answer: &Answer, paced: bool) -> Self {
        let messages = &call.request.messages;
        let new = messages.rsplit(|message| message.role == Role::Assistant).next().unwrap_or_default();
        let results = new.iter().flat_map(|message| message.parts.iter()).filter_map(Part::as_result);
        let due = if paced { arrived + answer.pace.done } else { arrived };
        Self {
            protocol: call.protocol,
            request: None,
            placed: call.place.is_some(),
            answer: answer.clone(),
            results: results.map(Returned::of).collect(),
            arrived,
            ended: Instant::now().max(due),
        }
    }

    /// The trip of its trace that was played.
    pub(crate) fn trip(&self) -> usize {
        self.answer.place.map_or(0, |place| place.trip)
    }

    pub(crate) fn is_broken(&self) -> bool {
        is_broken_off(&self.answer)
    }
}

impl Returned {
    fn of(result: &ToolResult) -> Self {
        Self {
            id: result.id.clone(),
            tool: result.name.clone(),
            bytes: result.content.len() as u64,
            is_error: result.is_error,
            is_memory_failure: memory::is_failure(&result.content),
            refusal: refusal_reason(&result.content),
        }
    }
}

/// The time in which none of these trips was under way, from the first request to the last.
pub(crate) fn seconds_between(trips: &[Observed]) -> f64 {
    let mut spans: Vec<_> = trips.iter().map(|trip| (trip.arrived, trip.ended)).collect();
    spans.sort();
    let Some(&(mut busy_until, _)) = spans.first() else { return 0.0 };
    let gap = |(arrived, ended): (Instant, Instant)| {
        let idle = arrived.saturating_duration_since(busy_until);
        busy_until = busy_until.max(ended);
        idle.as_secs_f64()
    };
    spans.into_iter().map(gap).sum()
}
