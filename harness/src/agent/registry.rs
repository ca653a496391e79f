//! Which tools the agent offers, and which its programs may call.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use toolfare_fixtures::{Prompt, RecordedAgent, Trip};
use toolfare_wire::{MarkAt, Text, Tool};

use super::Staging;
use crate::agent::{code_mode, memory};
use crate::scenario::{Access, ToolConfig, Variant};

/// The scenario's view of the tools, shared by all of a variant's traces.
pub(crate) struct Registry<'a> {
    entries: &'a BTreeMap<String, ToolConfig>,
    tags: &'a [String],
    /// Tools that the scenario defines and no trace has.
    added: Vec<Tool>,
}

/// The tools of one trip.
#[derive(Clone)]
pub(super) struct Offer {
    pub listed: Arc<[Tool]>,
    pub callable: HashSet<Text>,
    /// Callable, but past the cap of the catalog.
    pub uncatalogued: Vec<Text>,
}

impl<'a> Registry<'a> {
    pub(crate) fn new(variant: &'a Variant) -> Self {
        let entries = &variant.config.tools;
        let added = (entries.iter())
            .filter(|(name, entry)| entry.has_definition() && !variant.records_tool(name))
            .map(|(name, _)| Tool { name: name.as_str().into(), ..Tool::default() });
        Self {
            entries,
            tags: variant.config.agent.tags.as_deref().unwrap_or_default(),
            added: added.collect(),
        }
    }

    /// UC AI is silent about both of these mistakes.
    pub(crate) fn tag_warnings(&self, tags_are_set: bool) -> Vec<String> {
        if tags_are_set && self.tags.is_empty() {
            return vec!["`agent.tags` is empty, so every active tool is offered".into()];
        }
        let is_used = |tag: &str| self.entries.values().any(|entry| has_tag(entry, tag));
        let unmatched = self.tags.iter().filter(|tag| !is_used(tag) && *tag != memory::TAG);
        let explain = |tag: &String| {
            let remedy = match is_used(&tag.to_lowercase()) {
                true => format!("tags are stored in lower case, so write `{}`", tag.to_lowercase()),
                false => "tag tools with `tools.NAME.tags`".into(),
            };
            format!("the tag `{tag}` matches no tool, so it offers none; {remedy}")
        };
        unmatched.map(explain).collect()
    }

    pub(super) fn offer(&self, trip: &Trip, agent: &RecordedAgent, staging: &Staging) -> Offer {
        let is_main = trip.thread == Trip::MAIN_THREAD;
        let added = if is_main { self.added.as_slice() } else { &[] };
        let mut listed: Vec<Tool> = (trip.prompt.tools.iter().chain(added))
            .filter(|tool| {
                staging.offered.get(&tool.name).copied().unwrap_or_else(|| self.is_offered(&tool.name))
            })
            .map(|tool| self.defined(tool))
            .collect();
        if is_main && agent.memory && !listed.iter().any(|tool| tool.name == memory::TOOL_NAME) {
            listed.push(memory::definition(trip.prompt.protocol));
        }
        let (mut callable, mut uncatalogued) = (Vec::new(), Vec::new());
        if is_main && agent.code_mode {
            listed.retain(|tool| tool.name != code_mode::TOOL_NAME);
            callable.extend(listed.iter().filter(|tool| self.access(tool) != Access::Direct).cloned());
            listed.retain(|tool| self.access(tool) != Access::Code && !staging.hidden.contains(&tool.name));
        }
        if !callable.is_empty() {
            let definition = code_mode::definition(&callable, trip.prompt.protocol);
            listed.push(definition.tool);
            uncatalogued = definition.left_out;
        }
        Offer {
            listed: listed.into(),
            callable: callable.into_iter().map(|tool| tool.name).collect(),
            uncatalogued,
        }
    }

    fn is_offered(&self, name: &str) -> bool {
        let entry = self.entries.get(name);
        let is_tagged = |tag: &String| entry.is_some_and(|entry| has_tag(entry, tag));
        entry.and_then(|entry| entry.active).unwrap_or(true)
            && (self.tags.is_empty() || self.tags.iter().any(is_tagged))
    }

    fn access(&self, tool: &Tool) -> Access {
        match (self.entries.get(tool.name.as_str()), &tool.kind) {
            (_, toolfare_wire::ToolKind::BuiltIn { .. }) => Access::Direct,
            (entry, _) => entry.map(|entry| entry.code_mode_access).unwrap_or_default(),
        }
    }

    fn defined(&self, tool: &Tool) -> Tool {
        let mut tool = tool.clone();
        if let Some(entry) = self.entries.get(tool.name.as_str()) {
            tool.description = entry.description.as_deref().map_or(tool.description, Text::from);
            tool.parameters =
                entry.parameters.clone().map(|schema| Value::Object(schema).into()).or(tool.parameters);
        }
        tool
    }
}

fn has_tag(entry: &ToolConfig, tag: &str) -> bool {
    entry.tags.iter().any(|stored| stored.to_lowercase() == tag)
}

/// Replaces a prompt's tools. A cache mark stays on its tool; if that was the last or is gone, it
/// moves to the new last one.
pub(crate) fn set_tools(prompt: &mut Prompt, tools: Arc<[Tool]>) {
    let before = std::mem::replace(&mut prompt.tools, tools);
    if before == prompt.tools {
        return;
    }
    let tools = &prompt.tools;
    prompt.cache_marks.retain_mut(|mark| {
        let MarkAt::Tool(index) = &mut mark.at else { return true };
        let marked = before.get(*index).filter(|_| *index + 1 < before.len());
        let kept = marked.and_then(|marked| tools.iter().position(|tool| tool.name == marked.name));
        kept.or(tools.len().checked_sub(1)).inspect(|moved| *index = *moved).is_some()
    });
}
