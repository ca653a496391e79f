//! What never passes, whatever the limits: each would let a broken run look like a saving.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use toolfare_results::gate::{Limits, Losses, Measure, Statistic};
use toolfare_results::{Metric, Outcome, ResultRecord, Stray, ThreadRecord, VariantResult, Withdrawn};

use super::changes;
use super::pairing::{Pair, Pairing, agent_of};
use super::significance::is_higher;
use super::tasks::copy_of;
use crate::format::{bytes, counted, list, number, shorten};

/// A result shrinks sharply when it loses over half of its bytes, and at least this many or all of them.
const SHARP_LOSS_BYTES: u64 = 16;
const NAMES_LISTED: usize = 4;
const UNPRICED: &str = ", and replay cannot price that; record again";
const RECORD_AGAIN: &str = ", and it may choose differently; make a new recording";

/// What was asked, without the difference.
pub fn describe_stray(stray: &Stray) -> String {
    format!(
        "{} to {} of about {} (recounted), starting \"{}\"",
        counted(stray.count as f64, "request"),
        stray.model,
        counted(stray.input_tokens as f64, "input token"),
        shorten(&stray.prompt, 80),
    )
}

/// `None` where no tool is gone.
pub fn describe_withdrawn<'a>(tools: impl IntoIterator<Item = &'a Withdrawn>) -> Option<String> {
    let texts = tools.into_iter().map(|Withdrawn { tool, successor }| match successor {
        Some(new) => format!("{tool} is no longer offered, and {new} is new, so it looks renamed"),
        None => format!("{tool} is no longer offered, and the recorded model calls it"),
    });
    Some(Vec::from_iter(texts).join("; ")).filter(|text| !text.is_empty())
}

const UNLISTED_CHANGE: &str = "some conversation is new, is missing, or differs in its task, ending, models, \
    settings or tool results, and a result keeps too few in detail to say which; make it with --keep-all";

/// The requests that fit no recording.
pub(super) fn strays(variant: &VariantResult) -> Vec<String> {
    let strays = variant.requests.iter().flat_map(|requests| &requests.strays);
    let withdrawn = describe_withdrawn(BTreeSet::from_iter(strays.clone().flat_map(|it| &it.withdrawn)));
    let others = strays.filter(|stray| stray.withdrawn.is_empty()).map(|stray| {
        let (request, difference) = (describe_stray(stray), stray.difference.trim_end_matches('.'));
        format!("new side call, or a request that fits no recording: {request}. {difference}")
    });
    withdrawn.into_iter().chain(others).collect()
}

/// What the run left unplayed, a conversation that stopped midway first.
pub(super) fn gaps(variant: &VariantResult) -> Vec<String> {
    let diverged = variant.records.iter().filter(|record| record.outcome == Outcome::Diverged);
    let unlisted = variant.outcomes.get(Outcome::Diverged).saturating_sub(diverged.clone().count() as u64);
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
    } else if unlisted > 0 && variant.left_out.is_some() {
        gaps.push(format!("{} more diverged or never began", number(unlisted as f64)));
    }
    if variant.per_conversation.get(Metric::RoundTrips).max().is_none_or(|most| most == 0.0) {
        gaps.insert(0, "the run is empty: no request was answered".into());
    }
    gaps
}

/// Kinds of difference, in the order in which they are told.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    MoreCalls,
    Unpriced,
    /// Steady traffic is modelled under a thread's own key, so not even a new recording prices it.
    CacheKeys,
    ToolError,
    Shape,
    Shrank,
    Stops,
    Unpaired,
    /// No fault: the figures show it.
    Priced,
}

/// How the sides differ besides their figures.
#[derive(Default)]
pub(super) struct Differences {
    /// What the user must accept.
    pub faults: Vec<String>,
    pub priced: Vec<String>,
    /// A conversation stopped or lost a tool, so its figures are not those of its task.
    pub has_broken: bool,
    pub needs_recording: bool,
}

/// Each difference with the conversations that have it.
#[derive(Default)]
struct Found<'a>(BTreeMap<(Kind, String), BTreeSet<&'a str>>);

