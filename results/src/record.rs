//! The detailed record of one conversation.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::to_raw_value;
use toolfare_wire::Usage;

use crate::Spend;

/// What a figure rests on, firmest first. A sum has the weakest basis of its terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// The provider's own figure, for a request that is unchanged.
    #[default]
    Recorded,
    /// Counted from the request that was really sent.
    Recounted,
    /// Rests on an assumption.
    Modelled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Completed,
    BudgetExhausted,
    Failed,
    /// The recording stops on a call that has no result.
    RecordingEnded,
    /// The client sent a request that fits no trace, or left recorded trips unplayed.
    Diverged,
    /// A load run was stopped while it was under way.
    Stopped,
}

impl Outcome {
    /// Whether what the conversation spent bought nothing.
    pub fn is_wasted(self) -> bool {
        matches!(self, Self::BudgetExhausted | Self::Failed)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConversationRecord {
    /// The trace's name.
    pub name: String,
    /// A digest of what the user asked. Variants are ranked only if they were asked the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// The same without its dates, times and UUIDs, where it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undated_task: Option<String>,
    /// A digest of the recorded bills and times, which a new recording changes. `None` for a derived trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recording: Option<String>,
    /// Its seconds rest on recorded times, and not on a guess alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_timed: Option<bool>,
    pub outcome: Outcome,
    /// Why it did not complete, in a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The seconds after which the agent stopped retrying a request, where it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gave_up_at: Option<f64>,
    /// The basis of the counts of calls and trips.
    pub shape_basis: Basis,
    /// The work takes more calls than one program may make: it was split among several, or failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub past_call_cap: bool,
    /// It failed because a request was longer than the model's context window.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub past_context_window: bool,
    #[serde(serialize_with = "a_line_each")]
    pub trips: Vec<TripRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<BudgetRecord>,
    /// Direct calls and calls inside programs alike.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refusals: Vec<Refusal>,
    /// Only for a conversation of the user's own command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wall_clock: Option<crate::WallClock>,
    /// What a comparison with another run needs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<crate::ThreadRecord>,
}

/// Indented, a trip with many tools would take three times the room.
fn a_line_each<S: Serializer>(trips: &[TripRecord], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(trips.iter().map(|trip| to_raw_value(trip).expect("a trip holds no map")))
}

impl ConversationRecord {
    /// The tool calls that count.
    pub fn calls(&self) -> impl Iterator<Item = &CallRecord> {
        self.trips.iter().flat_map(|trip| &trip.calls).filter(|call| call.counts())
    }

    /// The tools that any trip offers, besides memory.
    pub fn offered(&self) -> BTreeSet<&str> {
        let sources = self.trips.iter().flat_map(|trip| &trip.sources);
        sources.filter(|it| it.kind == SourceKind::ToolDefinition).map(|it| it.name.as_str()).collect()
    }

    /// A digest of the task and how it went. Replay goes on to the recorded answer after a refusal, a call of
    /// a tool that is no longer offered, or a broken last program, and each would pass for a saving.
    pub fn work(&self) -> u32 {
        let last_program = self.calls().filter_map(|call| call.program.as_ref()).last();
        let is_broken = last_program.is_some_and(|program| program.error.is_some());
        let refused = BTreeSet::from_iter(self.refusals.iter().map(|it| (&it.tool, &it.reason)));
        let called = BTreeSet::from_iter(self.calls().filter(|call| !call.memory).map(|call| &*call.tool));
        let task = self.task.as_ref().unwrap_or(&self.name);
        crate::kept::digest(&(task, self.outcome, refused, &called - &self.offered(), is_broken))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TripRecord {
    pub thread: String,
    /// The user turn of its thread, from 1.
    pub turn: u32,
    pub model: String,
    pub tokens: Tokens,
    /// `None` when the model has no known price.
    pub cost_usd: Option<f64>,
    pub basis: TripBasis,
    /// Where the input tokens come from. These add up to `tokens.input`.
    pub sources: Vec<Source>,
    /// Seconds since the conversation was due to start.
    pub sent_at: f64,
    pub first_token_at: f64,
    pub done_at: f64,
    /// When the reply's calls had run; `done_at` if there were none.
    pub tools_done_at: f64,
    pub calls: Vec<CallRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl TripRecord {
    pub fn spend(&self) -> Spend {
        Spend { tokens: self.tokens, cost_usd: self.cost_usd }
    }

    /// The input that `sources` leave out.
    pub fn unexplained_tokens(&self) -> u64 {
        self.sources.iter().fold(self.tokens.input, |rest, source| rest.saturating_sub(source.tokens))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// Cache reads and writes included.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Reasoning included.
    pub output: u64,
    pub reasoning: u64,
}

impl Tokens {
    pub fn use_the_cache(self) -> bool {
        self.cache_read > 0 || self.cache_write > 0
    }
}

impl From<Usage> for Tokens {
    fn from(Usage { input, cache_read, cache_write, output, reasoning, .. }: Usage) -> Self {
        Self { input, cache_read, cache_write, output, reasoning }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TripBasis {
    pub input: Basis,
    pub output: Basis,
    pub cost: Basis,
    pub seconds: Basis,
}

impl TripBasis {
    pub fn all(basis: Basis) -> Self {
        Self { input: basis, output: basis, cost: basis, seconds: basis }
    }

    pub fn weaker(self, other: Self) -> Self {
        Self {
            input: self.input.max(other.input),
            output: self.output.max(other.output),
            cost: self.cost.max(other.cost),
            seconds: self.seconds.max(other.seconds),
        }
    }

    /// A modelled cache shows in the basis of the cost.
    pub(crate) fn cache(self) -> Basis {
        self.input.max(self.cost)
    }
}

/// A share of one request's input. The total may be recorded; its split is always recounted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub kind: SourceKind,
    /// The tool, for a definition or results, and what it is for overhead; otherwise empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub tokens: u64,
}

impl Source {
    /// Names of overhead that is not the provider's own.
    pub const UNEXPLAINED: &str = "unexplained";
    pub const UNRECORDED_TOOLS: &str = "tool definitions that are not recorded";
}

impl SourceKind {
    /// Whether sums keep its names apart.
    pub fn keeps_name(self) -> bool {
        matches!(self, Self::ToolResult | Self::Overhead)
    }
}

/// In the order of a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    /// The provider's hidden text, and recorded tokens that the recount does not explain.
    Overhead,
    ToolDefinition,
    /// System text and the output schema.
    System,
    /// The memory tool's definition, prompt, calls and results.
    Memory,
    User,
    /// Earlier replies sent back: text, reasoning and calls.
    ModelOutput,
    ToolResult,
    /// The trace holds no content to split.
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallRecord {
    pub tool: String,
    pub status: CallStatus,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub memory: bool,
    pub result_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<ProgramRecord>,
}

impl CallRecord {
    pub fn counts(&self) -> bool {
        self.status != CallStatus::Dropped
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    #[default]
    Ok,
    Refused,
    Error,
    /// The recording ends before its result.
    Unanswered,
    /// It never ran: the budget cut it off, or the client asked again. The only status that is not counted as a tool call.
    Dropped,
}

/// Measured by running the program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProgramRecord {
    pub inner_calls: u32,
    /// Once for the program, and once for each inner call that was admitted.
    pub hook_firings: u32,
    pub peak_heap_bytes: u64,
    /// The start of what the model got back.
    pub output: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// The budget in the user turn that used most of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BudgetRecord {
    /// `None` when the agent ran with no limit.
    pub limit: Option<u32>,
    /// `raise`, `cut-off` or `turns`.
    pub rule: String,
    /// Calls executed, or model turns under `turns`. A round is never split, so it can pass `limit`.
    pub used: u32,
    /// How many of `used` went to the memory tool.
    pub memory_calls: u32,
    /// The smallest limit that lets the whole trace through.
    pub needed: u32,
    /// The recording itself stops early, so the true need may be higher.
    pub needed_is_lower_bound: bool,
}

impl BudgetRecord {
    /// How far the limit could fall before the conversation is cut; negative when it is.
    pub fn headroom(&self) -> Option<i64> {
        self.limit.map(|limit| i64::from(limit) - i64::from(self.needed))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub tool: String,
    pub reason: String,
    pub count: u64,
}

impl fmt::Display for Basis {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Recorded => "recorded",
            Self::Recounted => "recounted",
            Self::Modelled => "modelled",
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Completed => "completed",
            Self::BudgetExhausted => "budget exhausted",
            Self::Failed => "failed",
            Self::RecordingEnded => "recording ended",
            Self::Diverged => "diverged",
            Self::Stopped => "stopped",
        })
    }
}
