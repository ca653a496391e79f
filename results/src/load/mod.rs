//! What `load` adds to a variant's result. Everything but the [`Rates`] is a sum or a histogram, so
//! shards merge exactly.

/// Adds the named counts of one value to those of another.
macro_rules! add {
    ($ours:expr, $theirs:ident $(.$part:ident)?: $first:ident $(, $rest:ident)*) => {
        $ours.$first = $ours.$first.saturating_add($theirs $(.$part)?.$first);
        add!($ours, $theirs $(.$part)?: $($rest),*);
    };
    ($ours:expr, $theirs:ident $(.$part:ident)?:) => {};
}

mod cause;
mod parts;
mod provisioned;
mod timeline;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use cause::Cause;
pub use parts::{Latencies, QuotaUse, Requests, TripTimes, Waits};
use parts::{micros, times};
pub use provisioned::ProvisionedUse;
pub use timeline::{Period, Timeline};

use crate::{Basis, Distribution};

/// Of the conversations that were due after the warm-up, unless a field says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadResult {
    pub setup: Setup,
    pub rates: Rates,
    /// Conversations in which every trip got its reply.
    pub served: u64,
    /// Those of them that ran to the end of their trace, and in time.
    pub good: u64,
    /// When the last one ended, since the run began.
    pub ended_seconds: f64,
    pub latency: Latencies,
    /// Seconds for each conversation, served or not.
    pub waiting: Waits<Distribution>,
    pub requests: Requests,
    pub setbacks: BTreeMap<Cause, Setbacks>,
    /// By the requests sent in the window, whichever conversation they belong to.
    pub quota: Vec<QuotaUse>,
    /// Only in a simulation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provisioned: Option<ProvisionedUse>,
    pub window: Window,
    /// How many seconds late the driver sent each request. Empty for a simulation.
    pub driver_lag: Distribution,
    pub timeline: Timeline,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// In words.
    pub traffic: String,
    /// `None` for a simulation.
    pub url: Option<String>,
    pub warm_up_seconds: f64,
    /// When conversations stopped starting, since the run began; `None` where a count of conversations
    /// ends a closed loop.
    pub arrivals_end_seconds: Option<f64>,
    pub goodput_within_seconds: Option<f64>,
    /// `poisson`, `constant` or `recorded`, or `closed` under a concurrency.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arrivals: Option<String>,
}

/// Worked out from the rest. `None` where no time passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    /// Conversations that were due, over the window.
    pub offered_per_minute: Option<f64>,
    /// Served conversations, over the time from the end of the warm-up until the last one ended.
    pub throughput_per_minute: Option<f64>,
    pub goodput_per_minute: Option<f64>,
    /// Conversations that were served within the window, the warm-up's included, over the window.
    pub steady_throughput_per_minute: Option<f64>,
    /// Over the window, counting from when each was due.
    pub mean_in_flight: Option<f64>,
}

/// What happened between the end of the warm-up and the end of arrivals, to any conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub served: u64,
    pub in_flight_microseconds: u64,
}

impl Window {
    pub fn occupy(&mut self, time: Duration) {
        self.in_flight_microseconds = self.in_flight_microseconds.saturating_add(micros(time));
    }
}

/// The requests that failed for one cause.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setbacks {
    pub requests: u64,
    /// The conversations that gave up on one.
    pub conversations: u64,
    /// The first message of the earliest conversation that met one.
    pub example: String,
    pub example_conversation: u64,
}

impl Setbacks {
    fn add(&mut self, requests: u64, conversation: u64, example: impl FnOnce() -> String) {
        if self.requests == 0 || conversation < self.example_conversation {
            (self.example, self.example_conversation) = (example(), conversation);
        }
        self.requests = self.requests.saturating_add(requests);
    }
}

