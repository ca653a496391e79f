//! The loop that sends a script's trips, on either clock.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep_until};
use toolfare_mock_providers::{Answer, Call, Place, Provider, Rejection};
use toolfare_wire::{Protocol, Request};

use crate::agent::Script;

/// Where trips go: the provider in this process, or a server.
pub(crate) trait Endpoint {
    /// Sends `request` at `at`, a time since the run began, and returns once the reply has ended.
    /// The answer's pace counts from `at`.
    async fn send(
        &self,
        at: Duration,
        protocol: Protocol,
        request: &Request,
        place: Place,
    ) -> Result<Answer, Rejection>;
}

/// The provider in this process. Under [`virtual_clock`] its waits take no real time.
pub(crate) struct Simulated<'a> {
    pub provider: &'a Provider,
    pub began: Instant,
}

impl Endpoint for Simulated<'_> {
    async fn send(
        &self,
        at: Duration,
        protocol: Protocol,
        request: &Request,
        place: Place,
    ) -> Result<Answer, Rejection> {
        // Timers round up to a millisecond, so they only order events; the figures use exact times.
        sleep_until(self.began + at).await;
        let answer = self.provider.handle(at, Call { protocol, request, place: Some(place), attempt: 0 })?;
        sleep_until(self.began + at + answer.pace.done).await;
        Ok(answer)
    }
}

/// Runs `future` on a clock that jumps to the next timer whenever every task waits.
pub(crate) fn virtual_clock<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime without I/O asks nothing of the system").block_on(future)
}

/// One trip that was sent.
pub(crate) struct Sent {
    /// Since the conversation was due.
    pub at: Duration,
    pub response: Result<Answer, Rejection>,
}

/// Sends one copy of a script, due at `due`. Stops at the first trip that the endpoint turns away.
pub(crate) async fn converse(
    script: &Script,
    endpoint: &impl Endpoint,
    first: Place,
    due: Duration,
) -> Vec<Sent> {
    let mut sent: Vec<Sent> = Vec::with_capacity(script.steps.len());
    let mut at = Duration::ZERO;
    for stage in script.steps.chunk_by(|_, next| next.concurrent) {
        let start = sent.len();
        let send = |trip: usize| async move {
            let (protocol, request) = (script.trace.trips[trip].prompt.protocol, &script.steps[trip].request);
            Sent { at, response: endpoint.send(due + at, protocol, request, Place { trip, ..first }).await }
        };
        sent.extend(join_all((start..start + stage.len()).map(send)).await);
        for (trip, step) in sent[start..].iter().zip(stage) {
            let Ok(answer) = &trip.response else { return sent };
            at = at.max(trip.at + answer.pace.done + step.pause);
        }
    }
    sent
}
