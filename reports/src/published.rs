//! Figures that someone else published, to show beside ours.

use serde::{Deserialize, Serialize};

/// One published run. It is never used as a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Published {
    /// The conversation it describes; `None` for the variant's mean.
    pub conversation: Option<String>,
    pub scope: Scope,
    pub tool_calls: Option<u64>,
    pub round_trips: Option<u64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub seconds: Option<f64>,
    pub source: String,
    pub note: String,
}

/// What published token counts cover. Calls, trips and seconds always cover the whole conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    #[default]
    Sum,
    LastTrip,
}
