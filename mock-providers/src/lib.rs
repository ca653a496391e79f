//! Mock LLM providers that replay a recording and bill what is really sent.

mod config;
mod provider;
pub mod tokens;

pub use config::{ProviderConfig, TimeSpan};
pub use provider::{Answer, Basis, Bill, Call, ConfigError, Pace, Place, Provider, Rejection};
