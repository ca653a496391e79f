use std::path::{Path, PathBuf};

use clap::Args;
use toolfare_reports::gate::History;
use toolfare_reports::html;
use toolfare_reports::words::*;
use toolfare_results::plan::PlanResult;
use toolfare_results::sweep::SweepResult;
use toolfare_results::{ReadError, RunKind, RunResult};

use super::plan;
use crate::commands::stored::Stored;
use crate::failure::Failure;
use crate::output::{self, OutputArgs};

/// Render a result again, or plot many over time
#[derive(Args)]
#[command(
    after_help = "Examples:\n  toolfare report toolfare-out/result.json\n  toolfare report results/*.json"
)]
pub(super) struct Report {
    /// A result.json, or the folder that holds it. Several are put in the order of their commits
    #[arg(value_name = "RESULT", required = true)]
    results: Vec<PathBuf>,
    /// Also save the summary plots as SVG files in this folder
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Report {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let [path] = &self.results[..] else { return self.over_time() };
        let stored = Stored::read(path)?;
        let unless_plan = |text: &str| match RunResult::from_json(text) {
            Err(ReadError::Plan) => Ok(None),
            read => read.map(Some),
        };
        let Some(result) = stored.parse(unless_plan)? else {
            let result = stored.parse(PlanResult::from_json)?;
            self.save_plots(&result.page())?;
            return plan::deliver(&result, &self.output);
        };
        if result.kind == RunKind::Sweep {
            let sweep = stored.parse(SweepResult::from_json)?;
            self.save_plots(&sweep.page())?;
            return self.output.deliver_sweep(&sweep);
        }
        self.save_plots(&html::page(&result))?;
        self.output.deliver(&result)
    }

    fn over_time(&self) -> Result<(), Failure> {
        let mut history = History::default();
        for path in &self.results {
            let result = read_result(path)?;
            if result.kind == RunKind::Sweep {
                let remedy = "give it alone, or give results of `run` or `load`";
                return Err(Failure::Input(format!("{} is a sweep; {remedy}", path.display())));
            }
            let named = if path.ends_with("result.json") { path.parent() } else { Some(path.as_path()) };
            let label = named.and_then(Path::file_stem).unwrap_or(path.as_os_str());
            history.add(label.to_string_lossy().into(), &result);
        }
        let (page, json) = (history.page(), history.to_json());
        self.save_plots(&page)?;
        // Not result.json, which may be one of the inputs.
        let (page_path, json_path) =
            (self.output.out.join("report.html"), self.output.out.join("history.json"));
        output::write(&page_path, page.render()?)?;
        output::write(&json_path, &json)?;
        output::print(&if self.output.json { json } else { history.terminal() })?;
        output::note(&format!("Wrote {} and {}", page_path.display(), json_path.display()));
        Ok(())
    }

    fn save_plots(&self, page: &html::Page) -> Result<(), Failure> {
        let Some(folder) = &self.plots else { return Ok(()) };
        page.plot_files()?.into_iter().try_for_each(|(name, svg)| output::write(&folder.join(name), svg))
    }
}

pub(super) fn read_result(path: &Path) -> Result<RunResult, Failure> {
    Stored::read(path)?.parse(RunResult::from_json)
}
