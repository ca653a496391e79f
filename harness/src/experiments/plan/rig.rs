//! One variant, simulated at one steady rate after another.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use toolfare_mock_providers::{Provider, ProviderConfig, TimeSpan};
use toolfare_results::plan::{Ceiling, Goal};

use super::footprint::Footprint;
use super::trial::Trial;
use crate::experiments::load::{self, Arrivals, LoadConfig, Rate, Traffic};
use crate::experiments::measure::Prepared;
use crate::failure::Failure;
use crate::scenario::plan::LARGEST_SAMPLE;

/// A higher rate is simulated as a share of itself, on that share of every limit, so that the work stays
/// bounded. A small system absorbs bursts less well than a large one, so this errs low.
const HIGHEST_SIMULATED_RATE: f64 = 500.0;
/// Slots and workers are never scaled below this, where losing a part of one would show.
const SMALLEST_SCALED_POOL: f64 = 200.0;
/// The last conversations of a run meet a falling load, so a run lasts this many times a conversation.
const LIFETIMES_MEASURED: f64 = 8.0;
const MOST_IN_FLIGHT: f64 = 50_000.0;
/// Five years.
const LONGEST_TRIAL_MINUTES: f64 = 5.0 * 365.0 * 1440.0;

pub(super) struct Rig<'a> {
    pub prepared: &'a Prepared<'a>,
    /// Its arrivals, weights, think time and workers apply. Each trial sets its own rate and length.
    pub load: &'a LoadConfig,
    pub goal: &'a Goal,
    /// How many conversations a trial measures, at least.
    pub sample: f64,
    pub seed: u64,
}

/// A provider's settings, and what follows from them by arithmetic.
pub(super) struct Supply {
    pub config: ProviderConfig,
    pub footprint: Footprint,
    /// Lowest first.
    pub ceilings: Vec<Ceiling>,
}

impl Supply {
    /// Infinite where nothing is limited.
    pub(super) fn ceiling(&self) -> f64 {
        self.ceilings.first().map_or(f64::INFINITY, |lowest| lowest.rate_per_minute)
    }
}

/// The size of a run, in conversations.
#[derive(Clone, Copy)]
struct Length {
    warm_up: f64,
    measured: f64,
}

