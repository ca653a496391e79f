//! The same conversation without its memory tool, with one, or with a fuller store.

mod prompt;
mod rounds;

use toolfare_fixtures::Trace;
use toolfare_reports::format::counted;
use toolfare_wire::Text;

pub(super) use self::rounds::{add, fill};
use super::{Draft, Skip, edit};
use crate::agent::{MemoryTools, set_tools};

pub(super) const KEY: &str = "agent.memory";
pub(super) const GROWTH_KEY: &str = "agent.memory_conversations";
const PROMPT_KEY: &str = "agent.memory_prompt";

fn has_memory(trace: &Trace, tools: &MemoryTools) -> bool {
    let offered = trace.trips.iter().flat_map(|trip| trip.prompt.tools.iter()).map(|tool| &tool.name);
    let called = trace.trips.iter().flat_map(|trip| trip.reply.calls()).map(|call| &call.name);
    trace.agent.memory || offered.chain(called).any(|name| tools.contains(name))
}

pub(super) fn remove(draft: &mut Draft) -> Result<(), Skip> {
    if draft.config.memory != Some(false) {
        return Ok(());
    }
    draft.needs_content()?;
    let tools = MemoryTools::of(&draft.trace, draft.config);
    if !has_memory(&draft.trace, &tools) {
        return Err("it has no memory tool; name your own in `agent.memory_tools`");
    }
    remove_prompt(draft, &tools);
    draft.trace.agent.memory = false;
    edit::remove_calls(&mut draft.trace, |name| tools.contains(name));
    for trip in &mut draft.trace.trips {
        let others = trip.prompt.tools.iter().filter(|tool| !tools.contains(&tool.name)).cloned().collect();
        set_tools(&mut trip.prompt, others);
    }
    draft.assume(KEY, "Without memory the model makes the same other calls and gives the same answer.");
    Ok(())
}

fn remove_prompt(draft: &mut Draft, tools: &MemoryTools) {
    let (given, mut most_removed) = (draft.config.memory_prompt.as_deref(), 0);
    for trip in &mut draft.trace.trips {
        let offered = trip.prompt.tools.iter().map(|tool| &tool.name);
        let names: Vec<Text> = offered.filter(|name| tools.contains(name)).cloned().collect();
        let length = |system: &[Text]| system.iter().map(|block| block.chars().count()).sum::<usize>();
        let before = length(&trip.prompt.system);
        prompt::remove(&mut trip.prompt, given, &names);
        most_removed = most_removed.max(before - length(&trip.prompt.system));
    }
    let removed = counted(most_removed as f64, "character");
    match (most_removed, given) {
        (0, Some(_)) => {
            draft.notes.skip(PROMPT_KEY, "its system prompt does not hold that text", &draft.trace.name)
        }
        (0, None) if draft.trace.agent.memory => {}
        (0, None) => draft.notes.state(PROMPT_KEY, "No part of the system prompt is about memory."),
        _ => draft
            .notes
            .state(PROMPT_KEY, format!("The memory instructions are {removed} of the system prompt.")),
    }
}
