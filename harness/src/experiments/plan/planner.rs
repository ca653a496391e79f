//! One variant, simulated at one steady rate after another.

use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use toolfare_mock_providers::{ProviderSettings, TimeSpan};
use toolfare_reports::format::number;
use toolfare_results::plan::{Ceiling, Goal};

use super::footprint::Footprint;
use super::hosting;
use super::trial::Trial;
use crate::engine::Prepared;
use crate::engine::traffic::Traffic;
use crate::experiments::load;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::scenario::load::{Arrivals, LoadConfig, Rate};
use crate::scenario::plan::LARGEST_SAMPLE;

/// A higher rate is simulated as a share of itself, on that share of every limit, so that the work stays
/// bounded. A small system absorbs bursts less well than a large one, so this errs low.
const HIGHEST_SIMULATED_RATE: f64 = 500.0;
/// Slots and workers are never scaled below this, where losing a part of one would show.
const SMALLEST_SCALED_POOL: f64 = 200.0;
/// The last conversations of a run meet a falling load, so a run lasts this many times a conversation.
const LIFETIMES_MEASURED: f64 = 8.0;
const MOST_IN_FLIGHT: f64 = 50_000.0;
/// Conversations of more trips than this are long: a rate is first tried on a smaller sample of them.
const SHORT_CONVERSATION_TRIPS: f64 = 20.0;
const SMALLEST_SAMPLE: f64 = 100.0;
/// Five years.
const LONGEST_TRIAL_MINUTES: f64 = 5.0 * 365.0 * 1440.0;

#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    pub prepared: &'a Prepared<'a>,
    /// Its arrivals, weights, think time and workers apply. Each trial sets its own rate and length.
    pub load: &'a LoadConfig,
    pub goal: &'a Goal,
    /// How many conversations a trial measures, at least.
    pub sample: f64,
    /// The sample is smaller than the goal asks for, and no stage of it is tried first.
    pub is_sampled_by_trips: bool,
    pub progress: &'a Progress,
}

/// A provider's settings, and what follows from them by arithmetic.
pub(super) struct Supply {
    pub config: ProviderSettings,
    pub footprint: Footprint,
    /// Lowest first.
    pub ceilings: Vec<Ceiling>,
}

impl Supply {
    /// Under other limits, of which a conversation takes the same.
    pub(super) fn with(&self, planner: &Planner<'_>, config: ProviderSettings) -> Result<Self, Failure> {
        Ok(Self {
            ceilings: self.footprint.ceilings(planner, &config)?,
            footprint: self.footprint.clone(),
            config,
        })
    }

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

impl Planner<'_> {
    /// The share of some conversations that takes as long to simulate as all of them would, were they short.
    pub(super) fn affordable_share(&self) -> f64 {
        let trips =
            self.weights().map(|(trace, weight)| weight * self.prepared.scripts[trace].steps.len() as f64);
        let mean_trips = trips.sum::<f64>() / self.weights().map(|(_, weight)| weight).sum::<f64>();
        (SHORT_CONVERSATION_TRIPS / mean_trips).min(1.0)
    }

    /// A server's trials are slower and its queues show in every trip, so long conversations are sampled by
    /// their trips.
    pub(super) fn for_server(self) -> Self {
        let sample =
            (self.sample * self.affordable_share()).ceil().max(2.0 * SMALLEST_SAMPLE).min(self.sample);
        Self { sample, is_sampled_by_trips: sample < self.sample, ..self }
    }

    /// `None` where every trial takes the whole sample.
    pub(super) fn first_sample(&self) -> Option<f64> {
        Some((self.sample * self.affordable_share()).ceil().max(SMALLEST_SAMPLE))
            .filter(|it| *it < self.sample)
    }

    /// The smaller sample that a trial begins with, if it has stages.
    fn first_stage(&self) -> Option<f64> {
        self.first_sample().filter(|_| !self.is_sampled_by_trips)
    }

    /// For a question that the smaller sample can answer.
    pub(super) fn rough(&self) -> Self {
        Self { sample: self.first_stage().unwrap_or(self.sample), ..*self }
    }

    /// Simulates the whole sample, unless a smaller one `settles` the matter.
    fn in_stages(
        &self,
        simulate: impl Fn(f64) -> Result<Trial, Failure>,
        settles: impl Fn(&Trial) -> bool,
    ) -> Result<Trial, Failure> {
        let first = self.first_stage().map(&simulate).transpose()?;
        first.filter(settles).map_or_else(|| simulate(self.sample), Ok)
    }

