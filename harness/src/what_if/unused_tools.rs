//! Stops offering the tools that no trace of the variant calls.

use std::collections::{BTreeSet, HashSet};

use toolfare_fixtures::Trace;
use toolfare_reports::format::{counted, list};
use toolfare_wire::{Part, Text, Tool, ToolChoice, ToolKind};

use super::words::mentions;
use super::{Draft, Skip};
use crate::agent::code_mode;

pub(super) const KEY: &str = "agent.drop_unused_tools";

pub(super) fn apply(draft: &mut Draft) -> Result<(), Skip> {
    if !draft.config.drop_unused_tools {
        return Ok(());
    }
    draft.needs_content()?;
    // The provider runs most built-in tools itself, so the calls do not show whether they were used.
    let recorded = definitions(&draft.trace).filter(|tool| !matches!(tool.kind, ToolKind::BuiltIn { .. }));
    let added = draft.variant.config.tools.iter().filter(|(_, entry)| entry.has_definition());
    let offered = recorded.map(|tool| tool.name.as_str()).chain(added.map(|(name, _)| name.as_str()));
    let called = called_tools(draft);
    let unused: BTreeSet<String> =
        offered.filter(|name| !called.contains(&Text::from(*name))).map(String::from).collect();
    if unused.is_empty() {
        return Err("it offers no tool of its own that is never called");
    }
    draft.staging.offered.extend(unused.iter().map(|name| (name.as_str().into(), false)));
    let traces = counted(draft.variant.traces.len() as f64, "conversation");
    draft.notes.state(
        KEY,
        format!("Not offered, as never called in {traces}: {}. Other tasks may need them.", list(unused, 8)),
    );
    Ok(())
}

fn definitions(trace: &Trace) -> impl Iterator<Item = &Tool> {
    trace
        .trips
        .chunk_by(|a, b| a.prompt.tools == b.prompt.tools)
        .flat_map(|alike| alike[0].prompt.tools.iter())
}

/// The tools that any trace calls or must call, directly or from a program.
pub(super) fn called_tools<'a>(draft: &Draft<'a>) -> &'a HashSet<Text> {
    draft.called_tools.get_or_init(|| {
        let mut called = HashSet::new();
        for trace in &draft.variant.traces {
            for trip in &trace.trips {
                let earlier = trip.messages.iter().flat_map(|message| message.parts.iter());
                called.extend(
                    earlier.filter_map(Part::as_call).chain(trip.reply.calls()).map(|call| call.name.clone()),
                );
                if let ToolChoice::Tool(forced) = &trip.prompt.settings.tool_choice {
                    called.insert(forced.clone());
                }
            }
            called.extend(named_in_programs(trace, draft.variant.program.as_ref()));
        }
        called
    })
}

pub(super) fn named_in_programs(trace: &Trace, own: Option<&Text>) -> HashSet<Text> {
    let calls = trace.trips.iter().flat_map(|trip| trip.reply.calls());
    let programs = calls.filter(|call| call.name == code_mode::TOOL_NAME).map(|call| &call.arguments);
    let programs: Vec<&Text> = programs.chain(own).collect();
    let names = definitions(trace).map(|tool| &tool.name);
    names.filter(|name| programs.iter().any(|program| mentions(program, name))).cloned().collect()
}
