//! How a thread's requests differ from the baseline's and the recording's, and whether that is priced.

use std::collections::{BTreeSet, HashMap};

use toolfare_results::{Effect, Field, FieldChange, RunResult, Section, SectionKind, Sent, ThreadRecord};

use super::ledger::section_name;
use super::pairing::{Pair, agent_of};
use crate::format::list;

/// One difference, in words.
pub(super) struct Change {
    pub text: String,
    /// The figures show all that it does to the bill.
    pub is_priced: bool,
    pub is_reasoning: bool,
}

pub(super) fn between(pair: Pair<'_>, base: &ThreadRecord, new: &ThreadRecord) -> Vec<Change> {
    let Some(sent) = &new.sent else { return Vec::new() };
    let fields = fields(pair, base, new).into_iter().map(|(change, is_billed)| Change {
        is_priced: is_billed || is_priced(&change, base.rates != new.rates && !pair.outside.prices),
        is_reasoning: change.field == Field::REASONING,
        text: describe(&change),
    });
    let mut all = Vec::from_iter(fields);
    let before = base.sent.as_ref().filter(|_| pair.is_whole());
    if before.is_some_and(|it| it.tools[0] == sent.tools[0] && it.tools[1] != sent.tools[1]) {
        let is_charged = sent.cache_breaks.iter().any(|place| place.starts_with(Sent::TOOL_ORDER));
        let is_cached = base.tokens.use_the_cache() || new.tokens.use_the_cache();
        let was_charged = base.cache_break.as_ref().is_some_and(|it| it.starts_with(Sent::TOOL_ORDER));
        all.push(Change {
            text: "the tools are offered in a new order, which breaks the cache".into(),
            is_priced: is_charged || was_charged || !is_cached || pair.is_recorded_again(),
            is_reasoning: false,
        });
    }
    if before.is_some_and(|before| before.content != sent.content) && base.trips == new.trips {
        all.extend(at_the_same_size(pair, base, new).into_iter().map(|text| Change {
            text,
            is_priced: true,
            is_reasoning: false,
        }));
    }
    if let Some(agent) = agent_of(new) {
        all.iter_mut().for_each(|change| change.text += &format!(", in {agent}"));
    }
    all
}

/// The conversations that no longer share a cache key with the same others. A key's value may be drawn afresh.
pub(super) fn of_cache_keys<'a>(pairs: &[Pair<'a>]) -> Vec<(&'static str, &'a str)> {
    let keys = |pair: &Pair<'a>| {
        let name = pair.new.name.as_str();
        pair.threads().into_iter().filter_map(move |(base, new)| {
            let sent = new?.sent.as_ref()?;
            let before = base?.sent.as_ref().map_or(sent.recorded_cache_key, |it| it.cache_key);
            Some(([before?, sent.cache_key?], name))
        })
    };
    let all = Vec::from_iter(pairs.iter().flat_map(keys));
    let texts = [
        "a cache key that was shared now differs, so each has a cache of its own",
        "cache keys that differed are now one",
    ];
    let mut changes = Vec::new();
    for (side, text) in texts.into_iter().enumerate() {
        let mut others: HashMap<u32, BTreeSet<u32>> = HashMap::new();
        all.iter().for_each(|(keys, _)| _ = others.entry(keys[side]).or_default().insert(keys[1 - side]));
        let parted = all.iter().filter(|(keys, _)| others[&keys[side]].len() > 1);
        changes.extend(parted.map(|(_, name)| (text, *name)));
    }
    changes
}

/// A warning of what the user's command sent that its recordings cannot price.
pub fn unrecorded(result: &RunResult) -> Option<String> {
    let threads = result.variants.iter().flat_map(|it| &it.records).flat_map(|record| &record.threads);
    let changes = threads.flat_map(|thread| &thread.sent).flat_map(|sent| &sent.unrecorded);
    let texts =
        BTreeSet::from_iter(changes.filter(|it| Effect::of(&it.field) == Effect::Unknown).map(describe));
    let effect = "The figures are those of the recorded replies";
    (!texts.is_empty()).then(|| format!("since the recording, {}. {effect}", list(texts, 3)))
}

/// The field that chose other rates.
pub(super) fn of_rates(pair: Pair<'_>, base: &ThreadRecord, new: &ThreadRecord) -> Option<String> {
    let (change, _) =
        fields(pair, base, new).into_iter().find(|(it, _)| Effect::of(&it.field) == Effect::Rates)?;
    Some(describe(&change))
}

