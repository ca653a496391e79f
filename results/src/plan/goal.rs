//! What a plan is asked.

use serde::{Deserialize, Serialize};

use super::Figures;
use crate::load::Latencies;

const MINUTES_A_DAY: f64 = 1440.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub slos: Vec<Slo>,
    /// The share of conversations that must complete.
    pub completion: f64,
    pub demand: Option<Demand>,
    /// How busy each equal part of a day is, against the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub daily_curve: Vec<f64>,
    /// The API model that hosting is compared with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<String>,
}

/// A latency that must not be exceeded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slo {
    pub latency: Latency,
    /// From 0 to 100; `None` for the mean.
    pub percentile: Option<f64>,
    pub seconds: f64,
}

/// In the order of [`Latencies::all`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Latency {
    Conversation,
    Trip,
    FirstToken,
    PerOutputToken,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Demand {
    /// `None` asks only how many users the highest rate serves.
    pub users: Option<u64>,
    pub per_user_per_day: f64,
    /// The busiest minutes' rate over the mean rate.
    pub peak_factor: f64,
    /// It was given as a rate, which stands here as that of one user.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rate: bool,
}

impl Goal {
    pub fn is_met_by(&self, figures: &Figures) -> bool {
        figures.completed >= self.completion && self.missed_slo(figures).is_none()
    }

    /// The first SLO that is exceeded, and by what time.
    pub fn missed_slo(&self, figures: &Figures) -> Option<(Slo, f64)> {
        let measured = self.slos.iter().zip(&figures.slo_seconds);
        measured.filter_map(|(slo, time)| Some((*slo, (*time)?))).find(|(slo, time)| *time > slo.seconds)
    }
}

impl Slo {
    pub fn measure(&self, latencies: &Latencies) -> Option<f64> {
        let times = latencies.all()[self.latency as usize];
        self.percentile.map_or(times.mean(), |percent| times.percentile(percent))
    }

    /// Such as `p95`, or `first token p99`.
    pub fn name(&self) -> String {
        let statistic = self.percentile.map_or("mean".into(), |percent| format!("p{percent}"));
        match self.latency {
            Latency::Conversation => statistic,
            other => format!("{} {statistic}", Latencies::LABELS[other as usize]),
        }
    }
}

impl Demand {
    const DAYS_A_MONTH: f64 = 30.0;

    /// Conversations a minute; `None` without a number of users.
    pub fn mean_rate(&self) -> Option<f64> {
        Some(self.users? as f64 * self.per_user_per_day / MINUTES_A_DAY)
    }

    pub fn conversations_a_month(&self) -> Option<f64> {
        Some(self.users? as f64 * self.per_user_per_day * Self::DAYS_A_MONTH)
    }

    /// The users whose peak is within `rate` conversations a minute.
    pub fn users_served(&self, rate: f64) -> u64 {
        let users = rate * MINUTES_A_DAY / (self.per_user_per_day * self.peak_factor);
        // A whole number that rounding left a hair short is still that number.
        (users + 1e-6) as u64
    }
}
