//! A mergeable summary of many values: an exact sum and a histogram.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};
use serde_json::Number;

use crate::Basis;

/// Up to this many distinct values are kept as they are.
const EXACT_VALUES: usize = 1000;
/// Beyond that, a percentile is at most 0.1% too high.
const SIGNIFICANT_DIGITS: u8 = 3;
/// The top of the HDR range. No real figure comes near it.
const LARGEST_VALUE: u64 = 1 << 60;
/// Where values come with a probability, each whole value is stored as this many parts.
const PARTS_BY_CHANCE: u64 = 10_000;

/// The whole number in which values are stored, so that sums do not depend on their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Count,
    /// Recorded and read in US dollars.
    NanoUsd,
    /// Recorded and read in seconds.
    Microseconds,
}

impl Unit {
    fn steps_in_one(self) -> f64 {
        match self {
            Self::Count => 1.0,
            Self::NanoUsd => 1e9,
            Self::Microseconds => 1e6,
        }
    }

    pub fn to_steps(self, value: f64) -> u64 {
        ((value * self.steps_in_one()).round() as u64).min(LARGEST_VALUE)
    }

    pub fn to_value(self, steps: u64) -> f64 {
        steps as f64 / self.steps_in_one()
    }
}

/// The same values give the same distribution, in whatever order they are recorded or merged.
///
/// Every statistic is `None` when there are no values, or when any of them is unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Distribution {
    unit: Unit,
    basis: Basis,
    /// This and the values are in parts, of which `parts` make one.
    count: u64,
    parts: u64,
    /// `None` once a value is unknown.
    values: Option<Values>,
}

impl Distribution {
    pub fn new(unit: Unit) -> Self {
        Self { unit, basis: Basis::default(), count: 0, parts: 1, values: Some(Values::default()) }
    }

    /// Adds a count, dollars or seconds, as the unit says.
    pub fn record(&mut self, value: f64, basis: Basis) {
        self.count += self.parts;
        self.basis = self.basis.max(basis);
        if let Some(values) = &mut self.values {
            let steps = self.unit.to_steps(value);
            values.sum = values.sum.saturating_add(steps.saturating_mul(self.parts));
            values.max = values.max.max(steps);
            values.buckets.add(steps, self.parts);
        }
    }

    pub(crate) fn record_unknown(&mut self, basis: Basis) {
        self.values = None;
        self.record(0.0, basis);
    }

    /// Values in another unit cannot be added, so they make the statistics unknown.
    pub fn merge(&mut self, other: &Self) {
        if self.parts < other.parts {
            let whole = std::mem::replace(self, Self { parts: other.parts, ..Self::new(self.unit) });
            self.merge(&whole);
        }
        self.add_times(other, self.parts / other.parts);
    }

