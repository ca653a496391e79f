use clap::Args;
use toolfare_reports::words::*;

use super::ScenarioArgs;
use crate::experiments::inspect::inspect;
use crate::failure::Failure;
use crate::output;

/// Show calls, usage and cost as recorded, the tools offered, and where the tokens go
#[derive(Args)]
#[command(
    after_help = "Examples:\n  toolfare inspect cassette.yaml\n  toolfare inspect cold-chain --variant code-mode --log"
)]
pub(super) struct Inspect {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Add the messages of a conversation [default: the first]
    #[arg(long, value_name = "CONVERSATION")]
    log: Option<Option<String>>,
    /// Print everything as JSON, with nothing shortened
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let inspection = inspect(&self.scenario.read()?, self.log.as_ref().map(Option::as_deref))?;
        inspection.warnings.iter().for_each(|warning| output::warn(warning));
        output::print(&if self.json { inspection.to_json() } else { inspection.shown() })
    }
}
