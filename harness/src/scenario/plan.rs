//! The `[plan]` table of a scenario.

use std::num::{NonZeroU32, NonZeroU64};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use toolfare_mock_providers::TimeSpan;
use toolfare_results::plan::{Demand, Goal, Latency, Slo};

use super::load::{Arrivals, Rate};

const SECONDS_A_DAY: f64 = 86_400.0;
/// The measured conversations of a simulation, unless a far percentile needs more.
const USUAL_SAMPLE: f64 = 4000.0;
pub(crate) const LARGEST_SAMPLE: f64 = 1e6;
/// How many conversations a sample holds beyond its furthest percentile.
const IN_THE_TAIL: f64 = 40.0;

/// What `plan` aims for. The flags of the same names override these.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PlanConfig {
    /// Latencies to stay within, such as p95=30s, trip.p99=10s or first_token.mean=2s
    #[arg(long, value_name = "STAT=TIME", value_delimiter = ',')]
    #[schemars(with = "Vec<String>")]
    slo: Vec<SloText>,
    /// The share of conversations that must complete, such as 99.9%; 99% by default
    #[arg(long, value_name = "SHARE")]
    #[schemars(with = "Option<String>")]
    completion: Option<Share>,
    /// Size and price a demand of this many users
    #[arg(long, value_name = "N")]
    users: Option<NonZeroU64>,
    /// Size and price a demand of this mean rate, such as 300/min, in place of users
    #[arg(long, value_name = "RATE", conflicts_with_all = ["users", "per_user"])]
    rate: Option<Rate>,
    /// How often a user starts a conversation on average, such as 5/day
    #[arg(long, value_name = "RATE")]
    per_user: Option<Rate>,
    /// The busiest minutes' rate over the mean rate; 1 by default
    #[arg(long, value_name = "FACTOR")]
    peak_factor: Option<f64>,
    /// How busy each equal part of a day is, such as 1,1,6,4 for its quarters; it sets the peak factor
    #[arg(long, value_name = "HEIGHTS", value_delimiter = ',')]
    daily_curve: Vec<f64>,
    /// Overrides load.arrivals; provisioned capacity can be sized for those that were recorded
    #[arg(long, value_name = "KIND")]
    #[serde(skip)]
    pub arrivals: Option<Arrivals>,
    /// The API model to compare hosting with; those that were recorded by default
    #[arg(long, value_name = "MODEL")]
    against: Option<String>,
    /// Conversations measured at each rate; more are steadier and slower. 4000 by default
    #[arg(long, value_name = "N")]
    pub sample: Option<NonZeroU32>,
}

impl PlanConfig {
    /// Ours, with what we leave out taken from `base`.
    pub(crate) fn over(&self, base: &Self) -> Self {
        let shaped = if self.peak_factor.is_some() || !self.daily_curve.is_empty() { self } else { base };
        Self {
            slo: if self.slo.is_empty() { &base.slo } else { &self.slo }.clone(),
            completion: self.completion.or(base.completion),
            users: self.users.or(base.users.filter(|_| self.rate.is_none())),
            per_user: self.per_user.or(base.per_user.filter(|_| self.rate.is_none())),
            rate: self.rate.or(base.rate.filter(|_| self.users.is_none() && self.per_user.is_none())),
            against: self.against.clone().or(base.against.clone()),
            peak_factor: shaped.peak_factor,
            daily_curve: shaped.daily_curve.clone(),
            arrivals: self.arrivals,
            sample: self.sample.or(base.sample),
        }
    }

