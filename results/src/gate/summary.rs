//! One variant, reduced to what a comparison needs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Figure, Limits, Measure, Statistic};
use crate::{
    Basis, ConversationRecord, Distribution, Metric, Outcome, Spend, ThreadRecord, Totals, Unit,
    VariantResult, Withdrawn,
};

/// Values with how often each occurred.
pub type Sample = Vec<(f64, u64)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub name: String,
    /// `provider.cache`, where it was set.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cache: String,
    /// Relative limits on cost and the cache are judged in steady traffic, whatever `cache` is.
    pub steady: bool,
    /// `figures` follow from `conversations` alone, as they do not under load or by chance.
    pub itemised: bool,
    /// The seconds were measured against a real server.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub live: bool,
    /// Only under load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub losses: Option<Losses>,
    pub figures: Figures,
    /// By measure, for the figures that differ from run to run.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub samples: BTreeMap<String, Sample>,
    pub conversations: Vec<Conversation>,
    /// Of any that are missing from `conversations`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Behaviour>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unpriced_models: BTreeSet<String>,
    /// Only where a call has no price: what the others cost, for a mean conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priced_usd: Option<f64>,
    /// It comes from a result, not from a baseline file.
    #[serde(skip)]
    pub is_fresh: bool,
    /// What makes the run unfit to be judged or kept.
    #[serde(skip)]
    pub defects: Vec<String>,
    /// The same, for what the run left unplayed. Another fault is usually the reason.
    #[serde(skip)]
    pub gaps: Vec<String>,
    /// Some request fit no recording, perhaps for want of the tools that are `withdrawn`.
    #[serde(skip)]
    pub has_strays: bool,
    #[serde(skip)]
    pub withdrawn: BTreeSet<Withdrawn>,
    #[serde(skip)]
    pub limits: Limits,
}

impl Summary {
    /// A baseline may hold its steady figures alone, under the plain names. Where they were not modelled,
    /// they are the billed ones too.
    pub(super) fn name_steady_figures(&mut self) {
        if !self.steady || self.figures.has(Measure::STEADY_CACHE_READS) {
            return;
        }
        for (billed, steady) in Measure::BILLED_AND_STEADY {
            let Some(values) = self.figures.0.get(billed.key()).cloned() else { continue };
            if values.basis == Basis::Modelled {
                self.figures.remove(billed);
            }
            self.figures.0.insert(steady.key().into(), values);
        }
    }

    /// Whether its conversations tell what this measure was.
    pub fn knows(&self, measure: Measure) -> bool {
        match measure.steady() {
            None => true,
            Some(steady) if steady == measure => self.steady,
            Some(_) => !self.steady || self.figures.has(Measure::CACHE_READS),
        }
    }

    /// Of all its conversations, whether or not they are listed.
    pub fn behaviour(&self) -> Behaviour {
        let mut all = self.left_out.unwrap_or_default();
        self.conversations.iter().for_each(|conversation| all.add(conversation));
        all
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub name: String,
    /// These four are as in its [`ConversationRecord`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undated_task: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recording: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_timed: Option<bool>,
    pub outcome: Outcome,
    pub tool_calls: u64,
    pub seconds: f64,
    pub peak_context_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// In a file, each thread's prompt is moved to a shared list, and this holds its place there.
    pub prompts: Vec<usize>,
    pub threads: Vec<ThreadRecord>,
}

/// How many conversations failed or exhausted their budget, and out of how many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Losses {
    pub lost: u64,
    pub of: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    pub limit: u32,
    pub needed: u32,
}

impl Budget {
    pub fn headroom(self) -> f64 {
        f64::from(self.limit) - f64::from(self.needed)
    }
}

/// By measure. One that is unknown is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures(BTreeMap<String, Statistics>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Statistics {
    #[serde(flatten)]
    values: BTreeMap<String, f64>,
    basis: Basis,
}

