//! The changes that are worth trying on a variant, and the settings at which each is tried.

use std::collections::HashMap;

use toolfare_fixtures::Trip;
use toolfare_mock_providers::{ModelRef, PriceList};
use toolfare_reports::format::number;
use toolfare_results::LeverKind;
use toolfare_wire::{CacheMark, Family, Maker, MarkAt, Text};

use super::remedies::Client;
use crate::experiments::sweep::CACHE_MARKS;
use crate::scenario::{MODEL_KEY, Variant, key, usual_protocol};

pub(super) const CODE_MODE: &str = "code mode";
pub(super) const TIER: &str = "provider.service_tier";
pub(super) const SHELL_CUT: &str = "tools.Bash.result_max_chars";

/// The sizes at which a history may be cut.
const THRESHOLDS: [u64; 9] = [10_000, 20_000, 50_000, 75_000, 100_000, 150_000, 200_000, 400_000, 700_000];
const MOST_THRESHOLDS: usize = 3;
/// In a longer conversation, clearing on every trip takes too long to try.
const MOST_TRIPS_TO_CLEAR_EACH: usize = 100;

pub(super) type Setting = (&'static str, String);

pub(super) struct Change {
    pub name: &'static str,
    pub kind: LeverKind,
    /// Each is tried, and the cheapest counts. If the first changes nothing, nor will the rest.
    pub choices: Vec<Vec<Setting>>,
    pub risk: &'static str,
}

/// `variant` has the traces that the changes will be tried on.
pub(super) fn of(variant: &Variant, client: Client) -> Vec<Change> {
    use LeverKind::{AssumesBehaviour, ChangesInput, SameInput};
    let trips = || variant.traces.iter().flat_map(|trace| &trace.trips);
    let each =
        |key, values: &[&str]| Vec::from_iter(values.iter().map(|&value| vec![(key, value.to_owned())]));
    let only_if = |holds: bool, choices| if holds { choices } else { Vec::new() };
    let mut logs = variant.traces.iter().filter(|trace| trace.agent.from_log).flat_map(|trace| &trace.trips);
    let marks = |is_it: fn(&CacheMark) -> bool| move |trip: &Trip| trip.prompt.cache_marks.iter().any(is_it);
    // A coding agent reads each result to choose its next step, which a program would assume away.
    let has_logs = logs.clone().next().is_some();
    // The marks of a log that caches are only a guess at the agent's own.
    let caches_history = logs.any(marks(|mark| mark.at == MarkAt::Automatic));
    let lifetimes = [
        ("1h", trips().any(marks(|it| it.ttl_seconds.is_none()))),
        ("5m", trips().any(marks(|it| it.ttl_seconds.is_some()))),
    ];
    let lifetimes =
        Vec::from_iter(lifetimes.into_iter().filter_map(|(lifetime, is_new)| is_new.then_some(lifetime)));
    let model =
        variant.config.provider.model.as_deref().or(most_used(trips()).map(Text::as_str)).unwrap_or_default();
    // Claude Code can be told to cut only what its shell prints.
    let cuts = match client {
        Client::ClaudeCode if trips().flat_map(|it| &it.results).all(|it| it.name != "Bash") => Vec::new(),
        Client::ClaudeCode => each(SHELL_CUT, &["8000", "20000"]),
        _ => each(key::result_max_chars, &["8000", "20000"]),
    };
    let code_mode = |style: Option<&str>| {
        let style = style.map(|style| (key::code_mode_style, style.to_owned()));
        Vec::from_iter([(key::code_mode, "true".to_owned())].into_iter().chain(style))
    };
    let styles = [None].into_iter().chain(client.hosted_style().map(Some));
    let all = [
        (
            CODE_MODE,
            AssumesBehaviour,
            only_if(!has_logs, styles.map(code_mode).collect()),
            "the model must write a working program, and never sees the data that it reads. Keep writes and text \
          that it must read outside, with agent.program_tools.",
        ),
        (
            "cache marks",
            SameInput,
            only_if(!caches_history, each(CACHE_MARKS.0, &[CACHE_MARKS.1])),
            "none to the answers. A write costs extra, and is lost if the next trip is over five minutes away.",
        ),
        (
            "cache lifetime",
            SameInput,
            each(key::cache_lifetime, &lifetimes),
            "none to the answers. The saving holds while the gaps between trips stay as recorded.",
        ),
        (
            "cheaper tier",
            SameInput,
            each(TIER, cheaper_tiers(variant, model)),
            "replies come later, and may be refused when the provider is busy.",
        ),
        (
            "drop unused tools",
            ChangesInput,
            each(key::drop_unused_tools, &["true"]),
            "a conversation that was not recorded may need one of them.",
        ),
        (
            "defer tool definitions",
            AssumesBehaviour,
            each(key::defer_tools, &["true"]),
            "each search takes a trip, and may miss the right tool.",
        ),
        (
            "compact JSON results",
            ChangesInput,
            each(key::result_encoding, &["compact"]),
            "little: the model gets the same data without whitespace.",
        ),
        (
            "TOON results",
            ChangesInput,
            each(key::result_encoding, &["toon"]),
            "the model may read an unfamiliar format less accurately.",
        ),
        (
            "cut long results",
            ChangesInput,
            cuts,
            "high: the model loses all that follows the cut, and may answer wrongly or ask again.",
        ),
        (
            "compact the history",
            ChangesInput,
            compactions(variant, client),
            "what a summary leaves out is lost, and the model may do work again.",
        ),
        (
            "clear old results",
            ChangesInput,
            clearings(variant),
            "the model may need a cleared result, and call its tool again.",
        ),
        (
            "cheaper model",
            AssumesBehaviour,
            Vec::from_iter(cheaper_model(model).map(|it| vec![(MODEL_KEY, it)])),
            "high: it is taken to give the same replies. Given a recording with its prompts, `toolfare trial` \
             asks it.",
        ),
        (
            "no memory",
            AssumesBehaviour,
            each(key::memory, &["false"]),
            "nothing is remembered between conversations, and replay cannot value what is lost.",
        ),
    ];
    let changes = all.into_iter().map(|(name, kind, choices, risk)| Change { name, kind, choices, risk });
    changes.filter(|change| !change.choices.is_empty()).collect()
}

fn most_used<'a>(trips: impl Iterator<Item = &'a Trip>) -> Option<&'a Text> {
    let mut tokens: HashMap<&Text, u64> = HashMap::new();
    trips.for_each(|trip| *tokens.entry(trip.model()).or_default() += trip.billed_input() + 1);
    tokens.into_iter().max_by_key(|(model, tokens)| (*tokens, model.as_str())).map(|(model, _)| model)
}

