//! Reduces a result to what a comparison needs.

use std::borrow::Cow;
use std::collections::BTreeMap;

use toolfare_results::gate::{
    Baseline, BaselineError, Conversation, Figures, Losses, Measure, Summary, distribution,
};
use toolfare_results::{Basis, Distribution, Metric, RunKind, RunResult, Unit, VariantResult};

use super::faults;

pub fn baseline_of(result: &RunResult) -> Baseline {
    let mut variants: Vec<Summary> = result.variants.iter().map(|it| summary(it, result.kind)).collect();
    for variant in variants.iter_mut().filter(|_| result.partial) {
        variant.defects.push("the run was stopped early".into());
    }
    Baseline::new(result, variants)
}

/// Reads a baseline or a result.
pub fn read_baseline(text: &str) -> Result<Baseline, BaselineError> {
    Baseline::from_json(text, baseline_of)
}

fn summary(variant: &VariantResult, kind: RunKind) -> Summary {
    let summaries = variant.left_out.iter().flat_map(|it| it.summaries.iter().cloned());
    let mut conversations = Vec::from_iter(variant.records.iter().map(Conversation::of).chain(summaries));
    // Sorted, so that the order in which a command happened to finish them does not show.
    conversations.sort_by(|a, b| a.name.cmp(&b.name));
    number_cache_keys(&mut conversations);
    let mut figures = Figures::of_variant(&with_steady_figures(variant), &conversations);
    let mut samples = BTreeMap::new();
    for (measure, spread) in spreads_between_runs(variant, kind) {
        figures.add_spread(measure, &spread);
        samples.insert(measure.key().into(), spread.histogram());
    }
    let is_certain = kind != RunKind::Load && variant.range.is_none();
    Summary {
        name: variant.name.clone(),
        cache: variant.cache.clone(),
        steady: is_certain && figures.has(Measure::STEADY_CACHE_READS),
        itemised: is_certain && conversations.len() as u64 == variant.conversations,
        live: variant.load.as_ref().is_some_and(|load| load.setup.url.is_some()),
        losses: (kind == RunKind::Load).then(|| Losses {
            lost: variant.outcomes.iter().filter(|(it, _)| it.is_wasted()).map(|(_, count)| count).sum(),
            of: variant.conversations,
        }),
        figures,
        samples,
        conversations,
        left_out: variant.left_out.as_ref().filter(|it| it.summaries.is_empty()).map(|it| it.behaviour),
        unpriced_models: variant.unpriced_models.clone(),
        priced_usd: variant.mean_priced_usd().map(|usd| Unit::NanoUsd.to_value(Unit::NanoUsd.to_steps(usd))),
        is_fresh: true,
        defects: faults::strays(variant),
        gaps: faults::gaps(variant),
        has_strays: variant.requests.as_ref().is_some_and(|requests| requests.diverged > 0),
        withdrawn: variant
            .requests
            .iter()
            .flat_map(|it| &it.strays)
            .flat_map(|it| it.withdrawn.clone())
            .collect(),
        limits: variant.limits.clone(),
    }
}

/// So that keys which are drawn afresh for each run give the same baseline.
fn number_cache_keys(conversations: &mut [Conversation]) {
    let mut numbers: [BTreeMap<u32, u32>; 2] = Default::default();
    for sent in conversations.iter_mut().flat_map(|it| &mut it.threads).flat_map(|it| &mut it.sent) {
        for (key, numbers) in
            [&mut sent.cache_key, &mut sent.recorded_cache_key].into_iter().zip(&mut numbers)
        {
            let next = numbers.len() as u32;
            *key = key.map(|key| *numbers.entry(key).or_insert(next));
        }
    }
}

/// A result may hold steady traffic in its records alone, so those are counted again.
fn with_steady_figures(variant: &VariantResult) -> Cow<'_, VariantResult> {
    let is_whole = variant.records.len() as u64 == variant.conversations && variant.range.is_none();
    let has_threads = variant.records.iter().all(|it| it.trips.is_empty() || !it.threads.is_empty());
    let is_counted = variant.per_conversation.get(Metric::SteadyCacheReadTokens).count() > 0;
    if is_counted || !is_whole || !has_threads || variant.load.is_some() {
        return Cow::Borrowed(variant);
    }
    let mut recounted = VariantResult::default();
    variant.records.iter().for_each(|record| recounted.count(record));
    Cow::Owned(recounted)
}

fn spreads_between_runs(variant: &VariantResult, kind: RunKind) -> Vec<(Measure, Distribution)> {
    let repeats =
        if variant.repeats.is_empty() { &Vec::from_iter(variant.wall_clock()) } else { &variant.repeats };
    let own = repeats.iter().map(|clock| clock.own_seconds);
    let memory = repeats.iter().filter_map(|clock| clock.peak_memory_bytes).map(|bytes| bytes as f64);
    let mut spreads = vec![
        (Measure::OwnSeconds, distribution(Measure::OwnSeconds, own, Basis::Recorded)),
        (Measure::PeakMemoryBytes, distribution(Measure::PeakMemoryBytes, memory, Basis::Recorded)),
    ];
    if kind == RunKind::Load {
        spreads.extend(Metric::ALL.map(|it| (Measure::Metric(it), variant.per_conversation.get(it).clone())));
    }
    spreads.retain(|(_, spread)| spread.count() > 0);
    spreads
}
