//! What-ifs: pure functions from a trace to a trace, chosen by scenario keys.
//!
//! [`apply`] runs them in a fixed order on a [`Draft`]. Each returns early at its identity
//! setting, and returns a [`Skip`] before changing anything if it does not apply.

mod case;
mod code_mode;
mod edit;
mod fan_out;
mod filler;
mod memory;
mod notes;
mod words;

use toolfare_fixtures::{Origin, Trace, Trip};
use toolfare_wire::Text;

pub(crate) use case::{Case, Cases};
pub(crate) use notes::Notes;

use crate::agent::Staging;
use crate::scenario::{AgentConfig, Variant};

/// Why a what-if leaves a trace as it is.
type Skip = &'static str;

const NO_CONTENT: Skip = "the recording holds usage but no content";

/// A trace on its way through the what-ifs.
struct Draft<'a> {
    trace: Trace,
    staging: Staging,
    variant: &'a Variant,
    config: &'a AgentConfig,
    case: Case,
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
        if self.trace.usage_only { Err(NO_CONTENT) } else { Ok(()) }
    }

    /// The model that this trip is billed as.
    fn model<'a>(&'a self, trip: &'a Trip) -> &'a str {
        self.variant.config.provider.model.as_deref().unwrap_or(trip.model())
    }
}

type WhatIf = fn(&mut Draft) -> Result<(), Skip>;

/// Data is resized before it is folded into programs, which then see the new size.
const IN_ORDER: [(&str, WhatIf); 3] =
    [(memory::KEY, memory::apply), (fan_out::KEY, fan_out::apply), (code_mode::KEY, code_mode::apply)];

pub(crate) fn apply(trace: Trace, variant: &Variant, case: Case, notes: &mut Notes) -> (Trace, Staging) {
    let config = &variant.config.agent;
    let mut draft = Draft { trace, staging: Staging::default(), variant, config, case, notes, fanned: None };
    for (key, what_if) in IN_ORDER {
        if let Err(reason) = what_if(&mut draft) {
            draft.notes.skip(key, reason, &draft.trace.name);
        }
    }
    (draft.trace, draft.staging)
}
