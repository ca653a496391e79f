//! The `[agent]` table: its keys, grouped by the what-if or the part of the agent that owns them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolfare_fixtures::BudgetRule;
use toolfare_mock_providers::TimeSpan;
use toolfare_wire::Protocol;

use super::bounded::{CallLimit, Paths, Share, Target, Whole};

/// Makes a struct for each group, `AgentConfig` of them all, and the names in `key`.
///
/// Users write one flat table, which is read as one struct and then sorted into the groups:
/// `serde(flatten)` would lose the line and column of an error.
macro_rules! agent_keys {
    (@written $type:ty) => { $type };
    (@written $type:ty = $default:expr) => { Option<$type> };
    ($($group:ident: $Group:ident {
        $($(#[$attribute:meta])* $key:ident: $type:ty $(= $default:expr)?,)*
    })*) => {
        /// How the agent is set up. A key left out keeps what the trace recorded.
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(from = "AsWritten")]
        #[schemars(with = "AsWritten")]
        pub(crate) struct AgentConfig { $(pub $group: $Group,)* }

        $(#[derive(Clone, Debug)]
        pub(crate) struct $Group { $(pub $key: $type,)* })*

        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, expecting = "struct AgentConfig")]
        struct AsWritten { $($($(#[$attribute])* $key: agent_keys!(@written $type $(= $default)?),)*)* }

        impl From<AsWritten> for AgentConfig {
            fn from(written: AsWritten) -> Self {
                Self { $($group: $Group { $($key: written.$key $(.unwrap_or($default))?,)* },)* }
            }
        }

        /// Each key's full name, as `--set` takes it and as assumptions and warnings cite it.
        #[allow(non_upper_case_globals, dead_code)]
        pub(crate) mod key {
            $($(pub(crate) const $key: &str = concat!("agent.", stringify!($key));)*)*
        }
    };
}

agent_keys! {
    budget: BudgetKeys {
        /// The budget of each user turn, or "none". A program counts as one call.
        #[schemars(schema_with = "CallLimit::schema")]
        max_tool_calls: Option<CallLimit>,
        /// "raise" (the default) fails before a request once the calls made reach the limit. "cut-off"
        /// then drops the next round of calls and ends without an answer. "turns" limits model turns.
        #[schemars(with = "String", extend("enum" = ["raise", "cut-off", "turns"]))]
        budget_rule: Option<BudgetRule>,
        /// Tools whose call is the model's answer, and so ends a turn. By default: names that start with
        /// `final_`, and a tool that the request forced and that got no result.
        answer_tools: Option<Vec<String>>,
        /// The share of conversations that a recommended budget lets finish, from 0.5 to 0.9999. The default
        /// is 0.95, which takes at least 72 traces to show.
        completion_target: Target = Target(0.95),
    }
    offer: OfferKeys {
        /// Offer only the tools that have one of these tags. An empty list offers all.
        tags: Option<Vec<String>>,
    }
    catalog: CatalogKeys {
        /// Files or folders, relative to the scenario, with MCP servers' replies to `tools/list`. Their tools
        /// are added to each trace. Where a log has them already, they explain its bill instead.
        tool_catalog: Paths,
    }
    // The defaults come from UC AI's three published runs and 45 of Claude Code on GitHub tasks. Of their 82
    // programs 34 were written again, and one run had more than two errors in a row.
    code_mode: CodeModeKeys {
        /// Offer the code tool, whose programs call other tools out of the model's sight. `true` folds
        /// rounds of a trace that never used it into programs; `false` unfolds programs into rounds.
        code_mode: Option<bool>,
        /// Who runs derived programs: "uc-ai" (the agent), "anthropic" or "openai" (the provider), or "files"
        /// (a shell, with the tools as source files). By default "files" for an agent's log, else "uc-ai".
        code_mode_style: Option<CodeModeStyle>,
        /// The tools whose calls fold into programs. By default: a tool that is called repeatedly in a
        /// row, and the round that feeds it. Leave out writes, sub-agents and text the model must read.
        program_tools: Option<Vec<String>>,
        /// A JavaScript file, relative to the scenario, that runs against the recorded results in place of
        /// the widest derived program. Its length and result are then measured instead of assumed.
        program_file: Option<PathBuf>,
        /// The output tokens of a derived program, from 1 to 100,000. The default is 700, or 400 with files.
        program_tokens: Option<Whole<1, 100_000>>,
        /// The tokens of a derived program's result, from 1 to 100,000. The default is 300, or 700 with files.
        program_result_tokens: Option<Whole<1, 100_000>>,
        /// With files, the trips spent reading them before a thread's first script, from 0 to 20. The default is 3.
        program_lookups: Whole<0, 20> = Whole(3),
        /// How much smaller those two sizes are in the best case, and larger in the worst, from 0 to 1.
        /// The default is 0.4.
        program_size_spread: Share = Share(0.4),
        /// The chance that a derived program fails and is written again, from 0 to 1. The default is 0.4.
        program_failure_rate: Share = Share(0.4),
        /// The most programs that fail in a row, which is the worst case, from 0 to 10. The default is 2.
        program_max_failures: Whole<0, 10> = Whole(2),
        /// Let only programs call the folded tools. If not, their definitions are sent too, and the model
        /// reads what feeds a program before writing it. By default only the best case hides them.
        program_hides_tools: Option<bool>,
        /// The longest answer after a program in the best case, in tokens, from 1 to 100,000. Other cases
        /// keep the recorded answer. The default is 250.
        program_best_answer_tokens: Whole<1, 100_000> = Whole(250),
        /// "expected" (the default) gives expected values and a range. "best" or "worst" runs that case alone.
        program_case: ProgramCase,
    }
    fan_out: FanOutKeys {
        /// Resample the widest run of calls of one tool to this many items, from 1 to 10,000, with the
        /// results that list them. The recorded items repeat in order.
        fan_out: Option<Whole<1, 10_000>>,
        /// Repeat or drop each line of the answer that names one item, with that item. The default is true.
        fan_out_scales_answer: bool = true,
    }
    // The defaults follow UC AI's published payables run.
    memory: MemoryKeys {
        /// Offer the memory tool. `false` takes its definition, prompt and rounds out of a trace, and
        /// `true` adds them to a trace that has none.
        memory: Option<bool>,
        /// Tools that count as memory, besides `MEMORY` and Anthropic's memory tool.
        memory_tools: Vec<String>,
        /// The exact text that `memory = false` takes out of the system prompt. By default: paragraphs
        /// that open on the memory tool or its directory, and other sentences that name them.
        memory_prompt: Option<String>,
        /// The notes that added memory writes in a conversation, each in a trip of its own, from 0 to
        /// 100. The default is 3.
        memory_writes: Whole<0, 100> = Whole(3),
        /// The tokens of an assumed note, from 1 to 10,000. The default is 80.
        memory_note_tokens: Whole<1, 10_000> = Whole(80),
        /// How many earlier conversations have each left a file in the store, from 0 (the default) to 1,000.
        memory_conversations: Whole<0, 1_000> = Whole(0),
        /// How many of those files the model reads, in one more trip, from 0 to 1,000. The default is 1.
        memory_reads: Whole<0, 1_000> = Whole(1),
        /// What the memory store holds when a conversation starts, by path under `/memories`.
        memory_files: BTreeMap<String, String>,
    }
    unused_tools: UnusedToolsKeys {
        /// Stop offering the tools that no trace of the variant calls.
        drop_unused_tools: bool,
    }
    // Anthropic's own search returns three to five.
    tool_search: ToolSearchKeys {
        /// Keep tool definitions out of the prompt until the model searches for them, which takes a trip.
        /// By default off, except in Claude Code with code mode in the "files" style.
        defer_tools: Option<bool>,
        /// The definitions that one such search loads, from 1 to 100. The default is 5, or in Claude Code those needed.
        tools_per_search: Whole<1, 100> = Whole(5),
    }
    results: ResultKeys {
        /// How the model reads JSON tool results: "recorded" (the default), "compact" or "toon".
        result_encoding: ResultEncoding,
        /// Cut what the model reads of a tool result to this many characters, from 1 to 100,000,000.
        result_max_chars: Option<Whole<1, 100_000_000>>,
    }
    history: HistoryKeys {
        /// Summarise the history once a request would pass this many tokens. Recorded compactions below it are
        /// undone.
        compact_at: Option<Whole<1, 1_000_000_000>>,
        /// The tokens of a summary, from 1 to 1,000,000. By default as in the recordings' own compactions.
        summary_tokens: Option<Whole<1, 1_000_000>>,
        /// Whether the summary is asked for in the conversation, whose cache it reads, or in a request of its
        /// own. By default as recorded, or else as is usual for the protocol.
        summary_reads_cache: Option<bool>,
        /// Clear old tool results once a request with all of them would pass this many tokens. Recorded
        /// clearing is undone.
        clear_results_at: Option<Whole<1, 1_000_000_000>>,
        /// The newest results, which stay when the others are cleared or summarised. The default is 3.
        keep_results: Whole<0, 1_000_000> = Whole(3),
        /// Clear in batches that free at least this many tokens. The default, 0, clears on every trip.
        clear_at_least: Whole<0, 1_000_000_000> = Whole(0),
    }
    system_prompt: SystemPromptKeys {
        /// Shorten the system prompt by this share, from 0 (the default) to 1.
        cut_system_prompt: Share = Share(0.0),
    }
    scope: ScopeKeys {
        /// Apply the what-ifs, and `provider.model`, only to these agents or threads, as `inspect` names them.
        only: Option<Vec<String>>,
        /// The model of each agent or thread that is named here.
        models: BTreeMap<String, String>,
    }
    cache: CacheKeys {
        /// Where requests ask for caching: "recorded" (the default), "none", "prompt" (after the tools and
        /// system prompt) or "history" (there, and after the newest block).
        cache_marks: CacheMarks,
        /// How long marked prefixes are kept: "5m" or "1h". New marks ask for five minutes by default.
        cache_lifetime: Option<CacheLifetime>,
    }
    execution: ExecutionKeys {
        /// The run context. It replaces any `_ctx` argument of a call made inside a program.
        context: Map<String, Value>,
        /// Tools that the hook before each call vetoes, which fails the conversation.
        hook_vetoes: Vec<String>,
        /// Interpreter steps after which a program is stopped.
        program_max_steps: u64 = 20_000_000,
        /// Heap bytes beyond which a program is stopped.
        program_max_bytes: u64 = 64 << 20,
    }
    timing: TimingKeys {
        /// The time one tool call takes. By default a round takes its recorded time, or none.
        tool_latency: Option<TimeSpan>,
        /// Run the calls of a round at once instead of one after another.
        parallel_tools: Option<bool>,
    }
    client: ClientKeys {
        /// Ask for streamed replies.
        stream: Option<bool>,
        /// The API that the agent speaks, in place of the recorded one.
        #[schemars(with = "String", extend("enum" = Protocol::ALL.map(Protocol::name)))]
        protocol: Option<Protocol>,
        /// Whose rules decide which failed requests are retried, and after how long. By default, those of
        /// the protocol's own Python SDK.
        sdk: Option<Sdk>,
        /// How often a failed request is sent again. By default 2; 0 under Google's and Ollama's SDKs, 7 under OCI's.
        retries: Option<u8>,
        /// How long to wait for a reply, or for the next piece of a stream. By default 10 minutes; 1 under
        /// boto3 and OCI's SDK; in a simulation, none under Google's and Ollama's.
        timeout: Option<TimeSpan>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CodeModeStyle {
    UcAi,
    Anthropic,
    Openai,
    Files,
}

impl Default for AgentConfig {
    fn default() -> Self {
        AsWritten::default().into()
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

/// As of openai 3.3 and 7.5, anthropic 0.121 and 0.120, google-genai 2.19, botocore 1.45 and oci 2.195.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Sdk {
    OpenaiPython,
    OpenaiTypescript,
    AnthropicPython,
    AnthropicTypescript,
    GoogleGenai,
    Ollama,
    Boto3,
    OciPython,
}

impl BudgetKeys {
    /// Whether a tool's name shows that its arguments are the structured answer.
    pub(crate) fn is_answer_tool(&self, name: &str) -> bool {
        match &self.answer_tools {
            Some(names) => names.iter().any(|known| known.eq_ignore_ascii_case(name)),
            None => name.to_lowercase().starts_with("final_"),
        }
    }
}
