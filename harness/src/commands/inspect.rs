use std::path::{Path, PathBuf};

use clap::Args;
use jiff::Timestamp;
use toolfare_fixtures::Secrets;
use toolfare_reports::document::{self, Document};
use toolfare_reports::render::{Report, terminal};
use toolfare_results::Keep;
use toolfare_results::inspection::Inspection;

use super::{KeepArgs, ScenarioArgs, deliver};
use crate::engine::traffic::Shard;
use crate::experiments::inspect::{Options, Selection, inspect, inspect_files};
use crate::failure::Failure;
use crate::output;
use crate::scenario::{DEFAULT_FILE, Input, Scenario, agent_folders};

/// Show the bill of logs or recordings, where the money goes, and what would cut it
#[derive(Args)]
#[command(
    after_help = "Examples:\n  toolfare inspect ~/.claude/projects --out bill\n  toolfare inspect on-call\n  toolfare inspect cassette.yaml\n  toolfare inspect cold-chain --variant code-mode --log"
)]
pub(super) struct Inspect {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Count only calls on or after this day, in UTC, such as 2030-01-31
    #[arg(long, value_name = "DATE", value_parser = |text: &str| Selection::moment(text, 0))]
    since: Option<Timestamp>,
    /// Count only calls on or before this day
    #[arg(long, value_name = "DATE", value_parser = |text: &str| Selection::moment(text, 1))]
    until: Option<Timestamp>,
    /// Give only the bill, and replay nothing
    #[arg(long)]
    no_advice: bool,
    /// Count one of N shares of the conversations, for `merge` to add up
    #[arg(long, value_name = "I/N")]
    #[arg(value_parser = |text: &str| Shard::parse(text, |name| std::env::var(name).ok()))]
    shard: Option<Shard>,
    #[command(flatten)]
    keep: KeepArgs,
    /// Add the messages of a conversation [default: the first]
    #[arg(long, value_name = "CONVERSATION")]
    log: Option<Option<String>>,
    /// Also write report.html and result.json here. They hold no conversation's text without --log
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print everything as JSON, with nothing shortened
    #[arg(long)]
    json: bool,
}

/// What stdout gets. Unlike the files, it may quote the conversations.
enum Shown {
    Json(String),
    Document(Box<Document>),
}

/// Returns the line that says so.
fn write(folder: &Path, inspection: Inspection) -> Result<String, Failure> {
    let report = Report::of_inspection(inspection);
    deliver::remove_outdated(folder)?;
    deliver::write(folder, &report)?;
    Ok(terminal::written(folder, &[&report]))
}

impl Inspect {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let Self { since, until, .. } = self;
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(Failure::Input("--since is later than --until; swap them".into()));
        }
        self.out.as_deref().map(deliver::make_folder).transpose()?;
        let options = Options {
            selection: Selection { since, until, shard: self.shard.unwrap_or(Shard::WHOLE) },
            keep: self.keep.or(Keep::Few),
            advises: !self.no_advice,
            log: self.log.as_ref().map(Option::as_deref),
        };
        let (inspection, scenario) = match self.input()? {
            Input::Scenario(scenario) => {
                let mut scenario = self.scenario.adjust(scenario)?;
                (inspect(&mut scenario, &options)?, scenario)
            }
            Input::Files(name, files) => {
                let mut scenario = self.scenario.adjust(Scenario::of_traces(name, []))?;
                (inspect_files(&files, &mut scenario, &options)?, scenario)
            }
        };
        let json = inspection.to_json();
        let censored = deliver::censored(&Secrets::of_environment(), &json, Inspection::from_json)?;
        let json = censored.as_ref().map_or(json, Inspection::to_json);
        let inspection = censored.unwrap_or(inspection);
        output::warn_of_all(&inspection.warnings);
        let shown = match self.json {
            true => Shown::Json(json),
            false => Shown::Document(document::inspection(&inspection).into()),
        };
        let written = self.out.as_deref().map(|folder| write(folder, inspection)).transpose()?;
        let read = match shown {
            Shown::Json(json) => output::print(&json).map(|()| None)?,
            Shown::Document(document) => deliver::show(&[&document])?.then_some(document),
        };
        written.inspect(|line| output::note(line));
        match read {
            Some(_) if self.no_advice => {
                deliver::suggest("see what would cut it", deliver::typed().filter(|it| it != "--no-advice"));
            }
            Some(document) => self.scenario.as_typed(&scenario).suggest(document.next.as_ref()),
            None => {}
        }
        Ok(())
    }

    /// With nothing to go on, it names the agents' folders. Logs are private, so it reads none unasked.
    fn input(&self) -> Result<Input, Failure> {
        let inputs = &self.scenario.inputs;
        Input::of(inputs).map_err(|failure| {
            let folders = agent_folders().into_iter();
            let folders = folders.filter(|_| inputs.is_empty() && !Path::new(DEFAULT_FILE).exists());
            let commands = String::from_iter(folders.map(|(agent, folder)| {
                let folder = folder.to_string_lossy();
                format!("\n  toolfare inspect {}   # {agent}", shlex::try_quote(&folder).unwrap_or_default())
            }));
            match commands.is_empty() {
                true => failure,
                false => Failure::Input(format!(
                    "{failure}\nThese agents keep logs here. None was read:{commands}"
                )),
            }
        })
    }
}