/// Each with whether a recording shows what it is billed.
fn fields(pair: Pair<'_>, base: &ThreadRecord, new: &ThreadRecord) -> Vec<(FieldChange, bool)> {
    let Some(sent) = &new.sent else { return Vec::new() };
    let Some(before) = &base.sent else { return against_the_recording(sent) };
    let has_same_trips = base.trips == new.trips;
    let mut changes = Vec::from_iter(FieldChange::between(&before.fields, &sent.fields, ""));
    for [base, new] in on_both_sides(base, new) {
        changes.extend(FieldChange::between(&base.fields, &new.fields, &new.tool));
    }
    // Other trips of the same recording have other fields, with no change to the agent.
    changes.retain(|it| has_same_trips || (pair.is_recorded_again() && it.values()[0] != it.values()[1]));
    let is_among = |all: &[FieldChange], it: &FieldChange| {
        all.iter().any(|other| (&other.field, &other.tool) == (&it.field, &it.tool))
    };
    let unaccepted =
        sent.unrecorded.iter().filter(|it| !before.unrecorded.contains(it) && !is_among(&changes, it));
    let unaccepted = Vec::from_iter(unaccepted.cloned());
    let is_billed = |it: &FieldChange| {
        !is_among(&sent.unrecorded, it) && (pair.is_recorded_again() || is_among(&before.unrecorded, it))
    };
    changes.into_iter().chain(unaccepted).map(|change| (change.clone(), is_billed(&change))).collect()
}

/// For a baseline that holds no fields, the recording stands in. A field that it may have lost, being old or
/// written by hand, is named and no more.
fn against_the_recording(sent: &Sent) -> Vec<(FieldChange, bool)> {
    let is_added = |name: &str| sent.unrecorded.iter().any(|it| it.field == name && it.from.is_none());
    let is_of_body = |name: &str| !name.contains(' ') && Effect::of(name) == Effect::Unknown;
    let keeps_body =
        sent.is_body_recorded || sent.fields.keys().any(|name| is_of_body(name) && !is_added(name));
    let was_always_kept = |field: &str, tool: &str| match tool {
        "" => is_of_body(field) || field == "the output schema",
        _ => sent.is_body_recorded && ["strict", "defer_loading"].contains(&field),
    };
    let is_translated = sent.unrecorded.iter().any(|it| it.field == Field::PROTOCOL);
    let may_be_lost = |FieldChange { field, tool, from, .. }: &FieldChange| {
        let would_be_kept = from.is_some() || (keeps_body && was_always_kept(field, tool));
        field != Sent::CUT && (is_translated || !would_be_kept)
    };
    // Such a baseline has these itself.
    let news =
        sent.unrecorded.iter().filter(|it| ![Field::REASONING, Field::MODEL].contains(&it.field.as_str()));
    news.map(|change| (change.clone(), may_be_lost(change))).collect()
}

fn is_priced(change: &FieldChange, has_other_rates: bool) -> bool {
    let is_standard = |value: &Option<&str>| value.is_none_or(Effect::is_standard_rate);
    match Effect::of(&change.field) {
        Effect::Counted => true,
        Effect::Rates => has_other_rates || change.values().iter().all(is_standard),
        Effect::Unknown => false,
    }
}

fn on_both_sides<'a>(
    base: &'a ThreadRecord,
    new: &'a ThreadRecord,
) -> impl Iterator<Item = [&'a Section; 2]> {
    let sections = |thread: &'a ThreadRecord| thread.prompt.iter().chain(&thread.history);
    let before: HashMap<_, _> =
        sections(base).map(|section| ((section.kind, &section.tool), section)).collect();
    sections(new).filter_map(move |new| Some([before.get(&(new.kind, &new.tool))?, new]))
}

/// The content that changed where no cause will say so.
fn at_the_same_size(pair: Pair<'_>, base: &ThreadRecord, new: &ThreadRecord) -> Vec<String> {
    let counts = |thread: &ThreadRecord| thread.prompt.len() + thread.history.len();
    let both = Vec::from_iter(on_both_sides(base, new));
    let has_same_size = |[base, new]: &[&Section; 2]| (base.size, base.total) == (new.size, new.total);
    let is_the_agents = |kind: SectionKind| kind.is_prompt() || !pair.is_recorded_again();
    let edited = both.iter().filter(|it| has_same_size(it) && it[0].digest != it[1].digest);
    let edited = Vec::from_iter(edited.map(|[_, new]| new).filter(|new| is_the_agents(new.kind)));
    let is_unexplained = edited.is_empty()
        && !pair.is_recorded_again()
        && [counts(base), counts(new)] == [both.len(); 2]
        && both.iter().all(has_same_size);
    let names = edited.iter().map(|section| section_name(section.kind, &section.tool));
    let names = names.chain(is_unexplained.then(|| "numbers, media or text of the prompt".into()));
    names.map(|name| format!("{name}: other content, of the same size")).collect()
}

fn describe(change: &FieldChange) -> String {
    let FieldChange { field, tool, .. } = change;
    let name = if tool.is_empty() { field.clone() } else { format!("{field} of {tool}") };
    let is_shown = |value: &str| !value.contains('#');
    match change.values() {
        [None, Some(to)] if field == Sent::CUT => format!("{to} would cut the recorded reply"),
        [Some(from), Some(to)] if from != to && is_shown(from) && is_shown(to) => {
            format!("{name} changed from {from} to {to}")
        }
        [None, Some(to @ ("set" | "offered"))] => format!("{name} is now {to}"),
        [None, Some(to)] if is_shown(to) => format!("{name} changed from the default to {to}"),
        [None, _] => format!("{name} is now sent"),
        [_, None] if field == Sent::CUT => "the output limit no longer cuts the reply".into(),
        [_, None] => format!("{name} is no longer sent"),
        _ => format!("{name} changed"),
    }
}
