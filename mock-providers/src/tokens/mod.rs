//! Estimates the tokens that a provider bills.
//!
//! A request is laid out as its provider renders it (`layout`, `render`), which gives a count of each
//! unit of text and framing (`unit`). The estimate is those counts times the weights in
//! `weights.json`, which the `fit_tokens` example fits on real bills. See `docs/method.md`.

mod anchor;
mod counter;
mod edits;
mod estimator;
mod image;
mod layout;
mod memo;
mod model;
mod render;
mod scale;
mod signature;
mod sizes;
#[cfg(test)]
mod tests;
mod text;
mod unit;

use std::sync::LazyLock;

pub use toolfare_wire::Family;
use toolfare_wire::{Message, Part, Protocol, Request, Usage};

pub use counter::Counter;
use estimator::Estimator;
pub(crate) use model::is_exact;
pub(crate) use scale::{Billed, Scale};
pub(crate) use sizes::{Counts, Head, Sizes};

/// What the `fit_tokens` example shares with the estimator. No part of the stable API.
#[doc(hidden)]
pub mod fitting {
    pub use super::estimator::{Estimator, Units, Weights};
    pub use super::model::Style;
    pub use super::unit::{Tally, UNITS, Unit};
}

/// Changes whenever the same request would get another estimate.
pub const ESTIMATOR_VERSION: u32 = 2;

static FITTED: LazyLock<Estimator> = LazyLock::new(|| {
    Estimator::new(&serde_json::from_str(include_str!("weights.json")).expect("the fit wrote valid weights"))
});

/// A request's input tokens, block by block. Each block includes its own framing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Estimate {
    /// Text that the provider puts ahead of everything, such as its instructions on using tools.
    pub preamble: u64,
    /// One for each of `Request::tools`.
    pub tools: Vec<u64>,
    pub output_schema: u64,
    /// One for each of `Request::system`.
    pub system: Vec<u64>,
    /// One for each part of `Request::history`.
    pub history: Vec<u64>,
    /// What follows the last block, such as the opening of the reply.
    pub closing: u64,
}

impl Estimate {
    pub fn total(&self) -> u64 {
        let blocks: u64 = self.tools.iter().chain(&self.system).chain(&self.history).sum();
        self.preamble + self.output_schema + blocks + self.closing
    }
}

/// An earlier request of the same conversation, and what it was billed.
#[derive(Clone, Copy, Debug)]
pub struct Anchor<'a> {
    pub request: &'a Request,
    pub input_tokens: u64,
    /// Reasoning included.
    pub output_tokens: Option<u64>,
}

/// A block that was counted before costs a few look-ups, whatever its size.
pub fn estimate(protocol: Protocol, request: &Request) -> Estimate {
    FITTED.request(protocol, request)
}

/// The total of [`estimate`], in constant time for all but the first of a thread's requests.
pub fn estimate_total(protocol: Protocol, request: &Request) -> u64 {
    Sizes::of(protocol, &request.model, request).total()
}

/// The input tokens of `request`, estimating only how it differs from one whose bill is known. An
/// anchor of another model family says nothing, and is ignored.
pub fn estimate_anchored(protocol: Protocol, request: &Request, anchor: &Anchor) -> u64 {
    FITTED.anchored(protocol, request, anchor)
}

/// The output tokens of a reply made of `parts`.
pub fn estimate_output(protocol: Protocol, model: &str, parts: &[Part]) -> u64 {
    FITTED.reply(protocol, model, parts)
}

/// The output tokens of a reply that no stream shows: reasoning that is hidden, or is only summarised.
pub fn unshown(protocol: Protocol, model: &str, parts: &[Part], usage: &Usage) -> u64 {
    let is_reasoning = |part: &Part| matches!(part, Part::Reasoning(_));
    if usage.reasoning == 0 && !parts.iter().any(is_reasoning) {
        return 0;
    }
    let as_shown = |part: &Part| match part {
        Part::Reasoning(reasoning) => Some(Part::Text(reasoning.text.clone())),
        // With no count of the reasoning, the whole reply is held against the whole output.
        other => (usage.reasoning == 0).then(|| other.clone()),
    };
    let shown = Vec::from_iter(parts.iter().filter_map(as_shown));
    let has_text = |part: &Part| part.as_text().is_none_or(|text| !text.is_empty());
    let shown = if shown.iter().any(has_text) { estimate_output(protocol, model, &shown) } else { 0 };
    let billed = if usage.reasoning > 0 { usage.reasoning.min(usage.output) } else { usage.output };
    // A smaller gap may be the estimate's own.
    if shown >= billed - billed / 5 { 0 } else { billed - shown }
}

/// The tokens of bare text, with no framing.
pub fn estimate_text(model: &str, text: &str) -> u64 {
    FITTED.text(model, text)
}

/// The reply that `later` opens with, if it costs as input the `output` that it was billed.
pub(crate) fn billed_reply(sizes: &Sizes, later: &[Message], output: u64) -> Option<Billed> {
    FITTED.billed_reply(&sizes.head.model, later, output)
}

/// The bill for a changed request: `billed` + `sent` − `recorded`, the last two being estimates.
pub fn anchored(billed: u64, recorded: u64, sent: u64) -> u64 {
    if sent == recorded {
        return billed;
    }
    // When most of a request is taken away, the error in estimating it could exceed what is left.
    billed.saturating_add(sent).saturating_sub(recorded).max(sent.min(billed) / 2)
}
