//! Many conversations at once.
//!
//! [`Traffic`] says which conversations start and when. The engine starts them, sends each through the
//! one agent loop to the simulated provider or a live one, and tallies what comes back.

mod engine;
mod job;
mod live;
mod schedule;
mod shard;
mod tally;
mod traffic;
mod watch;

use std::collections::BTreeSet;

use toolfare_mock_providers::Provider;
use toolfare_results::ShardOf;
use toolfare_results::{RunKind, RunResult, VariantResult};
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use crate::scenario::load::{Arrivals, LoadConfig, Rate, Stage};
use engine::Engine;
use job::{Job, Outcome};
pub(crate) use live::{Cap, Destination, Target};
pub(crate) use shard::Shard;
pub(crate) use traffic::Traffic;
use watch::Watch;

use crate::engine::simulated::{NEVER, Simulated, virtual_clock};
use crate::experiments::measure::{self, Prepared};
use crate::failure::Failure;
use crate::scenario::Scenario;

/// Without `load.workers`, later conversations wait their turn, so that overload takes bounded memory.
const MOST_SIMULATED_AT_ONCE: usize = 100_000;

/// Runs `traffic` on a virtual clock of this thread's own. `provider` must be new, and replay
/// `prepared`'s scripts. The result has its `load` set, and no records.
pub(crate) fn simulate(prepared: &Prepared<'_>, provider: &Provider, traffic: &Traffic) -> VariantResult {
    let engine = Engine::new(prepared, provider, traffic, MOST_SIMULATED_AT_ONCE);
    let run = virtual_clock(async { engine.run(&Simulated::new(provider, &NEVER), || true).await });
    engine.finish(&run)
}

/// Puts each variant under its load: at `destination`, or else in simulation.
pub(crate) fn scenario(
    scenario: &Scenario,
    shard: Option<Shard>,
    destination: Option<Destination>,
) -> Result<RunResult, Failure> {
    let new_job = if destination.is_some() { Job::live } else { Job::simulated };
    let job = |variant| new_job(variant, scenario.seed, shard.unwrap_or(Shard::WHOLE));
    let jobs = scenario.variants.iter().map(job).collect::<Result<Vec<_>, _>>()?;
    let mut result = RunResult { kind: RunKind::Load, ..measure::empty_result(scenario)? };
    result.warnings.extend(stray_weights(scenario));
    let start_at = destination.as_ref().and_then(|destination| destination.start_at);
    if destination.is_some() && start_at.is_none() && shard.is_some_and(|shard| shard.count > 1) {
        let warning =
            "live shards add up to the whole load only if they run together; give them one --start-at";
        result.warnings.push(warning.into());
    }
    result.shard = shard.map(|Shard { offset, count }| ShardOf {
        index: offset + 1,
        count,
        run: digest(&jobs),
        start_at: start_at.map(|time| time.to_string()),
    });
    let outcomes = match destination {
        Some(destination) => live::run(&jobs, destination)?,
        None => simulate_watched(&jobs)?,
    };
    for Outcome { variant, warnings, partial } in outcomes {
        result.warnings.extend(warnings.iter().map(|warning| scenario.about(&variant.name, warning)));
        result.partial |= partial;
        result.variants.push(variant);
    }
    Ok(result)
}

fn simulate_watched(jobs: &[Job<'_>]) -> Result<Vec<Outcome>, Failure> {
    jobs.iter().try_for_each(Job::check_simulation)?;
    let watch = Watch::start()?;
    let simulate = |job: &Job<'_>| {
        let engine = Engine::new(&job.prepared, &job.provider, &job.traffic, MOST_SIMULATED_AT_ONCE);
        let goes_on = || {
            let time = engine.tally.borrow().latest;
            watch.show(&engine, time);
            watch.goes_on()
        };
        let run = virtual_clock(async {
            engine.run(&Simulated::new(&job.provider, &watch.interrupted), goes_on).await
        });
        watch.clear();
        let mut outcome = job.outcome(engine, &run);
        outcome.warnings.extend(job.separate_caches(&outcome.variant));
        outcome
    };
    Ok(jobs.iter().map(simulate).collect())
}

fn stray_weights(scenario: &Scenario) -> impl Iterator<Item = String> {
    let mut names: BTreeSet<&String> =
        scenario.variants.iter().flat_map(|it| it.config.load.weights.keys()).collect();
    for trace in scenario.variants.iter().flat_map(|variant| variant.traces.iter()) {
        names.remove(&trace.name);
    }
    names.into_iter().map(|name| format!("`load.weights.{name}` has no effect: no trace has that name"))
}

/// Differs whenever the settings or the traces do.
fn digest(jobs: &[Job<'_>]) -> String {
    let all: Vec<_> = jobs.iter().map(|job| (&job.prepared.variant.config, &job.alone)).collect();
    format!("{:016x}", xxh3_64(format!("{all:?}").as_bytes()))
}
