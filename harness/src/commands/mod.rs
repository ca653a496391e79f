//! The command line: one thin file a command.

mod calibrate;
mod compare;
mod completions;
mod count;
mod deliver;
mod gate;
mod import;
mod init;
mod inspect;
mod load;
mod merge;
mod plan;
mod prices;
mod record;
mod relay;
mod report;
mod run;
mod serve;
mod stored;
mod sweep;
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use toolfare_results::Keep;

use crate::failure::Failure;
use crate::output;
use crate::scenario::{Override, Scenario};

const EXAMPLES: &str = "Examples:
  toolfare inspect ~/.claude/projects   # where your money goes, and what would cut it
  toolfare inspect on-call              # the same, on a made-up agent
  toolfare run cold-chain               # classic tool calling against code mode

A trip is one request to the model and its reply. A variant is one configuration of the agent.";

/// Load and cost benchmarks for tool-calling LLM agents, offline and with no API key.
#[derive(Parser)]
#[command(name = "toolfare", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print everything: every table, assumption and warning
    #[arg(long, short, global = true, display_order = 100)]
    verbose: bool,
    /// Use this price list of genai-prices in place of the bundled one
    #[arg(long, value_name = "FILE", global = true, display_order = 99)]
    prices: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    // In the order in which they are usually needed, which `--help` keeps.
    Inspect(inspect::Inspect),
    Record(record::Record),
    Run(run::Run),
    Sweep(sweep::Sweep),
    Trial(trial::Trial),
    Init(init::Init),
    Compare(compare::Compare),
    Plan(plan::Plan),
    Load(load::Load),
    Calibrate(calibrate::Calibrate),
    Serve(serve::Serve),
    Import(import::Import),
    Merge(merge::Merge),
    Report(report::Redraw),
    Prices(prices::Prices),
    Count(count::Count),
    Completions(completions::Completions),
    #[command(hide = true)]
    Relay(relay::Relay),
}

pub fn main() -> ExitCode {
    // On one core a pool's thread would do nothing sooner, and would slow a server's system calls.
    if crate::engine::hosted::has_one_core() {
        let _ = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global();
    }
    let cli = Cli::parse();
    output::set_verbose(cli.verbose);
    let Err(failure) = execute(cli) else { return ExitCode::SUCCESS };
    format!("error: {failure}").lines().for_each(output::note);
    failure.exit_code()
}

fn execute(Cli { command, prices, .. }: Cli) -> Result<(), Failure> {
    prices.as_deref().map(prices::install).transpose()?;
    let prices_nothing = matches!(
        command,
        Command::Merge(_)
            | Command::Calibrate(_)
            | Command::Count(_)
            | Command::Record(_)
            | Command::Relay(_)
            | Command::Import(_)
            | Command::Compare(_)
            | Command::Report(_)
            | Command::Completions(_)
    );
    if !prices_nothing {
        prices::warn_if_old();
    }
    match command {
        Command::Run(command) => command.execute(),
        Command::Load(command) => command.execute(),
        Command::Merge(command) => command.execute(),
        Command::Serve(command) => command.execute(),
        Command::Plan(command) => command.execute(),
        Command::Calibrate(command) => command.execute(),
        Command::Count(command) => command.execute(),
        Command::Inspect(command) => command.execute(),
        Command::Record(command) => command.execute(),
        Command::Relay(command) => command.execute(),
        Command::Import(command) => command.execute(),
        Command::Sweep(command) => command.execute(),
        Command::Trial(command) => command.execute(),
        Command::Compare(command) => command.execute(),
        Command::Report(command) => command.execute(),
        Command::Completions(command) => command.execute(),
        Command::Init(command) => command.execute(),
        Command::Prices(command) => command.execute(),
    }
}

/// The inputs and flags of every command that reads a scenario.
#[derive(Args, Clone, Debug)]
struct ScenarioArgs {
    /// A scenario or a bundled workload, or any traces, recordings and folders of them [default: toolfare.toml]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Change a scenario key in every variant, such as agent.max_tool_calls=20
    #[arg(long = "set", value_name = "KEY=VALUE")]
    #[arg(value_parser = |text: &str| text.parse().map(|it: Override| (text.to_owned(), it)))]
    overrides: Vec<(String, Override)>,
    /// Keep only this variant; may be repeated
    #[arg(long = "variant", value_name = "NAME")]
    variants: Vec<String>,
    /// The same seed gives the same result [default: the scenario's, or 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

/// The flag of every command whose result lists conversations.
#[derive(Args, Clone, Copy, Debug)]
struct KeepArgs {
    /// Keep every conversation in detail; by default, only a chosen few of over 1,000
    #[arg(long)]
    keep_all: bool,
}

impl KeepArgs {
    /// `else_keep` applies without the flag.
    fn or(self, else_keep: Keep) -> Keep {
        if self.keep_all { Keep::All } else { else_keep }
    }
}

impl ScenarioArgs {
    fn read(&self) -> Result<Scenario, Failure> {
        let scenario = self.adjust(Scenario::from_inputs(&self.inputs)?)?;
        scenario.check_times()?;
        Ok(scenario)
    }

    /// `scenario` is the one that these flags gave.
    fn as_typed(&self, scenario: &Scenario) -> deliver::Input {
        let inputs = self.inputs.iter().map(|path| deliver::as_argument(path));
        let seed = self.seed.iter().flat_map(|seed| ["--seed".into(), seed.to_string()]);
        deliver::Input {
            arguments: inputs.chain(seed).collect(),
            settings: self.overrides.iter().map(|(typed, _)| typed.clone()).collect(),
            has_variants: scenario.variants.len() > 1 || !self.variants.is_empty(),
        }
    }

    fn adjust(&self, mut scenario: Scenario) -> Result<Scenario, Failure> {
        let overrides = Vec::from_iter(self.overrides.iter().map(|(_, parsed)| parsed.clone()));
        for variant in &mut scenario.variants {
            *variant = variant.with(&overrides)?;
        }
        scenario.warnings.extend(scenario.stray_tools());
        scenario.select(&self.variants)?;
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        Ok(scenario)
    }
}
