//! A comparison as JUnit XML.

use crate::analysis::gate::{Compared, Comparison};
use crate::format::visible;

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
            let failure = failure.as_ref().map(|message| {
                format!(
                    "<failure type=\"regression\" message=\"{}\">{}</failure>",
                    escaped(message),
                    details(variant)
                )
            });
            let (name, failure) = (escaped(name), failure.unwrap_or_default());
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

fn details(variant: &Compared) -> String {
    let lines = variant.explanations.iter().flat_map(|explanation| {
        let causes = explanation.rows().into_iter().map(|row| format!("  {}  {}", row.shown, row.text));
        [explanation.title()].into_iter().chain(causes)
    });
    lines.map(|line| escaped(&line) + "\n").collect()
}

fn escaped(text: &str) -> String {
    visible(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
