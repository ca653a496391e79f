//! How often the verdict on a wall-clock figure is wrong, over seeded trials.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, LogNormal};
use toolfare_reports::analysis::gate::Comparison;
use toolfare_reports::analysis::gate::baseline_of;
use toolfare_results::{Outcome, RunKind, RunResult, WallClock};

use crate::sample::{order, result, variant};

const TRIALS: u64 = 500;

/// A run whose command was repeated, and took these times.
fn repeated(times: Vec<f64>) -> RunResult {
    let mut variant = variant("v", [order(Outcome::Completed, &[200])]);
    variant.repeats =
        times.into_iter().map(|own_seconds| WallClock { own_seconds, ..WallClock::default() }).collect();
    result([variant])
}

/// A load test whose conversations took these times.
fn loaded(times: Vec<f64>) -> RunResult {
    let mut variant = variant("v", []);
    let mut record = order(Outcome::Completed, &[200]);
    for seconds in times {
        (record.trips[0].done_at, record.trips[0].tools_done_at) = (seconds, seconds);
        variant.count(&record);
    }
    variant.records.push(record);
    RunResult { kind: RunKind::Load, ..result([variant]) }
}

/// The share of trials that break `limit`, with `size` log-normal times on each side.
fn failures(run: fn(Vec<f64>) -> RunResult, size: usize, noise: f64, slowdown: f64, limit: &str) -> f64 {
    let side = |seed: u64, scale: f64| {
        let times =
            LogNormal::new(scale.ln(), noise).unwrap().sample_iter(Xoshiro256PlusPlus::seed_from_u64(seed));
        baseline_of(&RunResult { seed, ..run(times.take(size).collect()) })
    };
    let fails = |trial: &u64| {
        let (base, mut new) = (side(2 * trial, 1.0), side(2 * trial + 1, slowdown));
        new.limits().for_each(|limits| limits.override_with(&[limit.parse().unwrap()]));
        !Comparison::new(Some(&base), &new).passed
    };
    let share = (0..TRIALS).filter(fails).count() as f64 / TRIALS as f64;
    println!("{size} values, noise {noise}, times {slowdown}, {limit}: {share} fail");
    share
}

#[test]
fn repeats_rarely_raise_a_false_alarm_and_catch_a_fifth_slower() {
    for (size, noise) in [(10, 0.05), (30, 0.10)] {
        // With no allowance, only the test of significance stands between noise and a failure.
        assert!(failures(repeated, size, noise, 1.0, "own_seconds=+0%") < 0.02);
        assert!(failures(repeated, size, noise, 1.2, "own_seconds=+10%") > 0.95);
    }
}

#[test]
fn so_do_the_conversations_of_a_load_test() {
    assert!(failures(loaded, 200, 0.3, 1.0, "seconds.p95=+0%") < 0.02);
    assert!(failures(loaded, 200, 0.3, 1.2, "seconds.p95=+5%") > 0.95);
}

#[test]
fn a_significant_change_within_the_limit_passes_and_too_few_values_never_do() {
    assert_eq!(failures(repeated, 10, 0.001, 1.05, "own_seconds=+10%"), 0.0);
    assert_eq!(failures(repeated, 4, 0.001, 1.0, "own_seconds=+10%"), 1.0);
}
