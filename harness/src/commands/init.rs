use std::path::PathBuf;

use clap::Args;

use crate::experiments::init::{self, Source};
use crate::failure::Failure;

/// Write a scenario and a CI workflow for the recordings in a folder
#[derive(Args)]
#[command(after_help = "Examples:\n  toolfare init\n  toolfare init tests/cassettes -- python agent.py")]
pub(super) struct Init {
    /// Recordings, or folders to look for them in
    #[arg(value_name = "INPUT", default_value = ".")]
    inputs: Vec<PathBuf>,
    /// The git repository that the workflow installs toolfare from, with any #REVISION [default: the one that
    /// this binary was built from]
    #[arg(long, value_name = "URL", value_parser = Source::parse)]
    repository: Option<Source>,
    /// Your own agent, for the workflow to run against the mock
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Init {
    pub(super) fn execute(self) -> Result<(), Failure> {
        init::write(&self.inputs, &self.command, &self.repository.unwrap_or_else(Source::of_this_build))
    }
}
