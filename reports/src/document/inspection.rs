//! The document of `inspect`. Long lists are cut; the JSON has all of them.

use std::collections::HashSet;

use serde_json::Value;
use toolfare_results::inspection::{Call, Contents, Conversation, Inspection, Log, Totals};
use toolfare_results::{Basis, Origin, SourceKind, Spend, Tokens};

use super::remarks::{
    RECONSTRUCTED, bases, detail, few_kept, source_name, under, versions, where_input_goes,
};
use super::table::Builder;
use super::{Block, Cell, Document, Table, advice, bill, fold, section, sentences, when, within};
use crate::analysis::inspections::missing_shards;
use crate::analysis::next::after_inspection;
use crate::analysis::sources::Split;
use crate::format::{counted, list, money, number, percent, seconds, shorten};

const MOST_ROWS: usize = 40;
const WITHOUT_TEXT: &str = "Figures and names only: no text of any conversation, and no notes.";
const TITLE_COLUMNS: usize = 100;
const MOST_DEAREST: usize = 10;
const MOST_LINES_WITH_EXTRAS: usize = 8;
const PARAMETER_COLUMNS: usize = 60;
const LOG_COLUMNS: usize = 400;

pub fn inspection(inspection: &Inspection) -> Document {
    super::catalogs::document(inspection).unwrap_or_else(|| of_conversations(inspection))
}

fn of_conversations(inspection: &Inspection) -> Document {
    let Inspection { conversations, advice: all, .. } = inspection;
    let notes = Vec::from_iter(distinct(conversations.iter().flat_map(|it| &it.notes)));
    let risks = [advice::risks(all)];
    let lines = if inspection.spend.usd > 0.0 { bill::lines(inspection) } else { Vec::new() };
    // A large bill fills the screen, and its cache misses say more than one break does.
    let is_roomy = lines.len() <= MOST_LINES_WITH_EXTRAS;
    let (finding, mut blocks) = if inspection.spend.usd > 0.0 {
        let costs = advice::costs(all);
        let extras = [Block::Text(costs.clone().unwrap_or_default()), advice::first_break(all)];
        let used = Some(format!("The calls took {}", usage(inspection)));
        let work = Some(format!("{}.", work(inspection)));
        let finding =
            [Some(bill::finding(inspection)), work, used.clone().filter(|_| is_roomy), gap(inspection)];
        let mut blocks = vec![
            Block::Terms(lines).gist(),
            Block::Gist(extras.into_iter().filter(|_| is_roomy).collect()),
            advice::limit(all),
            bill::headline(inspection),
            Block::Note(sentences([used.filter(|_| !is_roomy), costs])),
            section("Advice", advice::table(inspection).into_iter().chain(risks)),
        ];
        blocks.extend(bill::sections(inspection, listed(inspection, is_roomy)));
        (sentences(finding), blocks)
    } else {
        let advised = advice::table(inspection).map(Block::answer).into_iter().chain(risks);
        let blocks = vec![
            section("Advice", advised),
            advice::limit(all),
            advice::first_break(all),
            section("Conversations, as recorded", [listed(inspection, is_roomy)]),
        ];
        (finding_without_bill(inspection), blocks)
    };
    let few = few_kept(conversations.len(), inspection.count() as u64);
    blocks.extend(inspection.conversations_left_out.map(|_| few));
    blocks
        .extend([Block::Text(caveat(inspection, notes.len(), is_roomy)).gist(), details(inspection, &notes)]);
    blocks.extend(inspection.log.iter().map(|log| messages(log).answer()));
    let missing = missing_shards(&inspection.shards);
    Document {
        unpriced: inspection.unpriced.clone(),
        title: shorten(&inspection.name, TITLE_COLUMNS),
        subtitle: when(inspection.is_without_text, WITHOUT_TEXT),
        finding: sentences([Some(finding), missing.map(|it| format!("It lacks {it}."))]),
        footer: versions(&inspection.made_with, &[]),
        warnings: inspection.warnings.clone(),
        blocks,
        next: after_inspection(inspection),
    }
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> impl Iterator<Item = &'a String> {
    let mut seen = HashSet::new();
    texts.filter(move |text| seen.insert(*text))
}

/// A large bill lists only its dearest, and leaves their names room.
fn listed(inspection: &Inspection, in_full: bool) -> Block {
    let (all, most) = (bill::dearest_first(inspection), if in_full { MOST_ROWS } else { MOST_DEAREST });
    let table = Table::of(all.iter().take(most).filter(|_| all.len() > 1))
        .name("conversation", |it| Cell::noted(&it.name, it.project.as_deref().unwrap_or_default()))
        .number("calls", |it| number(it.totals.calls as f64))
        .number("tool calls", |it| number(it.totals.tool_calls as f64))
        .number("cost", |it| bill::cost(it));
    let table =
        with_tokens(table, |it| it.totals.bill.filter(|_| in_full)).basis(|_| Basis::Recorded.to_string());
    table.noted(super::more("The JSON", all.len(), most))
}

