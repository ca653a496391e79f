//! What `inspect` shows: the input as it was recorded, and what each variant's requests are made of.

mod contents;
mod log;
mod recorded;
mod text;

use serde::Serialize;
use toolfare_reports::Advice;

use crate::experiments::advice::advise;
use crate::experiments::measure::Prepared;
use crate::failure::Failure;
use crate::scenario::Scenario;
use contents::Contents;
use log::Log;
use recorded::{Conversation, Pricer, Totals};

const VERSION: u32 = 1;

/// `Display` gives the terminal form.
#[derive(Serialize)]
pub(crate) struct Inspection {
    version: u32,
    name: String,
    totals: Totals,
    /// Models that have recorded usage and no known price.
    unpriced: Vec<String>,
    conversations: Vec<Conversation>,
    skipped: Vec<Skipped>,
    pub warnings: Vec<String>,
    variants: Vec<Contents>,
    /// One for each variant.
    advice: Vec<Advice>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<Log>,
}

#[derive(Serialize)]
struct Skipped {
    file: String,
    #[serde(flatten)]
    part: toolfare_fixtures::Skipped,
}

impl Inspection {
    /// `log` asks for the messages of the named conversation, or of the first.
    pub(crate) fn of(scenario: &Scenario, log: Option<Option<&str>>) -> Result<Self, Failure> {
        let mut pricer = Pricer::default();
        let conversations =
            scenario.distinct_traces().map(|(variant, trace)| Conversation::of(trace, variant, &mut pricer));
        let conversations = conversations.collect::<Result<Vec<_>, _>>()?;
        let runnable = scenario.variants.iter().filter(|variant| !variant.traces.is_empty());
        let prepared =
            runnable.map(|variant| Prepared::new(variant, scenario.seed)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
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
            advice: prepared
                .iter()
                .map(|variant| advise(variant, scenario.seed))
                .collect::<Result<_, _>>()?,
            log: log.map(|name| Log::find(&prepared, name)).transpose()?,
            variants: prepared
                .iter()
                .map(|variant| Contents::of(variant, scenario.seed))
                .collect::<Result<_, _>>()?,
        })
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }
}
