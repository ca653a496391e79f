//! Moves a trace to another maker's API. The provider does the rest of `provider.model`.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use toolfare_fixtures::{Prompt, Trip};
use toolfare_reports::format::list;
use toolfare_wire::{Family, Maker, Part, Protocol, Reasoning, Text, Tool, ToolCall, ToolKind, ToolResult};

use super::memory::is_built_in_memory;
use super::{EditedTrace, Facts, Skip, edit, other_tokenizer};
use crate::scenario::{MEMORY_TOOL, MODEL_KEY, key};

const WITHOUT: &str = "without the recorded cache marks and replayed reasoning";

pub(super) fn apply(edited: &mut EditedTrace) -> Result<(), Skip> {
    edited.variant.config.provider.model.iter().for_each(|model| move_to(edited, model));
    Ok(())
}

/// Asks another model for the trips of each agent in `agent.models`.
pub(super) fn of_agents(edited: &mut EditedTrace) -> Result<(), Skip> {
    for (agent, model) in &edited.config.scope.models {
        let is_its = Vec::from_iter(edited.trace.trips.iter().map(|trip| trip.is_sent_by(agent)));
        if is_its.contains(&true) {
            edited.within(&is_its, |edited| {
                move_to(edited, model);
                edited.trace.trips.iter_mut().for_each(|trip| {
                    (trip.prompt.model, trip.reply.model) = (model.as_str().into(), model.as_str().into());
                });
            });
            edited.assume(key::models, format!("{agent} asks {model}, which gives the recorded replies."));
        }
    }
    Ok(())
}

fn move_to(edited: &mut EditedTrace, model: &str) {
    other_tokenizer::resize_for(edited, model);
    let family = Family::of(model);
    let Some(new_maker) = family.maker().filter(|_| !edited.trace.usage_only) else { return };
    let protocol = |recorded| match (new_maker, recorded) {
        // These hosts sell many makers' models under names of their own.
        (_, same @ (Protocol::Bedrock | Protocol::Oci)) if names_its_vendor(model) => same,
        (Maker::Anthropic, _) => Protocol::Anthropic,
        (Maker::Google, _) => Protocol::Gemini,
        (Maker::OpenAi, same @ (Protocol::OpenAiChat | Protocol::OpenAiResponses)) => same,
        (Maker::OpenAi, _) if family == Family::Gpt5 => Protocol::OpenAiResponses,
        (Maker::Other, Protocol::Ollama) => Protocol::Ollama,
        _ => Protocol::OpenAiChat,
    };
    let moves = |trip: &Trip| Family::of(trip.model()).maker() != Some(new_maker);
    for protocol in move_trips(edited, model, moves, protocol) {
        edited.notes.state(MODEL_KEY, format!("{model} is asked over {protocol}, {WITHOUT}."));
    }
}

/// As in `us.anthropic.claude-…` and `meta.llama-3.3`, but not `gpt-5.4`.
fn names_its_vendor(model: &str) -> bool {
    model.split_once('.').is_some_and(|(first, _)| first.bytes().all(|it| it.is_ascii_lowercase()))
}

/// Sends every trip over `agent.protocol`.
pub(super) fn speak_protocol(edited: &mut EditedTrace) -> Result<(), Skip> {
    let Some(protocol) = edited.config.client.protocol else { return Ok(()) };
    if !move_trips(edited, protocol.name(), |trip| trip.prompt.protocol != protocol, |_| protocol).is_empty()
    {
        edited.notes.state(key::protocol, format!("Trips are sent over {protocol}, {WITHOUT}."));
    }
    Ok(())
}

/// Sends the trips that `moves` picks over another protocol. Returns the protocols that it used.
fn move_trips(
    edited: &mut EditedTrace,
    destination: &str,
    moves: impl Fn(&Trip) -> bool,
    protocol: impl Fn(Protocol) -> Protocol,
) -> Vec<Protocol> {
    let moved = || edited.trace.trips.iter().filter(|trip| moves(trip));
    let mut protocols = Vec::from_iter(moved().map(|trip| protocol(trip.prompt.protocol)));
    protocols.dedup();
    if protocols.is_empty() {
        return protocols;
    }
    let (mut mover, mut lost) = (Mover::default(), BTreeSet::new());
    for tool in moved().flat_map(|trip| trip.prompt.tools.iter()) {
        match &tool.kind {
            _ if is_built_in_memory(tool) => _ = mover.memory_tools.insert(tool.name.clone()),
            ToolKind::BuiltIn { kind, .. } => _ = lost.insert(kind.to_string()),
            _ => {}
        }
    }
    mover.called = edit::calls(&edited.trace).map(|call| call.name.clone()).collect();
    let facts = &edited.facts;
    let mut move_prompt = edit::sharing(|prompt| mover.move_prompt(prompt, protocol(prompt.protocol), facts));
    for trip in edited.trace.trips.iter_mut().filter(|trip| moves(trip)) {
        move_prompt(trip);
        mover.move_content(trip);
    }
    if !lost.is_empty() {
        edited.notes.warn(format!(
            "{destination} lacks the recorded provider's {}, so their definitions and results are left out and the figures are too low",
            list(lost, 5)
        ));
    }
    protocols
}

