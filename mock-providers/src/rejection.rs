//! The ways a provider turns a request away.

use std::time::Duration;

use toolfare_wire::{ApiError, Protocol};

use crate::quota::Throttle;
use crate::{BucketState, Fault, Limit};

/// A request that the provider turned away unbilled.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub error: ApiError,
    /// Exactly how long until the quota has room. Headers round it up.
    pub retry_after: Option<Duration>,
    /// The request fits no trace.
    pub diverged: bool,
    pub cause: Cause,
    /// The model's buckets, if a quota refused the request.
    pub quota: Vec<BucketState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The request is invalid or fits no trace, or a real endpoint refused it.
    Other,
    ContextWindow,
    /// The bucket lacks room for now.
    Quota(Limit),
    /// The request is larger than the whole bucket, so no retry can pass.
    TooLarge(Limit),
    QueueFull,
    Fault(Fault),
}

impl From<ApiError> for Rejection {
    fn from(error: ApiError) -> Self {
        Self { error, retry_after: None, diverged: false, cause: Cause::Other, quota: Vec::new() }
    }
}

impl Rejection {
    pub(crate) fn diverged(message: String) -> Self {
        Self { diverged: true, ..error(400, "diverged", &message).into() }
    }

    pub(crate) fn overflow(_: Protocol, input: u64, window: u64) -> Self {
        let message = format!("prompt is too long: {input} tokens > {window} maximum");
        Self { cause: Cause::ContextWindow, ..error(400, "context_length_exceeded", &message).into() }
    }

    pub(crate) fn throttled(_: Protocol, model: &str, throttle: Throttle) -> Self {
        let Throttle { limit, capacity, used, requested, wait, state } = throttle;
        let message =
            format!("Rate limit reached for {model}: Limit {capacity}, Used {used}, Requested {requested}.");
        let cause = if wait.is_some() { Cause::Quota(limit) } else { Cause::TooLarge(limit) };
        Self { retry_after: wait, cause, quota: state, ..error(429, "rate_limit_exceeded", &message).into() }
    }

    pub(crate) fn queue_full(_: Protocol) -> Self {
        Self { cause: Cause::QueueFull, ..error(503, "", "server busy").into() }
    }

    /// `None` for a fault that strikes after the request is accepted.
    pub(crate) fn of_fault(protocol: Protocol, fault: Fault) -> Option<Self> {
        let error = match fault {
            Fault::RateLimit => error(429, "rate_limit_exceeded", "Rate limit reached."),
            Fault::ServerError => error(500, "", "Internal server error"),
            Fault::Overloaded | Fault::Outage => overloaded(protocol),
            Fault::Stall | Fault::Cut | Fault::StreamError => return None,
        };
        Some(Self { cause: Cause::Fault(fault), ..error.into() })
    }
}

pub(crate) fn overloaded(protocol: Protocol) -> ApiError {
    error(if protocol == Protocol::Anthropic { 529 } else { 503 }, "overloaded_error", "Overloaded")
}

fn error(status: u16, code: &str, message: &str) -> ApiError {
    ApiError { status, code: code.into(), message: message.into() }
}
