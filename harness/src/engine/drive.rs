//! The loop that sends a script's trips, on either clock.

use std::time::Duration;

use futures_util::future::join_all;
use toolfare_fixtures::Trip;
use toolfare_mock_providers::{Answer, Call, LazyError, Limit, Place};
use toolfare_results::load::Cause;
use toolfare_results::{Basis, Outcome};
use toolfare_wire::ApiError;

use crate::agent::Script;
use crate::engine::draw::Draw;
use crate::engine::retry::Retries;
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

/// What came of one request. Times count from when it was due to be sent.
#[derive(Default)]
pub(crate) struct Response {
    /// What was billed, whether or not it reached the client whole.
    pub answer: Option<Answer>,
    /// An error that the recording holds is no setback.
    pub setback: Option<Setback>,
    pub took: Duration,
    /// How late the driver sent it.
    pub lag: Duration,
    pub quota: Vec<Charge>,
}

/// What a request took from one quota.
pub(crate) struct Charge {
    pub limit: Limit,
    pub capacity: u64,
    pub charged: u64,
}

/// Why a request gave the agent nothing to go on with.
#[derive(Clone)]
pub(crate) struct Setback {
    pub cause: Cause,
    /// Its status is 0 where the provider sent no error.
    pub error: LazyError,
    /// The wait that the provider asked for.
    pub wait: Option<Duration>,
    /// Overrules the retry policy.
    pub should_retry: Option<bool>,
}

impl Setback {
    /// One that the client noticed by itself.
    pub(crate) fn noticed(cause: Cause, message: &str) -> Self {
        let error = ApiError { message: message.into(), ..ApiError::default() };
        Self { cause, error: error.into(), wait: None, should_retry: None }
    }

    /// An SDK that has handed a stream to its caller cannot take it back.
    pub(crate) fn mid_stream(self, streaming: bool) -> Self {
        Self { should_retry: if streaming { Some(false) } else { self.should_retry }, ..self }
    }
}

/// One request that was sent.
pub(crate) struct Sent {
    pub trip: usize,
    /// When the trip's first request was due.
    pub first_at: Duration,
    pub at: Duration,
    pub response: Response,
    /// The wait before the next try, if there is one.
    pub back_off: Option<Duration>,
}

/// When and how a conversation or a trip ended.
pub(crate) struct Ending {
    pub at: Duration,
    /// The user's share of the time.
    pub thought: Duration,
    pub end: End,
}

pub(crate) enum End {
    /// Every trip got its reply.
    Served,
    GaveUp(Box<Setback>),
    /// The run was stopped first.
    Stopped,
}

impl End {
    pub(crate) fn outcome(&self, script: &Script) -> Outcome {
        match self {
            Self::Served => script.outcome,
            Self::GaveUp(_) => Outcome::Failed,
            Self::Stopped => Outcome::Stopped,
        }
    }
}

/// The agent's side of every conversation with one endpoint.
pub(crate) struct Driver<'a, E> {
    pub endpoint: &'a E,
    pub agent: &'a AgentConfig,
    /// Before each of the user's turns but the first.
    pub think_time: Duration,
    pub seed: u64,
}

impl<E: Endpoint> Driver<'_, E> {
    /// Sends one copy of a script from `start`, and shows `observe` each request. Ends at the first trip
    /// that fails for good.
    pub(crate) async fn converse(
        &self,
        script: &Script,
        first: Place,
        start: Duration,
        observe: impl Fn(Sent),
    ) -> Ending {
        let mut ending = Ending { at: start, thought: Duration::ZERO, end: End::Served };
        let (mut trip, mut user_turn) = (0, None);
        for stage in script.steps.chunk_by(|_, next| next.concurrent) {
            let trips = trip..trip + stage.len();
            trip = trips.end;
            let in_main = trips.clone().find(|&trip| script.trace.trips[trip].thread == Trip::MAIN_THREAD);
            if let Some(turn) = in_main.map(|trip| script.steps[trip].turn)
                && user_turn.replace(turn).is_some_and(|before| before != turn)
            {
                ending.at += self.think_time;
                ending.thought += self.think_time;
            }
            let at = ending.at;
            let send = |trip| self.trip(script, Place { trip, ..first }, at, &observe);
            match stage {
                [_] => ending.join(send(trips.start).await),
                _ => join_all(trips.map(send)).await.into_iter().for_each(|trip| ending.join(trip)),
            }
            if !matches!(ending.end, End::Served) {
                break;
            }
        }
        self.endpoint.wait_until(ending.at).await;
        ending
    }

    /// Sends a trip until it gets through or its retries run out. The time includes its tools.
    async fn trip(
        &self,
        script: &Script,
        place: Place,
        first_at: Duration,
        observe: &impl Fn(Sent),
    ) -> (Duration, End) {
        let (trip, step) = (place.trip, &script.steps[place.trip]);
        let protocol = script.trace.trips[trip].prompt.protocol;
        let retries = Retries::of(self.agent, protocol);
        let mut call = Call { protocol, request: &step.request, place: Some(place), attempt: 0 };
        let mut at = first_at;
        loop {
            let Some(response) = self.endpoint.send(at, call, retries.timeout).await else {
                return (first_at, End::Stopped);
            };
            let ended = at + response.took;
            let luck = || Draw::BackOff { place, attempt: call.attempt }.uniform(self.seed);
            let back_off =
                response.setback.as_ref().and_then(|it| retries.back_off(it, call.attempt, luck()));
            let end = match &response.setback {
                None => Some((ended + step.pause, End::Served)),
                Some(setback) if setback.cause == Cause::Abandoned => Some((ended, End::Stopped)),
                Some(setback) => back_off.is_none().then(|| (ended, End::GaveUp(Box::new(setback.clone())))),
            };
            observe(Sent { trip, first_at, at, response, back_off });
            if let Some(end) = end {
                return end;
            }
            at = ended + back_off.unwrap_or_default();
            call.attempt += 1;
        }
    }
}

impl Ending {
    fn join(&mut self, (at, end): (Duration, End)) {
        self.at = self.at.max(at);
        if matches!(self.end, End::Served) {
            self.end = end;
        }
    }
}