    /// Fills an empty distribution with alternatives whose probabilities add up to 1.
    pub(crate) fn merge_by_chance<'a>(&mut self, alternatives: impl Iterator<Item = (&'a Self, f64)>) {
        self.parts = PARTS_BY_CHANCE;
        // Rounding the running total keeps the sum of the parts exact.
        let (mut reached, mut given) = (0.0, 0);
        for (alternative, chance) in alternatives {
            reached += chance;
            let due = (reached * PARTS_BY_CHANCE as f64).round() as u64;
            if due > given {
                self.add_times(alternative, due - given);
            }
            given = due;
        }
    }

    fn add_times(&mut self, other: &Self, times: u64) {
        self.count = self.count.saturating_add(other.count.saturating_mul(times));
        self.basis = self.basis.max(other.basis);
        match (&mut self.values, &other.values) {
            (Some(ours), Some(theirs)) if self.unit == other.unit => ours.merge(theirs, times),
            _ => self.values = None,
        }
    }

    pub fn count(&self) -> u64 {
        self.count / self.parts
    }

    /// The weakest basis of any value.
    pub fn basis(&self) -> Basis {
        self.basis
    }

    pub fn sum(&self) -> Option<f64> {
        Some(self.unit.to_value(self.known()?.sum) / self.parts as f64)
    }

    pub fn mean(&self) -> Option<f64> {
        Some(self.known()?.sum as f64 / self.count as f64 / self.unit.steps_in_one())
    }

    pub fn max(&self) -> Option<f64> {
        Some(self.unit.to_value(self.known()?.max))
    }

    /// The smallest value that `percent` (0 to 100) of the values do not exceed.
    pub fn percentile(&self, percent: f64) -> Option<f64> {
        // In whole numbers: in floating point, 0.07 × 100 would round up to rank 8.
        let rank = ((percent * 1e4).round() as u128 * u128::from(self.count)).div_ceil(1_000_000);
        let mut seen = 0;
        let reached = self.histogram().into_iter().find(|&(_, count)| {
            seen += u128::from(count);
            seen >= rank
        });
        reached.map(|(value, _)| value)
    }

    /// Each value, or the top of its bucket, with how often it occurred; smallest first.
    pub fn histogram(&self) -> Vec<(f64, u64)> {
        let pairs = self.known().map(Values::pairs).unwrap_or_default();
        pairs.into_iter().map(|(steps, count)| (self.unit.to_value(steps), count)).collect()
    }

    fn known(&self) -> Option<&Values> {
        self.values.as_ref().filter(|_| self.count > 0)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Values {
    sum: u64,
    max: u64,
    buckets: Buckets,
}

impl Values {
    fn merge(&mut self, other: &Self, times: u64) {
        self.sum = self.sum.saturating_add(other.sum.saturating_mul(times));
        self.max = self.max.max(other.max);
        if matches!(other.buckets, Buckets::Hdr(_)) {
            self.buckets.coarsen();
        }
        for (steps, count) in other.pairs() {
            self.buckets.add(steps, count.saturating_mul(times));
        }
    }

    fn pairs(&self) -> Vec<(u64, u64)> {
        match &self.buckets {
            Buckets::Exact(pairs) => pairs.clone(),
            Buckets::Hdr(hdr) => hdr
                .iter_recorded()
                .map(|bucket| (bucket.value_iterated_to().min(self.max), bucket.count_at_value()))
                .collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Buckets {
    /// Sorted by value.
    Exact(Vec<(u64, u64)>),
    Hdr(Box<Histogram<u64>>),
}

impl Default for Buckets {
    fn default() -> Self {
        Self::Exact(Vec::new())
    }
}

impl Buckets {
    fn add(&mut self, steps: u64, count: u64) {
        match self {
            Self::Hdr(hdr) => hdr.record_n(steps, count).expect("the histogram grows to any stored value"),
            Self::Exact(pairs) => match pairs.binary_search_by_key(&steps, |pair| pair.0) {
                Ok(at) => pairs[at].1 = pairs[at].1.saturating_add(count),
                Err(at) if pairs.len() < EXACT_VALUES => pairs.insert(at, (steps, count)),
                Err(_) => {
                    self.coarsen();
                    self.add(steps, count);
                }
            },
        }
    }

    fn coarsen(&mut self) {
        if let Self::Exact(pairs) = self {
            let pairs = std::mem::take(pairs);
            *self = Self::Hdr(Box::new(Histogram::new(SIGNIFICANT_DIGITS).expect("0 to 5 digits are valid")));
            for (steps, count) in pairs {
                self.add(steps, count);
            }
        }
    }
}

/// The form in a result file. The mean and percentiles are for readers; they are computed again on loading.
#[derive(Serialize, Deserialize)]
struct Stored {
    mean: Option<f64>,
    p50: Option<Number>,
    p95: Option<Number>,
    p99: Option<Number>,
    max: Option<Number>,
    basis: Basis,
    count: u64,
    /// `count`, `sum` and `histogram` are in parts of a value, weighted by probability.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    by_chance: bool,
    unit: Unit,
    sum: Option<u64>,
    exact: bool,
    /// `value:count` pairs in one string, which keeps an indented file short.
    histogram: String,
}

impl From<Distribution> for Stored {
    fn from(distribution: Distribution) -> Self {
        let Distribution { unit, basis, count, parts, ref values } = distribution;
        let number = |value: Option<f64>| match unit {
            Unit::Count => value.map(|whole| Number::from(whole as u64)),
            _ => value.and_then(Number::from_f64),
        };
        let pairs = values.iter().flat_map(Values::pairs);
        Self {
            mean: distribution.mean(),
            p50: number(distribution.percentile(50.0)),
            p95: number(distribution.percentile(95.0)),
            p99: number(distribution.percentile(99.0)),
            max: number(distribution.max()),
            basis,
            count,
            by_chance: parts > 1,
            unit,
            sum: values.as_ref().map(|values| values.sum),
            exact: !matches!(values, Some(Values { buckets: Buckets::Hdr(_), .. })),
            histogram: pairs.map(|(steps, count)| format!("{steps}:{count}")).collect::<Vec<_>>().join(" "),
        }
    }
}

impl TryFrom<Stored> for Distribution {
    type Error = String;

    fn try_from(stored: Stored) -> Result<Self, String> {
        let values = stored.sum.map(|sum| stored.values(sum)).transpose()?;
        let parts = if stored.by_chance { PARTS_BY_CHANCE } else { 1 };
        Ok(Self { unit: stored.unit, basis: stored.basis, count: stored.count, parts, values })
    }
}

impl Stored {
    fn values(&self, sum: u64) -> Result<Values, String> {
        let mut values = Values { sum, ..Values::default() };
        if !self.exact {
            values.buckets.coarsen();
        }
        let mut total = 0;
        for entry in self.histogram.split_whitespace() {
            let (steps, count) = parse_pair(entry)
                .ok_or_else(|| format!("the histogram entry {entry:?} is not VALUE:COUNT"))?;
            values.buckets.add(steps, count);
            values.max = values.max.max(steps);
            total += u128::from(count);
        }
        if total != u128::from(self.count) {
            return Err(format!("the histogram holds {total} values, but `count` is {}", self.count));
        }
        Ok(values)
    }
}

fn parse_pair(entry: &str) -> Option<(u64, u64)> {
    let (steps, count) = entry.split_once(':')?;
    Some((steps.parse().ok()?, count.parse().ok()?))
        .filter(|&(steps, count)| steps <= LARGEST_VALUE && count > 0)
}
