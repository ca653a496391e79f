//! What a run shows: which variants can be ranked, which is cheapest, and what stops the others.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use toolfare_results::load::LoadResult;
use toolfare_results::{
    BudgetRecord, ConversationRecord, Metric, Outcome, ProgramRecord, Published, RunResult, Scope,
    SourceKind, TripRecord, VariantResult,
};

/// The main thing that a run shows.
pub(crate) enum Finding<'a> {
    /// With nothing to compare, what one variant's conversations take.
    Profile(&'a VariantResult),
    PriceOfMemory {
        with: &'a VariantResult,
        without: &'a VariantResult,
    },
    Tie {
        peers: Vec<&'a VariantResult>,
        by: Metric,
    },
    /// `best` against the first variant, or against the dearest if it is the first. `sole_best_of` is how
    /// many were ranked, unless another is as cheap.
    Cheapest {
        best: &'a VariantResult,
        other: &'a VariantResult,
        by: Metric,
        sole_best_of: Option<usize>,
    },
}

impl<'a> Finding<'a> {
    /// `None` where nothing ran, or where several variants did and none finished.
    pub(crate) fn of(result: &'a RunResult) -> Option<Self> {
        if let [only] = Vec::from_iter(result.ran())[..] {
            return Some(Self::Profile(only));
        }
        let finished = finished(result);
        let mut pairs =
            finished.iter().flat_map(|&with| finished.iter().map(move |&without| (with, without)));
        match pairs.find(|(with, without)| differ_only_in_memory(with, without)) {
            Some((with, without)) => Some(Self::PriceOfMemory { with, without }),
            None => Self::ranking(peers(result)).or(finished.first().map(|first| Self::Profile(first))),
        }
    }

    fn ranking(peers: Vec<&'a VariantResult>) -> Option<Self> {
        let by = cost_or_tokens(peers.iter().copied());
        let figure = |variant: &VariantResult| variant.mean(by).unwrap_or_default();
        let order = |a: &&&VariantResult, b: &&&VariantResult| figure(a).total_cmp(&figure(b));
        let (best, worst) = (*peers.iter().min_by(order)?, *peers.iter().max_by(order)?);
        let winners = peers.iter().filter(|peer| figure(peer) == figure(best)).count();
        if winners == peers.len() {
            return Some(Self::Tie { peers, by });
        }
        let other = if figure(peers[0]) > figure(best) { peers[0] } else { worst };
        Some(Self::Cheapest { best, other, by, sole_best_of: (winners == 1).then_some(peers.len()) })
    }
}

/// What variants are ranked by: their cost, unless one has no price.
pub(crate) fn cost_or_tokens<'a>(mut variants: impl Iterator<Item = &'a VariantResult>) -> Metric {
    if variants.all(|it| it.mean(Metric::CostUsd).is_some()) { Metric::CostUsd } else { Metric::InputTokens }
}

/// Stopping early saves tokens, so such a variant is never ranked.
pub(crate) fn cut_short(variant: &VariantResult) -> bool {
    let stops = |(outcome, _)| !matches!(outcome, Outcome::Completed | Outcome::RecordingEnded);
    variant.outcomes.iter().any(stops) || stopped_by_chance(variant).is_some()
}

/// The share that is expected to stop early through failed programs, though it finishes at best.
pub(crate) fn stopped_by_chance(variant: &VariantResult) -> Option<f64> {
    let range = variant.range.as_ref()?;
    // A sum of probabilities is not exact.
    Some(range.best.completion - range.expected_completion).filter(|&share| share > 1e-9)
}

pub(crate) fn finished(result: &RunResult) -> Vec<&VariantResult> {
    result.ran().filter(|variant| !cut_short(variant)).collect()
}

/// The first two or more variants that finish the same work; empty if there are none.
pub(crate) fn peers(result: &RunResult) -> Vec<&VariantResult> {
    let finished = finished(result);
    let peers_of = |first| Vec::from_iter(finished.iter().copied().filter(|other| same_work(first, other)));
    finished.iter().map(|first| peers_of(first)).find(|peers| peers.len() > 1).unwrap_or_default()
}

