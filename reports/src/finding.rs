//! The sentence or two that open a report. They claim only what the result shows.

use crate::words::*;
use std::collections::BTreeSet;

use crate::format::{self, counted, list, money, number, percent};
use crate::{Metric, Origin, Outcome, RunResult, SourceKind, TripRecord, VariantResult, notes, sources};

pub trait RunResultWords15: Sized {
    fn finding(&self) -> String;
    fn caveat(&self) -> String;
}

impl RunResultWords15 for RunResult {
    /// What the reader most needs to know.
    fn finding(&self) -> String {
        if self.kind == crate::RunKind::Load {
            return crate::load::finding(self);
        }
        let ran: Vec<&VariantResult> = self.ran().collect();
        let finished: Vec<&VariantResult> =
            ran.iter().copied().filter(|variant| !cut_short(variant)).collect();
        let main = match (ran.as_slice(), finished.as_slice()) {
            ([], _) => Some("No conversation ran.".into()),
            ([only], _) => profile(only, ""),
            (_, []) => None,
            (_, [first, ..]) => price_of_memory(&finished)
                .or_else(|| cheapest(&peers(&finished)?))
                .or_else(|| profile(first, &format!(" in {}", first.name))),
        };
        let partial = self.partial.then(|| "The run was stopped early.".into());
        [partial, main, trouble(&ran)].into_iter().flatten().collect::<Vec<String>>().join(" ")
    }

    /// What the finding cannot claim.
    fn caveat(&self) -> String {
        let any = |origin| self.variants.iter().any(|variant| variant.origin == origin);
        let finished: Vec<&VariantResult> = self.ran().filter(|variant| !cut_short(variant)).collect();
        let mut sentences = Vec::from_iter(unranked(&finished));
        if self.ran().any(|variant| variant.outcomes.get(Outcome::RecordingEnded) > 0) {
            sentences.push("Where a recording ends early, the figures cover only the part it holds.".into());
        }
        if any(Origin::Reconstructed) {
            sentences.push("Traces are reconstructed, not recorded.".into());
        }
        if self.variants.len() > 1 || any(Origin::Derived) {
            sentences
                .push("Replay cannot tell whether the model would choose differently after a change.".into());
        }
        sentences.join(" ")
    }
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

/// What a conversation takes, and where its input tokens go.
fn profile(variant: &VariantResult, place: &str) -> Option<String> {
    let input = variant.mean(Metric::InputTokens).filter(|&tokens| tokens > 0.0)?;
    let mut takes = vec![counted(variant.mean(Metric::RoundTrips)?, "trip"), counted(input, "input token")];
    takes.extend(variant.mean(Metric::CostUsd).map(money));
    let subject = if variant.conversations == 1 { "The conversation" } else { "The average conversation" };
    let ranked = sources::largest_first(variant.trips());
    let total: f64 = ranked.iter().map(|(_, tokens)| tokens).sum();
    let known = ranked.iter().filter(|((kind, _), _)| *kind != SourceKind::Unknown).take(2);
    let shares: Vec<String> = known
        .map(|((kind, tool), tokens)| format!("{} to {}", percent(tokens / total), kind.label(tool)))
        .collect();
    let input =
        if variant.records.len() as u64 == variant.conversations { "the input" } else { "its traces' input" };
    let split = match list(shares, 2).split_once(" to ") {
        Some((share, rest)) => format!("; {share} of {input} goes to {rest}"),
        None => String::new(),
    };
    Some(format!("{subject}{place} takes {}{split}.", list(takes, 3)))
}

/// The tasks a variant was given and how each went. Only variants that agree in this can be ranked.
///
/// Replay goes on to the recorded answer after a refusal, a call of a tool that is no longer offered, or a broken
/// last program. Each would pass for a saving.
fn work(variant: &VariantResult) -> impl PartialEq {
    let tasks = variant.records.iter().map(|record| {
        let broken = notes::programs_of(record).last().is_some_and(|program| program.error.is_some());
        let refused: BTreeSet<_> =
            record.refusals.iter().map(|refusal| (&refusal.tool, &refusal.reason)).collect();
        let called: BTreeSet<&str> =
            record.calls().filter(|call| !call.memory).map(|call| &*call.tool).collect();
        let withdrawn = &called - &offered(&record.trips);
        (record.task.as_ref().unwrap_or(&record.name), record.outcome, refused, withdrawn, broken)
    });
    let mut work: Vec<_> = tasks.collect();
    work.sort_unstable();
    work
}

fn offered<'a>(trips: impl IntoIterator<Item = &'a TripRecord>) -> BTreeSet<&'a str> {
    let sources = trips.into_iter().flat_map(|trip| &trip.sources);
    sources.filter(|source| source.kind == SourceKind::ToolDefinition).map(|source| &*source.name).collect()
}

