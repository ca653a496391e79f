//! Reduces a result to what a comparison needs.

use std::collections::BTreeMap;

use toolfare_results::gate::{
    Baseline, BaselineError, Conversation, Figures, Losses, Measure, Summary, distribution,
};
use toolfare_results::{
    Basis, ConversationRecord, Distribution, Metric, RunKind, RunResult, ThreadRecord, VariantResult,
};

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
    let records = &variant.records;
    let mut conversations: Vec<Conversation> = records.iter().map(Conversation::of).collect();
    // Sorted, so that the order in which a command happened to finish them does not show.
    conversations.sort_by(|a, b| a.name.cmp(&b.name));
    let mut as_run = Figures::as_run(variant, &conversations);
    let mut samples = BTreeMap::new();
    for (measure, spread) in spreads_between_runs(variant, kind) {
        as_run.add_spread(measure, &spread);
        samples.insert(measure.key().into(), spread.histogram());
    }
    let itemised =
        kind != RunKind::Load && variant.range.is_none() && records.len() as u64 == variant.conversations;
    let steady = itemised && records.iter().all(|it| it.trips.is_empty() || !it.threads.is_empty());
    let modelled = steady && records.iter().any(has_modelled_cache);
    let basis = |measure: Measure| match modelled && measure.follows_the_cache() {
        true => Basis::Modelled,
        false => as_run.basis(measure),
    };
    Summary {
        name: variant.name.clone(),
        cache: variant.cache.clone(),
        steady,
        itemised,
        live: variant.load.as_ref().is_some_and(|load| load.setup.url.is_some()),
        losses: (kind == RunKind::Load).then(|| Losses {
            lost: variant.outcomes.iter().filter(|(it, _)| it.is_wasted()).map(|(_, count)| count).sum(),
            of: variant.conversations,
        }),
        figures: match itemised {
            true => Figures::of(&Vec::from_iter(&conversations), basis).with_wall_clock_of(&as_run),
            false => as_run.clone(),
        },
        samples,
        conversations,
        unpriced_models: variant.unpriced_models.clone(),
        as_run: Some(as_run),
        defects: faults::strays(variant),
        gaps: faults::gaps(variant),
        limits: variant.limits.clone(),
    }
}

/// A trace without content keeps its recorded cache, and so does one that is never cached.
fn has_modelled_cache(record: &ConversationRecord) -> bool {
    let billed = record.trips.iter().map(|trip| trip.tokens);
    let mut all = billed.chain(record.threads.iter().map(|thread| thread.tokens));
    record.threads.iter().any(ThreadRecord::has_content)
        && all.any(|it| it.cache_read > 0 || it.cache_write > 0)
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
