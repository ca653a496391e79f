//! The figures of a server that may run for ever.

use std::sync::Arc;
use std::time::Duration;

use toolfare_fixtures::{Trace, Trip};
use toolfare_mock_providers::Call;
use toolfare_results::{Basis, ConversationRecord, Outcome, VariantResult};
use toolfare_wire::Text;

use crate::accounting::{self, Account};
use crate::agent::MemoryTools;
use crate::engine::hosted::{Book, Copies, Expected, Key, Observed};
use crate::engine::{Played, TripEvent};

/// With more unfinished conversations than this, old ones are counted as they stand.
const MAX_OPEN: usize = 20_000;

/// Counts each conversation as it ends and keeps the first of each trace, so memory stays flat.
#[derive(Clone)]
pub(super) struct Tally {
    traces: Vec<Counted>,
    open: usize,
    main_thread: Text,
    result: VariantResult,
}

#[derive(Clone)]
struct Counted {
    copies: Copies,
    /// The conversation that is kept in detail.
    first: Option<Key>,
    record: Option<ConversationRecord>,
}

impl Tally {
    pub(super) fn new(all_expected: Vec<Arc<Expected>>, result: VariantResult) -> Self {
        let counted = |expected| Counted { copies: Copies::new(expected), first: None, record: None };
        Self {
            traces: all_expected.into_iter().map(counted).collect(),
            open: 0,
            main_thread: Trip::MAIN_THREAD.into(),
            result,
        }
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
    fn count_generated(&mut self, call: Call<'_>, observed: Observed) {
        let outcome = if observed.is_broken() { Outcome::Failed } else { Outcome::Completed };
        let (trace, memory_tools, ended) =
            (&Trace::default(), &MemoryTools::default(), observed.answer.pace.done);
        let event = TripEvent::new(0, &self.main_thread, call.protocol, observed.answer.into());
        let events = vec![TripEvent { request: Some(call.request), ..event }];
        let ending = ConversationRecord { outcome, shape_basis: Basis::Recounted, ..Default::default() };
        let played = Played { trace, place: 0, memory_tools, due: Duration::ZERO, ended, events, ending };
        if let Some(record) = count(&played, self.result.records.is_empty(), &mut self.result) {
            self.result.records.push(ConversationRecord { name: "first request".into(), ..record });
        }
    }
}

/// Makes a record only of a conversation that `is_kept`.
fn count(played: &Played<'_>, is_kept: bool, result: &mut VariantResult) -> Option<ConversationRecord> {
    if is_kept {
        return Some(accounting::count(played, true).add_to(result));
    }
    Account::of(played, |_, _, _| ()).add_to(result, played.ending.outcome, &played.ending.refusals);
    None
}

impl Book for Tally {
    fn enter(&mut self, call: Call<'_>, mut observed: Observed) {
        let Some(place) = observed.answer.place else { return self.count_generated(call, observed) };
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
        let is_kept = self.first == Some(key) && self.record.is_none();
        if let Some(record) = count(&self.copies.expected.played(&mut trips), is_kept, result) {
            self.record = Some(record);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::experiments::host::Host;
    use crate::scenario::Scenario;

    #[test]
    fn abandoned_conversations_are_counted_without_being_kept() {
        let scenario = Scenario::from_inputs(&["cold-chain".into()]).unwrap();
        let Host { provider, all_expected, variant, .. } =
            Host::new(&scenario, &scenario.variants[0], false).unwrap();
        let script = all_expected[0].script.clone();
        let mut tally = Tally::new(all_expected, variant);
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
