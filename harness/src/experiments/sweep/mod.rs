//! Runs a scenario at each value of one or two keys.

mod notes;
mod point;
mod values;

use rayon::prelude::*;
use serde_json::{Map, Value};
use toolfare_results::sweep::{BUDGET_KEY, CODE_MODE_KEY, Point, SweepResult};
use toolfare_results::{AtLimit, BudgetCurve, RunKind, RunResult};

pub(crate) use point::{CACHE_MARKS, MODELLED_CACHE, Run};
pub(crate) use values::Over;

use super::advice::Budgets;
use super::run::{self, Detail};
use crate::engine::Batches;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::scenario::{Override, Scenario, Variant};

/// Points times variants.
const MAX_RUNS: usize = 10_000;

/// One value of each key.
type Settings = Vec<Override>;

pub(crate) fn run(scenario: &Scenario, over: &[Over]) -> Result<SweepResult, Failure> {
    check(scenario, over)?;
    let (grid, seed) = (grid(over.iter()), scenario.seed);
    let sweeps = |key: &str| over.iter().any(|over| over.key() == key);
    let tries_cache = sweeps(CODE_MODE_KEY) && !sweeps(MODELLED_CACHE.0) && !sweeps(CACHE_MARKS.0);
    let jobs = jobs(&grid, scenario);
    let progress = Progress::start("the runs of the sweep", jobs.len());
    let runs = Vec::from_par_iter(jobs.par_iter().map(|(settings, variant)| {
        let variant = variant.with(settings)?;
        let run = match tries_cache {
            true => Run::with_both_caches(&variant, seed),
            false => Run::of(&Batches::new(&variant, seed), Detail::Steady),
        };
        run.inspect(|_| progress.advance(1))
    }));
    let runs = runs.into_iter().collect::<Result<Vec<_>, _>>()?;

    let mut result = RunResult { kind: RunKind::Sweep, ..run::empty_result(scenario)? };
    let placed: Vec<_> = jobs.iter().map(|(settings, _)| settings.as_slice()).zip(&runs).collect();
    let assumptions = notes::assumptions(&placed);
    result.warnings.extend(notes::warnings(&placed));
    result.warnings.extend(notes::idle_keys(over, &runs));
    let mut measured = runs.into_iter().map(|run| run.measured);
    let point = |settings| Point {
        set: typed(settings),
        variants: measured.by_ref().take(scenario.variants.len()).collect(),
    };
    let points: Vec<Point> = grid.iter().map(Vec::as_slice).map(point).collect();
    let budget_curves = if sweeps(BUDGET_KEY) { budget_curves(scenario, over, &points)? } else { Vec::new() };
    let keys = over.iter().map(Over::described).collect();
    Ok(SweepResult { run: result, keys, assumptions, budget_curves, points })
}

/// Refuses a sweep that is too large, or holds a bad value, before anything runs.
fn check(scenario: &Scenario, over: &[Over]) -> Result<(), Failure> {
    let runs =
        over.iter().fold(scenario.variants.len(), |runs, over| runs.saturating_mul(over.settings.len()));
    let problem = match over {
        [_, _, _, ..] => "a sweep takes one or two keys; fix the others with --set".to_owned(),
        [first, second] if first.key() == second.key() => {
            format!("{} is swept twice; list its values in one --over", first.key())
        }
        _ if runs > MAX_RUNS => format!(
            "that makes {runs} runs (points times variants), and the most is {MAX_RUNS}; take fewer values, \
             add a step as in 1..1000:10, or choose a --variant"
        ),
        _ => {
            let mut settings = over.iter().flat_map(|over| over.settings.chunks(1));
            return settings.try_for_each(|setting| scenario.variants[0].with(setting).map(drop));
        }
    };
    Err(Failure::Input(problem))
}

/// Each combination of values. The last key changes fastest.
fn grid<'a>(over: impl Iterator<Item = &'a Over>) -> Vec<Settings> {
    over.fold(vec![Vec::new()], |grid, over| {
        grid.iter()
            .flat_map(|earlier| over.settings.chunks(1).map(move |setting| [earlier, setting].concat()))
            .collect()
    })
}

fn jobs<'a>(grid: &'a [Settings], scenario: &'a Scenario) -> Vec<(&'a Settings, &'a Variant)> {
    grid.iter()
        .flat_map(|settings| scenario.variants.iter().map(move |variant| (settings, variant)))
        .collect()
}

fn typed(settings: &[Override]) -> Map<String, Value> {
    settings.iter().map(|setting| (setting.key(), setting.value())).collect()
}

/// One for each variant and each value of the other key.
fn budget_curves(scenario: &Scenario, over: &[Over], points: &[Point]) -> Result<Vec<BudgetCurve>, Failure> {
    let others = grid(over.iter().filter(|over| over.key() != BUDGET_KEY));
    let curves = jobs(&others, scenario).into_par_iter().map(|(settings, variant)| {
        let set = typed(settings);
        let on_curve = points.iter().filter(|point| set.iter().all(|(key, value)| point.set[key] == *value));
        let at_limit = |point: &Point| {
            let limit = point.set[BUDGET_KEY].as_u64().and_then(|limit| limit.try_into().ok());
            let measured = point.variants.iter().find(|measured| measured.result.name == variant.name)?;
            Some(toolfare_reports::analysis::budget::at_limit(limit, &measured.result))
        };
        let mut limits: Vec<AtLimit> = on_curve.filter_map(at_limit).collect();
        limits.sort_by_key(|at| at.limit.map_or(u64::MAX, u64::from));
        let variant = variant.with(settings)?;
        let advice = Budgets::of(&variant, scenario.seed)?.advice(&variant, scenario.seed)?;
        Ok(advice.map(|advice| BudgetCurve { variant: variant.name.clone(), set, advice, limits }))
    });
    Vec::from_par_iter(curves).into_iter().filter_map(Result::transpose).collect()
}
