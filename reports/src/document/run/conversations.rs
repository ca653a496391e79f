//! The section that follows single conversations trip by trip.

use std::cmp::Reverse;

use toolfare_results::{
    CallStatus, ConversationRecord, Metric, Outcome, RunResult, TripRecord, VariantResult,
};

use super::sources::Stacks;
use crate::analysis::run::programs_of;
use crate::analysis::sources::Split;
use crate::document::plot::{Axis, Bar, Chart, Colour, Plot, Quantity, Span};
use crate::document::remarks::under;
use crate::document::{AS_A_TABLE, Block, Cell, Table, fold, plots, when};
use crate::format::{self, counted, list, number};

/// These keep a page quick to open, whatever the size of the run.
const MOST_DRAWN: usize = 24;
const MOST_LISTED: usize = 100;
const MOST_TRIPS: usize = 80;
/// Up to this many conversations are all unfolded.
const MOST_OPEN: usize = 6;
const TIMELINE: [(&str, Colour); 3] = [
    ("waiting for the model", Colour::SKY),
    ("model writing", Colour::BLUE),
    ("tools running", Colour::ORANGE),
];

pub(super) fn blocks(result: &RunResult) -> Vec<Block> {
    let colours = Stacks::of_run(result);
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
                "{}: {each} of {} conversations are drawn, the unfinished and the largest first. The result file has {}.",
                variant.name,
                number(variant.conversations as f64),
                number(records.len() as f64),
            )));
        }
        if records.len() > 1 {
            blocks.push(listing(variant, &records, total <= MOST_DRAWN));
        }
        for (index, record) in records.iter().take(each).enumerate() {
            let open = total <= MOST_OPEN || (index == 0 && result.variants.len() <= MOST_OPEN);
            let summary = summary(result, variant, record);
            blocks.push(Block::Fold { summary, open, blocks: detail(record, &colours) });
        }
    }
    blocks
}

fn listing(variant: &VariantResult, records: &[&ConversationRecord], open: bool) -> Block {
    let table = Table::of(records.iter().take(MOST_LISTED))
        .name("conversation", |record| record.name.clone())
        .text("outcome", |record| record.outcome.to_string())
        .metrics(|record, metric| Cell::of(metric, metric.of(record), metric.basis_of(record)));
    let listed = records.len().min(MOST_LISTED) as u64;
    let which = if listed < variant.conversations { format!("{listed} of") } else { "all".into() };
    let summary = format!("{}: {which} {} conversations", variant.name, number(variant.conversations as f64));
    Block::Fold { summary, open, blocks: vec![table.block()] }
}

fn summary(result: &RunResult, variant: &VariantResult, record: &ConversationRecord) -> String {
    let name = match (result.variants.len(), variant.records.len()) {
        (1, _) => record.name.clone(),
        (_, 1) => variant.name.clone(),
        _ => format!("{} / {}", variant.name, record.name),
    };
    format!("{name}: {}, {}", counted(record.trips.len() as f64, "trip"), record.outcome)
}

fn detail<'a>(record: &'a ConversationRecord, colours: &Stacks) -> Vec<Block> {
    let step = record.trips.len().div_ceil(MOST_TRIPS).max(1);
    let threaded = record.trips.iter().any(|trip| trip.thread != record.trips[0].thread);
    let label = |(index, trip): (usize, &'a TripRecord)| {
        let thread = when(threaded, format!(", {}", format::shorten(&trip.thread, 14)));
        (format!("trip {}{thread}", index + 1), trip)
    };
    // Counted back from the last trip, which is usually the largest.
    let mut trips: Vec<_> = record.trips.iter().enumerate().rev().step_by(step).map(label).collect();
    trips.reverse();
    vec![
        Block::Text(format::capitalised(record.reason.as_deref().unwrap_or_default())),
        Block::Note(when(step > 1, format!("One trip in {step} is shown."))),
        plots([tokens(record, &trips, colours), timeline(record, &trips)]),
        fold(AS_A_TABLE, [table(&trips)]),
        fold("Programs", [programs(record)]),
    ]
}

