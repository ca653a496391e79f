//! Seeded failures.

use std::time::Duration;

use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolfare_wire::{ApiError, Finish, Part, Protocol, Refusal, Reply};

use crate::shared::draws::Draws;

use crate::{Answer, Basis, ConfigError, TimeSpan};

/// The share of requests that meet each fault, from 0 to 1. A request meets at most one, and a
/// retry draws again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FaultConfig {
    /// A 429 that no quota explains. It names no wait, so clients use their own back-off.
    pub rate_limit: f64,
    /// A 500.
    pub server_error: f64,
    /// A 529 from Anthropic's API and a 503 from the others.
    pub overloaded: f64,
    /// Silence for `stall_for` before the reply, which is billed even if the client gives up.
    pub stall: f64,
    /// Set it above the client's timeout to test a hang, or below it to lengthen the tail.
    pub stall_for: TimeSpan,
    /// The connection drops halfway through the reply. The input and half the output are billed.
    pub cut: f64,
    /// An error event halfway through a stream, billed like `cut`. SDKs do not retry after a 200.
    /// A request that is not streamed gets a 500.
    pub stream_error: f64,
    /// A time in which every request is refused as overloaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outage: Option<Outage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Outage {
    /// Since the run began.
    pub start: TimeSpan,
    /// How long it lasts.
    pub duration: TimeSpan,
}

/// What went wrong with one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    RateLimit,
    ServerError,
    Overloaded,
    Outage,
    /// The answer's pace includes the silence.
    Stall,
    /// The answer's reply is what got through. Drop the connection after it, with no closing event.
    Cut,
    /// The answer's reply is what got through, and holds the error that follows it.
    StreamError,
}

impl Default for FaultConfig {
    fn default() -> Self {
        Self {
            rate_limit: 0.0,
            server_error: 0.0,
            overloaded: 0.0,
            stall: 0.0,
            stall_for: TimeSpan(Duration::from_secs(60)),
            cut: 0.0,
            stream_error: 0.0,
            outage: None,
        }
    }
}

impl FaultConfig {
    fn shares(&self) -> [(Fault, &'static str, f64); 6] {
        [
            (Fault::RateLimit, "rate_limit", self.rate_limit),
            (Fault::ServerError, "server_error", self.server_error),
            (Fault::Overloaded, "overloaded", self.overloaded),
            (Fault::Stall, "stall", self.stall),
            (Fault::Cut, "cut", self.cut),
            (Fault::StreamError, "stream_error", self.stream_error),
        ]
    }

    fn total(&self) -> f64 {
        self.shares().iter().map(|(.., share)| share).sum()
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        if let Some((_, key, _)) = self.shares().iter().find(|(.., share)| !(0.0..=1.0).contains(share)) {
            return Err(ConfigError(format!(
                "provider.faults.{key} is a share from 0 to 1: write 5% as 0.05"
            )));
        }
        if self.total() > 1.0 + 1e-9 {
            return Err(ConfigError("provider.faults: the shares add up to more than 1".into()));
        }
        Ok(())
    }

    pub(crate) fn draw(&self, now: Duration, draws: Draws, stream: bool) -> Option<Fault> {
        if self.outage.is_some_and(|it| (it.start.0..it.start.0 + it.duration.0).contains(&now)) {
            return Some(Fault::Outage);
        }
        if self.total() == 0.0 {
            return None;
        }
        let mut left: f64 = draws.stream("fault").random();
        let (fault, ..) = self.shares().into_iter().find(|(.., share)| {
            left -= share;
            left < 0.0
        })?;
        Some(if fault == Fault::StreamError && !stream { Fault::ServerError } else { fault })
    }

    /// Does to an answer what its `fault` says.
    pub(crate) fn strike(&self, protocol: Protocol, answer: &mut Answer) {
        let Answer { reply, bill, pace, fault, .. } = answer;
        *reply = match fault {
            Some(Fault::Cut) => Reply { finish: Finish::Cut, ..first_half(reply) },
            Some(Fault::StreamError) => Reply {
                error: Some(ApiError { status: 200, ..protocol.refuse(Refusal::Overloaded) }),
                ..first_half(reply)
            },
            Some(Fault::Stall) => return *pace = pace.delayed(self.stall_for.0),
            _ => return,
        };
        bill.usage.output /= 2;
        bill.usage.reasoning = bill.usage.reasoning.min(bill.usage.output);
        (bill.output_basis, bill.cost_basis, pace.basis) =
            (Basis::Modelled, Basis::Modelled, Basis::Modelled);
        pace.done -= (pace.done - pace.first_token) / 2;
    }

    pub(crate) fn describe(&self) -> Option<String> {
        let drawn =
            self.shares().into_iter().filter(|(.., share)| *share > 0.0).map(|(fault, key, share)| {
                let length =
                    if fault == Fault::Stall { format!(" of {}", self.stall_for) } else { String::new() };
                format!("{key}{length} on {}% of requests", (share * 1e6).round() / 1e4)
            });
        let outage = self.outage.map(|it| format!("an outage of {} from {}", it.duration, it.start));
        let all: Vec<String> = drawn.chain(outage).collect();
        (!all.is_empty()).then(|| format!("Faults are injected: {}.", all.join("; ")))
    }
}

/// What a client has of a reply that broke off halfway: some text, and no call that it could run.
fn first_half(reply: &Reply) -> Reply {
    let text = reply.parts.iter().find_map(Part::as_text);
    let half = text.map(|text| Part::Text(text[..text.floor_char_boundary(text.len() / 2)].into()));
    Reply { parts: half.into_iter().collect(), finish: Finish::Done, ..reply.clone() }
}
