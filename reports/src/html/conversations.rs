//! The section of a page that follows single conversations trip by trip.

use crate::words::*;
use std::cmp::Reverse;

use super::Block;
use super::stacks::Stacks;
use crate::format::{self, counted, list, number};
use crate::notes;
use crate::plot::{Axis, Bar, Bars, Chart, Colour, Plot, Quantity, Span};
use crate::{
    CallStatus, Cell, ConversationRecord, Metric, Outcome, RunResult, Table, TripRecord, VariantResult,
};

/// These keep a page quick to open, whatever the size of the run.
const MOST_DRAWN: usize = 24;
const MOST_LISTED: usize = 100;
const MOST_TRIPS: usize = 80;
/// Up to this many conversations are all unfolded.
const MOST_OPEN: usize = 6;

pub(super) fn blocks(result: &RunResult) -> Vec<Block> {
    let colours = Stacks::new(result.variants.iter().flat_map(VariantResult::trips), None);
    let total: usize = result.variants.iter().map(|variant| variant.records.len()).sum();
    let each = (MOST_DRAWN / result.variants.len().max(1)).max(1);
    let mut blocks = Vec::new();
    for variant in &result.variants {
        let mut records: Vec<&ConversationRecord> = variant.records.iter().collect();
        if records.len() > each {
            let input = |record| Metric::InputTokens.of(record).unwrap_or_default() as u64;
            records
                .sort_by_cached_key(|record| (record.outcome == Outcome::Completed, Reverse(input(record))));
            blocks.push(Block::Note(format!(
                "{}: {each} of {} conversations are drawn, the unfinished and the largest first. The result file has all.",
                variant.name,
                number(records.len() as f64),
            )));
        }
        if records.len() > 1 {
            blocks.push(listing(variant, &records, total <= MOST_DRAWN));
        }
        for (index, record) in records.iter().take(each).enumerate() {
            let open = total <= MOST_OPEN || (index == 0 && result.variants.len() <= MOST_OPEN);
            blocks.push(Block::Fold {
                summary: summary(result, variant, record),
                open,
                blocks: detail(record, &colours),
            });
        }
    }
    blocks
}

fn listing(variant: &VariantResult, records: &[&ConversationRecord], open: bool) -> Block {
    let mut table = Table::new().text(["conversation", "outcome"]).numbers(Metric::MAIN.map(Metric::label));
    for record in records.iter().take(MOST_LISTED) {
        let figures =
            Metric::MAIN.map(|metric| Cell::noted(metric.format(metric.of(record)), metric.basis_of(record)));
        table.row([Cell::from(&record.name), record.outcome.to_string().into()].into_iter().chain(figures));
    }
    let which =
        if records.len() > MOST_LISTED { format!("the first {MOST_LISTED} of") } else { "all".into() };
    let summary = format!("{}: {which} {} conversations", variant.name, number(records.len() as f64));
    Block::Fold { summary, open, blocks: vec![Block::Table(table)] }
}

fn summary(result: &RunResult, variant: &VariantResult, record: &ConversationRecord) -> String {
    let name = match (result.variants.len(), variant.records.len()) {
        (1, _) => record.name.clone(),
        (_, 1) => variant.name.clone(),
        _ => format!("{} / {}", variant.name, record.name),
    };
    format!("{name}: {}, {}", counted(record.trips.len() as f64, "trip"), record.outcome)
}

fn detail<'a>(record: &'a ConversationRecord, colours: &Stacks<'a>) -> Vec<Block> {
    let step = record.trips.len().div_ceil(MOST_TRIPS).max(1);
    let threaded = record.trips.iter().any(|trip| trip.thread != record.trips[0].thread);
    let label = |(index, trip): (usize, &'a TripRecord)| {
        let thread =
            if threaded { format!(", {}", format::shorten(&trip.thread, 14)) } else { String::new() };
        (format!("trip {}{thread}", index + 1), trip)
    };
    // Counted back from the last trip, which is usually the largest.
    let mut trips: Vec<_> = record.trips.iter().enumerate().rev().step_by(step).map(label).collect();
    trips.reverse();
    let sampled = if step > 1 { format!("One trip in {step} is shown.") } else { String::new() };
    vec![
        Block::Text(format::capitalised(record.reason.as_deref().unwrap_or_default())),
        Block::Note(sampled),
        Block::Plots(
            [tokens(record, &trips, colours), timeline(record, &trips)].into_iter().flatten().collect(),
        ),
        Block::Fold { summary: "As a table".into(), open: false, blocks: vec![Block::Table(table(&trips))] },
        Block::Fold { summary: "Programs".into(), open: false, blocks: programs(record) },
    ]
}

