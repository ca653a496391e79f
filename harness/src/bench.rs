//! Entry points for this crate's benchmarks.

use std::path::PathBuf;

use toolfare_results::Keep;

use crate::experiments::{load, run};
use crate::scenario::{Override, Scenario};

/// Reads a bundled workload, and returns a function that measures one of its variants and gives its trips.
pub fn conversation(workload: &str, variant: &str) -> impl Fn() -> usize + use<> {
    let scenario = read(workload, variant);
    move || {
        run::scenario(&scenario, Keep::Few).expect("a bundled workload runs").variants[0].records[0]
            .trips
            .len()
    }
}

/// The same for a simulated load, with `settings` as for `--set`. The function gives its conversations.
pub fn simulation(workload: &str, variant: &str, settings: &[(&str, &str)]) -> impl Fn() -> u64 + use<> {
    let overrides = Override::all(settings).expect("settings of a scenario");
    let mut scenario = read(workload, variant);
    scenario.variants[0] = scenario.variants[0].with(&overrides).expect("settings that fit the workload");
    move || {
        load::scenario(&scenario, None, None, Keep::Few).expect("a bundled workload runs").variants[0]
            .conversations
    }
}

fn read(workload: &str, variant: &str) -> Scenario {
    let mut scenario = Scenario::from_inputs(&[PathBuf::from(workload)]).expect("a bundled workload");
    scenario.select(&[variant.to_owned()]).expect("one of its variants");
    scenario
}
