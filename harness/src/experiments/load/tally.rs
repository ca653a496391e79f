//! Counts requests and conversations as they end, and keeps none of them.

use std::ops::Range;
use std::time::Duration;

use toolfare_mock_providers::{Answer, Place, Provider};
use toolfare_results::load::{LoadResult, QuotaUse, Requests, Setup, TripTimes, Waits};
use toolfare_results::{Basis, Metric, Outcome, Totals, TripRecord, VariantResult};

use super::traffic::Traffic;
use crate::accounting::record;
use crate::agent::Script;
use crate::engine::drive::{End, Ending, Sent};

/// What one conversation has done so far.
pub(super) struct Account<'a> {
    script: &'a Script,
    first: Place,
    due: Duration,
    totals: Totals,
    waits: Waits<Duration>,
    wait_basis: Basis,
}

impl<'a> Account<'a> {
    pub(super) fn new(
        script: &'a Script,
        first: Place,
        due: Duration,
        start: Duration,
        wait_basis: Basis,
    ) -> Self {
        let waits = Waits { worker: start - due, ..Waits::default() };
        Self { script, first, due, totals: Totals::default(), waits, wait_basis }
    }
}

pub(super) struct Tally<'a> {
    provider: &'a Provider,
    traffic: &'a Traffic,
    /// From the end of the warm-up until conversations stop starting.
    window: Range<Duration>,
    /// A record of each trip of each trace, whose figures are written over by every copy.
    trips: Vec<Vec<TripRecord>>,
    pub variant: VariantResult,
    pub load: LoadResult,
    /// The latest time at which a conversation ended.
    pub latest: Duration,
}

impl<'a> Tally<'a> {
    pub(super) fn new(scripts: &[Script], provider: &'a Provider, traffic: &'a Traffic) -> Self {
        let blanks =
            |script: &Script| (0..script.steps.len()).map(|trip| record::blank_trip(script, trip)).collect();
        let setup = Setup {
            traffic: traffic.describe(),
            url: None,
            warm_up_seconds: traffic.warm_up().as_secs_f64(),
            arrivals_end_seconds: traffic.horizon.map(|end| end.as_secs_f64()),
            goodput_within_seconds: traffic.config().goodput_within.map(|limit| limit.0.as_secs_f64()),
        };
        Self {
            provider,
            traffic,
            window: traffic.warm_up()..traffic.horizon.unwrap_or(Duration::MAX),
            trips: scripts.iter().map(blanks).collect(),
            variant: VariantResult::default(),
            load: LoadResult::new(setup),
            latest: Duration::ZERO,
        }
    }

    pub(super) fn handle_request(&mut self, account: &mut Account<'_>, sent: &Sent) {
        let response = &sent.response;
        let measured = account.due >= self.window.start;
        let mut requests = Requests { sent: 1, ..Requests::default() };
        if let Some(answer) = &response.answer {
            self.bill(account, sent, answer, &mut requests);
        }
        if let Some(setback) = &response.setback {
            let (waits, throttled) = (&mut account.waits, setback.cause.is_throttling());
            *(if throttled { &mut waits.throttle } else { &mut waits.retry }) +=
                response.took + sent.back_off.unwrap_or_default();
            *(if throttled { &mut requests.throttled } else { &mut requests.failed }) = 1;
            if measured {
                let example = || record::describe_setback(setback);
                self.load.count_setback(setback.cause, account.first.conversation, example);
            }
        }
        requests.retries = u64::from(sent.at > sent.first_at);
        self.load.timeline.at(sent.at).requests.merge(&requests);
        if measured {
            self.load.requests.merge(&requests);
            if account.wait_basis == Basis::Recorded {
                self.load.driver_lag.record(response.lag.as_secs_f64(), Basis::Recorded);
            }
        }
        self.charge_quota(Place { trip: sent.trip, ..account.first }, sent);
    }

