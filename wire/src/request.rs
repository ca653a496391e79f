//! What a client sends.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Extras, Json, Messages, Part, Protocol, Text, is_default};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub model: Text,
    /// The blocks of system or developer text that lead the prompt.
    pub system: Arc<[Text]>,
    pub tools: Arc<[Tool]>,
    pub messages: Messages,
    pub settings: Arc<Settings>,
    /// Kept apart from the blocks they mark, because clients move them on every trip.
    pub cache_marks: Vec<CacheMark>,
    pub stream: bool,
    /// Whether a Chat stream is to end with its usage.
    pub stream_usage: bool,
    /// The stored response whose history `messages` continues.
    pub previous_response_id: Option<Text>,
}

impl Request {
    /// Every part of every message, in order.
    pub fn history(&self) -> impl DoubleEndedIterator<Item = &Part> {
        self.messages.iter().flat_map(|message| message.parts.iter())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub name: Text,
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub description: Text,
    /// The JSON Schema of the arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Json>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: ToolKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub strict: bool,
    /// Left out of the prompt until a tool search finds it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deferred: bool,
    #[serde(default, skip_serializing_if = "Extras::is_empty")]
    pub extras: Extras,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    #[default]
    Function,
    /// Takes free text; `parameters` holds its format, if any.
    Custom,
    /// Defined by the provider, such as web search or Anthropic's memory tool.
    BuiltIn {
        protocol: Protocol,
        /// The provider's name for it, such as `memory_20250818`.
        kind: Text,
        definition: Json,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(skip_serializing_if = "is_default")]
    pub tool_choice: ToolChoice,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallel_tool_calls: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<OutputSchema>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
    /// The reasoning asked for: an effort, a level, a token budget or `adaptive`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Text>,
    /// Partitions or routes the prompt cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_key: Option<Text>,
    /// The lifetime asked for cache entries that the provider writes unasked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_ttl_seconds: Option<u32>,
    /// Only marked prefixes are to be cached.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_marks_only: bool,
    /// The request's other members, such as `temperature`, as one object in its protocol's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<(Protocol, Json)>,
    /// It asks for its history in a shorter form, and not for an answer.
    #[serde(skip_serializing_if = "is_default")]
    pub compact: bool,
    /// Those of the system blocks and the cache marks.
    #[serde(skip_serializing_if = "Extras::is_empty")]
    pub extras: Extras,
    /// The headers that switch features on, such as `anthropic-beta`, by their names in lower case.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<Text, Text>,
    /// As the URL's query asks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<Text>,
}

impl Settings {
    /// Each reply is billed, and may be as long as `max_output_tokens`.
    #[doc(hidden)]
    pub fn asks_for_several_replies(&self) -> bool {
        let Some(other) = self.other.as_ref().map(|(_, other)| other.to_value()) else { return false };
        let counts = ["/n", "/generationConfig/candidateCount", "/generation_config/candidate_count"];
        counts.iter().any(|place| other.pointer(place).and_then(|count| count.as_f64()) > Some(1.0))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    Tool(Text),
}

/// Structured output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutputSchema {
    #[serde(skip_serializing_if = "Text::is_empty")]
    pub name: Text,
    #[serde(skip_serializing_if = "Text::is_empty")]
    pub description: Text,
    /// Absent when any JSON object will do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Json>,
    #[serde(skip_serializing_if = "is_default")]
    pub strict: bool,
}

/// Asks the provider to cache the prompt up to and including one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CacheMark {
    pub at: MarkAt,
    /// Absent for the provider's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MarkAt {
    Tool(usize),
    System(usize),
    /// A part of [`Request::history`], 0 being the last. Counted from the end, so that a mark on the
    /// newest block stays there when earlier rounds are added or removed.
    FromEnd(usize),
    /// The last block that may carry a mark, as the provider chooses.
    Automatic,
}
