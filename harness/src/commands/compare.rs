use std::path::{Path, PathBuf};

use clap::Args;
use toolfare_reports::analysis::gate::{Comparison, baseline_of, read_baseline};
use toolfare_reports::render::Report;
use toolfare_results::Keep;
use toolfare_results::gate::{Baseline, Limit};

use super::deliver::OutputArgs;
use super::{gate, stored};
use crate::experiments::run;
use crate::failure::Failure;
use crate::output;
use crate::scenario::Scenario;

/// Show how two results or recordings differ and why, and judge the newer by its limits
#[derive(Args)]
#[command(
    after_help = "Example:\n  toolfare compare baseline.json toolfare-out --limit input_tokens=+5%",
    mut_arg("out", |out| out.help("Where to write comparison.html and the other formats")),
    mut_arg("json", |json| json.help("Print the content of comparison.json, and nothing else"))
)]
pub(super) struct Compare {
    /// A baseline, a result.json or the folder that holds one, or a recording or a folder of them
    base: PathBuf,
    /// The same, after the change. A result brings its scenario's limits
    new: PathBuf,
    /// Exit 1 past this limit: input_tokens=+5% from BASE, or cost_usd=0.05; may be repeated
    #[arg(long = "limit", value_name = "METRIC=BOUND")]
    limits: Vec<Limit>,
    /// Take this field or header of the requests to be harmless; may be repeated
    #[arg(long = "ignore-field", value_name = "NAME")]
    ignored: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Compare {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let (mut base, mut new) = (side(&self.base)?, side(&self.new)?);
        [&mut base, &mut new].into_iter().for_each(|side| side.ignore_fields(&self.ignored));
        new.limits().for_each(|limits| limits.override_with(&self.limits));
        let comparison = Comparison::new(Some(&base), &new);
        let report = Report::of_comparison(&comparison);
        if comparison.passed {
            self.output.deliver(&report)?;
        } else {
            let is_read = self.output.present_failure(&report, None, &[&report.document])?;
            self.output.suggest_after(&report, is_read);
        }
        gate::conclude(&comparison, &report, &self.output)
    }
}

/// Recordings are run as they stand.
fn side(path: &Path) -> Result<Baseline, Failure> {
    let scenario = || Scenario::from_inputs(&[path.to_owned()]);
    let scenario = match stored::read(path, read_baseline) {
        Ok(baseline) => return Ok(baseline),
        Err(_) if path.is_dir() && !path.join("result.json").exists() => scenario()?,
        Err(failure) if path.is_dir() => return Err(failure),
        Err(failure) => scenario().ok().filter(|it| it.distinct_traces().next().is_some()).ok_or(failure)?,
    };
    let result = run::scenario(&scenario, Keep::FewAndSummaries)?;
    output::warn_of_all(&result.warnings);
    Ok(baseline_of(&result))
}
