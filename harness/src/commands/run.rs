use std::ffi::OsString;

use clap::Args;

use super::deliver::OutputArgs;
use super::gate::GateArgs;
use super::{KeepArgs, ScenarioArgs};
use crate::experiments::own_agent::OwnAgent;
use crate::experiments::run;
use crate::failure::Failure;

/// Replay recordings, with any change or with your own agent, and measure tokens, cost and time
#[derive(Args)]
#[command(after_help = "Examples:\n  toolfare run cold-chain\n  \
    toolfare run cassette.yaml --set agent.max_tool_calls=5\n  toolfare run traces/ -- python agent.py\n  \
    toolfare run --baseline baseline.json --limit input_tokens=+5% -- python agent.py")]
pub(super) struct Run {
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    gate: GateArgs,
    /// Make CMD wait for each reply as long as the provider would take
    #[arg(long, requires = "command")]
    wait: bool,
    /// Run CMD once for each conversation, with the user's turns as a JSON list on stdin
    #[arg(long, requires = "command")]
    each: bool,
    /// Run CMD this many times, for limits on own_seconds and peak_memory_bytes
    #[arg(long, value_name = "N", requires = "command", value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeat: Option<u32>,
    /// Your own agent, to run against the mock. Its tools really run
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Run {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let Self { command, wait, each, .. } = &self;
        let mut scenario = self.scenario.read()?;
        let repeats = if command.is_empty() { 0 } else { self.repeat.unwrap_or(1) };
        let gate = self.gate.prepare(&mut scenario, &self.scenario.variants, repeats)?;
        let output = &self.output.prepare(self.scenario.as_typed(&scenario), &scenario)?;
        let keep = self.keep.or(gate.needs());
        if command.is_empty() {
            return gate.deliver(run::scenario(&scenario, keep)?, output);
        }
        let agent =
            OwnAgent { command, wait: *wait, each: *each, repeats, keep_off_stdout: output.json, keep };
        let measured = agent.measure(&scenario)?;
        match measured.verdict() {
            Ok(()) => gate.deliver(measured.result, output),
            Err(failure) => gate.deliver_broken(measured.has_changed(), measured.result, output, failure),
        }
    }
}
