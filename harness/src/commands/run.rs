use std::ffi::OsString;

use clap::Args;

use super::ScenarioArgs;
use crate::failure::Failure;
use crate::hosting::OwnAgent;
use crate::measure;
use crate::output::OutputArgs;

/// Measure each variant: tool calls, trips, tokens, cost and seconds
#[derive(Args)]
#[command(after_help = "Examples:\n  toolfare run cold-chain\n  \
    toolfare run cassette.yaml --set agent.max_tool_calls=5\n  toolfare run traces/ -- python agent.py")]
pub(super) struct Run {
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Make CMD wait for each reply as long as the provider would take
    #[arg(long, requires = "command")]
    wait: bool,
    /// Run CMD once for each conversation, with the user's turns as a JSON list on stdin
    #[arg(long, requires = "command")]
    each: bool,
    /// Your own agent, to run against the mock. Its tools really run
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Run {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let scenario = self.scenario.read()?;
        self.output.prepare()?;
        if self.command.is_empty() {
            return self.output.deliver(&measure::scenario(&scenario)?);
        }
        let Self { command, wait, each, output, .. } = &self;
        let agent = OwnAgent { command, wait: *wait, each: *each, keep_off_stdout: output.json };
        let measured = agent.measure(&scenario)?;
        output.deliver(&measured.result)?;
        measured.verdict()
    }
}