fn programs(record: &ConversationRecord) -> Vec<Block> {
    let described = notes::programs_of(record).take(MOST_TRIPS).zip(1..).flat_map(|(program, place)| {
        let (calls, heap) =
            (counted(program.inner_calls.into(), "inner call"), format::bytes(program.peak_heap_bytes));
        let hooks = counted(program.hook_firings.into(), "hook firing");
        let verdict = if program.error.is_some() { ", failed" } else { "" };
        [
            Block::Note(format!("Program {place}: {calls}, {hooks}, peak heap {heap}{verdict}")),
            Block::Code(program.error.as_ref().unwrap_or(&program.output).clone()),
        ]
    });
    described.collect()
}

type Labelled<'a> = (String, &'a TripRecord);

fn tokens<'a>(record: &'a ConversationRecord, trips: &[Labelled<'a>], colours: &Stacks<'a>) -> Option<Plot> {
    Metric::InputTokens.of(record).filter(|&tokens| tokens > 0.0)?;
    let stacks = Stacks::new(&record.trips, Some(colours));
    let bar = |(label, trip): &Labelled<'a>| {
        Bar::stacked(label, stacks.tokens([*trip]).into_iter().enumerate(), number(trip.tokens.input as f64))
    };
    let bars = Bars::new(Axis::of(Metric::InputTokens), stacks.series(), trips.iter().map(bar).collect());
    Some(Plot::new("Input tokens", Metric::InputTokens.basis_of(record).to_string(), Chart::Bars(bars)))
}

fn timeline(record: &ConversationRecord, trips: &[Labelled<'_>]) -> Option<Plot> {
    Metric::Seconds.of(record).filter(|&seconds| seconds > 0.0)?;
    let bar = |(label, trip): &Labelled<'_>| {
        let times = [trip.sent_at, trip.first_token_at, trip.done_at, trip.tools_done_at];
        let spans = (0..3).map(|series| Span {
            series,
            from: times[series].max(trip.sent_at),
            to: times[series + 1],
        });
        let ran = trip.calls.iter().filter(|call| call.status != CallStatus::Dropped).count();
        let text = match ran {
            _ if trip.error.is_some() => "error".into(),
            0 if !trip.calls.is_empty() => "cut off".into(),
            0 => String::new(),
            _ => counted(ran as f64, "call"),
        };
        Bar {
            label: label.clone(),
            spans: spans.filter(|span| span.to > span.from).collect(),
            text,
            marker: None,
        }
    };
    let series = [
        ("waiting for the model", Colour::SKY),
        ("model writing", Colour::BLUE),
        ("tools running", Colour::ORANGE),
    ];
    let bars = Bars::new(
        Axis::new("seconds from the start", Quantity::Number),
        series.map(|(name, colour)| (name.into(), colour)).into(),
        trips.iter().map(bar).collect(),
    );
    Some(Plot::new("Timeline", Metric::Seconds.basis_of(record).to_string(), Chart::Bars(bars)))
}

fn table(trips: &[Labelled<'_>]) -> Table {
    let figures = ["input tokens", "from the cache", "output tokens", "cost", "seconds"];
    let mut table = Table::new().text(["trip"]).numbers(figures).text(["then"]);
    for (label, trip) in trips {
        table.row([
            Cell::noted(label, &trip.model),
            Cell::noted(number(trip.tokens.input as f64), trip.basis.input),
            number(trip.tokens.cache_read as f64).into(),
            Cell::noted(number(trip.tokens.output as f64), trip.basis.output),
            Cell::noted(Metric::CostUsd.format(trip.cost_usd), trip.basis.cost),
            Cell::noted(format::decimal(trip.done_at - trip.sent_at), trip.basis.seconds),
            trip.error.as_ref().map_or_else(|| calls(trip), |error| format::shorten(error, 200)).into(),
        ]);
    }
    table
}

/// Such as `get_limits and 24 × get_readings`.
fn calls(trip: &TripRecord) -> String {
    let runs = trip.calls.chunk_by(|a, b| (&a.tool, a.status) == (&b.tool, b.status)).map(|run| {
        let times = if run.len() > 1 { format!("{} × ", run.len()) } else { String::new() };
        let status = match run[0].status {
            CallStatus::Ok => "",
            CallStatus::Refused => " (refused)",
            CallStatus::Error => " (error)",
            CallStatus::Unanswered => " (unanswered)",
            CallStatus::Dropped => " (cut off)",
        };
        format!("{times}{}{status}", run[0].tool)
    });
    list(runs, 6)
}
