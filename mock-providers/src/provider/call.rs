//! What goes into the provider and what comes out.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use toolfare_wire::{Protocol, Reply, Request, Text, Usage};

use crate::{Basis, BucketState, Cover, Fault, UnderWay};

/// A request as it reaches the provider.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub protocol: Protocol,
    pub request: &'a Request,
    /// Given by toolfare's own driver. Without it the provider finds the place from the request.
    pub place: Option<Place>,
    /// 0 for the first try.
    pub attempt: u32,
}

/// One trip of one copy of a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub trace: usize,
    pub trip: usize,
    /// Tells copies apart, and chooses their random stream.
    pub conversation: u64,
}

impl Place {
    /// The request header that carries a place, written `TRACE/TRIP/CONVERSATION`.
    pub const HEADER: &str = "toolfare-place";
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.trace, self.trip, self.conversation)
    }
}

impl FromStr for Place {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (trace, rest) = text.split_once('/')?;
            let (trip, conversation) = rest.split_once('/')?;
            let (trace, trip) = (trace.parse().ok()?, trip.parse().ok()?);
            Some(Self { trace, trip, conversation: conversation.parse().ok()? })
        };
        parse()
            .ok_or_else(|| format!("{} must be three whole numbers: TRACE/TRIP/CONVERSATION.", Self::HEADER))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bill {
    /// The model that was priced.
    pub model: Text,
    pub usage: Usage,
    /// `None` when the model has no known price.
    pub cost_usd: Option<f64>,
    pub input_basis: Basis,
    pub output_basis: Basis,
    /// Modelled when the cache split is.
    pub cost_basis: Basis,
}

/// Times since the request arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    /// Until a slot was free.
    pub queued: Duration,
    pub first_token: Duration,
    pub done: Duration,
    pub basis: Basis,
}

impl Pace {
    /// Of a reply that a server has yet to time.
    pub(crate) const PENDING: Self = Self {
        queued: Duration::ZERO,
        first_token: Duration::ZERO,
        done: Duration::ZERO,
        basis: Basis::Modelled,
    };

    pub(crate) fn delayed(self, delay: Duration) -> Self {
        let basis = if delay.is_zero() { self.basis } else { Basis::Modelled };
        Self { first_token: self.first_token + delay, done: self.done + delay, basis, ..self }
    }
}

#[derive(Clone, Debug)]
pub struct Answer {
    /// `None` for generated text.
    pub place: Option<Place>,
    /// A recorded error is replayed as a reply with its `error` set, and costs what it was recorded to.
    pub reply: Reply,
    pub bill: Bill,
    pub pace: Pace,
    /// An injected fault, which `reply`, `bill` and `pace` already reflect.
    pub fault: Option<Fault>,
    /// The model's buckets after this call; empty without a quota.
    pub quota: Vec<BucketState>,
    /// `None` unless capacity is provisioned for its model.
    pub cover: Option<Cover>,
    /// Set while a batching server works on it.
    pub under_way: Option<UnderWay>,
}