/// From twice the usual first request, or `least`, to the longest. The lowest comes first.
fn thresholds(variant: &Variant, least: u64) -> Vec<u64> {
    let mut firsts =
        Vec::from_iter(variant.traces.iter().filter_map(|trace| trace.trips.first()).map(Trip::billed_input));
    firsts.sort_unstable();
    let longest =
        variant.traces.iter().flat_map(|trace| &trace.trips).map(Trip::billed_input).max().unwrap_or(0);
    let range = firsts.get(firsts.len() / 2).map_or(0, |first| first * 2).max(least)..longest;
    THRESHOLDS.into_iter().filter(|it| range.contains(it)).take(MOST_THRESHOLDS).collect()
}

fn compactions(variant: &Variant, client: Client) -> Vec<Vec<Setting>> {
    let at = |tokens: u64| vec![(key::compact_at, tokens.to_string())];
    thresholds(variant, client.least_compaction()).into_iter().map(at).collect()
}

/// Once a history is past its threshold, what matters is the size of a batch.
fn clearings(variant: &Variant) -> Vec<Vec<Setting>> {
    let sizes = thresholds(variant, 0);
    let is_short = variant.traces.iter().all(|trace| trace.trips.len() <= MOST_TRIPS_TO_CLEAR_EACH);
    let batches = is_short.then_some(0).into_iter().chain(sizes.iter().map(|size| size / 2));
    let with = |batch: u64| {
        let batch = (batch > 0).then(|| (key::clear_at_least, batch.to_string()));
        Some([(key::clear_results_at, sizes.first()?.to_string())].into_iter().chain(batch).collect())
    };
    batches.filter_map(with).collect()
}

/// A batch takes hours, so it suits only a conversation of one trip.
fn cheaper_tiers(variant: &Variant, model: &str) -> &'static [&'static str] {
    match Family::of(model).maker() {
        None | Some(Maker::Other) => &[],
        _ if variant.traces.iter().all(|trace| trace.trips.len() == 1) => &["batch"],
        Some(Maker::Anthropic) => &[],
        Some(_) => &["flex"],
    }
}

/// The maker's next size down: of the same release if that has a price, else of one that is known to exist.
fn cheaper_model(model: &str) -> Option<String> {
    let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
    let is_date = |word: &&str| word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_digit());
    let words = Vec::from_iter(name.split('-').take_while(|word| !is_date(word)));
    let swapped = |old: &str, new: &str| {
        Vec::from_iter(words.iter().map(|&it| if it == old { new } else { it })).join("-")
    };
    let has = |word| words.contains(&word);
    let (same_release, known) = match words[..] {
        _ if has("fable") => (swapped("fable", "opus"), "claude-opus-4-8"),
        _ if has("opus") => (swapped("opus", "sonnet"), "claude-sonnet-4-6"),
        _ if has("sonnet") => (swapped("sonnet", "haiku"), "claude-haiku-4-5"),
        ["gemini", ..] if has("pro") => (swapped("pro", "flash"), "gemini-2.5-flash"),
        ["gemini", ..] if !has("lite") => (swapped("flash", "flash-lite"), "gemini-2.5-flash-lite"),
        ["gpt", release, ..] if !has("mini") && !has("nano") => (format!("gpt-{release}-mini"), "gpt-5-mini"),
        _ => return None,
    };
    let is_plain = same_release.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
    let prices = PriceList::new(&Default::default());
    let is_listed = is_plain && prices.is_ok_and(|prices| is_listed(&prices, &same_release));
    Some(if is_listed { same_release } else { known.into() })
}

fn is_listed(prices: &PriceList, model: &str) -> bool {
    let (name, protocol) = (&Text::from(model), usual_protocol(model));
    prices.tariff(ModelRef { protocol, host: None, asked: name, answered: name }).is_some()
}

/// The value that a change's name leaves open.
pub(super) fn in_words(settings: &[Setting]) -> String {
    let (key, value) = (settings[0].0, &settings[0].1);
    let size = |value: &str| number(value.parse().unwrap_or_default());
    let second = settings.get(1).map(|(_, value)| value);
    match key {
        key::clear_results_at if let Some(batch) = second => {
            format!("at {} tokens, {} at a time", size(value), size(batch))
        }
        key::compact_at | key::clear_results_at => format!("at {} tokens", size(value)),
        key::result_max_chars => format!("at {} characters", size(value)),
        SHELL_CUT => format!("of Bash at {} characters", size(value)),
        key::code_mode if let Some(style) = second => format!("in the {style} style"),
        key::cache_lifetime | MODEL_KEY | TIER => value.clone(),
        _ => String::new(),
    }
}