    fn warm_up(&self) -> f64 {
        self.first_sample().unwrap_or(self.sample) / 2.0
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
    pub(super) fn supply(&self, config: ProviderSettings, rate: f64) -> Result<Supply, Failure> {
        let footprint = Footprint::measure(self, &config, rate)?;
        Ok(Supply { ceilings: footprint.ceilings(self, &config)?, footprint, config })
    }

    /// Conversations so far apart that each finds the provider idle and its buckets full.
    pub(super) fn alone(&self, supply: &Supply) -> Result<Trial, Failure> {
        let gap_minutes = (2.0 + supply.footprint.longest_seconds / 30.0).max(2.0 / supply.ceiling());
        let load = LoadConfig { arrivals: Some(Arrivals::Constant), ..self.load.clone() };
        let simulate = |measured| {
            // The same warm-up as under load, so that the same draws of traces and faults are measured.
            let traffic =
                self.traffic(&load, 1.0 / gap_minutes, Length { warm_up: self.warm_up(), measured })?;
            let result = load::simulate(self.prepared, &self.prepared.provider(&supply.config)?, &traffic);
            Trial::new(result, self.goal, 0.0, 1.0)
        };
        // Only a limit brings on trials that would show a miss by themselves.
        let is_tried_again = |trial: &Trial| trial.point.meets_goal && !supply.ceilings.is_empty();
        self.in_stages(simulate, |trial| is_tried_again(trial) || trial.clearly_misses(self.goal))
    }

    pub(super) fn trial(&self, supply: &Supply, rate: f64) -> Result<Trial, Failure> {
        let pools = supply.config.slots.into_iter().chain(self.workers());
        let mut config = supply.config.clone();
        let wanted = config.server.as_ref().map_or(rate / HIGHEST_SIMULATED_RATE, hosting::alike);
        let mut scale = pools.map(|pool| pool as f64 / SMALLEST_SCALED_POOL).fold(wanted, f64::min).max(1.0);
        let mut one_in = 1;
        if let Some(fleet) = &mut config.server {
            (scale, one_in) = hosting::scale_down(fleet, scale);
        }
        let scaled = |count: usize| (count as f64 / scale) as usize;
        config.quota.other_traffic = 1.0 - (1.0 - config.quota.other_traffic) / scale;
        (config.slots, config.max_queue) = (config.slots.map(scaled), config.max_queue.map(scaled));
        config.provisioned = config.provisioned.map(|units| units.scaled_down(scale));
        let workers = self.workers().and_then(|workers| NonZeroU32::new(scaled(workers) as u32));

        let load = LoadConfig { workers, ..self.load.clone() };
        let simulate = |sample| {
            let length = self.length(&supply.footprint, rate / scale, rate / supply.ceiling(), sample)?;
            let all =
                Length { warm_up: length.warm_up * one_in as f64, measured: length.measured * one_in as f64 };
            let mut traffic = self.traffic(&load, rate / scale * one_in as f64, all)?;
            traffic.shard.count = one_in;
            let result = load::simulate(self.prepared, &self.prepared.provider(&config)?, &traffic);
            Trial::new(result, self.goal, rate, scale)
        };
        self.progress.set_text(format!("{} at {} a minute", self.prepared.variant.name, number(rate)));
        let mut trial =
            self.in_stages(simulate, |trial| rate > supply.ceiling() || trial.clearly_misses(self.goal))?;
        trial.point.meets_goal &= rate <= supply.ceiling();
        Ok(trial)
    }

    /// `fullness` is the rate as a share of the ceiling.
    fn length(
        &self,
        footprint: &Footprint,
        rate: f64,
        fullness: f64,
        sample: f64,
    ) -> Result<Length, Failure> {
        let in_flight = rate * footprint.seconds / 60.0;
        if in_flight > MOST_IN_FLIGHT {
            return Err(Failure::Input(format!(
                "variant `{}` would have over 50,000 conversations under way at once, which is more than plan \
                 simulates; plan a share of the limits, or shorten load.think_time",
                self.prepared.variant.name
            )));
        }
        // Above the ceiling, the minute's worth that a full bucket holds must be used up first.
        let to_drain = if fullness > 1.0 { 1.5 * rate / (fullness - 1.0) } else { 0.0 };
        let to_fill = (2.0 * rate * footprint.longest_seconds / 60.0).min(LARGEST_SAMPLE);
        let warm_up = self.warm_up().max(to_drain + to_fill);
        Ok(Length { warm_up, measured: sample.max(LIFETIMES_MEASURED * in_flight) })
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
                // A plan chooses its own rates.
                arrivals: load.arrivals.filter(|arrivals| *arrivals != Arrivals::Recorded),
                ..load.clone()
            };
            Traffic::new(config, &self.prepared.scripts, self.prepared.seed)
        };
        let per_second = rate / 60.0;
        let end = at(per_second)?.horizon.unwrap_or_default().as_secs_f64();
        at(per_second * ((end * per_second - warm_up) / measured).clamp(0.5, 2.0))
    }
}
