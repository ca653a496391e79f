//! The `toolfare` command. Its interface is the command line; nothing here is a Rust API.
//!
//! Data goes one way through the folders, and none uses a later one: `scenario`, `what_if`, `agent`, `engine`,
//! `accounting`, `experiments`, `commands`. See `docs/architecture.md`.

mod accounting;
mod agent;
#[doc(hidden)]
pub mod bench;
mod commands;
mod engine;
mod experiments;
mod failure;
mod output;
mod progress;
mod scenario;
mod what_if;

#[doc(hidden)]
pub use commands::main;
