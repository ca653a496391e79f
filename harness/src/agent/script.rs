//! A conversation as the agent would send it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use toolfare_fixtures::Trace;
use toolfare_results::{Basis, BudgetRecord, CallRecord, Outcome, Refusal};
use toolfare_wire::{Request, Text, Tool, ToolKind};

use crate::agent::memory;
use crate::scenario::AgentConfig;

/// A trace once the agent has played it. Replies are fixed, so this is worked out once and sent by
/// any number of copies.
#[derive(Clone, Debug)]
pub(crate) struct Script {
    /// With the tools that were offered and every result, and ending where the agent stopped.
    pub trace: Arc<Trace>,
    /// One for each of the trace's trips.
    pub steps: Vec<Step>,
    /// How the conversation ends if the provider serves every trip.
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub shape_basis: Basis,
    pub past_call_cap: bool,
    pub budget: BudgetRecord,
    pub refusals: Vec<Refusal>,
    pub memory_tools: MemoryTools,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub request: Request,
    /// The user turn of its thread, from 1.
    pub turn: u32,
    pub calls: Vec<CallRecord>,
    /// The agent's own time after the reply: its tools, mostly.
    pub pause: Duration,
    pub pause_basis: Basis,
    /// Sent together with the step before, as it was in the recording.
    pub concurrent: bool,
}

impl Script {
    /// Sends the trips of `trace` instead, which differ from its own only in their texts.
    pub(crate) fn resend(&mut self, trace: Trace) {
        self.steps.iter_mut().zip(trace.requests()).for_each(|(step, request)| step.request = request);
        self.trace = Arc::new(trace);
    }
}

/// The names of a trace's memory tools.
#[derive(Clone, Debug, Default)]
pub(crate) struct MemoryTools(HashSet<Text>);

impl MemoryTools {
    pub(crate) fn of(trace: &Trace, config: &AgentConfig) -> Self {
        let built_in = (trace.trips.iter().flat_map(|trip| trip.prompt.tools.iter()))
            .filter(|tool| is_built_in_memory(tool))
            .map(|tool| tool.name.clone());
        let named = config.memory_tools.iter().map(String::as_str).chain([memory::TOOL_NAME]).map(Text::from);
        Self(named.chain(built_in).collect())
    }

    pub(crate) fn contains(&self, tool: &Text) -> bool {
        self.0.contains(tool)
    }
}

pub(crate) fn is_built_in_memory(tool: &Tool) -> bool {
    matches!(&tool.kind, ToolKind::BuiltIn { kind, .. } if kind.starts_with("memory_"))
}
