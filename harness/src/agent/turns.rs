//! Where one user turn ends and the next begins.

use std::collections::HashMap;

use toolfare_fixtures::{Trace, Trip};
use toolfare_wire::{Role, Text};

/// The user turn of each trip, counted from 1 in each thread.
pub(crate) fn user_turns(trace: &Trace) -> Vec<u32> {
    let mut threads: HashMap<&Text, (&Trip, u32)> = HashMap::new();
    let turn_of = |trip| {
        let trip: &Trip = trip;
        let turn = threads
            .get(&trip.thread)
            .map_or(1, |&(before, turn)| turn + u32::from(opens_turn(before, trip, trace.usage_only)));
        threads.insert(&trip.thread, (trip, turn));
        turn
    };
    trace.trips.iter().map(turn_of).collect()
}

fn opens_turn(before: &Trip, trip: &Trip, usage_only: bool) -> bool {
    if before.reply.error.is_some() && (trip.restart || usage_only) {
        return false;
    }
    if usage_only {
        return before.reply.calls().next().is_none();
    }
    let last_spoken = trip.messages.iter().rfind(|message| message.role != Role::System);
    // Clients also put a user message after tool results, to pass on an image or a reminder. Only a tool
    // that carries the answer, such as `final_result` or `final_answer`, ends a turn with a call.
    let answered = before.reply.calls().all(|call| call.name.to_lowercase().starts_with("final_"));
    answered && last_spoken.is_some_and(|message| message.role == Role::User)
}
