//! The ways a provider turns a request away.

use std::ops::Deref;
use std::sync::OnceLock;
use std::time::Duration;

use toolfare_wire::{ApiError, Protocol, RateLimit, Refusal, Text};

use crate::quota::Throttle;
use crate::{BucketState, Fault, Limit};

/// A request that the provider turned away unbilled.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub error: LazyError,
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
    /// The provisioned capacity lacks room.
    Provisioned,
    QueueFull,
    Fault(Fault),
}

/// Reads as an [`ApiError`]. A search for capacity meets millions of rate limits and shows a few, so their
/// words are found only when something other than the status is read.
#[derive(Clone, Debug)]
pub struct LazyError {
    pub status: u16,
    words: Box<Words>,
}

#[derive(Clone, Debug)]
enum Words {
    Known(ApiError),
    RateLimit { protocol: Protocol, model: Text, hit: RateLimit<'static>, worded: OnceLock<ApiError> },
}

impl From<ApiError> for LazyError {
    fn from(error: ApiError) -> Self {
        Self { status: error.status, words: Box::new(Words::Known(error)) }
    }
}

impl Deref for LazyError {
    type Target = ApiError;

    fn deref(&self) -> &ApiError {
        match &*self.words {
            Words::Known(error) => error,
            Words::RateLimit { protocol, model, hit, worded } => {
                worded.get_or_init(|| protocol.refuse(Refusal::RateLimit(RateLimit { model, ..*hit })))
            }
        }
    }
}

impl From<ApiError> for Rejection {
    fn from(error: ApiError) -> Self {
        Self::because(Cause::Other, error)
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

    pub(crate) fn throttled(protocol: Protocol, model: &Text, throttle: Throttle) -> Self {
        let Throttle { limit, capacity, used, requested, wait, state } = throttle;
        let hit = RateLimit { model: "", quota: limit.on_the_wire(), limit: capacity, used, requested, wait };
        let cause = if wait.is_some() { Cause::Quota(limit) } else { Cause::TooLarge(limit) };
        let words =
            Box::new(Words::RateLimit { protocol, model: model.clone(), hit, worded: OnceLock::new() });
        let error = LazyError { status: 429, words };
        Self { error, retry_after: wait, diverged: false, cause, quota: state.into() }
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
        Self { error: error.into(), retry_after: None, diverged: false, cause, quota: Box::default() }
    }
}
