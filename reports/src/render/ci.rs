//! A comparison for GitHub's annotations, Bencher and github-action-benchmark.

use serde_json::{Map, Value, json};
use toolfare_results::Dimension;
use toolfare_results::gate::{Figure, Measure};

use crate::analysis::gate::{Comparison, Row};
use crate::document::plot::Axis;
use crate::format::{safe, shorten, visible};

/// GitHub shows this many errors for a step.
const ANNOTATIONS_SHOWN: usize = 10;
/// Bencher allows a benchmark's name 1,024 characters.
const NAME_COLUMNS: usize = 250;

/// Workflow commands: the finding, then each fault and broken limit. Nothing for a pass.
pub fn annotations(comparison: &Comparison) -> String {
    let failures = comparison.variants.iter().flat_map(|variant| {
        let texts = variant.faults.iter().chain(variant.broken().map(|check| &check.text));
        texts.map(|text| format!("{}: {text}", variant.name))
    });
    let messages = [comparison.finding.clone()].into_iter().chain(failures).filter(|_| !comparison.passed);
    // The title is ours. In a message only `%` and line breaks mean anything.
    let command =
        |message: String| format!("::error title=toolfare::{}\n", safe(&message).replace('%', "%25"));
    messages.take(ANNOTATIONS_SHOWN).map(command).collect()
}

/// Each known figure of the new run, with the name of its benchmark.
fn known(comparison: &Comparison) -> impl Iterator<Item = (String, &Row, f64)> {
    comparison.variants.iter().flat_map(|variant| {
        let [scenario, own] =
            [&comparison.name, &variant.name].map(|name| shorten(&visible(name), NAME_COLUMNS));
        variant.figures.iter().filter_map(move |row| Some((format!("{scenario}/{own}"), row, row.new?)))
    })
}

/// The Bencher Metric Format. Its built-in `latency` is in nanoseconds.
pub(super) fn bencher(comparison: &Comparison) -> String {
    let mut benchmarks = Map::new();
    for (name, row, value) in known(comparison) {
        let (measure, value) = match row.figure == Figure::from(Measure::SECONDS) {
            true => ("latency".into(), (value * 1e9).round()),
            false => (row.figure.to_string().replace(['_', '.'], "-"), value),
        };
        benchmarks.entry(name).or_insert(json!({}))[measure] = json!({ "value": value });
    }
    format!("{:#}\n", Value::Object(benchmarks))
}

/// For `customSmallerIsBetter`. A file has one direction, so figures where lower is worse are left out.
pub(super) fn benchmark_action(comparison: &Comparison) -> String {
    let entries = known(comparison).filter(|(_, row, _)| !row.figure.measure.lower_is_worse()).map(|(name, row, value)| {
        let unit = match row.figure.measure.dimension() {
            Dimension::Dollars => "USD".into(),
            _ => Axis::of(row.figure.measure).label,
        };
        json!({ "name": format!("{name}/{}", row.figure), "unit": unit, "value": value, "extra": row.basis() })
    });
    format!("{:#}\n", Value::from_iter(entries))
}
