//! A real server as the endpoint of the agent loop.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use toolfare_mock_providers::{Answer, Bill, Call, Pace, charge_at};
use toolfare_results::Basis;
use toolfare_results::load::Cause;
use toolfare_wire::{Finish, Quota, Usage};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Site;
use super::alarm::Alarm;
use super::cap::Spend;
use super::outgoing::Outgoing;
use super::receive::{Received, Reception};
use crate::engine::retry::SDK_TIMEOUT;
use crate::engine::{AnswerStart, Charge, Endpoint, FailedRequest, Response};

/// Overdue conversations start this many at a time. All at once, each would need a new connection, which
/// costs several requests' time: a driver that had stalled once would never catch up.
const LONGEST_BURST: usize = 16;

/// Why no more requests are sent. Under the later two, those in flight are dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Halt {
    Cap,
    Silence,
    Interrupt,
}

pub(crate) struct Live<'a> {
    site: &'a Site,
    /// By trace and trip.
    trips: Vec<Vec<Outgoing>>,
    began: Instant,
    alarm: Alarm,
    /// Conversations that have started since replies were last read.
    burst: Cell<usize>,
    /// Makes nonces differ from those of every other run, whose prompts may still be cached.
    salt: u64,
    halt: watch::Sender<Option<Halt>>,
    in_flight: Cell<usize>,
    /// When the server last made progress, or was last asked something new.
    heard: Cell<Instant>,
    /// The longest that a reply has taken.
    pub slowest: Cell<Duration>,
    pub replies_without_usage: Cell<u64>,
}

impl<'a> Live<'a> {
    pub(crate) fn new(site: &'a Site, trips: Vec<Vec<Outgoing>>) -> Self {
        let began = Instant::now();
        Self {
            site,
            trips,
            began,
            alarm: Alarm::new(),
            burst: Cell::new(0),
            salt: jiff::Timestamp::now().as_nanosecond() as u64,
            halt: watch::Sender::new(None),
            in_flight: Cell::new(0),
            heard: Cell::new(began),
            slowest: Cell::default(),
            replies_without_usage: Cell::new(0),
        }
    }

    pub(crate) fn halted(&self) -> Option<Halt> {
        *self.halt.borrow()
    }

    pub(crate) fn halt(&self, why: Halt) {
        self.halt.send_if_modified(|halt| *halt < Some(why) && halt.replace(why) != Some(why));
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// How long every request in flight has waited without a word.
    pub(crate) fn silence(&self) -> Duration {
        if self.in_flight.get() == 0 { Duration::ZERO } else { self.heard.get().elapsed() }
    }

    async fn halt_from(&self, least: Halt) -> Option<Halt> {
        self.halt.subscribe().wait_for(|halt| *halt >= Some(least)).await.ok().and_then(|halt| *halt)
    }

    /// Awaits `timer`, unless `at` has come or the run halts first.
    async fn wait(&self, at: Duration, timer: impl AsyncFnOnce(Instant)) {
        // tokio's timer would wait for the next millisecond even then.
        if self.elapsed() < at {
            tokio::select! {
                biased;
                () = timer(self.began + at) => {}
                _ = self.halt_from(Halt::Cap) => {}
            }
        }
    }

    async fn exchange(
        &self,
        outgoing: &Outgoing,
        call: Call<'_>,
        timeout: Duration,
    ) -> (Reception, Option<FailedRequest>) {
        let place = call.place.expect("the driver names every place");
        let nonce = xxh3_64_with_seed(&place.conversation.to_le_bytes(), self.salt);
        let request = outgoing.request(place, call.attempt, nonce);
        let mut reception = Reception::new(outgoing.protocol, call.request);
        self.in_flight.update(|count| count + 1);
        self.heard.set(Instant::now());
        let interruption = tokio::select! {
            biased;
            read = reception.read(&self.site.client, request, timeout, &self.heard) => read.err(),
            halt = self.halt_from(Halt::Silence) => Some(match halt {
                Some(Halt::Silence) => FailedRequest { should_retry: Some(false), ..FailedRequest::noticed(Cause::Timeout, "") },
                _ => FailedRequest::noticed(Cause::Abandoned, ""),
            }),
        };
        self.in_flight.update(|count| count - 1);
        self.heard.set(Instant::now());
        (reception, interruption)
    }

    /// `None` where nothing shows that the model worked on the request.
    fn bill(&self, outgoing: &Outgoing, received: &Received) -> Option<Bill> {
        let Received { reply, usage, failure } = received;
        match failure.as_ref().map(|failure| failure.cause) {
            None if usage.is_none() && reply.error.is_some() => Some(outgoing.empty_bill()),
            None => {
                self.replies_without_usage.update(|count| count + u64::from(usage.is_none()));
                Some(outgoing.bill(*usage, reply, true))
            }
            Some(Cause::Timeout | Cause::Cut | Cause::StreamError | Cause::Abandoned) => {
                Some(outgoing.bill(*usage, reply, false))
            }
            Some(_) => None,
        }
    }
}

impl Endpoint for Live<'_> {
    const WAITS: Basis = Basis::Recorded;

