//! Where a comparison goes: its files, GitHub's summary and annotations, and the exit code.

use std::env;
use std::fs::OpenOptions;
use std::io::Write;

use toolfare_reports::analysis::gate::Comparison;

use crate::failure::Failure;
use crate::output::{self, OutputArgs};

pub(crate) fn publish(comparison: &Comparison, output: &OutputArgs) -> Result<(), Failure> {
    for (name, content) in comparison.files()? {
        output::write(&output.out.join(name), content)?;
    }
    output::note(&format!(
        "Wrote {}, and its other formats beside it",
        output.out.join("comparison.html").display()
    ));
    if let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
        let summary = OpenOptions::new().create(true).append(true).open(&path);
        if let Err(error) = summary.and_then(|mut file| file.write_all(comparison.markdown().as_bytes())) {
            output::warn(&format!("cannot add to the step summary {}: {error}", path.display()));
        }
    }
    match env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        // The runner reads commands from both streams, and there is nowhere to report a failure of stderr.
        true if output.json => drop(std::io::stderr().write_all(comparison.annotations().as_bytes())),
        true => output::print(&comparison.annotations())?,
        false => {}
    }
    Ok(())
}

pub(crate) fn verdict(comparison: &Comparison) -> Result<(), Failure> {
    if comparison.passed { Ok(()) } else { Err(Failure::Limit(comparison.finding.clone())) }
}
