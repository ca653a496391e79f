//! A result as plain text.

use unicode_width::UnicodeWidthStr;

use crate::format::{self, number};
use crate::notes;
use crate::{Basis, Metric, Outcome, Published, RunResult, Table, VariantResult};

const COLUMNS: usize = 100;
const NAME_COLUMNS: usize = 28;

/// The finding, the table of variants and the remarks. Warnings are left to the caller, for stderr.
pub fn render(result: &RunResult) -> String {
    let parts = [
        paragraph(&result.finding()),
        table(result),
        paragraph(&format!("{} {}", notes::unpriced(result), result.caveat())),
        section("Unfinished", &notes::unfinished(result)),
        section("Tool budget", &notes::budgets(result)),
        section("Programs", &notes::programs(result, 200)),
        section("Refusals", &notes::refusals(result)),
        published(result),
        section("Assumptions", &notes::assumptions(result)),
        paragraph(result.credit.as_deref().unwrap_or_default()),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Text wrapped to the width of a report and made safe. Every line ends with a newline.
pub fn paragraph(text: &str) -> String {
    wrap(text, COLUMNS).into_iter().map(|line| line + "\n").collect()
}

/// Each line is made safe after wrapping, which can bring a `::` to its start.
fn wrap(text: &str, columns: usize) -> Vec<String> {
    let lines = format::wrap(&format::visible(text), |line| line.width() <= columns);
    lines.iter().map(|line| format::safe(line)).collect()
}

/// A title over named remarks; nothing if there are none.
pub fn section(title: &str, notes: &[(String, String)]) -> String {
    if notes.is_empty() { String::new() } else { paragraph(title) + &remarks(notes) }
}

/// Names in one column and texts in the next. A name too long for its column gets a line of its own.
fn remarks(notes: &[(String, String)]) -> String {
    let widths = notes.iter().map(|(name, _)| format::safe(name).width());
    let column = widths.filter(|&width| width <= NAME_COLUMNS).max().unwrap_or(0);
    let mut text = String::new();
    for (name, remark) in notes {
        let mut beside = format::safe(name);
        if beside.width() > column {
            text.extend(wrap(name, COLUMNS - 2).iter().map(|line| format!("  {line}\n")));
            beside.clear();
        }
        for line in wrap(remark, COLUMNS - column - 4) {
            text += &format!("  {beside}{}  {line}\n", " ".repeat(column - beside.width()));
            beside.clear();
        }
    }
    text
}

fn heading(metric: Metric) -> &'static str {
    match metric {
        Metric::ToolCalls => "calls",
        Metric::InputTokens => "tokens in",
        Metric::OutputTokens => "tokens out",
        _ => metric.label(),
    }
}

/// Each variant's means, over a row that gives each column's basis.
pub fn table(result: &RunResult) -> String {
    if result.ran().next().is_none() {
        return String::new();
    }
    let shared_basis = |metric| {
        let mut bases = result.ran().map(|variant| variant.per_conversation.get(metric).basis());
        bases.next().filter(|&first| bases.all(|basis| basis == first))
    };
    let shared = Metric::MAIN.map(shared_basis);
    let mut table = Table::new().text(["variant", "outcome"]).numbers(Metric::MAIN.map(heading));
    for variant in &result.variants {
        let figures = Metric::MAIN.iter().zip(shared).map(|(&metric, shared)| {
            let own = variant.per_conversation.get(metric).basis();
            format!(
                "{}{}",
                if shared.is_some() { "" } else { mark(own) },
                metric.format(variant.mean(metric))
            )
        });
        let names = [format::shorten(&variant.name, NAME_COLUMNS), outcome(variant)];
        table.row(names.into_iter().chain(figures.filter(|_| variant.conversations > 0)));
    }
    let bases = shared.map(|basis| basis.map_or("mixed".into(), |basis| basis.to_string()));
    table.row([String::new(), "basis:".into()].into_iter().chain(bases));
    let mut key = String::new();
    if result.ran().any(|variant| variant.conversations > 1) {
        key += "Figures are means for a conversation. ";
    }
    if shared.contains(&None) {
        key += "Where mixed: * recounted, ~ modelled, otherwise recorded.";
    }
    table.to_string() + &paragraph(&key)
}

fn mark(basis: Basis) -> &'static str {
    match basis {
        Basis::Recorded => "",
        Basis::Recounted => "*",
        Basis::Modelled => "~",
    }
}

/// Short enough for a column; the remarks give the rest.
fn outcome(variant: &VariantResult) -> String {
    match variant.conversations {
        1 if variant.outcomes.get(Outcome::BudgetExhausted) == 1 => "exhausted".into(),
        0 | 1 => notes::outcomes(variant),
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
        let label = format!("  {}", format::shorten(&row.label(variant), NAME_COLUMNS));
        table.row([label].into_iter().chain(metrics.iter().map(pair)));
    }
    let notes = notes::published(result, false);
    if table.is_empty() { section("Published", &notes) } else { table.to_string() + &remarks(&notes) }
}