    async fn send(&self, at: Duration, call: Call<'_>, timeout: Option<Duration>) -> Option<Response> {
        self.wait_until(at).await;
        let outgoing = call.place.map(|place| &self.trips[place.trace][place.trip])?;
        let reserved = outgoing.heaviest.get();
        if self.halted().is_some() || !self.site.cap.reserve(reserved) {
            self.halt(Halt::Cap);
            return None;
        }
        let since_due = |time: Instant| time.saturating_duration_since(self.began + at);
        let lag = since_due(Instant::now());
        let (mut reception, interruption) =
            self.exchange(outgoing, call, timeout.unwrap_or(SDK_TIMEOUT)).await;
        let took = since_due(Instant::now());
        let (first_token, delivered) = (reception.first_token.map_or(took, since_due), reception.delivered);
        let limits = std::mem::take(&mut reception.limits);
        let events_before = reception.events_before_answer;
        let answer_began =
            reception.first_of_answer.map(|at| AnswerStart { at: since_due(at), events_before });
        let mut received = reception.finish(interruption, &outgoing.recorded);
        received.failure.take_if(|failure| is_as_recorded(failure, outgoing));
        if received.failure.is_none() {
            self.slowest.update(|slowest| slowest.max(took));
        }

        let bill = self.bill(outgoing, &received);
        let billed = bill.as_ref().map(|bill| Spend::of(&bill.usage, bill.cost_usd)).unwrap_or_default();
        // Unless the server refused it, a request that broke off may have been billed in full.
        let doubtful = delivered && received.failure.as_ref().is_some_and(|it| it.error.status < 300);
        self.site.cap.settle(reserved, if doubtful { billed.max(reserved) } else { billed });
        outgoing.heaviest.update(|heaviest| heaviest.max(billed));

        let quota = bill.as_ref().map(|bill| charges(&limits, &call, &bill.usage)).unwrap_or_default();
        let Received { reply, failure, .. } = received;
        let basis = if outgoing.goes_to_mock() { Basis::Modelled } else { Basis::Recorded };
        let pace = Pace { queued: Duration::ZERO, first_token, done: took, basis };
        let answer = bill.map(|bill| Answer {
            place: call.place,
            reply,
            bill,
            pace,
            fault: None,
            quota: Vec::new(),
            cover: None,
            under_way: None,
        });
        let failure = failure.map(|failure| self.site.without_keys(failure));
        Some(Response { answer, failure, took, lag, quota, answer_began })
    }

    async fn wait_until(&self, at: Duration) {
        self.wait(at, async |time| sleep_until(time).await).await;
    }

    async fn wait_for_arrival(&self, at: Duration) {
        if self.elapsed() < at {
            self.wait(at, async |time| self.alarm.wait_until(time).await).await;
            self.burst.set(0);
        } else if self.burst.get() >= LONGEST_BURST {
            tokio::task::yield_now().await;
            self.burst.set(0);
        }
        self.burst.update(|count| count + 1);
    }
}

fn charges(limits: &[(Quota, u64)], call: &Call<'_>, usage: &Usage) -> Vec<Charge> {
    let most_output = call.request.settings.max_output_tokens;
    let charge = |&(quota, capacity)| {
        let (limit, charged) = charge_at(call.protocol, quota, usage, most_output);
        Charge { limit, capacity, charged }
    };
    limits.iter().map(charge).collect()
}

/// Whether a mock has replayed a mishap that the recording holds. The trips after it are the retries.
fn is_as_recorded(failure: &FailedRequest, outgoing: &Outgoing) -> bool {
    let same_error = |error: &toolfare_wire::ApiError| {
        failure.error.status != 0 && (error.message.is_empty() || error.message == failure.error.message)
    };
    outgoing.goes_to_mock()
        && (outgoing.recorded.error.as_ref().is_some_and(same_error)
            || (outgoing.recorded.finish == Finish::Cut && failure.cause == Cause::Cut))
}
