//! What was assumed, and which what-ifs did not apply.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use toolfare_reports::format::{list, number};
use toolfare_results::Assumption;

use super::Skip;

/// A warning names this many traces at most.
const NAMES: usize = 3;

/// Holds each text once, in the order in which it was first said, however many traces it is said of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    /// Each text with its key.
    assumptions: IndexMap<String, &'static str>,
    warnings: IndexSet<String>,
    /// By what is said of the traces, and why.
    warned_of: BTreeMap<(String, Skip), Traces>,
    /// Some figure depends on the [`super::Case`].
    pub varies: bool,
}

#[derive(Clone, Debug, Default)]
struct Traces {
    first_names: Vec<String>,
    count: usize,
}

impl Notes {
    pub(crate) fn state(&mut self, key: &'static str, text: impl Into<String>) {
        self.assumptions.entry(text.into()).or_insert(key);
    }

    pub(crate) fn warn(&mut self, text: impl Into<String>) {
        self.warnings.insert(text.into());
    }

    /// All the traces with this `claim` and `reason` share one warning.
    pub(super) fn warn_of(&mut self, claim: String, reason: Skip, trace: &str) {
        let one = Traces { first_names: vec![trace.to_owned()], count: 1 };
        self.warned_of.entry((claim, reason)).or_default().merge(one);
    }

    pub(crate) fn merge(&mut self, later: Self) {
        later.assumptions.into_iter().for_each(|(text, key)| self.state(key, text));
        self.warnings.extend(later.warnings);
        for (said, traces) in later.warned_of {
            self.warned_of.entry(said).or_default().merge(traces);
        }
        self.varies |= later.varies;
    }

    /// The assumptions and the warnings.
    pub(crate) fn finish(mut self) -> (Vec<Assumption>, Vec<String>) {
        for ((claim, reason), traces) in self.warned_of {
            self.warnings.insert(format!("{claim} {}: {reason}", traces.listed()));
        }
        let assumptions =
            self.assumptions.into_iter().map(|(text, key)| Assumption { key: key.into(), text });
        (assumptions.collect(), self.warnings.into_iter().collect())
    }
}

impl Traces {
    fn merge(&mut self, later: Self) {
        self.first_names.extend(later.first_names);
        self.first_names.truncate(NAMES);
        self.count += later.count;
    }

    fn listed(mut self) -> String {
        if self.count > NAMES {
            self.first_names[NAMES - 1] = format!("{} more", number((self.count - NAMES + 1) as f64));
        }
        list(self.first_names, NAMES)
    }
}
