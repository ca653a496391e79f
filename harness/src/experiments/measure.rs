//! Measures a scenario's variants on the virtual clock.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use toolfare_mock_providers::{FaultConfig, Place, PriceList, Provider, QuotaConfig, tokens};
use toolfare_results::{Assumption, ConversationRecord, Metric, RunResult, VariantResult};

use crate::accounting::record;
use crate::accounting::threads::{self, Played};
use crate::agent::{Agent, Notes, Script};
use crate::engine::drive::Driver;
use crate::engine::retry::Retries;
use crate::engine::simulated::{NEVER, Simulated, virtual_clock};
use crate::experiments::load::LoadConfig;
use crate::failure::Failure;
use crate::scenario::{Scenario, Variant};
use crate::what_if::{Case, Cases, EditedTrace};

/// Longer than any cache entry or quota window, so that each trace of a run starts cold.
pub(crate) const TIME_BETWEEN_TRACES: Duration = Duration::from_secs(25 * 3600);

/// A variant whose traces have been through its what-ifs and its agent.
pub(crate) struct Prepared<'a> {
    pub variant: &'a Variant,
    /// One for each of the variant's traces.
    pub scripts: Vec<Script>,
    pub assumptions: Vec<Assumption>,
    pub warnings: Vec<String>,
    /// The scripts are one of several cases.
    varies: bool,
    /// Records are to hold the sources of their tokens.
    is_shown: bool,
    shared: Arc<[EditedTrace<'a>]>,
}

impl<'a> Prepared<'a> {
    pub(crate) fn new(variant: &'a Variant, seed: u64) -> Result<Self, Failure> {
        Self::afresh(variant, Cases::shown, seed)
    }

    /// As [`Self::new`], with the load to send. Where a what-if assumes a probability, every trace has a
    /// script for each case, and the load weights it by its chance.
    pub(crate) fn with_chances(variant: &'a Variant, seed: u64) -> Result<(Self, LoadConfig), Failure> {
        let (mut all, cases) = (Self::new(variant, seed)?, Cases::of(&variant.config.agent));
        let mut load = variant.config.load.clone();
        if all.is_one_of_several() {
            all.scripts.clear();
            for (index, (case, chance)) in cases.chances().enumerate() {
                for mut script in Self::in_case(variant, &all.shared, case, seed)?.scripts {
                    let name = &mut Arc::make_mut(&mut script.trace).name;
                    let weight = chance * variant.config.load.weight(name);
                    *name = format!("{name}, case {index}");
                    load.weights.insert(name.clone(), weight);
                    all.scripts.push(script);
                }
            }
        }
        Ok((all, load))
    }

    /// Whether a what-if assumes a probability, so that these scripts are only one way it may go.
    pub(crate) fn is_one_of_several(&self) -> bool {
        self.varies && !Cases::of(&self.variant.config.agent).is_pinned()
    }

    /// Gives the same figures sooner: tokens are not split by source, and stand-in programs do not run.
    pub(crate) fn without_detail(variant: &'a Variant, seed: u64) -> Result<Self, Failure> {
        Self::afresh(variant, Cases::nearest, seed)
    }

    /// As [`Self::without_detail`], for a variant that differs from this one only in its cache keys.
    pub(crate) fn recached(&self, variant: &'a Variant, seed: u64) -> Result<Self, Failure> {
        Prepared::in_case(variant, &self.shared, Cases::of(&variant.config.agent).nearest(), seed)
    }