    fn bill(&mut self, account: &mut Account<'_>, sent: &Sent, answer: &Answer, requests: &mut Requests) {
        let measured = account.due >= self.window.start;
        let mut lost = None;
        let trip = match sent.response.setback {
            None => &mut self.trips[account.first.trace][sent.trip],
            Some(_) => lost.insert(TripRecord::default()),
        };
        record::fill_trip(trip, account.script, sent, answer, account.due, account.wait_basis);
        account.totals.add_trip(trip.spend(), trip.basis, &trip.calls);
        requests.bill(trip.spend());
        if trip.cost_usd.is_none() && !self.variant.unpriced_models.contains(&trip.model) {
            self.variant.unpriced_models.insert(trip.model.clone());
        }
        if sent.response.setback.is_some() {
            return;
        }
        account.waits.slot += answer.pace.queued;
        let (pace, retried) = (answer.pace, sent.at - sent.first_at);
        let streamed = account.script.steps[sent.trip].request.stream && answer.reply.error.is_none();
        let later_tokens = trip.tokens.output.saturating_sub(1);
        let times = TripTimes {
            whole: retried + pace.done,
            first_token: streamed.then(|| retried + pace.first_token),
            per_output_token: (streamed && later_tokens > 0 && pace.done > pace.first_token)
                .then(|| (pace.done - pace.first_token).div_f64(later_tokens as f64)),
            basis: pace.basis.max(if retried.is_zero() { Basis::Recorded } else { account.wait_basis }),
        };
        self.load.count_trip(sent.first_at, &times, measured);
    }

    fn charge_quota(&mut self, place: Place, sent: &Sent) {
        for bucket in &sent.response.quota {
            let (model, limit) = (self.provider.quota_holder(place), bucket.limit);
            let charge = |uses: &mut Vec<QuotaUse>| {
                QuotaUse::charge(uses, model, limit, bucket.capacity, bucket.charged)
            };
            charge(&mut self.load.timeline.at(sent.at).quota);
            if self.window.contains(&sent.at) {
                charge(&mut self.load.quota);
            }
        }
    }

    pub(super) fn handle_ending(&mut self, account: Account<'_>, ending: &Ending) {
        let Account { script, due, mut totals, waits, wait_basis, .. } = account;
        let (served, outcome) = (matches!(ending.end, End::Served), ending.end.outcome(script));
        let latency = ending.at - due - ending.thought;
        let undisturbed = served && waits == Waits::default();
        totals.close(
            if served { script.shape_basis } else { script.shape_basis.max(wait_basis) },
            latency.as_secs_f64(),
            if undisturbed { Basis::Recorded } else { wait_basis },
        );
        let basis = totals.basis(Metric::Seconds);
        let in_time = self.traffic.config().goodput_within.is_none_or(|limit| latency <= limit.0);
        let good = in_time && matches!(outcome, Outcome::Completed | Outcome::RecordingEnded);

        self.latest = self.latest.max(ending.at);
        self.load.timeline.occupy(due..ending.at);
        self.load.timeline.at(due).count_arrival(served.then_some((latency, basis)), &waits);
        self.load.timeline.at(ending.at).count_ending(served, good, outcome, totals.get(Metric::CostUsd));
        let in_window = ending.at.min(self.window.end).saturating_sub(due.max(self.window.start));
        self.load.window.occupy(in_window);
        self.load.window.served += u64::from(served && self.window.contains(&ending.at));
        if due < self.window.start {
            return;
        }
        self.variant.count_totals(&totals, outcome, if served { &script.refusals } else { &[] });
        self.load.count_conversation(ending.at, served.then_some((latency, basis)), good);
        self.load.count_waits(&waits, wait_basis);
        if let End::GaveUp(setback) = &ending.end {
            self.load.count_failure(setback.cause);
        }
    }

    pub(super) fn finish(mut self, cut_short: bool) -> VariantResult {
        if cut_short {
            let end = &mut self.load.setup.arrivals_end_seconds;
            *end = end.map(|end| end.min(self.latest.as_secs_f64()));
        }
        self.load.work_out_rates(self.variant.conversations);
        VariantResult { load: Some(Box::new(self.load)), ..self.variant }
    }
}
