//! What-ifs: pure functions from a trace to a trace, chosen by scenario keys.
//!
//! [`WhatIfs`] runs them in a fixed order on a [`Draft`]. Each returns early at its identity setting,
//! and returns a [`Skip`] before changing anything if it does not apply.

mod cache_marks;
mod case;
mod code_mode;
mod edit;
mod fan_out;
mod filler;
mod memory;
mod notes;
mod other_model;
mod results;
#[cfg(test)]
mod tests;
mod tool_search;
mod unused_tools;
mod words;

use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use toolfare_fixtures::{Origin, Trace, Trip};
use toolfare_wire::Text;

pub(crate) use case::{Case, Cases};
use notes::Notes;

use crate::agent::{Script, Staging, borrow_results};
use crate::scenario::{AgentConfig, Variant};

/// Why a what-if leaves a trace as it is.
type Skip = &'static str;
/// A what-if and its key.
type WhatIf = (&'static str, fn(&mut Draft) -> Result<(), Skip>);

/// These do not depend on the [`Case`] or the cache, so all cases share their work.
const IN_EVERY_CASE: [WhatIf; 5] = [
    (other_model::KEY, other_model::apply),
    (other_model::PROTOCOL_KEY, other_model::speak_protocol),
    (memory::KEY, memory::remove),
    (code_mode::KEY, code_mode::unfold),
    (fan_out::KEY, fan_out::apply),
];
/// Data is resized before it is folded into programs, and rounds are inserted only after that, so
/// that they split no run of calls.
const BEFORE_THE_AGENT: [WhatIf; 6] = [
    (code_mode::KEY, code_mode::derive),
    (memory::KEY, memory::add),
    (memory::GROWTH_KEY, memory::fill),
    (unused_tools::KEY, unused_tools::apply),
    (tool_search::KEY, tool_search::apply),
    (cache_marks::KEY, cache_marks::apply),
];
/// These change only what the model reads: programs and the count of refusals get a tool's own result.
const AFTER_THE_AGENT: [WhatIf; 2] =
    [(results::ENCODING_KEY, results::encode), (results::LENGTH_KEY, results::truncate)];

/// A trace between two groups of what-ifs.
#[derive(Clone)]
pub(crate) struct Staged {
    pub trace: Trace,
    pub staging: Staging,
    fanned: Option<Text>,
}

impl From<Trace> for Staged {
    fn from(trace: Trace) -> Self {
        Self { trace, staging: Staging::default(), fanned: None }
    }
}

/// A variant's traces after the what-ifs that every case shares.
pub(crate) struct Shared {
    pub traces: Vec<Staged>,
    pub notes: Notes,
}

impl Shared {
    pub(crate) fn new(variant: &Variant) -> Self {
        let mut what_ifs = WhatIfs::new(variant, Cases::of(&variant.config.agent).nearest());
        let stage = |trace: &Arc<Trace>| {
            let mut trace = Trace::clone(trace);
            variant.lenders.iter().for_each(|lender| borrow_results(&mut trace, lender));
            what_ifs.run(trace.into(), &IN_EVERY_CASE)
        };
        Self { traces: variant.traces.iter().map(stage).collect(), notes: what_ifs.notes }
    }
}

/// The what-ifs of one variant, in one case.
pub(crate) struct WhatIfs<'a> {
    variant: &'a Variant,
    case: Case,
    called_tools: OnceCell<HashSet<Text>>,
    pub notes: Notes,
}

impl<'a> WhatIfs<'a> {
    pub(crate) fn new(variant: &'a Variant, case: Case) -> Self {
        Self { variant, case, called_tools: OnceCell::new(), notes: Notes::default() }
    }

    /// The trace that the agent is to play.
    pub(crate) fn prepare(&mut self, shared: &Staged) -> Staged {
        self.run(shared.clone(), &BEFORE_THE_AGENT)
    }

    pub(crate) fn finish(&mut self, script: &mut Script) {
        if results::are_changed(&self.variant.config.agent) {
            script.resend(self.run(Trace::clone(&script.trace).into(), &AFTER_THE_AGENT).trace);
        }
    }

    fn run(&mut self, Staged { trace, staging, fanned }: Staged, what_ifs: &[WhatIf]) -> Staged {
        let mut draft = Draft {
            trace,
            staging,
            variant: self.variant,
            config: &self.variant.config.agent,
            case: self.case,
            called_tools: &self.called_tools,
            notes: &mut self.notes,
            fanned,
        };
        for (key, what_if) in what_ifs {
            if let Err(reason) = what_if(&mut draft) {
                draft.notes.skip(key, reason, &draft.trace.name);
            }
        }
        Staged { trace: draft.trace, staging: draft.staging, fanned: draft.fanned }
    }
}

/// A trace on its way through the what-ifs.
struct Draft<'a> {
    trace: Trace,
    staging: Staging,
    variant: &'a Variant,
    config: &'a AgentConfig,
    case: Case,
    /// By any trace of the variant.
    called_tools: &'a OnceCell<HashSet<Text>>,
    notes: &'a mut Notes,
    /// The tool whose calls were resampled. It counts as repeated even at one item.
    fanned: Option<Text>,
}

impl Draft<'_> {
    /// Marks the trace as derived, so that its figures are labelled modelled.
    fn assume(&mut self, key: &str, text: impl Into<String>) {
        self.trace.origin = Origin::Derived;
        self.notes.state(key, text);
    }

    fn needs_content(&self) -> Result<(), Skip> {
        if self.trace.usage_only { Err("the recording holds usage but no content") } else { Ok(()) }
    }

    /// The model that this trip is billed as.
    fn model<'a>(&'a self, trip: &'a Trip) -> &'a str {
        self.variant.config.provider.model.as_deref().unwrap_or(trip.model())
    }

    /// The places of the main thread's trips that got a reply.
    fn answered_trips(&self) -> Vec<usize> {
        let is_answered = |trip: &Trip| trip.thread == Trip::MAIN_THREAD && trip.reply.error.is_none();
        (0..self.trace.trips.len()).filter(|&index| is_answered(&self.trace.trips[index])).collect()
    }
}
