//! All that a request says besides its text, as named values that can be kept and compared.
//!
//! Every member is a field unless it is listed here as harmless, so one that is new needs no code.

use serde_json::{Map, Value};

use crate::{
    Extra, Holder, Json, Level, Message, Part, Protocol, Request, Role, ServiceTier, Settings, Text, Tool,
    ToolChoice, ToolKind,
};

/// The members of a body that change neither the bill nor the reply. Nor do `stream`, the ids of calls and
/// stored responses, or the value of a cache key, which SDKs draw afresh for each run.
const HARMLESS: [&str; 13] = [
    "metadata",
    "requestMetadata",
    "labels",
    "user",
    "user_id",
    "safety_identifier",
    "request_id",
    "session_id",
    "trace_id",
    "compartmentId",
    "store",
    "stream_options.include_usage",
    "stream_options.include_obfuscation",
];

/// What [`crate::ContextEdits`] reads of an edit that clears.
const CLEARING: [&str; 10] = [
    "",
    "keep",
    "keep.type",
    "keep.value",
    "trigger.type",
    "trigger.value",
    "clear_at_least.type",
    "clear_at_least.value",
    "exclude_tools",
    "clear_tool_inputs",
];
const EDITS: &str = "context_management.edits";
const CACHE_FIELDS: [&str; 4] =
    ["the cache key", "the cache's lifetime", "the cache's mode", "the cache marks"];
/// A longer string may be the user's own text, and is kept as a digest.
const LONGEST_WORD: usize = 24;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    /// A number or a word, or else `#` and a digest.
    pub value: String,
}

impl Field {
    pub const PROTOCOL: &str = "the protocol";
    pub const MODEL: &str = "the model asked for";
    pub const REASONING: &str = "the reasoning effort or budget";
}

/// What a replay can tell of a change to a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// All that it does to the bill is counted.
    Counted,
    /// It chooses among rates, which the price list may lack.
    Rates,
    Unknown,
}

impl Effect {
    /// Of the field of this name.
    pub fn of(name: &str) -> Self {
        let edit = name.trim_start_matches("additionalModelRequestFields.").strip_prefix(EDITS);
        let is_clearing = edit.and_then(|edit| edit.strip_prefix('.')).is_some_and(|edit| {
            let (kind, member) = edit.split_once('.').unwrap_or((edit, ""));
            ["clear_tool_uses", "clear_thinking"].iter().any(|known| kind.starts_with(known))
                && CLEARING.contains(&member)
        });
        match name {
            "service_tier" | "serviceTier" | "serviceTier.type" | "speed" | "inference_geo" => Self::Rates,
            "header x-amzn-bedrock-service-tier" | "header x-vertex-ai-llm-shared-request-type" => {
                Self::Rates
            }
            "input_examples" => Self::Counted,
            _ if is_clearing || CACHE_FIELDS.contains(&name) => Self::Counted,
            _ if Protocol::ALL.iter().any(|protocol| name == protocol.output_limit()) => Self::Counted,
            _ => Self::Unknown,
        }
    }

    /// Whether this value of a field that chooses rates asks for the usual ones.
    pub fn is_standard_rate(value: &str) -> bool {
        value == "global" || ServiceTier::named(value).is_none_or(|tier| tier.is_standard())
    }
}

impl Protocol {
    /// The member that limits a reply's length.
    pub fn output_limit(self) -> &'static str {
        match self {
            Self::Anthropic => "max_tokens",
            Self::OpenAiChat => "max_tokens or max_completion_tokens",
            Self::OpenAiResponses => "max_output_tokens",
            Self::Gemini => "maxOutputTokens",
            Self::Ollama => "num_predict",
            Self::Bedrock | Self::Oci => "maxTokens",
        }
    }
}

impl Settings {
    /// Those of [`other`](Self::other) that may change the bill or the reply.
    #[doc(hidden)]
    pub fn telling_members(&self) -> Map<String, Value> {
        let Some(Value::Object(mut members)) = self.other.as_ref().map(|(_, it)| it.to_value()) else {
            return Map::new();
        };
        HARMLESS.iter().for_each(|path| remove(&mut members, path));
        // OpenAI's agents SDK pads each request with this.
        members.retain(|name, value| name != "include" || *value != Value::Array(Vec::new()));
        members
    }
}

impl Request {
    /// Its fields outside the tools and the history.
    pub fn fields(&self, protocol: Protocol) -> Vec<Field> {
        let (settings, mut all) = (&*self.settings, Fields::default());
        let choice = match &settings.tool_choice {
            ToolChoice::Auto => None,
            ToolChoice::None => Some("none"),
            ToolChoice::Required => Some("required"),
            ToolChoice::Tool(name) => Some(name.as_str()),
        };
        let marks = (!self.cache_marks.is_empty()).then(|| digest(&serde_json::json!(self.cache_marks)));
        all.add(Field::PROTOCOL, Some(protocol.name()));
        all.add(Field::MODEL, Some(&self.model));
        all.add(Field::REASONING, settings.reasoning.as_ref());
        all.add("tool_choice", choice);
        all.add("parallel_tool_calls", settings.parallel_tool_calls);
        all.add(
            "the output schema",
            settings.output_schema.as_ref().map(|it| digest(&serde_json::json!(it))),
        );
        all.add("compaction", settings.compact.then_some(true));
        all.add(protocol.output_limit(), settings.max_output_tokens);
        let [key, lifetime, mode, marked] = CACHE_FIELDS;
        all.add(key, settings.cache_key.as_ref().map(|_| "set"));
        all.add(lifetime, settings.cache_ttl_seconds.map(|seconds| format!("{seconds} s")));
        all.add(mode, settings.cache_marks_only.then_some("explicit"));
        all.add(marked, marks);
        for (name, value) in &settings.headers {
            let mut features = Vec::from_iter(value.split(',').map(str::trim));
            features.sort_unstable();
            all.add(&format!("header {name}"), Some(features.join(",")));
        }
        all.add("the URL's api-version", settings.api_version.as_ref());
        let mut other = settings.telling_members();
        // The provider adds its history to the bill. Its id is drawn afresh for each run.
        all.add("conversation", other.remove("conversation").map(|_| "set"));
        other.iter().for_each(|(name, value)| all.add_value(name, value, ""));
        settings.extras.iter().for_each(|extra| all.add_extra(extra, Role::System));
        for tool in self.tools.iter().filter(|tool| matches!(tool.kind, ToolKind::BuiltIn { .. })) {
            all.add(&format!("the provider's tool {}", tool.name), Some("offered"));
        }
        all.0
    }
}

