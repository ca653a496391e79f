use clap::Args;

use super::ScenarioArgs;
use crate::failure::Failure;
use crate::measure;
use crate::output::OutputArgs;

/// Measure each variant: tool calls, trips, tokens, cost and seconds
#[derive(Args)]
#[command(
    after_help = "Examples:\n  toolfare run cold-chain\n  toolfare run cassette.yaml --set agent.max_tool_calls=5"
)]
pub(super) struct Run {
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Run {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let scenario = self.scenario.read()?;
        self.output.prepare()?;
        self.output.deliver(&measure::scenario(&scenario)?)
    }
}
