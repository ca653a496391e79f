//! Runs each of a variant's traces alone, on the virtual clock.

use std::collections::BTreeSet;

use rayon::prelude::*;
use toolfare_mock_providers::{FaultConfig, PriceList, Provider, QuotaConfig, tokens};
use toolfare_results::{ConversationRecord, Keep, Metric, Origin, Range, RunResult, VariantResult};

use crate::accounting::{self, SteadyTraffic};
use crate::agent::{Notes, Script};
use crate::engine::retry::Retries;
use crate::engine::{Batches, Prepared, play_alone};
use crate::failure::Failure;
use crate::progress::Progress;
use crate::scenario::Scenario;
use crate::what_if::Case;

/// How much a run works out. Each gives the figures of the one before, and takes longer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Billed,
    /// Steady traffic too.
    Steady,
    /// Tokens are split by source, and stand-in programs run.
    Sources,
    /// The records are kept.
    Records(Keep),
}

pub(crate) struct Measured {
    pub result: VariantResult,
    pub warnings: Vec<String>,
}

/// Sees each batch of scripts with their records, before they are let go.
pub(crate) type Visitor<'a> = &'a mut dyn FnMut(&[Script], &[ConversationRecord]);

pub(crate) fn scenario(scenario: &Scenario, keep: Keep) -> Result<RunResult, Failure> {
    let mut run = empty_result(scenario)?;
    for variant in &scenario.variants {
        let measure =
            |variant, detail| measure(&Batches::new(variant, scenario.seed), detail, &mut |_, _| ());
        let Measured { mut result, warnings } = measure(variant, Detail::Records(keep))?;
        if let Some(original) = &variant.as_published {
            // Beside the figures of another agent, published ones would read as our error.
            let original = measure(original, Detail::Billed)?.result;
            if Metric::MAIN.iter().any(|&metric| original.mean(metric) != result.mean(metric)) {
                result.published.clear();
            }
        }
        run.variants.push(result);
        run.warnings.extend(warnings.iter().map(|warning| scenario.about(&variant.name, warning)));
    }
    Ok(run)
}

/// Where a what-if assumes a probability, the figures are expected values and come with a range.
pub(crate) fn measure(
    batches: &Batches<'_>,
    detail: Detail,
    visit: Visitor<'_>,
) -> Result<Measured, Failure> {
    let (variant, cases) = (batches.variant, batches.agent.cases());
    if variant.traces.is_empty() {
        return Err(Failure::Input(format!(
            "variant `{}` has no conversation to run; give a recording that holds model calls, or list one in `traces`",
            variant.name
        )));
    }
    let progress = Progress::start(&format!("conversations of {}", variant.name), variant.traces.len());
    let shown =
        if matches!(detail, Detail::Billed | Detail::Steady) { cases.nearest() } else { cases.shown() };
    let (mut result, prepared) = in_case(batches, shown, detail, &mut |scripts, records| {
        visit(scripts, records);
        progress.advance(scripts.len());
    })?;
    if prepared.is_one_of_several {
        let detail = if detail == Detail::Billed { detail } else { Detail::Steady };
        let run = |case: Case| match case.is_like(shown) {
            true => Ok(None),
            false => in_case(batches, case, detail, &mut |_, _| ()).map(|(result, _)| Some(result)),
        };
        let (likely, chances): (Vec<Case>, Vec<f64>) = cases.chances().unzip();
        let runs = Vec::from_par_iter([cases.best(), cases.worst()].into_par_iter().chain(likely).map(run));
        let runs = runs.into_iter().collect::<Result<Vec<_>, _>>()?;
        let runs = Vec::from_iter(runs.iter().map(|run| run.as_ref().unwrap_or(&result)));
        let by_chance = Vec::from_iter(runs[2..].iter().copied().zip(chances));
        let (expected, range) = Range::of(runs[0], &by_chance, runs[1]);
        (result.per_conversation, result.range) = (expected, Some(range));
    }
    Ok(Measured { result, warnings: prepared.warnings })
}

