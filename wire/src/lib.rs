//! One neutral form of an LLM exchange, and a codec for each provider's protocol.
//!
//! A [`Request`] holds what a client sent and a [`Reply`] what the model answered, both made of
//! [`Part`]s; [`Usage`] is the bill in tokens. [`Protocol`] turns them to and from the bytes of
//! OpenAI Chat, OpenAI Responses, Anthropic Messages, Gemini, Ollama, Bedrock and OCI. No other crate
//! knows a protocol's field names.
//!
//! - A client calls [`Protocol::encode_request`] and reads the body with a [`StreamDecoder`].
//! - A server finds the [`Route`] of a URL, decodes the request, has [`Protocol::validate`] check it,
//!   and encodes an [`Envelope`] whole or as a [`Stream`]; or it words a [`Refusal`].
//!
//! [`ModelName`] is all that is read off a model's name.
//!
//! Nothing here does I/O or reads a clock.
//!
//! This crate is shared by toolfare's own. Of its items, only [`Usage`] is kept stable for other programs.

mod anthropic;
mod batch;
mod bedrock;
mod charges;
mod chat;
mod cohere;
mod content;
mod context;
pub mod credentials;
mod decode;
mod embedding;
mod encode;
mod error_body;
mod extras;
mod fields;
mod filler;
mod gemini;
mod headers;
mod interactions;
mod messages;
mod model_name;
mod oci;
mod ollama;
mod placeholder;
mod protocol;
mod quota;
mod refusal;
mod reply;
mod request;
mod responses;
mod route;
mod sdk;
mod shared;
mod side_routes;
mod stream;
mod text;
mod tool_search;
mod usage;
mod validate;

pub use batch::BatchItem;
pub use bedrock::route::bedrock_region;
pub use charges::{Charges, Item, Pass, ServiceTier, Usd};
pub use content::{CallKind, Media, Message, Opaque, Part, Reasoning, Role, ToolCall, ToolResult};
pub use context::{Clearing, ContextEdits, Trigger};
pub use decode::{DecodeError, StreamDecoder};
pub use embedding::{Embedding, EmbeddingRequest, EmbeddingRoute, Vector};
pub use encode::Envelope;
pub use extras::{Extra, Extras, Holder, Level};
pub use fields::{Effect, Field};
pub use messages::Messages;
pub use model_name::{Family, Maker, ModelName, Version};
pub use placeholder::Placeholder;
pub use protocol::Protocol;
pub use quota::{Quota, QuotaState, RateLimit, retry_after};
pub use refusal::Refusal;
pub use reply::{ApiError, Finish, Reply};
pub use request::{CacheMark, MarkAt, OutputSchema, Request, Settings, Tool, ToolChoice, ToolKind};
pub use responses::background::{Poll, Progress};
pub use responses::socket::{Lane, SocketEvent, SocketRequest};
pub use route::{Route, unescape};
pub use side_routes::{CountRoute, describe_server};
pub use stream::Stream;
pub use text::{Json, Text, embedded};
pub use usage::Usage;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
