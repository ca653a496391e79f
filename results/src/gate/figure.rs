//! The figures that a limit can name.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::{Dimension, Distribution, Metric, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    Metric(Metric),
    /// The share of conversations that completed.
    CompletionRate,
    /// The share of input tokens that were read from the cache.
    CacheHitRate,
    SteadyCacheHitRate,
    /// The least that any conversation left of its budget.
    Headroom,
    /// The user's command's own time for a conversation, one value a repeat.
    OwnSeconds,
    /// The user's command's peak memory, one value a repeat.
    PeakMemoryBytes,
}

impl Measure {
    pub const INPUT: Self = Self::Metric(Metric::InputTokens);
    pub const COST: Self = Self::Metric(Metric::CostUsd);
    pub const SECONDS: Self = Self::Metric(Metric::Seconds);
    pub const CACHE_READS: Self = Self::Metric(Metric::CacheReadTokens);
    pub const STEADY_COST: Self = Self::Metric(Metric::SteadyCostUsd);
    pub const STEADY_CACHE_READS: Self = Self::Metric(Metric::SteadyCacheReadTokens);
    /// Each measure that depends on the cache, and the same in steady traffic.
    pub const BILLED_AND_STEADY: [(Self, Self); 4] = [
        (Self::COST, Self::STEADY_COST),
        (Self::CACHE_READS, Self::STEADY_CACHE_READS),
        (Self::Metric(Metric::CacheWriteTokens), Self::Metric(Metric::SteadyCacheWriteTokens)),
        (Self::CacheHitRate, Self::SteadyCacheHitRate),
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        let others = [
            Self::CompletionRate,
            Self::CacheHitRate,
            Self::SteadyCacheHitRate,
            Self::Headroom,
            Self::OwnSeconds,
            Self::PeakMemoryBytes,
        ];
        Metric::ALL.into_iter().map(Self::Metric).chain(others)
    }

    /// Those that a table shows when no limit asks for more.
    pub fn main() -> impl Iterator<Item = Self> {
        Metric::MAIN.into_iter().map(Self::Metric).chain([
            Self::STEADY_COST,
            Self::CacheHitRate,
            Self::CompletionRate,
            Self::Headroom,
        ])
    }

    pub fn key(self) -> &'static str {
        self.names().0
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Metric(metric) => (metric.key(), metric.label()),
            Self::CompletionRate => ("completion_rate", "completion rate"),
            Self::CacheHitRate => ("cache_hit_rate", "cache hit rate"),
            Self::SteadyCacheHitRate => ("steady_cache_hit_rate", "steady cache hit rate"),
            Self::Headroom => ("headroom", "headroom"),
            Self::OwnSeconds => ("own_seconds", "own seconds"),
            Self::PeakMemoryBytes => ("peak_memory_bytes", "peak memory"),
        }
    }

    pub fn dimension(self) -> Dimension {
        match self {
            Self::Metric(metric) => metric.dimension(),
            Self::CompletionRate | Self::CacheHitRate | Self::SteadyCacheHitRate => Dimension::Share,
            Self::Headroom => Dimension::Count,
            Self::OwnSeconds => Dimension::Seconds,
            Self::PeakMemoryBytes => Dimension::Bytes,
        }
    }

    pub fn unit(self) -> Unit {
        self.dimension().unit()
    }

    /// Measured on the machine that ran the user's command.
    pub fn is_wall_clock(self) -> bool {
        matches!(self, Self::OwnSeconds | Self::PeakMemoryBytes)
    }

    pub fn is_rate(self) -> bool {
        self.dimension() == Dimension::Share
    }

    pub fn lower_is_worse(self) -> bool {
        self.is_rate() || matches!(self.as_billed(), Self::Headroom | Self::CACHE_READS)
    }

    pub fn has_statistics(self) -> bool {
        !self.is_rate() && self != Self::Headroom
    }

    /// The same in steady traffic; `None` if it does not depend on the cache.
    pub fn steady(self) -> Option<Self> {
        Self::BILLED_AND_STEADY.into_iter().find(|pair| pair.0 == self || pair.1 == self).map(|pair| pair.1)
    }

    pub fn as_billed(self) -> Self {
        Self::BILLED_AND_STEADY.into_iter().find(|pair| pair.1 == self).map_or(self, |pair| pair.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Statistic {
    Mean,
    P50,
    P95,
    P99,
    Max,
}

impl Statistic {
    pub const ALL: [Self; 5] = [Self::Mean, Self::P50, Self::P95, Self::P99, Self::Max];

    pub fn key(self) -> &'static str {
        ["mean", "p50", "p95", "p99", "max"][self as usize]
    }

    /// `None` for the mean.
    pub fn percent(self) -> Option<f64> {
        [None, Some(50.0), Some(95.0), Some(99.0), Some(100.0)][self as usize]
    }

    pub fn of(self, values: &Distribution) -> Option<f64> {
        match self {
            Self::Max => values.max(),
            _ => self.percent().map_or_else(|| values.mean(), |percent| values.percentile(percent)),
        }
    }
}

/// A measure and a statistic of it, written `seconds.p95`. A measure that is one number has only the mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Figure {
    pub measure: Measure,
    pub statistic: Statistic,
}

impl Figure {
    /// Its name for people.
    pub fn label(self) -> String {
        match self.statistic {
            Statistic::Mean => self.measure.names().1.into(),
            statistic => format!("{} ({})", self.measure.names().1, statistic.key()),
        }
    }
}

impl From<Metric> for Measure {
    fn from(metric: Metric) -> Self {
        Self::Metric(metric)
    }
}

impl From<Measure> for Figure {
    fn from(measure: Measure) -> Self {
        Self { measure, statistic: Statistic::Mean }
    }
}

impl FromStr for Figure {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let (name, statistic) =
            text.split_once('.').map_or((&*text, None), |(name, rest)| (name, Some(rest)));
        let measure = Measure::all().find(|measure| measure.key() == name).ok_or_else(|| unknown(name))?;
        let Some(statistic) = statistic else { return Ok(measure.into()) };
        if !measure.has_statistics() {
            return Err(format!("`{name}` is one number for a variant; leave out `.{statistic}`"));
        }
        let known = Statistic::ALL.into_iter().find(|known| known.key() == statistic);
        known.map(|statistic| Self { measure, statistic }).ok_or_else(|| {
            format!(
                "unknown statistic `{statistic}`; write one of {}",
                Statistic::ALL.map(Statistic::key).join(", ")
            )
        })
    }
}

fn unknown(name: &str) -> String {
    if Statistic::ALL.map(Statistic::key).contains(&name) {
        return format!("`{name}` is a statistic; put a metric before it, as in seconds.{name}");
    }
    let likeness = |measure: &Measure| {
        let (key, label) = measure.names();
        strsim::jaro_winkler(name, key).max(strsim::jaro_winkler(name, label))
    };
    let nearest = Measure::all().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).map_or("", Measure::key);
    let all: Vec<&str> = Measure::all().map(Measure::key).collect();
    format!("unknown metric `{name}`; did you mean `{nearest}`? The metrics are {}", all.join(", "))
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.statistic {
            Statistic::Mean => out.write_str(self.measure.key()),
            statistic => write!(out, "{}.{}", self.measure.key(), statistic.key()),
        }
    }
}

impl Serialize for Figure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
