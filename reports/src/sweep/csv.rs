//! A sweep as one row for each point and variant.

use crate::words::*;
use serde_json::{Value, json};

use super::curves::Figure;
use super::{BUDGET_KEY, CODE_MODE_KEY, Cache, Measured, Point, SweepResult};
use crate::{Metric, Outcome, spreadsheet};

type Row = Vec<(String, Value)>;

pub trait SweepResultWords26: Sized {
    fn to_csv(&self) -> String;
    fn row(&self, index: usize, variant: usize, has_range: bool) -> Row;
    fn classic_of(&self, index: usize) -> Option<&Point>;
}

impl SweepResultWords26 for SweepResult {
    /// An unknown figure is an empty cell.
    fn to_csv(&self) -> String {
        let has_range = self.measured().any(|point| point.result.range.is_some());
        let places = (0..self.points.len())
            .flat_map(|point| (0..self.points[0].variants.len()).map(move |at| (point, at)));
        let rows: Vec<Row> = places.map(|(point, variant)| self.row(point, variant, has_range)).collect();
        let headings = rows[0].iter().map(|(heading, _)| json!(heading)).collect();
        spreadsheet::csv(
            [headings]
                .into_iter()
                .chain(rows.iter().map(|row| row.iter().map(|(_, cell)| cell.clone()).collect())),
        )
    }

    fn row(&self, index: usize, variant: usize, has_range: bool) -> Row {
        let (point, measured) = (&self.points[index], &self.points[index].variants[variant]);
        let result = &measured.result;
        let mut row: Row =
            self.keys.iter().map(|key| (key.key.clone(), json!(point.set.get(&key.key)))).collect();
        let stops: Vec<&str> = measured.stops.iter().map(|stop| stop.label()).collect();
        let mut add = |heading: &str, cell: Value| row.push((heading.to_owned(), cell));
        add("variant", json!(result.name));
        add("conversations", json!(result.conversations));
        add("completed", json!(result.outcomes.get(Outcome::Completed)));
        add("budget_exhausted", json!(result.outcomes.get(Outcome::BudgetExhausted)));
        add("failed", json!(result.outcomes.get(Outcome::Failed)));
        add("stops", json!(stops.join("; ")));
        for metric in Metric::MAIN {
            add(metric.key(), json!(result.mean(metric)));
            add(&format!("{}_basis", metric.key()), json!(result.per_conversation.get(metric).basis()));
        }
        for figure in Figure::MAIN.into_iter().filter(|_| has_range) {
            add(&format!("{}_best", figure.0.key()), json!(figure.of(measured).map(|it| it.best)));
            add(&format!("{}_worst", figure.0.key()), json!(figure.of(measured).map(|it| it.worst)));
        }
        if self.keys.iter().any(|key| key.key == CODE_MODE_KEY) {
            let cost = |cache| json!(Figure(Metric::CostUsd, Some(cache)).of(measured).map(|it| it.expected));
            add("cost_usd_cache_on", cost(Cache::On));
            add("cost_usd_cache_off", cost(Cache::Off));
            let classic = self.classic_of(index).map(|point| &point.variants[variant]);
            add(
                "share_of_classic_input",
                json!(classic.and_then(|classic| measured.input_share_of(classic)).map(|it| it.expected)),
            );
        }
        if self.keys.iter().any(|key| key.key == BUDGET_KEY) {
            row.extend(budget_cells(measured));
        }
        row
    }

    /// The point that differs from this code-mode one only in being classic.
    fn classic_of(&self, index: usize) -> Option<&Point> {
        let key = self.keys.iter().position(|key| key.key == CODE_MODE_KEY)?;
        let [classic, code] =
            [false, true].map(|on| self.keys[key].values.iter().position(|value| *value == on));
        let stride = self.stride(key);
        let is_code = index / stride % self.keys[key].values.len() == code?;
        is_code.then(|| self.points.get(index + classic? * stride - code? * stride))?
    }
}

fn budget_cells(measured: &Measured) -> Row {
    let at = crate::analysis::budget::at_limit(None, &measured.result);
    let cells = [
        ("finishing", json!(at.finishing.share)),
        ("finishing_low", json!(at.finishing.low)),
        ("finishing_high", json!(at.finishing.high)),
        ("cost_per_finished_usd", json!(at.cost_per_finished_usd)),
        ("wasted_tokens_per_conversation", json!(at.wasted_tokens_per_conversation)),
    ];
    cells.map(|(heading, cell)| (heading.to_owned(), cell)).into()
}
