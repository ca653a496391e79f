//! Traces with sizes and names but no text.
//!
//! Every struct is written out in full here, so that a new field cannot slip through unseen.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use toolfare_fixtures::{Prompt, RecordedAgent, Trace, Trip};
use toolfare_mock_providers::tokens;
use toolfare_wire::{
    ApiError, Embedding, Media, Message, Opaque, OutputSchema, Part, Placeholder, Protocol, Reasoning, Reply,
    Request, Settings, Text, Tool, ToolCall, ToolKind, ToolResult,
};

const NOTE: &str = "Its texts were replaced by their sizes. Usage and times are as recorded.";
/// A provider's code for an error is a word. Anything longer may be a message.
const LONGEST_CODE: usize = 40;

/// One that does not quote the user.
pub(super) fn name_of(trace: &Trace) -> &str {
    if trace.is_named_after_its_task() { "conversation" } else { &trace.name }
}

/// Numbers the texts of any number of traces, so that equal ones stay equal.
#[derive(Default)]
pub(super) struct Stripper {
    serials: HashMap<Text, usize>,
}

impl Stripper {
    /// The trace must need no program or memory command to be run, since those are texts.
    pub(super) fn strip(&mut self, trace: &Trace) -> Trace {
        let mut prompts: HashMap<&Text, (&Prompt, Prompt)> = HashMap::new();
        let trips = trace.trips.iter().map(|trip| {
            let (protocol, model, from_log) = (trip.prompt.protocol, trip.model(), trace.agent.from_log);
            let mut reader = Reader { serials: &mut self.serials, protocol, model, from_log };
            if prompts.get(&trip.thread).is_none_or(|(before, _)| **before != trip.prompt) {
                prompts.insert(&trip.thread, (&trip.prompt, reader.prompt(&trip.prompt)));
            }
            reader.trip(trip, prompts[&trip.thread].1.clone())
        });
        let RecordedAgent { framework, from_log, project, max_tool_calls, budget_rule, .. } =
            trace.agent.clone();
        Trace {
            name: name_of(trace).into(),
            origin: trace.origin,
            notes: vec![NOTE.to_owned()],
            usage_only: trace.usage_only,
            agent: RecordedAgent {
                framework,
                from_log,
                stripped: true,
                project,
                max_tool_calls,
                budget_rule,
                code_mode: false,
                memory: false,
                programs: trace.agent.programs,
                renamed_tools: trace.agent.renamed_tools.clone(),
            },
            ending: trace.ending,
            run_totals: trace.run_totals,
            trips: trips.collect(),
            program_results: Vec::new(),
        }
    }
}

/// Sizes texts as one trip's model reads them.
struct Reader<'a> {
    serials: &'a mut HashMap<Text, usize>,
    protocol: Protocol,
    model: &'a Text,
    from_log: bool,
}

