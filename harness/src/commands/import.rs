use std::path::PathBuf;

use clap::Args;
use toolfare_fixtures::UC_AI_EXPORT_QUERY;
use toolfare_reports::format;
use toolfare_reports::render::terminal;

use super::deliver;
use crate::experiments::import::{self, Rename, Renames};
use crate::failure::Failure;
use crate::output;
use crate::scenario::Scenario;

/// Write recordings as traces, one file a conversation
#[derive(Args)]
#[command(after_help = "Examples:\n  toolfare import tests/cassettes --out traces\n  \
    toolfare import traces --rename-tool get_order=read_order")]
pub(super) struct Import {
    /// Recordings, folders of them, a scenario or a bundled workload
    #[arg(value_name = "INPUT", required_unless_present = "uc_ai_query")]
    inputs: Vec<PathBuf>,
    /// Where to write the traces; one of the same name is replaced
    #[arg(long, value_name = "DIR", required_unless_present_any = ["uc_ai_query", "renames"])]
    out: Option<PathBuf>,
    /// Give a tool the name that your agent now has for it; may be repeated. With no --out, traces are
    /// rewritten in place
    #[arg(long = "rename-tool", value_name = "OLD=NEW")]
    renames: Vec<Rename>,
    /// Keep sizes, times and names, but no text, so that the traces can be shared
    #[arg(long, requires = "out")]
    strip: bool,
    /// Print the SQL script that exports UC AI runs (untried on Oracle)
    #[arg(long, exclusive = true)]
    uc_ai_query: bool,
}

impl Import {
    pub(super) fn execute(self) -> Result<(), Failure> {
        if self.uc_ai_query {
            return output::print(UC_AI_EXPORT_QUERY);
        }
        let renames = Renames::new(self.renames)?;
        let Some(folder) = self.out else {
            let written = renames.rewrite(&self.inputs)?;
            if list(&written)? {
                output::note(&format!("Rewrote {}", format::counted(written.len() as f64, "trace")));
            }
            return Ok(());
        };
        let scenario = Scenario::from_inputs(&self.inputs)?;
        output::warn_of_all(&scenario.remarks());
        if list(&import::write_traces(&scenario, &folder, &renames, self.strip)?)? {
            let trips = Vec::from_iter(scenario.distinct_traces().map(|(_, trace)| trace.trips.len()));
            output::note(&terminal::traces_written("Wrote", &folder, &trips));
            deliver::suggest_inspecting(&folder);
        }
        Ok(())
    }
}

/// Prints the paths, and tells whether their reader is still there.
fn list(paths: &[PathBuf]) -> Result<bool, Failure> {
    output::print_to_reader(&String::from_iter(
        paths.iter().map(|path| format::safe(&path.to_string_lossy()) + "\n"),
    ))
}