    fn afresh(variant: &'a Variant, case: fn(Cases<'a>) -> Case, seed: u64) -> Result<Self, Failure> {
        let agent = Agent::new(variant, seed);
        let shared = variant.traces.iter().map(|trace| agent.prepare(trace)).collect();
        Self::in_case(variant, &shared, case(agent.cases()), seed)
    }

    fn in_case(
        variant: &'a Variant,
        shared: &Arc<[EditedTrace<'a>]>,
        case: Case,
        seed: u64,
    ) -> Result<Self, Failure> {
        let (agent, mut scripts, mut notes) = (Agent::new(variant, seed), Vec::new(), Notes::default());
        for edited in shared.iter() {
            let (script, of_script) = agent.play(edited.clone(), case)?;
            scripts.push(script);
            notes.merge(of_script);
        }
        let varies = notes.varies();
        let (assumptions, warnings) = agent.explain(notes);
        Ok(Self {
            variant,
            scripts,
            assumptions,
            warnings,
            varies,
            is_shown: case.is_shown,
            shared: shared.clone(),
        })
    }

    /// A provider that replays these scripts, with an empty cache and a full quota.
    pub(crate) fn provider(&self, seed: u64) -> Result<Provider, Failure> {
        let traces = self.scripts.iter().map(|script| script.trace.clone()).collect();
        Ok(Provider::new(traces, &self.variant.config.provider, seed)?)
    }

    /// This variant's result before any conversation is counted.
    pub(crate) fn empty_result(&self, provider: &Provider) -> VariantResult {
        let of_provider =
            provider.assumptions().into_iter().map(|(key, text)| Assumption { key: key.to_owned(), text });
        VariantResult {
            description: self.variant.description.clone(),
            origin: self.scripts.iter().map(|script| script.trace.origin).max().unwrap_or_default(),
            assumptions: self.assumptions.iter().cloned().chain(of_provider).collect(),
            published: self.variant.published.clone(),
            cache: serde_json::json!(self.variant.config.provider.cache).as_str().unwrap_or_default().into(),
            limits: self.variant.config.limits.clone(),
            ..VariantResult::new(&self.variant.name)
        }
    }

    /// Runs each trace alone. Where a what-if assumes a probability, the figures are expected values
    /// and come with a range.
    pub(crate) fn measure(&self, seed: u64) -> Result<VariantResult, Failure> {
        let mut result = self.run_once(seed)?;
        let cases = Cases::of(&self.variant.config.agent);
        if self.is_one_of_several() {
            let run = |case: Case| match case.is_like(cases.shown()) {
                true => Ok(result.clone()),
                false => Self::in_case(self.variant, &self.shared, case, seed)?.run_once(seed),
            };
            let runs = cases.chances().map(|(case, chance)| Ok((run(case)?, chance)));
            let runs: Vec<_> = runs.collect::<Result<_, Failure>>()?;
            let (best, worst) = (run(cases.best())?, run(cases.worst())?);
            result.set_range(&best, &Vec::from_iter(runs.iter().map(|(run, chance)| (run, *chance))), &worst);
        }
        Ok(result)
    }

    fn run_once(&self, seed: u64) -> Result<VariantResult, Failure> {
        if self.scripts.is_empty() {
            return Err(Failure::Input(format!(
                "variant `{}` has no conversation to run; give a recording that holds model calls, or list one in `traces`",
                self.variant.name
            )));
        }
        let provider = self.provider(seed)?;
        let mut result = self.empty_result(&provider);
        self.records(&provider, seed).into_iter().for_each(|record| result.push(record));
        let config = &self.variant.config;
        if config.provider.faults != FaultConfig::default() || config.provider.quota != QuotaConfig::default()
        {
            result.assumptions.extend(Retries::assumptions(&config.agent, &self.scripts));
        }
        Ok(result)
    }

    /// The record of each trace, sent alone.
    pub(crate) fn records(&self, provider: &Provider, seed: u64) -> Vec<ConversationRecord> {
        virtual_clock(async {
            let (endpoint, agent) = (&Simulated::new(provider, &NEVER), &self.variant.config.agent);
            let driver = Driver { endpoint, agent, think_time: Duration::ZERO, seed };
            let (mut records, mut played) = (Vec::new(), Vec::new());
            for (trace, script) in self.scripts.iter().enumerate() {
                let first = Place { trace, trip: 0, conversation: trace as u64 };
                let (due, sent) = (TIME_BETWEEN_TRACES * trace as u32, RefCell::new(Vec::new()));
                let ending = driver.converse(script, first, due, |one| sent.borrow_mut().push(one)).await;
                let mut sent = sent.into_inner();
                sent.sort_by_key(|sent| sent.trip);
                let record = if self.is_shown { record::detailed } else { record::plain };
                records.push(record(script, due, &sent, &ending));
                played.extend(self.is_shown.then(|| Played::as_scripted(trace, script, &sent)));
            }
            threads::describe(provider, &played, None, &mut records);
            records
        })
    }
}

pub(crate) fn scenario(scenario: &Scenario) -> Result<RunResult, Failure> {
    let mut result = empty_result(scenario)?;
    for variant in &scenario.variants {
        let prepared = Prepared::new(variant, scenario.seed)?;
        let mut measured = prepared.measure(scenario.seed)?;
        if let Some(original) = &variant.as_published {
            // Beside the figures of another agent, published ones would read as our error.
            let original = Prepared::without_detail(original, scenario.seed)?.measure(scenario.seed)?;
            if Metric::MAIN.iter().any(|&metric| original.mean(metric) != measured.mean(metric)) {
                measured.published.clear();
            }
        }
        result.variants.push(measured);
        result
            .warnings
            .extend(prepared.warnings.iter().map(|warning| scenario.about(&variant.name, warning)));
    }
    Ok(result)
}

/// A scenario's result before any variant is added.
pub(crate) fn empty_result(scenario: &Scenario) -> Result<RunResult, Failure> {
    let price_lists =
        scenario.variants.iter().map(|variant| Ok(PriceList::new(&variant.config.provider)?.id()));
    let price_lists: BTreeSet<String> = price_lists.collect::<Result<_, Failure>>()?;
    let mut result = RunResult {
        description: scenario.description.clone(),
        credit: scenario.credit.clone(),
        warnings: scenario.remarks(),
        ..RunResult::new(&scenario.name, scenario.seed)
    };
    result.made_with.estimator = tokens::ESTIMATOR_VERSION.to_string();
    result.made_with.prices = Vec::from_iter(price_lists).join("; ");
    Ok(result)
}