/// The scripts are let go, so those of the `Prepared` are empty.
pub(super) fn in_case<'a>(
    batches: &Batches<'a>,
    case: Case,
    detail: Detail,
    visit: Visitor<'_>,
) -> Result<(VariantResult, Prepared<'a>), Failure> {
    let (variant, seed, config) = (batches.variant, batches.seed, &batches.variant.config);
    let may_retry = config.provider.faults != FaultConfig::default()
        || config.provider.quota != QuotaConfig::default()
        || config.provider.provisioned.is_some();
    let mut sums = VariantResult { published: variant.published.clone(), ..VariantResult::default() };
    let (mut notes, mut of_providers, mut retries) = (Notes::default(), Vec::new(), BTreeSet::new());
    // Batches share what only all of the traces can tell: the fitted pace, and who warms whose cache.
    let is_batched = batches.ranges().len() > 1;
    let (shares_cache, mut earlier) = (variant.is_length_trace(), None);
    let companions = (is_batched && detail != Detail::Billed && !shares_cache)
        .then(|| accounting::companions(&variant.traces));
    let paced =
        is_batched.then(|| Provider::with_pace_of(&variant.traces, &config.provider, seed)).transpose()?;
    for range in batches.ranges() {
        let others = BTreeSet::from_iter(companions.iter().flat_map(|all| all[range.clone()].concat()));
        let before = Vec::from_iter(others.range(..range.start).copied());
        let after = Vec::from_iter(others.range(range.end..).copied());
        let own = before.len()..before.len() + range.len();
        let mut scripts = batches.play(before.clone(), case, &mut Notes::default())?;
        scripts.extend(batches.play(range.clone(), case, &mut notes)?);
        scripts.extend(batches.play(after.clone(), case, &mut Notes::default())?);
        let provider = match &paced {
            Some(paced) => paced.for_traces(Prepared::traces(&scripts)),
            None => Provider::of_edited(&variant.traces, Prepared::traces(&scripts), &config.provider, seed)?,
        };
        let provider = provider.priced(config.provider.pricing());
        let provider = match earlier.take().filter(|_| shares_cache) {
            Some(earlier) => provider.after(earlier),
            None => provider,
        };
        let provider = &*earlier.insert(provider);
        retries.extend(Retries::of_scripts(&config.agent, &scripts).filter(|_| may_retry));
        sums.origin = scripts.iter().map(|script| script.trace.origin).fold(sums.origin, Origin::max);

        let played =
            play_alone(&scripts, provider, &config.agent, seed, before.into_iter().chain(range).chain(after));
        for assumption in provider.assumptions() {
            of_providers.extend((!of_providers.contains(&assumption)).then_some(assumption));
        }
        let steady = SteadyTraffic { provider, window: None };
        let mut counted: Vec<_> = match detail {
            Detail::Billed => played.iter().map(|played| accounting::count(played, false)).collect(),
            _ => steady.count(&played, detail != Detail::Steady),
        };
        let mut records = Vec::from_iter(counted.drain(own.clone()).map(|counted| counted.add_to(&mut sums)));
        visit(&scripts[own], &records);
        sums.records.append(&mut records);
        match detail {
            Detail::Records(keep) => sums.trim(keep),
            _ => sums.keep_few(false),
        }
    }
    of_providers.sort_by_key(|(key, _)| *key);
    let prepared = batches.explain(Vec::new(), notes);
    let mut result = prepared.describe(sums, of_providers);
    result.assumptions.extend(retries.into_iter().map(Retries::assumption));
    Ok((result, prepared))
}

/// A scenario's result before any variant is added.
pub(crate) fn empty_result(scenario: &Scenario) -> Result<RunResult, Failure> {
    let price_lists =
        scenario.variants.iter().map(|variant| Ok(PriceList::new(&variant.config.provider)?.id()));
    let price_lists: BTreeSet<String> = price_lists.collect::<Result<_, Failure>>()?;
    let mut result = RunResult {
        description: scenario.description.clone(),
        credit: scenario.credit.clone(),
        warnings: scenario.remarks(),
        ..RunResult::new(&scenario.name, scenario.seed)
    };
    result.made_with.estimator = tokens::ESTIMATOR_VERSION.to_string();
    result.made_with.prices = Vec::from_iter(price_lists).join("; ");
    Ok(result)
}
