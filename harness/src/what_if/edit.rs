//! Edits that keep a trace a valid conversation.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use toolfare_fixtures::{BilledAs, Timing, Trace, Trip};
use toolfare_wire::{Message, Part, Reply, Text, ToolCall, ToolChoice, ToolResult};

use super::Skip;

/// Takes out every call of these tools and its result. A trip that made no other call goes whole.
pub(super) fn remove_calls(trace: &mut Trace, is_removed: impl Fn(&Text) -> bool) {
    let without = |parts: &[Part]| -> Arc<[Part]> {
        let goes = |part: &Part| match part {
            Part::Call(call) => is_removed(&call.name),
            Part::Result(result) => is_removed(&result.name),
            _ => false,
        };
        let kept: Arc<[Part]> = parts.iter().filter(|part| !goes(part)).cloned().collect();
        // Text and reasoning that only led up to the removed calls go with them.
        let makes_calls = |parts: &[Part]| parts.iter().any(|part| part.as_call().is_some());
        if makes_calls(parts) && !makes_calls(&kept) { Arc::default() } else { kept }
    };
    retain_trips(trace, |trip| {
        let exchanges = trip.exchanges();
        let (had_calls, removes_any) =
            (!exchanges.is_empty(), exchanges.iter().any(|(call, _)| is_removed(&call.name)));
        if removes_any {
            let kept = exchanges.into_iter().filter(|(call, _)| !is_removed(&call.name));
            trip.results = kept.filter_map(|(_, result)| result.cloned()).collect();
            trip.reply.parts = without(&trip.reply.parts);
            trip.echo = trip.echo.as_deref().map(without);
        }
        // A rewritten history holds copies of earlier rounds.
        trip.messages.iter_mut().for_each(|message| message.parts = without(&message.parts));
        trip.messages.retain(|message| !message.parts.is_empty());
        !had_calls || trip.reply.calls().next().is_some()
    });
}

/// Drops the trips that `keep` refuses. The messages they added pass to the next trip of their thread.
pub(super) fn retain_trips(trace: &mut Trace, mut keep: impl FnMut(&mut Trip) -> bool) {
    let mut carried: HashMap<Text, (bool, Vec<Message>, Option<f64>)> = HashMap::new();
    trace.trips.retain_mut(|trip| {
        let is_kept = keep(trip);
        if let Some((restart, mut messages, gap_ms)) = carried.remove(&trip.thread) {
            trip.timing.gap_ms = gap_ms;
            if !trip.restart {
                messages.append(&mut trip.messages);
                (trip.restart, trip.messages) = (restart, messages);
            }
        }
        if !is_kept {
            carried.insert(
                trip.thread.clone(),
                (trip.restart, std::mem::take(&mut trip.messages), trip.timing.gap_ms),
            );
        }
        is_kept
    });
}

/// A call and its result, if the trace stores one.
pub(super) type Exchange = (ToolCall, Option<ToolResult>);

pub(super) fn round_of(trip: &Trip) -> Vec<Exchange> {
    trip.exchanges().into_iter().map(|(call, result)| (call.clone(), result.cloned())).collect()
}

/// Whether the trip's calls and results go back to the model as they are, so that they can be changed.
pub(super) fn is_plain_round(trip: &Trip) -> bool {
    let calls = trip.reply.calls().count();
    let echoed = trip.echo.as_ref().map_or(calls, |echo| echo.iter().filter_map(Part::as_call).count());
    calls > 0 && echoed == calls
}

/// Replaces a trip's calls and results. Its text and reasoning stay.
pub(super) fn set_round(trip: &mut Trip, round: Vec<Exchange>) {
    let (mut calls, results): (Vec<ToolCall>, Vec<_>) = round.into_iter().unzip();
    // Gemini signs the first call of a reply.
    let signature = trip.reply.calls().next().and_then(|call| call.signature.clone());
    for (index, call) in calls.iter_mut().enumerate() {
        call.signature = signature.clone().filter(|_| index == 0);
    }
    let answer =
        |(call, result): (&ToolCall, Option<ToolResult>)| Some(ToolResult { id: call.id.clone(), ..result? });
    trip.results = calls.iter().zip(results).filter_map(answer).collect();
    let with_calls = |parts: &[Part]| -> Arc<[Part]> {
        let others = parts.iter().filter(|part| part.as_call().is_none()).cloned();
        others.chain(calls.iter().cloned().map(Part::Call)).collect()
    };
    trip.echo = trip.echo.as_deref().map(with_calls);
    trip.reply.parts = with_calls(&trip.reply.parts);
}

