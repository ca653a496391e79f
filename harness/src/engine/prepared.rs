//! A variant's traces, through its what-ifs and its agent and ready to be sent.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use toolfare_fixtures::Trace;
use toolfare_mock_providers::{Provider, ProviderSettings};
use toolfare_results::{Assumption, Keep, VariantResult};

use crate::agent::{Agent, Notes, Script};
use crate::failure::Failure;
use crate::scenario::Variant;
use crate::scenario::load::LoadConfig;
use crate::what_if::{Case, EditedTrace};

/// Of a variant with more traces than a result keeps in detail.
const TRACES_IN_A_BATCH: usize = 250;
/// Long conversations go in smaller batches, but not so small that their companions are most of the work.
const TRIPS_IN_A_BATCH: usize = 10_000;
const FEWEST_TRACES_IN_A_BATCH: usize = 8;

/// Makes a variant's scripts a batch at a time, so that each batch can be counted and let go.
pub(crate) struct Batches<'a> {
    pub variant: &'a Variant,
    pub seed: u64,
    pub agent: Agent<'a>,
    count: usize,
    /// The work that all cases share, where one batch holds every trace.
    edited: Option<Arc<[EditedTrace<'a>]>>,
}

impl<'a> Batches<'a> {
    pub(crate) fn new(variant: &'a Variant, seed: u64) -> Self {
        let agent = Agent::new(variant, seed);
        let edit = || Vec::from_par_iter(variant.traces.par_iter().map(|trace| agent.prepare(trace))).into();
        let count = batch_count(&variant.traces);
        Self { edited: (count == 1).then(edit), variant, seed, agent, count }
    }

    /// For a variant that differs from this one only in its cache keys.
    pub(crate) fn recached(&self, variant: &'a Variant) -> Self {
        Self { variant, agent: Agent::new(variant, self.seed), edited: self.edited.clone(), ..*self }
    }

    /// The places of each batch's traces. Batches differ in size by one at most.
    pub(crate) fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let (traces, count) = (self.variant.traces.len(), self.count);
        (0..count).map(move |batch| batch * traces / count..(batch + 1) * traces / count)
    }

    /// Adds what there is to say of the scripts to `notes`.
    pub(crate) fn play(
        &self,
        traces: impl IntoParallelIterator<Item = usize>,
        case: Case,
        notes: &mut Notes,
    ) -> Result<Vec<Script>, Failure> {
        let edited = |place: usize| match &self.edited {
            Some(edited) => edited[place].clone(),
            None => self.agent.prepare(&self.variant.traces[place]),
        };
        let played =
            Vec::from_par_iter(traces.into_par_iter().map(|place| self.agent.play(edited(place), case)));
        let script =
            |played: Result<_, _>| played.map(|(script, of_script)| (script, notes.merge(of_script)).0);
        played.into_iter().map(script).collect()
    }

    /// Every script at once.
    pub(crate) fn all(&self, case: Case) -> Result<Prepared<'a>, Failure> {
        let mut notes = Notes::default();
        let scripts = self.play(0..self.variant.traces.len(), case, &mut notes)?;
        Ok(self.explain(scripts, notes))
    }

    pub(crate) fn explain(&self, scripts: Vec<Script>, notes: Notes) -> Prepared<'a> {
        let is_one_of_several = notes.varies() && !self.agent.cases().is_pinned();
        let (assumptions, warnings) = self.agent.explain(notes);
        Prepared { variant: self.variant, seed: self.seed, scripts, assumptions, warnings, is_one_of_several }
    }
}

fn batch_count(traces: &[Arc<Trace>]) -> usize {
    let trips: usize = traces.iter().map(|trace| trace.trips.len()).sum();
    let by_traces = if traces.len() > Keep::ALL_UP_TO { traces.len().div_ceil(TRACES_IN_A_BATCH) } else { 1 };
    (trips / TRIPS_IN_A_BATCH).min(traces.len() / FEWEST_TRACES_IN_A_BATCH).max(by_traces)
}

/// A variant's scripts, for any number of copies to be sent.
pub(crate) struct Prepared<'a> {
    pub variant: &'a Variant,
    pub seed: u64,
    pub scripts: Vec<Script>,
    pub assumptions: Vec<Assumption>,
    pub warnings: Vec<String>,
    /// A what-if assumes a probability, so these scripts are only one way that it may go.
    pub is_one_of_several: bool,
}

impl<'a> Prepared<'a> {
    /// One script for each trace, in the case that reports show.
    pub(crate) fn new(variant: &'a Variant, seed: u64) -> Result<Self, Failure> {
        let batches = Batches::new(variant, seed);
        batches.all(batches.agent.cases().shown())
    }

    /// As [`Self::new`], with the load to send. Where a what-if assumes a probability, every trace has a
    /// script for each case, and the load weights it by its chance.
    pub(crate) fn with_chances(variant: &'a Variant, seed: u64) -> Result<(Self, LoadConfig), Failure> {
        let (batches, mut load) = (Batches::new(variant, seed), variant.config.load.clone());
        let mut all = batches.all(batches.agent.cases().shown())?;
        if all.is_one_of_several {
            all.scripts.clear();
            for (index, (case, chance)) in batches.agent.cases().chances().enumerate() {
                for mut script in batches.all(case)?.scripts {
                    let name = &mut Arc::make_mut(&mut script.trace).name;
                    let weight = chance * variant.config.load.weight(name);
                    *name = format!("{name}, case {index}");
                    load.weights.insert(name.clone(), weight);
                    all.scripts.push(script);
                }
            }
        }
        Ok((all, load))
    }

    pub(crate) fn traces(scripts: &[Script]) -> Vec<Arc<Trace>> {
        scripts.iter().map(|script| script.trace.clone()).collect()
    }

    /// A provider that replays these scripts, with an empty cache, a full quota and the prices of the list's date.
    pub(crate) fn provider(&self, config: &ProviderSettings) -> Result<Provider, Failure> {
        Ok(Provider::of_edited(&self.variant.traces, Self::traces(&self.scripts), config, self.seed)?
            .priced(self.variant.config.provider.forecast()))
    }

    /// Adds to a variant's `sums` what they are of, and what they assume.
    pub(crate) fn describe(&self, sums: VariantResult, of_provider: Vec<(&str, String)>) -> VariantResult {
        let of_provider = of_provider.into_iter().map(|(key, text)| Assumption { key: key.to_owned(), text });
        VariantResult {
            name: self.variant.name.clone(),
            description: self.variant.description.clone(),
            origin: self.scripts.iter().map(|script| script.trace.origin).fold(sums.origin, Ord::max),
            assumptions: self.assumptions.iter().cloned().chain(of_provider).collect(),
            cache: serde_json::json!(self.variant.config.provider.cache).as_str().unwrap_or_default().into(),
            limits: self.variant.config.limits.clone(),
            ..sums
        }
    }
}
