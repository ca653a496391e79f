//! CSV that a spreadsheet shows and does not evaluate.

use serde_json::{Value, json};
use toolfare_results::sweep::{BUDGET_KEY, CODE_MODE_KEY, Cache, Point, SweepResult};
use toolfare_results::{Metric, Outcome};

use crate::analysis::budget::at_limit;
use crate::analysis::gate::{Compared, Comparison, Explanation, Row};
use crate::analysis::sweep::{Figure, input_share, stride};
use crate::document::stop_words;
use crate::format::visible;

/// A row's cells, each with its heading.
type Cells = Vec<(String, Value)>;

/// Rows of equal length. Numbers stay numbers, null is an empty cell, and text is never a formula.
fn csv(rows: impl IntoIterator<Item = Vec<Value>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(cell)).expect("the rows are of one length, and go to memory");
    }
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes every write")).into_owned()
}

fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::Number(number) => return number.to_string(),
        Value::String(text) => visible(text),
        other => visible(&other.to_string()),
    };
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

/// One row for each figure and each cause.
pub(super) fn of_comparison(comparison: &Comparison) -> String {
    let headings = ["variant", "figure", "cause", "baseline", "now", "difference", "basis", "passed"];
    let mut rows = vec![json!(headings)];
    for variant @ Compared { name, faults, figures, explanations, .. } in &comparison.variants {
        for row @ Row { figure, base, new, .. } in figures {
            let passed = variant.checks_of(row).map(|it| it.passed).min();
            let difference = new.zip(*base).map(|(new, base)| new - base);
            rows.push(json!([name, figure, null, base, new, difference, row.basis(), passed]));
        }
        rows.extend(faults.iter().map(|fault| json!([name, null, fault, null, null, null, null, false])));
        for Explanation { figure, causes, .. } in explanations {
            rows.extend(
                causes.iter().map(|it| json!([name, figure, it.text, null, null, it.amount, null, null])),
            );
        }
    }
    csv(rows.iter().filter_map(|row| row.as_array().cloned()))
}

/// One row for each point and variant. An unknown figure is an empty cell.
pub(super) fn of_sweep(sweep: &SweepResult) -> String {
    let has_range = sweep.measured().any(|point| point.result.range.is_some());
    let variants = 0..sweep.points[0].variants.len();
    let of_point = |point| variants.clone().map(move |at| sweep_row(sweep, point, at, has_range));
    let rows: Vec<Cells> = (0..sweep.points.len()).flat_map(of_point).collect();
    let headings = rows[0].iter().map(|(heading, _)| json!(heading)).collect();
    let values = rows.into_iter().map(|row| row.into_iter().map(|(_, cell)| cell).collect());
    csv([headings].into_iter().chain(values))
}

fn sweep_row(sweep: &SweepResult, index: usize, variant: usize, has_range: bool) -> Cells {
    let (point, measured) = (&sweep.points[index], &sweep.points[index].variants[variant]);
    let result = &measured.result;
    let mut row: Cells =
        sweep.keys.iter().map(|key| (key.key.clone(), json!(point.set.get(&key.key)))).collect();
    let stops: Vec<&str> = measured.stops.iter().map(|stop| stop_words(*stop).1).collect();
    let mut add = |heading: &str, cell: Value| row.push((heading.to_owned(), cell));
    add("variant", json!(result.name));
    add("conversations", json!(result.conversations));
    add("completed", json!(result.outcomes.get(Outcome::Completed)));
    add("budget_exhausted", json!(result.outcomes.get(Outcome::BudgetExhausted)));
    add("failed", json!(result.outcomes.get(Outcome::Failed)));
    add("stops", json!(stops.join("; ")));
    for metric in Metric::MAIN {
        add(metric.key(), json!(result.mean(metric)));
        add(&format!("{}_basis", metric.key()), json!(result.basis(metric)));
    }
    for figure in Figure::MAIN.into_iter().filter(|_| has_range) {
        add(&format!("{}_best", figure.0.key()), json!(figure.of(measured).map(|it| it.best)));
        add(&format!("{}_worst", figure.0.key()), json!(figure.of(measured).map(|it| it.worst)));
    }
    if sweep.keys.iter().any(|key| key.key == CODE_MODE_KEY) {
        let cost = |cache| json!(Figure(Metric::CostUsd, Some(cache)).of(measured).map(|it| it.expected));
        add("cost_usd_cache_on", cost(Cache::On));
        add("cost_usd_cache_off", cost(Cache::Off));
        let classic = classic_of(sweep, index).map(|point| &point.variants[variant]);
        let share = classic.and_then(|classic| input_share(measured, classic));
        add("share_of_classic_input", json!(share.map(|it| it.expected)));
    }
    if sweep.keys.iter().any(|key| key.key == BUDGET_KEY) {
        let at = at_limit(None, result);
        add("finishing", json!(at.finishing.share));
        add("finishing_low", json!(at.finishing.low));
        add("finishing_high", json!(at.finishing.high));
        add("cost_per_finished_usd", json!(at.cost_per_finished_usd));
        add("wasted_tokens_per_conversation", json!(at.wasted_tokens_per_conversation));
    }
    row
}

/// The point that differs from this code-mode one only in being classic.
fn classic_of(sweep: &SweepResult, index: usize) -> Option<&Point> {
    let key = sweep.keys.iter().position(|key| key.key == CODE_MODE_KEY)?;
    let [classic, code] =
        [false, true].map(|on| sweep.keys[key].values.iter().position(|value| *value == on));
    let step = stride(sweep, key);
    let is_code = index / step % sweep.keys[key].values.len() == code?;
    is_code.then(|| sweep.points.get(index + classic? * step - code? * step))?
}