impl Reader<'_> {
    fn trip(&mut self, trip: &Trip, prompt: Prompt) -> Trip {
        let Reply { model, parts, finish, error, charges: _, id: _, extras: _ } = &trip.reply;
        let error = error.as_ref().map(|ApiError { status, code, .. }| {
            let is_word =
                code.len() <= LONGEST_CODE && code.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            ApiError {
                status: *status,
                code: if is_word { code.clone() } else { Text::default() },
                ..ApiError::default()
            }
        });
        let mut message = |Message { role, name, parts, extras: _ }: &Message| Message {
            extras: Default::default(),
            role: *role,
            name: name.as_ref().map(|name| self.id("name", name)),
            parts: self.parts(parts),
        };
        Trip {
            thread: trip.thread.clone(),
            agent: trip.agent.clone(),
            prompt,
            restart: trip.restart,
            messages: trip.messages.iter().map(&mut message).collect(),
            reply: Reply {
                id: Text::default(),
                model: model.clone(),
                parts: self.parts(parts),
                finish: *finish,
                error,
                charges: trip.reply.charges().as_asked(&trip.prompt.settings).if_any(),
                extras: Default::default(),
            },
            echo: trip.echo.as_ref().map(|echo| self.parts(echo)),
            results: trip.results.iter().map(|result| self.result(result)).collect(),
            extras: Default::default(),
            embeddings: trip
                .embeddings
                .iter()
                .map(|it| Embedding { vectors: Vec::new(), ..it.clone() })
                .collect(),
            usage: trip.usage,
            output_is_early: trip.output_is_early,
            timing: trip.timing,
            started_ms: trip.started_ms,
            waited_for_user: trip.waited_for_user,
            billed_as: None,
        }
    }

    fn prompt(&mut self, prompt: &Prompt) -> Prompt {
        let (model, tools, settings) = (self.model.clone(), prompt.tools.clone(), prompt.settings.clone());
        // A deferred tool has its size too, once a search has found it.
        let tools = tools.iter().map(|tool| Tool { deferred: false, ..tool.clone() }).collect();
        let sizes =
            tokens::estimate(self.protocol, &Request { model, tools, settings, ..Request::default() });
        let mut block =
            |text: &Text| if self.is_unseen(text) { text.clone() } else { self.text(text, Part::Text) };
        Prompt {
            protocol: prompt.protocol,
            host: prompt.host.clone(),
            model: prompt.model.clone(),
            system: prompt.system.iter().map(&mut block).collect(),
            tools: prompt.tools.iter().zip(sizes.tools).map(|(tool, size)| self.tool(tool, size)).collect(),
            settings: self.settings(&prompt.settings, sizes.output_schema).into(),
            cache_marks: prompt.cache_marks.clone(),
            stream: prompt.stream,
        }
    }

    /// It stands for what a log lacks, and so holds nobody's words.
    fn is_unseen(&self, text: &str) -> bool {
        self.from_log && Placeholder::unseen(text).is_some()
    }

    fn tool(&mut self, tool: &Tool, tokens: u64) -> Tool {
        let Tool { name, description, parameters, kind, strict, deferred, extras: _ } = tool.clone();
        let extras = Default::default();
        let is_sized = description.is_empty() || self.is_unseen(&description);
        if is_sized && parameters.is_none() && kind == ToolKind::Function {
            return Tool { extras, ..tool.clone() };
        }
        let bytes = Placeholder::bytes_of(&description) + parameters.map_or(0, |schema| schema.text().len());
        let description = self.placeholder("definition", &json!(tool).to_string().into(), tokens, bytes);
        let kind = match kind {
            ToolKind::BuiltIn { protocol, kind, definition: _ } => {
                ToolKind::BuiltIn { protocol, definition: json!({ "type": kind, "name": name }).into(), kind }
            }
            kind @ (ToolKind::Function | ToolKind::Custom) => kind,
        };
        Tool { name, description, parameters: None, kind, strict, deferred, extras }
    }

    fn settings(&mut self, settings: &Settings, schema_tokens: u64) -> Settings {
        let output_schema = settings.output_schema.as_ref().map(|output| {
            let whole = Text::from(json!(output).to_string());
            OutputSchema {
                name: self.id("schema", &output.name),
                description: self.placeholder("schema", &whole, schema_tokens, whole.len()),
                schema: output.schema.as_ref().map(|_| json!({ "type": "object" }).into()),
                strict: output.strict,
            }
        });
        Settings {
            tool_choice: settings.tool_choice.clone(),
            parallel_tool_calls: settings.parallel_tool_calls,
            output_schema,
            max_output_tokens: settings.max_output_tokens,
            reasoning: settings.reasoning.clone(),
            cache_key: settings.cache_key.as_ref().map(|key| self.id("key", key)),
            cache_ttl_seconds: settings.cache_ttl_seconds,
            cache_marks_only: settings.cache_marks_only,
            other: None,
            compact: settings.compact,
            extras: Default::default(),
            headers: Default::default(),
            api_version: None,
        }
    }

    fn parts(&mut self, parts: &[Part]) -> Arc<[Part]> {
        parts.iter().map(|part| self.part(part)).collect()
    }

    fn part(&mut self, part: &Part) -> Part {
        match part {
            Part::Text(text) => Part::Text(self.text(text, Part::Text)),
            Part::Reasoning(Reasoning { text, signature, id, redacted }) => Part::Reasoning(Reasoning {
                text: self.text(text, Part::Text),
                signature: self.signature(signature),
                id: id.as_ref().map(|id| self.id("reasoning", id)),
                redacted: *redacted,
            }),
            Part::Call(call) => Part::Call(ToolCall {
                id: self.id("call", &call.id),
                name: call.name.clone(),
                arguments: self.text(&call.arguments, |arguments| {
                    Part::Call(ToolCall { arguments, ..ToolCall::default() })
                }),
                kind: call.kind,
                signature: self.signature(&call.signature),
                caller: call.caller.as_ref().map(|_| json!({}).into()),
                namespace: call.namespace.clone(),
            }),
            Part::Result(result) => Part::Result(self.result(result)),
            Part::Media(Media { media_type, source, .. }) => Part::Media(Media {
                detail: None,
                media_type: media_type.split(';').next().unwrap_or_default().into(),
                source: self.placeholder("media", source, self.tokens(part.clone()), 0),
            }),
            Part::Opaque(Opaque { protocol, kind, block }) => {
                let tool =
                    block.to_value()["tool_name"].as_str().and_then(|name| protocol.tool_reference(name));
                tool.filter(|_| *kind == "tool_reference").unwrap_or_else(|| {
                    let size = self.placeholder(
                        "block",
                        block.text(),
                        self.tokens(part.clone()),
                        block.text().len(),
                    );
                    Part::Opaque(Opaque {
                        protocol: *protocol,
                        kind: kind.clone(),
                        block: Value::from(&*size).into(),
                    })
                })
            }
        }
    }

    fn result(&mut self, result: &ToolResult) -> ToolResult {
        ToolResult {
            id: self.id("call", &result.id),
            name: result.name.clone(),
            content: self.text(&result.content, |content| {
                Part::Result(ToolResult { content, ..ToolResult::default() })
            }),
            attachments: self.parts(&result.attachments).to_vec(),
            is_error: result.is_error,
        }
    }

    /// Its length tells how much reasoning it hides.
    fn signature(&mut self, signature: &Option<Text>) -> Option<Text> {
        signature.as_ref().map(|text| self.placeholder("signature", text, 0, Placeholder::bytes_of(text)))
    }

    /// A provider writes a text in a notation that depends on the part that holds it.
    fn text(&mut self, text: &Text, part_of: fn(Text) -> Part) -> Text {
        if text.is_empty() {
            return Text::default();
        }
        let framing = self.tokens(part_of(Placeholder { name: "", tokens: 0, bytes: None }.into()));
        let tokens = self.tokens(part_of(text.clone())).saturating_sub(framing);
        self.placeholder("text", text, tokens, Placeholder::bytes_of(text))
    }

    fn tokens(&self, part: Part) -> u64 {
        tokens::estimate_output(self.protocol, self.model, &[part])
    }

    fn placeholder(&mut self, kind: &str, of: &Text, tokens: u64, bytes: usize) -> Text {
        let name = &format!("{kind} {}", self.serial(of));
        let (tokens, bytes) = (tokens.try_into().unwrap_or(u32::MAX), bytes.try_into().unwrap_or(u32::MAX));
        Placeholder { name, tokens, bytes: Some(bytes) }.into()
    }

    fn id(&mut self, kind: &str, id: &Text) -> Text {
        if id.is_empty() { Text::default() } else { format!("{kind}_{}", self.serial(id)).into() }
    }

    fn serial(&mut self, text: &Text) -> usize {
        let next = self.serials.len() + 1;
        *self.serials.entry(text.clone()).or_insert(next)
    }
}
