use std::path::PathBuf;

use clap::Args;

use crate::failure::Failure;

/// Write a scenario and a CI workflow for the recordings in a folder
#[derive(Args)]
#[command(after_help = "Examples:\n  toolfare init\n  toolfare init tests/cassettes -- python agent.py")]
pub(super) struct Init {
    /// Recordings, or folders to look for them in
    #[arg(value_name = "INPUT", default_value = ".")]
    inputs: Vec<PathBuf>,
    /// Your own agent, for the workflow to run against the mock
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Init {
    pub(super) fn execute(self) -> Result<(), Failure> {
        crate::experiments::init::write(&self.inputs, &self.command)
    }
}
