//! One variant, reduced to what a comparison needs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::significance::Sample;
use super::{Figure, Limits, Measure, Statistic, faults};
use crate::{
    Basis, ConversationRecord, Distribution, Metric, Outcome, RunKind, ThreadRecord, Tokens, Unit,
    VariantResult,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Summary {
    pub name: String,
    /// `provider.cache`, where it was set.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cache: String,
    /// Cost and cache figures are those of steady traffic, whatever `cache` is.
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
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unpriced_models: BTreeSet<String>,
    /// The figures that the run itself reports.
    #[serde(skip)]
    pub as_run: Option<Figures>,
    /// What makes the run unfit to be judged or kept.
    #[serde(skip)]
    pub defects: Vec<String>,
    /// The same, for what the run left unplayed. Another fault is usually the reason.
    #[serde(skip)]
    pub gaps: Vec<String>,
    #[serde(skip)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Conversation {
    pub name: String,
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
pub(super) struct Losses {
    pub lost: u64,
    pub of: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Budget {
    pub limit: u32,
    pub needed: u32,
}

impl Budget {
    pub(super) fn headroom(self) -> f64 {
        f64::from(self.limit) - f64::from(self.needed)
    }
}

/// By measure. One that is unknown is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Figures(BTreeMap<String, Statistics>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Statistics {
    #[serde(flatten)]
    values: BTreeMap<String, f64>,
    basis: Basis,
}

impl Figures {
    /// The figures of these conversations, each resting on what `basis` says.
    pub(super) fn of(conversations: &[&Conversation], basis: impl Fn(Measure) -> Basis) -> Self {
        let mut figures = Self::default();
        for metric in Metric::ALL {
            let measure = Measure::Metric(metric);
            let values: Option<Vec<f64>> = conversations.iter().map(|it| it.value(metric)).collect();
            figures.add_spread(measure, &distribution(measure, values.unwrap_or_default(), basis(measure)));
        }
        let completed = conversations.iter().filter(|it| it.outcome == Outcome::Completed).count();
        let completion = completed as f64 / conversations.len() as f64;
        figures.add_derived(
            completion,
            conversations.iter().copied(),
            basis(Measure::Metric(Metric::RoundTrips)),
        );
        figures
    }

    fn as_run(variant: &VariantResult, conversations: &[Conversation]) -> Self {
        let mut figures = Self::default();
        for metric in Metric::ALL {
            figures.add_spread(Measure::Metric(metric), variant.per_conversation.get(metric));
        }
        let completion = variant.outcomes.get(Outcome::Completed) as f64 / variant.conversations as f64;
        figures.add_derived(completion, conversations.iter(), variant.per_conversation.round_trips.basis());
        figures
    }

    fn add_derived<'a>(
        &mut self,
        completion: f64,
        all: impl Iterator<Item = &'a Conversation>,
        shape: Basis,
    ) {
        let tokens = self.get(Measure::CACHE_READS.into()).zip(self.get(Measure::INPUT.into()));
        let headroom = all.filter_map(|it| it.budget).map(Budget::headroom).reduce(f64::min);
        let derived = [
            (Measure::CompletionRate, Some(completion), shape),
            (
                Measure::CacheHitRate,
                tokens.map(|(read, input)| read / input),
                self.basis(Measure::CACHE_READS),
            ),
            (Measure::Headroom, headroom, shape),
        ];
        for (measure, value, basis) in derived {
            if let Some(value) = value.filter(|value| value.is_finite()) {
                let values = [(Statistic::Mean.key().into(), value)].into();
                self.0.insert(measure.key().into(), Statistics { values, basis });
            }
        }
    }

    fn add_spread(&mut self, measure: Measure, spread: &Distribution) {
        let values = Statistic::ALL.into_iter().map(|it| Some((it.key().into(), it.of(spread)?)));
        if let Some(values) = values.collect() {
            self.0.insert(measure.key().into(), Statistics { values, basis: spread.basis() });
        }
    }

    pub(super) fn get(&self, figure: Figure) -> Option<f64> {
        self.0.get(figure.measure.key())?.values.get(figure.statistic.key()).copied()
    }

    pub(super) fn basis(&self, measure: Measure) -> Basis {
        self.0.get(measure.key()).map(|statistics| statistics.basis).unwrap_or_default()
    }

    /// Takes from `other` the measures that are missing here and that conversations do not hold.
    pub(super) fn with_wall_clock_of(mut self, other: &Self) -> Self {
        let keys = Measure::all().filter(|measure| measure.is_wall_clock()).map(Measure::key);
        self.0.extend(keys.filter_map(|key| Some((key.into(), other.0.get(key)?.clone()))));
        self
    }

    pub(super) fn remove(&mut self, measure: Measure) {
        self.0.remove(measure.key());
    }
}

pub(super) fn distribution(
    measure: Measure,
    values: impl IntoIterator<Item = f64>,
    basis: Basis,
) -> Distribution {
    let mut spread = Distribution::new(measure.unit());
    values.into_iter().for_each(|value| spread.record(value, basis));
    spread
}

impl Summary {
    pub(super) fn of(variant: &VariantResult, kind: RunKind) -> Self {
        let records = &variant.records;
        let mut conversations: Vec<Conversation> = records.iter().map(Conversation::of).collect();
        // Sorted, so that the order in which a command happened to finish them does not show.
        conversations.sort_by(|a, b| a.name.cmp(&b.name));
        let mut as_run = Figures::as_run(variant, &conversations);
        let mut samples = BTreeMap::new();
        for (measure, spread) in spreads_between_runs(variant, kind) {
            as_run.add_spread(measure, &spread);
            samples.insert(measure.key().into(), spread.histogram());
        }
        let itemised =
            kind != RunKind::Load && variant.range.is_none() && records.len() as u64 == variant.conversations;
        let steady = itemised && records.iter().all(|it| it.trips.is_empty() || !it.threads.is_empty());
        let modelled = steady && records.iter().any(has_modelled_cache);
        let basis = |measure: Measure| match modelled && measure.follows_the_cache() {
            true => Basis::Modelled,
            false => as_run.basis(measure),
        };
        Self {
            name: variant.name.clone(),
            cache: variant.cache.clone(),
            steady,
            itemised,
            live: variant.load.as_ref().is_some_and(|load| load.setup.url.is_some()),
            losses: (kind == RunKind::Load).then(|| Losses {
                lost: variant.outcomes.iter().filter(|(it, _)| it.is_wasted()).map(|(_, count)| count).sum(),
                of: variant.conversations,
            }),
            figures: match itemised {
                true => Figures::of(&Vec::from_iter(&conversations), basis).with_wall_clock_of(&as_run),
                false => as_run.clone(),
            },
            samples,
            conversations,
            unpriced_models: variant.unpriced_models.clone(),
            as_run: Some(as_run),
            defects: faults::strays(variant),
            gaps: faults::gaps(variant),
            limits: variant.limits.clone(),
        }
    }
}

/// A trace without content keeps its recorded cache, and so does one that is never cached.
fn has_modelled_cache(record: &ConversationRecord) -> bool {
    let billed = record.trips.iter().map(|trip| trip.tokens);
    let mut all = billed.chain(record.threads.iter().map(|thread| thread.tokens));
    record.threads.iter().any(ThreadRecord::has_content)
        && all.any(|it| it.cache_read > 0 || it.cache_write > 0)
}

fn spreads_between_runs(variant: &VariantResult, kind: RunKind) -> Vec<(Measure, Distribution)> {
    let repeats =
        if variant.repeats.is_empty() { &Vec::from_iter(variant.wall_clock()) } else { &variant.repeats };
    let own = repeats.iter().map(|clock| clock.own_seconds);
    let memory = repeats.iter().filter_map(|clock| clock.peak_memory_bytes).map(|bytes| bytes as f64);
    let mut spreads = vec![
        (Measure::OwnSeconds, distribution(Measure::OwnSeconds, own, Basis::Recorded)),
        (Measure::PeakMemoryBytes, distribution(Measure::PeakMemoryBytes, memory, Basis::Recorded)),
    ];
    if kind == RunKind::Load {
        spreads.extend(Metric::ALL.map(|it| (Measure::Metric(it), variant.per_conversation.get(it).clone())));
    }
    spreads.retain(|(_, spread)| spread.count() > 0);
    spreads
}

impl Conversation {
    fn of(record: &ConversationRecord) -> Self {
        let value = |metric: Metric| metric.of(record).unwrap_or_default();
        let mut threads =
            if record.threads.is_empty() { bare_threads(record) } else { record.threads.clone() };
        for thread in &mut threads {
            thread.cost_usd = thread.cost_usd.map(|usd| rounded(Unit::NanoUsd, usd));
        }
        Self {
            name: record.name.clone(),
            outcome: record.outcome,
            tool_calls: value(Metric::ToolCalls) as u64,
            seconds: rounded(Unit::Microseconds, value(Metric::Seconds)),
            peak_context_tokens: value(Metric::PeakContextTokens) as u64,
            budget: record
                .budget
                .as_ref()
                .and_then(|it| Some(Budget { limit: it.limit?, needed: it.needed })),
            prompts: Vec::new(),
            threads,
        }
    }

    /// `None` only for the cost of a conversation with an unpriced model.
    pub(super) fn value(&self, metric: Metric) -> Option<f64> {
        match metric {
            Metric::ToolCalls => Some(self.tool_calls as f64),
            Metric::Seconds => Some(self.seconds),
            Metric::PeakContextTokens => Some(self.peak_context_tokens as f64),
            _ => self.threads.iter().try_fold(0.0, |sum, thread| Some(sum + thread.value(metric)?)),
        }
    }
}

impl ThreadRecord {
    /// `None` for an unknown cost, and for the metrics that only a whole conversation has.
    pub(super) fn value(&self, metric: Metric) -> Option<f64> {
        let count = match metric {
            Metric::RoundTrips => self.trips,
            Metric::InputTokens => self.tokens.input,
            Metric::OutputTokens => self.tokens.output,
            Metric::CacheReadTokens => self.tokens.cache_read,
            Metric::CacheWriteTokens => self.tokens.cache_write,
            Metric::CostUsd => return self.cost_usd,
            Metric::ToolCalls | Metric::Seconds | Metric::PeakContextTokens => return None,
        };
        Some(count as f64)
    }

    pub(super) fn has_content(&self) -> bool {
        !self.prompt.is_empty() || !self.history.is_empty()
    }

    /// Counts one more trip.
    pub fn add(&mut self, tokens: Tokens, cost_usd: Option<f64>) {
        let so_far = if self.trips == 0 { Some(0.0) } else { self.cost_usd };
        self.cost_usd = so_far.zip(cost_usd).map(|(sum, cost)| sum + cost);
        self.trips += 1;
        self.tokens = Tokens {
            input: self.tokens.input.saturating_add(tokens.input),
            cache_read: self.tokens.cache_read.saturating_add(tokens.cache_read),
            cache_write: self.tokens.cache_write.saturating_add(tokens.cache_write),
            output: self.tokens.output.saturating_add(tokens.output),
            reasoning: self.tokens.reasoning.saturating_add(tokens.reasoning),
        };
    }
}

/// Only the sums of each thread, as they were billed.
fn bare_threads(record: &ConversationRecord) -> Vec<ThreadRecord> {
    let mut threads: BTreeMap<(&str, &str), ThreadRecord> = BTreeMap::new();
    for trip in &record.trips {
        let empty =
            || ThreadRecord { name: trip.thread.clone(), model: trip.model.clone(), ..Default::default() };
        threads.entry((&trip.thread, &trip.model)).or_insert_with(empty).add(trip.tokens, trip.cost_usd);
    }
    threads.into_values().collect()
}

fn rounded(unit: Unit, value: f64) -> f64 {
    unit.to_value(unit.to_steps(value))
}