    pub(crate) fn goal(&self) -> Result<Goal, &'static str> {
        let peak_factor = self.peak_of_curve()?.or(self.peak_factor).unwrap_or(1.0);
        if !(1.0..=1e6).contains(&peak_factor) {
            return Err("the peak factor is the busiest rate over the mean, from 1 to 1,000,000");
        }
        let is_rate = self.rate.is_some();
        if is_rate && (self.users.is_some() || self.per_user.is_some()) {
            return Err("a demand is a rate or a number of users; leave out one");
        }
        let demand = match self.rate.or(self.per_user).map(|rate| rate.per_second * SECONDS_A_DAY) {
            None if self.users.is_some() || self.peak_factor.is_some() || !self.daily_curve.is_empty() => {
                return Err("say how active a user is: --per-user 5/day, or plan.per_user");
            }
            None => None,
            Some(0.0) => return Err("the rate must be above 0"),
            Some(per_user_per_day) => {
                let users = self.users.map(NonZeroU64::get).or(is_rate.then_some(1));
                Some(Demand { users, per_user_per_day, peak_factor, is_rate })
            }
        };
        let slos = self.slo.iter().map(|slo| slo.0).collect();
        Ok(Goal {
            slos,
            completion: self.completion.map_or(0.99, |share| share.0),
            demand,
            daily_curve: self.daily_curve.clone(),
            against: self.against.clone(),
        })
    }

    fn peak_of_curve(&self) -> Result<Option<f64>, &'static str> {
        let (curve, sum) = (&self.daily_curve, self.daily_curve.iter().sum::<f64>());
        match curve.len() {
            0 => Ok(None),
            _ if self.peak_factor.is_some() => {
                Err("a daily curve has its own peak; leave out the peak factor")
            }
            2..=144 if sum > 0.0 && curve.iter().all(|height| (0.0..1e15).contains(height)) => {
                Ok(Some((curve.iter().copied().fold(0.0, f64::max) * curve.len() as f64 / sum).max(1.0)))
            }
            _ => {
                Err("a daily curve is 2 to 144 numbers from 0, not all of them 0, such as one for each hour")
            }
        }
    }

    pub(crate) fn sample(&self, goal: &Goal) -> Result<f64, &'static str> {
        match self.sample.map_or(sample_needed(goal), |given| given.get().into()) {
            ..100.0 => Err("the sample must be at least 100 conversations"),
            sample if sample <= LARGEST_SAMPLE => Ok(sample),
            _ => Err("that takes a sample of over 1,000,000 conversations; aim for 99.99% at most"),
        }
    }
}

pub(crate) fn sample_needed(goal: &Goal) -> f64 {
    let shares = goal.slos.iter().filter_map(|slo| Some(slo.percentile? / 100.0)).chain([goal.completion]);
    let needed = shares.filter(|share| *share < 1.0).map(|share| (IN_THE_TAIL / (1.0 - share)).round());
    needed.fold(USUAL_SAMPLE, f64::max)
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct SloText(Slo);

impl FromStr for SloText {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let (name, time) =
            text.split_once(['=', '<']).ok_or("write a statistic and a time, like `p95=30s`")?;
        let named =
            name.trim().split_once('.').filter(|(first, _)| !first.ends_with(|c: char| c.is_ascii_digit()));
        let (latency, statistic) = named.unwrap_or(("conversation", name.trim()));
        let latency = match latency {
            "conversation" => Latency::Conversation,
            "trip" => Latency::Trip,
            "first_token" => Latency::FirstToken,
            "per_output_token" => Latency::PerOutputToken,
            _ => {
                return Err(format!(
                    "`{latency}` is not a latency; use conversation, trip, first_token or per_output_token"
                ));
            }
        };
        let percentile = statistic.strip_prefix('p').and_then(|percent| percent.parse::<f64>().ok());
        let percentile = percentile.filter(|percent| *percent > 0.0 && *percent < 100.0);
        if percentile.is_none() && statistic != "mean" {
            return Err(format!(
                "`{statistic}` is not a statistic; use mean, or a percentile under 100 like p95"
            ));
        }
        let seconds = time.trim_start_matches('=').parse::<TimeSpan>()?.0.as_secs_f64();
        Ok(Self(Slo { latency, percentile, seconds }))
    }
}

impl TryFrom<String> for SloText {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Above 0 and up to 1, written `99%` or `0.99`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
struct Share(f64);

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Moving the point in the text keeps 99.9% equal to 0.999, which dividing by 100 does not.
        let share =
            text.trim().replace('%', "e-2").parse().ok().filter(|share| *share > 0.0 && *share <= 1.0);
        share.map(Self).ok_or_else(|| format!("`{text}` is not a share; write one like `99%` or `0.99`"))
    }
}

impl TryFrom<toml::Value> for Share {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}
