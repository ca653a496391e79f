//! What-ifs: pure functions from a trace to a trace, chosen by scenario keys.

mod edit;
mod memory;

use toolfare_fixtures::{Origin, Trace};
use toolfare_reports::Assumption;

use crate::scenario::Config;

/// What the what-ifs assumed, and which did not apply.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    pub assumptions: Vec<Assumption>,
    pub warnings: Vec<String>,
}

impl Notes {
    /// Marks the trace as derived, so that its figures are labelled modelled.
    fn assume(&mut self, trace: &mut Trace, key: &str, text: impl Into<String>) {
        trace.origin = Origin::Derived;
        self.assumptions.push(Assumption { key: key.to_owned(), text: text.into() });
    }
}

pub(crate) fn apply(mut trace: Trace, config: &Config, notes: &mut Notes) -> Trace {
    memory::apply(&mut trace, &config.agent, notes);
    trace
}
