//! Why requests fail.

use serde::{Deserialize, Serialize};

/// Why a request gave the agent nothing to go on with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Rpm,
    Rpd,
    InputTpm,
    OutputTpm,
    Tpm,
    /// A 429 from a limit that is not known.
    RateLimit,
    /// The request is larger than a whole quota.
    TooLarge,
    QueueFull,
    Overloaded,
    ServerError,
    ContextWindow,
    /// Any other error status.
    Refused,
    Timeout,
    Connection,
    Cut,
    StreamError,
    BadReply,
    /// The run was stopped while the request was under way.
    Abandoned,
}

impl Cause {
    pub fn of_status(status: u16) -> Self {
        match status {
            200..300 => Self::StreamError,
            429 => Self::RateLimit,
            503 | 529 => Self::Overloaded,
            500.. => Self::ServerError,
            _ => Self::Refused,
        }
    }

    /// Whether it comes as a 429.
    pub fn is_throttling(self) -> bool {
        self <= Self::TooLarge
    }

    pub(super) fn is_quota(self) -> bool {
        self <= Self::Tpm
    }

    /// The scenario key that sets the limit, where one does.
    pub fn key(self) -> Option<&'static str> {
        Some(match self {
            Self::Rpm => "provider.quota.rpm",
            Self::Rpd => "provider.quota.rpd",
            Self::InputTpm => "provider.quota.input_tpm",
            Self::OutputTpm => "provider.quota.output_tpm",
            Self::Tpm => "provider.quota.tpm",
            Self::QueueFull => "provider.max_queue",
            Self::ContextWindow => "provider.context_window",
            Self::Timeout => "agent.timeout",
            _ => return None,
        })
    }

    /// Its name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Rpm => "requests a minute",
            Self::Rpd => "requests a day",
            Self::InputTpm => "input tokens a minute",
            Self::OutputTpm => "output tokens a minute",
            Self::Tpm => "tokens a minute",
            Self::RateLimit => "rate limit",
            Self::TooLarge => "larger than the quota",
            Self::QueueFull => "queue full",
            Self::Overloaded => "overloaded",
            Self::ServerError => "server error",
            Self::ContextWindow => "context window",
            Self::Refused => "refused",
            Self::Timeout => "timed out",
            Self::Connection => "connection failed",
            Self::Cut => "reply cut short",
            Self::StreamError => "error after 200",
            Self::BadReply => "unreadable reply",
            Self::Abandoned => "abandoned",
        }
    }

    /// The seconds in which a quota of this kind refills.
    pub(super) fn window_seconds(self) -> f64 {
        if self == Self::Rpd { 86_400.0 } else { 60.0 }
    }
}
