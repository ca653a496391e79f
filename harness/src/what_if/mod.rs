//! What-ifs: pure functions from a trace to a trace, chosen by scenario keys.
//!
//! They run in a fixed order on an [`EditedTrace`]. Each returns early at its identity setting, and
//! returns a [`Skip`] before changing anything if it does not apply.

mod cache_marks;
mod case;
mod code_mode;
mod edit;
mod edited;
mod fan_out;
mod filler;
pub(crate) mod history;
mod memory;
mod notes;
mod other_model;
mod other_tokenizer;
mod results;
mod rounds;
mod scope;
mod system_prompt;
mod tool_catalog;
mod tool_search;
mod unseen_tools;
mod unused_tools;
mod words;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use toolfare_fixtures::Trace;
use toolfare_mock_providers::{CacheMode, Call, Place, Provider, ProviderConfig};
use toolfare_wire::{Protocol, Text, Tool};

pub(crate) use case::{Case, Cases};
pub(crate) use edit::{Exchange, set_tools};
pub(crate) use edited::{EditedTrace, StandIn};
pub(crate) use memory::MemoryTools;
pub(crate) use notes::Notes;
pub(crate) use rounds::complete_copies;

use crate::scenario::{AgentConfig, MODEL_KEY, Variant, key};

/// Why a what-if leaves a trace as it is.
type Skip = Cow<'static, str>;
/// A what-if and its key.
type WhatIf = (&'static str, fn(&mut EditedTrace) -> Result<(), Skip>);

/// These do not depend on the [`Case`] or the cache, so all cases share their work.
pub(crate) const IN_EVERY_CASE: &[WhatIf] = &[
    (key::tool_catalog, tool_catalog::apply),
    (MODEL_KEY, other_model::apply),
    (key::models, other_model::of_agents),
    (key::cut_system_prompt, system_prompt::shorten),
    (key::protocol, other_model::speak_protocol),
    (key::memory, memory::remove),
    (key::code_mode, code_mode::unfold),
    (key::fan_out, fan_out::apply),
];
/// Data is resized before it is folded into programs, and rounds are inserted only after that, so
/// that they split no run of calls.
pub(crate) const BEFORE_THE_AGENT: &[WhatIf] = &[
    (key::tool_catalog, unseen_tools::apply),
    (key::code_mode, code_mode::derive),
    (key::memory, memory::add),
    (key::memory_conversations, memory::fill),
    (key::drop_unused_tools, unused_tools::apply),
    (key::defer_tools, tool_search::apply),
    (key::cache_marks, cache_marks::apply),
];
/// These change only what the model reads: programs and the count of refusals get a tool's own result.
pub(crate) const AFTER_THE_AGENT: &[WhatIf] =
    &[(key::result_encoding, results::encode), (key::result_max_chars, results::truncate)];

/// What holds for all of a variant's traces, worked out once.
pub(crate) struct Facts {
    agent: AgentTools,
    /// Tools that the scenario defines and no trace has.
    pub added_tools: Vec<Text>,
    called_tools: OnceLock<HashSet<Text>>,
    usual_compaction: OnceLock<Option<history::Shape>>,
    counter: OnceLock<Option<Provider>>,
}

impl Facts {
    pub(crate) fn of(variant: &Variant, agent: AgentTools) -> Self {
        let added = variant.config.defined_tools().filter(|name| !variant.records_tool(name));
        let (called_tools, usual_compaction, counter) = Default::default();
        Self { agent, added_tools: added.map(Text::from).collect(), called_tools, usual_compaction, counter }
    }

    /// The input that the provider would bill for each trip. 0 where it would bill none.
    fn inputs(&self, variant: &Variant, trace: Arc<Trace>) -> Vec<u64> {
        let counter = self.counter.get_or_init(|| {
            let ProviderConfig { model, prices, .. } = variant.config.provider.stable.clone();
            let (cache, context_window) = (Some(CacheMode::Off), Some(u64::MAX));
            let config = ProviderConfig { model, prices, cache, context_window, ..ProviderConfig::default() };
            Provider::new(Vec::new(), &config.into(), 0).ok()
        });
        let provider = counter.as_ref().map(|counter| counter.for_traces(vec![trace.clone()]));
        let input = |(trip, request): (usize, _)| {
            let (protocol, place) =
                (trace.trips[trip].prompt.protocol, Some(Place { trace: 0, trip, conversation: 0 }));
            let call = Call { protocol, request: &request, place, attempt: 0 };
            Some(provider.as_ref()?.handle(Duration::ZERO, call).ok()?.bill.usage.input)
        };
        trace.requests().enumerate().map(input).map(Option::unwrap_or_default).collect()
    }
}

/// What the what-ifs need of the code tool and the memory tool, which the agent runs.
pub(crate) struct AgentTools {
    pub max_program_calls: usize,
    /// What the model reads after a program that is assumed to throw.
    pub failed_program: fn() -> String,
    /// For each trip, the new calls that its working programs make. `None` if the trace lacks a result.
    pub inner_calls: fn(&Trace, &AgentConfig) -> Option<Vec<Round>>,
    pub max_memory_files: usize,
    pub memory_prompt: &'static str,
    pub memory_definition: fn(Protocol) -> Tool,
    /// The result of each command, from a store of these files. `None` if they do not fit.
    pub memory_results: fn(&MemoryFiles, &[Text]) -> Option<Vec<String>>,
}

/// The calls of one reply.
pub(crate) type Round = Vec<Exchange>;
/// Texts by their paths.
pub(crate) type MemoryFiles = BTreeMap<String, String>;
