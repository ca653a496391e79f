//! The keys that a variant or `--set` can override.

use std::collections::BTreeMap;
use std::path::PathBuf;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use toolfare_fixtures::BudgetRule;
use toolfare_mock_providers::{ProviderConfig, TimeSpan};
use toolfare_wire::Protocol;

use super::bounded::{Share, Target, Whole};
use super::load::LoadConfig;
use super::plan::PlanConfig;
use crate::agent::code_mode::Limits;
use crate::engine::retry::Sdk;

/// One variant's settings.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Config {
    pub agent: AgentConfig,
    pub provider: ProviderConfig,
    pub load: LoadConfig,
    pub plan: PlanConfig,
    /// What the agent knows of each tool, by name.
    pub tools: BTreeMap<String, ToolConfig>,
    pub record: RecordConfig,
    /// What `run` and `load` are held to, by metric. Figures are for one conversation, and a statistic
    /// can take the place of the mean, as in `seconds.p95`. A broken limit gives exit code 1.
    #[schemars(schema_with = "super::limits::schema")]
    pub limits: toolfare_results::gate::Limits,
}

/// What `toolfare record` leaves out.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RecordConfig {
    /// Regular expressions whose matches are replaced in prompts, replies and tool results.
    pub redact: Vec<Pattern>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("format" = "regex"))]
pub(crate) struct Pattern(#[schemars(with = "String")] pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

/// How the agent is set up. A key left out keeps what the trace recorded.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AgentConfig {
    /// The budget of each user turn, or "none". A program counts as one call.
    #[schemars(schema_with = "CallLimit::schema")]
    pub max_tool_calls: Option<CallLimit>,
    /// "raise" (the default) fails before a request once the calls made reach the limit. "cut-off"
    /// then drops the next round of calls and ends without an answer. "turns" limits model turns.
    #[schemars(with = "String", extend("enum" = ["raise", "cut-off", "turns"]))]
    pub budget_rule: Option<BudgetRule>,
    /// Tools whose call is the model's answer, and so ends a turn. By default: names that start with
    /// `final_`, and a tool that the request forced and that got no result.
    pub answer_tools: Option<Vec<String>>,
    /// The share of conversations that a recommended budget lets finish, from 0.5 to 0.9999. The default
    /// is 0.95, which takes at least 72 traces to show.
    pub completion_target: Option<Target>,
    /// Offer only the tools that have one of these tags. An empty list offers all.
    pub tags: Option<Vec<String>>,
    /// Offer the code tool, whose programs call other tools out of the model's sight. `true` folds
    /// rounds of a trace that never used it into programs; `false` unfolds programs into rounds.
    pub code_mode: Option<bool>,
    /// The tools whose calls fold into programs. By default: a tool that is called repeatedly in a
    /// row, and the round that feeds it. Leave out writes, sub-agents and text the model must read.
    pub program_tools: Option<Vec<String>>,
    /// A JavaScript file, relative to the scenario, that runs against the recorded results in place of
    /// the widest derived program. Its length and result are then measured instead of assumed.
    pub program_file: Option<PathBuf>,
    /// The output tokens of a derived program, from 1 to 100,000. The default is 700.
    pub program_tokens: Option<Whole<1, 100_000>>,
    /// The tokens of a derived program's result, from 1 to 100,000. The default is 300.
    pub program_result_tokens: Option<Whole<1, 100_000>>,
    /// How much smaller those two sizes are in the best case, and larger in the worst, from 0 to 1.
    /// The default is 0.2.
    pub program_size_spread: Option<Share>,
    /// The chance that a derived program fails and is written again, from 0 to 1. The default is 0.5.
    pub program_failure_rate: Option<Share>,
    /// The most programs that fail in a row, which is the worst case, from 0 to 10. The default is 3.
    pub program_max_failures: Option<Whole<0, 10>>,
    /// Let only programs call the folded tools. If not, their definitions are sent too, and the model
    /// reads what feeds a program before writing it. By default only the best case hides them.
    pub program_hides_tools: Option<bool>,
    /// The longest answer after a program in the best case, in tokens, from 1 to 100,000. Other cases
    /// keep the recorded answer. The default is 250.
    pub program_best_answer_tokens: Option<Whole<1, 100_000>>,
    /// "expected" (the default) gives expected values and a range. "best" or "worst" runs that case alone.
    pub program_case: ProgramCase,
    /// Resample the widest run of calls of one tool to this many items, from 1 to 10,000, with the
    /// results that list them. The recorded items repeat in order.
    pub fan_out: Option<Whole<1, 10_000>>,
    /// Repeat or drop each line of the answer that names one item, with that item. The default is true.
    pub fan_out_scales_answer: Option<bool>,
    /// Offer the memory tool. `false` takes its definition, prompt and rounds out of a trace, and
    /// `true` adds them to a trace that has none.
    pub memory: Option<bool>,
    /// Tools that count as memory, besides `MEMORY` and Anthropic's memory tool.
    pub memory_tools: Vec<String>,
    /// The exact text that `memory = false` takes out of the system prompt. By default: paragraphs
    /// that open on the memory tool or its directory, and other sentences that name them.
    pub memory_prompt: Option<String>,
    /// The notes that added memory writes in a conversation, each in a trip of its own, from 0 to
    /// 100. The default is 3.
    pub memory_writes: Option<Whole<0, 100>>,
    /// The tokens of an assumed note, from 1 to 10,000. The default is 80.
    pub memory_note_tokens: Option<Whole<1, 10_000>>,
    /// How many earlier conversations have each left a file in the store, from 0 (the default) to 1,000.
    pub memory_conversations: Option<Whole<0, 1_000>>,
    /// How many of those files the model reads, in one more trip, from 0 to 1,000. The default is 1.
    pub memory_reads: Option<Whole<0, 1_000>>,
    /// What the memory store holds when a conversation starts, by path under `/memories`.
    pub memory_files: BTreeMap<String, String>,
    /// Stop offering the tools that no trace of the variant calls.
    pub drop_unused_tools: bool,
    /// Keep tool definitions out of the prompt until the model searches for them, which takes a trip.
    pub defer_tools: bool,
    /// The definitions that one such search loads, from 1 to 100. The default is 5.
    pub tools_per_search: Option<Whole<1, 100>>,
    /// How the model reads JSON tool results: "recorded" (the default), "compact" or "toon".
    pub result_encoding: ResultEncoding,
    /// Cut what the model reads of a tool result to this many characters, from 1 to 100,000,000.
    pub result_max_chars: Option<Whole<1, 100_000_000>>,
    /// Where requests ask for caching: "recorded" (the default), "none", "prompt" (after the tools and
    /// system prompt) or "history" (there, and after the newest block).
    pub cache_marks: CacheMarks,
    /// How long marked prefixes are kept: "5m" or "1h". New marks ask for five minutes by default.
    pub cache_lifetime: Option<CacheLifetime>,
    /// The run context. It replaces any `_ctx` argument of a call made inside a program.
    pub context: Map<String, Value>,
    /// Tools that the hook before each call vetoes, which fails the conversation.
    pub hook_vetoes: Vec<String>,
    /// Interpreter steps after which a program is stopped.
    pub program_max_steps: Option<u64>,
    /// Heap bytes beyond which a program is stopped.
    pub program_max_bytes: Option<u64>,
    /// The time one tool call takes. By default a round takes its recorded time, or none.
    pub tool_latency: Option<TimeSpan>,
    /// Run the calls of a round at once instead of one after another.
    pub parallel_tools: Option<bool>,
    /// Ask for streamed replies.
    pub stream: Option<bool>,
    /// The API that the agent speaks, in place of the recorded one.
    #[schemars(with = "String", extend("enum" = Protocol::ALL.map(Protocol::name)))]
    pub protocol: Option<Protocol>,
    /// Whose rules decide which failed requests are retried, and after how long. By default, those of
    /// the protocol's own Python SDK.
    pub sdk: Option<Sdk>,
    /// How often a failed request is sent again. By default 2, or 0 under Google's and Ollama's SDKs.
    pub retries: Option<u8>,
    /// How long to wait for a reply, or for the next piece of a stream. By default 10 minutes.
    pub timeout: Option<TimeSpan>,
}