impl Figures {
    /// The figures of these conversations of `side`.
    pub fn of(conversations: &[&Conversation], side: &Summary) -> Self {
        let mut figures = side.figures.clone();
        figures.0.retain(|key, _| Measure::all().any(|it| it.key() == key && it.is_wall_clock()));
        let totals = Vec::from_iter(conversations.iter().map(|it| it.totals()));
        for metric in Metric::ALL.into_iter().filter(|&metric| side.knows(Measure::Metric(metric))) {
            let (measure, values) = (Measure::Metric(metric), totals.iter().map(|it| it.get(metric)));
            let values: Vec<f64> = values.collect::<Option<_>>().unwrap_or_default();
            figures.add_spread(measure, &distribution(measure, values, side.figures.basis(measure)));
        }
        let completed = conversations.iter().filter(|it| it.outcome == Outcome::Completed).count();
        figures.with_derived(completed as f64 / conversations.len() as f64, conversations.iter().copied())
    }

    pub fn of_variant(variant: &VariantResult, conversations: &[Conversation]) -> Self {
        let mut figures = Self::default();
        for metric in Metric::ALL {
            figures.add_spread(Measure::Metric(metric), variant.per_conversation.get(metric));
        }
        let completion = variant.outcomes.get(Outcome::Completed) as f64 / variant.conversations as f64;
        figures.with_derived(completion, conversations.iter())
    }

    fn with_derived<'a>(mut self, completion: f64, all: impl Iterator<Item = &'a Conversation>) -> Self {
        let hit_rate = |reads: Measure| Some(self.get(reads.into())? / self.get(Measure::INPUT.into())?);
        let headroom = all.filter_map(|it| it.budget).map(Budget::headroom).reduce(f64::min);
        let trips = Measure::Metric(Metric::RoundTrips);
        let derived = [
            (Measure::CompletionRate, Some(completion), trips),
            (Measure::CacheHitRate, hit_rate(Measure::CACHE_READS), Measure::CACHE_READS),
            (Measure::SteadyCacheHitRate, hit_rate(Measure::STEADY_CACHE_READS), Measure::STEADY_CACHE_READS),
            (Measure::Headroom, headroom, trips),
        ];
        for (measure, value, rests_on) in derived {
            if let Some(value) = value.filter(|value| value.is_finite()) {
                let values = [(Statistic::Mean.key().into(), value)].into();
                self.0.insert(measure.key().into(), Statistics { values, basis: self.basis(rests_on) });
            }
        }
        self
    }

    pub fn has(&self, measure: Measure) -> bool {
        self.0.contains_key(measure.key())
    }

    pub fn add_spread(&mut self, measure: Measure, spread: &Distribution) {
        let values = Statistic::ALL.into_iter().map(|it| Some((it.key().into(), it.of(spread)?)));
        if let Some(values) = values.collect() {
            self.0.insert(measure.key().into(), Statistics { values, basis: spread.basis() });
        }
    }

    pub fn get(&self, figure: Figure) -> Option<f64> {
        self.0.get(figure.measure.key())?.values.get(figure.statistic.key()).copied()
    }

    pub fn basis(&self, measure: Measure) -> Basis {
        self.0.get(measure.key()).map(|statistics| statistics.basis).unwrap_or_default()
    }

    pub fn remove(&mut self, measure: Measure) {
        self.0.remove(measure.key());
    }
}

pub fn distribution(measure: Measure, values: impl IntoIterator<Item = f64>, basis: Basis) -> Distribution {
    let mut spread = Distribution::new(measure.unit());
    values.into_iter().for_each(|value| spread.record(value, basis));
    spread
}

impl Conversation {
    /// What its threads that have a price cost.
    pub fn priced_usd(&self) -> f64 {
        self.threads.iter().filter_map(|thread| thread.billed().cost_usd).sum()
    }

