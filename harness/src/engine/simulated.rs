//! The provider in this process, on a virtual clock.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use toolfare_mock_providers::batching::Ticket;
use toolfare_mock_providers::{
    self as mock, Answer, BucketState, Call, Fault, Place, Provider, Rejection, UnderWay,
};
use toolfare_results::load::Cause;
use toolfare_results::{Basis, ConversationRecord};

use super::awaited::Awaited;
use super::clock::Clock;
use super::{AnswerStart, Charge, Driver, End, Endpoint, FailedRequest, Played, Response};
use crate::agent::Script;
use crate::scenario::AgentConfig;

/// Longer than any cache entry or quota window, so that each trace of a run starts cold.
pub(crate) const TIME_BETWEEN_TRACES: Duration = Duration::from_secs(25 * 3600);

/// For a run that nothing can stop.
pub(crate) static NEVER: AtomicBool = AtomicBool::new(false);

pub(crate) struct Simulated<'a> {
    provider: &'a Provider,
    clock: Clock,
    awaited: Awaited,
    stopped: &'a AtomicBool,
}

impl<'a> Simulated<'a> {
    pub(crate) fn new(provider: &'a Provider, stopped: &'a AtomicBool) -> Self {
        Self { provider, clock: Clock::default(), awaited: Awaited::default(), stopped }
    }

    /// Runs conversations with this endpoint to their end. Their waits take no real time.
    pub(crate) fn run<T>(&self, conversations: impl Future<Output = T>) -> T {
        self.clock.run(conversations, |limit| self.awaited.advance(self.provider, limit))
    }

    async fn batched(
        &self,
        mut answer: Answer,
        ticket: Ticket,
        call: &Call<'_>,
        timeout: Option<Duration>,
    ) -> Response {
        let deadline = timeout.map(|timeout| self.clock.now().saturating_add(timeout));
        let Some(progress) = self.awaited.end_of(ticket, &self.clock, deadline, call.request.stream).await
        else {
            let answer = (!self.provider.withdraw(ticket)).then_some(answer);
            let failure = Some(FailedRequest::noticed(Cause::Timeout, ""));
            return Response { answer, failure, took: timeout.unwrap_or_default(), ..Response::default() };
        };
        self.provider.settle(&mut answer, call.request, progress);
        // Such a server streams its reasoning too.
        let answer_began =
            Some(AnswerStart { at: answer.pace.first_token, events_before: answer.bill.usage.output });
        Response { answer_began, ..answered(answer, call.request.stream, timeout) }
    }
}

/// Sends each of the provider's scripts by itself. `numbers` are their places among all of the variant's.
pub(crate) fn play_alone<'a>(
    scripts: &'a [Script],
    provider: &Provider,
    agent: &AgentConfig,
    seed: u64,
    numbers: impl IntoIterator<Item = usize>,
) -> Vec<Played<'a>> {
    let endpoint = &Simulated::new(provider, &NEVER);
    let driver = Driver { endpoint, agent, think_time: None, seed };
    // A log may last for days.
    let mut free_at = Duration::ZERO;
    let play = |((place, script), number): ((usize, &'a Script), usize)| {
        let first = Place { trace: place, trip: 0, conversation: number as u64 };
        let mut due = TIME_BETWEEN_TRACES * number.min(place + 1) as u32;
        if script.trace.is_one_request() {
            // It finds in the cache what the requests before it left there.
            let arrival = script.trace.arrival_ms().and_then(|ms| Duration::try_from_secs_f64(ms / 1e3).ok());
            due = arrival.filter(|at| at.as_secs() < u32::MAX.into()).unwrap_or(due);
        } else if script.trace.agent.from_log {
            due = due.max(free_at);
        }
        let events = RefCell::new(Vec::with_capacity(script.steps.len()));
        let ending =
            endpoint.run(driver.converse(script, first, due, |event| events.borrow_mut().push(event)));
        free_at = ending.at + TIME_BETWEEN_TRACES;
        let (mut events, ended) = (events.into_inner(), ending.at - ending.thought);
        events.sort_by_key(|event| event.trip);
        let failure = if let End::GaveUp(failure) = &ending.end { Some(failure) } else { None };
        let record = ConversationRecord {
            name: script.trace.name.clone(),
            past_call_cap: script.past_call_cap,
            past_context_window: failure.is_some_and(|failure| failure.cause == Cause::ContextWindow),
            outcome: ending.end.outcome(script),
            reason: failure.map(|failure| failure.describe()).or_else(|| script.reason.clone()),
            gave_up_at: failure.map(|_| (ended - due).as_secs_f64()),
            shape_basis: failure.map_or(script.shape_basis, |_| Basis::Modelled),
            budget: Some(script.budget.clone()),
            refusals: script.refusals.clone(),
            ..ConversationRecord::default()
        };
        let Script { trace, memory_tools, .. } = script;
        Played { trace, place, memory_tools, due, ended, events, ending: record }
    };
    scripts.iter().enumerate().zip(numbers).map(play).collect()
}

