//! Mock LLM providers that replay a recording and bill what is really sent.
//!
//! A [`Provider`] does no I/O. Told the time and a [`Call`], it gives an [`Answer`] (a reply, its
//! [`Bill`] and its [`Pace`]) or a [`Rejection`]. [`ProviderSettings`] set its rules, [`PriceList`]
//! prices usage that came from elsewhere, and [`tokens`] estimates what a request is billed.
//!
//! A [`Server`] puts a provider on a socket and tells an [`Observer`] what it serves. `Replay` mounts
//! one on a wiremock server, for Rust tests.
//!
//! For other programs, `Replay` and [`ProviderConfig`] are kept stable. The rest is shared by toolfare's own
//! crates.

mod api;
pub mod batching;
mod billing;
mod cache;
mod config;
mod latency;
mod locate;
mod prices;
mod provider;
mod provisioned;
mod proxy;
mod quota;
mod server;
mod settings;
mod shared;
pub mod tokens;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(feature = "wiremock")]
pub use api::replay::Replay;
pub use api::{ATTEMPT_HEADER, Observer, TOOL_RESULTS_PATH, TRACE_NAMES_PATH, TraceNames};
pub use cache::{Block, CacheMode, CacheTerms, PrefixBreak, prefix_break};
pub use config::{ConfigError, ProviderConfig, TimeSpan};
pub use latency::{Latency, LatencySource, LatencyTable};
pub use prices::{
    Doubt, Invoice, Kind, Line, List, ModelPrices, ModelRef, PriceList, Quote, Rates, Tariff, Terms,
    TierSource,
};
pub use provider::Provider;
pub use provider::batched::UnderWay;
pub use provider::call::{Answer, Bill, Call, Pace, Place};
pub use provider::faults::{Fault, FaultConfig, Outage};
pub use provider::pricing::Pricing;
pub use provider::rejection::{Cause, LazyError, Rejection};
pub use provisioned::{CapacityKind, Claim, Cover, Full, MINUTES_A_MONTH, Meter, Offer, Provisioned, Term};
pub use proxy::{AwsKeys, OciKey, Proxy, Reusable, SigningKeys, Tally, Upstream};
pub use quota::{BucketState, Limit, QuotaConfig, QuotaRules, Tier, charge_at};
pub use server::Server;
pub use settings::ProviderSettings;
pub use toolfare_results::Basis;

/// A panic while serving one request must not fail all the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
