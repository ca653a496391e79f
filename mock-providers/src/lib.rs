//! Mock LLM providers that replay a recording and bill what is really sent.
//!
//! A [`Provider`] does no I/O. Told the time and a [`Call`], it gives an [`Answer`] (a reply, its
//! [`Bill`] and its [`Pace`]) or a [`Rejection`]. [`ProviderConfig`] sets its rules, [`PriceList`]
//! prices usage that came from elsewhere, and [`tokens`] estimates what a request is billed.
//!
//! A [`Server`] puts a provider on a socket and tells an [`Observer`] what it serves. `Replay` mounts
//! one on a wiremock server, for Rust tests.
//!
//! For other programs, `Replay` and [`ProviderConfig`] are kept stable. The rest is shared by toolfare's own
//! crates.

mod account;
mod api;
mod assumptions;
mod billing;
mod cache;
mod call;
mod config;
mod digest;
mod draws;
mod faults;
mod generated;
mod latency;
mod locate;
mod model;
mod model_name;
mod prices;
mod provider;
mod proxy;
mod quota;
mod recent;
mod rejection;
#[cfg(feature = "wiremock")]
mod replay;
#[cfg(test)]
mod samples;
mod script;
mod server;
mod slots;
pub mod tokens;
mod unchanged;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use api::{ATTEMPT_HEADER, Observer, TOOL_RESULTS_PATH, TRACE_NAMES_PATH, TraceNames};
pub use cache::{Block, CacheMode, PrefixBreak, prefix_break};
pub use call::{Answer, Bill, Call, Pace, Place};
pub use config::{ConfigError, ProviderConfig, TimeSpan};
pub use faults::{Fault, FaultConfig, Outage};
pub use latency::{Latency, LatencySource, LatencyTable};
pub use model_name::{Family, Maker, ModelName};
pub use prices::{ModelPrices, ModelRef, PriceList, Tariff};
pub use provider::Provider;
pub use proxy::{Proxy, Tally, Upstream};
pub use quota::{BucketState, Limit, QuotaConfig, QuotaRules, Tier, charge_at};
pub use rejection::{Cause, LazyError, Rejection};
#[cfg(feature = "wiremock")]
pub use replay::Replay;
pub use server::Server;
pub use toolfare_results::Basis;

/// A panic while serving one request must not fail all the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
