//! Figures that someone else published, to show beside ours. They are never used as a result.

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Published {
    /// The trace that the row describes, where the variant has several.
    pub conversation: Option<String>,
    /// The trips that the token counts cover: "sum" (the default) or "last-trip".
    #[schemars(transform = |schema: &mut Schema| drop(schema.remove("default")))]
    pub scope: Scope,
    /// The published number of tool calls.
    pub tool_calls: Option<u64>,
    /// The published number of trips.
    pub round_trips: Option<u64>,
    /// The published input tokens.
    pub input_tokens: Option<u64>,
    /// The published output tokens.
    pub output_tokens: Option<u64>,
    /// The published time of the conversation.
    pub seconds: Option<f64>,
    /// Where the figures were published.
    pub source: String,
    /// What a reader should know of them.
    #[schemars(with = "Option<String>", extend("default" = null))]
    pub note: String,
}

/// The trips that a published token count covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    #[default]
    Sum,
    LastTrip,
}
