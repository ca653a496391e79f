//! What is measured of each conversation.

use serde::{Deserialize, Serialize};

use crate::{Basis, CallRecord, CallStatus, ConversationRecord, Distribution, Totals, TripRecord, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    ToolCalls,
    RoundTrips,
    InputTokens,
    OutputTokens,
    CostUsd,
    Seconds,
    CacheReadTokens,
    CacheWriteTokens,
    PeakContextTokens,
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

impl Metric {
    pub const ALL: [Self; 9] = [
        Self::ToolCalls,
        Self::RoundTrips,
        Self::InputTokens,
        Self::OutputTokens,
        Self::CostUsd,
        Self::Seconds,
        Self::CacheReadTokens,
        Self::CacheWriteTokens,
        Self::PeakContextTokens,
    ];
    /// The columns of a summary table.
    pub const MAIN: [Self; 6] = [
        Self::ToolCalls,
        Self::RoundTrips,
        Self::InputTokens,
        Self::OutputTokens,
        Self::CostUsd,
        Self::Seconds,
    ];

    /// Its name in a result file.
    pub fn key(self) -> &'static str {
        self.row().0
    }

    /// Its name for people.
    pub fn label(self) -> &'static str {
        self.row().1
    }

    pub fn dimension(self) -> Dimension {
        self.row().2
    }

    /// The one table of metrics. Every heading, axis and number format follows from it.
    fn row(self) -> (&'static str, &'static str, Dimension) {
        match self {
            Self::ToolCalls => ("tool_calls", "tool calls", Dimension::Count),
            Self::RoundTrips => ("round_trips", "trips", Dimension::Count),
            Self::InputTokens => ("input_tokens", "input tokens", Dimension::Tokens),
            Self::OutputTokens => ("output_tokens", "output tokens", Dimension::Tokens),
            Self::CostUsd => ("cost_usd", "cost", Dimension::Dollars),
            Self::Seconds => ("seconds", "seconds", Dimension::Seconds),
            Self::CacheReadTokens => ("cache_read_tokens", "cache reads", Dimension::Tokens),
            Self::CacheWriteTokens => ("cache_write_tokens", "cache writes", Dimension::Tokens),
            Self::PeakContextTokens => ("peak_context_tokens", "peak context", Dimension::Tokens),
        }
    }

    /// Its value for one conversation; `None` only for the cost of one with an unpriced trip.
    pub fn of(self, record: &ConversationRecord) -> Option<f64> {
        Totals::of(record).get(self)
    }

    /// The weakest basis among the terms of [`Metric::of`].
    pub fn basis_of(self, record: &ConversationRecord) -> Basis {
        Totals::of(record).basis(self)
    }
}

impl ConversationRecord {
    /// The tool calls that count: all but those the budget dropped.
    pub fn calls(&self) -> impl Iterator<Item = &CallRecord> {
        self.trips.iter().flat_map(TripRecord::counted_calls)
    }
}

impl TripRecord {
    pub(crate) fn counted_calls(&self) -> impl Iterator<Item = &CallRecord> {
        self.calls.iter().filter(|call| call.status != CallStatus::Dropped)
    }
}

/// One value of each metric for each conversation, whatever its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PerConversation {
    pub tool_calls: Distribution,
    pub round_trips: Distribution,
    pub input_tokens: Distribution,
    pub output_tokens: Distribution,
    pub cost_usd: Distribution,
    pub seconds: Distribution,
    pub cache_read_tokens: Distribution,
    pub cache_write_tokens: Distribution,
    pub peak_context_tokens: Distribution,
}

impl Default for PerConversation {
    fn default() -> Self {
        let count = || Distribution::new(Unit::Count);
        Self {
            tool_calls: count(),
            round_trips: count(),
            input_tokens: count(),
            output_tokens: count(),
            cost_usd: Distribution::new(Unit::NanoUsd),
            seconds: Distribution::new(Unit::Microseconds),
            cache_read_tokens: count(),
            cache_write_tokens: count(),
            peak_context_tokens: count(),
        }
    }
}

/// The field that holds a metric, borrowed as `&` or `&mut`.
macro_rules! field {
    ($all:expr, $metric:expr, $($borrow:tt)+) => {
        match $metric {
            Metric::ToolCalls => $($borrow)+ $all.tool_calls,
            Metric::RoundTrips => $($borrow)+ $all.round_trips,
            Metric::InputTokens => $($borrow)+ $all.input_tokens,
            Metric::OutputTokens => $($borrow)+ $all.output_tokens,
            Metric::CostUsd => $($borrow)+ $all.cost_usd,
            Metric::Seconds => $($borrow)+ $all.seconds,
            Metric::CacheReadTokens => $($borrow)+ $all.cache_read_tokens,
            Metric::CacheWriteTokens => $($borrow)+ $all.cache_write_tokens,
            Metric::PeakContextTokens => $($borrow)+ $all.peak_context_tokens,
        }
    };
}

impl PerConversation {
    pub fn get(&self, metric: Metric) -> &Distribution {
        field!(self, metric, &)
    }

    pub(crate) fn count(&mut self, totals: &Totals) {
        for metric in Metric::ALL {
            let (distribution, basis) = (field!(self, metric, &mut), totals.basis(metric));
            match totals.get(metric) {
                Some(value) => distribution.record(value, basis),
                None => distribution.record_unknown(basis),
            }
        }
    }

    /// From runs of the same conversations, each with its probability.
    pub(crate) fn expected(chances: &[(&Self, f64)]) -> Self {
        let mut expected = Self::default();
        for metric in Metric::ALL {
            let runs = chances.iter().map(|(run, chance)| (run.get(metric), *chance));
            field!(expected, metric, &mut).merge_by_chance(runs);
        }
        expected
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for metric in Metric::ALL {
            field!(self, metric, &mut).merge(other.get(metric));
        }
    }
}
