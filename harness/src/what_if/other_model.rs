//! Moves a trace to another maker's API. The provider does the rest of `provider.model`.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use toolfare_fixtures::{Prompt, Trip};
use toolfare_mock_providers::tokens::Family;
use toolfare_reports::format::list;
use toolfare_wire::{Part, Protocol, Reasoning, Text, Tool, ToolCall, ToolKind, ToolResult};

use super::{Draft, Skip};
use crate::agent::is_built_in_memory;
use crate::agent::memory;

pub(super) const KEY: &str = "provider.model";
pub(super) const PROTOCOL_KEY: &str = "agent.protocol";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Maker {
    OpenAi,
    Anthropic,
    Google,
    /// Of open models, which hosts serve alike.
    Other,
}

fn maker(family: Family) -> Option<Maker> {
    Some(match family {
        Family::Gpt35 | Family::Gpt4o | Family::Gpt5 => Maker::OpenAi,
        Family::Claude | Family::Claude47 => Maker::Anthropic,
        Family::Gemini20 | Family::Gemini25 | Family::Gemini3 => Maker::Google,
        Family::Llama | Family::Qwen => Maker::Other,
        _ => return None,
    })
}

pub(super) fn apply(draft: &mut Draft) -> Result<(), Skip> {
    let Some(model) = draft.variant.config.provider.model.as_deref() else { return Ok(()) };
    let family = Family::of(model);
    let Some(new_maker) = maker(family).filter(|_| !draft.trace.usage_only) else { return Ok(()) };
    let mut mover = Mover::new(draft);
    for trip in draft.trace.trips.iter_mut().filter(|trip| maker(Family::of(trip.model())) != Some(new_maker))
    {
        let protocol = match (new_maker, trip.prompt.protocol) {
            (Maker::Anthropic, _) => Protocol::Anthropic,
            (Maker::Google, _) => Protocol::Gemini,
            (Maker::OpenAi, same @ (Protocol::OpenAiChat | Protocol::OpenAiResponses)) => same,
            (Maker::OpenAi, _) if family == Family::Gpt5 => Protocol::OpenAiResponses,
            (Maker::Other, Protocol::Ollama) => Protocol::Ollama,
            _ => Protocol::OpenAiChat,
        };
        mover.move_trip(trip, protocol);
        let text = format!(
            "{model} is asked over {protocol}, without the recorded cache marks and replayed reasoning."
        );
        draft.notes.state(KEY, text);
    }
    mover.warn_of_losses(model, draft);
    Ok(())
}

/// Sends every trip over `agent.protocol`.
pub(super) fn speak_protocol(draft: &mut Draft) -> Result<(), Skip> {
    let Some(protocol) = draft.config.protocol else { return Ok(()) };
    let mut mover = Mover::new(draft);
    for trip in draft.trace.trips.iter_mut().filter(|trip| trip.prompt.protocol != protocol) {
        mover.move_trip(trip, protocol);
        let text = format!(
            "Trips are sent over {protocol}, without the recorded cache marks and replayed reasoning."
        );
        draft.notes.state(PROTOCOL_KEY, text);
    }
    mover.warn_of_losses(protocol.name(), draft);
    Ok(())
}

struct Mover {
    called: HashSet<Text>,
    /// Built in at the recorded provider, and replaced by the agent's own.
    memory_tools: HashSet<Text>,
    lost: BTreeSet<String>,
}

impl Mover {
    fn new(draft: &Draft) -> Self {
        let calls = draft.trace.trips.iter().flat_map(|trip| trip.reply.calls());
        Self {
            called: calls.map(|call| call.name.clone()).collect(),
            memory_tools: HashSet::new(),
            lost: BTreeSet::new(),
        }
    }

    fn warn_of_losses(self, destination: &str, draft: &mut Draft) {
        if !self.lost.is_empty() {
            draft.notes.warnings.push(format!(
                "{destination} lacks the recorded provider's {}, so their definitions and results are left out and the figures are too low",
                list(self.lost, 5)
            ));
        }
    }

    fn move_trip(&mut self, trip: &mut Trip, protocol: Protocol) {
        self.move_prompt(&mut trip.prompt, protocol);
        for message in &mut trip.messages {
            message.parts = self.sent(&message.parts);
        }
        trip.messages.retain(|message| !message.parts.is_empty());
        // Only Ollama takes results without the calls that they answer.
        let has_calls = |parts: &[Part]| parts.iter().any(|part| part.as_call().is_some());
        let echo = trip.echo.as_ref().filter(|echo| trip.results.is_empty() || has_calls(echo));
        trip.echo = Some(self.sent(echo.unwrap_or(&trip.reply.parts)));
        trip.results = named_results(trip).iter().map(|result| self.result(result)).collect();
        // Reasoning that can be read still counts as output.
        trip.reply.parts = trip.reply.parts.iter().filter_map(|part| self.part(part)).collect();
    }

    fn move_prompt(&mut self, prompt: &mut Prompt, protocol: Protocol) {
        if prompt.tools.iter().any(is_built_in_memory) {
            prompt.system = prompt.system.iter().cloned().chain([memory::PROMPT.into()]).collect();
        }
        prompt.tools = prompt.tools.iter().filter_map(|tool| self.tool(tool, protocol)).collect();
        prompt.protocol = protocol;
        prompt.cache_marks.clear();
        let settings = Arc::make_mut(&mut prompt.settings);
        (settings.other, settings.cache_ttl_seconds, settings.cache_marks_only) = (None, None, false);
    }

    fn tool(&mut self, tool: &Tool, protocol: Protocol) -> Option<Tool> {
        if is_built_in_memory(tool) {
            self.memory_tools.insert(tool.name.clone());
            return Some(memory::definition(protocol));
        }
        let ToolKind::BuiltIn { kind, .. } = &tool.kind else {
            return Some(Tool { deferred: false, ..tool.clone() });
        };
        self.lost.insert(kind.to_string());
        self.called.contains(&tool.name).then(|| Tool { name: tool.name.clone(), ..Tool::default() })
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
        if self.memory_tools.contains(tool) { memory::TOOL_NAME.into() } else { tool.clone() }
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
