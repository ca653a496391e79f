//! The document of `inspect`. Long lists are cut; the JSON has all of them.

use std::collections::HashSet;

use serde_json::Value;
use toolfare_results::inspection::{Call, Contents, Conversation, Inspection, Log, Totals};
use toolfare_results::{Origin, SourceKind, Spend, Tokens};

use super::remarks::{RECONSTRUCTED, detail, few_kept, source_name, under, where_input_goes};
use super::table::Builder;
use super::{Block, Document, Table, advice, section, sentences, when, within};
use crate::analysis::next::after_inspection;
use crate::analysis::sources::Split;
use crate::format::{counted, list, money, number, percent, seconds, shorten};

const MOST_ROWS: usize = 40;
const PARAMETER_COLUMNS: usize = 60;
const LOG_COLUMNS: usize = 400;

pub fn inspection(inspection: &Inspection) -> Document {
    let Inspection { conversations, variants, skipped, .. } = inspection;
    let table = Table::of(conversations.iter().take(MOST_ROWS).filter(|_| conversations.len() > 1))
        .name("conversation", |it| it.name.clone())
        .number("calls", |it| number(it.totals.calls as f64))
        .number("tool calls", |it| number(it.totals.tool_calls as f64));
    let table = with_bill(table, |it| it.totals.bill).noted(more(conversations.len()));
    let mut blocks = vec![section("Conversations, as recorded", [table])];
    if inspection.totals.calls <= MOST_ROWS || conversations.len() == 1 {
        blocks.extend(conversations.iter().filter(|it| it.origin == Origin::Recorded).map(calls));
    }
    blocks.extend(variants.iter().flat_map(|it| contents(it, &within(variants.len(), &it.name))));
    blocks.extend(advice::blocks(&inspection.advice));
    let left_out = Table::of(skipped.iter().take(MOST_ROWS))
        .text("file", |it| it.file.clone())
        .text("place", |it| it.part.place.clone())
        .text("why", |it| it.part.reason.clone());
    let mut seen = HashSet::new();
    let notes =
        Vec::from_iter(conversations.iter().flat_map(|it| &it.notes).filter(|note| seen.insert(*note)));
    let listed = notes.iter().take(MOST_ROWS).map(|&note| note.clone());
    let few = few_kept(conversations.len(), inspection.count() as u64);
    blocks.extend(inspection.conversations_left_out.map(|_| few));
    blocks.extend([
        Block::Text(caveat(inspection, notes.len())).gist(),
        section("Skipped", [left_out.noted(more(skipped.len()))]),
        detail("Notes", under("", listed.chain((notes.len() > MOST_ROWS).then(|| more(notes.len()))))),
    ]);
    blocks.extend(inspection.log.iter().map(|log| messages(log).answer()));
    Document {
        title: inspection.name.clone(),
        finding: finding(inspection),
        warnings: inspection.warnings.clone(),
        blocks,
        next: after_inspection(inspection),
        ..Document::default()
    }
}

fn finding(inspection: &Inspection) -> String {
    let Totals { calls, http_errors, tool_calls, bill, .. } = inspection.totals;
    let count = |count: usize, noun| counted(count as f64, noun);
    let shape = format!(
        "{}: {}, {}{} and {}.",
        inspection.name,
        count(inspection.count(), "conversation"),
        count(calls, "model call"),
        when(http_errors > 0, format!(" ({})", count(http_errors, "HTTP error"))),
        count(tool_calls, "tool call")
    );
    let missing = inspection.calls_without_usage;
    let usage = bill.map_or("No usage was recorded.".into(), |Spend { tokens: usage, cost_usd }| {
        let tokens =
            format!("{} input and {} output tokens", number(usage.input as f64), number(usage.output as f64));
        let gap =
            when(missing > 0, format!(" That leaves out {} with no recorded usage.", count(missing, "call")));
        match cost_usd {
            Some(usd) => format!("As recorded they cost {}, for {tokens}.{gap}", money(usd)),
            None => format!(
                "The cost is unknown: there is no price for {}. Recorded usage is {tokens}.{gap}",
                list(&inspection.unpriced, 5)
            ),
        }
    });
    let split = inspection.variants.first().and_then(|first| {
        let input =
            if inspection.variants.len() > 1 { &format!("the input of {}", first.name) } else { "the input" };
        Some(format!("{} ({}).", where_input_goes(&Split::of_sources(&first.sources), input)?, first.basis))
    });
    sentences([Some(shape), Some(usage), advice::costs(&inspection.advice), split])
}

/// What the answer leaves to the detail.
fn caveat(inspection: &Inspection, notes: usize) -> String {
    let skipped = inspection.skipped.first().map(|first| {
        let (parts, why) =
            (counted(inspection.skipped.len() as f64, "part"), shorten(&first.part.reason, 100));
        format!("Skipped {parts} of the input, as in {}: {why}.", first.file)
    });
    let detail = ["the calls", "the tools", "each change's risk"].map(String::from).into_iter();
    let detail = list(detail.chain((notes > 0).then(|| counted(notes as f64, "note"))), 4);
    sentences([
        inspection.is_reconstructed.then(|| RECONSTRUCTED.into()),
        skipped,
        Some(format!("--verbose lists {detail}.")),
    ])
}

