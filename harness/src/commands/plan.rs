use clap::Args;
use toolfare_reports::words::*;
use toolfare_results::plan::PlanResult;

use super::ScenarioArgs;
use crate::experiments::plan;
use crate::failure::Failure;
use crate::output::{self, OutputArgs};
use crate::scenario::plan::PlanConfig;

/// Find the highest steady rate and what limits it, or the tier and the bill for a demand
#[derive(Args)]
#[command(after_help = "Examples:\n  toolfare plan cold-chain --slo p95=60s\n  \
    toolfare plan cold-chain --users 20000 --per-user 3/day --peak-factor 4")]
pub(super) struct Plan {
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    goal: PlanConfig,
    #[command(flatten)]
    output: OutputArgs,
}

impl Plan {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let scenario = self.scenario.read()?;
        self.output.prepare()?;
        deliver(&plan::scenario(&scenario, &self.goal)?, &self.output)
    }
}

pub(super) fn deliver(result: &PlanResult, output: &OutputArgs) -> Result<(), Failure> {
    result.warnings.iter().for_each(|warning| output::warn(warning));
    output.deliver_rendered(&result.to_json(), &result.page().render()?, &result.text())
}
