//! The `toolfare` command. Its interface is the command line; nothing here is a Rust API.
//!
//! A `Scenario` names variants, each a list of traces and a `Config`. What-ifs rewrite a trace, the
//! agent plays it into a `Script` (tools offered, programs and memory run, budget applied), and
//! a `Driver` sends the script's trips to an `Endpoint`. The records that come back make the result.

mod accounting;
mod agent;
#[doc(hidden)]
pub mod bench;
mod commands;
mod engine;
mod experiments;
mod failure;
mod output;
mod parallel;
#[allow(dead_code)]
mod progress;
mod scenario;
mod what_if;

#[doc(hidden)]
pub use commands::main;
