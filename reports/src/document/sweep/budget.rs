//! The budget curves of a sweep, as tables and plots.

use toolfare_results::sweep::SweepResult;
use toolfare_results::{AtLimit, BudgetAdvice, BudgetCurve, Metric};

use super::{basis, sample};
use crate::analysis::sweep::{MOST_CURVES, setting_name};
use crate::document::plot::{Axis, Colour, Line, Lines, Mark, Quantity};
use crate::document::{Block, Table, budget, plots, when};
use crate::format::{money, number, percent};

const MOST_ROWS: usize = 20;
/// More confidence bands than this hide the curves.
const MOST_BANDS: usize = 2;

/// Nothing where there are too many curves to tell apart. The finding may give the first one's advice.
pub(super) fn blocks(sweep: &SweepResult, is_first_said: bool) -> Vec<Block> {
    let curves = &sweep.budget_curves;
    if !(1..=MOST_CURVES).contains(&curves.len()) {
        return Vec::new();
    }
    let advice =
        curves.iter().skip(is_first_said.into()).map(|it| (name(sweep, it), budget::advice(&it.advice)));
    let tables = curves.iter().flat_map(|it| [Block::Text(name(sweep, it)), table(sweep, it, MOST_ROWS)]);
    [Block::Terms(advice.collect())].into_iter().chain(curve_plots(sweep)).chain(tables).collect()
}

/// Empty for the only curve.
pub(super) fn name(sweep: &SweepResult, curve: &BudgetCurve) -> String {
    let variant = (sweep.points[0].variants.len() > 1).then(|| curve.variant.clone());
    let parts = variant.into_iter().chain(curve.set.iter().map(|(key, value)| setting_name(key, value)));
    when(sweep.budget_curves.len() > 1, Vec::from_iter(parts).join(", "))
}

/// Neighbouring limits with the same figures share a row, and about `most` rows are shown.
pub(super) fn table(sweep: &SweepResult, curve: &BudgetCurve, most: usize) -> Block {
    let BudgetAdvice { rule, basis: counts, censored, target, .. } = &curve.advice;
    let alike = |a: &AtLimit, b: &AtLimit| *b == AtLimit { limit: b.limit, ..a.clone() };
    let runs: Vec<&[AtLimit]> = curve.limits.chunk_by(alike).collect();
    let reached = runs.iter().position(|run| run[0].finishing.low >= *target);
    let cost = basis(sweep.measured().filter(|point| point.result.name == curve.variant), Metric::CostUsd);
    let cost =
        cost.filter(|cost| cost > counts).map(|cost| format!(", but cost is {cost}")).unwrap_or_default();
    let floor = when(*censored > 0, " Cost and waste are lower bounds, since some recordings stop early.");
    let rows = sample(runs.len(), most, reached).into_iter().map(|at| runs[at]);
    Table::of(rows.map(|run| (&run[0], run[run.len() - 1].limit)))
        .text("limit", |&(first, last)| match (first.limit, last) {
            (None, _) => "none".into(),
            (Some(from), None) => format!("{from} or more"),
            (Some(from), Some(to)) => from.to_string() + &when(to != from, format!(" to {to}")),
        })
        .number("finish", |(at, _)| percent(at.finishing.share))
        .number("95% interval", |(at, _)| budget::interval(at.finishing))
        .number("cost per finished", |(at, _)| {
            at.cost_per_finished_usd
                .map_or(if at.finishing.share > 0.0 { "unknown" } else { "-" }.into(), money)
        })
        .number("tokens wasted", |(at, _)| number(at.wasted_tokens_per_conversation))
        .noted(format!("Under the {rule} rule; {counts}{cost}. Waste is the mean for a conversation.{floor}"))
}

fn curve_plots(sweep: &SweepResult) -> [Block; 2] {
    let mut finishing =
        lines(sweep, Axis::new("share of conversations", Quantity::Share), |at| Some(at.finishing.share));
    let (is_banded, target) = (sweep.budget_curves.len() <= MOST_BANDS, sweep.budget_curves[0].advice.target);
    for (line, curve) in finishing.lines.iter_mut().zip(&sweep.budget_curves).filter(|_| is_banded) {
        line.band = numbered(curve).map(|(x, at)| (x, at.finishing.low, at.finishing.high)).collect();
    }
    finishing.levels.push((format!("target, {}", percent(target)), target));
    let cost = lines(sweep, Axis::of(Metric::CostUsd), |at| at.cost_per_finished_usd);
    let waste = lines(sweep, Axis::of(Metric::InputTokens), |at| Some(at.wasted_tokens_per_conversation));
    let plot = |title: &str, note: &str, metric, lines: Lines| {
        lines.plot(title, format!("{note}; {}", basis(sweep.measured(), metric)?))
    };
    let note = if is_banded { "Shaded: 95% confidence interval" } else { "The tables give the intervals" };
    let spending = [
        plot("Cost per finished conversation", "Unfinished ones are paid for too", Metric::CostUsd, cost),
        plot("Tokens wasted", "For a conversation, finished or not", Metric::InputTokens, waste),
    ];
    [plots([plot("Share that finishes", note, Metric::ToolCalls, finishing)]), plots(spending)]
}

fn lines(sweep: &SweepResult, y: Axis, value: impl Fn(&AtLimit) -> Option<f64>) -> Lines {
    let unit = budget::unit(&sweep.budget_curves[0].advice.rule);
    let mut chart = Lines::new(Axis::new(format!("limit, in {unit}s"), Quantity::Count), y, Vec::new());
    for (index, curve) in sweep.budget_curves.iter().enumerate() {
        let name = name(sweep, curve);
        let points = numbered(curve).map(|(x, at)| (x, value(at)));
        chart.lines.push(Line::new(&name, Colour::nth(index), points));
        let (limit, meaning) = match curve.advice.recommended_limit {
            Some(limit) => (limit, "recommended limit"),
            None => (curve.advice.highest_need_with_room(), "the limit must be at least this"),
        };
        let label = format!("{limit}: {meaning}{}", when(!name.is_empty(), format!(" in {name}")));
        chart.marks.push(Mark { x: limit.into(), y: None, label });
    }
    chart
}

fn numbered(curve: &BudgetCurve) -> impl Iterator<Item = (f64, &AtLimit)> {
    curve.limits.iter().filter_map(|at| Some((f64::from(at.limit?), at)))
}