fn same_work(a: &VariantResult, b: &VariantResult) -> bool {
    !a.records.is_empty() && a.work() == b.work()
}

fn uses_memory(variant: &VariantResult) -> bool {
    variant.trips().any(|trip| {
        trip.calls.iter().any(|call| call.memory)
            || trip.sources.iter().any(|source| source.kind == SourceKind::Memory)
    })
}

/// Whether two variants agree in their traces, models, other tools and other calls. Only records tell.
fn differ_only_in_memory(with: &VariantResult, without: &VariantResult) -> bool {
    fn setup(variant: &VariantResult) -> impl PartialEq {
        let names: Vec<&str> = variant.records.iter().map(|record| record.name.as_str()).collect();
        let models: BTreeSet<&str> = variant.trips().map(|trip| trip.model.as_str()).collect();
        let calls = variant.trips().flat_map(|trip| &trip.calls).filter(|call| !call.memory);
        let calls = Vec::from_iter(calls.map(|call| (&call.tool, call.result_bytes)));
        (
            names,
            models,
            BTreeSet::from_iter(variant.records.iter().flat_map(ConversationRecord::offered)),
            calls,
        )
    }
    let is_comparable = with.left_out.is_none() && without.left_out.is_none() && same_work(with, without);
    is_comparable && uses_memory(with) && !uses_memory(without) && setup(with) == setup(without)
}

pub(crate) fn programs_of(record: &ConversationRecord) -> impl Iterator<Item = &ProgramRecord> {
    record.calls().filter_map(|call| call.program.as_ref())
}

/// The conversation with the least headroom. `None` where no limit is set.
pub(crate) fn tightest_budget(variant: &VariantResult) -> Option<(&str, &BudgetRecord)> {
    let budgets = variant.records.iter().filter_map(|it| Some((it.name.as_str(), it.budget.as_ref()?)));
    let limited = budgets.filter(|(_, budget)| budget.limit.is_some());
    limited.min_by_key(|(_, budget)| (budget.headroom(), Reverse(budget.needed)))
}

/// The variants that were put under load.
pub(crate) fn loaded(result: &RunResult) -> impl Iterator<Item = (&VariantResult, &LoadResult)> {
    result.variants.iter().filter_map(|variant| Some((variant, variant.load.as_deref()?)))
}

/// Those of them that had conversations, from the smallest share served to the largest.
pub(crate) fn worst_served_first(result: &RunResult) -> Vec<(&VariantResult, &LoadResult)> {
    let mut ran = Vec::from_iter(loaded(result).filter(|(variant, _)| variant.conversations > 0));
    let served =
        |(variant, load): &(&VariantResult, &LoadResult)| load.served as f64 / variant.conversations as f64;
    ran.sort_by(|a, b| served(a).total_cmp(&served(b)));
    ran
}

/// A published figure, and ours of the same scope unless its conversations are not among the records.
pub(crate) fn beside(row: &Published, variant: &VariantResult, metric: Metric) -> Option<(Option<f64>, f64)> {
    let theirs = match metric {
        Metric::ToolCalls => row.tool_calls? as f64,
        Metric::RoundTrips => row.round_trips? as f64,
        Metric::InputTokens => row.input_tokens? as f64,
        Metric::OutputTokens => row.output_tokens? as f64,
        Metric::Seconds => row.seconds?,
        _ => return None,
    };
    let of_last_trip: Option<fn(&TripRecord) -> f64> = match (row.scope, metric) {
        (Scope::LastTrip, Metric::InputTokens) => Some(|trip| trip.tokens.input as f64),
        (Scope::LastTrip, Metric::OutputTokens) => Some(|trip| trip.tokens.output as f64),
        _ if row.conversation.is_none() => return Some((variant.mean(metric), theirs)),
        _ => None,
    };
    let values: Vec<f64> = (variant.records.iter())
        .filter(|record| {
            row.conversation.as_ref().map_or(variant.left_out.is_none(), |it| *it == record.name)
        })
        .filter_map(|record| of_last_trip.map_or(metric.of(record), |tokens| record.trips.last().map(tokens)))
        .collect();
    Some(((!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64), theirs))
}