fn more(count: usize) -> String {
    super::more("--json", count, MOST_ROWS)
}

fn with_bill<T>(table: Builder<T>, bill: impl Fn(&T) -> Option<Spend>) -> Builder<T> {
    let tokens = |row: &T, read: fn(Tokens) -> u64| Some(number(read(bill(row)?.tokens) as f64));
    table
        .number("cost", |row| bill(row).map(|bill| bill.cost_usd.map_or("no price".into(), money)))
        .number("input", |row| tokens(row, |it| it.input))
        .number("cache read", |row| tokens(row, |it| it.cache_read))
        .number("cache write", |row| tokens(row, |it| it.cache_write))
        .number("output", |row| tokens(row, |it| it.output))
        .number("reasoning", |row| tokens(row, |it| it.reasoning))
}

fn calls(conversation: &Conversation) -> Block {
    let Conversation { calls, totals, .. } = conversation;
    let is_threaded = calls.iter().any(|call| call.thread != calls[0].thread);
    // Where only the run's sum was recorded, a last row with no call holds it.
    let rows = calls.iter().take(MOST_ROWS).map(Some).chain(conversation.usage_is_summed.then_some(None));
    let status = |it: &Call| {
        if it.error.is_some() && it.status < 400 { "error".into() } else { it.status.to_string() }
    };
    let table = Table::of(rows.zip(1_usize..))
        .text("trip", |(call, trip)| call.map_or("all".into(), |_| trip.to_string()))
        .name("thread", |(call, _)| call.filter(|_| is_threaded).map(|call| call.thread.to_string()))
        .name("model", |(call, _)| call.map(|call| call.model.to_string()))
        .number("status", |(call, _)| call.map(status))
        .number("tool calls", |(call, _)| number(call.map_or(totals.tool_calls, |it| it.tool_calls) as f64));
    let time = |call: Option<&Call>| call.map_or(conversation.total_ms, |call| call.timing.total_ms);
    let table = with_bill(table, |(call, _)| call.map_or(totals.bill, |call| call.bill))
        .number("time", |&(call, _)| time(call).map(|ms| seconds(ms / 1000.0)));
    section(format!("Calls of {}, as recorded", conversation.name), [table.noted(more(calls.len()))])
}

fn contents(variant: &Contents, place: &str) -> [Block; 2] {
    let known = |count: Option<f64>| count.map_or("-".into(), number);
    let tools = Table::of(variant.tools.iter().take(MOST_ROWS))
        .name("tool", |tool| tool.name.to_string())
        .text("parameters", |tool| tool.parameters.as_ref().map(|schema| parameters(&schema.to_value())))
        .number("tokens a trip", |tool| known(tool.tokens_per_trip.map(f64::round)))
        .number("trips offered", |tool| known((tool.trips_offered > 0).then_some(tool.trips_offered as f64)))
        .number("times called", |tool| number(tool.times_called as f64));
    let split = Split::of_sources(&variant.sources);
    let is_split = split.0.keys().any(|(kind, _)| *kind != SourceKind::Unknown);
    let sources = Table::of(split.largest_first().into_iter().take(MOST_ROWS).filter(|_| is_split))
        .name("source", |(key, _)| source_name(key))
        .number("tokens", |(_, tokens)| number(*tokens))
        .number("share", |(_, tokens)| percent(tokens / split.total()));
    let headed = |what: &str, table| section(format!("{what}{place} (tokens {})", variant.basis), [table]);
    let (tools, sources) = (tools.noted(more(variant.tools.len())), sources.noted(more(split.0.len())));
    [headed("Tools", tools), headed("Where the input goes", sources)]
}

/// `id, note?`: an optional parameter has a question mark.
fn parameters(schema: &Value) -> String {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let required: HashSet<&str> = required.collect();
    let names = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    let names = names.map(|name| name.clone() + &when(!required.contains(name.as_str()), "?"));
    shorten(&Vec::from_iter(names).join(", "), PARAMETER_COLUMNS)
}

fn messages(log: &Log) -> Block {
    let trips = log.entries.chunk_by(|a, b| a.trip == b.trip).flat_map(|trip| {
        let entries = trip.iter().map(|entry| {
            let words = entry.tool.split_whitespace().chain(entry.text.split_whitespace()).take(LOG_COLUMNS);
            let text = shorten(&Vec::from_iter(words).join(" "), LOG_COLUMNS);
            Block::Code(format!("{:<12} {text}", entry.kind))
        });
        [Block::Text(format!("trip {}, {}", trip[0].trip, trip[0].thread))].into_iter().chain(entries)
    });
    section(format!("Messages of {} in variant {}", log.conversation, log.variant), trips)
}
