//! Where a change is made, in the agent or at the provider that a recording shows.

use toolfare_fixtures::Trace;
use toolfare_reports::format::number;
use toolfare_wire::Protocol;

use super::changes::{SHELL_CUT, Setting, TIER};
use crate::scenario::{MODEL_KEY, key};

/// Claude Code compacts this far below its window: at 167,000 of 200,000 tokens, and 967,000 of a million.
const CLAUDE_CODE_RESERVE: u64 = 33_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Client {
    ClaudeCode,
    Codex,
    GeminiCli,
    OpenCode,
    Pi,
    UcAi,
    /// The user's own program, which speaks this.
    Own(Protocol),
}

impl Client {
    /// That of the trace with the most trips.
    pub(super) fn of<'a>(traces: impl Iterator<Item = &'a Trace>) -> Self {
        let trace = traces.max_by_key(|trace| trace.trips.len());
        match trace.and_then(|trace| trace.agent.framework.as_deref()) {
            Some("claude-code") => Self::ClaudeCode,
            Some("codex") => Self::Codex,
            Some("gemini-cli") => Self::GeminiCli,
            Some("opencode") => Self::OpenCode,
            Some("pi") => Self::Pi,
            Some("uc-ai") => Self::UcAi,
            _ => Self::Own(
                trace.and_then(|it| it.trips.first()).map_or(Protocol::OpenAiChat, |it| it.prompt.protocol),
            ),
        }
    }

    /// The lowest threshold that its own compaction takes.
    pub(super) fn least_compaction(self) -> u64 {
        match self {
            Self::ClaudeCode => 100_000 - CLAUDE_CODE_RESERVE,
            Self::Own(Protocol::Anthropic) => 50_000,
            _ => 0,
        }
    }

    /// The code mode that its provider sells.
    pub(super) fn hosted_style(self) -> Option<&'static str> {
        match self {
            Self::Own(Protocol::Anthropic) => Some("anthropic"),
            Self::Own(Protocol::OpenAiResponses) => Some("openai"),
            _ => None,
        }
    }

    /// The setting to change. Empty where it takes the user's own code.
    pub(super) fn remedy(self, settings: &[Setting]) -> String {
        use Client::*;
        use Protocol::{Anthropic, OpenAiResponses};
        let (key, value) = (settings[0].0, &settings[0].1);
        let (size, second) = (value.parse::<u64>().unwrap_or(0), settings.get(1).map(|(_, value)| value));
        match (key, self) {
            (MODEL_KEY, ClaudeCode) => format!("ANTHROPIC_MODEL={value}"),
            (MODEL_KEY, Codex) => format!("model = \"{value}\" in config.toml"),
            (MODEL_KEY, GeminiCli | OpenCode | Pi) => format!("--model {value}"),
            (MODEL_KEY, _) => format!("model {value} in the request"),
            (TIER, _) if value == "batch" => "the provider's batch API".into(),
            (TIER, Codex) => format!("service_tier = \"{value}\" in config.toml, if replies may be slow"),
            (TIER, Own(_)) => format!("service_tier {value} in the request, if replies may be slow"),
            (key::cache_lifetime, ClaudeCode) if value == "1h" => "ENABLE_PROMPT_CACHING_1H=1".into(),
            (key::cache_lifetime, ClaudeCode) => "FORCE_PROMPT_CACHING_5M=1".into(),
            (key::cache_lifetime, Pi) => {
                format!("PI_CACHE_RETENTION={}", if value == "1h" { "long" } else { "short" })
            }
            (key::cache_lifetime, Own(_)) => format!("ttl {value} in each cache_control"),
            (key::cache_marks, Own(_)) => {
                "cache_control on the last system block and the newest message".into()
            }
            (key::compact_at, ClaudeCode) => {
                let (window, reserve) = (size + CLAUDE_CODE_RESERVE, number(CLAUDE_CODE_RESERVE as f64));
                format!("CLAUDE_CODE_AUTO_COMPACT_WINDOW={window} (it compacts {reserve} below that)")
            }
            (key::compact_at, Codex) => format!("model_auto_compact_token_limit = {value} in config.toml"),
            (key::compact_at, GeminiCli) => {
                format!("model.compressionThreshold, as {value} over the context window")
            }
            (key::compact_at, Pi) => format!("compaction.reserveTokens, as the context window less {value}"),
            (key::compact_at, Own(Anthropic)) => {
                format!("the edit compact_20260112 in context_management, with trigger {value}")
            }
            (key::compact_at, Own(OpenAiResponses)) => {
                format!("compaction in context_management, with compact_threshold {value}")
            }
            (key::compact_at, Own(_)) => format!(
                "your framework's summaries, such as LangChain's SummarizationMiddleware, at {value} tokens"
            ),
            (key::clear_results_at, Own(Anthropic)) => {
                let batch = second.map(|tokens| format!(" and clear_at_least {tokens}")).unwrap_or_default();
                format!(
                    "the edit clear_tool_uses_20250919 in context_management, with trigger {value}{batch}"
                )
            }
            (key::clear_results_at, Own(_)) if second.is_none() => {
                format!(
                    "your framework's editing of history, such as LangChain's ClearToolUsesEdit, with trigger {value}"
                )
            }
            (SHELL_CUT, _) => format!("BASH_MAX_OUTPUT_LENGTH={value}"),
            (key::result_max_chars, Codex) => {
                format!("tool_output_token_limit = {} in config.toml", size / 4)
            }
            (key::result_max_chars, GeminiCli) => format!("tools.truncateToolOutputThreshold {value}"),
            (key::defer_tools, ClaudeCode) => "ENABLE_TOOL_SEARCH=true".into(),
            (key::defer_tools, Own(Anthropic | OpenAiResponses)) => {
                "defer_loading on each tool, and the provider's search tool".into()
            }
            (key::drop_unused_tools, ClaudeCode) => {
                "--tools, and `claude mcp remove` for a whole server".into()
            }
            (key::drop_unused_tools, UcAi) => "g_tool_tags in the profile".into(),
            (key::code_mode, UcAi) => "g_enable_programmatic_tools in the profile".into(),
            (key::code_mode, _) if second.is_some() => {
                "allowed_callers on the tools that programs call".into()
            }
            (key::code_mode, Own(_)) => "a tool of your own that runs the model's programs".into(),
            _ => String::new(),
        }
    }
}