    pub fn of(record: &ConversationRecord) -> Self {
        let Totals { tool_calls, seconds, peak_context_tokens, .. } = Totals::of(record);
        // The trips always tell what was billed. The threads of an older result do not.
        let as_billed = bare_threads(record);
        let mut threads = if record.threads.is_empty() { as_billed.clone() } else { record.threads.clone() };
        for thread in &mut threads {
            let place =
                as_billed.binary_search_by_key(&(&thread.name, &thread.model), |it| (&it.name, &it.model));
            let billed = place.map_or(thread.billed(), |place| as_billed[place].billed());
            let [billed, steady] = [billed, thread.steady()]
                .map(|it| Spend { cost_usd: it.cost_usd.map(|usd| rounded(Unit::NanoUsd, usd)), ..it });
            thread.set_spend(billed, steady);
        }
        Self {
            name: record.name.clone(),
            task: record.task.clone(),
            undated_task: record.undated_task.clone(),
            recording: record.recording.clone(),
            is_timed: record.is_timed,
            outcome: record.outcome,
            tool_calls,
            seconds: rounded(Unit::Microseconds, seconds),
            peak_context_tokens,
            budget: record
                .budget
                .as_ref()
                .and_then(|it| Some(Budget { limit: it.limit?, needed: it.needed })),
            prompts: Vec::new(),
            threads,
        }
    }

    pub fn has_thread(&self, name: &str) -> bool {
        self.threads.iter().any(|thread| thread.name == name)
    }

    /// Without their bases, which only a whole variant keeps.
    pub fn totals(&self) -> Totals {
        let Self { tool_calls, seconds, peak_context_tokens, .. } = *self;
        Totals { tool_calls, seconds, peak_context_tokens, ..Totals::of_threads(&self.threads) }
    }
}

/// What never passes if it changes, summed over any number of conversations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Behaviour {
    digest: u32,
    /// Of the tasks and the requests' fields. An older result has none.
    #[serde(default)]
    asked: u32,
    /// How many tool results have under 16 bytes, under 32, and so on. One that loses half adds to a count.
    results_under: [u64; 20],
}

impl Behaviour {
    pub(crate) fn add(&mut self, Conversation { name, task, outcome, threads, .. }: &Conversation) {
        let of_tools = threads.iter().flat_map(|thread| &thread.prompt).filter(|it| !it.fields.is_empty());
        let fields = threads.iter().filter_map(|thread| Some(&thread.sent.as_ref()?.fields));
        let fields = Vec::from_iter(fields.chain(of_tools.map(|section| &section.fields)));
        if !fields.is_empty() {
            self.asked = self.asked.wrapping_add(crate::kept::digest(&(task, fields)));
        }
        let facts = threads.iter().map(|thread| {
            let results = thread.results.iter().map(|it| (&it.tool, &it.shape, it.error, it.bytes == 0));
            (&thread.name, &thread.model, &thread.reasoning, Vec::from_iter(results))
        });
        self.digest = self.digest.wrapping_add(crate::kept::digest(&(name, outcome, Vec::from_iter(facts))));
        for result in threads.iter().flat_map(|thread| &thread.results) {
            for (power, count) in self.results_under.iter_mut().enumerate() {
                *count += u64::from(result.bytes < 16 << power);
            }
        }
    }

    pub fn has_changed_from(&self, base: &Self) -> bool {
        self.digest != base.digest
            || (self.asked != base.asked && self.asked != 0 && base.asked != 0)
            || self.results_under.iter().zip(base.results_under).any(|(&new, old)| new > old)
    }
}

/// Only the sums of each thread, as they were billed, by name and then model.
fn bare_threads(record: &ConversationRecord) -> Vec<ThreadRecord> {
    let mut threads: BTreeMap<(&str, &str), (u64, Spend)> = BTreeMap::new();
    for trip in &record.trips {
        let (trips, spend) = threads.entry((&trip.thread, &trip.model)).or_default();
        *trips += 1;
        *spend += trip.spend();
    }
    let thread = |((name, model), (trips, Spend { tokens, cost_usd })): ((&str, &str), _)| ThreadRecord {
        name: name.into(),
        model: model.into(),
        trips,
        tokens,
        cost_usd,
        ..Default::default()
    };
    threads.into_iter().map(thread).collect()
}

fn rounded(unit: Unit, value: f64) -> f64 {
    unit.to_value(unit.to_steps(value))
}
