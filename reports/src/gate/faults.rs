//! What never passes, whatever the limits: each would let a broken run look like a saving.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::pairing::{Pair, Pairing};
use super::{Limits, Measure};
use crate::format::{bytes, list};
use crate::{Outcome, ResultRecord, ThreadRecord, VariantResult};

/// A result shrinks sharply when it loses over half of its bytes, and at least this many or all of them.
const SHARP_LOSS_BYTES: u64 = 16;
const NAMES_LISTED: usize = 4;

/// The requests that fit no recording.
pub(super) fn strays(variant: &VariantResult) -> Vec<String> {
    let strays = variant.requests.iter().flat_map(|requests| &requests.strays);
    Vec::from_iter(strays.map(|stray| {
        format!(
            "new side call, or a request that fits no recording: {}; record the agent again",
            stray.describe()
        )
    }))
}

/// What the run left unplayed, a conversation that stopped midway first.
pub(super) fn gaps(variant: &VariantResult) -> Vec<String> {
    let diverged = variant.records.iter().filter(|record| record.outcome == Outcome::Diverged);
    let (unasked, begun): (Vec<_>, Vec<_>) = diverged.partition(|record| record.trips.is_empty());
    let mut gaps = Vec::from_iter(begun.iter().take(NAMES_LISTED).map(|record| {
        let (name, reason) = (&record.name, record.reason.as_deref().unwrap_or("no reason is known"));
        format!("{name} diverged from its recording, as when the agent's own budget is lowered or it crashes: {reason}")
    }));
    for (records, what) in
        [(begun.get(NAMES_LISTED..).unwrap_or_default(), "diverged too"), (&unasked, "never began")]
    {
        let names = list(records.iter().map(|record| &record.name), NAMES_LISTED);
        gaps.extend((!records.is_empty()).then(|| format!("{names} {what}")));
    }
    if gaps.is_empty() && variant.outcomes.get(Outcome::Diverged) > 0 {
        gaps.push("the agent diverged from its recordings".into());
    }
    if variant.per_conversation.round_trips.max().is_none_or(|most| most == 0.0) {
        gaps.insert(0, "the run is empty: no request was answered".into());
    }
    gaps
}

/// Each fault with the conversations that have it, in the order found.
#[derive(Default)]
struct Found<'a>(BTreeMap<(u8, String), BTreeSet<&'a str>>);

impl<'a> Found<'a> {
    fn add(&mut self, rank: u8, text: String, conversation: &'a str) {
        self.0.entry((rank, text)).or_default().insert(conversation);
    }
}

/// What changed between the sides that the user must accept.
pub(super) fn between(pairing: &Pairing<'_>, limits: &Limits) -> Vec<String> {
    let mut found = Found::default();
    for &pair in &pairing.pairs {
        threads(pair, &mut found);
        let (before, now) = (pair.base.outcome, pair.new.outcome);
        let is_limited = before == Outcome::Completed && limits.names(Measure::CompletionRate);
        let stops = match now {
            Outcome::BudgetExhausted => true,
            // Under load, the one copy that is kept in detail may fail by chance.
            Outcome::Failed => !pairing.is_load,
            Outcome::RecordingEnded => before == Outcome::Completed,
            Outcome::Completed | Outcome::Diverged | Outcome::Stopped => false,
        };
        if stops && matches!(before, Outcome::Completed | Outcome::RecordingEnded) && !is_limited {
            found.add(5, no_longer_completes(pair), &pair.new.name);
        }
    }
    // A short load need not draw every trace.
    let paired: HashSet<&str> = pairing.pairs.iter().map(|pair| pair.base.name.as_str()).collect();
    let missing = pairing.base.conversations.iter().filter(|it| !paired.contains(it.name.as_str()));
    for conversation in missing.filter(|_| !pairing.is_load || paired.is_empty()) {
        found.add(6, "a conversation of the baseline is missing".into(), &conversation.name);
    }
    let describe = |((_, text), names): ((u8, String), BTreeSet<&str>)| {
        format!("{text} ({})", list(names, NAMES_LISTED))
    };
    found.0.into_iter().map(describe).collect()
}

fn no_longer_completes(pair: Pair<'_>) -> String {
    let limits = pair.base.budget.map(|it| it.limit).zip(pair.new.budget.map(|it| it.limit));
    match (pair.new.outcome, limits) {
        (Outcome::BudgetExhausted, Some((base, new))) if new < base => {
            format!("tool budget lowered from {base} to {new}: no headroom is left, and it is now exhausted")
        }
        (outcome, _) => format!("no longer completes: {outcome}"),
    }
}

fn threads<'a>(pair: Pair<'a>, found: &mut Found<'a>) {
    let name = pair.new.name.as_str();
    for threads in pair.threads() {
        match threads {
            (Some(base), Some(new)) => {
                results(base, new).for_each(|(rank, text)| found.add(rank, text, name))
            }
            (None, Some(new)) if !pair.base.has_thread(&new.name) => {
                found.add(0, format!("new side call or sub-agent: {} to {}", new.name, new.model), name);
            }
            (None, Some(new)) => {
                let before =
                    pair.base.threads.iter().filter(|it| it.name == new.name).map(|it| it.model.as_str());
                let change =
                    format!("the model changed from {} to {}", list(before, NAMES_LISTED), new.model);
                found.add(1, change + ", and may choose differently; make a new recording with it", name);
            }
            (_, None) => {}
        }
    }
}

/// Pairs each tool's results in order.
fn results<'a>(base: &'a ThreadRecord, new: &'a ThreadRecord) -> impl Iterator<Item = (u8, String)> + 'a {
    let mut earlier: HashMap<&str, Vec<&ResultRecord>> = HashMap::new();
    base.results.iter().rev().for_each(|result| earlier.entry(&result.tool).or_default().push(result));
    new.results.iter().filter_map(move |result| {
        let (tool, before) = (&result.tool, earlier.get_mut(result.tool.as_str())?.pop()?);
        let lost = before.bytes.saturating_sub(result.bytes);
        match (before.error, result.error) {
            (false, true) => Some((2, format!("{tool} now returns an error"))),
            (true, _) => None,
            _ if before.shape != result.shape => Some((3, format!("results of {tool} changed shape"))),
            _ if lost > result.bytes && (lost >= SHARP_LOSS_BYTES || result.bytes == 0) => {
                let (from, to) = (bytes(before.bytes), bytes(result.bytes));
                Some((4, format!("a result of {tool} shrank sharply, from {from} to {to}")))
            }
            _ => None,
        }
    })
}
