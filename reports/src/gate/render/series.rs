//! A comparison's figures for tools that track them: CSV, Bencher and github-action-benchmark.

use crate::words::*;
use serde_json::{Map, Value, json};

use super::{Compared, Comparison, Explanation, Row};
use crate::format::{shorten, visible};
use crate::gate::{Figure, Measure};
use crate::{Unit, spreadsheet};

/// Bencher allows a benchmark's name 1,024 characters.
const NAME_COLUMNS: usize = 250;

/// One row for each figure and each cause.
pub(super) fn csv(comparison: &Comparison) -> String {
    let headings = ["variant", "figure", "cause", "baseline", "now", "difference", "basis", "passed"];
    let mut rows = vec![json!(headings)];
    for Compared { name, faults, checks, figures, explanations, .. } in &comparison.variants {
        for row @ Row { figure, base, new, .. } in figures {
            let passed =
                checks.iter().filter(|check| check.figure == *figure).map(|check| check.passed).min();
            let difference = new.zip(*base).map(|(new, base)| new - base);
            rows.push(json!([name, figure, null, base, new, difference, row.basis(), passed]));
        }
        rows.extend(faults.iter().map(|fault| json!([name, null, fault, null, null, null, null, false])));
        for Explanation { figure, causes, .. } in explanations {
            rows.extend(
                causes.iter().map(|it| json!([name, figure, it.text, null, null, it.amount, null, null])),
            );
        }
    }
    spreadsheet::csv(rows.iter().filter_map(|row| row.as_array().cloned()))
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
        let unit = match row.figure.measure.unit() {
            Unit::NanoUsd => "USD".into(),
            _ => row.figure.measure.axis().label,
        };
        json!({ "name": format!("{name}/{}", row.figure), "unit": unit, "value": value, "extra": row.basis() })
    });
    format!("{:#}\n", Value::from_iter(entries))
}
