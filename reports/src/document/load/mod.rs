//! The sentences and tables of a load result.

mod plots;
mod provisioned;

use std::cmp::Reverse;
use std::iter::repeat;

use toolfare_results::gate::Statistic;
use toolfare_results::load::{Cause, Latencies, LoadResult, QuotaUse, Setbacks, Waits};
use toolfare_results::{Basis, Metric, Outcome, RunResult, Unit, VariantResult};

use super::remarks::{by_variant, detail, notable, pooled};
use super::{Block, Cell, Table, section, sentences, when};
use crate::analysis::run::{loaded, worst_served_first};
use crate::format::{capitalised, cost_or_floor, counted, list, money, number, percent, seconds, shorten};

/// How many variants the finding speaks of.
const MOST_FOUND: usize = 3;

type Loaded<'a> = (&'a VariantResult, &'a LoadResult);

pub(super) fn finding(result: &RunResult) -> String {
    let mut ran = worst_served_first(result);
    // The worst and the best say most.
    if ran.len() > MOST_FOUND {
        ran.drain(MOST_FOUND - 1..ran.len() - 1);
    }
    let state = [
        result.partial.then(|| "The run was stopped early, so this result is partial.".into()),
        result.shard.as_ref().map(|shard| format!("This is shard {} of {}.", shard.index, shard.count)),
        ran.is_empty().then(|| "No conversation ran.".into()),
    ];
    sentences(state.into_iter().chain(ran.into_iter().map(|(variant, load)| match result.variants.len() {
        1 => Some(capitalised(&verdict(variant, load))),
        _ => Some(format!("In {}, {}", variant.name, verdict(variant, load))),
    })))
}

fn verdict(variant: &VariantResult, load: &LoadResult) -> String {
    let all = counted(variant.conversations as f64, "conversation");
    let were = if variant.conversations == 1 { "was" } else { "were" };
    let served = match load.served {
        served if served == variant.conversations && served > 1 => format!("all {all} were served"),
        served => format!("{} of {all} {were} served", number(served as f64)),
    };
    let within =
        load.latency.conversation.percentile(95.0).map(|it| format!(", 95% of them within {}", seconds(it)));
    let failed = variant.outcomes.get(Outcome::Failed);
    let why = |cause: Cause| when(cause.is_quota(), "the quota of ") + cause.label();
    let in_all = format!("; {} failed", number(failed as f64));
    let failures = match load.main_setback().map(|cause| (why(cause), &load.setbacks[&cause])) {
        Some((why, it)) if failed == 0 => {
            format!("; {} failed at first ({why})", counted(it.requests as f64, "request"))
        }
        Some((why, it)) if it.conversations == failed => format!("{in_all} ({why})"),
        Some((why, it)) if it.conversations > 0 => {
            format!("{in_all} ({} of them: {why})", number(it.conversations as f64))
        }
        _ => when(failed > 0, format!("{in_all} as their traces do")),
    };
    let exhausted = variant.outcomes.get(Outcome::BudgetExhausted);
    let exhausted = when(exhausted > 0, format!("; {} ran out of tool calls", number(exhausted as f64)));
    format!("{served}{}{failures}{exhausted}.", within.unwrap_or_default())
}

pub(super) fn blocks(result: &RunResult) -> Vec<Block> {
    let traffic = pooled(result, |variant| variant.load.iter().map(|load| traffic(load)).collect());
    vec![
        summary(result).answer(),
        super::remarks::gist(&traffic),
        notable("Provisioned capacity (modelled)", by_variant(result, provisioned::describe)),
        section("Traffic", [Block::Terms(traffic), conversations(result), requests(result)]),
        section("Latency", [times(result), plots::percentiles(result)]),
        notable("Failed requests", by_variant(result, setbacks)),
        detail("Quota use, as a share of what refills (modelled)", by_variant(result, quota)),
        section("Over time", plots::over_time(result)),
    ]
}

/// What was sent, and where.
fn traffic(load: &LoadResult) -> String {
    let destination = load.setup.url.as_ref().map_or("simulated".into(), |url| format!("sent to {url}"));
    format!("{}, {destination}.", capitalised(&load.setup.traffic))
}

fn or_dash(value: Option<f64>, show: fn(f64) -> String) -> String {
    value.map_or("-".into(), show)
}

/// A simulation invents its traffic, even where every trip's time was recorded.
fn rate_basis((variant, load): Loaded<'_>) -> Basis {
    if load.setup.url.is_some() { variant.basis(Metric::Seconds) } else { Basis::Modelled }
}

fn rate_unit(result: &RunResult) -> String {
    format!("conversations a minute ({})", loaded(result).map(rate_basis).max().unwrap_or_default())
}

fn summary(result: &RunResult) -> Block {
    let dollars = |usd, it: &VariantResult| Cell::of(Metric::CostUsd, usd, it.basis(Metric::CostUsd));
    Table::of(loaded(result))
        .name("variant", |(variant, _)| variant.name.clone())
        .number("cost", |(variant, load)| {
            let cost =
                cost_or_floor(load.requests.cost_usd(), Unit::NanoUsd.to_value(load.requests.nano_usd));
            cost.map_or(dollars(None, variant), |cost| Cell::figure(cost, variant.basis(Metric::CostUsd)))
        })
        .number("wasted", |(variant, _)| dollars(variant.wasted.cost_usd, variant))
        .number("started", |(variant, _)| number(variant.conversations as f64))
        .number("served", |(_, load)| number(load.served as f64))
        .number("goodput", |(_, load)| or_dash(load.rates.goodput_per_minute, number))
        .numbers([("p50", 50.0), ("p95", 95.0)], |(_, load), &percent| {
            let time = load.latency.conversation.percentile(percent);
            Cell::figure(or_dash(time, seconds), time.map(|_| load.latency.conversation.basis()))
        })
        .noted(format!("Goodput is completed {}.{}", rate_unit(result), warm_up_cost(result)))
}

