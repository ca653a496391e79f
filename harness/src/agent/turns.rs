//! Where one user turn ends and the next begins.

use std::collections::HashMap;

use toolfare_fixtures::{Trace, Trip};
use toolfare_wire::{Role, Text, ToolChoice};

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
    let made_calls = before.reply.calls().next().is_some();
    if before.reply.error.is_some() && (trip.restart || usage_only) {
        return false;
    }
    if usage_only {
        return !made_calls;
    }
    let last_spoken = trip.messages.iter().rfind(|message| message.role != Role::System);
    let Some(said) = last_spoken.filter(|message| message.role == Role::User) else { return false };
    // Clients also put a user message after tool results, to pass on an image or a reminder. But where
    // the model had to call a tool, it answers through one, and plain text after that is a new question.
    let answers_by_tool =
        matches!(before.prompt.settings.tool_choice, ToolChoice::Required | ToolChoice::Tool(_));
    !made_calls || (answers_by_tool && said.parts.iter().all(|part| part.as_text().is_some()))
}
