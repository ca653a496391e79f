use crate::shared::HashMap;
use crate::shared::draft::{Draft, ReplyReader, other_finish};
use crate::shared::history::{History, role};
use crate::shared::node::{Node, Read};
use crate::shared::openai_decode as openai;
use crate::shared::openai_usage;
use crate::shared::unread::{Known, Paths, rest_of};
use crate::shared::values::{other_members, reasoning_part, text_part, tool_result, typed_blocks};
use crate::{
    CallKind, Extra, Extras, Finish, Holder, Json, Level, Part, Protocol, Reasoning, Request, Role, Settings,
    ToolCall, ToolResult,
};

const READ: Paths =
    &["messages", "functions", "function_call", "max_tokens", "max_completion_tokens", "reasoning_effort"];

pub(crate) const KNOWN: Known = Known {
    protocol: Protocol::OpenAiChat,
    tool: &[
        "type",
        "function.name",
        "function.description",
        "function.parameters",
        "function.strict",
        "custom.name",
        "custom.description",
        "custom.format",
        "name",
        "description",
        "parameters",
    ],
    block: openai::read_of_block,
    in_result: |_| &[],
};
/// Ollama has images here, and reads them. It is the last, so that Chat can leave it off.
pub(crate) const READ_OF_MESSAGE: Paths = &[
    "role",
    "content",
    "tool_calls",
    "tool_call_id",
    "name",
    "tool_name",
    "refusal",
    "reasoning_content",
    "reasoning",
    "thinking",
    "function_call",
    "images",
];
const READ_IN_CHAT: Paths = READ_OF_MESSAGE.split_at(READ_OF_MESSAGE.len() - 1).0;
const READ_OF_CALL: Paths = &[
    "id",
    "type",
    "function.name",
    "function.arguments",
    "index",
    "function.index",
    "custom.name",
    "custom.input",
    "extra_content.google.thought_signature",
];

pub(crate) fn request(body: &Node) -> Read<Request> {
    let mut history = History::new(&KNOWN);
    openai::read_tools(Protocol::OpenAiChat, body.get("tools").or(body.get("functions")), &mut history)?;
    history.add_items(Protocol::OpenAiChat, body.need("messages")?.items(), |message, history| {
        add_message(message, READ_IN_CHAT, history)
    })?;
    let read = openai::read_of_body(body, "response_format", body.get("response_format"), READ);
    let settings = Settings {
        max_output_tokens: body.get("max_completion_tokens").or(body.get("max_tokens")).as_count(),
        other: other_members(Protocol::OpenAiChat, body, &read),
        ..openai::read_settings(body, body.get("response_format"))
    };
    Ok(history.into_request(body, settings))
}

fn read_block(block: &Node) -> Read<Option<Part>> {
    openai::read_block(Protocol::OpenAiChat, block)
}

/// Also reads Ollama's messages, which differ only by a few more members.
pub(crate) fn add_message(message: &Node, read: Paths, history: &mut History) -> Read<()> {
    let role = role(message)?;
    history.keep_message(message, read);
    if role == Role::Tool {
        history.keep_in_result(typed_blocks(message.get("content")).unwrap_or_default(), read_block);
        let result = tool_result(message.get("tool_call_id"), message.get("content"), read_block)?;
        let name = message.get("name").or(message.get("tool_name")).text();
        history.add(role, Part::Result(ToolResult { name, ..result }));
        history.mark(message);
        return Ok(());
    }
    history.begin(message.get("name").nonempty());
    let mut turn = Turn::default();
    turn.add_reasoning(message);
    history.extend(role, turn.reasoning());
    history.add_content(role, message.get("content").or(message.get("refusal")), read_block)?;
    turn.add_calls(message, true)?;
    let mut rests = std::mem::take(&mut turn.call_rests).into_iter().peekable();
    for (slot, call) in turn.into_calls().enumerate() {
        history.add_with(
            role,
            call,
            rests.next_if(|(at, _)| *at == slot).map(|(_, rest)| (Level::Block, rest)),
        );
    }
    if message.get("cache_control").or(message.get("prompt_cache_breakpoint")).is_object() {
        history.mark(message);
    }
    Ok(())
}

/// The model's message, gathered from deltas or from one whole message.
#[derive(Default)]
pub(crate) struct Turn {
    reasoning: String,
    signature: String,
    text: String,
    attachments: Vec<Part>,
    /// Each call, with the arguments that deltas have brought so far.
    calls: Vec<(ToolCall, String)>,
    /// The unread members of some of them.
    call_rests: Vec<(usize, Json)>,
    /// Those of a reply that came whole.
    rest: Option<Json>,
    /// Which of `calls` a delta's index now stands for.
    slots: HashMap<u64, usize>,
}

impl Turn {
    pub(crate) fn add(&mut self, message: &Node, whole_calls: bool) -> Read<()> {
        self.add_reasoning(message);
        for block in message.get("content").items().iter().chain(message.get("refusal").items()) {
            match block.as_str() {
                Some(text) => self.text.push_str(text),
                None => match read_block(block)? {
                    Some(Part::Text(text)) => self.text.push_str(&text),
                    Some(Part::Reasoning(reasoning)) => self.reasoning.push_str(&reasoning.text),
                    other => self.attachments.extend(other),
                },
            }
        }
        self.add_calls(message, whole_calls)
    }

    pub(crate) fn extras(&self, protocol: Protocol) -> Extras {
        let of_calls = self.call_rests.iter().cloned().map(|(nth, members)| Extra {
            protocol,
            of: Holder::Call,
            nth,
            level: Level::Block,
            members,
        });
        of_calls
            .chain(self.rest.clone().map(|rest| Extra::of_reply(protocol, Level::Message, rest)))
            .collect()
    }

