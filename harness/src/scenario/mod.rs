//! Scenarios: which traces to run, under which variants.

mod agent;
mod agent_folders;
mod bounded;
mod config;
mod file;
mod input;
mod keys;
mod lacking;
mod limits;
pub(crate) mod load;
mod measured;
mod overrides;
pub(crate) mod plan;
mod provider;
pub(crate) mod server_file;
mod times;

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use toolfare_fixtures::{Catalog, Programs, Skipped, Trace, read_text};
use toolfare_wire::Text;

pub(crate) use agent::*;
pub(crate) use agent_folders::agent_folders;
pub(crate) use bounded::CallLimit;
pub(crate) use config::{Access, CODE_TOOL, Config, MEMORY_TOOL, SUMMARISER, ToolConfig};
pub(crate) use file::json_schema;
pub(crate) use input::{DEFAULT_FILE, Input, UniqueNames};
pub(crate) use lacking::{prefix_in, usual_protocol};
pub(crate) use overrides::Override;
pub(crate) use provider::MODEL_KEY;

use crate::failure::Failure;

#[derive(Clone, Debug, Default)]
pub(crate) struct Scenario {
    pub name: String,
    pub description: String,
    pub credit: Option<String>,
    pub seed: u64,
    pub variants: Vec<Variant>,
    /// What the readers doubted.
    pub warnings: Vec<String>,
    /// What the readers left out, each with its file.
    pub skipped: Vec<(String, Skipped)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Variant {
    pub name: String,
    pub description: String,
    /// As read. Their names are unique.
    pub traces: Arc<[Arc<Trace>]>,
    /// Traces whose tool results also answer the calls of programs.
    pub results_from: Arc<[Arc<Trace>]>,
    pub config: Config,
    pub published: Vec<toolfare_results::Published>,
    /// The variant that `published` describes, if keys have been changed since.
    pub as_published: Option<Arc<Variant>>,
    /// The text of `agent.program_file`.
    pub program: Option<Text>,
    /// Those of `agent.tool_catalog`.
    pub catalogs: Arc<[Catalog]>,
    /// Where the scenario's own paths start.
    folder: PathBuf,
    /// What `config` was read from.
    settings: toml::Table,
    /// Those of the trial runs among the scenario's inputs.
    measured: Programs,
}

impl Scenario {
    /// Each trace once, with the first variant that runs it.
    pub(crate) fn distinct_traces(&self) -> impl Iterator<Item = (&Variant, &Trace)> {
        let mut seen = HashSet::new();
        let all = self
            .variants
            .iter()
            .flat_map(|variant| variant.traces.iter().map(move |trace| (variant, &**trace)));
        all.filter(move |(_, trace)| seen.insert(std::ptr::from_ref(*trace)))
    }

    /// One line for each thing that was skipped or doubted.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let skipped = self
            .skipped
            .iter()
            .map(|(file, part)| format!("{file}: skipped {}: {}", part.place, part.reason));
        skipped.chain(self.warnings.iter().cloned()).collect()
    }

    /// Keeps the named variants, or all if none is named.
    pub(crate) fn select(&mut self, names: &[String]) -> Result<(), Failure> {
        let known: Vec<&str> = self.variants.iter().map(|variant| variant.name.as_str()).collect();
        if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
            let known = known.join(", ");
            return Err(Failure::Input(format!("{} has no variant `{unknown}`; it has: {known}", self.name)));
        }
        self.variants.retain(|variant| names.is_empty() || names.contains(&variant.name));
        Ok(())
    }

    /// A remark on one variant, which names it where there are several.
    pub(crate) fn about(&self, variant: &str, remark: &str) -> String {
        if self.variants.len() == 1 { remark.to_owned() } else { format!("{variant}: {remark}") }
    }

    /// A warning for each setting that names a tool which no trace offers and the scenario does not define.
    pub(crate) fn stray_tools(&self) -> Vec<String> {
        let is_known = |name: &str| {
            let knows = |it: &Variant| {
                it.config.defined_tools().any(|tool| tool == name)
                    || it.records_tool(name)
                    || it
                        .catalogs
                        .iter()
                        .flat_map(|it| it.tools.iter())
                        .any(|tool| name.ends_with(tool.name.as_str()))
            };
            [CODE_TOOL, MEMORY_TOOL].contains(&name) || self.variants.iter().any(knows)
        };
        let mut stray = BTreeSet::new();
        for Variant { config, .. } in &self.variants {
            let tables = config.tools.keys().map(|name| (name, format!("tools.{name}")));
            let vetoes = config.agent.execution.hook_vetoes.iter();
            let vetoes = vetoes.map(|name| (name, format!("{}={name}", key::hook_vetoes)));
            stray.extend(tables.chain(vetoes).filter(|(name, _)| !is_known(name)));
        }
        let describe = |(name, setting): &(&String, String)| {
            let lower = name.to_lowercase();
            let hint = if is_known(&lower) { format!("; did you mean `{lower}`?") } else { String::new() };
            format!("`{setting}` has no effect: no trace offers a tool of that name{hint}")
        };
        stray.iter().map(describe).chain(self.variants.iter().flat_map(Variant::stray_agents)).collect()
    }
}

