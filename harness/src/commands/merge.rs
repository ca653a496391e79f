use std::path::PathBuf;

use clap::Args;
use toolfare_reports::analysis::merge_shards;
use toolfare_results::RunResult;

use super::deliver::OutputArgs;
use super::gate::Gate;
use super::stored;
use crate::failure::Failure;

/// Join the shards of a load run into one result, and check its limits
#[derive(Args)]
#[command(after_help = "Example:\n  toolfare merge shard-1 shard-2 shard-3")]
pub(super) struct Merge {
    /// Each shard's result.json, or the folder that holds it
    #[arg(value_name = "RESULT", required = true)]
    results: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Merge {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let read =
            |path: &PathBuf| Ok((path.display().to_string(), stored::read(path, RunResult::from_json)?));
        let shards = self.results.iter().map(read).collect::<Result<_, Failure>>()?;
        let merged = merge_shards(shards).map_err(Failure::Input)?;
        Gate::Alone.deliver(merged, &self.output)
    }
}