impl LoadResult {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            rates: Rates::default(),
            served: 0,
            good: 0,
            ended_seconds: 0.0,
            latency: Latencies::default(),
            waiting: Waits { worker: times(), slot: times(), throttle: times(), retry: times() },
            requests: Requests::default(),
            setbacks: BTreeMap::new(),
            quota: Vec::new(),
            provisioned: None,
            window: Window::default(),
            driver_lag: times(),
            timeline: Timeline::default(),
        }
    }

    pub fn count_setback(&mut self, cause: Cause, conversation: u64, example: impl FnOnce() -> String) {
        self.setbacks.entry(cause).or_default().add(1, conversation, example);
    }

    pub fn count_failure(&mut self, cause: Cause) {
        self.setbacks.entry(cause).or_default().conversations += 1;
    }

    /// `latency` is `None` for a conversation that was not served.
    pub fn count_conversation(&mut self, ended: Duration, latency: Option<(Duration, Basis)>, good: bool) {
        self.ended_seconds = self.ended_seconds.max(micros(ended) as f64 / 1e6);
        self.good += u64::from(good);
        if let Some((latency, basis)) = latency {
            self.served += 1;
            self.latency.conversation.record(latency.as_secs_f64(), basis);
        }
    }

    pub fn count_waits(&mut self, waits: &Waits<Duration>, basis: Basis) {
        self.waiting.beside(waits).for_each(|(ours, wait)| ours.record(wait.as_secs_f64(), basis));
    }

    /// The length of the window, which runs from the end of the warm-up to the end of arrivals.
    pub fn window_seconds(&self) -> f64 {
        (self.setup.arrivals_end_seconds.unwrap_or(self.ended_seconds) - self.setup.warm_up_seconds).max(0.0)
    }

    /// Sets `rates`, once all of the variant's `conversations` are counted.
    pub fn work_out_rates(&mut self, conversations: u64) {
        let window = self.window_seconds();
        let whole = window.max(self.ended_seconds - self.setup.warm_up_seconds);
        let per_minute = |count: u64, seconds: f64| (seconds > 0.0).then(|| 60.0 * count as f64 / seconds);
        self.rates = Rates {
            offered_per_minute: per_minute(conversations, window),
            throughput_per_minute: per_minute(self.served, whole),
            goodput_per_minute: per_minute(self.good, whole),
            steady_throughput_per_minute: per_minute(self.window.served, window),
            mean_in_flight: (window > 0.0).then(|| self.window.in_flight_microseconds as f64 / 1e6 / window),
        };
    }

    /// The cause that failed most conversations, or else most requests.
    pub fn main_setback(&self) -> Option<Cause> {
        self.setbacks.iter().max_by_key(|(_, it)| (it.conversations, it.requests)).map(|(&cause, _)| cause)
    }

    /// `conversations` is the total of both.
    pub(crate) fn merge(&mut self, other: &Self, conversations: u64) {
        add!(self, other: served, good);
        add!(self.window, other.window: served, in_flight_microseconds);
        let ends = self.setup.arrivals_end_seconds.zip(other.setup.arrivals_end_seconds);
        self.setup.arrivals_end_seconds = ends.map(|(ours, theirs)| ours.max(theirs));
        self.ended_seconds = self.ended_seconds.max(other.ended_seconds);
        self.latency.merge(&other.latency);
        self.waiting.beside(&other.waiting).for_each(|(ours, theirs)| ours.merge(theirs));
        self.requests.merge(&other.requests);
        for (&cause, theirs) in &other.setbacks {
            let ours = self.setbacks.entry(cause).or_default();
            ours.add(theirs.requests, theirs.example_conversation, || theirs.example.clone());
            add!(ours, theirs: conversations);
        }
        QuotaUse::merge(&mut self.quota, &other.quota);
        if let Some(theirs) = &other.provisioned {
            match &mut self.provisioned {
                Some(ours) => ours.merge(theirs),
                none => *none = Some(theirs.clone()),
            }
        }
        self.driver_lag.merge(&other.driver_lag);
        self.timeline.merge(&other.timeline);
        self.work_out_rates(conversations);
    }
}
