//! One neutral form of an LLM exchange, and a codec for each provider's protocol.
//!
//! A [`Request`] holds what a client sent and a [`Reply`] what the model answered, both made of
//! [`Part`]s; [`Usage`] is the bill in tokens. [`Protocol`] turns them to and from the bytes of
//! OpenAI Chat, OpenAI Responses, Anthropic Messages, Gemini and Ollama. No other crate knows a
//! protocol's field names.

mod codec;
mod content;
mod protocol;
mod reply;
mod request;
mod text;
mod usage;

pub use codec::{DecodeError, Route};
pub use content::{CallKind, Media, Message, Opaque, Part, Reasoning, Role, ToolCall, ToolResult};
pub use protocol::Protocol;
pub use reply::{ApiError, Finish, Reply};
pub use request::{CacheMark, MarkAt, OutputSchema, Request, Settings, Tool, ToolChoice, ToolKind};
pub use text::{Json, Text, embedded};
pub use usage::Usage;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
