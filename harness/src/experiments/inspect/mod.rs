//! What `inspect` shows: the input as it was recorded, and what each variant's requests are made of.

mod contents;
mod log;
mod recorded;

use toolfare_results::inspection::{Inspection, Skipped, Totals};

use crate::experiments::advice::advise;
use crate::experiments::measure::Prepared;
use crate::failure::Failure;
use crate::scenario::Scenario;
use recorded::Pricer;

const VERSION: u32 = 1;

/// `log` asks for the messages of the named conversation, or of the first.
pub(crate) fn inspect(scenario: &Scenario, log: Option<Option<&str>>) -> Result<Inspection, Failure> {
    let mut pricer = Pricer::default();
    let conversations = scenario
        .distinct_traces()
        .map(|(variant, trace)| recorded::conversation(trace, variant, &mut pricer));
    let conversations = conversations.collect::<Result<Vec<_>, _>>()?;
    let runnable = scenario.variants.iter().filter(|variant| !variant.traces.is_empty());
    let prepared =
        runnable.map(|variant| Prepared::new(variant, scenario.seed)).collect::<Result<Vec<_>, _>>()?;
    Ok(Inspection {
        version: VERSION,
        name: scenario.name.clone(),
        totals: Totals::sum(conversations.iter().map(|conversation| &conversation.totals)),
        unpriced: pricer.unpriced.into_iter().collect(),
        conversations,
        skipped: scenario.skipped.iter().cloned().map(|(file, part)| Skipped { file, part }).collect(),
        warnings: scenario
            .warnings
            .iter()
            .chain(prepared.iter().flat_map(|variant| &variant.warnings))
            .cloned()
            .collect(),
        advice: prepared.iter().map(|variant| advise(variant, scenario.seed)).collect::<Result<_, _>>()?,
        log: log.map(|name| log::find(&prepared, name)).transpose()?,
        variants: prepared
            .iter()
            .map(|variant| contents::of(variant, scenario.seed))
            .collect::<Result<_, _>>()?,
    })
}
