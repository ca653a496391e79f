//! The same conversation without its memory tool, with one, or with a fuller store.

mod prompt;
mod rounds;

use toolfare_fixtures::Trace;
use toolfare_reports::format::counted;
use toolfare_wire::{Text, Tool, ToolKind};

pub(super) use self::rounds::{add, fill};
use super::{EditedTrace, Skip, edit};
use crate::scenario::{AgentConfig, MEMORY_TOOL, key};

/// The names of a trace's memory tools.
#[derive(Clone, Debug, Default)]
pub(crate) struct MemoryTools(Vec<Text>);

impl MemoryTools {
    pub(crate) fn of(trace: &Trace, config: &AgentConfig) -> Self {
        let named = config.memory.memory_tools.iter().map(String::as_str).chain([MEMORY_TOOL]);
        let mut names = Vec::from_iter(named.map(Text::from));
        for tool in edit::definitions(trace).filter(|tool| is_built_in_memory(tool)) {
            if !names.contains(&tool.name) {
                names.push(tool.name.clone());
            }
        }
        Self(names)
    }

    pub(crate) fn contains(&self, tool: &Text) -> bool {
        self.0.contains(tool)
    }
}

pub(super) fn is_built_in_memory(tool: &Tool) -> bool {
    matches!(&tool.kind, ToolKind::BuiltIn { kind, .. } if kind.starts_with("memory_"))
}

fn has_memory(trace: &Trace, tools: &MemoryTools) -> bool {
    let (offered, called) =
        (edit::definitions(trace).map(|tool| &tool.name), edit::calls(trace).map(|call| &call.name));
    trace.agent.memory || offered.chain(called).any(|name| tools.contains(name))
}

pub(super) fn remove(edited: &mut EditedTrace) -> Result<(), Skip> {
    if edited.config.memory.memory != Some(false) {
        return Ok(());
    }
    edited.needs_content()?;
    let tools = edited.memory_tools();
    if !has_memory(&edited.trace, &tools) {
        return Err(format!("it has no memory tool; name your own in `{}`", key::memory_tools).into());
    }
    remove_prompt(edited, &tools);
    edited.trace.agent.memory = false;
    edit::remove_calls(&mut edited.trace, |name| tools.contains(name));
    edit::remove_tools(&mut edited.trace, |name| tools.contains(name));
    edited.assume(
        key::memory,
        "Without memory the model makes the same other calls and gives the same answer.",
    );
    Ok(())
}

fn remove_prompt(edited: &mut EditedTrace, tools: &MemoryTools) {
    let (given, mut most_removed) = (edited.config.memory.memory_prompt.as_deref(), 0);
    edited.trace.trips.iter_mut().for_each(edit::sharing(|prompt| {
        let offered = prompt.tools.iter().map(|tool| &tool.name);
        let names: Vec<Text> = offered.filter(|name| tools.contains(name)).cloned().collect();
        let length = |system: &[Text]| system.iter().map(|block| block.chars().count()).sum::<usize>();
        let before = length(&prompt.system);
        prompt::remove(prompt, given, &names);
        most_removed = most_removed.max(before - length(&prompt.system));
    }));
    let removed = counted(most_removed as f64, "character");
    let text = match (most_removed, given) {
        (0, Some(_)) => return edited.skip(key::memory_prompt, "its system prompt does not hold that text"),
        (0, None) if edited.trace.agent.memory => return,
        (0, None) => "No part of the system prompt is about memory.",
        _ => &format!("The memory instructions are {removed} of the system prompt."),
    };
    edited.notes.state(key::memory_prompt, text);
}
