//! A run's figures over time, in a bounded number of periods.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::parts::{Latencies, QuotaUse, Requests, TripTimes, Waits, micros};
use crate::{Basis, Outcome, Unit};

const MOST_PERIODS: u64 = 64;
const SHORTEST_PERIOD_MICROS: u64 = 250_000;

/// Periods of equal length from the start of the run, warm-up included. When a run outgrows them,
/// neighbours are joined, so the length depends only on when the run ends and shards merge exactly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    #[serde(deserialize_with = "period_length")]
    period_microseconds: u64,
    periods: Vec<Period>,
}

fn period_length<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let micros = u64::deserialize(deserializer)?;
    match (micros / SHORTEST_PERIOD_MICROS).is_power_of_two() && micros.is_multiple_of(SHORTEST_PERIOD_MICROS)
    {
        true => Ok(micros),
        false => Err(serde::de::Error::custom("`period_microseconds` is not 250000 times a power of two")),
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Period {
    /// Conversations that were due in it.
    pub arrived: u64,
    /// Conversations that ended in it with every trip served.
    pub served: u64,
    pub good: u64,
    /// Conversations that ended in it unserved.
    pub unserved: u64,
    /// The time that conversations spent in it, from when they were due.
    pub in_flight_microseconds: u64,
    /// What the priced conversations that failed or exhausted their budget in it had cost.
    pub wasted_nano_usd: u64,
    /// Sent in it.
    pub requests: Requests,
    /// Of the conversations and trips that were due in it, each time rounded by up to 1.6%.
    pub latency: Latencies,
    /// Of the conversations that were due in it.
    pub waiting_microseconds: Waits<u64>,
    pub quota: Vec<QuotaUse>,
}

impl Default for Timeline {
    fn default() -> Self {
        Self { period_microseconds: SHORTEST_PERIOD_MICROS, periods: Vec::new() }
    }
}

impl Timeline {
    pub fn periods(&self) -> &[Period] {
        &self.periods
    }

    pub fn period_seconds(&self) -> f64 {
        self.period_microseconds as f64 / 1e6
    }

    /// The period that holds a time since the run began.
    pub fn at(&mut self, time: Duration) -> &mut Period {
        while micros(time) / self.period_microseconds >= MOST_PERIODS {
            self.join_neighbours();
        }
        self.period((micros(time) / self.period_microseconds) as usize)
    }

    /// Counts a conversation as in flight for a time.
    pub fn occupy(&mut self, time: Range<Duration>) {
        self.at(time.end);
        let (start, end, length) = (micros(time.start), micros(time.end), self.period_microseconds);
        for index in start / length..=end / length {
            let overlap = end.min((index + 1).saturating_mul(length)) - start.max(index * length);
            let total = &mut self.periods[index as usize].in_flight_microseconds;
            *total = total.saturating_add(overlap);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        while self.period_microseconds < other.period_microseconds {
            self.join_neighbours();
        }
        let in_one = self.period_microseconds / other.period_microseconds;
        for (index, theirs) in (0..).zip(&other.periods) {
            self.period((index / in_one) as usize).merge(theirs);
        }
    }

    fn period(&mut self, index: usize) -> &mut Period {
        if self.periods.len() <= index {
            self.periods.resize_with(index + 1, Period::default);
        }
        &mut self.periods[index]
    }

    fn join_neighbours(&mut self) {
        let longer = Self { period_microseconds: 2 * self.period_microseconds, periods: Vec::new() };
        let shorter = std::mem::replace(self, longer);
        self.merge(&shorter);
    }
}

impl Period {
    pub fn count_trip(&mut self, times: &TripTimes) {
        self.latency.count_trip(times, coarse_seconds);
    }

    /// `latency` is `None` for a conversation that was not served.
    pub fn count_arrival(&mut self, latency: Option<(Duration, Basis)>, waits: &Waits<Duration>) {
        self.arrived += 1;
        if let Some((latency, basis)) = latency {
            self.latency.conversation.record(coarse_seconds(&latency), basis);
        }
        for (total, wait) in self.waiting_microseconds.beside(waits) {
            *total = total.saturating_add(micros(*wait));
        }
    }

    pub fn count_ending(&mut self, served: bool, good: bool, outcome: Outcome, cost_usd: Option<f64>) {
        *(if served { &mut self.served } else { &mut self.unserved }) += 1;
        self.good += u64::from(good);
        if outcome.is_wasted() {
            let cost = Unit::NanoUsd.to_steps(cost_usd.unwrap_or(0.0));
            self.wasted_nano_usd = self.wasted_nano_usd.saturating_add(cost);
        }
    }

    fn merge(&mut self, other: &Self) {
        add!(self, other: arrived, served, good, unserved, in_flight_microseconds, wasted_nano_usd);
        add!(self.waiting_microseconds, other.waiting_microseconds: worker, slot, throttle, retry);
        self.requests.merge(&other.requests);
        self.latency.merge(&other.latency);
        QuotaUse::merge(&mut self.quota, &other.quota);
    }
}

/// Rounded to six binary digits, which keeps a period's histograms short.
fn coarse_seconds(time: &Duration) -> f64 {
    const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - 6;
    let bits = time.as_secs_f64().to_bits() + (1 << (DROPPED_BITS - 1));
    f64::from_bits(bits >> DROPPED_BITS << DROPPED_BITS)
}
