//! The figures of a server that may run for ever.

use std::sync::Arc;
use std::time::Duration;

use toolfare_fixtures::Trip;
use toolfare_mock_providers::Call;
use toolfare_results::{Basis, ConversationRecord, Outcome, TripRecord, VariantResult};

use super::copies::{Copies, Key};
use super::ledger::Book;
use super::observed::Observed;
use super::plan::Plan;
use crate::accounting::record;
use crate::accounting::sources;
use crate::agent::MemoryTools;

/// With more unfinished conversations than this, old ones are counted as they stand.
const MAX_OPEN: usize = 20_000;

/// Counts each conversation as it ends and keeps the first of each trace, so memory stays flat.
pub(super) struct Tally {
    traces: Vec<Counted>,
    open: usize,
    result: VariantResult,
}

struct Counted {
    copies: Copies,
    /// The conversation that is kept in detail.
    first: Option<Key>,
    record: Option<ConversationRecord>,
}

impl Tally {
    pub(super) fn new(plans: Vec<Arc<Plan>>, result: VariantResult) -> Self {
        let counted = |plan| Counted { copies: Copies::new(plan), first: None, record: None };
        Self { traces: plans.into_iter().map(counted).collect(), open: 0, result }
    }

    pub(super) fn finish(mut self) -> VariantResult {
        for mut trace in self.traces {
            while let Some((key, trips)) = trace.copies.take_oldest() {
                trace.count(key, trips, &mut self.result);
            }
            self.result.records.extend(trace.record);
        }
        self.result
    }

    /// With no trace to follow, each request is a conversation.
    fn count_generated(&mut self, call: Call<'_>, observed: &Observed) {
        let trip = TripRecord { turn: 1, ..record::answered_trip(Duration::ZERO, &observed.answer) };
        let mut record = ConversationRecord {
            outcome: if observed.is_broken() { Outcome::Failed } else { Outcome::Completed },
            shape_basis: Basis::Recounted,
            trips: vec![trip],
            ..ConversationRecord::default()
        };
        if !self.result.records.is_empty() {
            return self.result.count(&record);
        }
        let trip = &mut record.trips[0];
        trip.thread = Trip::MAIN_THREAD.into();
        trip.sources =
            sources::split(call.protocol, call.request, trip.tokens.input, &MemoryTools::default());
        self.result.push(ConversationRecord { name: "first request".into(), ..record });
    }
}

impl Book for Tally {
    fn enter(&mut self, call: Call<'_>, mut observed: Observed) {
        let Some(place) = observed.answer.place else { return self.count_generated(call, &observed) };
        let trace = &mut self.traces[place.trace];
        let key = trace.copies.assign(call, &observed);
        if *trace.first.get_or_insert(key) == key && trace.record.is_none() {
            observed.request = Some(call.request.clone());
        }
        self.open -= trace.copies.open();
        trace.copies.add(key, observed);
        let is_crowded = self.open + trace.copies.open() > MAX_OPEN && trace.copies.open() > 1;
        let finished = trace.copies.take_finished(key).map(|trips| (key, trips));
        if let Some((key, trips)) = finished.or_else(|| is_crowded.then(|| trace.copies.take_oldest())?) {
            trace.count(key, trips, &mut self.result);
        }
        self.open += trace.copies.open();
    }
}

impl Counted {
    fn count(&mut self, key: Key, mut trips: Vec<Observed>, result: &mut VariantResult) {
        let record = self.copies.plan.record(&mut trips);
        result.count(&record);
        if self.first == Some(key) {
            self.record.get_or_insert(record);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::super::Host;
    use super::*;
    use crate::scenario::Scenario;

    #[test]
    fn abandoned_conversations_are_counted_without_being_kept() {
        let scenario = Scenario::from_inputs(&["cold-chain".into()]).unwrap();
        let Host { provider, plans, variant, .. } =
            Host::new(&scenario, &scenario.variants[0], false).unwrap();
        let script = plans[0].script.clone();
        let mut tally = Tally::new(plans, variant);
        let mut play = |trip: usize, times: usize| {
            let (protocol, request) = (script.trace.trips[trip].prompt.protocol, &script.steps[trip].request);
            let call = Call { protocol, request, place: None, attempt: 0 };
            let answer = provider.handle(Duration::ZERO, call).unwrap();
            (0..times).for_each(|_| tally.enter(call, Observed::new(Instant::now(), call, &answer, false)));
            assert!(tally.open <= MAX_OPEN);
        };
        play(0, MAX_OPEN + 100);
        (1..script.steps.len()).for_each(|trip| play(trip, 1));
        let result = tally.finish();
        assert_eq!(
            (result.conversations, result.outcomes.get(Outcome::Completed)),
            (MAX_OPEN as u64 + 100, 1)
        );
    }
}
