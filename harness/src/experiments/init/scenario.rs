//! A first scenario, with what the recordings show in its comments.

use std::collections::BTreeSet;
use std::path::PathBuf;

use toolfare_reports::format::Formatted;
use toolfare_reports::format::{counted, list, safe};
use toolfare_results::{Metric, VariantResult};

use super::{SCHEMA_FILE, slashed};

pub(super) fn text(name: &str, paths: &[PathBuf], measured: &VariantResult) -> String {
    let traces: String = paths.iter().map(|path| format!("  {},\n", quoted(&slashed(path)))).collect();
    let trips = measured.records.iter().flat_map(|record| &record.trips);
    let models = safe(&list(BTreeSet::from_iter(trips.map(|trip| &trip.model)), 5));
    let now = |metric: Metric| {
        let spread = measured.per_conversation.get(metric);
        format!("now {} ({})", metric.format(spread.mean()), spread.basis())
    };
    let budgets = measured.records.iter().filter_map(|record| record.budget.as_ref());
    let needed = budgets.map(|budget| budget.needed).max().unwrap_or(0);
    let prices: String = (measured.unpriced_models.iter())
        .map(|model| format!("# [provider.prices.{}]\n# input = 1.00\n# output = 4.00\n", quoted(model)))
        .collect();
    let (cost, prices) = match measured.mean(Metric::CostUsd) {
        Some(_) => (format!("cost_usd = \"+5%\" # {}", now(Metric::CostUsd)), prices),
        None => (
            "# cost_usd = \"+5%\" # once every model has a price".into(),
            format!(
                "\n# These models have no known price. Give it in US dollars for a million tokens.\n{prices}"
            ),
        ),
    };
    format!(
        include_str!("scenario.toml"),
        schema = SCHEMA_FILE,
        name = quoted(name),
        conversations = counted(measured.conversations as f64, "conversation"),
        models = models,
        traces = traces,
        needed = needed,
        suggested = needed + 2,
        input = now(Metric::InputTokens),
        trips = now(Metric::RoundTrips),
        cost = cost,
        prices = prices,
    )
}

/// A TOML string on one line.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}
