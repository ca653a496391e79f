//! A comparison for CI: GitHub's annotations, Bencher, github-action-benchmark and JUnit XML.

use serde_json::{Map, Value, json};
use toolfare_results::Dimension;
use toolfare_results::gate::{Figure, Measure};

use crate::analysis::gate::{Compared, Comparison, Row};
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

/// A test case: its name and, if it failed, why.
type Case = (String, Option<String>);

/// One suite for each variant, with a case for each limit and one for what never passes.
pub(super) fn junit(comparison: &Comparison) -> String {
    let suites: Vec<(&Compared, Vec<Case>)> = comparison.variants.iter().map(|it| (it, cases(it))).collect();
    let counts = |cases: Vec<&Case>| {
        let failures = cases.iter().filter(|(_, failure)| failure.is_some()).count();
        format!(r#"tests="{}" failures="{failures}" errors="0""#, cases.len())
    };
    let all = counts(suites.iter().flat_map(|(_, cases)| cases).collect());
    let mut xml =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"toolfare\" {all}>\n");
    for (variant, cases) in &suites {
        let suite = escaped(&format!("{}/{}", comparison.name, variant.name));
        xml += &format!("  <testsuite name=\"{suite}\" {}>\n", counts(cases.iter().collect()));
        for (name, failure) in cases {
            let name = escaped(name);
            let failure = failure.as_ref().map(|message| failure_of(variant, message)).unwrap_or_default();
            xml += &format!("    <testcase classname=\"{suite}\" name=\"{name}\">{failure}</testcase>\n");
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn cases(variant: &Compared) -> Vec<Case> {
    let sound = ("the run is sound".into(), (!variant.faults.is_empty()).then(|| variant.faults.join("; ")));
    let limits =
        variant.checks.iter().map(|check| (check.name(), (!check.passed).then(|| check.text.clone())));
    [sound].into_iter().chain(limits).collect()
}

fn failure_of(variant: &Compared, message: &str) -> String {
    let lines = variant.explanations.iter().flat_map(|explanation| {
        let causes = explanation.rows().into_iter().map(|row| format!("  {}  {}", row.shown, row.text));
        [explanation.title()].into_iter().chain(causes)
    });
    let details: String = lines.map(|line| escaped(&line) + "\n").collect();
    format!(r#"<failure type="regression" message="{}">{details}</failure>"#, escaped(message))
}

fn escaped(text: &str) -> String {
    visible(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
