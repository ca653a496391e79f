use std::path::{Path, PathBuf};

use clap::Args;
use toolfare_fixtures::read_text;
use toolfare_reports::sweep::SweepResult;
use toolfare_reports::{ReadError, RunKind, RunResult, html};

use super::plan;
use crate::failure::Failure;
use crate::output::{self, OutputArgs};

/// Render a result again
#[derive(Args)]
#[command(after_help = "Example:\n  toolfare report toolfare-out/result.json")]
pub(super) struct Report {
    /// A result.json, or the folder that holds it
    result: PathBuf,
    /// Also save the summary plots as SVG files in this folder
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Report {
    pub(super) fn execute(self) -> Result<(), Failure> {
        if let Some(result) = plan::read(&self.result).transpose()? {
            self.save_plots(&result.page())?;
            return plan::deliver(&result, &self.output);
        }
        let result = read_result(&self.result)?;
        if result.kind == RunKind::Sweep {
            let sweep = read(&self.result, SweepResult::from_json)?;
            self.save_plots(&sweep.page())?;
            return self.output.deliver_sweep(&sweep);
        }
        self.save_plots(&html::page(&result))?;
        self.output.deliver(&result)
    }

    fn save_plots(&self, page: &html::Page) -> Result<(), Failure> {
        let Some(folder) = &self.plots else { return Ok(()) };
        page.plot_files()?.into_iter().try_for_each(|(name, svg)| output::write(&folder.join(name), svg))
    }
}

pub(super) fn read_result(path: &Path) -> Result<RunResult, Failure> {
    read(path, RunResult::from_json)
}

fn read<T>(path: &Path, parse: fn(&str) -> Result<T, ReadError>) -> Result<T, Failure> {
    let path = if path.is_dir() { path.join("result.json") } else { path.to_owned() };
    parse(&read_text(&path)?).map_err(|error| Failure::Input(format!("{}: {error}", path.display())))
}
