//! A result as plain text.

use crate::{Metric, RunResult, Table};

pub fn render(result: &RunResult) -> String {
    let mut table = Table::new().text(["variant"]).numbers(Metric::MAIN.map(Metric::label));
    for variant in &result.variants {
        let figures = Metric::MAIN.map(|metric| metric.format(variant.mean(metric)));
        table.row([variant.name.clone()].into_iter().chain(figures));
    }
    table.to_string()
}
