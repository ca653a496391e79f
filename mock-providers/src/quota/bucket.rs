//! One rate limit, as a bucket that refills steadily.
//!
//! A refused request waits (used + requested − limit) ÷ limit × window. That matches the real 429 messages in
//! `tests/providers/quotas.rs` to the millisecond.

use std::time::Duration;

use toolfare_wire::QuotaState;

use super::Limit;
use crate::latency::span;

/// Absorbs rounding, so that a client that waits as long as it was told is admitted.
const SLACK_SECONDS: f64 = 1e-8;

/// A bucket just after a call, as rate-limit headers show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BucketState {
    pub limit: Limit,
    /// The whole limit, other traffic's share included.
    pub capacity: u64,
    /// What this call took.
    pub charged: u64,
    pub remaining: u64,
    /// Until it is full again.
    pub reset: Duration,
}

impl BucketState {
    /// For [`toolfare_wire::Protocol::quota_headers`]. Of buckets that share a header, the emptier shows.
    pub fn for_headers(buckets: &[Self]) -> Vec<QuotaState> {
        let states = buckets.iter().map(|&Self { limit, capacity, remaining, reset, .. }| QuotaState {
            quota: limit.on_the_wire(),
            limit: capacity,
            remaining,
            until_full: reset,
        });
        let mut states: Vec<QuotaState> = states.collect();
        states.sort_by_key(|state| (state.quota as u8, state.remaining));
        states.dedup_by_key(|state| state.quota);
        states
    }
}

pub(super) struct Bucket {
    pub limit: Limit,
    pub capacity: u64,
    /// What other traffic leaves of the capacity, and so of the refill.
    ours: f64,
    /// Our refill, each second.
    rate: f64,
    used: f64,
    as_of: Duration,
}

impl Bucket {
    pub(super) fn new(limit: Limit, capacity: u64, other_traffic: f64) -> Self {
        let ours = capacity as f64 * (1.0 - other_traffic);
        Self {
            limit,
            capacity,
            ours,
            rate: ours / limit.window().as_secs_f64(),
            used: 0.0,
            as_of: Duration::ZERO,
        }
    }

    /// Calls from several threads may be a little out of order; time never runs backwards here.
    pub(super) fn refill(&mut self, now: Duration) {
        self.used = (self.used - now.saturating_sub(self.as_of).as_secs_f64() * self.rate).max(0.0);
        self.as_of = self.as_of.max(now);
    }

    /// How long until `amount` fits; `None` if it fits now.
    pub(super) fn wait_for(&self, amount: u64) -> Option<Duration> {
        // Other traffic comes and goes, so what fits the whole limit passes once our share is full.
        let seconds = (self.used + (amount as f64).min(self.ours) - self.ours) / self.rate;
        (seconds > SLACK_SECONDS).then(|| span(seconds))
    }

    pub(super) fn take(&mut self, amount: u64) {
        self.used += amount as f64;
    }

    /// As the provider sees it, other traffic included.
    pub(super) fn used(&self) -> u64 {
        (self.used + self.capacity as f64 - self.ours).round() as u64
    }

    pub(super) fn state(&self, charged: u64) -> BucketState {
        let remaining = (self.ours - self.used + SLACK_SECONDS * self.rate) as u64;
        BucketState {
            limit: self.limit,
            capacity: self.capacity,
            charged,
            remaining,
            reset: span(self.used / self.rate),
        }
    }
}
