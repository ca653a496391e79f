//! Where one user turn ends and the next begins.

use std::collections::HashMap;

use toolfare_fixtures::{Trace, Trip};
use toolfare_wire::{Role, Text, ToolCall, ToolChoice};

use crate::scenario::AgentConfig;

/// The user turn of each trip, counted from 1 in each thread.
pub(crate) fn user_turns(trace: &Trace, config: &AgentConfig) -> Vec<u32> {
    let mut threads: HashMap<&Text, (&Trip, u32)> = HashMap::new();
    let turn_of = |trip| {
        let trip: &Trip = trip;
        let turn = threads.get(&trip.thread).map_or(1, |&(before, turn)| {
            turn + u32::from(opens_turn(before, trip, trace.usage_only, config))
        });
        threads.insert(&trip.thread, (trip, turn));
        turn
    };
    trace.trips.iter().map(turn_of).collect()
}

fn opens_turn(before: &Trip, trip: &Trip, usage_only: bool, config: &AgentConfig) -> bool {
    if before.reply.error.is_some() && (trip.restart || usage_only) {
        return false;
    }
    // Clients also put a user message after tool results, to pass on an image or a reminder.
    let last_spoken = trip.messages.iter().rfind(|message| message.role != Role::System);
    is_answer(before, config) && (usage_only || last_spoken.is_some_and(|message| message.role == Role::User))
}

/// Whether the reply ends a turn: it makes no call, or one whose arguments are the structured answer.
pub(super) fn is_answer(trip: &Trip, config: &AgentConfig) -> bool {
    let is_forced = |call: &ToolCall| match &trip.prompt.settings.tool_choice {
        ToolChoice::Tool(name) => *name == call.name,
        ToolChoice::Required => trip.prompt.tools.len() == 1,
        ToolChoice::Auto | ToolChoice::None => false,
    };
    let carries_answer = |call: &ToolCall| match &config.answer_tools {
        Some(names) => names.iter().any(|name| name.eq_ignore_ascii_case(&call.name)),
        None => {
            call.name.to_lowercase().starts_with("final_") || (is_forced(call) && trip.results.is_empty())
        }
    };
    trip.reply.calls().next().is_none() || trip.reply.calls().any(carries_answer)
}