fn same_work(a: &VariantResult, b: &VariantResult) -> bool {
    !a.records.is_empty() && work(a) == work(b)
}

/// The first variants to finish the same work, if there are two or more.
pub(crate) fn peers<'a>(finished: &[&'a VariantResult]) -> Option<Vec<&'a VariantResult>> {
    let peers_of =
        |first| finished.iter().copied().filter(|other| same_work(first, other)).collect::<Vec<_>>();
    finished.iter().map(|first| peers_of(first)).find(|peers| peers.len() > 1)
}

/// Names the finished variants that a reader might otherwise rank by eye.
fn unranked(finished: &[&VariantResult]) -> Option<String> {
    let Some(peers) = peers(finished) else {
        return (finished.len() > 1)
            .then(|| "The variants do different work, so they are not ranked.".into());
    };
    let others: Vec<&String> = finished
        .iter()
        .filter(|variant| !same_work(variant, peers[0]))
        .map(|variant| &variant.name)
        .collect();
    (!others.is_empty()).then(|| format!("Not ranked, for doing different work: {}.", list(others, 4)))
}

/// The cheapest against the first, or against the dearest if it is the first.
fn cheapest(peers: &[&VariantResult]) -> Option<String> {
    let priced = peers.iter().all(|peer| peer.mean(Metric::CostUsd).is_some());
    let metric = if priced { Metric::CostUsd } else { Metric::InputTokens };
    let figure = |variant: &VariantResult| variant.mean(metric).unwrap_or_default();
    let order = |a: &&&VariantResult, b: &&&VariantResult| figure(a).total_cmp(&figure(b));
    let (best, worst) = (*peers.iter().min_by(order)?, *peers.iter().max_by(order)?);
    let winners: Vec<&String> =
        peers.iter().filter(|peer| figure(peer) == figure(best)).map(|peer| &peer.name).collect();
    if winners.len() == peers.len() {
        let (verb, unit) = if priced { ("cost", "") } else { ("use", " input tokens") };
        let (names, each) = (list(winners, 4), metric.format(Some(figure(best))));
        return Some(format!("For the same task, {names} {verb} the same: {each}{unit} a conversation."));
    }
    let other = if figure(peers[0]) > figure(best) { peers[0] } else { worst };
    let saving = percent(1.0 - figure(best) / figure(other));
    let claim =
        if priced { format!("costs {saving} less") } else { format!("uses {saving} fewer input tokens") };
    let rank = if priced { "cheapest" } else { "leanest" };
    let subject = match (peers.len(), winners.len()) {
        (count @ 3.., 1) => {
            format!("The {rank} of {count} variants that finish the same task, {},", best.name)
        }
        _ => format!("For the same task, {}", best.name),
    };
    let against = |metric: Metric, unit: &str| {
        let (ours, theirs) =
            (metric.format(Some(best.mean(metric)?)), metric.format(Some(other.mean(metric)?)));
        (ours != theirs).then(|| format!("{ours}{unit} against {theirs}"))
    };
    let figures = [
        against(Metric::CostUsd, ""),
        against(Metric::InputTokens, " input tokens"),
        against(Metric::Seconds, " seconds"),
    ];
    let figures: Vec<String> = figures.into_iter().flatten().collect();
    let colon = if figures.is_empty() { "" } else { ": " };
    Some(format!("{subject} {claim} than {}{colon}{}.", other.name, figures.join(", ")))
}

fn uses_memory(variant: &VariantResult) -> bool {
    variant.trips().any(|trip| {
        trip.calls.iter().any(|call| call.memory)
            || trip.sources.iter().any(|source| source.kind == SourceKind::Memory)
    })
}

