//! What is known only when the client is someone else's program.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::format::{self, counted, list, number, seconds, shorten};
use crate::notes::{Notes, by_variant};
use crate::{Metric, RunResult, VariantResult};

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
        let clocks: Vec<WallClock> = self.records.iter().filter_map(|record| record.wall_clock).collect();
        let total = clocks.iter().map(|clock| clock.own_seconds).reduce(|a, b| a + b)?;
        let peak_memory_bytes = clocks.iter().filter_map(|clock| clock.peak_memory_bytes).max();
        Some(WallClock { own_seconds: total / clocks.len() as f64, peak_memory_bytes })
    }
}

impl Stray {
    /// What was asked, without the difference.
    pub fn describe(&self) -> String {
        format!(
            "{} to {} of about {} (recounted), starting \"{}\"",
            counted(self.count as f64, "request"),
            self.model,
            counted(self.input_tokens as f64, "input token"),
            shorten(&self.prompt, 80),
        )
    }
}

/// Nothing when every request was answered.
pub(crate) fn unanswered(result: &RunResult) -> Notes {
    by_variant(result, |variant| {
        let Some(Requests { answered, diverged, refused, first_refusal, strays }) = &variant.requests else {
            return Vec::new();
        };
        let astray = (*diverged > 0).then(|| format!("{} fit no trace", number(*diverged as f64)));
        let refused = refused.iter().map(|(status, &n)| format!("{} got HTTP {status}", number(n as f64)));
        let counts: Vec<String> = astray.into_iter().chain(refused).collect();
        if counts.is_empty() {
            return Vec::new();
        }
        let summary = format!("{}; {} answered", list(counts, 10), number(*answered as f64));
        let strays = strays.iter().map(|stray| format!("{}. {}", stray.describe(), stray.difference));
        [summary].into_iter().chain(first_refusal.clone()).chain(strays).collect()
    })
}

pub(crate) fn wall_clock(result: &RunResult) -> Notes {
    by_variant(result, |variant| describe_wall_clock(variant).into_iter().collect())
}

fn describe_wall_clock(variant: &VariantResult) -> Option<String> {
    let WallClock { own_seconds: own, peak_memory_bytes: peak } = variant.wall_clock()?;
    let (provider, basis) = (variant.mean(Metric::Seconds)?, variant.per_conversation.seconds.basis());
    Some(format!(
        "{} of its own between trips + {} at the provider ({basis}) = {} a conversation; peak memory {}",
        seconds(own),
        seconds(provider),
        seconds(own + provider),
        peak.map_or("unknown".into(), format::bytes),
    ))
}