impl Rig<'_> {
    pub(super) fn provider(&self, config: &ProviderConfig) -> Result<Provider, Failure> {
        let traces = self.prepared.scripts.iter().map(|script| script.trace.clone()).collect();
        Ok(Provider::new(traces, config, self.seed)?)
    }

    pub(super) fn workers(&self) -> Option<usize> {
        self.load.workers.map(|workers| workers.get() as usize)
    }

    /// The traces that are drawn, each with its weight.
    pub(super) fn weights(&self) -> impl Iterator<Item = (usize, f64)> {
        let weights = self.prepared.scripts.iter().map(|script| self.load.weight(&script.trace.name));
        weights.enumerate().filter(|(_, weight)| *weight > 0.0)
    }

    /// Fails on a mix of traces that cannot be sent.
    pub(super) fn check(&self) -> Result<(), Failure> {
        self.traffic(self.load, 1.0, Length { warm_up: 0.0, measured: 1.0 }).map(drop)
    }

    /// With the cache as warm as `rate` keeps it.
    pub(super) fn supply(&self, config: ProviderConfig, rate: f64) -> Result<Supply, Failure> {
        let footprint = Footprint::measure(self, &config, rate)?;
        Ok(Supply { ceilings: footprint.ceilings(self, &config)?, footprint, config })
    }

    /// Conversations so far apart that each finds the provider idle and its buckets full.
    pub(super) fn alone(&self, supply: &Supply) -> Result<Trial, Failure> {
        let gap_minutes = (2.0 + supply.footprint.longest_seconds / 30.0).max(2.0 / supply.ceiling());
        let load = LoadConfig { arrivals: Arrivals::Constant, ..self.load.clone() };
        // The same warm-up as under load, so that the same draws of traces and faults are measured.
        let length = Length { warm_up: self.sample / 2.0, measured: self.sample };
        let traffic = self.traffic(&load, 1.0 / gap_minutes, length)?;
        let result = load::simulate(self.prepared, &self.provider(&supply.config)?, &traffic);
        Trial::new(result, self.goal, 0.0, 1.0)
    }

    pub(super) fn trial(&self, supply: &Supply, rate: f64) -> Result<Trial, Failure> {
        let pools = supply.config.slots.into_iter().chain(self.workers());
        let scale = pools
            .map(|pool| pool as f64 / SMALLEST_SCALED_POOL)
            .fold(rate / HIGHEST_SIMULATED_RATE, f64::min)
            .max(1.0);
        let scaled = |count: usize| (count as f64 / scale) as usize;
        let mut config = supply.config.clone();
        config.quota.other_traffic = 1.0 - (1.0 - config.quota.other_traffic) / scale;
        (config.slots, config.max_queue) = (config.slots.map(scaled), config.max_queue.map(scaled));
        let workers = self.workers().and_then(|workers| NonZeroU32::new(scaled(workers) as u32));

        let length = self.length(&supply.footprint, rate / scale, rate / supply.ceiling())?;
        let traffic = self.traffic(&LoadConfig { workers, ..self.load.clone() }, rate / scale, length)?;
        let mut trial = Trial::new(
            load::simulate(self.prepared, &self.provider(&config)?, &traffic),
            self.goal,
            rate,
            scale,
        )?;
        trial.point.meets_goal &= rate <= supply.ceiling();
        Ok(trial)
    }

    /// `pressure` is the rate as a share of the ceiling.
    fn length(&self, footprint: &Footprint, rate: f64, pressure: f64) -> Result<Length, Failure> {
        let in_flight = rate * footprint.seconds / 60.0;
        if in_flight > MOST_IN_FLIGHT {
            return Err(Failure::Input(format!(
                "variant `{}` would have over 50,000 conversations under way at once, which is more than plan \
                 simulates; plan a share of the limits, or shorten load.think_time",
                self.prepared.variant.name
            )));
        }
        // Above the ceiling, the minute's worth that a full bucket holds must be used up first.
        let to_drain = if pressure > 1.0 { 1.5 * rate / (pressure - 1.0) } else { 0.0 };
        let to_fill = (2.0 * rate * footprint.longest_seconds / 60.0).min(LARGEST_SAMPLE);
        let warm_up = (self.sample / 2.0).max(to_drain + to_fill);
        Ok(Length { warm_up, measured: self.sample.max(LIFETIMES_MEASURED * in_flight) })
    }

    /// A sample of random arrivals comes a little faster or slower than asked, which near a ceiling decides
    /// the verdict. Time is stretched so that the measured ones come at exactly `rate`.
    fn traffic(&self, load: &LoadConfig, rate: f64, length: Length) -> Result<Traffic, Failure> {
        let shrink = (rate * LONGEST_TRIAL_MINUTES / (length.warm_up + length.measured)).min(1.0);
        let (warm_up, measured) = (length.warm_up * shrink, (length.measured * shrink).ceil());
        let at = |per_second: f64| {
            let config = LoadConfig {
                rate: Some(Rate { per_second }),
                warm_up: TimeSpan(Duration::from_secs_f64(warm_up / per_second)),
                conversations: NonZeroU64::new(measured as u64),
                stages: Vec::new(),
                concurrency: None,
                duration: None,
                goodput_within: None,
                ..load.clone()
            };
            Traffic::new(config, &self.prepared.scripts, self.seed)
        };
        let per_second = rate / 60.0;
        let end = at(per_second)?.horizon.unwrap_or_default().as_secs_f64();
        at(per_second * ((end * per_second - warm_up) / measured).clamp(0.5, 2.0))
    }
}
