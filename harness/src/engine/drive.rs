//! The loop that sends a script's trips, on either clock.

use std::borrow::Cow;
use std::time::Duration;

use futures_util::future::join_all;
use indexmap::IndexMap;
use toolfare_fixtures::Trip;
use toolfare_mock_providers::{Call, Place};
use toolfare_results::Basis;
use toolfare_results::load::Cause;

use super::draw::Draw;
use super::retry::Retries;
use super::{End, Ending, Response, TripEvent};
use crate::agent::Script;
use crate::scenario::AgentConfig;

/// Where trips go: the provider in this process, or a server. Times count from the start of the run.
pub(crate) trait Endpoint {
    /// The basis of a wait that this endpoint causes.
    const WAITS: Basis;

    /// Sends `call` at `at`, and may return before the reply's time has come. `None` if the run has been
    /// stopped, and nothing was sent.
    async fn send(&self, at: Duration, call: Call<'_>, timeout: Option<Duration>) -> Option<Response>;

    /// Returns early if the run is stopped.
    async fn wait_until(&self, at: Duration);

    /// The same, for the one wait that starts conversations.
    async fn wait_for_arrival(&self, at: Duration) {
        self.wait_until(at).await;
    }
}

/// The agent's side of every conversation with one endpoint.
pub(crate) struct Driver<'a, E> {
    pub endpoint: &'a E,
    pub agent: &'a AgentConfig,
    /// Before each of the user's turns but the first. `None` for the recorded pauses.
    pub think_time: Option<Duration>,
    pub seed: u64,
}

impl<E: Endpoint> Driver<'_, E> {
    /// Sends one copy of a script from `start`, and shows `observe` each request. Ends at the first trip
    /// that fails for good.
    pub(crate) async fn converse<'s>(
        &self,
        script: &'s Script,
        first: Place,
        start: Duration,
        observe: impl Fn(TripEvent<'s>),
    ) -> Ending {
        let mut ending = Ending { at: start, thought: Duration::ZERO, end: End::Served };
        let (mut trip, mut user_turn) = (0, None);
        for stage in script.steps.chunk_by(|_, next| next.slot.concurrent) {
            let trips = trip..trip + stage.len();
            trip = trips.end;
            let in_main = trips.clone().find(|&trip| script.trace.trips[trip].thread == Trip::MAIN_THREAD);
            let turn = in_main.map(|trip| script.steps[trip].turn);
            let opens_turn = turn.is_some_and(|turn| user_turn.replace(turn).is_some_and(|it| it != turn));
            let think = self.think_time.map_or(stage[0].slot.think, |time| time * u32::from(opens_turn));
            ending.at += think;
            ending.thought += think;
            let (at, thought) = (ending.at, ending.thought);
            let observe = |event| observe(TripEvent { thought, ..event });
            if let [_] = stage {
                ending.join(self.trip(script, Place { trip: trips.start, ..first }, at, &observe).await);
            } else {
                let mut threads = IndexMap::<_, Vec<Place>>::new();
                for trip in trips {
                    threads
                        .entry(&script.trace.trips[trip].thread)
                        .or_default()
                        .push(Place { trip, ..first });
                }
                let threads = threads.values().map(|places| self.thread(script, places, at, &observe));
                join_all(threads).await.into_iter().for_each(|thread| ending.join(thread));
            }
            if !matches!(ending.end, End::Served) {
                break;
            }
        }
        self.endpoint.wait_until(ending.at).await;
        ending
    }

    /// Sends one thread's trips of a stage that begins at `start`.
    async fn thread<'s>(
        &self,
        script: &'s Script,
        places: &[Place],
        start: Duration,
        observe: &impl Fn(TripEvent<'s>),
    ) -> (Duration, End) {
        let mut at = start + script.steps[places[0].trip].slot.delay;
        for &place in places {
            match self.trip(script, place, at, observe).await {
                (next, End::Served) => at = next,
                ended => return ended,
            }
        }
        (at, End::Served)
    }

    /// Sends a trip until it gets through or its retries run out. The time includes its tools.
    async fn trip<'s>(
        &self,
        script: &'s Script,
        place: Place,
        first_at: Duration,
        observe: &impl Fn(TripEvent<'s>),
    ) -> (Duration, End) {
        let (trip, step) = (place.trip, &script.steps[place.trip]);
        let (thread, protocol) = (&script.trace.trips[trip].thread, script.trace.trips[trip].prompt.protocol);
        let retries = Retries::of(self.agent, protocol);
        let timeout =
            retries.timeout.map(|usual| usual.saturating_add(self.leeway(&script.trace.trips[trip], usual)));
        let mut call = Call { protocol, request: &step.request, place: Some(place), attempt: 0 };
        let mut at = first_at;
        loop {
            let Some(response) = self.endpoint.send(at, call, timeout).await else {
                return (first_at, End::Stopped);
            };
            let ended = at + response.took;
            let luck = || Draw::BackOff { place, attempt: call.attempt }.uniform(self.seed);
            let back_off =
                response.failure.as_ref().and_then(|it| retries.back_off(it, call.attempt, luck()));
            let end = match &response.failure {
                None => Some((ended + step.pause, End::Served)),
                Some(failure) if failure.cause == Cause::Abandoned => Some((ended, End::Stopped)),
                Some(failure) => back_off.is_none().then(|| (ended, End::GaveUp(Box::new(failure.clone())))),
            };
            let (calls, pause) = match response.failure {
                None => (Cow::from(&step.calls), step.pause),
                Some(_) => Default::default(),
            };
            observe(TripEvent {
                turn: step.turn,
                request: Some(&step.request),
                first_at,
                at,
                calls,
                pause,
                pause_basis: step.pause_basis,
                back_off,
                ..TripEvent::new(trip, thread, protocol, response)
            });
            if let Some(end) = end {
                return end;
            }
            at = ended + back_off.unwrap_or_default();
            call.attempt += 1;
        }
    }

    /// A client that got a reply slower than the usual timeout had a longer one.
    fn leeway(&self, trip: &Trip, usual: Duration) -> Duration {
        let whole_reply = trip.usage.filter(|_| !trip.prompt.stream).map(|usage| usage.output as f64);
        let ms = trip.timing.total_ms.or(whole_reply.map(|tokens| tokens * SLOW_MS_A_TOKEN));
        let took = ms.and_then(|ms| Duration::try_from_secs_f64(ms / 1e3).ok());
        took.filter(|took| *took >= usual && self.agent.client.timeout.is_none()).unwrap_or_default()
    }
}

/// What a reply with no recorded time may have taken.
const SLOW_MS_A_TOKEN: f64 = 50.0;

impl Ending {
    fn join(&mut self, (at, end): (Duration, End)) {
        self.at = self.at.max(at);
        if matches!(self.end, End::Served) {
            self.end = end;
        }
    }
}
