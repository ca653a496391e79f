//! Which trips ran at once, and whose time lay between them: the agent's or a person's.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use toolfare_fixtures::{Timing, Trace, Trip};
use toolfare_wire::Text;

use super::turns::InTurn;

/// A log does not show that a tool waited for leave to run. Few tools run longer than this by themselves.
const LONGEST_TOOL_MS: f64 = 600_000.0;

/// When a trip is sent. Trips form stages, each of which starts when the one before has ended. In a stage
/// the threads run side by side.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Slot {
    /// It is in the same stage as the trip before.
    pub concurrent: bool,
    /// From the start of the stage, for its thread's first trip there.
    pub delay: Duration,
    /// A person's time before the stage that it opens.
    pub think: Duration,
    /// The agent's recorded time after it. Negative where the next trip overlapped it.
    pub(super) gap_ms: f64,
}

/// One for each trip.
pub(super) fn slots(trace: &Trace, turns: &[InTurn]) -> Vec<Slot> {
    if trace.agent.from_log { of_log(&trace.trips) } else { of_recording(&trace.trips, turns) }
}

/// A stage has at most one trip of each thread.
fn of_recording(trips: &[Trip], turns: &[InTurn]) -> Vec<Slot> {
    let mut running = HashSet::new();
    let waits_for_user = |index: usize| turns[index].follows_user || trips[index].waited_for_user;
    let slot = |(index, trip): (usize, _)| {
        let Trip { thread, timing, .. }: &Trip = trip;
        let overlaps = timing.gap_ms.is_some_and(|gap| gap < 0.0);
        let concurrent = overlaps && !running.is_empty() && !running.contains(thread);
        if !concurrent {
            running.clear();
        }
        running.insert(thread.clone());
        let next = trips.get(index + 1).filter(|_| !waits_for_user(index + 1));
        let gap_ms = next.and_then(|trip| trip.timing.gap_ms).unwrap_or(0.0);
        let think = if index > 0 && waits_for_user(index) { timing.pause() } else { Duration::ZERO };
        Slot { concurrent, gap_ms, think, ..Slot::default() }
    };
    trips.iter().enumerate().map(slot).collect()
}

/// In milliseconds from the start of the conversation.
#[derive(Clone, Copy, Default)]
struct Span {
    start: f64,
    end: f64,
    /// A sub-agent is at work between its trips too.
    busy_until: f64,
}

fn of_log(trips: &[Trip]) -> Vec<Slot> {
    let (spans, mut slots) = (spans(trips), vec![Slot::default(); trips.len()]);
    let duration = |ms: f64| Duration::try_from_secs_f64(ms / 1e3).unwrap_or_default();
    let (mut stage, mut last_to_end, mut has_answered) = (Span::default(), 0, true);
    let mut last_in_stage: HashMap<&Text, usize> = HashMap::new();
    for (index, (trip, span)) in trips.iter().zip(&spans).enumerate() {
        let before = last_in_stage.get(&trip.thread).copied();
        let carries_on = before.is_some_and(|before| spans[before].busy_until >= span.start);
        let is_beside_others = carries_on && last_in_stage.len() > 1 && !trip.waited_for_user;
        if index > 0 && (span.start < stage.busy_until || is_beside_others) {
            slots[index].concurrent = true;
            match before {
                Some(before) => slots[before].gap_ms = (span.start - spans[before].end).max(0.0),
                None => slots[index].delay = duration(span.start - stage.start),
            }
            stage.busy_until = stage.busy_until.max(span.busy_until);
        } else {
            match span.start - stage.end {
                _ if index == 0 => {}
                gap if trip.waited_for_user || has_answered || gap > LONGEST_TOOL_MS => {
                    slots[index].think = duration(gap).min(Timing::LONGEST_PAUSE);
                }
                gap => slots[last_to_end].gap_ms = gap,
            }
            last_in_stage.clear();
            stage = *span;
        }
        if span.end >= stage.end {
            (stage.end, last_to_end) = (span.end, index);
        }
        last_in_stage.insert(&trip.thread, index);
        if trip.thread == Trip::MAIN_THREAD {
            has_answered = trip.reply.calls().next().is_none();
        }
    }
    slots
}

/// From the gaps rather than the dates, since what-ifs add and take trips.
fn spans(trips: &[Trip]) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::with_capacity(trips.len());
    let mut at_work: HashMap<&Text, usize> = HashMap::new();
    for (index, trip) in trips.iter().enumerate() {
        let since_last = || Some(trip.started_ms? - trips[index - 1].started_ms?);
        let start = match (spans.last(), trip.timing.gap_ms) {
            (None, _) => 0.0,
            (Some(last), Some(gap)) => last.end + gap,
            (Some(last), None) if trip.waited_for_user => {
                last.end.max(last.start + since_last().unwrap_or(0.0))
            }
            (Some(last), None) => last.end,
        };
        let end = start + trip.timing.total_ms.unwrap_or(0.0);
        if trip.thread == Trip::MAIN_THREAD {
            at_work.clear();
        } else if let Some(before) = at_work.insert(&trip.thread, index)
            && !trip.waited_for_user
            && start - spans[before].end <= LONGEST_TOOL_MS
        {
            spans[before].busy_until = spans[before].end.max(start);
        }
        spans.push(Span { start, end, busy_until: end });
    }
    spans
}