impl<'a> Found<'a> {
    fn add(&mut self, rank: Kind, text: String, conversation: &'a str) {
        self.0.entry((rank, text)).or_default().insert(conversation);
    }
}

pub(super) fn between(pairing: &Pairing<'_>, limits: &Limits) -> Differences {
    let mut found = Found::default();
    for &pair in &pairing.pairs {
        threads(pair, &mut found);
        let (before, now) = (pair.base.outcome, pair.new.outcome);
        let is_limited = before == Outcome::Completed && limits.names(Measure::CompletionRate);
        let stops = match now {
            Outcome::BudgetExhausted | Outcome::Failed => true,
            Outcome::RecordingEnded => before == Outcome::Completed,
            Outcome::Completed | Outcome::Diverged | Outcome::Stopped => false,
        };
        if stops && matches!(before, Outcome::Completed | Outcome::RecordingEnded) && !is_limited {
            found.add(Kind::Stops, no_longer_completes(pair), &pair.new.name);
        }
    }
    for (text, name) in changes::of_cache_keys(&pairing.pairs) {
        found.add(Kind::CacheKeys, text.into(), name);
    }
    let unlisted = match pairing.base.left_out.or(pairing.new.left_out) {
        None => {
            unpaired(pairing, &mut found);
            None
        }
        Some(_) => pairing
            .new
            .behaviour()
            .has_changed_from(&pairing.base.behaviour())
            .then(|| UNLISTED_CHANGE.to_owned()),
    };
    let has = |kind: Kind| found.0.keys().any(|(it, _)| *it == kind);
    // In another recording, or a what-if's, an error may be the model's own luck.
    let replayed = pairing.pairs.iter().filter(|it| it.new.recording.is_some() && !it.is_recorded_again());
    let replayed: HashSet<&str> = replayed.map(|pair| pair.new.name.as_str()).collect();
    let errors = found.0.iter().filter(|((kind, _), _)| *kind == Kind::ToolError);
    let has_broken = has(Kind::Stops) || errors.flat_map(|(_, names)| names).any(|it| replayed.contains(it));
    let needs_recording = has(Kind::Unpriced);
    let (priced, faults): (Vec<_>, Vec<_>) =
        found.0.into_iter().partition(|((kind, _), _)| *kind == Kind::Priced);
    let renames = pairing.renames.iter().map(|(old, new)| format!("{old} is renamed {new}"));
    let describe = |((_, text), names): ((Kind, String), BTreeSet<&str>)| {
        format!("{text} ({})", list(names, NAMES_LISTED))
    };
    let losses =
        pairing.base.losses.zip(pairing.new.losses).filter(|_| !limits.names(Measure::CompletionRate));
    Differences {
        faults: faults
            .into_iter()
            .map(describe)
            .chain(unlisted)
            .chain(losses.and_then(more_losses))
            .collect(),
        priced: renames.chain(priced.into_iter().map(|((_, text), _)| text)).collect(),
        has_broken,
        needs_recording,
    }
}

fn unpaired<'a>(pairing: &Pairing<'a>, found: &mut Found<'a>) {
    let apart = &pairing.apart;
    let paired: HashSet<&str> = pairing.pairs.iter().map(|pair| pair.new.name.as_str()).collect();
    let added: HashSet<&str> = apart.added.iter().map(|it| it.name.as_str()).collect();
    for gone in &apart.gone {
        let text = match added.contains(gone.name.as_str()) {
            true => "a conversation of the baseline is missing, and another task has its name",
            false => "a conversation of the baseline is missing",
        };
        found.add(Kind::Unpaired, text.into(), &gone.name);
    }
    for new in &apart.ambiguous[1] {
        let text = "ambiguous: conversations share a task, and the baseline has it another number of times";
        found.add(Kind::Unpaired, text.into(), &new.name);
    }
    // A question that is as close to two recordings may take the one that a later question asks for.
    let is_unplayed = |pair: &Pair| pair.new.outcome == Outcome::Diverged && pair.new.threads.is_empty();
    let repeated = match pairing.pairs.iter().any(is_unplayed) {
        true => "a question has changed: one recording was never played, and another answered twice or more",
        false => "a conversation is now held more often",
    };
    for new in &apart.added {
        match copy_of(&new.name).filter(|(name, _)| paired.contains(name)) {
            Some((name, _)) => found.add(Kind::MoreCalls, repeated.into(), name),
            None if pairing.is_itemised() => {}
            None => {
                found.add(Kind::Unpaired, "a new conversation is mixed into the figures".into(), &new.name)
            }
        }
    }
}

