//! The ways a provider turns a request away.

use std::time::Duration;

use toolfare_wire::{ApiError, Protocol, RateLimit, Refusal};

use crate::quota::Throttle;
use crate::{BucketState, Fault, Limit};

/// A request that the provider turned away unbilled.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub error: ApiError,
    /// Exactly how long until the quota has room. A client learns it rounded up, or not at all:
    /// see [`Protocol::advertised_wait`].
    pub retry_after: Option<Duration>,
    /// The request fits no trace.
    pub diverged: bool,
    pub cause: Cause,
    /// The model's buckets, if a quota refused the request.
    pub quota: Box<[BucketState]>,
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
        Self { error, retry_after: None, diverged: false, cause: Cause::Other, quota: Box::default() }
    }
}

impl Rejection {
    pub(crate) fn diverged(message: String) -> Self {
        let (code, message) = ("diverged".into(), message.into());
        Self { diverged: true, ..ApiError { status: 400, code, message, ..ApiError::default() }.into() }
    }

    pub(crate) fn overflow(protocol: Protocol, tokens: u64, limit: u64) -> Self {
        Self::because(Cause::ContextWindow, protocol.refuse(Refusal::ContextOverflow { tokens, limit }))
    }

    pub(crate) fn throttled(protocol: Protocol, model: &str, throttle: Throttle) -> Self {
        let Throttle { limit, capacity, used, requested, wait, state } = throttle;
        let hit = RateLimit { model, quota: limit.on_the_wire(), limit: capacity, used, requested, wait };
        let cause = if wait.is_some() { Cause::Quota(limit) } else { Cause::TooLarge(limit) };
        Self {
            retry_after: wait,
            quota: state.into(),
            ..Self::because(cause, protocol.refuse(Refusal::RateLimit(hit)))
        }
    }

    pub(crate) fn queue_full(protocol: Protocol) -> Self {
        Self::because(Cause::QueueFull, protocol.refuse(Refusal::Overloaded))
    }

    /// `None` for a fault that strikes after the request is accepted.
    pub(crate) fn of_fault(protocol: Protocol, fault: Fault) -> Option<Self> {
        let refusal = match fault {
            Fault::RateLimit => Refusal::SlowDown,
            Fault::ServerError => Refusal::ServerError,
            Fault::Overloaded | Fault::Outage => Refusal::Overloaded,
            Fault::Stall | Fault::Cut | Fault::StreamError => return None,
        };
        Some(Self::because(Cause::Fault(fault), protocol.refuse(refusal)))
    }

    fn because(cause: Cause, error: ApiError) -> Self {
        Self { cause, ..error.into() }
    }
}
