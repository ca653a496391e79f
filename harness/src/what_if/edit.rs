//! Edits that keep a trace a valid conversation.

use std::collections::HashMap;
use std::sync::Arc;

use toolfare_fixtures::{Trace, Trip};
use toolfare_wire::{Message, Part, Text};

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