    pub(crate) fn note_tokens(&self, draft: &mut Draft) {
        draft.has_answer = !(self.text.is_empty() && self.calls.is_empty());
        draft.has_token = draft.has_answer || !self.reasoning.is_empty();
    }

    pub(crate) fn into_parts(mut self) -> Vec<Part> {
        let mut parts: Vec<_> = self.reasoning().into_iter().chain(text_part(&self.text)).collect();
        parts.append(&mut self.attachments);
        parts.extend(self.into_calls());
        parts
    }

    fn add_reasoning(&mut self, message: &Node) {
        let names = ["reasoning_content", "reasoning", "thinking"];
        let stated = names.map(|key| message.get(key).str()).into_iter().find(|text| !text.is_empty());
        self.reasoning.push_str(stated.unwrap_or_default());
        // OpenRouter repeats the text here, with the upstream provider's signature.
        for detail in message.get("reasoning_details").items() {
            if stated.is_none() {
                self.reasoning.push_str(detail.get("text").or(detail.get("summary")).str());
            }
            self.signature.push_str(detail.get("signature").or(detail.get("data")).str());
        }
    }

    fn reasoning(&self) -> Option<Part> {
        if self.reasoning.is_empty() && self.signature.is_empty() {
            return None;
        }
        let signature = (!self.signature.is_empty()).then(|| self.signature.as_str().into());
        reasoning_part(Reasoning { text: self.reasoning.as_str().into(), signature, ..Reasoning::default() })
    }

    fn add_calls(&mut self, message: &Node, whole: bool) -> Read<()> {
        let calls = message.get("tool_calls").items();
        for call in calls {
            match call.object()?.get("custom").present() {
                Some(custom) => self.add_call(call, custom, CallKind::Custom, whole),
                None => self.add_call(call, call.get("function"), CallKind::Function, whole),
            }
        }
        let legacy = message.get("function_call");
        if calls.is_empty() && !legacy.members().is_empty() {
            self.add_call(&Node::Null, legacy, CallKind::Legacy, whole);
        }
        Ok(())
    }

    fn add_call(&mut self, call: &Node, function: &Node, kind: CallKind, whole: bool) {
        let slot = if whole { self.calls.len() } else { self.slot_of(call, function) };
        if slot == self.calls.len() {
            self.calls
                .push((ToolCall { id: call.get("id").text(), kind, ..ToolCall::default() }, String::new()));
        }
        self.call_rests.extend(rest_of(call, READ_OF_CALL).map(|rest| (slot, rest)));
        let (known, arguments) = &mut self.calls[slot];
        if let Some(name) = function.get("name").nonempty() {
            known.name = name;
        }
        if let Some(signature) = call.get("extra_content").get("google").get("thought_signature").nonempty() {
            known.signature = Some(signature);
        }
        match function.get("arguments").or(function.get("input")) {
            value if whole => known.arguments = value.text_or_json(),
            Node::String(piece) => arguments.push_str(piece),
            value => arguments.push_str(&value.text_or_json()),
        }
    }

    /// Some hosts give every call index 0, or none: there a name under a new id starts a call.
    fn slot_of(&mut self, call: &Node, function: &Node) -> usize {
        let (index, id) = (call.get("index").as_count(), call.get("id").str());
        let slot = self.slots.entry(index.unwrap_or(0)).or_insert(self.calls.len());
        if let Some((known, _)) = self.calls.get(*slot)
            && !function.get("name").str().is_empty()
            && !known.name.is_empty()
            && (if id.is_empty() { index.is_none() } else { known.id != id })
        {
            *slot = self.calls.len();
        }
        *slot
    }

    fn into_calls(self) -> impl Iterator<Item = Part> {
        self.calls.into_iter().map(|(call, deltas)| {
            Part::Call(if deltas.is_empty() { call } else { ToolCall { arguments: deltas.into(), ..call } })
        })
    }
}

#[derive(Default)]
pub(crate) struct Reader(Turn);

impl ReplyReader for Reader {
    fn read(&mut self, event: &Node, draft: &mut Draft) -> Read<bool> {
        draft.identify(event.get("id"), event.get("model"));
        let groq = event.get("x_groq");
        draft.fail(groq.get("error"));
        openai_usage::read(event, event.get("usage").or(groq.get("usage")), draft);
        // Of several choices, an agent goes on with the first.
        let choices = event.get("choices");
        if let Some(choice) = choices.items().iter().find(|choice| choice.get("index").count() == 0) {
            let delta = choice.get("delta").present();
            self.0.add(delta.unwrap_or(choice.get("message")), delta.is_none())?;
            if delta.is_none() {
                self.0.rest = rest_of(choice.get("message"), READ_IN_CHAT);
            }
            self.0.note_tokens(draft);
            draft.fail(choice.get("error"));
            draft.usage = draft.usage.or_else(|| openai_usage::tokens(choice.get("usage")));
            // A server that writes a null here owes a reason, and `[DONE]` is none.
            let owes_reason = || choice.members().iter().any(|(name, _)| name == "finish_reason");
            draft.finish = match choice.get("finish_reason").str() {
                "" if delta.is_some() && draft.finish.is_none() && owes_reason() => Some(Finish::Cut),
                "" if delta.is_some() || !choice.get("message").is_object() => draft.finish,
                "length" | "model_length" => Some(Finish::Length),
                "content_filter" => Some(Finish::Filtered),
                other => Some(other_finish(other)),
            };
        }
        Ok(choices.present().is_some())
    }

    fn extras(&self) -> Extras {
        self.0.extras(Protocol::OpenAiChat)
    }

    fn into_parts(self: Box<Self>) -> Vec<Part> {
        self.0.into_parts()
    }
}
