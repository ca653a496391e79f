//! What `inspect` shows: the input as it was recorded, and what each variant's requests are made of.

mod contents;
mod log;
mod recorded;

use toolfare_results::Keep;
use toolfare_results::inspection::{Inspection, Skipped};

use super::advice::Adviser;
use super::run::{self, Detail, Measured};
use crate::engine::Batches;
use crate::failure::Failure;
use crate::scenario::Scenario;

/// `log` asks for the messages of the named conversation, or of the first.
pub(crate) fn inspect(
    scenario: &Scenario,
    log: Option<Option<&str>>,
    keep: Keep,
) -> Result<Inspection, Failure> {
    let mut inspection = Inspection {
        name: scenario.name.clone(),
        skipped: scenario.skipped.iter().cloned().map(|(file, part)| Skipped { file, part }).collect(),
        warnings: scenario.warnings.clone(),
        log: log.map(|name| log::find(scenario, name)).transpose()?,
        ..recorded::inspect(scenario, keep)?
    };
    for variant in scenario.variants.iter().filter(|variant| !variant.traces.is_empty()) {
        let (mut adviser, mut contents) = (Adviser::default(), contents::Tally::default());
        let batches = Batches::new(variant, scenario.seed);
        let Measured { result, warnings } = run::measure(&batches, Detail::Sources, &mut |scripts, _| {
            for script in scripts {
                adviser.add(script);
                contents.add(script);
            }
        })?;
        inspection.warnings.extend(warnings);
        inspection.variants.push(contents.finish(&result));
        inspection.advice.push(adviser.advise(variant, &result, scenario.seed)?);
    }
    Ok(inspection)
}
