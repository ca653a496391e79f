//! Keeps the books of a server while it runs.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use toolfare_fixtures::Trip;
use toolfare_mock_providers::{Answer, Call, Observer, Rejection, tokens};
use toolfare_reports::{Basis, ConversationRecord, Outcome, Requests, Stray, TripRecord, VariantResult};
use toolfare_wire::{ApiError, Part};

use super::copies::{Copies, Key};
use super::observed::Observed;
use super::plan::Plan;
use crate::agent::MemoryTools;
use crate::{record, sources};

/// With more unfinished conversations than this, old ones are counted as they stand.
const MAX_OPEN: usize = 20_000;
const MAX_STRAYS: usize = 20;
const EXCERPT_CHARS: usize = 200;

/// Where answered trips go.
pub(super) trait Book: Send {
    fn enter(&mut self, call: Call<'_>, observed: Observed);
}

/// Counts requests, and hands the answered ones to a book until it is closed.
pub(super) struct Ledger<B> {
    state: Mutex<Option<(B, Requests)>>,
    paced: bool,
}

impl<B: Book> Ledger<B> {
    pub(super) fn new(book: B, paced: bool) -> Self {
        Self::continuing(book, Requests::default(), paced)
    }

    pub(super) fn continuing(book: B, requests: Requests, paced: bool) -> Self {
        Self { state: Mutex::new(Some((book, requests))), paced }
    }

    pub(super) fn close(&self) -> (B, Requests) {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).take().expect("a ledger is closed once")
    }

    fn write(&self, entry: impl FnOnce(&mut B, &mut Requests)) {
        if let Some((book, requests)) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner) {
            entry(book, requests);
        }
    }
}

impl<B: Book> Observer for Ledger<B> {
    fn served(&self, arrived: Instant, call: Call<'_>, outcome: &Result<Answer, Rejection>) {
        match outcome {
            Ok(answer) => {
                let observed = Observed::new(arrived, call, answer, self.paced);
                self.write(|book, requests| {
                    requests.answered += 1;
                    book.enter(call, observed);
                });
            }
            Err(rejection) if rejection.diverged => {
                let stray = stray(call, &rejection.error);
                self.write(|_, requests| count_stray(requests, stray));
            }
            Err(rejection) => self.refused(&rejection.error),
        }
    }

    fn refused(&self, error: &ApiError) {
        self.write(|_, requests| *requests.refused.entry(error.status).or_default() += 1);
    }
}

fn stray(Call { protocol, request, .. }: Call<'_>, error: &ApiError) -> Stray {
    let excerpt = |text: &str| text.chars().take(EXCERPT_CHARS).collect();
    let prompt = request.system.iter().chain(request.history().filter_map(Part::as_text)).next();
    Stray {
        model: excerpt(&request.model),
        prompt: prompt.map(|text| excerpt(text)).unwrap_or_default(),
        input_tokens: tokens::estimate(protocol, request).total(),
        count: 1,
        difference: error.message.to_string(),
    }
}

fn count_stray(requests: &mut Requests, stray: Stray) {
    requests.diverged += 1;
    let has_room = requests.strays.len() < MAX_STRAYS;
    match requests.strays.iter_mut().find(|it| it.model == stray.model && it.prompt == stray.prompt) {
        Some(known) => known.count += 1,
        None if has_room => requests.strays.push(stray),
        None => {}
    }
}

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