#[derive(Default)]
struct Mover {
    called: HashSet<Text>,
    /// Built in at the recorded provider, and replaced by the agent's own.
    memory_tools: HashSet<Text>,
}

impl Mover {
    fn move_content(&self, trip: &mut Trip) {
        for message in &mut trip.messages {
            message.parts = self.sent(&message.parts);
        }
        trip.messages.retain(|message| !message.parts.is_empty());
        // Only Ollama takes results without the calls that they answer.
        let echo = trip.echo.as_ref().filter(|echo| trip.results.is_empty() || edit::has_calls(echo));
        trip.echo = Some(self.sent(echo.unwrap_or(&trip.reply.parts)));
        trip.results = named_results(trip).iter().map(|result| self.result(result)).collect();
        // Reasoning that can be read still counts as output.
        trip.reply.parts = trip.reply.parts.iter().filter_map(|part| self.part(part)).collect();
    }

    fn move_prompt(&self, prompt: &mut Prompt, protocol: Protocol, facts: &Facts) {
        if prompt.tools.iter().any(is_built_in_memory) {
            prompt.system = prompt.system.iter().cloned().chain([facts.agent.memory_prompt.into()]).collect();
        }
        let moved = |tool: &Tool| match tool.kind {
            _ if is_built_in_memory(tool) => Some((facts.agent.memory_definition)(protocol)),
            ToolKind::BuiltIn { .. } => {
                self.called.contains(&tool.name).then(|| Tool { name: tool.name.clone(), ..Tool::default() })
            }
            _ => Some(Tool { deferred: false, ..tool.clone() }),
        };
        prompt.tools = prompt.tools.iter().filter_map(moved).collect();
        prompt.protocol = protocol;
        prompt.cache_marks.clear();
        let settings = Arc::make_mut(&mut prompt.settings);
        (settings.other, settings.cache_ttl_seconds, settings.cache_marks_only) = (None, None, false);
        settings.headers.clear();
        settings.api_version = None;
    }

    fn sent(&self, parts: &[Part]) -> Arc<[Part]> {
        parts
            .iter()
            .filter(|part| !matches!(part, Part::Reasoning(_)))
            .filter_map(|part| self.part(part))
            .collect()
    }

    fn part(&self, part: &Part) -> Option<Part> {
        Some(match part {
            Part::Opaque(_) => return None,
            Part::Reasoning(Reasoning { text, .. }) => {
                Part::Reasoning(Reasoning { text: text.clone(), ..Reasoning::default() })
            }
            Part::Call(call) => Part::Call(ToolCall {
                name: self.name(&call.name),
                signature: None,
                caller: None,
                ..call.clone()
            }),
            Part::Result(result) => Part::Result(self.result(result)),
            Part::Text(_) | Part::Media(_) => part.clone(),
        })
    }

    fn result(&self, result: &ToolResult) -> ToolResult {
        ToolResult {
            name: self.name(&result.name),
            attachments: self.sent(&result.attachments).to_vec(),
            ..result.clone()
        }
    }

    fn name(&self, tool: &Text) -> Text {
        if self.memory_tools.contains(tool) { MEMORY_TOOL.into() } else { tool.clone() }
    }
}

/// Only Ollama takes a result that does not say which call it answers.
fn named_results(trip: &Trip) -> Vec<ToolResult> {
    let exchanges = trip.exchanges().into_iter();
    let mut calls =
        exchanges.filter(|(_, result)| result.is_some_and(ToolResult::is_nameless)).map(|(call, _)| call);
    let named = |result: &ToolResult| match result.is_nameless().then(|| calls.next()).flatten() {
        Some(call) => ToolResult { id: call.id.clone(), name: call.name.clone(), ..result.clone() },
        None => result.clone(),
    };
    trip.results.iter().map(named).collect()
}
