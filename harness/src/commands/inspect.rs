use clap::Args;
use toolfare_reports::document;
use toolfare_results::Keep;

use super::{KeepArgs, ScenarioArgs, deliver};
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
    #[command(flatten)]
    keep: KeepArgs,
    /// Add the messages of a conversation [default: the first]
    #[arg(long, value_name = "CONVERSATION")]
    log: Option<Option<String>>,
    /// Print everything as JSON, with nothing shortened
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let scenario = self.scenario.read()?;
        let inspection =
            inspect(&scenario, self.log.as_ref().map(Option::as_deref), self.keep.or(Keep::Few))?;
        output::warn_of_all(&inspection.warnings);
        if self.json {
            return output::print(&inspection.to_json());
        }
        let document = document::inspection(&inspection);
        if deliver::show(&[&document])? {
            self.scenario.as_typed(&scenario).suggest(document.next.as_ref());
        }
        Ok(())
    }
}