impl Variant {
    /// This variant with some keys changed.
    pub(crate) fn with(&self, overrides: &[Override]) -> Result<Self, Failure> {
        let mut changed = self.clone();
        overrides.iter().for_each(|change| change.apply(&mut changed.settings));
        changed.config = read_config(&changed.settings_with_measured()).map_err(|problem| {
            let given: Vec<String> = overrides.iter().map(Override::to_string).collect();
            Failure::Input(format!("cannot set {}: {problem}", given.join(" ")))
        })?;
        if !self.published.is_empty() && changed.settings != self.settings {
            changed.as_published.get_or_insert_with(|| self.clone().into());
        }
        changed.with_files()
    }

    /// With the content of the files that its keys name.
    fn with_files(mut self) -> Result<Self, Failure> {
        self.config.provider.read_server(&self.folder)?;
        let read = |file| read_text(&self.folder.join(file)).map(|code| code.replace("\r\n", "\n").into());
        let program = self.config.agent.code_mode.program_file.as_ref().map(read).transpose();
        let program = program.map_err(|error| Failure::Input(format!("{}: {error}", key::program_file)))?;
        let mut catalogs = Vec::new();
        for path in &self.config.agent.catalog.tool_catalog.0 {
            let refused = |problem: String| Failure::Input(format!("{}: {problem}", key::tool_catalog));
            let read =
                lacking::read_catalogs(&self.folder.join(path)).map_err(|it| refused(it.to_string()))?;
            if read.is_empty() {
                return Err(refused(format!("{} holds no reply to `tools/list`", path.display())));
            }
            catalogs.extend(read);
        }
        Ok(Self { program, catalogs: catalogs.into(), ..self })
    }

    /// Whether its traces are the requests of a length trace.
    pub(crate) fn is_length_trace(&self) -> bool {
        !self.traces.is_empty() && self.traces.iter().all(|trace| trace.is_one_request())
    }

    /// Whether the user set this key, even if to its default.
    pub(crate) fn sets(&self, key: &str) -> bool {
        key.split_once('.').and_then(|(table, name)| self.settings.get(table)?.get(name)).is_some()
    }

    /// A warning for each name of an agent that sent no trip.
    fn stray_agents(&self) -> impl Iterator<Item = String> {
        let ScopeKeys { only, models } = &self.config.agent.scope;
        let trips = || self.traces.iter().flat_map(|trace| &trace.trips);
        let names = BTreeSet::from_iter(only.iter().flatten().chain(models.keys()));
        let is_added = |name: &str| name == SUMMARISER && self.config.agent.history.compact_at.is_some();
        let is_stray = move |name: &&String| !is_added(name) && !trips().any(|trip| trip.is_sent_by(name));
        names.into_iter().filter(is_stray).map(|name| {
            format!(
                "no agent or thread is called `{name}`, so nothing is changed for it; `inspect` lists them"
            )
        })
    }

    /// The key of a what-if that changes only what the client sends.
    pub(crate) fn change_to_requests(&self) -> Option<&'static str> {
        let AgentConfig { cache, results, history, .. } = &self.config.agent;
        let (agent, tools) = (&self.config.agent, &self.config.tools);
        let cuts_a_tool = tools.values().any(|tool| tool.result_max_chars.is_some());
        let keys = [
            (key::cache_marks, cache.cache_marks != CacheMarks::Recorded),
            (key::cache_lifetime, cache.cache_lifetime.is_some()),
            (key::result_encoding, results.result_encoding != ResultEncoding::Recorded),
            (key::result_max_chars, results.result_max_chars.is_some() || cuts_a_tool),
            (key::compact_at, history.compact_at.is_some()),
            (key::clear_results_at, history.clear_results_at.is_some()),
            (key::cut_system_prompt, agent.system_prompt.cut_system_prompt.0 > 0.0),
            (key::drop_unused_tools, agent.unused_tools.drop_unused_tools),
            (key::defer_tools, agent.tool_search.defer_tools == Some(true)),
            (key::tool_catalog, !self.catalogs.is_empty()),
            (key::models, !agent.scope.models.is_empty()),
        ];
        keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
    }

    /// Whether any key of the agent or its tools is set.
    pub(crate) fn changes_the_agent(&self) -> bool {
        ["agent", "tools"].iter().any(|table| self.settings.contains_key(*table))
    }

    /// Each key that the user set: its table, its name there, and its value.
    pub(crate) fn keys_set(&self) -> impl Iterator<Item = (&str, &str, &toml::Value)> {
        let tables =
            self.settings.iter().filter_map(|(table, keys)| Some((table.as_str(), keys.as_table()?)));
        tables.flat_map(|(table, keys)| keys.iter().map(move |(name, value)| (table, name.as_str(), value)))
    }

    /// Whether any trip of any trace offers this tool.
    pub(crate) fn records_tool(&self, name: &str) -> bool {
        let trips = self.traces.iter().flat_map(|trace| &trace.trips);
        trips.flat_map(|trip| trip.prompt.tools.iter()).any(|tool| tool.name == name)
    }
}

fn read_config(settings: &toml::Table) -> Result<Config, String> {
    let config = Config::deserialize(settings.clone());
    let mut config = config.map_err(|error| error.to_string().trim().replace('\n', " "))?;
    let ScopeKeys { only, models } = &mut config.agent.scope;
    if let Some((names, model)) = only.as_ref().and_then(|names| Some((names, config.provider.model.take()?)))
    {
        names.iter().for_each(|name| _ = models.entry(name.clone()).or_insert_with(|| model.clone()));
    }
    match config.provider.model.is_some() && !models.is_empty() {
        true => Err(format!("provider.model is for every agent; name `main` in {} instead", key::models)),
        false => Ok(config),
    }
}
