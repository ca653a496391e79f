//! The sums that a whole run and each of its periods have in common.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Basis, Distribution, QuotaLimit, Spend, Unit};

/// Every request counts, each retry included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requests {
    pub sent: u64,
    pub retries: u64,
    /// Turned away with a 429.
    pub throttled: u64,
    /// Failed in any other way.
    pub failed: u64,
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub output_tokens: u64,
    /// Those that read from the cache.
    pub cache_hits: u64,
    /// Of those that have a price.
    pub nano_usd: u64,
    pub unpriced: u64,
}

impl Requests {
    /// Sets the tokens and cost of one request.
    pub fn bill(&mut self, Spend { tokens, cost_usd }: Spend) {
        self.input_tokens = tokens.input;
        self.cache_read_tokens = tokens.cache_read;
        self.output_tokens = tokens.output;
        self.cache_hits = (tokens.cache_read > 0).into();
        self.nano_usd = Unit::NanoUsd.to_steps(cost_usd.unwrap_or(0.0));
        self.unpriced = cost_usd.is_none().into();
    }

    pub fn merge(&mut self, other: &Self) {
        add!(self, other: sent, retries, throttled, failed, input_tokens, cache_read_tokens, output_tokens);
        add!(self, other: cache_hits, nano_usd, unpriced);
    }

    /// `None` when any request has no price.
    pub fn cost_usd(&self) -> Option<f64> {
        (self.unpriced == 0).then(|| Unit::NanoUsd.to_value(self.nano_usd))
    }

    /// The share of input tokens that was read from the cache.
    pub fn cached_share(&self) -> Option<f64> {
        (self.input_tokens > 0).then(|| self.cache_read_tokens as f64 / self.input_tokens as f64)
    }
}

/// The time that a conversation loses, by what it waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waits<T> {
    /// In the queue for one of the agent's workers.
    pub worker: T,
    /// In the provider's queue for a slot. A client cannot see this, so a live run shows none.
    pub slot: T,
    /// On requests that got a 429, and the back-off after them.
    pub throttle: T,
    /// On requests that failed otherwise, and the back-off after them.
    pub retry: T,
}

impl<T> Waits<T> {
    pub const LABELS: [&'static str; 4] = ["worker queue", "slot queue", "throttle", "retry"];

    pub fn all(&self) -> [&T; 4] {
        [&self.worker, &self.slot, &self.throttle, &self.retry]
    }

    /// Each of ours with the same of `other`.
    pub(super) fn beside<'a, U>(
        &'a mut self,
        other: &'a Waits<U>,
    ) -> impl Iterator<Item = (&'a mut T, &'a U)> {
        [&mut self.worker, &mut self.slot, &mut self.throttle, &mut self.retry].into_iter().zip(other.all())
    }
}

/// How long one trip took, from when its first request was due.
pub struct TripTimes {
    pub whole: Duration,
    /// `None` unless it was streamed.
    pub first_token: Option<Duration>,
    pub per_output_token: Option<Duration>,
    pub basis: Basis,
}

/// Seconds, of the conversations and trips that were served.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latencies {
    /// From when it was due, without the user's thinking.
    pub conversation: Distribution,
    /// With its retries.
    pub trip: Distribution,
    /// Of streamed trips, with their retries.
    pub first_token: Distribution,
    /// Of streamed trips, after the first token.
    pub per_output_token: Distribution,
}

pub(super) fn times() -> Distribution {
    Distribution::new(Unit::Microseconds)
}

impl Default for Latencies {
    fn default() -> Self {
        Self { conversation: times(), trip: times(), first_token: times(), per_output_token: times() }
    }
}

impl Latencies {
    pub const LABELS: [&'static str; 4] = ["conversation", "trip", "first token", "per output token"];

    pub fn all(&self) -> [&Distribution; 4] {
        [&self.conversation, &self.trip, &self.first_token, &self.per_output_token]
    }

    /// `seconds` says how finely a time is kept.
    pub fn count_trip(&mut self, times: &TripTimes, seconds: fn(&Duration) -> f64) {
        let ours = [&mut self.trip, &mut self.first_token, &mut self.per_output_token];
        for (ours, time) in
            ours.into_iter().zip([Some(times.whole), times.first_token, times.per_output_token])
        {
            if let Some(time) = time {
                ours.record(seconds(&time), times.basis);
            }
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let ours =
            [&mut self.conversation, &mut self.trip, &mut self.first_token, &mut self.per_output_token];
        ours.into_iter().zip(other.all()).for_each(|(ours, theirs)| ours.merge(theirs));
    }
}

/// What was taken from one of a model's quotas.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuotaUse {
    pub model: String,
    pub limit: QuotaLimit,
    /// The whole limit, other traffic's share included.
    pub capacity: u64,
    pub charged: u64,
}

impl QuotaUse {
    /// Adds to a list that is sorted by model and limit.
    pub fn charge(uses: &mut Vec<Self>, model: &str, limit: QuotaLimit, capacity: u64, charged: u64) {
        match uses.binary_search_by(|it| (it.model.as_str(), it.limit).cmp(&(model, limit))) {
            Ok(at) => uses[at].charged = uses[at].charged.saturating_add(charged),
            Err(at) => uses.insert(at, Self { model: model.to_owned(), limit, capacity, charged }),
        }
    }

    pub(super) fn merge(ours: &mut Vec<Self>, theirs: &[Self]) {
        theirs.iter().for_each(|it| Self::charge(ours, &it.model, it.limit, it.capacity, it.charged));
    }

    /// As a share of what refills in `seconds`. A bucket starts full, so this can pass 1.
    pub fn share(&self, seconds: f64) -> f64 {
        self.charged as f64 / (self.capacity as f64 * seconds / self.limit.window().as_secs_f64())
    }
}

pub(super) fn micros(time: Duration) -> u64 {
    u64::try_from(time.as_micros()).unwrap_or(u64::MAX)
}