/// A new trip that only makes these calls. It borrows the bill and pace of `neighbour`.
pub(super) fn inserted(neighbour: &Trip, round: Vec<Exchange>) -> Trip {
    let borrow = |billed: &Arc<BilledAs>| match billed.is_borrowed {
        true => billed.clone(),
        false => Arc::new(BilledAs { is_borrowed: true, ..BilledAs::clone(billed) }),
    };
    let mut trip = Trip {
        thread: neighbour.thread.clone(),
        usage: neighbour.usage,
        timing: Timing { gap_ms: None, ..neighbour.timing },
        billed_as: neighbour.billed_as.as_ref().map(borrow),
        ..Trip::new(
            neighbour.prompt.clone(),
            Reply { model: neighbour.reply.model.clone(), ..Reply::default() },
        )
    };
    if matches!(trip.prompt.settings.tool_choice, ToolChoice::None | ToolChoice::Tool(_)) {
        Arc::make_mut(&mut trip.prompt.settings).tool_choice = ToolChoice::Auto;
    }
    set_round(&mut trip, round);
    trip
}

/// A trip for each round. The first keeps the text, reasoning and bill of `replaced`.
pub(super) fn in_place_of(replaced: &Trip, rounds: Vec<Vec<Exchange>>) -> Vec<Trip> {
    let as_trip = |(index, round)| {
        let mut trip = if index == 0 { replaced.clone() } else { inserted(replaced, Vec::new()) };
        set_round(&mut trip, round);
        trip
    };
    rounds.into_iter().enumerate().map(as_trip).collect()
}

/// Has the model make these calls before it goes on with trip `index`.
pub(super) fn insert_round(trace: &mut Trace, index: usize, round: Vec<Exchange>) {
    let trip = inserted(&trace.trips[index], round);
    splice(trace, index..index, vec![trip]);
}

/// Puts `trips` in the place of `replaced`, the first of them taking over what led up to it.
pub(super) fn splice(trace: &mut Trace, replaced: Range<usize>, mut trips: Vec<Trip>) {
    if let (Some(first), Some(old)) = (trips.first_mut(), trace.trips.get_mut(replaced.start)) {
        first.restart = std::mem::take(&mut old.restart);
        first.messages = std::mem::take(&mut old.messages);
        first.timing.gap_ms = old.timing.gap_ms.take();
    }
    trace.trips.splice(replaced, trips);
}

/// A call with an id that no provider issues. `serial` tells it from others of its `kind`.
pub(super) fn new_call(kind: &str, serial: impl Display, name: Text, arguments: Text) -> ToolCall {
    ToolCall { id: format!("{kind}_{serial}").into(), name, arguments, ..ToolCall::default() }
}

/// The next trip of the same thread.
pub(super) fn next_in_thread(trace: &Trace, index: usize) -> Option<usize> {
    (index + 1..trace.trips.len()).find(|&later| trace.trips[later].thread == trace.trips[index].thread)
}

/// Whether trip `index` follows straight on the results of the one before.
pub(super) fn continues(trace: &Trace, index: usize) -> bool {
    let (Some(trip), Some(before)) = (trace.trips.get(index), index.checked_sub(1)) else { return false };
    trip.thread == trace.trips[before].thread && !trip.restart && trip.messages.is_empty()
}

/// A rewritten history holds its own copy of earlier rounds, which a change to them would not reach.
pub(super) fn check_not_rewritten(trace: &Trace, index: usize) -> Result<(), Skip> {
    let rewrites = |trip: &Trip| {
        let parts = || trip.messages.iter().flat_map(|message| message.parts.iter());
        trip.restart
            && trip.thread == trace.trips[index].thread
            && parts().any(|part| part.as_result().is_some())
    };
    match trace.trips[index + 1..].iter().any(rewrites) {
        true => Err("the client rewrites its history later on, and what it would keep is unknown"),
        false => Ok(()),
    }
}

/// Changes the text of the answer that follows the round at `index`. Returns whether it changed.
pub(super) fn rewrite_answer(trace: &mut Trace, index: usize, rewrite: impl Fn(&Text) -> Text) -> bool {
    let mut later = std::iter::successors(next_in_thread(trace, index), |&at| next_in_thread(trace, at));
    let is_answer = |trip: &Trip| trip.reply.error.is_none() && trip.reply.calls().next().is_none();
    let Some(at) = later.find(|&at| is_answer(&trace.trips[at])) else { return false };
    let answer = &mut trace.trips[at];
    if answer.prompt.settings.output_schema.is_some() {
        return false;
    }
    let rewritten = |parts: &[Part]| -> Arc<[Part]> {
        parts
            .iter()
            .map(|part| part.as_text().map_or_else(|| part.clone(), |text| Part::Text(rewrite(text))))
            .collect()
    };
    answer.echo = answer.echo.as_deref().map(rewritten);
    let parts = rewritten(&answer.reply.parts);
    std::mem::replace(&mut answer.reply.parts, parts.clone()) != parts
}
