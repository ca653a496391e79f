//! What `inspect` gives: the input as it was recorded, and what each variant's requests are made of.

mod file;
mod fingerprint;
mod joined;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use toolfare_fixtures::{Origin, Timing};
use toolfare_wire::{Json, Protocol, Text};

use crate::spending::{CacheMisses, Dollars, MissCause, Spending};
use crate::{Advice, Basis, Keep, MadeWith, RunKind, Source, Spend};
pub use fingerprint::Fingerprint;

const VERSION: u32 = 1;
const DEAREST: usize = 40;

#[derive(Default, Serialize, Deserialize)]
pub struct Inspection {
    pub version: u32,
    pub kind: RunKind,
    pub name: String,
    pub made_with: MadeWith,
    /// Those that it holds, if it was made of shards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<Shard>,
    pub totals: Totals,
    pub spend: Spending,
    /// One for each cause, the dearest first.
    pub cache_misses: Vec<CacheMisses>,
    /// Models that have recorded usage and no known price.
    pub unpriced: Vec<String>,
    /// All of them, or the dearest of too many.
    pub conversations: Vec<Conversation>,
    /// How many more are in `totals`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversations_left_out: Option<usize>,
    /// Calls whose usage is in no figure, not even in a run's sum.
    pub calls_without_usage: usize,
    /// Calls that have no date, where a period was asked for.
    #[serde(skip)]
    pub undated_calls_left_out: usize,
    /// What each coding agent's logs cost, and under an empty name all other traces.
    #[serde(skip)]
    pub by_client: Dollars,
    pub is_reconstructed: bool,
    /// Since [`Self::remove_text`].
    #[serde(skip)]
    pub is_without_text: bool,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<String>,
    pub variants: Vec<Contents>,
    /// One for each variant.
    pub advice: Vec<Advice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<Log>,
    /// One for each conversation, listed or not.
    pub fingerprints: Vec<Fingerprint>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: u64,
    pub count: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Skipped {
    pub file: String,
    #[serde(flatten)]
    pub part: toolfare_fixtures::Skipped,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input_total: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output_total: u64,
    pub reasoning: u64,
}

impl From<crate::Tokens> for Tokens {
    fn from(crate::Tokens { input, cache_read, cache_write, output, reasoning }: crate::Tokens) -> Self {
        Self { input_total: input, cache_read, cache_write, output_total: output, reasoning }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    pub calls: usize,
    pub calls_with_usage: usize,
    pub http_errors: usize,
    pub tool_calls: usize,
    #[serde(flatten)]
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
    /// `None` when no usage at all was recorded.
    #[serde(skip)]
    pub bill: Option<Spend>,
}

impl Totals {
    fn plus(&self, other: &Self) -> Self {
        let sum = |mut ours: Spend, theirs| {
            ours += theirs;
            ours
        };
        Self {
            calls: self.calls + other.calls,
            calls_with_usage: self.calls_with_usage + other.calls_with_usage,
            http_errors: self.http_errors + other.http_errors,
            tool_calls: self.tool_calls + other.tool_calls,
            ..Self::billed(self.bill.into_iter().chain(other.bill).reduce(sum))
        }
    }

