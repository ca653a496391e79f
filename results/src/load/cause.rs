//! Why requests fail.

use serde::{Deserialize, Serialize};

use crate::QuotaLimit;

/// Why a request gave the agent nothing to go on with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(u8)]
pub enum Cause {
    /// A 429 from a limit that is not known.
    RateLimit = 1,
    /// The provisioned capacity had no room.
    Provisioned,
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
    /// Sorts first. It is declared last because serde needs an untagged variant there.
    #[serde(untagged)]
    Quota(QuotaLimit) = 0,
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

    pub fn is_quota(self) -> bool {
        matches!(self, Self::Quota(_))
    }

    /// The scenario key that sets the limit, where one does.
    pub fn key(self) -> Option<&'static str> {
        Some(match self {
            Self::Quota(limit) => limit.key(),
            Self::Provisioned => "provider.provisioned.units",
            Self::QueueFull => "provider.max_queue",
            Self::ContextWindow => "provider.context_window",
            Self::Timeout => "agent.timeout",
            _ => return None,
        })
    }

    /// Its name for people.
    pub fn label(self) -> &'static str {
        match self {
            Self::Quota(limit) => limit.label(),
            Self::RateLimit => "rate limit",
            Self::Provisioned => "provisioned capacity",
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
}
