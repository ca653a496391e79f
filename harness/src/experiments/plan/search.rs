//! The search for a variant's highest steady rate.

use toolfare_results::plan::{Bound, Point};

use super::footprint::tidy;
use super::rig::{Rig, Supply};
use super::trial::Trial;
use crate::failure::Failure;
use crate::parallel;

/// The highest share of a ceiling that is tried. Nearer to it, a bucket or a queue takes longer to settle
/// than a trial lasts, so a rate could look steady and not be.
pub(super) const USABLE: f64 = 0.98;
/// Shares of the ceiling that draw the curve.
const UNDER: [f64; 6] = [0.25, 0.5, 0.7, 0.8, 0.9, USABLE];
/// A quota sheds what is over it, so overload is steady too. A queue would grow without end.
const OVER: [f64; 2] = [1.1, 1.25];
/// The answer is within this share of a rate that misses the goal.
const PRECISION: f64 = 0.01;
/// Below this share of the ceiling, no rate is worth having.
const NEGLIGIBLE: f64 = 1e-4;

pub(super) struct Search {
    /// The highest rate below which every rate tried meets the goal; 0 if none does.
    pub rate: f64,
    /// The lowest rate under the ceiling that misses the goal.
    pub missed: Option<Trial>,
    /// In order of rate.
    pub curve: Vec<Point>,
}

impl Search {
    pub(super) fn run(rig: &Rig<'_>, supply: &Supply) -> Result<Self, Failure> {
        let ceiling = supply.ceiling();
        let sheds = supply.ceilings.first().is_some_and(|it| {
            it.limit.is_quota() && it.limit != Bound::Quota(toolfare_results::QuotaLimit::Rpd)
        });
        let shares = UNDER.iter().chain(OVER.iter().filter(|_| sheds));
        let rates: Vec<f64> = shares.map(|share| round_down(share * ceiling)).collect();
        let mut search = Self { rate: 0.0, missed: None, curve: Vec::new() };
        for trial in parallel::map(&rates, |rate| rig.trial(supply, *rate)) {
            let trial = trial?;
            match search.missed.is_none() && trial.point.rate_per_minute <= ceiling {
                true => search.narrow(trial),
                false => search.curve.push(trial.point),
            }
        }
        while let Some(rate) = search.next_rate().filter(|rate| *rate > NEGLIGIBLE * ceiling) {
            search.narrow(rig.trial(supply, rate)?);
        }
        search.curve.sort_by(|a, b| a.rate_per_minute.total_cmp(&b.rate_per_minute));
        Ok(search)
    }

    fn narrow(&mut self, trial: Trial) {
        self.curve.push(trial.point.clone());
        match trial.point.meets_goal {
            true => self.rate = trial.point.rate_per_minute,
            false => self.missed = Some(trial),
        }
    }

    fn next_rate(&self) -> Option<f64> {
        let missed = self.missed.as_ref()?.point.rate_per_minute;
        let middle = round_down((self.rate + missed) / 2.0);
        (missed - self.rate > PRECISION * missed && middle > self.rate).then_some(middle)
    }

    /// Kleinrock's knee: where throughput over latency is greatest.
    pub(super) fn knee(&self, ceiling: f64) -> Option<f64> {
        let power = |point: &Point| {
            let latency = point.figures.mean_seconds.unwrap_or(f64::INFINITY).max(f64::EPSILON);
            point.rate_per_minute * point.figures.completed / latency
        };
        let steady = self.curve.iter().filter(|point| point.rate_per_minute <= ceiling);
        steady.max_by(|a, b| power(a).total_cmp(&power(b))).map(|point| point.rate_per_minute)
    }
}

/// To three significant digits, so that the rate reported is one that was tried.
pub(super) fn round_down(rate: f64) -> f64 {
    let step = 10f64.powf(rate.log10().floor() - 2.0);
    tidy(tidy(rate / step).floor() * step)
}
