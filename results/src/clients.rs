//! What is known only when the client is someone else's program.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::VariantResult;

/// The requests that the mock received, whether or not they became trips.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requests {
    pub answered: u64,
    /// Those that fit no trace. They are in no conversation's figures.
    pub diverged: u64,
    /// The others that were turned away, by HTTP status.
    pub refused: BTreeMap<u16, u64>,
    /// The status and message of the first of those that a retry would not mend.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_refusal: Option<String>,
    /// The first kinds of request that fit no trace.
    pub strays: Vec<Stray>,
}

/// Requests that fit no trace and begin alike, such as a new side call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stray {
    pub model: String,
    /// The start of the system prompt or, without one, of the first message.
    pub prompt: String,
    /// Recounted, for the first of them.
    pub input_tokens: u64,
    pub count: u64,
    /// The nearest trace, and the first difference from it.
    pub difference: String,
    /// The tools whose absence explains it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<Withdrawn>,
}

/// A tool that the recorded model calls, and that is no longer offered.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Withdrawn {
    pub tool: String,
    /// The new tool that seems to be the same.
    pub successor: Option<String>,
}

/// Measured on the machine that ran the user's command, so it differs from run to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WallClock {
    /// From the end of each reply to the next request, summed. It is not part of `seconds`.
    pub own_seconds: f64,
    /// The resident memory of the command's largest process. `None` where the system does not tell.
    pub peak_memory_bytes: Option<u64>,
}

impl VariantResult {
    /// The user's command's mean time for a conversation, and its peak memory.
    pub fn wall_clock(&self) -> Option<WallClock> {
        if self.left_out.is_some() {
            return self.repeats.first().copied();
        }
        let clocks: Vec<WallClock> = self.records.iter().filter_map(|record| record.wall_clock).collect();
        let total = clocks.iter().map(|clock| clock.own_seconds).reduce(|a, b| a + b)?;
        let peak_memory_bytes = clocks.iter().filter_map(|clock| clock.peak_memory_bytes).max();
        Some(WallClock { own_seconds: total / clocks.len() as f64, peak_memory_bytes })
    }
}
