//! The error on each source's requests with tools, by weights fitted without that source.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use toolfare_mock_providers::tokens::Anchor;
use toolfare_mock_providers::tokens::fitting::Estimator;
use toolfare_wire::Protocol;

use crate::bills::Bill;
use crate::fit::fit;

/// Absolute errors, in percent of the bill.
#[derive(Default)]
pub(crate) struct Errors {
    pub(crate) plain: Vec<f64>,
    pub(crate) anchored: Vec<f64>,
}

pub(crate) fn cross_validate(bills: &[Bill]) -> BTreeMap<Protocol, Errors> {
    let by_id: HashMap<_, _> = bills.iter().map(|bill| (&bill.line.id, bill)).collect();
    let with_tools = || bills.iter().filter(|bill| !bill.request.tools.is_empty());
    let mut errors: BTreeMap<_, Errors> = BTreeMap::new();
    for source in with_tools().map(|bill| &bill.line.repo).collect::<BTreeSet<_>>() {
        let others: Vec<_> = bills.iter().filter(|bill| bill.line.repo != *source).collect();
        let estimator = Estimator::new(&fit(&others));
        for Bill { line, request, .. } in with_tools().filter(|bill| bill.line.repo == *source) {
            let error =
                |tokens: u64| 100.0 * tokens.abs_diff(line.input_tokens) as f64 / line.input_tokens as f64;
            let errors = errors.entry(line.protocol).or_default();
            errors.plain.push(error(estimator.request(line.protocol, request).total()));
            if let Some(before) = line.prev.as_ref().and_then(|id| by_id.get(id)) {
                let anchor = Anchor {
                    request: &before.request,
                    input_tokens: before.line.input_tokens,
                    output_tokens: None,
                };
                errors.anchored.push(error(estimator.anchored(line.protocol, request, &anchor)));
            }
        }
    }
    errors
}

/// The median and the 90th percentile, by nearest rank.
pub(crate) fn percentiles(errors: &[f64]) -> Option<[f64; 2]> {
    let mut sorted = errors.to_vec();
    sorted.sort_by(f64::total_cmp);
    (!sorted.is_empty()).then(|| [50, 90].map(|percent| sorted[(sorted.len() * percent).div_ceil(100) - 1]))
}

pub(crate) fn table(errors: &BTreeMap<Protocol, Errors>) -> String {
    let cells = |errors: &[f64]| match percentiles(errors) {
        Some([median, p90]) => format!("{} | {median:.1}% | {p90:.1}%", errors.len()),
        None => "0 | |".to_owned(),
    };
    let rows = errors.iter().map(|(protocol, errors)| {
        format!("| `{protocol}` | {} | {} |\n", cells(&errors.plain), cells(&errors.anchored))
    });
    let head = "| Protocol | Requests | Median | 90th | Anchored requests | Median | 90th |\n|---|--:|--:|--:|--:|--:|--:|\n";
    rows.fold(head.to_owned(), |table, row| table + &row)
}