/// Whether two variants agree in their traces, models, other tools and other calls.
fn differ_only_in_memory(with: &VariantResult, without: &VariantResult) -> bool {
    fn setup(variant: &VariantResult) -> impl PartialEq {
        let names: Vec<&str> = variant.records.iter().map(|record| record.name.as_str()).collect();
        let models: BTreeSet<&str> = variant.trips().map(|trip| trip.model.as_str()).collect();
        let calls = variant.trips().flat_map(|trip| &trip.calls).filter(|call| !call.memory);
        (
            names,
            models,
            offered(variant.trips()),
            calls.map(|call| (&call.tool, call.result_bytes)).collect::<Vec<_>>(),
        )
    }
    uses_memory(with) && !uses_memory(without) && same_work(with, without) && setup(with) == setup(without)
}

fn price_of_memory(finished: &[&VariantResult]) -> Option<String> {
    let mut pairs = finished.iter().flat_map(|with| finished.iter().map(move |without| (with, without)));
    let (with, without) = pairs.find(|(with, without)| differ_only_in_memory(with, without))?;
    let extra = |metric| Some(with.mean(metric)? - without.mean(metric)?);
    let with_change = |metric, text: String| {
        Some(format!("{text} ({})", format::change(without.mean(metric)?, with.mean(metric)?)))
    };
    let costs = [
        with_change(Metric::InputTokens, counted(extra(Metric::InputTokens)?, "input token")),
        extra(Metric::RoundTrips).map(|trips| counted(trips, "trip")),
        extra(Metric::Seconds).filter(|&seconds| seconds != 0.0).map(format::seconds),
        extra(Metric::CostUsd).and_then(|usd| with_change(Metric::CostUsd, money(usd))),
    ];
    let costs = list(costs.into_iter().flatten(), 4);
    Some(format!("On the same conversation ({} against {}), memory adds {costs}.", with.name, without.name))
}

/// The variants that were cut short, or failing that, one that is about to be.
fn trouble(ran: &[&VariantResult]) -> Option<String> {
    let stopped: Vec<&VariantResult> = ran.iter().copied().filter(|variant| cut_short(variant)).collect();
    match stopped.as_slice() {
        [] => {
            let at_limit = |variant: &&&VariantResult| {
                variant.tightest_budget().is_some_and(|(_, budget)| budget.headroom() == Some(0))
            };
            let names: Vec<&String> = ran.iter().filter(at_limit).map(|variant| &variant.name).collect();
            (!names.is_empty()).then(|| format!("The tool budget leaves no headroom in {}.", list(names, 3)))
        }
        [only] => Some(stoppage(only, ran.len() > 1)),
        several => {
            let names = list(several.iter().map(|variant| &variant.name), 3);
            Some(format!("Not every conversation finishes in {names}, so they are not ranked."))
        }
    }
}

fn stoppage(variant: &VariantResult, named: bool) -> String {
    let place = if named { format!(" in {}", variant.name) } else { String::new() };
    if let Some(share) = stopped_by_chance(variant) {
        return format!(
            "{} of conversations{place} are expected to stop early, though they finish in the best case; \
             that makes the means too low.",
            percent(share)
        );
    }
    let verbs = [
        (Outcome::BudgetExhausted, "exhausts its tool budget", "exhaust their tool budget"),
        (Outcome::Failed, "fails", "fail"),
        (Outcome::Diverged, "diverges from its trace", "diverge from their traces"),
    ];
    let total = variant.conversations;
    let clauses = verbs.into_iter().filter_map(|(outcome, one, many)| match variant.outcomes.get(outcome) {
        0 => None,
        count if count == total && named => Some(format!("The {} variant {one}", variant.name)),
        1 if total == 1 => Some(format!("The conversation {one}")),
        count => {
            let verb = if count == 1 { one } else { many };
            Some(format!("{} of {} conversations{place} {verb}", number(count as f64), number(total as f64)))
        }
    });
    let wasted = variant.wasted_tokens();
    let detail = match (variant.records.first().and_then(|record| record.reason.as_ref()), total) {
        _ if wasted > 0.0 => format!(", wasting {}", counted(wasted, "token")),
        (Some(reason), 1) => format!(": {}", format::shorten(reason.trim_end_matches('.'), 160)),
        _ => String::new(),
    };
    format!("{}{detail}.", list(clauses, 3))
}
