//! Keeps tool definitions out of the prompt until the model searches for them.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;
use toolfare_fixtures::{Prompt, Trip};
use toolfare_wire::{Protocol, Text, Tool, ToolChoice, ToolKind, ToolResult};

use super::unused_tools::{called_tools, named_in_programs};
use super::{Draft, Skip, edit};
use crate::agent::code_mode;
use crate::agent::{MemoryTools, set_tools};

pub(super) const KEY: &str = "agent.defer_tools";
const TOOL_NAME: &str = "search_deferred_tools";
/// Anthropic's own search returns three to five.
const TOOLS_PER_SEARCH: u32 = 5;

pub(super) fn apply(draft: &mut Draft) -> Result<(), Skip> {
    if !draft.config.defer_tools {
        return Ok(());
    }
    draft.needs_content()?;
    if main_trips(draft).flat_map(|trip| trip.prompt.tools.iter()).any(|tool| tool.deferred) {
        return Err("it already defers its tools");
    }
    let deferred = deferrable(draft);
    let first = draft.answered_trips().first().copied().filter(|_| !deferred.is_empty());
    edit::check_not_rewritten(&draft.trace, first.ok_or("it offers no tool that could wait for a search")?)?;
    let per_search = draft.config.tools_per_search.map_or(TOOLS_PER_SEARCH, |set| set.0) as usize;
    let (mut loaded, mut index) = (Vec::new(), 0);
    while let Some(trip) = draft.trace.trips.get(index) {
        if trip.thread == Trip::MAIN_THREAD {
            let found = found_for(trip, &deferred, &loaded, per_search);
            if !found.is_empty() {
                let round = vec![search(index, trip.prompt.protocol, &found)];
                edit::insert_round(&mut draft.trace, index, round);
                offer(&mut draft.trace.trips[index].prompt, &deferred, &loaded);
                loaded.extend(found);
                index += 1;
            }
            offer(&mut draft.trace.trips[index].prompt, &deferred, &loaded);
        }
        index += 1;
    }
    withhold_added_tools(draft);
    draft.staging.offered.insert(TOOL_NAME.into(), true);
    draft.assume(
        KEY,
        "Before it first calls a tool, the model spends one trip and one call on a search that finds it.",
    );
    draft.assume(
        "agent.tools_per_search",
        format!("A search loads {per_search} definitions: those needed, then others as listed."),
    );
    Ok(())
}

fn main_trips<'a>(draft: &'a Draft) -> impl Iterator<Item = &'a Trip> {
    draft.trace.trips.iter().filter(|trip| trip.thread == Trip::MAIN_THREAD)
}

/// Memory is looked at first, a forced tool is called at once, and programs cannot search.
fn deferrable(draft: &Draft) -> HashSet<Text> {
    let memory = MemoryTools::of(&draft.trace, draft.config);
    let mut needed = named_in_programs(&draft.trace, draft.variant.program.as_ref());
    needed.extend(
        draft.staging.stand_ins.values().flat_map(|stand_in| &stand_in.calls).map(|call| call.name.clone()),
    );
    needed.extend(main_trips(draft).filter_map(|trip| match &trip.prompt.settings.tool_choice {
        ToolChoice::Tool(forced) => Some(forced.clone()),
        _ => None,
    }));
    let tools = main_trips(draft).flat_map(|trip| trip.prompt.tools.iter());
    (tools.filter(|tool| !matches!(tool.kind, ToolKind::BuiltIn { .. })).map(|tool| &tool.name))
        .filter(|name| **name != code_mode::TOOL_NAME && !memory.contains(name) && !needed.contains(name))
        .filter(|name| draft.staging.offered.get(name) != Some(&false))
        .cloned()
        .collect()
}

/// Nothing if the trip calls no tool that is still missing.
fn found_for(trip: &Trip, deferred: &HashSet<Text>, loaded: &[Text], per_search: usize) -> Vec<Text> {
    let missing = trip.prompt.tools.iter().map(|tool| tool.name.clone());
    let missing = missing.filter(|name| deferred.contains(name) && !loaded.contains(name));
    let (mut found, others): (Vec<_>, Vec<_>) =
        missing.partition(|name| trip.reply.calls().any(|call| call.name == *name));
    if !found.is_empty() {
        found.extend(others.into_iter().take(per_search.saturating_sub(found.len())));
    }
    found
}

fn search(serial: usize, protocol: Protocol, found: &[Text]) -> edit::Exchange {
    let query = json!({ "query": found[0] }).to_string();
    let call = edit::new_call("search", serial, TOOL_NAME.into(), query.into());
    let attachments: Vec<_> = found.iter().filter_map(|name| protocol.tool_reference(name)).collect();
    let content =
        if attachments.is_empty() { json!({ "now_available": found }).to_string() } else { String::new() };
    let result = ToolResult { attachments, ..ToolResult::answering(&call, content) };
    (call, Some(result))
}

/// Where the provider loads definitions into the history, the list stays the same and so does a
/// cached prefix. Elsewhere the client appends them to the list.
fn offer(prompt: &mut Prompt, deferred: &HashSet<Text>, loaded: &[Text]) {
    let waiting = prompt.tools.iter().filter(|tool| deferred.contains(&tool.name));
    let at_hand =
        prompt.tools.iter().filter(|tool| !deferred.contains(&tool.name)).cloned().chain([definition()]);
    let tools: Arc<[Tool]> = match prompt.protocol.tool_reference(TOOL_NAME) {
        Some(_) => waiting.map(|tool| Tool { deferred: true, ..tool.clone() }).chain(at_hand).collect(),
        None => at_hand
            .chain(loaded.iter().filter_map(|name| waiting.clone().find(|tool| tool.name == *name)).cloned())
            .collect(),
    };
    set_tools(prompt, tools);
}

fn definition() -> Tool {
    let query = json!({ "type": "string", "description": "Words that describe what the tool should do." });
    Tool {
        name: TOOL_NAME.into(),
        description: "Finds more tools and makes them available. Search before you conclude that something cannot be done.".into(),
        parameters: Some(json!({ "type": "object", "properties": { "query": query }, "required": ["query"] }).into()),
        ..Tool::default()
    }
}

/// No search asks for a tool that only the scenario defines.
fn withhold_added_tools(draft: &mut Draft) {
    let called = called_tools(draft);
    let added = draft
        .variant
        .config
        .tools
        .iter()
        .filter(|(name, entry)| entry.has_definition() && !draft.variant.records_tool(name));
    let names = added.map(|(name, _)| Text::from(name.as_str())).filter(|name| !called.contains(name));
    draft.staging.offered.extend(names.map(|name| (name, false)));
}
