//! The figures of a load test. It counts requests and conversations as they end, and keeps none of them.

use std::ops::Range;
use std::time::Duration;

use toolfare_mock_providers::{Answer, Place, Provider, tokens};
use toolfare_results::load::{LoadResult, ProvisionedUse, QuotaUse, Requests, Setup, TripTimes};
use toolfare_results::{Basis, Outcome, Unit, VariantResult};
use toolfare_wire::{Part, Usage};

use super::Account;
use crate::agent::Script;
use crate::engine::traffic::{Arrival, Traffic};
use crate::engine::{End, Ending, TripEvent};

pub(crate) struct LoadTally<'a> {
    provider: &'a Provider,
    traffic: &'a Traffic,
    /// From the end of the warm-up until conversations stop starting.
    window: Range<Duration>,
    /// Whether to count requests over time and the use of each quota, which a plan does not read.
    pub has_timeline: bool,
    pub variant: VariantResult,
    pub load: LoadResult,
    /// The latest time at which a conversation ended.
    pub latest: Duration,
}

impl<'a> LoadTally<'a> {
    pub(crate) fn new(provider: &'a Provider, traffic: &'a Traffic) -> Self {
        let load = LoadResult::new(Setup {
            traffic: traffic.describe(),
            url: None,
            arrivals: Some(match traffic.config.concurrency {
                Some(_) => "closed".into(),
                None => format!("{:?}", traffic.config.arrivals()).to_lowercase(),
            }),
            warm_up_seconds: traffic.warm_up().as_secs_f64(),
            arrivals_end_seconds: traffic.horizon.map(|end| end.as_secs_f64()),
            goodput_within_seconds: traffic.config.goodput_within.map(|limit| limit.0.as_secs_f64()),
        });
        let window = traffic.warm_up()..traffic.horizon.unwrap_or(Duration::MAX);
        let variant = VariantResult::default();
        Self { provider, traffic, window, has_timeline: true, variant, load, latest: Duration::ZERO }
    }

    /// `trace` is the one that the conversation replays.
    pub(crate) fn handle_trip(
        &mut self,
        account: &mut Account,
        arrival: Arrival,
        trace: usize,
        event: &TripEvent,
    ) {
        let (response, measured) = (&event.response, arrival.due >= self.window.start);
        let mut requests =
            Requests { sent: 1, retries: (event.at > event.first_at).into(), ..Requests::default() };
        account.handle(event).inspect(|(spend, _)| requests.bill(*spend));
        if let Some(failure) = &response.failure {
            *(if failure.cause.is_throttling() { &mut requests.throttled } else { &mut requests.failed }) = 1;
            if measured {
                self.load.count_setback(failure.cause, arrival.conversation, || failure.describe());
            }
        } else if let Some(answer) = &response.answer {
            let times = trip_times(account, event, answer);
            if self.has_timeline {
                self.load.timeline.at(event.first_at).count_trip(&times);
            }
            if measured {
                self.load.latency.count_trip(&times, Duration::as_secs_f64);
            }
        }
        if measured {
            self.load.requests.merge(&requests);
            if account.wait_basis == Basis::Recorded {
                self.load.driver_lag.record(response.lag.as_secs_f64(), Basis::Recorded);
            }
        }
        if self.has_timeline {
            self.charge_units(event, measured);
            self.load.timeline.at(event.at).requests.merge(&requests);
            self.charge_quota(Place { trace, trip: event.trip, conversation: arrival.conversation }, event);
        }
    }

    fn charge_units(&mut self, event: &TripEvent, measured: bool) {
        let Some((offer, answer)) = self.provider.offer().zip(event.response.answer.as_ref()) else { return };
        let Some((cover, size)) = answer.cover.zip(offer.config.size()) else { return };
        let used = self.load.provisioned.get_or_insert_with(|| ProvisionedUse {
            units: size[0],
            unit: offer.kind.units().into(),
            model: offer.model_name.clone(),
            is_bought: offer.is_bought(),
            units_monthly_usd: offer.price(size),
            ..ProvisionedUse::default()
        });
        if measured {
            *(if cover.share < 1.0 { &mut used.spilled } else { &mut used.served }) += 1;
            used.served_nano_usd += Unit::NanoUsd.to_steps(cover.share * answer.bill.cost_usd.unwrap_or(0.0));
        }
        if self.window.contains(&event.at) {
            used.busy_nanoseconds =
                used.busy_nanoseconds.saturating_add((cover.minutes * 60e9).round() as u64);
        }
    }