impl AgentConfig {
    pub(crate) fn program_limits(&self) -> Limits {
        let defaults = Limits::default();
        Limits {
            steps: self.program_max_steps.unwrap_or(defaults.steps),
            memory_bytes: self.program_max_bytes.unwrap_or(defaults.memory_bytes),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ResultEncoding {
    #[default]
    Recorded,
    Compact,
    Toon,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CacheMarks {
    #[default]
    Recorded,
    None,
    Prompt,
    History,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum CacheLifetime {
    #[serde(rename = "5m")]
    FiveMinutes,
    #[serde(rename = "1h")]
    OneHour,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ProgramCase {
    #[default]
    Expected,
    Best,
    Worst,
}

/// A tool's entry in the agent's registry. With a definition, it can add a tool that no trace has.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ToolConfig {
    /// Stored in lower case, so `agent.tags` must name them in lower case.
    pub tags: Vec<String>,
    /// An inactive tool is never offered.
    pub active: Option<bool>,
    pub code_mode_access: Access,
    /// Replaces the recorded description.
    pub description: Option<String>,
    /// Replaces the recorded JSON Schema of the arguments.
    pub parameters: Option<Map<String, Value>>,
}

/// Who may call a tool while code mode is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Access {
    /// Only the model.
    Direct,
    /// Only programs: the tool is left out of the tool list.
    Code,
    #[default]
    Both,
}

/// A number of calls, or no limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallLimit(pub Option<u32>);

impl CallLimit {
    fn schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "anyOf": [{ "type": "integer", "minimum": 0 }, { "const": "none" }] })
    }
}

impl<'de> Deserialize<'de> for CallLimit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        if value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("none")) {
            return Ok(Self(None));
        }
        let limit = value.as_u64().and_then(|limit| u32::try_from(limit).ok());
        limit.map(|limit| Self(Some(limit))).ok_or_else(|| {
            serde::de::Error::custom(format!(
                "{value} is not a limit; write a whole number from 0, or \"none\""
            ))
        })
    }
}
