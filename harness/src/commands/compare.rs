use std::path::PathBuf;

use clap::Args;
use toolfare_reports::analysis::gate::{Comparison, read_baseline};
use toolfare_reports::render::Report;
use toolfare_results::gate::Limit;

use super::deliver::OutputArgs;
use super::{gate, stored};
use crate::failure::Failure;

/// Show how two results differ and why, and judge the newer by its limits
#[derive(Args)]
#[command(
    after_help = "Example:\n  toolfare compare baseline.json toolfare-out --limit input_tokens=+5%",
    mut_arg("out", |out| out.help("Where to write comparison.html and the other formats")),
    mut_arg("json", |json| json.help("Print the content of comparison.json, and nothing else"))
)]
pub(super) struct Compare {
    /// A baseline, a result.json, or the folder that holds one
    base: PathBuf,
    /// The same, after the change. A result brings its scenario's limits
    new: PathBuf,
    /// Exit 1 past this limit: input_tokens=+5% from BASE, or cost_usd=0.05; may be repeated
    #[arg(long = "limit", value_name = "METRIC=BOUND")]
    limits: Vec<Limit>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Compare {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let base = stored::read(&self.base, read_baseline)?;
        let mut new = stored::read(&self.new, read_baseline)?;
        new.limits().for_each(|limits| limits.override_with(&self.limits));
        let comparison = Comparison::new(Some(&base), &new);
        let report = Report::of_comparison(&comparison);
        self.output.deliver(&report)?;
        gate::conclude(&comparison, &report, &self.output)
    }
}
