//! An inspection for the terminal. Long lists are cut; the JSON has all of them.

use crate::words::*;
use std::collections::HashSet;
use std::fmt::{self, Formatter};

use crate::format::{self, counted, number};
use crate::terminal::paragraph;
use crate::{Origin, SourceKind, Table};
use serde_json::Value;
use toolfare_results::inspection::*;

const MAX_ROWS: usize = 40;
const NAME_COLUMNS: usize = 44;
const PARAMETER_COLUMNS: usize = 60;
const LOG_COLUMNS: usize = 400;
const BILL_HEADINGS: [&str; 6] = ["input", "cache read", "cache write", "output", "reasoning", "cost"];
const NOT_KNOWN: &str = "-";

pub trait InspectionWords0: Sized {
    fn shown(&self) -> String;
    fn write_to(&self, out: &mut Formatter<'_>) -> fmt::Result;
}

impl InspectionWords0 for Inspection {
    fn shown(&self) -> String {
        fmt::from_fn(|out| self.write_to(out)).to_string()
    }

    fn write_to(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&paragraph(&self.summary()))?;
        if self.conversations.len() > 1 {
            let table =
                Table::new().text(["conversation"]).numbers(["calls", "tool calls"]).numbers(BILL_HEADINGS);
            section(
                out,
                "Conversations, as recorded",
                table,
                self.conversations.iter().map(conversation_row),
            )?;
        }
        if self.totals.calls <= MAX_ROWS || self.conversations.len() == 1 {
            let mut recorded =
                self.conversations.iter().filter(|conversation| conversation.origin == Origin::Recorded);
            recorded.try_for_each(|conversation| calls(out, conversation))?;
        }
        let one_file = self.skipped.chunk_by(|a, b| a.file == b.file).count() == 1;
        let skipped = self.skipped.iter().map(|Skipped { file, part }| {
            vec![
                if one_file { part.place.clone() } else { format!("{file}: {}", part.place) },
                part.reason.clone(),
            ]
        });
        let title =
            if one_file { format!("Skipped in {}", self.skipped[0].file) } else { "Skipped".to_owned() };
        section(out, &title, Table::new().text(["place", "why"]), skipped)?;
        self.variants.iter().try_for_each(|variant| contents(out, variant, self.variants.len() > 1))?;
        for advice in &self.advice {
            let name = if self.advice.len() > 1 { format!(" for {}", advice.variant) } else { String::new() };
            write!(
                out,
                "\nAdvice{}, in savings a thousand conversations\n{}",
                format::safe(&name),
                advice.shown()
            )?;
        }
        self.notes(out)?;
        self.log.iter().try_for_each(|log| messages(out, log))
    }
}

pub trait InspectionWords1: Sized {
    fn summary(&self) -> String;
    fn notes(&self, out: &mut Formatter<'_>) -> fmt::Result;
}

impl InspectionWords1 for Inspection {
    fn summary(&self) -> String {
        let Totals { calls, calls_with_usage, http_errors, tool_calls, bill, .. } = self.totals;
        let count = |count: usize, noun| counted(count as f64, noun);
        let errors =
            if http_errors > 0 { format!(" ({})", count(http_errors, "HTTP error")) } else { String::new() };
        let shape = format!(
            "{}: {}, {}{errors} and {}.",
            self.name,
            count(self.conversations.len(), "conversation"),
            count(calls, "model call"),
            count(tool_calls, "tool call")
        );
        let Some(Bill { usage, cost_usd }) = bill else { return format!("{shape} No usage was recorded.") };
        let cost = match cost_usd {
            Some(usd) => format!("That costs {}.", format::money(usd)),
            None => {
                format!("The cost is unknown: there is no price for {}.", format::list(&self.unpriced, 5))
            }
        };
        let summed: usize =
            self.conversations.iter().filter(|it| it.usage_is_summed).map(|it| it.totals.calls).sum();
        let gap = match calls.saturating_sub(calls_with_usage + summed) {
            0 => String::new(),
            missing => format!(" It leaves out {} with no recorded usage.", count(missing, "call")),
        };
        let (input, output) = (number(usage.input as f64), number(usage.output as f64));
        format!("{shape} Recorded usage is {input} input and {output} output tokens. {cost}{gap}")
    }