    fn charge_quota(&mut self, place: Place, event: &TripEvent) {
        for bucket in &event.response.quota {
            let model = self.provider.quota_holder(place);
            let charge = |uses: &mut Vec<QuotaUse>| {
                QuotaUse::charge(uses, model, bucket.limit, bucket.capacity, bucket.charged)
            };
            charge(&mut self.load.timeline.at(event.at).quota);
            if self.window.contains(&event.at) {
                charge(&mut self.load.quota);
            }
        }
    }

    pub(crate) fn handle_ending(
        &mut self,
        mut account: Account,
        due: Duration,
        script: &Script,
        ending: &Ending,
    ) {
        let (served, outcome) = (matches!(ending.end, End::Served), ending.end.outcome(script));
        let latency = ending.at - due - ending.thought;
        account.close(script.shape_basis, latency, served);
        let in_time = self.traffic.config.goodput_within.is_none_or(|limit| latency <= limit.0);
        let good = in_time && matches!(outcome, Outcome::Completed | Outcome::RecordingEnded);
        let latency = served.then_some((latency, account.totals.basis.seconds));

        self.latest = self.latest.max(ending.at);
        self.load.timeline.occupy(due..ending.at);
        self.load.timeline.at(due).count_arrival(latency, &account.waits);
        self.load.timeline.at(ending.at).count_ending(served, good, outcome, account.totals.billed.cost_usd);
        let in_window = ending.at.min(self.window.end).saturating_sub(due.max(self.window.start));
        self.load.window.occupy(in_window);
        self.load.window.served += u64::from(served && self.window.contains(&ending.at));
        if due < self.window.start {
            return account.unpriced.iter().for_each(|model| self.variant.note_unpriced(model));
        }
        account.add_to(&mut self.variant, outcome, if served { &script.refusals } else { &[] });
        self.load.count_conversation(ending.at, latency, good);
        self.load.count_waits(&account.waits, account.wait_basis);
        if let End::GaveUp(failure) = &ending.end {
            self.load.count_failure(failure.cause);
        }
    }

    pub(crate) fn finish(mut self, cut_short: bool) -> VariantResult {
        if cut_short {
            let end = &mut self.load.setup.arrivals_end_seconds;
            *end = end.map(|end| end.min(self.latest.as_secs_f64()));
        }
        self.load.work_out_rates(self.variant.conversations);
        VariantResult { load: Some(Box::new(self.load)), ..self.variant }
    }
}

fn trip_times(account: &Account, event: &TripEvent, answer: &Answer) -> TripTimes {
    let (pace, retried) = (answer.pace, event.at - event.first_at);
    let streamed = event.request.is_some_and(|request| request.stream) && answer.reply.error.is_none();
    TripTimes {
        whole: retried + pace.done,
        first_token: streamed.then(|| retried + pace.first_token),
        per_output_token: streamed.then(|| per_output_token(event, answer)).flatten(),
        basis: account.time_basis(event, pace.basis),
    }
}

/// Counts only the tokens that were streamed. A summary of reasoning is not streamed as the model writes, so
/// the answer after it is timed alone.
fn per_output_token(event: &TripEvent, Answer { reply, bill, pace, .. }: &Answer) -> Option<Duration> {
    let passes = reply.charges().passes.iter();
    let output = passes
        .filter(|it| it.is_aside())
        .fold(bill.usage.output, |left, it| left.saturating_sub(it.usage.output));
    let (usage, reasoning) = (Usage { output, ..bill.usage }, bill.usage.reasoning);
    let unshown = tokens::unshown(event.protocol, &bill.model, &reply.parts, &usage);
    let of_answer = || match reasoning {
        0 => {
            let streamed = |part: &Part| match part {
                Part::Reasoning(_) => 0,
                Part::Text(text) => tokens::estimate_text(&bill.model, text),
                _ => tokens::estimate_output(event.protocol, &bill.model, std::slice::from_ref(part)),
            };
            reply.parts.iter().map(streamed).sum::<u64>().min(output)
        }
        _ => output.saturating_sub(reasoning),
    };
    // A server may bill reasoning that it neither shows nor counts apart. No tokenizer differs so much.
    let hides = || reasoning == 0 && pace.basis == Basis::Recorded && of_answer() < output / 2;
    let (from, tokens) = match event.response.answer_began.filter(|_| unshown > 0 || hides()) {
        None => (pace.first_token, output - unshown),
        Some(began) if began.events_before + of_answer() >= output => (pace.first_token, output),
        Some(began) => (began.at, of_answer()),
    };
    (tokens > 1 && pace.done > from).then(|| (pace.done - from).div_f64((tokens - 1) as f64))
}
