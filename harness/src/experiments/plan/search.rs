//! The search for a variant's highest steady rate.

use rayon::prelude::*;
use toolfare_results::plan::{Bound, Goal, Point};

use super::footprint::tidy;
use super::planner::{Planner, Supply};
use super::trial::Trial;
use crate::failure::Failure;

/// The highest share of a ceiling that is tried. Nearer to it, a bucket or a queue takes longer to settle
/// than a trial lasts, so a rate could look steady and not be.
pub(super) const USABLE: f64 = 0.98;
/// Shares of the ceiling that draw the curve.
const UNDER: [f64; 6] = [0.25, 0.5, 0.7, 0.8, 0.9, USABLE];
/// A quota sheds what is over it, so overload is steady too. A queue would grow without end.
const OVER: [f64; 2] = [1.1, 1.25];
/// The answer is within this share of a rate that misses the goal.
const PRECISION: f64 = 0.01;
/// The same two for a small sample, which can tell no more.
const ROUGHLY: (&[f64], f64) = (&[0.1, 0.25, 0.5, USABLE], 0.05);
/// Rounds in which the answer is guessed. Where losses set in suddenly, guesses would only creep up on it.
const GUESSES: u32 = 2;
/// Two rates this far from a guess differ by about the error of the usual sample, which loses 40 ± 6.
const AROUND_A_GUESS: [f64; 2] = [0.92, 1.08];
/// Below this share of the ceiling, no rate is worth having.
const NEGLIGIBLE: f64 = 1e-4;

pub(super) struct Search {
    /// The highest rate below which every rate tried meets the goal; 0 if none does.
    pub rate: f64,
    /// Its trial.
    pub met: Option<Trial>,
    /// The lowest rate under the ceiling that misses the goal.
    pub missed: Option<Trial>,
    /// In order of rate.
    pub curve: Vec<Point>,
}

impl Search {
    pub(super) fn run(planner: &Planner<'_>, supply: &Supply) -> Result<Self, Failure> {
        let ceiling = supply.ceiling();
        let sheds = supply.ceilings.first().is_some_and(|it| {
            it.limit.is_quota() && it.limit != Bound::Quota(toolfare_results::QuotaLimit::Rpd)
        });
        let (under, precision) = if planner.is_sampled_by_trips { ROUGHLY } else { (&UNDER[..], PRECISION) };
        let shares = under.iter().chain(OVER.iter().filter(|_| sheds));
        let mut rates: Vec<f64> = shares.map(|share| round_down(share * ceiling)).collect();
        let mut search = Self { rate: 0.0, met: None, missed: None, curve: Vec::new() };
        // Trials of long conversations are slow, so two run at once, and none only to split a tie.
        let is_long = planner.first_sample().is_some();
        let mut guesses = 0..if is_long { GUESSES } else { 0 };
        while !(rates.is_empty() || is_long && search.is_tied(planner.goal)) {
            let mut has_missed = false;
            for trial in Vec::from_par_iter(rates.par_iter().map(|rate| planner.trial(supply, *rate))) {
                let trial = trial?;
                search.curve.push(trial.point.clone());
                match trial.point.meets_goal {
                    _ if has_missed || trial.point.rate_per_minute > ceiling => {}
                    true => (search.rate, search.met) = (trial.point.rate_per_minute, Some(trial)),
                    false => (search.missed, has_missed) = (Some(trial), true),
                }
            }
            let guessed = guesses.next().and_then(|_| search.guessed_rates(planner.goal));
            rates = guessed.unwrap_or_else(|| search.next_rates(if is_long { 2 } else { 1 }, precision));
            rates.retain(|rate| *rate > NEGLIGIBLE * ceiling);
        }
        search.curve.sort_by(|a, b| a.rate_per_minute.total_cmp(&b.rate_per_minute));
        Ok(search)
    }

    pub(super) fn highest(&self) -> Option<&Point> {
        self.met.as_ref().map(|trial| &trial.point)
    }

    /// The sample cannot tell the highest rate that met the goal from the lowest that missed it.
    fn is_tied(&self, goal: &Goal) -> bool {
        self.highest().zip(self.missed.as_ref()).is_some_and(|(met, missed)| missed.is_as_good_as(met, goal))
    }

    /// Around the rate that just meets the goal, if losses grow in a straight line up to the lowest miss.
    fn guessed_rates(&self, goal: &Goal) -> Option<Vec<f64>> {
        let missed = &self.missed.as_ref().filter(|it| goal.missed_slo(&it.point.figures).is_none())?.point;
        let met = self.highest().map_or(1.0, |point| point.figures.completed);
        let share = (met - goal.completion) / (met - missed.figures.completed);
        let guess = self.rate + share * (missed.rate_per_minute - self.rate);
        let mut rates = AROUND_A_GUESS.map(|factor| round_down(factor * guess)).to_vec();
        rates.retain(|rate| self.rate < *rate && *rate < missed.rate_per_minute);
        (!rates.is_empty()).then_some(rates)
    }

    /// Evenly between the highest rate that met the goal and the lowest that missed it.
    fn next_rates(&self, count: u32, precision: f64) -> Vec<f64> {
        let missed = self.missed.as_ref().map_or(self.rate, |trial| trial.point.rate_per_minute);
        let between =
            |step| round_down(self.rate + (missed - self.rate) * f64::from(step) / f64::from(count + 1));
        let mut rates = Vec::from_iter((1..=count).map(between));
        rates.retain(|rate| missed - self.rate > precision * missed && *rate > self.rate);
        rates.dedup();
        rates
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
