//! Entry points for this crate's benchmarks.

use std::path::PathBuf;

use crate::measure;
use crate::scenario::Scenario;

/// Reads a bundled workload, and returns a function that measures one of its variants and gives its trips.
pub fn conversation(workload: &str, variant: &str) -> impl Fn() -> usize + use<> {
    let mut scenario = Scenario::from_inputs(&[PathBuf::from(workload)]).expect("a bundled workload");
    scenario.select(&[variant.to_owned()]).expect("one of its variants");
    move || measure::scenario(&scenario).expect("a bundled workload runs").variants[0].records[0].trips.len()
}
