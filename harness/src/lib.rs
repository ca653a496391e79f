//! The `toolfare` command. Its interface is the command line; nothing here is a Rust API.
//!
//! A `Scenario` names variants, each a list of traces and a `Config`. What-ifs rewrite a trace, the
//! agent plays it into a `Script` (tools offered, programs and memory run, budget applied), and
//! a `Driver` sends the script's trips to an `Endpoint`. The records that come back make the result.

mod advice;
mod agent;
#[doc(hidden)]
pub mod bench;
mod child;
mod code_mode;
mod commands;
mod draw;
mod drive;
mod failure;
mod gate;
mod hosting;
mod import;
mod init;
mod inspect;
mod load;
mod measure;
mod memory;
mod output;
mod parallel;
mod plan;
mod record;
mod recorder;
mod retry;
mod scenario;
mod simulated;
mod sources;
mod stored;
mod sweep;
mod threads;
mod what_if;

#[doc(hidden)]
pub use commands::main;
