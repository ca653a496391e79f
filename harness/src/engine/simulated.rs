//! The provider in this process, on a virtual clock.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use toolfare_mock_providers::{self as mock, Answer, BucketState, Call, Fault, Provider, Rejection};
use toolfare_results::Basis;
use toolfare_results::load::Cause;

use crate::engine::drive::{Charge, Endpoint, Response, Setback};

/// Under [`virtual_clock`] its waits take no real time.
pub(crate) struct Simulated<'a> {
    provider: &'a Provider,
    began: Instant,
    stopped: &'a AtomicBool,
}

/// For a run that nothing can stop.
pub(crate) static NEVER: AtomicBool = AtomicBool::new(false);

impl<'a> Simulated<'a> {
    pub(crate) fn new(provider: &'a Provider, stopped: &'a AtomicBool) -> Self {
        Self { provider, began: Instant::now(), stopped }
    }
}

impl Endpoint for Simulated<'_> {
    const WAITS: Basis = Basis::Modelled;

    async fn send(&self, at: Duration, call: Call<'_>, timeout: Option<Duration>) -> Option<Response> {
        self.wait_until(at).await;
        (!self.stopped.load(Ordering::Relaxed)).then(|| match self.provider.handle(at, call) {
            Ok(answer) => answered(answer, call.request.stream, timeout),
            Err(rejection) => rejected(rejection, &call),
        })
    }

    async fn wait_until(&self, at: Duration) {
        // Timers round up to a millisecond, so they only order events; the figures use exact times.
        sleep_until(self.began + at).await;
    }
}

fn answered(mut answer: Answer, streaming: bool, timeout: Option<Duration>) -> Response {
    let silence = if streaming { answer.pace.first_token } else { answer.pace.done };
    let (took, setback) = match (timeout.filter(|timeout| silence > *timeout), answer.fault) {
        (Some(timeout), _) => (timeout, Some(Setback::noticed(Cause::Timeout, ""))),
        (None, Some(Fault::Cut)) => {
            (answer.pace.done, Some(Setback::noticed(Cause::Cut, "").mid_stream(streaming)))
        }
        (None, Some(Fault::StreamError)) => {
            let error = answer.reply.error.clone().unwrap_or_default().into();
            (
                answer.pace.done,
                Some(Setback { cause: Cause::StreamError, error, wait: None, should_retry: None }),
            )
        }
        (None, _) => (answer.pace.done, None),
    };
    let quota = charges(std::mem::take(&mut answer.quota));
    Response { answer: Some(answer), setback, took, lag: Duration::ZERO, quota }
}

fn rejected(rejection: Rejection, call: &Call<'_>) -> Response {
    let Rejection { error, retry_after, cause, quota, .. } = rejection;
    let cause = match cause {
        mock::Cause::Quota(limit) => Cause::Quota(limit),
        mock::Cause::TooLarge(_) => Cause::TooLarge,
        mock::Cause::QueueFull => Cause::QueueFull,
        mock::Cause::ContextWindow => Cause::ContextWindow,
        mock::Cause::Other | mock::Cause::Fault(_) => Cause::of_status(error.status),
    };
    let wait = retry_after.and_then(|wait| call.protocol.advertised_wait(wait));
    let setback = Some(Setback { cause, error, wait, should_retry: None });
    Response { setback, quota: charges(quota.into()), ..Response::default() }
}

fn charges(buckets: Vec<BucketState>) -> Vec<Charge> {
    let charge = |BucketState { limit, capacity, charged, .. }| Charge { limit, capacity, charged };
    buckets.into_iter().map(charge).collect()
}

/// Runs `future` on a clock that jumps to the next timer whenever every task waits.
pub(crate) fn virtual_clock<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime without I/O asks nothing of the system").block_on(future)
}