    fn notes(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut seen = HashSet::new();
        let notes = self.conversations.iter().flat_map(|conversation| &conversation.notes);
        let notes: Vec<_> = notes.filter(|note| seen.insert(*note)).collect();
        if !notes.is_empty() {
            writeln!(out, "\nNotes")?;
        }
        notes.iter().take(MAX_ROWS).try_for_each(|note| out.write_str(&paragraph(&format!("- {note}"))))?;
        more(out, notes.len())
    }
}

/// Prints nothing if there are no rows.
fn section(
    out: &mut Formatter<'_>,
    title: &str,
    mut table: Table,
    rows: impl ExactSizeIterator<Item = Vec<String>>,
) -> fmt::Result {
    let count = rows.len();
    rows.take(MAX_ROWS).for_each(|row| table.row(row));
    if count > 0 {
        write!(out, "\n{}\n{table}", format::safe(title))?;
    }
    more(out, count)
}

fn more(out: &mut Formatter<'_>, count: usize) -> fmt::Result {
    if count > MAX_ROWS {
        writeln!(out, "and {} more, in --json", number((count - MAX_ROWS) as f64))
    } else {
        Ok(())
    }
}

fn bill_cells(bill: Option<Bill>) -> Vec<String> {
    let Some(Bill { usage, cost_usd }) = bill else { return vec![NOT_KNOWN.to_owned(); BILL_HEADINGS.len()] };
    let tokens = [usage.input, usage.cache_read, usage.cache_write, usage.output, usage.reasoning];
    tokens
        .map(|tokens| number(tokens as f64))
        .into_iter()
        .chain([cost_usd.map_or("no price".to_owned(), format::money)])
        .collect()
}

fn time_cell(ms: Option<f64>) -> String {
    ms.map_or(NOT_KNOWN.to_owned(), |ms| format::seconds(ms / 1000.0))
}

fn conversation_row(Conversation { name, totals, .. }: &Conversation) -> Vec<String> {
    let start = vec![
        format::shorten(name, NAME_COLUMNS),
        number(totals.calls as f64),
        number(totals.tool_calls as f64),
    ];
    [start, bill_cells(totals.bill)].concat()
}

fn calls(out: &mut Formatter<'_>, conversation: &Conversation) -> fmt::Result {
    let table = Table::new()
        .text(["trip", "thread", "model"])
        .numbers(["status", "tool calls"])
        .numbers(BILL_HEADINGS)
        .numbers(["time"]);
    let rows = conversation.calls.iter().zip(1_usize..).map(|(call, trip)| {
        let status = if call.error.is_some() && call.status < 400 {
            "error".to_owned()
        } else {
            call.status.to_string()
        };
        let names = [&call.thread, &call.model].map(|name| format::shorten(name, NAME_COLUMNS));
        [
            &[trip.to_string()],
            &names[..],
            &[status, call.tool_calls.to_string()],
            &bill_cells(call.bill),
            &[time_cell(call.timing.total_ms)],
        ]
        .concat()
    });
    let mut rows: Vec<_> = rows.collect();
    if conversation.usage_is_summed {
        let label = ["all", "", "", "", &conversation.totals.tool_calls.to_string()].map(str::to_owned);
        rows.push(
            [&label[..], &bill_cells(conversation.totals.bill), &[time_cell(conversation.total_ms)]].concat(),
        );
    }
    section(out, &format!("Calls of {}, as recorded", conversation.name), table, rows.into_iter())
}

fn contents(out: &mut Formatter<'_>, variant: &Contents, name_it: bool) -> fmt::Result {
    let title = |what: &str| {
        let place = if name_it { format!(" in {}", variant.name) } else { String::new() };
        format!("{what}{place} (tokens {})", variant.basis)
    };
    let table =
        Table::new().text(["tool", "parameters"]).numbers(["tokens a trip", "trips offered", "times called"]);
    section(out, &title("Tools"), table, variant.tools.iter().map(tool_row))?;

    if variant.sources.iter().all(|source| source.kind == SourceKind::Unknown) {
        return Ok(());
    }
    let total: f64 = variant.sources.iter().map(|source| source.tokens as f64).sum();
    let rows = variant.sources.iter().map(|source| {
        let label = format::shorten(&source.kind.label(&source.name), NAME_COLUMNS);
        vec![label, number(source.tokens as f64), format::percent(source.tokens as f64 / total)]
    });
    section(
        out,
        &title("Where the input goes"),
        Table::new().text(["source"]).numbers(["tokens", "share"]),
        rows,
    )
}

fn tool_row(tool: &ToolUse) -> Vec<String> {
    let schema = tool.parameters.as_ref().map(|schema| schema.to_value()).unwrap_or_default();
    vec![
        format::shorten(&tool.name, NAME_COLUMNS),
        format::shorten(&parameters(&schema), PARAMETER_COLUMNS),
        tool.tokens_per_trip.map_or(NOT_KNOWN.to_owned(), |tokens| number(tokens.round())),
        if tool.trips_offered == 0 { NOT_KNOWN.to_owned() } else { number(tool.trips_offered as f64) },
        number(tool.times_called as f64),
    ]
}

/// `id, note?`: an optional parameter has a question mark.
fn parameters(schema: &Value) -> String {
    let required: HashSet<&str> =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let names = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    let names: Vec<_> = names
        .map(|name| if required.contains(name.as_str()) { name.clone() } else { format!("{name}?") })
        .collect();
    names.join(", ")
}

fn messages(out: &mut Formatter<'_>, log: &Log) -> fmt::Result {
    writeln!(
        out,
        "\n{}",
        format::safe(&format!("Messages of {} in variant {}", log.conversation, log.variant))
    )?;
    for trip in log.entries.chunk_by(|a, b| a.trip == b.trip) {
        writeln!(out, "{}", format::safe(&format!("trip {}, {}", trip[0].trip, trip[0].thread)))?;
        for entry in trip {
            let words: Vec<&str> = entry
                .tool
                .split_whitespace()
                .chain(entry.text.split_whitespace())
                .take(LOG_COLUMNS)
                .collect();
            writeln!(
                out,
                "{}",
                format::safe(&format!(
                    "  {:<12} {}",
                    entry.kind,
                    format::shorten(&words.join(" "), LOG_COLUMNS)
                ))
            )?;
        }
    }
    Ok(())
}
