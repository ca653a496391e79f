//! What goes into the provider and what comes out.

use std::time::Duration;

use toolfare_wire::{ApiError, Protocol, Reply, Request, Text, Usage};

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

/// What a figure rests on, firmest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    Recorded,
    Recounted,
    Modelled,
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

#[derive(Clone, Debug)]
pub struct Answer {
    /// `None` for generated text.
    pub place: Option<Place>,
    /// A recorded error is replayed as a reply with its `error` set, and costs what it was recorded to.
    pub reply: Reply,
    pub bill: Bill,
    pub pace: Pace,
}

/// A request that the provider turned away unbilled.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub error: ApiError,
    pub retry_after: Option<Duration>,
    /// The request fits no trace.
    pub diverged: bool,
}
