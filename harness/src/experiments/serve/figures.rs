//! The figures of a running server, and the routes that give and reset them.

use std::mem::{replace, take};
use std::sync::Arc;
use std::time::Instant;

use toolfare_mock_providers::{Answer, Call, Observer, Provider, Rejection};
use toolfare_results::{Assumption, Keep, Requests, RunKind, RunResult};
use toolfare_wire::ApiError;

use super::tally::Tally;
use crate::engine::hosted::Ledger;
use crate::failure::Failure;
use crate::output;

/// Writes a result as its file would hold it.
pub(crate) type ToJson = Box<dyn Fn(&RunResult) -> Result<String, Failure> + Send + Sync>;

pub(super) struct Figures {
    pub ledger: Ledger<Tally>,
    pub empty: Tally,
    /// The result without its variant.
    pub heading: RunResult,
    pub provider: Arc<Provider>,
    pub keep: Keep,
    pub to_json: ToJson,
}

impl Figures {
    /// Unfinished conversations are counted as they stand.
    pub(super) fn result(&self, (tally, requests): (Tally, Requests)) -> RunResult {
        let mut variant = tally.finish();
        variant.trim(self.keep);
        // Some assumptions arise only with traffic, such as that of a full cache.
        for (key, text) in self.provider.assumptions() {
            if !variant.assumptions.iter().any(|known| known.text == text) {
                variant.assumptions.push(Assumption { key: key.to_owned(), text });
            }
        }
        variant.requests = Some(requests);
        RunResult { kind: RunKind::Serve, variants: vec![variant], ..self.heading.clone() }
    }
}

impl Observer for Figures {
    fn served(&self, arrived: Instant, call: Call<'_>, outcome: &Result<Answer, Rejection>) {
        self.ledger.served(arrived, call, outcome);
    }

    fn refused(&self, error: &ApiError) {
        self.ledger.refused(error);
    }

    fn answer(&self, method: &str, path: &str) -> Option<Vec<u8>> {
        let mut so_far = None;
        match (method, path) {
            ("GET", "/toolfare/result") => {
                self.ledger.write(|tally, requests| so_far = Some((tally.clone(), requests.clone())));
            }
            ("POST", "/toolfare/reset") => self
                .ledger
                .write(|tally, requests| so_far = Some((replace(tally, self.empty.clone()), take(requests)))),
            _ => {}
        }
        let json = (self.to_json)(&self.result(so_far?));
        json.inspect_err(|failure| output::warn(&failure.to_string())).ok().map(String::into_bytes)
    }
}
