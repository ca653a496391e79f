//! What a comparison needs to know of a conversation. It holds sizes and digests, and no content.

use serde::{Deserialize, Serialize};

use crate::{Fields, Sent, SourceKind, Spend, Tokens};

/// The trips of one thread to one model, billed as in steady traffic: the cache is modelled, and
/// already holds what another conversation would have sent too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadRecord {
    pub name: String,
    pub model: String,
    /// The efforts or token budgets that its requests ask for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    pub trips: u64,
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
    /// Where the run itself was billed otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_billed: Option<AsBilled>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rates: Option<TokenRates>,
    /// Where the prompt stops repeating an earlier one, such as `the system prompt, from trip to trip`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_break: Option<String>,
    /// The most that one request carried.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_marks: u64,
    /// `None` where the requests' content is not known, and in an older file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<Sent>,
    /// Tool definitions and system text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prompt: Vec<Section>,
    /// Messages and results. What these and `prompt` leave of the input is the provider's overhead.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Section>,
    /// In the order that the model got them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<ResultRecord>,
}

/// The figures that depend on the cache.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AsBilled {
    pub cache_read: u64,
    pub cache_write: u64,
    pub cost_usd: Option<f64>,
}

impl ThreadRecord {
    pub fn steady(&self) -> Spend {
        Spend { tokens: self.tokens, cost_usd: self.cost_usd }
    }

    pub fn billed(&self) -> Spend {
        let Some(AsBilled { cache_read, cache_write, cost_usd }) = self.as_billed else {
            return self.steady();
        };
        Spend { tokens: Tokens { cache_read, cache_write, ..self.tokens }, cost_usd }
    }

    pub fn set_spend(&mut self, billed: Spend, steady: Spend) {
        let Spend { tokens: Tokens { cache_read, cache_write, .. }, cost_usd } = billed;
        (self.tokens, self.cost_usd) = (steady.tokens, steady.cost_usd);
        self.as_billed = (billed != steady).then_some(AsBilled { cache_read, cache_write, cost_usd });
    }

    pub fn has_content(&self) -> bool {
        !self.prompt.is_empty() || !self.history.is_empty()
    }
}

/// US dollars for a million tokens of a short prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TokenRates {
    pub input: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub output: f64,
}

impl TokenRates {
    pub fn price(self, tokens: Tokens) -> f64 {
        let plain = tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_write);
        let items = [
            (plain, self.input),
            (tokens.cache_read, self.cache_read),
            (tokens.cache_write, self.cache_write),
            (tokens.output, self.output),
        ];
        items.iter().map(|&(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6
    }
}

/// All of one kind that a thread's requests hold, recounted and never scaled to the bill.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Section {
    pub kind: SectionKind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tool: String,
    /// Tokens in the request that holds most of it.
    pub size: u64,
    /// How many messages or results make up `size`. Zero in a prompt.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub pieces: u64,
    /// Tokens over all trips, where that is not `size` on each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<u64>,
    /// Outside tool definitions it leaves digits out, so that a date does not change it.
    pub digest: String,
    /// With a tool's parameters, the tool's other members.
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub fields: Fields,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SectionKind {
    Description,
    /// A tool's name and parameters.
    Schema,
    OutputSchema,
    System,
    User,
    ModelOutput,
    Results,
}

impl SectionKind {
    pub fn source(self) -> SourceKind {
        match self {
            Self::Description | Self::Schema => SourceKind::ToolDefinition,
            Self::OutputSchema | Self::System => SourceKind::System,
            Self::User => SourceKind::User,
            Self::ModelOutput => SourceKind::ModelOutput,
            Self::Results => SourceKind::ToolResult,
        }
    }

    pub fn is_prompt(self) -> bool {
        self <= Self::System
    }

    pub fn is_definition(self) -> bool {
        self <= Self::Schema
    }
}

/// One tool result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ResultRecord {
    pub tool: String,
    /// Not counting white space.
    pub bytes: u64,
    /// `text`, or `object` or `array` and a digest of the keys within.
    pub shape: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub error: bool,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
