//! Where a comparison goes: GitHub's summary and annotations, and the exit code.

use std::env;
use std::fs::OpenOptions;
use std::io::Write;

use toolfare_reports::analysis::gate::Comparison;
use toolfare_reports::render::{Report, annotations, markdown};

use crate::commands::deliver::OutputArgs;
use crate::failure::Failure;
use crate::output;

pub(crate) fn conclude(comparison: &Comparison, report: &Report, output: &OutputArgs) -> Result<(), Failure> {
    if let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
        let summary = OpenOptions::new().create(true).append(true).open(&path);
        if let Err(error) = summary.and_then(|mut file| file.write_all(markdown(&report.document).as_bytes()))
        {
            output::warn(&format!("cannot add to the step summary {}: {error}", path.display()));
        }
    }
    match env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        // The runner reads commands from both streams, and there is nowhere to report a failure of stderr.
        true if output.json => drop(std::io::stderr().write_all(annotations(comparison).as_bytes())),
        true => output::print(&annotations(comparison))?,
        false => {}
    }
    if comparison.passed { Ok(()) } else { Err(Failure::Limit(comparison.finding.clone())) }
}
