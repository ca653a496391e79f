//! The sentences and tables of a load result, shared by the terminal and the page.

use super::{Latencies, LoadResult, Waits};
use crate::format::{self, counted, list, money, number, percent, seconds, shorten};
use crate::notes::{self, Notes};
use crate::words::*;
use crate::{Basis, Distribution, Metric, Outcome, RunResult, Table, VariantResult, terminal};

const NAME_COLUMNS: usize = 24;
/// How many variants the finding speaks of.
const MOST_FOUND: usize = 3;

/// The variants that were put under load.
pub(super) fn loaded(result: &RunResult) -> impl Iterator<Item = (&VariantResult, &LoadResult)> {
    result.variants.iter().filter_map(|variant| Some((variant, variant.load.as_deref()?)))
}

pub(crate) fn finding(result: &RunResult) -> String {
    let mut ran: Vec<_> = loaded(result).filter(|(variant, _)| variant.conversations > 0).collect();
    let failed =
        |variant: &VariantResult, load: &LoadResult| 1.0 - load.served as f64 / variant.conversations as f64;
    ran.sort_by(|(a, of_a), (b, of_b)| failed(b, of_b).total_cmp(&failed(a, of_a)));
    // The worst and the best say most.
    if ran.len() > MOST_FOUND {
        ran.drain(MOST_FOUND - 1..ran.len() - 1);
    }
    let mut sentences = Vec::from_iter(
        result.partial.then(|| "The run was stopped early, so this result is partial.".into()),
    );
    sentences.extend(
        result.shard.iter().map(|shard| format!("This is shard {} of {}.", shard.index, shard.count)),
    );
    sentences.extend(ran.is_empty().then(|| "No conversation ran.".to_owned()));
    for (variant, load) in ran {
        let text = verdict(variant, load);
        sentences.push(match result.variants.len() {
            1 => format::capitalised(&text),
            _ => format!("In {}, {text}", variant.name),
        });
    }
    sentences.join(" ")
}

fn verdict(variant: &VariantResult, load: &LoadResult) -> String {
    let all = counted(variant.conversations as f64, "conversation");
    let were = if variant.conversations == 1 { "was" } else { "were" };
    let mut text = match load.served {
        served if served == variant.conversations && served > 1 => format!("all {all} were served"),
        served => format!("{} of {all} {were} served", number(served as f64)),
    };
    text.extend(
        load.latency
            .conversation
            .percentile(95.0)
            .map(|p95| format!(", 95% of them within {}", seconds(p95))),
    );
    let failed = variant.outcomes.get(Outcome::Failed);
    let main = load.main_setback().map(|cause| {
        let what = if cause.is_quota() { "the quota of " } else { "" };
        (format!("{what}{}", cause.label()), &load.setbacks[&cause])
    });
    let in_all = format!("; {} failed", number(failed as f64));
    text += &match main {
        Some((why, it)) if failed == 0 => {
            format!("; {} failed at first ({why})", counted(it.requests as f64, "request"))
        }
        Some((why, it)) if it.conversations == failed => format!("{in_all} ({why})"),
        Some((why, it)) if it.conversations > 0 => {
            format!("{in_all} ({} of them: {why})", number(it.conversations as f64))
        }
        _ if failed > 0 => format!("{in_all} as their traces do"),
        _ => String::new(),
    };
    let exhausted = variant.outcomes.get(Outcome::BudgetExhausted);
    text.extend((exhausted > 0).then(|| format!("; {} ran out of tool calls", number(exhausted as f64))));
    text + "."
}

/// What was sent, and where.
pub(super) fn traffic(result: &RunResult) -> Notes {
    notes::pooled(result, |variant| {
        let describe = |load: &LoadResult| match &load.setup.url {
            Some(url) => format!("{}, sent to {url}.", format::capitalised(&load.setup.traffic)),
            None => format!("{}, simulated.", format::capitalised(&load.setup.traffic)),
        };
        variant.load.as_deref().map(describe).into_iter().collect()
    })
}

fn name(variant: &VariantResult) -> String {
    shorten(&variant.name, NAME_COLUMNS)
}

fn or_dash(value: Option<f64>, show: fn(f64) -> String) -> String {
    value.map_or("-".into(), show)
}

pub(super) fn conversations(result: &RunResult) -> Table {
    let headings = ["started", "served", "failed", "offered", "throughput", "goodput", "steady", "in flight"];
    let mut table = Table::new().text(["variant"]).numbers(headings);
    for (variant, LoadResult { served, rates, setup, .. }) in loaded(result) {
        let counts = [variant.conversations, *served, variant.outcomes.get(Outcome::Failed)];
        let steady = rates.steady_throughput_per_minute.filter(|_| setup.warm_up_seconds > 0.0);
        let rates = [
            rates.offered_per_minute,
            rates.throughput_per_minute,
            rates.goodput_per_minute,
            steady,
            rates.mean_in_flight,
        ];
        let figures =
            counts.map(|count| number(count as f64)).into_iter().chain(rates.map(|it| or_dash(it, number)));
        table.row([name(variant)].into_iter().chain(figures));
    }
    table
}

/// A simulation invents its traffic, even where every trip's time was recorded.
pub(super) fn rate_basis(variant: &VariantResult, load: &LoadResult) -> Basis {
    if load.setup.url.is_some() {
        variant.per_conversation.get(Metric::Seconds).basis()
    } else {
        Basis::Modelled
    }
}

pub(super) fn conversations_key(result: &RunResult) -> String {
    let basis = loaded(result).map(|(variant, load)| rate_basis(variant, load)).max().unwrap_or_default();
    let steady = match loaded(result).any(|(_, load)| load.setup.warm_up_seconds > 0.0) {
        true => "steady counts only while conversations keep arriving",
        false => "steady needs a warm-up",
    };
    format!(
        "Rates are conversations a minute ({basis}). Throughput and goodput count until the last one ends; {steady}."
    )
}