impl Endpoint for Simulated<'_> {
    const WAITS: Basis = Basis::Modelled;

    async fn send(&self, at: Duration, call: Call<'_>, timeout: Option<Duration>) -> Option<Response> {
        self.wait_until(at).await;
        if self.stopped.load(Ordering::Relaxed) {
            return None;
        }
        Some(match self.provider.handle(at, call) {
            Ok(answer) => match &answer.under_way {
                Some(UnderWay { ticket, .. }) => {
                    let ticket = *ticket;
                    Box::pin(self.batched(answer, ticket, &call, timeout)).await
                }
                None => answered(answer, call.request.stream, timeout),
            },
            Err(rejection) => rejected(rejection, &call),
        })
    }

    async fn wait_until(&self, at: Duration) {
        self.clock.sleep_until(at).await;
    }
}

fn answered(mut answer: Answer, streaming: bool, timeout: Option<Duration>) -> Response {
    let silence = if streaming { answer.pace.first_token } else { answer.pace.done };
    let timed_out = timeout.filter(|timeout| silence > *timeout);
    let failure = match answer.fault {
        _ if timed_out.is_some() => Some(FailedRequest::noticed(Cause::Timeout, "")),
        Some(Fault::Cut) => Some(FailedRequest::noticed(Cause::Cut, "").mid_stream(streaming)),
        Some(Fault::StreamError) => {
            let error = answer.reply.error.clone().unwrap_or_default().into();
            Some(FailedRequest { cause: Cause::StreamError, error, wait: None, should_retry: None })
        }
        _ => None,
    };
    let took = timed_out.unwrap_or(answer.pace.done);
    let quota = charges(std::mem::take(&mut answer.quota));
    Response { answer: Some(answer), failure, took, quota, ..Response::default() }
}

fn rejected(rejection: Rejection, call: &Call<'_>) -> Response {
    let Rejection { error, retry_after, cause, quota, .. } = rejection;
    let cause = match cause {
        mock::Cause::Quota(limit) => Cause::Quota(limit),
        mock::Cause::TooLarge(_) => Cause::TooLarge,
        mock::Cause::Provisioned => Cause::Provisioned,
        mock::Cause::QueueFull => Cause::QueueFull,
        mock::Cause::ContextWindow => Cause::ContextWindow,
        mock::Cause::Other | mock::Cause::Fault(_) => Cause::of_status(error.status),
    };
    let wait = retry_after.and_then(|wait| call.protocol.advertised_wait(wait));
    let failure = Some(FailedRequest { cause, error, wait, should_retry: None });
    Response { failure, quota: charges(quota.into()), ..Response::default() }
}

fn charges(buckets: Vec<BucketState>) -> Vec<Charge> {
    let charge = |BucketState { limit, capacity, charged, .. }| Charge { limit, capacity, charged };
    buckets.into_iter().map(charge).collect()
}
