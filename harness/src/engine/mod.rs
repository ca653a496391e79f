//! Sends conversations, and tells of every request in one [`TripEvent`].
//!
//! The [`Driver`] sends a script to an endpoint: `simulated` on a virtual clock, or `live` over HTTP.
//! `hosted` serves a client that toolfare does not drive, and `recorded` takes a recording as it stands.

mod awaited;
pub(crate) mod child;
mod clock;
pub(crate) mod draw;
mod drive;
mod event;
pub(crate) mod hosted;
pub(crate) mod live;
mod prepared;
pub(crate) mod recorded;
pub(crate) mod retry;
mod simulated;
pub(crate) mod traffic;

pub(crate) use drive::{Driver, Endpoint};
pub(crate) use event::{AnswerStart, Charge, End, Ending, FailedRequest, Played, Response, TripEvent};
pub(crate) use prepared::{Batches, Prepared};
pub(crate) use simulated::{NEVER, Simulated, TIME_BETWEEN_TRACES, play_alone};
