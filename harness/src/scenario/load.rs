//! The `[load]` table of a scenario.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::num::{NonZeroU32, NonZeroU64};
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use toolfare_mock_providers::TimeSpan;
use toolfare_reports::format;

/// The traffic that `load` sends. Give one of `rate`, `stages` and `concurrency`, or recorded `arrivals`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LoadConfig {
    /// Conversations start at this rate, however slow the replies are.
    pub rate: Option<Rate>,
    /// Rates to run one after another.
    pub stages: Vec<Stage>,
    /// This many users each start a conversation when their last has ended, so a slow provider gets
    /// less traffic.
    pub concurrency: Option<NonZeroU32>,
    /// How arrivals are spaced. The default is "poisson", or "recorded" for a length trace that is given
    /// no rate, stages or concurrency.
    pub arrivals: Option<Arrivals>,
    /// How long conversations keep starting, after the warm-up. Those under way then run to their end.
    pub duration: Option<TimeSpan>,
    /// How many start, after the warm-up.
    pub conversations: Option<NonZeroU64>,
    /// Traffic that is sent first and left out of the figures. A quota starts full and a cache empty.
    pub warm_up: TimeSpan,
    /// The user's time before each later turn and, under `concurrency`, between conversations. It is
    /// left out of latency. By default a simulation keeps the recorded pauses, and a live run has none.
    pub think_time: Option<TimeSpan>,
    /// How many conversations the agent can run at once, such as a database's job slots. The rest wait
    /// in order.
    pub workers: Option<NonZeroU32>,
    /// How often each trace is drawn, by name. A trace that is not named weighs 1.
    pub weights: BTreeMap<String, f64>,
    /// A conversation that takes longer is left out of goodput.
    pub goodput_within: Option<TimeSpan>,
}

impl LoadConfig {
    pub(crate) fn arrivals(&self) -> Arrivals {
        self.arrivals.unwrap_or_default()
    }

    pub(crate) fn has_shape(&self) -> bool {
        self.rate.is_some() || !self.stages.is_empty() || self.concurrency.is_some()
    }

    /// How many conversations its rates start, warm-up included; 0 without a rate.
    pub(crate) fn expected_arrivals(&self) -> f64 {
        let mut left = self.duration.map_or(f64::INFINITY, |span| span.0.as_secs_f64());
        let stages = self.stages.iter().map(|stage| (stage.rate, stage.duration.0.as_secs_f64()));
        let spans = Vec::from_iter(self.rate.map(|rate| (rate, f64::INFINITY)).into_iter().chain(stages));
        let in_span = |&(rate, seconds): &(Rate, f64)| {
            let seconds = seconds.min(left);
            left -= seconds;
            rate.per_second * seconds
        };
        let measured: f64 = spans.iter().map(in_span).sum();
        let warm_up = spans.first().map_or(0.0, |(rate, _)| rate.per_second * self.warm_up.0.as_secs_f64());
        warm_up + self.conversations.map_or(measured, |count| measured.min(count.get() as f64))
    }

    pub(crate) fn think_time(&self) -> Duration {
        self.think_time.unwrap_or_default().0
    }

    pub(crate) fn weight(&self, trace: &str) -> f64 {
        self.weights.get(trace).copied().unwrap_or(1.0)
    }
}

/// How arrivals are spaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Arrivals {
    /// At random, as independent users arrive
    #[default]
    Poisson,
    /// Evenly
    Constant,
    /// When each conversation began, as its recording has it
    Recorded,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stage {
    /// The stage's rate of new conversations.
    pub rate: Rate,
    /// How long the stage lasts.
    pub duration: TimeSpan,
}

impl FromStr for Stage {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (rate, duration) = text.split_once(':').ok_or("write a rate and a duration, like `5/s:2m`")?;
        Ok(Self { rate: rate.parse()?, duration: duration.parse()? })
    }
}

/// Conversations in a unit of time, written like `5/s` or `300/min`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Rate {
    pub per_second: f64,
}

impl Rate {
    /// Arrivals are timed to the microsecond.
    const MOST_PER_SECOND: f64 = 1e6;
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (count, unit) = text.split_once('/')?;
            let seconds = match unit.trim().to_lowercase().as_str() {
                "s" | "sec" | "second" => 1.0,
                "m" | "min" | "minute" => 60.0,
                "h" | "hr" | "hour" => 3600.0,
                "d" | "day" => 86_400.0,
                span => span.parse::<TimeSpan>().ok()?.0.as_secs_f64(),
            };
            Some(count.trim().parse::<f64>().ok()? / seconds).filter(|rate| *rate >= 0.0)
        };
        match parse() {
            Some(per_second) if per_second <= Self::MOST_PER_SECOND => Ok(Self { per_second }),
            Some(_) => Err(format!("`{text}` is more than a million a second")),
            None => Err(format!("`{text}` is not a rate; write one like `5/s`, `300/min` or `1000/h`")),
        }
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} a minute", format::number(self.per_second * 60.0))
    }
}

impl JsonSchema for Rate {
    fn schema_name() -> Cow<'static, str> {
        "Rate".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["5/s", "300/min"] })
    }
}
