//! Estimates the tokens that a provider bills.

use toolfare_wire::{Part, Protocol, Request, Tool};

/// Changes whenever the same request would get another estimate.
pub const ESTIMATOR_VERSION: u32 = 1;

/// Models that share a tokenizer and a way of rendering prompts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Gpt,
    Claude,
    Gemini,
}

impl Family {
    pub fn of(model: &str) -> Self {
        match model {
            _ if model.contains("claude") => Self::Claude,
            _ if model.contains("gemini") => Self::Gemini,
            _ => Self::Gpt,
        }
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

pub fn estimate(_protocol: Protocol, request: &Request) -> Estimate {
    let model = &request.model;
    let (preamble, per_tool) = if Family::of(model) == Family::Claude { (496, 30) } else { (12, 0) };
    let tool = |tool: &Tool| {
        let schema = tool.parameters.as_ref().map_or(0, |schema| estimate_text(model, schema.text()));
        per_tool + estimate_text(model, &tool.name) + estimate_text(model, &tool.description) + schema
    };
    let schema = request.settings.output_schema.as_ref().and_then(|output| output.schema.as_ref());
    Estimate {
        preamble: if request.tools.is_empty() { 0 } else { preamble },
        tools: request.tools.iter().map(tool).collect(),
        output_schema: schema.map_or(0, |schema| estimate_text(model, schema.text())),
        system: request.system.iter().map(|text| 4 + estimate_text(model, text)).collect(),
        history: request.history().map(|part| estimate_part(model, part)).collect(),
        closing: 3,
    }
}

fn estimate_part(model: &str, part: &Part) -> u64 {
    let text = |text: &str| estimate_text(model, text);
    let frame = if Family::of(model) == Family::Claude { 24 } else { 8 };
    match part {
        Part::Text(content) => 4 + text(content),
        Part::Reasoning(reasoning) => text(&reasoning.text),
        Part::Call(call) => frame + text(&call.name) + text(&call.arguments),
        Part::Result(result) => frame + text(&result.content),
        Part::Media(_) => 1000,
        Part::Opaque(opaque) => text(opaque.block.text()),
    }
}

/// The output tokens of a reply made of `parts`.
pub fn estimate_output(_protocol: Protocol, model: &str, parts: &[Part]) -> u64 {
    parts.iter().map(|part| estimate_part(model, part)).sum()
}

/// The tokens of bare text, with no framing.
pub fn estimate_text(model: &str, text: &str) -> u64 {
    let tokens = bpe_openai::o200k_base().count(text) as u64;
    if Family::of(model) == Family::Claude { tokens * 11 / 10 } else { tokens }
}

/// The bill for a changed request: `billed` + `sent` − `recorded`, the last two being estimates.
pub fn anchored(billed: u64, recorded: u64, sent: u64) -> u64 {
    if sent == recorded {
        return billed;
    }
    // When most of a request is taken away, the error in estimating it could exceed what is left.
    (billed + sent).saturating_sub(recorded).max(sent.min(billed) / 2)
}
