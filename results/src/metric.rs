//! What is measured of each conversation. Every file, table, plot and limit follows from the one list here.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Basis, ConversationRecord, Distribution, Totals, Unit};

/// A metric's value, if it is known, and its basis. `None` where it was not measured at all.
type Reading = Option<(Option<f64>, Basis)>;

macro_rules! metrics {
    ($($name:ident { $key:literal, $label:literal, $dimension:ident, $limit:literal, $read:expr })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Metric {
            $(#[serde(rename = $key)] $name),*
        }

        impl Metric {
            pub const ALL: [Self; [$($key),*].len()] = [$(Self::$name),*];

            /// Its name in a result file.
            pub fn key(self) -> &'static str {
                [$($key),*][self as usize]
            }

            /// Its name for people.
            pub fn label(self) -> &'static str {
                [$($label),*][self as usize]
            }

            pub fn dimension(self) -> Dimension {
                [$(Dimension::$dimension),*][self as usize]
            }

            /// What a limit on it means, for the scenario's schema.
            pub fn limit_help(self) -> &'static str {
                [$($limit),*][self as usize]
            }

            pub(crate) fn read(self, totals: &Totals) -> Reading {
                [$($read as fn(&Totals) -> Reading),*][self as usize](totals)
            }
        }
    };
}

metrics! {
    ToolCalls {
        "tool_calls", "tool calls", Count, "A ceiling on mean tool calls, such as 12 or \"+0\".",
        |it| count(it.tool_calls, it.shape_basis)
    }
    RoundTrips {
        "round_trips", "trips", Count, "A ceiling on mean trips, such as 6 or \"+0\".",
        |it| count(it.trips, it.shape_basis)
    }
    InputTokens {
        "input_tokens", "input tokens", Tokens, "A ceiling on mean input tokens, such as \"+5%\".",
        |it| count(it.billed.tokens.input, it.basis.input)
    }
    OutputTokens {
        "output_tokens", "output tokens", Tokens, "A ceiling on mean output tokens.",
        |it| count(it.billed.tokens.output, it.basis.output)
    }
    CostUsd {
        "cost_usd", "cost", Dollars, "A ceiling on mean cost, such as 0.05 or \"+5%\".",
        |it| Some((it.billed.cost_usd, it.basis.cost))
    }
    Seconds {
        "seconds", "seconds", Seconds, "A ceiling on mean time, such as \"30s\".",
        |it| Some((Some(it.seconds), it.basis.seconds))
    }
    CacheReadTokens {
        "cache_read_tokens", "cache reads", Tokens, "A floor on mean cache reads, such as \"-10%\".",
        |it| count(it.billed.tokens.cache_read, it.basis.cache())
    }
    CacheWriteTokens {
        "cache_write_tokens", "cache writes", Tokens, "A ceiling on mean cache writes.",
        |it| count(it.billed.tokens.cache_write, it.basis.cache())
    }
    PeakContextTokens {
        "peak_context_tokens", "peak context", Tokens, "A ceiling on the mean of the largest trip's tokens.",
        |it| count(it.peak_context_tokens, it.basis.input.max(it.basis.output))
    }
    SteadyCostUsd {
        "steady_cost_usd", "steady cost", Dollars, "A ceiling on mean cost in steady traffic.",
        |it| it.steady.map(|(steady, basis)| (steady.cost_usd, basis))
    }
    SteadyCacheReadTokens {
        "steady_cache_read_tokens", "steady cache reads", Tokens, "A floor on those in steady traffic.",
        |it| it.steady.and_then(|(steady, basis)| count(steady.tokens.cache_read, basis))
    }
    SteadyCacheWriteTokens {
        "steady_cache_write_tokens", "steady cache writes", Tokens, "A ceiling on those in steady traffic.",
        |it| it.steady.and_then(|(steady, basis)| count(steady.tokens.cache_write, basis))
    }
}

fn count(count: u64, basis: Basis) -> Reading {
    Some((Some(count as f64), basis))
}

impl Metric {
    /// The columns of a summary table.
    pub const MAIN: [Self; 6] = [
        Self::ToolCalls,
        Self::RoundTrips,
        Self::InputTokens,
        Self::OutputTokens,
        Self::CostUsd,
        Self::Seconds,
    ];

    fn is_always_stored(self) -> bool {
        self <= Self::PeakContextTokens
    }

    /// Its value for one conversation, as [`Totals::get`] gives it.
    pub fn of(self, record: &ConversationRecord) -> Option<f64> {
        Totals::of(record).get(self)
    }

    /// The weakest basis among the terms of [`Metric::of`].
    pub fn basis_of(self, record: &ConversationRecord) -> Basis {
        Totals::of(record).basis(self)
    }
}

/// What a figure counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    Count,
    Tokens,
    Dollars,
    Seconds,
    /// From 0 to 1.
    Share,
    Bytes,
}

impl Dimension {
    pub fn unit(self) -> Unit {
        match self {
            Self::Dollars => Unit::NanoUsd,
            Self::Seconds => Unit::Microseconds,
            _ => Unit::Count,
        }
    }
}

/// One value of each metric for each conversation, whatever its outcome.
#[derive(Clone, Debug, PartialEq)]
pub struct PerConversation(Box<[Distribution; Metric::ALL.len()]>);

impl Default for PerConversation {
    fn default() -> Self {
        Self(Metric::ALL.map(|metric| Distribution::new(metric.dimension().unit())).into())
    }
}

impl PerConversation {
    pub fn get(&self, metric: Metric) -> &Distribution {
        &self.0[metric as usize]
    }

    pub(crate) fn count(&mut self, totals: &Totals) {
        for (metric, distribution) in Metric::ALL.into_iter().zip(self.0.iter_mut()) {
            match metric.read(totals) {
                Some((Some(value), basis)) => distribution.record(value, basis),
                Some((None, basis)) => distribution.record_unknown(basis),
                None => {}
            }
        }
    }

    /// From runs of the same conversations, each with its probability.
    pub(crate) fn expected(chances: &[(&Self, f64)]) -> Self {
        let mut expected = Self::default();
        for (metric, distribution) in Metric::ALL.into_iter().zip(expected.0.iter_mut()) {
            distribution.merge_by_chance(chances.iter().map(|(run, chance)| (run.get(metric), *chance)));
        }
        expected
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0.iter()).for_each(|(ours, theirs)| ours.merge(theirs));
    }
}

/// A metric that was not measured of every conversation is left out, as it is in a file from before that metric.
impl Serialize for PerConversation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let conversations = self.get(Metric::RoundTrips).count().max(1);
        let is_kept =
            |metric: &Metric| metric.is_always_stored() || self.get(*metric).count() == conversations;
        serializer
            .collect_map(Metric::ALL.into_iter().filter(is_kept).map(|metric| (metric, self.get(metric))))
    }
}

impl<'de> Deserialize<'de> for PerConversation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (mut stored, mut all) = (BTreeMap::<String, _>::deserialize(deserializer)?, Self::default());
        for (metric, distribution) in Metric::ALL.into_iter().zip(all.0.iter_mut()) {
            match stored.remove(metric.key()) {
                Some(values) => *distribution = values,
                None if metric.is_always_stored() => {
                    return Err(Error::missing_field(metric.key()));
                }
                None => {}
            }
        }
        Ok(all)
    }
}