fn programs(record: &ConversationRecord) -> Block {
    let described = programs_of(record).take(MOST_TRIPS).zip(1..).flat_map(|(program, place)| {
        let calls = counted(program.inner_calls.into(), "inner call");
        let hooks = counted(program.hook_firings.into(), "hook firing");
        let figures = format!("{calls}, {hooks}, peak heap {}", format::bytes(program.peak_heap_bytes));
        let output = program.error.as_ref().map_or(program.output.clone(), |it| format!("Failed: {it}"));
        under(&format!("Program {place}"), [figures, output])
    });
    Block::Terms(described.collect())
}

type Labelled<'a> = (String, &'a TripRecord);

fn tokens<'a>(record: &'a ConversationRecord, trips: &[Labelled<'a>], colours: &Stacks) -> Option<Plot> {
    Metric::InputTokens.of(record).filter(|&tokens| tokens > 0.0)?;
    let stacks =
        Stacks::new(&record.trips.iter().flat_map(|trip| Split::of_trip(trip).0).collect(), Some(colours));
    let bar = |(label, trip): &Labelled<'a>| {
        Bar::stacked(label, stacks.parts(&Split::of_trip(trip)), number(trip.tokens.input as f64))
    };
    let bars = Chart::bars(Axis::of(Metric::InputTokens), &stacks.series(), trips.iter().map(bar));
    Some(Plot::new("Input tokens", Metric::InputTokens.basis_of(record), bars))
}

fn timeline(record: &ConversationRecord, trips: &[Labelled<'_>]) -> Option<Plot> {
    Metric::Seconds.of(record).filter(|&seconds| seconds > 0.0)?;
    let bar = |(label, trip): &Labelled<'_>| {
        let times = [trip.sent_at, trip.first_token_at, trip.done_at, trip.tools_done_at];
        let span = |at: usize| Span { series: at, from: times[at].max(trip.sent_at), to: times[at + 1] };
        let spans = (0..TIMELINE.len()).map(span).filter(|span| span.to > span.from).collect();
        let ran = trip.calls.iter().filter(|call| call.status != CallStatus::Dropped).count();
        let text = match ran {
            _ if trip.error.is_some() => "error".into(),
            0 if !trip.calls.is_empty() => "cut off".into(),
            0 => String::new(),
            _ => counted(ran as f64, "call"),
        };
        Bar { label: label.clone(), spans, text, marker: None }
    };
    let axis = Axis::new("seconds from the start", Quantity::Number);
    let bars = Chart::bars(axis, &TIMELINE, trips.iter().map(bar));
    Some(Plot::new("Timeline", Metric::Seconds.basis_of(record), bars))
}

fn table(trips: &[Labelled<'_>]) -> Block {
    Table::of(trips)
        .name("trip", |(label, trip)| Cell::noted(label, &trip.model))
        .number("cost", |(_, it)| Cell::of(Metric::CostUsd, it.cost_usd, it.basis.cost))
        .number("input tokens", |(_, it)| Cell::figure(number(it.tokens.input as f64), it.basis.input))
        .number("from the cache", |(_, it)| {
            Cell::figure(number(it.tokens.cache_read as f64), it.basis.input.max(it.basis.cost))
        })
        .number("output tokens", |(_, it)| Cell::figure(number(it.tokens.output as f64), it.basis.output))
        .number("seconds", |(_, it)| Cell::figure(format::decimal(it.done_at - it.sent_at), it.basis.seconds))
        .text("then", |(_, it)| it.error.as_ref().map_or_else(|| calls(it), |why| format::shorten(why, 200)))
        .block()
}

/// Such as `get_limits and 24 × get_readings`.
fn calls(trip: &TripRecord) -> String {
    let runs = trip.calls.chunk_by(|a, b| (&a.tool, a.status) == (&b.tool, b.status)).map(|run| {
        let times = when(run.len() > 1, format!("{} × ", run.len()));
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
