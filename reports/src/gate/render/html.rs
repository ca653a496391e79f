//! A comparison as a page, with plots of before and after.

use super::{Compared, Comparison, Explanation, Row};
use crate::Table;
use crate::format::{capitalised, counted};
use crate::gate::Measure;
use crate::html::{Block, Page, section};
use crate::plot::{Bar, Bars, Chart, Colour, Plot};
use crate::words::*;

const CONVERSATIONS_SHOWN: usize = 20;

pub(super) fn page(comparison: &Comparison) -> Page {
    let mut blocks: Vec<Block> = comparison.remarks().map(|remark| Block::Note(remark.into())).collect();
    let mut variants = Vec::from_iter(&comparison.variants);
    variants.sort_by_key(|variant| (variant.passed(), variant.is_unchanged()));
    for variant in variants {
        let verdict = if variant.passed() { "passed" } else { "failed" };
        let heading = match comparison.variants.len() {
            1 => "Figures".into(),
            _ => format!("Variant {} {verdict}", variant.name),
        };
        blocks.extend(section(&heading, variant_blocks(comparison, variant)));
    }
    Page {
        title: comparison.name.clone(),
        subtitle: if comparison.has_baseline { "Compared with its baseline" } else { "Held to its limits" }.into(),
        finding: comparison.finding.clone(),
        blocks,
        footer: "Figures are for one conversation. Replay cannot tell whether the model would choose differently after a change.".into(),
    }
}

fn variant_blocks(comparison: &Comparison, variant: &Compared) -> Vec<Block> {
    let mut blocks: Vec<Block> = variant.remarks().map(Block::Warning).collect();
    blocks.push(Block::Table(comparison.figure_table(variant)));
    let is_plotted = |row: &&Row| {
        let is_limited = variant.checks.iter().any(|check| check.figure == row.figure);
        row.new.is_some()
            && (is_limited || matches!(row.figure.measure, Measure::INPUT | Measure::COST | Measure::SECONDS))
    };
    blocks.push(Block::Plots(
        variant.figures.iter().filter(is_plotted).map(|row| before_and_after(variant, row)).collect(),
    ));
    blocks.extend(variant.explanations.iter().map(|explanation| Block::Plots(vec![causes(explanation)])));
    blocks.push(conversations(variant));
    blocks
}

fn before_and_after(variant: &Compared, row: &Row) -> Plot {
    let measure = row.figure.measure;
    let check =
        variant.checks.iter().filter(|check| check.figure == row.figure).min_by_key(|check| check.passed);
    let bar = |label, series, value: Option<f64>| {
        Some(Bar::stacked(label, [(series, value?)], measure.format(value)))
    };
    let now = bar("now", 1, row.new).map(|bar| Bar { marker: check.and_then(|check| check.allowed), ..bar });
    let colour = if check.is_some_and(|check| !check.passed) { Colour::RED } else { Colour::BLUE };
    let bars = Bars {
        axis: measure.axis(),
        series: vec![(String::new(), Colour::GREY), (String::new(), colour)],
        rows: bar("baseline", 0, row.base).into_iter().chain(now).collect(),
        marker_name: "limit".into(),
    };
    Plot::new(capitalised(&row.figure.label()), row.basis(), Chart::Bars(bars))
}

fn causes(explanation: &Explanation) -> Plot {
    let measure = explanation.figure.measure;
    let bar = |(text, amount): (String, f64)| {
        let is_better = (amount < 0.0) != measure.lower_is_worse();
        Bar::stacked(text, [(usize::from(is_better), amount)], measure.format_signed(amount))
    };
    let bars = Bars {
        axis: measure.axis(),
        series: vec![("worse".into(), Colour::RED), ("better".into(), Colour::BLUE)],
        rows: explanation.rows().into_iter().map(bar).collect(),
        marker_name: String::new(),
    };
    Plot::new(explanation.title(), "Its causes, which add up to the difference", Chart::Bars(bars))
}

fn conversations(variant: &Compared) -> Block {
    let mut table = Table::new().text(["conversation"]).numbers([
        "tokens in before",
        "tokens in now",
        "cost before",
        "cost now",
    ]);
    for changed in variant.conversations.iter().take(CONVERSATIONS_SHOWN) {
        let (tokens, costs) = (
            changed.input_tokens.map(|it| Measure::INPUT.format(it)),
            changed.cost_usd.map(|it| Measure::COST.format(it)),
        );
        table.row([changed.name.clone()].into_iter().chain(tokens).chain(costs));
    }
    let count = variant.conversations.len();
    let shown = if count > CONVERSATIONS_SHOWN {
        format!(": the first {CONVERSATIONS_SHOWN}")
    } else {
        String::new()
    };
    let summary = format!("{} changed{shown}", counted(count as f64, "conversation"));
    Block::Fold { summary, open: count <= 5, blocks: vec![Block::Table(table)] }
}