/// A conversation that fails early is cheap and quick. A few more may fail by chance.
fn more_losses((base, new): (Losses, Losses)) -> Option<String> {
    let [before, now] = [base, new].map(|it| vec![(0.0, it.of.saturating_sub(it.lost)), (1.0, it.lost)]);
    let [from, to] = [base, new].map(|it| format!("{} of {}", number(it.lost as f64), number(it.of as f64)));
    is_higher(&before, &now, Statistic::Mean)
        .then(|| format!("more conversations are lost under load: {to}, up from {from}"))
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
    let advice = if pair.is_recorded_again() { "" } else { RECORD_AGAIN };
    let within = |thread| agent_of(thread).map(|agent| format!(" in {agent}")).unwrap_or_default();
    for threads in pair.threads() {
        match threads {
            (Some(base), Some(new)) => {
                results(base, new).for_each(|(rank, text)| found.add(rank, text + &within(new), name));
                let changes = changes::between(pair, base, new);
                // A what-if, or an older baseline, shows this in no field.
                let is_told = changes.iter().any(|change| change.is_reasoning);
                for change in changes {
                    match change.is_priced {
                        true => found.add(Kind::Priced, change.text, name),
                        false if change.is_reasoning => {
                            found.add(Kind::Unpriced, change.text + RECORD_AGAIN, name)
                        }
                        false => found.add(Kind::Unpriced, change.text + UNPRICED, name),
                    }
                }
                if !is_told && base.reasoning != new.reasoning && base.has_content() && new.has_content() {
                    let [from, to] = [base, new].map(|it| it.reasoning.as_deref().unwrap_or("the default"));
                    let change = format!("the reasoning asked of {} changed from {from} to {to}", new.model);
                    found.add(Kind::Unpriced, change + &within(new) + advice, name);
                }
            }
            (None, Some(new)) if !pair.base.has_thread(&new.name) => {
                // Threads of one kind differ only by their number, and a long conversation has hundreds.
                let numbered = new.name.rsplit_once('-').filter(|(_, number)| number.parse::<u64>().is_ok());
                let kind = numbered.map_or(&*new.name, |(kind, _)| kind);
                found.add(
                    Kind::MoreCalls,
                    format!("new side call or sub-agent: {kind} to {}", new.model),
                    name,
                );
            }
            (None, Some(new)) => {
                let before =
                    pair.base.threads.iter().filter(|it| it.name == new.name).map(|it| it.model.as_str());
                let change =
                    format!("the model changed from {} to {}", list(before, NAMES_LISTED), new.model);
                found.add(Kind::Unpriced, change + &within(new) + advice, name);
            }
            (_, None) => {}
        }
    }
}

/// Pairs each tool's results in order.
fn results<'a>(base: &'a ThreadRecord, new: &'a ThreadRecord) -> impl Iterator<Item = (Kind, String)> + 'a {
    let mut earlier: HashMap<&str, Vec<&ResultRecord>> = HashMap::new();
    base.results.iter().rev().for_each(|result| earlier.entry(&result.tool).or_default().push(result));
    new.results.iter().filter_map(move |result| {
        let (tool, before) = (&result.tool, earlier.get_mut(result.tool.as_str())?.pop()?);
        let lost = before.bytes.saturating_sub(result.bytes);
        match (before.error, result.error) {
            (false, true) => Some((Kind::ToolError, format!("{tool} now returns an error"))),
            (true, _) => None,
            _ if before.shape != result.shape => {
                Some((Kind::Shape, format!("results of {tool} changed shape")))
            }
            _ if lost > result.bytes && (lost >= SHARP_LOSS_BYTES || result.bytes == 0) => {
                let (from, to) = (bytes(before.bytes), bytes(result.bytes));
                Some((Kind::Shrank, format!("a result of {tool} shrank sharply, from {from} to {to}")))
            }
            _ => None,
        }
    })
}
