//! A result as plain text.

use crate::words::*;
use std::collections::BTreeSet;

use unicode_width::UnicodeWidthStr;

use crate::format::{self, number};
use crate::load;
use crate::{Basis, Metric, Outcome, Published, RunKind, RunResult, Table, VariantResult};
use crate::{clients, notes};

pub(crate) const COLUMNS: usize = 100;
pub(crate) const NAME_COLUMNS: usize = 28;
const ASSUMPTIONS_A_KEY: usize = 4;

/// The finding, the table of variants and the remarks. Warnings are left to the caller, for stderr.
pub fn render(result: &RunResult) -> String {
    let caveat = paragraph(&format!("{} {}", notes::unpriced(result), result.caveat()));
    let figures = match result.kind {
        RunKind::Load => [load::text(result), vec![caveat]].concat(),
        _ => figures(result, caveat),
    };
    let closing = [assumptions(result), paragraph(result.credit.as_deref().unwrap_or_default())];
    let parts = [paragraph(&result.finding())].into_iter().chain(figures).chain(closing);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn figures(result: &RunResult, caveat: String) -> Vec<String> {
    vec![
        table(result),
        caveat,
        section(crate::Range::TITLE, &crate::Range::notes(result)),
        section("The command, by the wall clock", &clients::wall_clock(result)),
        section("Requests not answered", &clients::unanswered(result)),
        section("Unfinished", &notes::unfinished(result)),
        section("Tool budget", &notes::budgets(result)),
        section("Programs", &notes::programs(result)),
        section("Refusals", &notes::refusals(result)),
        published(result),
    ]
}

pub(crate) fn assumptions(result: &RunResult) -> String {
    titled("Assumptions", remarks(&notes::assumptions(result, ASSUMPTIONS_A_KEY), 0))
}

/// Text wrapped to the width of a report and made safe. Every line ends with a newline.
pub fn paragraph(text: &str) -> String {
    wrap(text, COLUMNS).into_iter().map(|line| line + "\n").collect()
}

/// Each line is made safe after wrapping, which can bring a `::` to its start.
pub(crate) fn wrap(text: &str, columns: usize) -> Vec<String> {
    let lines = format::wrap(&format::visible(text), |line| line.width() <= columns);
    lines.iter().map(|line| format::safe(line)).collect()
}

/// A title over named remarks; nothing if there are none.
pub fn section(title: &str, notes: &[(String, String)]) -> String {
    let widths = notes.iter().map(|(name, _)| format::safe(name).width());
    titled(title, remarks(notes, widths.filter(|&width| width <= NAME_COLUMNS).max().unwrap_or(0)))
}

fn titled(title: &str, body: String) -> String {
    if body.is_empty() { body } else { paragraph(title) + &body }
}

/// Names in one column and texts in the next. A name too long for its column gets a line of its own.
fn remarks(notes: &[(String, String)], column: usize) -> String {
    let indent = if notes.iter().all(|(name, _)| name.is_empty()) { 0 } else { column + 2 };
    let mut text = String::new();
    for (name, remark) in notes {
        let mut beside = format::safe(name);
        if beside.width() > column {
            text.extend(wrap(name, COLUMNS - 2).iter().map(|line| format!("  {line}\n")));
            beside.clear();
        }
        let mut hang = "";
        for line in wrap(remark, COLUMNS - indent - 4) {
            text += &format!("  {beside}{}{hang}{line}\n", " ".repeat(indent - beside.width()));
            (beside, hang) = (String::new(), "  ");
        }
    }
    text
}

pub(crate) fn heading(metric: Metric) -> &'static str {
    match metric {
        Metric::ToolCalls => "calls",
        Metric::InputTokens => "tokens in",
        Metric::OutputTokens => "tokens out",
        _ => metric.label(),
    }
}

/// Each variant's means, over a row that gives each column's basis. A weaker figure is marked.
pub fn table(result: &RunResult) -> String {
    if result.ran().next().is_none() {
        return String::new();
    }
    let basis = |variant: &VariantResult, metric| variant.per_conversation.get(metric).basis();
    let firmest = |metric| result.ran().filter(|v| v.mean(metric).is_some()).map(|v| basis(v, metric)).min();
    let mut marked = BTreeSet::new();
    let mut table = Table::new().text(["variant", "outcome"]).numbers(Metric::MAIN.map(heading));
    for variant in &result.variants {
        let figures = Metric::MAIN.map(|metric| {
            let (mean, own) = (variant.mean(metric), basis(variant, metric));
            let weaker = (mean.is_some() && Some(own) > firmest(metric)).then_some(own);
            marked.extend(weaker);
            format!("{}{}", weaker.map_or("", mark), metric.format(mean))
        });
        let names = [format::abridge(&variant.name, NAME_COLUMNS), outcome(variant)];
        table.row(names.into_iter().chain(figures.into_iter().filter(|_| variant.conversations > 0)));
    }
    let bases = Metric::MAIN.map(|metric| firmest(metric).map(|basis| basis.to_string()).unwrap_or_default());
    table.row([String::new(), "basis:".into()].into_iter().chain(bases));
    table.to_string() + &paragraph(&key(result, &marked))
}

fn key(result: &RunResult, marked: &BTreeSet<Basis>) -> String {
    let marks: Vec<String> = marked.iter().map(|&basis| format!("{} {basis}", mark(basis))).collect();
    let exceptions =
        if marks.is_empty() { String::new() } else { format!("Exceptions: {}.", marks.join(", ")) };
    format!("{exceptions} {}", notes::means(result))
}

fn mark(basis: Basis) -> &'static str {
    if basis == Basis::Modelled { "~" } else { "*" }
}

/// Short enough for a column; the remarks give the rest.
pub(crate) fn outcome(variant: &VariantResult) -> String {
    match variant.conversations {
        1 if variant.outcomes.get(Outcome::BudgetExhausted) == 1 => "exhausted".into(),
        0 | 1 => notes::outcomes(variant),
        _ if variant.all_completed() && variant.completion() < 1.0 => notes::outcomes(variant),
        all => format!(
            "{}/{} completed",
            number(variant.outcomes.get(Outcome::Completed) as f64),
            number(all as f64)
        ),
    }
}

fn published(result: &RunResult) -> String {
    let metrics = Published::metrics(result);
    let mut table =
        Table::new().text(["Ours / published"]).numbers(metrics.iter().map(|&metric| heading(metric)));
    for (variant, row) in Published::rows(result) {
        let pair = |&metric: &Metric| match (row.ours(variant, metric), row.figure(metric)) {
            (_, None) => String::new(),
            (None, theirs) => format!("not run / {}", metric.format(theirs)),
            (Some(ours), Some(theirs)) => {
                let change =
                    if ours == theirs { String::new() } else { format!(" {}", format::change(theirs, ours)) };
                format!("{} / {}{change}", metric.format(Some(ours)), metric.format(Some(theirs)))
            }
        };
        let label = format!("  {}", format::abridge(&row.label(variant), NAME_COLUMNS));
        table.row([label].into_iter().chain(metrics.iter().map(pair)));
    }
    let notes = remarks(&notes::published(result, false), 0);
    if table.is_empty() { titled("Published", notes) } else { table.to_string() + &notes }
}
