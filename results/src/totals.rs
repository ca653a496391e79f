//! One conversation's metrics, added up a trip at a time.

use crate::{Basis, ConversationRecord, Metric, TripRecord};

/// For a caller that runs too many conversations at once to keep their trips.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    values: [f64; Metric::ALL.len()],
    bases: [Basis; Metric::ALL.len()],
    unpriced: bool,
}

impl Totals {
    pub(crate) fn of(record: &ConversationRecord) -> Self {
        let mut totals = Self::default();
        record.trips.iter().for_each(|trip| totals.add(trip));
        let (seconds, basis) = match record.gave_up_at {
            Some(at) => (at.max(totals.values[Metric::Seconds as usize]), record.shape_basis),
            None => (totals.values[Metric::Seconds as usize], Basis::Recorded),
        };
        totals.close(record.shape_basis, seconds, basis);
        totals
    }

    pub fn add(&mut self, trip: &TripRecord) {
        let TripRecord { tokens, basis, .. } = trip;
        // A modelled cache shows in the basis of the cost.
        let cache_basis = basis.input.max(basis.cost);
        self.unpriced |= trip.cost_usd.is_none();
        self.sum(Metric::ToolCalls, trip.counted_calls().count() as f64, Basis::Recorded);
        self.sum(Metric::RoundTrips, 1.0, Basis::Recorded);
        self.sum(Metric::InputTokens, tokens.input as f64, basis.input);
        self.sum(Metric::OutputTokens, tokens.output as f64, basis.output);
        self.sum(Metric::CostUsd, trip.cost_usd.unwrap_or(0.0), basis.cost);
        self.sum(Metric::CacheReadTokens, tokens.cache_read as f64, cache_basis);
        self.sum(Metric::CacheWriteTokens, tokens.cache_write as f64, cache_basis);
        self.peak(Metric::Seconds, trip.done_at.max(trip.tools_done_at), basis.seconds);
        let context = tokens.input as f64 + tokens.output as f64;
        self.peak(Metric::PeakContextTokens, context, basis.input.max(basis.output));
    }

    /// Call this after the last trip, with the basis of the counts of calls and trips, the seconds
    /// that the whole took, and the basis of any time that its trips do not account for.
    pub fn close(&mut self, shape_basis: Basis, seconds: f64, seconds_basis: Basis) {
        if self.values[Metric::RoundTrips as usize] == 0.0 {
            self.bases.fill(shape_basis);
        }
        self.sum(Metric::ToolCalls, 0.0, shape_basis);
        self.sum(Metric::RoundTrips, 0.0, shape_basis);
        self.values[Metric::Seconds as usize] = 0.0;
        self.sum(Metric::Seconds, seconds, seconds_basis);
    }

    /// `None` only for the cost, once a trip is unpriced.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        (metric != Metric::CostUsd || !self.unpriced).then_some(self.values[metric as usize])
    }

    /// The weakest basis among the metric's terms.
    pub fn basis(&self, metric: Metric) -> Basis {
        self.bases[metric as usize]
    }

    fn sum(&mut self, metric: Metric, value: f64, basis: Basis) {
        self.values[metric as usize] += value;
        self.bases[metric as usize] = self.basis(metric).max(basis);
    }

    fn peak(&mut self, metric: Metric, value: f64, basis: Basis) {
        self.values[metric as usize] = self.values[metric as usize].max(value);
        self.bases[metric as usize] = self.basis(metric).max(basis);
    }
}
