//! One variant, reduced to what a comparison needs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Figure, Limits, Measure, Statistic};
use crate::{
    Basis, ConversationRecord, Distribution, Metric, Outcome, ThreadRecord, Tokens, Unit, VariantResult,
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
pub struct Conversation {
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
    /// The figures of these conversations, each resting on what `basis` says.
    pub fn of(conversations: &[&Conversation], basis: impl Fn(Measure) -> Basis) -> Self {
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

    pub fn as_run(variant: &VariantResult, conversations: &[Conversation]) -> Self {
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

    /// Takes from `other` the measures that are missing here and that conversations do not hold.
    pub fn with_wall_clock_of(mut self, other: &Self) -> Self {
        let keys = Measure::all().filter(|measure| measure.is_wall_clock()).map(Measure::key);
        self.0.extend(keys.filter_map(|key| Some((key.into(), other.0.get(key)?.clone()))));
        self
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
    pub fn of(record: &ConversationRecord) -> Self {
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

    pub fn has_thread(&self, name: &str) -> bool {
        self.threads.iter().any(|thread| thread.name == name)
    }

    /// `None` only for the cost of a conversation with an unpriced model.
    pub fn value(&self, metric: Metric) -> Option<f64> {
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
    pub fn value(&self, metric: Metric) -> Option<f64> {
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

    pub fn has_content(&self) -> bool {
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
