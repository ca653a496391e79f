//! The remarks on one variant of a run.

use std::cmp::Reverse;

use toolfare_results::{
    ConversationRecord, Metric, Outcome, Published, Range, Refusal, Requests, Scope, VariantResult, WallClock,
};

use crate::analysis::gate::describe_stray;
use crate::analysis::run::tightest_budget;
use crate::document::{budget, when};
use crate::format::{self, Formatted, counted, list, money_first, number, percent, seconds, shorten};

/// Names the conversation, where the variant has several.
fn about(variant: &VariantResult, record: &ConversationRecord, text: &str) -> String {
    when(variant.records.len() > 1, format!("{}: ", record.name)) + text
}

pub(super) fn range(variant: &VariantResult) -> Option<String> {
    let Range { best, worst, expected_completion, .. } = variant.range.as_ref()?;
    let span = |metric: Metric| {
        let [from, to] = [best, worst].map(|case| metric.format(case.mean(metric)));
        format!("{} {from}{}", metric.label(), when(from != to, format!(" to {to}")))
    };
    let spans = Vec::from_iter(money_first(Metric::MAIN, Metric::dimension).into_iter().map(span)).join("; ");
    let [from, to, expected] = [best.completion, worst.completion, *expected_completion].map(percent);
    let stops = format!(
        " Completion falls from {from} to {to} (expected {expected}), and a conversation that stops costs less: \
         the worst case needs a budget of {}.",
        number(worst.budget_needed.into()),
    );
    Some(format!("At best and at worst: {spans}.{}", when(worst.completion < best.completion, stops)))
}

pub(super) fn wall_clock(variant: &VariantResult) -> Option<String> {
    let WallClock { own_seconds: own, peak_memory_bytes: peak } = variant.wall_clock()?;
    let times = variant.per_conversation.get(Metric::Seconds);
    let [own, provider, both] = [own, times.mean()?, own + times.mean()?].map(seconds);
    Some(format!(
        "{own} of its own between trips + {provider} at the provider ({}) = {both} a conversation; peak memory {}",
        times.basis(),
        peak.map_or("unknown".into(), format::bytes),
    ))
}

/// Nothing when every request was answered.
pub(super) fn unanswered(variant: &VariantResult) -> Vec<String> {
    let requests = variant.requests.as_ref().filter(|it| it.diverged > 0 || !it.refused.is_empty());
    let Some(Requests { answered, diverged, refused, first_refusal, strays }) = requests else {
        return Vec::new();
    };
    let astray = (*diverged > 0).then(|| format!("{} fit no trace", number(*diverged as f64)));
    let refused =
        refused.iter().map(|(status, &count)| format!("{} got HTTP {status}", number(count as f64)));
    let counts = list(astray.into_iter().chain(refused), 10);
    let summary = format!("Of the requests, {counts}; {} answered", number(*answered as f64));
    let strays = strays.iter().map(|stray| format!("{}. {}", describe_stray(stray), stray.difference));
    [summary].into_iter().chain(first_refusal.clone()).chain(strays).collect()
}

/// Why conversations did not complete. A recording that merely ends comes last.
fn reasons(variant: &VariantResult) -> Vec<(Outcome, String)> {
    let stopped = variant.records.iter().filter(|record| record.outcome != Outcome::Completed);
    let reason =
        |it: &ConversationRecord| Some((it.outcome, about(variant, it, &shorten(it.reason.as_ref()?, 300))));
    let mut reasons = Vec::from_iter(stopped.filter_map(reason));
    reasons.sort_by_key(|(outcome, _)| *outcome == Outcome::RecordingEnded);
    reasons
}

pub(super) fn why_it_stops(variant: &VariantResult) -> Option<String> {
    reasons(variant).into_iter().find(|(outcome, _)| *outcome != Outcome::RecordingEnded).map(|(_, why)| why)
}

pub(super) fn unfinished(variant: &VariantResult) -> Vec<String> {
    if variant.all_completed() || variant.conversations == 0 {
        return Vec::new();
    }
    let counts = variant.outcomes.iter().map(|(outcome, count)| {
        when(variant.conversations > 1, number(count as f64) + " ") + &outcome.to_string()
    });
    let wasted = variant.wasted;
    let waste = format!(
        "; {}{} input and {} output tokens wasted, {} had already run",
        wasted.cost_usd.map(|usd| format::money(usd) + ", ").unwrap_or_default(),
        number(wasted.input_tokens as f64),
        number(wasted.output_tokens as f64),
        counted(wasted.tool_calls as f64, "call"),
    );
    let summary =
        Vec::from_iter(counts).join(", ") + &when(wasted.input_tokens > 0 || wasted.output_tokens > 0, waste);
    [summary].into_iter().chain(reasons(variant).into_iter().map(|(_, why)| why)).collect()
}

/// The conversation with the least headroom, which even a large result keeps.
pub(super) fn budget(variant: &VariantResult) -> Option<String> {
    let (name, budget) = tightest_budget(variant)?;
    let among = format!(" in {name}, the tightest of {}", number(variant.traces() as f64));
    Some(budget::used(budget) + &when(variant.traces() > 1, among))
}

pub(super) fn refusals(variant: &VariantResult) -> Vec<String> {
    let mut refusals = Vec::from_iter(&variant.refusals);
    refusals.sort_by_key(|refusal| Reverse(refusal.count));
    let describe = |Refusal { tool, reason, count }: &Refusal| {
        format!("{tool} refused {}: {}", counted(*count as f64, "time"), shorten(reason, 120))
    };
    refusals.into_iter().map(describe).collect()
}

/// What a reader must know to compare the published rows with ours.
pub(super) fn published(variant: &VariantResult) -> Vec<String> {
    let texts = |row: &Published| {
        let is_shared = variant.published.iter().all(|other| other.note == row.note);
        let whose = row.conversation.as_ref().filter(|_| !is_shared).map(|name| format!("{name}: "));
        [
            (row.scope == Scope::LastTrip).then(|| "Tokens are those of the last trip alone.".into()),
            (!row.note.is_empty()).then(|| whose.unwrap_or_default() + &row.note),
            (!row.source.is_empty()).then(|| format!("Source: {}", row.source)),
        ]
    };
    variant.published.iter().flat_map(texts).flatten().collect()
}