pub(super) fn times(result: &RunResult) -> Table {
    let mut table =
        Table::new().text(["variant", "time"]).numbers(["mean", "p50", "p95", "p99", "max"]).text(["basis"]);
    for (variant, load) in loaded(result) {
        let latencies = Latencies::LABELS.map(String::from).into_iter().zip(load.latency.all());
        let waits =
            Waits::<()>::LABELS.map(|label| format!("wait: {label}")).into_iter().zip(load.waiting.all());
        let lag = [("driver lag".to_owned(), &load.driver_lag)];
        let rows = latencies.chain(waits.filter(|(_, wait)| wait.max() > Some(0.0))).chain(lag);
        let mut name = name(variant);
        for (label, times) in rows.filter(|(_, times)| times.count() > 0) {
            let cells = [std::mem::take(&mut name), label].into_iter().chain(statistics(times));
            table.row(cells.chain([times.basis().to_string()]));
        }
    }
    table
}

fn statistics(times: &Distribution) -> [String; 5] {
    [times.mean(), times.percentile(50.0), times.percentile(95.0), times.percentile(99.0), times.max()]
        .map(|time| or_dash(time, seconds))
}

pub(super) fn times_key(result: &RunResult) -> String {
    let unstreamed =
        loaded(result).any(|(_, load)| load.latency.first_token.count() < load.latency.trip.count().min(1));
    format!(
        "Times run from when a conversation or trip was due, for those that were served. Waits are for each \
         conversation, served or not.{}",
        if unstreamed { " First tokens are timed only with agent.stream = true." } else { "" }
    )
}

pub(super) fn spend(result: &RunResult) -> Table {
    let headings = ["requests", "tokens in", "cached", "tokens out", "cost", "wasted"];
    let mut table = Table::new().text(["variant"]).numbers(headings).text(["basis"]);
    for (variant, LoadResult { requests, .. }) in loaded(result) {
        let cost = |usd| Metric::CostUsd.format(usd);
        table.row([
            name(variant),
            number(requests.sent as f64),
            number(requests.input_tokens as f64),
            or_dash(requests.cached_share(), percent),
            number(requests.output_tokens as f64),
            cost(requests.cost_usd()),
            cost(variant.wasted.cost_usd),
            variant.per_conversation.get(Metric::CostUsd).basis().to_string(),
        ]);
    }
    table
}

/// The warm-up is out of the figures, but a real endpoint bills it.
pub(super) fn spend_key(result: &RunResult) -> String {
    let warm_up = |(_, load): (_, &LoadResult)| {
        let all =
            load.timeline.periods().iter().map(|period| period.requests.cost_usd()).sum::<Option<f64>>()?;
        Some(all - load.requests.cost_usd()?)
            .filter(|_| load.setup.url.is_some() && load.setup.warm_up_seconds > 0.0)
    };
    let warm_up = loaded(result).filter_map(warm_up).reduce(|sum, usd| sum + usd);
    let warm_up = warm_up.map(|usd| format!(" The warm-up cost another {}.", money(usd))).unwrap_or_default();
    format!("Wasted is what conversations cost that failed or ran out of tool calls.{warm_up}")
}

pub(super) fn setbacks(result: &RunResult) -> Notes {
    notes::by_variant(result, |variant| {
        let mut all: Vec<_> = variant.load.iter().flat_map(|load| &load.setbacks).collect();
        all.sort_by_key(|(_, setbacks)| std::cmp::Reverse(setbacks.requests));
        let describe = |(cause, setbacks): (&super::Cause, &super::Setbacks)| {
            let example = setbacks.example.strip_prefix(cause.label()).unwrap_or(&setbacks.example);
            let example = shorten(example.trim_start_matches(": "), 240);
            format!(
                "{}: {}, {} lost{}{}",
                cause.label(),
                counted(setbacks.requests as f64, "request"),
                counted(setbacks.conversations as f64, "conversation"),
                cause.key().map(|key| format!(" [{key}]")).unwrap_or_default(),
                if example.is_empty() { example } else { format!("; for one, {example}") },
            )
        };
        all.into_iter().map(describe).collect()
    })
}

pub(super) fn quota(result: &RunResult) -> Notes {
    notes::by_variant(result, |variant| {
        let Some(load) = variant.load.as_deref().filter(|load| load.window_seconds() > 0.0) else {
            return Vec::new();
        };
        let describe = |uses: &[super::QuotaUse]| {
            let shares = uses.iter().map(|it| {
                format!(
                    "{} of {} {}",
                    percent(it.share(load.window_seconds())),
                    number(it.capacity as f64),
                    it.limit.label()
                )
            });
            format!("{}: {}", uses[0].model, list(shares, 5))
        };
        load.quota.chunk_by(|a, b| a.model == b.model).map(describe).collect()
    })
}

pub(crate) fn text(result: &RunResult) -> Vec<String> {
    let keyed = |table: Table, key: String| {
        if table.is_empty() { String::new() } else { table.to_string() + &terminal::paragraph(&key) }
    };
    vec![
        terminal::section("Traffic", &traffic(result)),
        keyed(conversations(result), conversations_key(result)),
        keyed(times(result), times_key(result)),
        keyed(spend(result), spend_key(result)),
        terminal::section("Failed requests", &setbacks(result)),
        terminal::section(QUOTA_TITLE, &quota(result)),
    ]
}

pub(super) const QUOTA_TITLE: &str = "Quota use, as a share of what refills (modelled)";
