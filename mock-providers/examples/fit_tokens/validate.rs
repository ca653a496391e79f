//! The error on each source's requests with tools, by weights fitted without that source.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use toolfare_mock_providers::tokens::Anchor;
use toolfare_mock_providers::tokens::fitting::Estimator;
use toolfare_wire::{Protocol, Request};

use crate::bills::Bill;
use crate::fit::fit;

/// Absolute errors, in percent of the bill.
#[derive(Default)]
pub(crate) struct Errors {
    pub(crate) plain: Vec<f64>,
    pub(crate) anchored: Vec<f64>,
}

/// Gemini's requests once more, with those that were recorded on Vertex AI saying so.
pub(crate) const GEMINI_BY_HOST: &str = "gemini, host named";

pub(crate) fn cross_validate(bills: &[Bill]) -> BTreeMap<&'static str, Errors> {
    let by_id: HashMap<_, _> = bills.iter().map(|bill| (&bill.line.id, bill)).collect();
    let with_tools = || bills.iter().filter(|bill| !bill.request.tools.is_empty());
    let mut errors: BTreeMap<_, Errors> = BTreeMap::new();
    for source in with_tools().map(|bill| &bill.line.repo).collect::<BTreeSet<_>>() {
        let others: Vec<_> = bills.iter().filter(|bill| bill.line.repo != *source).collect();
        let estimator = Estimator::new(&fit(&others));
        for bill in with_tools().filter(|bill| bill.line.repo == *source) {
            let before = bill.line.prev.as_ref().and_then(|id| by_id.get(id).copied());
            let protocol = bill.line.protocol;
            errors
                .entry(protocol.name())
                .or_default()
                .add(&estimator, bill, before, |bill| bill.request.clone());
            if protocol == Protocol::Gemini {
                errors.entry(GEMINI_BY_HOST).or_default().add(&estimator, bill, before, naming_its_host);
            }
        }
    }
    errors
}

fn naming_its_host(bill: &Bill) -> Request {
    let host = if bill.line.path.contains("vertex") { "vertex_ai" } else { "gemini" };
    Request { model: format!("{host}/{}", bill.request.model).into(), ..bill.request.clone() }
}

impl Errors {
    fn add(&mut self, estimator: &Estimator, bill: &Bill, before: Option<&Bill>, read: fn(&Bill) -> Request) {
        let (protocol, billed, request) = (bill.line.protocol, bill.line.input_tokens, read(bill));
        let error = |tokens: u64| 100.0 * tokens.abs_diff(billed) as f64 / billed as f64;
        self.plain.push(error(estimator.request(protocol, &request).total()));
        if let Some(before) = before {
            let anchor = Anchor {
                request: &read(before),
                input_tokens: before.line.input_tokens,
                output_tokens: None,
            };
            self.anchored.push(error(estimator.anchored(protocol, &request, &anchor)));
        }
    }
}

/// The median and the 90th percentile, by nearest rank.
pub(crate) fn percentiles(errors: &[f64]) -> Option<[f64; 2]> {
    let mut sorted = errors.to_vec();
    sorted.sort_by(f64::total_cmp);
    (!sorted.is_empty()).then(|| [50, 90].map(|percent| sorted[(sorted.len() * percent).div_ceil(100) - 1]))
}

pub(crate) fn table(errors: &BTreeMap<&str, Errors>) -> String {
    let cells = |errors: &[f64]| match percentiles(errors) {
        Some([median, p90]) => format!("{} | {median:.1}% | {p90:.1}%", errors.len()),
        None => "0 | |".to_owned(),
    };
    let rows = errors.iter().map(|(protocol, errors)| {
        format!("| {protocol} | {} | {} |\n", cells(&errors.plain), cells(&errors.anchored))
    });
    let head = "| Protocol | Requests | Median | 90th | Anchored requests | Median | 90th |\n|---|--:|--:|--:|--:|--:|--:|\n";
    rows.fold(head.to_owned(), |table, row| table + &row)
}