impl Tool {
    /// Its fields besides its name, description and parameters.
    pub fn fields(&self) -> Vec<Field> {
        let mut all = Fields::default();
        all.add("strict", self.strict.then_some(true));
        all.add("defer_loading", self.deferred.then_some(true));
        match &self.kind {
            ToolKind::Function => {}
            ToolKind::Custom => all.add("type", Some("custom")),
            ToolKind::BuiltIn { definition, .. } => all.add_members(definition, ""),
        }
        self.extras.iter().for_each(|extra| all.add_members(&extra.members, ""));
        all.0
    }
}

impl Message {
    /// Its fields and those of its blocks, and the blocks that have no neutral form.
    pub fn fields(&self) -> Vec<Field> {
        let mut all = Fields::default();
        if let Some(name) = &self.name {
            all.add_value("name", &name.as_str().into(), &format!(" on {}", message_of(self.role)));
        }
        self.extras.iter().for_each(|extra| all.add_extra(extra, self.role));
        let attachments = self.parts.iter().filter_map(Part::as_result).flat_map(|it| &it.attachments);
        for part in self.parts.iter().chain(attachments) {
            match part {
                Part::Opaque(it) => {
                    all.add(&format!("a block of type {}", it.kind), Some(short(it.block.text())));
                }
                Part::Media(it) => all.add("detail on an image", it.detail.as_ref()),
                Part::Call(it) => {
                    all.add("namespace on a call", it.namespace.as_ref());
                    it.caller.iter().for_each(|by| all.add_value("caller", &by.to_value(), " on a call"));
                }
                Part::Text(_) | Part::Reasoning(_) | Part::Result(_) => {}
            }
        }
        all.0
    }
}

#[derive(Default)]
struct Fields(Vec<Field>);

impl Fields {
    fn add(&mut self, name: &str, value: Option<impl ToString>) {
        self.0.extend(value.map(|value| Field { name: name.into(), value: value.to_string() }));
    }

    fn add_extra(&mut self, extra: &Extra, role: Role) {
        let holder = match (extra.level, extra.of) {
            (Level::Message, _) | (_, Holder::Reply) => message_of(role),
            (_, Holder::Tool) => "a tool",
            (_, Holder::System) => "a system block",
            (_, Holder::CacheMark) => "a cache mark",
            (_, Holder::Text) => "a text block",
            (_, Holder::Reasoning) => "a reasoning block",
            (_, Holder::Call) => "a call",
            (_, Holder::Result) => "a tool result",
            (_, Holder::Media) => "an image or file",
            (_, Holder::Opaque) => "a block",
        };
        self.add_members(&extra.members, &format!(" on {holder}"));
    }

    fn add_members(&mut self, object: &Json, place: &str) {
        self.add_value("", &object.to_value(), place);
    }

    fn add_value(&mut self, path: &str, value: &Value, place: &str) {
        let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        match value {
            Value::Null => {}
            Value::Object(members) if !members.is_empty() => {
                members.iter().for_each(|(key, member)| self.add_value(&below(key), member, place));
            }
            Value::Array(edits) if path.ends_with(EDITS) && edits.iter().all(|it| it["type"].is_string()) => {
                for mut edit in edits.iter().filter_map(Value::as_object).cloned() {
                    let kind = edit.remove("type").unwrap_or_default();
                    let path = below(kind.as_str().unwrap_or_default());
                    self.add(&format!("{path}{place}"), Some("set"));
                    edit.iter().for_each(|(key, it)| self.add_value(&format!("{path}.{key}"), it, place));
                }
            }
            _ => self.add(&format!("{path}{place}"), Some(shown(value))),
        }
    }
}

/// An object that this leaves empty goes too.
fn remove(members: &mut Map<String, Value>, path: &str) {
    let (name, below) = path.split_once('.').unwrap_or((path, ""));
    let is_emptied = |inner: &mut Map<_, _>| {
        remove(inner, below);
        inner.is_empty()
    };
    if below.is_empty() || members.get_mut(name).and_then(Value::as_object_mut).is_some_and(is_emptied) {
        members.retain(|key, _| key != name);
    }
}

fn message_of(role: Role) -> &'static str {
    match role {
        Role::System => "a system message",
        Role::User => "a user's message",
        Role::Assistant => "a model's message",
        Role::Tool => "a tool's message",
    }
}

fn shown(value: &Value) -> String {
    let is_word = |text: &str| {
        (1..=LONGEST_WORD).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
    };
    match value {
        Value::Bool(flag) => flag.to_string(),
        // SDKs write 1 or 1.0 as their language has it.
        Value::Number(number) => number.to_string().trim_end_matches(".0").into(),
        Value::String(text) if is_word(text) => text.clone(),
        _ => digest(value),
    }
}

fn digest(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    short(&value.to_string().into())
}

fn short(text: &Text) -> String {
    format!("#{:08x}", text.digest() as u32)
}
