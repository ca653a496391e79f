//! Estimates the tokens that a provider bills.
#![allow(unused_variables)]

use toolfare_wire::{Part, Protocol, Request};

/// Changes whenever the same request would get another estimate.
pub const ESTIMATOR_VERSION: u32 = 1;

/// Models that share a tokenizer and a way of rendering prompts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Unknown,
}

impl Family {
    pub fn of(model: &str) -> Self {
        Self::Unknown
    }
}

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

pub fn estimate(protocol: Protocol, request: &Request) -> Estimate {
    todo!()
}

/// The output tokens of a reply made of `parts`.
pub fn estimate_output(protocol: Protocol, model: &str, parts: &[Part]) -> u64 {
    todo!()
}

/// The tokens of bare text, with no framing.
pub fn estimate_text(model: &str, text: &str) -> u64 {
    todo!()
}

/// The bill for a changed request: `billed` + `sent` − `recorded`, the last two being estimates.
pub fn anchored(billed: u64, recorded: u64, sent: u64) -> u64 {
    if sent == recorded {
        return billed;
    }
    // When most of a request is taken away, the error in estimating it could exceed what is left.
    (billed + sent).saturating_sub(recorded).max(sent.min(billed) / 2)
}