/// What the person who tunes the agent needs, and the one who pays for it does not.
fn details(inspection: &Inspection, notes: &[&String]) -> Block {
    let Inspection { conversations, variants, skipped, .. } = inspection;
    let mut blocks = Vec::new();
    if inspection.totals.calls <= MOST_ROWS || conversations.len() == 1 {
        blocks.extend(conversations.iter().filter(|it| it.origin == Origin::Recorded).map(calls));
    }
    blocks.extend(variants.iter().flat_map(|it| contents(it, &within(variants.len(), &it.name))));
    blocks.extend(advice::details(&inspection.advice));
    let left_out = Table::of(skipped.iter().take(MOST_ROWS))
        .text("file", |it| it.file.clone())
        .text("place", |it| it.part.place.clone())
        .text("why", |it| it.part.reason.clone());
    let listed = notes.iter().take(MOST_ROWS).map(|&note| note.clone());
    blocks.extend([
        section("Skipped", [left_out.noted(more(skipped.len()))]),
        detail("Notes", under("", listed.chain((notes.len() > MOST_ROWS).then(|| more(notes.len()))))),
        bases(),
    ]);
    fold("Details", blocks)
}

/// Such as `2 conversations, 9 model calls and 7 tool calls`.
fn work(inspection: &Inspection) -> String {
    let Totals { calls, http_errors, tool_calls, .. } = inspection.totals;
    let count = |count: usize, noun| counted(count as f64, noun);
    format!(
        "{}, {}{} and {}",
        count(inspection.count(), "conversation"),
        count(calls, "model call"),
        when(http_errors > 0, format!(" ({})", count(http_errors, "HTTP error"))),
        count(tool_calls, "tool call")
    )
}

fn usage(inspection: &Inspection) -> String {
    let tokens = inspection.totals.tokens;
    let [input, output] = [tokens.input_total, tokens.output_total].map(|count| number(count as f64));
    format!("{input} input and {output} output tokens.")
}

fn gap(inspection: &Inspection) -> Option<String> {
    let missing =
        inspection.totals.bill.and(Some(inspection.calls_without_usage)).filter(|&calls| calls > 0)?;
    Some(format!("That leaves out {} with no recorded usage.", counted(missing as f64, "call")))
}

/// With no dollars to split, tokens say where the cost would go.
fn finding_without_bill(inspection: &Inspection) -> String {
    if inspection.count() == 0 {
        return format!("{}: found no model calls.", inspection.name);
    }
    let usage = match inspection.totals.bill.map(|bill| bill.cost_usd) {
        None => "No usage was recorded.".into(),
        Some(Some(usd)) => format!("As recorded they cost {}, for {}", money(usd), usage(inspection)),
        Some(None) => format!(
            "The cost is unknown: there is no price for {}. Recorded usage is {}",
            list(&inspection.unpriced, 5),
            usage(inspection)
        ),
    };
    let split = inspection.variants.first().and_then(|first| {
        let input =
            if inspection.variants.len() > 1 { &format!("the input of {}", first.name) } else { "the input" };
        Some(format!("{} ({}).", where_input_goes(&Split::of_sources(&first.sources), input)?, first.basis))
    });
    let work = format!("{}: {}.", inspection.name, work(inspection));
    sentences([Some(work), Some(usage), gap(inspection), advice::costs(&inspection.advice), split])
}

/// What the answer leaves to the detail.
fn caveat(inspection: &Inspection, notes: usize, is_roomy: bool) -> String {
    let has_bill = inspection.spend.usd > 0.0;
    let sample = advice::sample(&inspection.advice).map(|sample| format!(" on {sample}"));
    let advised = when(!inspection.advice.is_empty(), format!("; ~ modelled{}", sample.unwrap_or_default()));
    let parts = counted(inspection.skipped.len() as f64, "part");
    let skipped = inspection.skipped.first().map(|first| match is_roomy {
        false => format!("Skipped {parts} of the input."),
        true => format!(
            "Skipped {parts} of the input, as in {}: {}.",
            first.file,
            shorten(&first.part.reason, 100)
        ),
    });
    let detail: &[&str] = match has_bill {
        true if inspection.advice.is_empty() => &["tables"],
        true => &["tables", "risks"],
        false => &["the calls", "the tools", "each change's risk"],
    };
    let detail =
        detail.iter().map(ToString::to_string).chain((notes > 0).then(|| counted(notes as f64, "note")));
    sentences([
        has_bill.then(|| format!("Recorded; * recounted{advised}.")),
        advice::month(inspection).filter(|_| has_bill),
        inspection.is_reconstructed.then(|| RECONSTRUCTED.into()),
        skipped,
        (inspection.count() > 0).then(|| format!("--verbose lists {}.", list(detail, 4))),
    ])
}

fn more(count: usize) -> String {
    super::more("--json", count, MOST_ROWS)
}

fn with_tokens<T>(table: Builder<T>, bill: impl Fn(&T) -> Option<Spend>) -> Builder<T> {
    let tokens = |row: &T, read: fn(Tokens) -> u64| Some(number(read(bill(row)?.tokens) as f64));
    table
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
    let bill = |call: Option<&Call>| call.map_or(totals.bill, |call| call.bill);
    let table =
        table.number("cost", |&(call, _)| Some(bill(call)?.cost_usd.map_or("no price".into(), money)));
    let table = with_tokens(table, |&(call, _)| bill(call))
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
