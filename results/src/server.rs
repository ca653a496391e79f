//! A server that batches continuously, as `calibrate` describes it.

use serde::{Deserialize, Serialize};

/// The content of the file that `provider.server` names. It describes one replica.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServerModel {
    pub version: u32,
    /// The most requests in a batch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_running: Option<u32>,
    /// The tokens that its KV memory holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kv_tokens: Option<u64>,
    /// The most tokens that one step takes in. A longer prompt is read in chunks.
    pub step_tokens: u64,
    pub ms: StepTimes,
    /// `None` in a file that was written by hand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured: Option<Reach>,
}

/// In milliseconds. All but `delay` add up to the time of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StepTimes {
    pub step: f64,
    /// For each request that is writing.
    pub request: f64,
    /// For each doubling of their number, as more of a model's experts are loaded.
    pub doubling: f64,
    /// For each token in their contexts.
    pub context_token: f64,
    /// Once, in a step that reads any prompt.
    pub prompt_step: f64,
    pub prompt_token: f64,
    /// For each pair of a prompt token and one before it.
    pub token_pair: f64,
    /// Before a request reaches the queue.
    pub delay: f64,
}

/// How far the runs went that a server was fitted to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reach {
    /// The most requests that a replica had under way, as a run's mean.
    pub requests: f64,
    /// The same, for the tokens in their contexts.
    pub context_tokens: f64,
    /// The longest prompt, as a run's mean.
    pub input_tokens: f64,
    pub saturated: bool,
}

impl ServerModel {
    pub const VERSION: u32 = 1;
}

impl Reach {
    /// Runs of the same load differ by about this.
    const LEEWAY: f64 = 1.1;

    /// The largest of each figure.
    pub fn with(self, other: Self) -> Self {
        Self {
            requests: self.requests.max(other.requests),
            context_tokens: self.context_tokens.max(other.context_tokens),
            input_tokens: self.input_tokens.max(other.input_tokens),
            saturated: self.saturated || other.saturated,
        }
    }

    /// For each figure in which `other` goes further: what it counts, `other`'s, and ours.
    pub fn passed_by(&self, other: &Self) -> impl Iterator<Item = (&'static str, f64, f64)> + use<> {
        let all = [
            ("requests at once", other.requests, self.requests),
            ("tokens in a batch", other.context_tokens, self.context_tokens),
            ("tokens in a prompt", other.input_tokens, self.input_tokens),
        ];
        all.into_iter().filter(|(_, theirs, ours)| *theirs > Self::LEEWAY * ours)
    }
}

impl StepTimes {
    pub const NAMES: [&str; 8] = [
        "step",
        "request",
        "doubling",
        "context_token",
        "prompt_step",
        "prompt_token",
        "token_pair",
        "delay",
    ];

    pub fn all(&self) -> [f64; 8] {
        let Self { step, request, doubling, context_token, prompt_step, prompt_token, token_pair, delay } =
            *self;
        [step, request, doubling, context_token, prompt_step, prompt_token, token_pair, delay]
    }

    pub fn of(all: [f64; 8]) -> Self {
        let [step, request, doubling, context_token, prompt_step, prompt_token, token_pair, delay] = all;
        Self { step, request, doubling, context_token, prompt_step, prompt_token, token_pair, delay }
    }

    /// The seconds of a step in which `requests` write a token each, with `context` tokens between them.
    pub fn writing(&self, requests: f64, context: f64) -> f64 {
        let doublings = requests.max(1.0).log2();
        (self.step + self.request * requests + self.doubling * doublings + self.context_token * context) / 1e3
    }

    /// The seconds that a step takes longer for reading a prompt's tokens `from..to`.
    pub fn reading(&self, from: f64, to: f64) -> f64 {
        (to - from) * (self.prompt_token + self.token_pair * from.midpoint(to)) / 1e3
    }
}