fn conversations(result: &RunResult) -> Block {
    let has_warm_up = |load: &LoadResult| load.setup.warm_up_seconds > 0.0;
    let steady = match loaded(result).any(|(_, load)| has_warm_up(load)) {
        true => "counts only while conversations keep arriving",
        false => "needs a warm-up",
    };
    Table::of(loaded(result))
        .name("variant", |(variant, _)| variant.name.clone())
        .number("failed", |(variant, _)| number(variant.outcomes.get(Outcome::Failed) as f64))
        .number("offered", |(_, load)| or_dash(load.rates.offered_per_minute, number))
        .number("throughput", |(_, load)| or_dash(load.rates.throughput_per_minute, number))
        .number("steady", |(_, it)| {
            or_dash(it.rates.steady_throughput_per_minute.filter(|_| has_warm_up(it)), number)
        })
        .number("in flight", |(_, load)| or_dash(load.rates.mean_in_flight, number))
        .noted(format!(
            "Rates are {}. Throughput and goodput count until the last one ends; steady {steady}.",
            rate_unit(result)
        ))
}

fn times(result: &RunResult) -> Block {
    let mut rows = Vec::new();
    for (variant, load) in loaded(result) {
        let latencies = Latencies::LABELS.map(String::from).into_iter().zip(load.latency.all());
        let waits =
            Waits::<()>::LABELS.map(|label| format!("wait: {label}")).into_iter().zip(load.waiting.all());
        let lag = [("driver lag".to_owned(), &load.driver_lag)];
        let all = latencies.chain(waits.filter(|(_, wait)| wait.max() > Some(0.0))).chain(lag);
        let names = [variant.name.as_str()].into_iter().chain(repeat(""));
        let timed = all.filter(|(_, times)| times.count() > 0);
        rows.extend(names.zip(timed).map(|(name, (label, times))| (name, label, times)));
    }
    let is_unstreamed =
        |(_, it): Loaded<'_>| it.latency.first_token.count() == 0 && it.latency.trip.count() > 0;
    Table::of(rows)
        .name("variant", |(name, ..)| *name)
        .text("time", |(_, label, _)| label.clone())
        .numbers(Statistic::ALL.map(|it| (it.key(), it)), |(.., times), it| or_dash(it.of(times), seconds))
        .basis(|(.., times)| times.basis().to_string())
        .noted(format!(
            "Times run from when a conversation or trip was due, for those that were served. Waits are for each \
             conversation, served or not.{}",
            when(loaded(result).any(is_unstreamed), " First tokens are timed only with agent.stream = true.")
        ))
}

fn requests(result: &RunResult) -> Block {
    Table::of(loaded(result).map(|(variant, load)| (variant, load.requests)))
        .name("variant", |(variant, _)| variant.name.clone())
        .number("input tokens", |(_, requests)| number(requests.input_tokens as f64))
        .number("cached", |(_, requests)| or_dash(requests.cached_share(), percent))
        .number("output tokens", |(_, requests)| number(requests.output_tokens as f64))
        .number("requests", |(_, requests)| number(requests.sent as f64))
        .basis(|(variant, _)| variant.basis(Metric::CostUsd).to_string())
        .noted("Totals, with retries and with the conversations that were wasted.")
}

/// The warm-up is out of the figures, but a real endpoint bills it.
fn warm_up_cost(result: &RunResult) -> String {
    let billed =
        loaded(result).filter(|(_, load)| load.setup.url.is_some() && load.setup.warm_up_seconds > 0.0);
    let costs = billed.filter_map(|(_, load)| {
        let all: Option<f64> = load.timeline.periods().iter().map(|period| period.requests.cost_usd()).sum();
        Some(all? - load.requests.cost_usd()?)
    });
    let usd = costs.reduce(|a, b| a + b);
    usd.map(|usd| format!(" The warm-up cost another {}.", money(usd))).unwrap_or_default()
}

fn setbacks(variant: &VariantResult) -> Vec<String> {
    let mut all = Vec::from_iter(variant.load.iter().flat_map(|load| &load.setbacks));
    all.sort_by_key(|(_, setbacks)| Reverse(setbacks.requests));
    let describe = |(cause, setbacks): (&Cause, &Setbacks)| {
        let example = setbacks.example.strip_prefix(cause.label()).unwrap_or(&setbacks.example);
        let example = shorten(example.trim_start_matches(": "), 240);
        format!(
            "{}: {}, {} lost{}{}",
            cause.label(),
            counted(setbacks.requests as f64, "request"),
            counted(setbacks.conversations as f64, "conversation"),
            cause.key().map(|key| format!(" [{key}]")).unwrap_or_default(),
            when(!example.is_empty(), format!("; for one, {example}")),
        )
    };
    all.into_iter().map(describe).collect()
}

fn quota(variant: &VariantResult) -> Vec<String> {
    let Some(load) = variant.load.as_deref().filter(|it| it.window_seconds() > 0.0) else {
        return Vec::new();
    };
    let share = |it: &QuotaUse| {
        let used = percent(it.share(load.window_seconds()));
        format!("{used} of {} {}", number(it.capacity as f64), it.limit.label())
    };
    let describe = |uses: &[QuotaUse]| format!("{}: {}", uses[0].model, list(uses.iter().map(share), 5));
    load.quota.chunk_by(|a, b| a.model == b.model).map(describe).collect()
}
