//! One variant, ready to be put under load.

use toolfare_mock_providers::{FaultConfig, Provider, ProviderSettings, QuotaConfig};
use toolfare_reports::format::{list, number};
use toolfare_results::{self as results, Keep, Metric, VariantResult};

use super::workers::Workers;
use crate::accounting::SteadyTraffic;
use crate::engine::traffic::{Shard, Traffic};
use crate::engine::{Prepared, play_alone};
use crate::failure::Failure;
use crate::scenario::Variant;
use crate::scenario::load::Arrivals;

pub(super) struct Job<'a> {
    pub prepared: Prepared<'a>,
    pub provider: Provider,
    pub traffic: Traffic,
    /// The records of each trace alone, at a provider under no pressure.
    pub alone: VariantResult,
}

pub(super) struct Outcome {
    pub variant: VariantResult,
    pub warnings: Vec<String>,
    pub partial: bool,
}

impl<'a> Job<'a> {
    /// Where a what-if assumes a probability, each simulated conversation draws its case. A live job has
    /// one case of each trace, which is all that `serve` holds.
    pub(super) fn new(
        variant: &'a Variant,
        seed: u64,
        shard: Shard,
        is_live: bool,
        keep: Keep,
    ) -> Result<Self, Failure> {
        let mut load = variant.config.load.clone();
        if !load.has_shape() && variant.is_length_trace() {
            load.arrivals.get_or_insert(Arrivals::Recorded);
        }
        let has_one_case = is_live || load.arrivals() == Arrivals::Recorded;
        let (mut prepared, load) = match has_one_case {
            true => (Prepared::new(variant, seed)?, load),
            false => Prepared::with_chances(variant, seed)?,
        };
        if has_one_case && prepared.is_one_of_several {
            let warning = "with --url or recorded arrivals every conversation has the expected number of failed programs, \
                           rounded; a simulation draws that number for each";
            prepared.warnings.push(warning.into());
        }
        let mut traffic = Traffic::new(load, &prepared.scripts, seed)?;
        traffic.shard = shard;
        if shard.count > 1 && traffic.config.workers.is_some() {
            return Err(Failure::Input(
                "shards cannot share load.workers: each would have the whole pool; run it unsharded".into(),
            ));
        }
        let provider = prepared.provider(&variant.config.provider)?;
        let mut job = Self { provider, prepared, traffic, alone: VariantResult::default() };
        job.alone = job.play_each_alone(keep)?;
        Ok(job)
    }

    /// A length trace has so many requests that they go a batch at a time.
    fn play_each_alone(&self, keep: Keep) -> Result<VariantResult, Failure> {
        let Prepared { variant, scripts, seed, .. } = &self.prepared;
        let size = if variant.is_length_trace() { Keep::ALL_UP_TO } else { scripts.len() };
        let paced = Provider::with_pace_of(&variant.traces, &self.calm_config(), *seed)?;
        let paced = paced.priced(variant.config.provider.forecast());
        let (mut alone, mut provider) = (VariantResult::default(), paced.for_traces(Vec::new()));
        for (scripts, first) in scripts.chunks(size).zip((0..).step_by(size)) {
            provider = paced.for_traces(Prepared::traces(scripts)).after(provider);
            let played = play_alone(scripts, &provider, &variant.config.agent, *seed, first..);
            let counted = SteadyTraffic { provider: &provider, window: None }.count(&played, true);
            alone.records.extend(counted.into_iter().map(|counted| counted.record));
            if variant.is_length_trace() {
                alone.trim(keep);
            }
        }
        Ok(alone)
    }

    /// The variant's provider without its quota, queue and faults.
    pub(super) fn calm_provider(&self) -> Result<Provider, Failure> {
        self.prepared.provider(&self.calm_config())
    }

    fn calm_config(&self) -> ProviderSettings {
        let mut config = self.prepared.variant.config.provider.unlimited();
        config.faults = FaultConfig::default();
        config
    }

    pub(super) fn check_simulation(&self) -> Result<(), Failure> {
        let (provider, load) = (&self.prepared.variant.config.provider, &self.traffic.config);
        let shared = [
            ("provider.quota", provider.quota != QuotaConfig::default()),
            ("provider.slots", provider.slots.is_some()),
            ("provider.server", provider.server.is_some()),
            ("provider.provisioned", provider.provisioned.is_some()),
        ];
        if provider.provisioned.as_ref().is_some_and(|it| it.units.is_none()) {
            return Err(Failure::Input(
                "set provider.provisioned.units; `toolfare plan` finds how many".into(),
            ));
        }
        let shared = list(shared.iter().filter(|(_, set)| *set).map(|(key, _)| *key), shared.len());
        if self.traffic.shard.count > 1 && !shared.is_empty() {
            return Err(Failure::Input(format!(
                "shards of a simulation cannot share {shared}: each has its own clock and provider, and would get \
                 all of it; run it unsharded, or point the shards at one `toolfare serve` with --url"
            )));
        }
        let mut drawn =
            self.alone.records.iter().filter(|record| load.weights.get(&record.name) != Some(&0.0));
        let instant =
            load.think_time().is_zero() && drawn.all(|record| Metric::Seconds.of(record) == Some(0.0));
        if instant
            && load.concurrency.is_some()
            && (load.conversations.is_none() || !load.warm_up.0.is_zero())
        {
            return Err(Failure::Input(
                "these conversations take no time, so users would never get through a duration or a warm-up; \
                 give only --conversations, or set provider.latency or load.think_time"
                    .into(),
            ));
        }
        Ok(())
    }

    pub(super) fn outcome(&self, workers: Workers<'_>) -> Outcome {
        let (load, mut warnings) = (&self.traffic.config, self.prepared.warnings.clone());
        if workers.ran_out.get() && load.workers.or(load.concurrency).is_none() {
            warnings.push(format!(
                "{} conversations were in flight, the most that the driver holds; later ones waited their turn, \
                 which counts in their latency; load.workers sets another bound",
                number(workers.count as f64)
            ));
        }
        let cut_short = workers.cut_short.get();
        let (records, left_out) = (self.alone.records.clone(), self.alone.left_out.clone());
        let variant = VariantResult { records, left_out, ..workers.finish() };
        let partial = cut_short || variant.outcomes.get(results::Outcome::Stopped) > 0;
        Outcome { variant, warnings, partial }
    }
}