    pub fn billed(bill: Option<Spend>) -> Self {
        let tokens = bill.map(|bill| bill.tokens.into()).unwrap_or_default();
        Self { tokens, cost_usd: bill.and_then(|bill| bill.cost_usd), bill, ..Self::default() }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Conversation {
    pub name: String,
    pub origin: Origin,
    pub usage_only: bool,
    /// The usage in `totals` is the run's own sum, and its calls have none.
    pub usage_is_summed: bool,
    pub totals: Totals,
    /// What those of its calls that have a price cost.
    pub priced_usd: f64,
    pub project: Option<Text>,
    /// As recorded for the whole run.
    pub total_ms: Option<f64>,
    pub notes: Vec<String>,
    pub calls: Vec<Call>,
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub thread: Text,
    pub protocol: Protocol,
    pub model: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<Text>,
    /// What its cost depends on besides its usage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub charges: Option<std::sync::Arc<toolfare_wire::Charges>>,
    pub status: u16,
    pub streaming: bool,
    pub usage: Option<Tokens>,
    /// The part of its cache write that has the longer lifetime.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_long: Option<u64>,
    pub tool_calls: usize,
    pub cost_usd: Option<f64>,
    pub timing: Timing,
    pub error: Option<String>,
    /// When it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<jiff::Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_miss: Option<MissCause>,
    /// The history was compacted, cleared or rewound before it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub history_rewritten: bool,
    #[serde(skip)]
    pub bill: Option<Spend>,
}

#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub name: String,
    /// Of `tools` and `sources`.
    pub basis: Basis,
    /// Those offered, in the order offered; then those only called.
    pub tools: Vec<ToolUse>,
    /// The input tokens of all trips, largest source first.
    pub sources: Vec<Source>,
    /// Only where the input is an MCP server's list of tools.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog: Option<CatalogCost>,
}

/// What all of a server's tools add to one request.
#[derive(Serialize, Deserialize)]
pub struct CatalogCost {
    pub model: Text,
    pub tokens_per_trip: u64,
    pub uncached_usd: Option<f64>,
    /// When they are read from the prompt cache.
    pub cached_usd: Option<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ToolUse {
    pub name: Text,
    pub description: Text,
    pub parameters: Option<Json>,
    pub trips_offered: u64,
    /// What its definition adds to a request. `None` if the input holds no definition.
    pub tokens_per_trip: Option<f64>,
    /// By the model; calls made inside its programs are not counted.
    pub times_called: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Log {
    pub conversation: String,
    pub variant: String,
    pub entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// From 1.
    pub trip: usize,
    pub thread: Text,
    pub kind: Cow<'static, str>,
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub tool: Text,
    pub text: Text,
}

impl Inspection {
    pub fn new() -> Self {
        Self { version: VERSION, kind: RunKind::Inspect, ..Self::default() }
    }

    /// Call [`Self::finish`] after the last.
    pub fn add(&mut self, conversation: Conversation, keep: Keep) {
        self.totals = self.totals.plus(&conversation.totals);
        if !conversation.usage_is_summed {
            self.calls_without_usage += conversation.totals.calls - conversation.totals.calls_with_usage;
        }
        self.is_reconstructed |= conversation.origin == Origin::Reconstructed;
        self.fingerprints.push(Fingerprint::of(&conversation));
        self.conversations.push(conversation);
        self.trim(keep);
    }

    /// Adds the bill of other conversations. Call [`Self::finish`] after the last.
    pub fn merge(&mut self, mut other: Self, keep: Keep) {
        self.totals = self.totals.plus(&other.totals);
        self.spend.merge(other.spend);
        other.cache_misses.into_iter().for_each(|misses| misses.add_to(&mut self.cache_misses));
        self.note_unpriced(other.unpriced);
        self.calls_without_usage += other.calls_without_usage;
        self.undated_calls_left_out += other.undated_calls_left_out;
        self.by_client.merge(other.by_client);
        self.is_reconstructed |= other.is_reconstructed;
        let left_out = [self.conversations_left_out, other.conversations_left_out];
        self.conversations_left_out = left_out.into_iter().flatten().reduce(|a, b| a + b);
        self.fingerprints.append(&mut other.fingerprints);
        self.conversations.append(&mut other.conversations);
        self.trim(keep);
    }

    pub fn note_unpriced(&mut self, models: impl IntoIterator<Item = String>) {
        for model in models {
            if let Err(place) = self.unpriced.binary_search(&model) {
                self.unpriced.insert(place, model);
            }
        }
    }

    fn trim(&mut self, keep: Keep) {
        if keep != Keep::All && self.conversations.len() > Keep::ALL_UP_TO {
            self.keep_dearest();
        }
    }

    pub fn finish(&mut self) {
        self.fingerprints.sort_unstable();
        if self.conversations_left_out.is_some() {
            self.keep_dearest();
        }
    }

    fn keep_dearest(&mut self) {
        self.sort_dearest_first();
        let gone = self.conversations.drain(DEAREST.min(self.conversations.len())..).len();
        *self.conversations_left_out.get_or_insert(0) += gone;
    }

    fn sort_dearest_first(&mut self) {
        // The bits of a positive number are in its own order.
        let dearness = |it: &Conversation| (it.priced_usd.to_bits(), it.totals.tokens.input_total);
        self.conversations.sort_by(|a, b| dearness(b).cmp(&dearness(a)).then_with(|| a.name.cmp(&b.name)));
    }

    /// How many conversations there are, listed or not.
    pub fn count(&self) -> usize {
        self.conversations.len() + self.conversations_left_out.unwrap_or(0)
    }
}
