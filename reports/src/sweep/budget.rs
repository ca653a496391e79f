//! The budget curves of a sweep, as tables and plots.

use super::SweepResult;
use super::curves::{MOST_CURVES, setting_name};
use super::tables::sample;
use crate::format::{money, number, percent};
use crate::notes::Notes;
use crate::plot::{Axis, Chart, Colour, Line, Lines, Mark, Plot, Quantity};
use crate::words::*;
use crate::{AtLimit, BudgetAdvice, BudgetCurve, Metric, Table};

const MOST_ROWS: usize = 20;
/// More confidence bands than this hide the curves.
const MOST_BANDS: usize = 2;

pub trait SweepResultWords27: Sized {
    fn shown_budgets(&self) -> &[BudgetCurve];
    fn budget_name(&self, curve: &BudgetCurve) -> Option<String>;
    fn budget_remarks(&self) -> Notes;
    fn budget_note(&self, curve: &BudgetCurve) -> String;
    fn budget_plots(&self) -> [Vec<Plot>; 2];
    fn budget_lines(&self, y: Axis, value: impl Fn(&AtLimit) -> Option<f64>) -> Lines;
}

impl SweepResultWords27 for SweepResult {
    /// None where there are too many to tell apart.
    fn shown_budgets(&self) -> &[BudgetCurve] {
        if self.budget_curves.len() <= MOST_CURVES { &self.budget_curves } else { &[] }
    }

    /// `None` for the only curve.
    fn budget_name(&self, curve: &BudgetCurve) -> Option<String> {
        let variant = (self.points[0].variants.len() > 1).then(|| curve.variant.clone());
        let parts: Vec<String> = variant
            .into_iter()
            .chain(curve.set.iter().map(|(key, value)| setting_name(key, value)))
            .collect();
        (self.budget_curves.len() > 1).then(|| parts.join(", "))
    }

    /// The advice for each curve, unless the finding has given it all.
    fn budget_remarks(&self) -> Notes {
        let finding = self.finding();
        let note = |curve: &BudgetCurve| (self.budget_name(curve).unwrap_or_default(), curve.advice.shown());
        self.shown_budgets().iter().map(note).filter(|(_, text)| *text != finding).collect()
    }

    /// What stands under a curve's table.
    fn budget_note(&self, curve: &BudgetCurve) -> String {
        let BudgetAdvice { rule, basis, censored, .. } = &curve.advice;
        let points = self.measured().filter(|point| point.result.name == curve.variant);
        let cost = super::tables::basis(points, Metric::CostUsd).filter(|cost| cost > basis);
        let cost = cost.map(|cost| format!(", but cost is {cost}")).unwrap_or_default();
        let floor = match censored {
            0 => "",
            _ => " Cost and waste are lower bounds, since some recordings stop early.",
        };
        format!("Under the {rule} rule; {basis}{cost}. Waste is the mean for a conversation.{floor}")
    }

    fn budget_plots(&self) -> [Vec<Plot>; 2] {
        let Some(first) = self.shown_budgets().first() else { return Default::default() };
        let mut finishing = self.budget_lines(Axis::new("share of conversations", Quantity::Share), |at| {
            Some(at.finishing.share)
        });
        let is_banded = self.budget_curves.len() <= MOST_BANDS;
        for (line, curve) in finishing.lines.iter_mut().zip(&self.budget_curves).filter(|_| is_banded) {
            line.band = curve.numbered().map(|(x, at)| (x, at.finishing.low, at.finishing.high)).collect();
        }
        finishing.levels.push((format!("target, {}", percent(first.advice.target)), first.advice.target));
        let cost = self.budget_lines(Axis::of(Metric::CostUsd), |at| at.cost_per_finished_usd);
        let waste =
            self.budget_lines(Axis::of(Metric::InputTokens), |at| Some(at.wasted_tokens_per_conversation));
        let plot = |title: &str, note: &str, metric, lines: Lines| {
            let basis = super::tables::basis(self.measured(), metric)?;
            let has_points =
                lines.lines.iter().flat_map(|line| &line.points).any(|point| point.1.is_finite());
            has_points.then(|| Plot::new(title, format!("{note}; {basis}"), Chart::Lines(lines)))
        };
        let spending = [
            plot("Cost per finished conversation", "Unfinished ones are paid for too", Metric::CostUsd, cost),
            plot("Tokens wasted", "For a conversation, finished or not", Metric::InputTokens, waste),
        ];
        let note =
            if is_banded { "Shaded: 95% confidence interval" } else { "The tables give the intervals" };
        let finishing = plot("Share that finishes", note, Metric::ToolCalls, finishing);
        [Vec::from_iter(finishing), spending.into_iter().flatten().collect()]
    }

    fn budget_lines(&self, y: Axis, value: impl Fn(&AtLimit) -> Option<f64>) -> Lines {
        let unit = self.budget_curves[0].advice.unit();
        let mut chart = Lines::new(Axis::new(format!("limit, in {unit}s"), Quantity::Count), y, Vec::new());
        for (index, curve) in self.budget_curves.iter().enumerate() {
            let name = self.budget_name(curve);
            let points = curve.numbered().map(|(x, at)| (x, value(at).unwrap_or(f64::NAN))).collect();
            chart.lines.push(Line::new(name.clone().unwrap_or_default(), Colour::nth(index), points));
            let (advice, of) = (&curve.advice, name.map(|name| format!(" in {name}")).unwrap_or_default());
            let (limit, meaning) = match advice.recommended_limit {
                Some(limit) => (limit, "recommended limit"),
                None => (advice.highest_need_with_room(), "the limit must be at least this"),
            };
            chart.marks.push(Mark { x: limit.into(), y: None, label: format!("{limit}: {meaning}{of}") });
        }
        chart
    }
}

pub trait BudgetCurveWords28: Sized {
    fn numbered(&self) -> impl Iterator<Item = (f64, &AtLimit)>;
    fn table(&self) -> Table;
}

impl BudgetCurveWords28 for BudgetCurve {
    fn numbered(&self) -> impl Iterator<Item = (f64, &AtLimit)> {
        self.limits.iter().filter_map(|at| Some((f64::from(at.limit?), at)))
    }

    /// Neighbouring limits with the same figures share a row.
    fn table(&self) -> Table {
        let mut table = Table::new().text(["limit"]).numbers([
            "finish",
            "95% interval",
            "cost per finished",
            "tokens wasted",
        ]);
        let alike = |a: &AtLimit, b: &AtLimit| *b == AtLimit { limit: b.limit, ..a.clone() };
        let runs: Vec<&[AtLimit]> = self.limits.chunk_by(alike).collect();
        let reached = runs.iter().position(|run| run[0].finishing.low >= self.advice.target);
        for run in sample(runs.len(), MOST_ROWS, reached).into_iter().map(|index| runs[index]) {
            let [at, last] = [&run[0], &run[run.len() - 1]];
            let [from, to] = [at, last].map(|at| at.limit.map_or("none".into(), |limit| limit.to_string()));
            let unknown = if at.finishing.share > 0.0 { "unknown" } else { "-" };
            table.row([
                match last.limit {
                    _ if from == to => from,
                    None => format!("{from} or more"),
                    Some(_) => format!("{from} to {to}"),
                },
                percent(at.finishing.share),
                at.finishing.interval(),
                at.cost_per_finished_usd.map_or(unknown.into(), money),
                number(at.wasted_tokens_per_conversation),
            ]);
        }
        table
    }
}
