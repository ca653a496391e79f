//! What the what-ifs assumed, and which did not apply.

use std::collections::{BTreeMap, HashSet};

use toolfare_reports::format;
use toolfare_results::Assumption;

use super::Skip;

#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    pub assumptions: Vec<Assumption>,
    pub warnings: Vec<String>,
    /// Some figure depends on the [`super::Case`].
    pub varies: bool,
    /// The names of the traces, by what is said of them and why.
    skipped: BTreeMap<(String, Skip), Vec<String>>,
}

impl Notes {
    pub(super) fn state(&mut self, key: &str, text: impl Into<String>) {
        self.assumptions.push(Assumption { key: key.to_owned(), text: text.into() });
    }

    pub(super) fn skip(&mut self, key: &'static str, reason: Skip, trace: &str) {
        self.warn_of(format!("`{key}` does not apply to"), reason, trace);
    }

    /// All the traces with this `claim` and `reason` share one warning.
    pub(super) fn warn_of(&mut self, claim: String, reason: Skip, trace: &str) {
        self.skipped.entry((claim, reason)).or_default().push(trace.to_owned());
    }

    /// The assumptions and the warnings, each once.
    pub(crate) fn finish(self) -> (Vec<Assumption>, Vec<String>) {
        let Self { mut assumptions, mut warnings, skipped, .. } = self;
        warnings.extend(
            skipped
                .into_iter()
                .map(|((claim, reason), traces)| format!("{claim} {}: {reason}", format::list(traces, 3))),
        );
        let (mut seen_assumptions, mut seen_warnings) = (HashSet::new(), HashSet::new());
        assumptions.retain(|assumption| seen_assumptions.insert(assumption.text.clone()));
        warnings.retain(|warning| seen_warnings.insert(warning.clone()));
        (assumptions, warnings)
    }
}
