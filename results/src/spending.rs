//! Where the money went: a bill at list prices, and its splits. Bills of any conversations add up.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Basis, Distribution, Unit};

const DEAREST_RESULTS: usize = 20;

/// Of the calls that have a price. Each split adds up to `usd`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub usd: f64,
    pub unpriced_calls: u64,
    /// Their input and output.
    pub unpriced_tokens: u64,
    /// Priced calls that have a fee or a pass with no price.
    #[serde(default)]
    pub partly_priced_calls: u64,
    /// Why a cost may not be what was charged, with how many calls that is true of.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub doubts: BTreeMap<String, u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stated: Option<Stated>,
    /// `None` if no call has a date.
    pub period: Option<Period>,
    pub by_model: Dollars,
    /// By `YYYY-MM-DD` in UTC, or [`Spending::UNDATED`].
    pub by_day: Dollars,
    pub by_project: Dollars,
    pub by_agent: Dollars,
    /// By kind of token or fee.
    pub by_kind: Dollars,
    /// What each source cost over all the trips that carried it. Recounted, where the others are recorded.
    pub by_source: Dollars,
    /// What `usd` likely lacks. Modelled.
    pub shortfall: Shortfall,
    /// Dearest first. Recounted.
    pub dearest_results: Vec<DearResult>,
    /// The priced cost of each conversation.
    pub per_conversation: Distribution,
}

/// Of the calls that cost what their provider or gateway said.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stated {
    pub calls: u64,
    pub usd: f64,
    /// What they would cost at list prices. `None` if one of them has none.
    pub listed_usd: Option<f64>,
}

/// From the first call to the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    pub from: Timestamp,
    pub to: Timestamp,
}

/// US dollars by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dollars(pub BTreeMap<String, f64>);

/// Of the calls whose output count was written before the reply had ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shortfall {
    pub calls: u64,
    pub output_tokens: u64,
    pub usd: f64,
}

/// One result of a tool, and what it cost for as long as it stayed in the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DearResult {
    pub conversation: String,
    /// The first trip that carried it, from 1.
    pub trip: usize,
    pub tool: String,
    pub tokens: u64,
    pub trips_carried: u64,
    pub usd: f64,
}

/// The calls that had to pay again for input that a cache could have held.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CacheMisses {
    pub cause: MissCause,
    pub calls: u64,
    pub tokens: u64,
    /// What those tokens cost, less what reading them from the cache would have. Recounted.
    pub usd: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MissCause {
    IdlePastLifetime,
    ToolsOrSystemPromptChanged,
    ModelSwitched,
    HistoryRewritten,
    /// The first call of a conversation or of a sub-agent.
    NewConversation,
    Unknown,
}

impl Default for Spending {
    fn default() -> Self {
        Self {
            usd: 0.0,
            unpriced_calls: 0,
            unpriced_tokens: 0,
            partly_priced_calls: 0,
            doubts: BTreeMap::new(),
            stated: None,
            period: None,
            by_model: Dollars::default(),
            by_day: Dollars::default(),
            by_project: Dollars::default(),
            by_agent: Dollars::default(),
            by_kind: Dollars::default(),
            by_source: Dollars::default(),
            shortfall: Shortfall::default(),
            dearest_results: Vec::new(),
            per_conversation: Distribution::new(Unit::NanoUsd),
        }
    }
}

impl Spending {
    pub const UNDATED: &str = "undated";
    /// The project of a recording that names none.
    pub const NO_PROJECT: &str = "no project";
    pub const SOURCE_BASIS: Basis = Basis::Recounted;

    pub fn merge(&mut self, other: Self) {
        self.usd += other.usd;
        self.unpriced_calls = self.unpriced_calls.saturating_add(other.unpriced_calls);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(other.unpriced_tokens);
        self.partly_priced_calls = self.partly_priced_calls.saturating_add(other.partly_priced_calls);
        other.doubts.into_iter().for_each(|(doubt, calls)| self.add_doubt(doubt, calls));
        other.stated.into_iter().for_each(|stated| self.add_stated(stated));
        other.period.into_iter().flat_map(|period| [period.from, period.to]).for_each(|time| self.date(time));
        self.by_model.merge(other.by_model);
        self.by_day.merge(other.by_day);
        self.by_project.merge(other.by_project);
        self.by_agent.merge(other.by_agent);
        self.by_kind.merge(other.by_kind);
        self.by_source.merge(other.by_source);
        let Shortfall { calls, output_tokens, usd } = &mut self.shortfall;
        *calls = calls.saturating_add(other.shortfall.calls);
        *output_tokens = output_tokens.saturating_add(other.shortfall.output_tokens);
        *usd += other.shortfall.usd;
        other.dearest_results.into_iter().for_each(|result| self.rank(result.usd, || result));
        self.per_conversation.merge(&other.per_conversation);
    }

    /// Whether the whole bill is more than `usd`.
    pub fn is_partial(&self) -> bool {
        self.unpriced_calls > 0 || self.partly_priced_calls > 0
    }

    pub fn add_doubt(&mut self, doubt: String, calls: u64) {
        let sum = self.doubts.entry(doubt).or_default();
        *sum = sum.saturating_add(calls);
    }

    pub fn add_stated(&mut self, more: Stated) {
        self.stated = Some(self.stated.map_or(more, |sum| Stated {
            calls: sum.calls.saturating_add(more.calls),
            usd: sum.usd + more.usd,
            listed_usd: sum.listed_usd.zip(more.listed_usd).map(|(sum, more)| sum + more),
        }));
    }

    /// Stretches the period to hold this time.
    pub fn date(&mut self, time: Timestamp) {
        let Period { from, to } = self.period.get_or_insert(Period { from: time, to: time });
        (*from, *to) = (time.min(*from), time.max(*to));
    }

    /// Lists a result that cost `usd`, if it is among the dearest.
    pub fn rank(&mut self, usd: f64, result: impl FnOnce() -> DearResult) {
        if usd > 0.0 && self.dearest_results.get(DEAREST_RESULTS - 1).is_none_or(|last| usd >= last.usd) {
            // Names decide among equals, so that the order of arrival does not.
            let new = result();
            let place = self.dearest_results.partition_point(|known| {
                (-known.usd, &known.conversation, known.trip) <= (-usd, &new.conversation, new.trip)
            });
            self.dearest_results.insert(place, new);
            self.dearest_results.truncate(DEAREST_RESULTS);
        }
    }
}

impl Dollars {
    pub fn add(&mut self, name: &str, usd: f64) {
        match self.0.get_mut(name) {
            Some(sum) => *sum += usd,
            None => drop(self.0.insert(name.to_owned(), usd)),
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(name, usd)| *self.0.entry(name).or_default() += usd);
    }

    pub fn largest_first(&self) -> Vec<(&str, f64)> {
        let mut all = Vec::from_iter(self.0.iter().map(|(name, usd)| (name.as_str(), *usd)));
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        all
    }
}

impl CacheMisses {
    /// Keeps one entry for each cause, the dearest first.
    pub fn add_to(self, all: &mut Vec<Self>) {
        match all.iter_mut().find(|known| known.cause == self.cause) {
            Some(known) => {
                known.calls = known.calls.saturating_add(self.calls);
                known.tokens = known.tokens.saturating_add(self.tokens);
                known.usd += self.usd;
            }
            None => all.push(self),
        }
        all.sort_by(|a, b| b.usd.total_cmp(&a.usd).then(a.cause.cmp(&b.cause)));
    }
}
