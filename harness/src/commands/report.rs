use std::path::{Path, PathBuf};

use clap::Args;
use toolfare_fixtures::read_text;
use toolfare_reports::{RunResult, html};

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
        let result = read_result(&self.result)?;
        if let Some(folder) = &self.plots {
            for (name, svg) in html::page(&result).plot_files()? {
                output::write(&folder.join(name), svg)?;
            }
        }
        self.output.deliver(&result)
    }
}

pub(super) fn read_result(path: &Path) -> Result<RunResult, Failure> {
    let path = if path.is_dir() { path.join("result.json") } else { path.to_owned() };
    RunResult::from_json(&read_text(&path)?)
        .map_err(|error| Failure::Input(format!("{}: {error}", path.display())))
}
