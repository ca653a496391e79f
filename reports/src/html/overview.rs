//! The sections of a page that set variants side by side.

use crate::words::*;
use std::collections::BTreeSet;

use super::Block;
use super::stacks::Stacks;
use crate::finding::cut_short;
use crate::format::{self, list, number};
use crate::plot::{Axis, Bar, Bars, Chart, Colour, Plot, Quantity};
use crate::{Basis, Cell, Metric, Origin, Outcome, Published, RunResult, Scope, Table, VariantResult, notes};

pub(super) fn variants(result: &RunResult) -> Vec<Block> {
    let mut table = Table::new().text(["variant", "outcome"]).numbers(Metric::MAIN.map(Metric::label));
    for variant in &result.variants {
        let origin = match variant.origin {
            Origin::Recorded => "recorded trace",
            Origin::Reconstructed => "reconstructed trace",
            Origin::Derived => "derived trace",
        };
        let figures = Metric::MAIN.map(|metric| figure(variant, metric));
        table.row(
            [Cell::noted(&variant.name, &variant.description), Cell::noted(notes::outcomes(variant), origin)]
                .into_iter()
                .chain(figures),
        );
    }
    vec![
        Block::Table(table),
        Block::Note(notes::means(result).into()),
        Block::Plots(Metric::MAIN.into_iter().filter_map(|metric| side_by_side(result, metric)).collect()),
        Block::Fold {
            summary: "Percentiles".into(),
            open: false,
            blocks: vec![Block::Table(percentiles(result))],
        },
    ]
}

/// A mean over its basis.
fn figure(variant: &VariantResult, metric: Metric) -> Cell {
    match variant.mean(metric) {
        _ if variant.conversations == 0 => Cell::default(),
        None => Cell::noted(metric.format(None), "no price"),
        mean => Cell::noted(metric.format(mean), variant.per_conversation.get(metric).basis()),
    }
}

fn bases(result: &RunResult, metric: Metric) -> String {
    let bases: BTreeSet<_> =
        result.ran().map(|variant| variant.per_conversation.get(metric).basis()).collect();
    list(bases.iter().map(ToString::to_string), 3)
}

/// `None` where there is nothing to compare.
fn side_by_side(result: &RunResult, metric: Metric) -> Option<Plot> {
    let bar = |variant: &VariantResult| {
        let mean = variant.mean(metric);
        Bar::stacked(
            &variant.name,
            mean.map(|mean| (usize::from(cut_short(variant)), mean)),
            metric.format(mean),
        )
    };
    let rows: Vec<Bar> = result.ran().map(bar).collect();
    let series =
        vec![(String::new(), Colour::BLUE), ("unfinished, in whole or in part".into(), Colour::GREY)];
    let worth_drawing = rows.len() > 1 && result.ran().any(|variant| variant.mean(metric) > Some(0.0));
    let chart = Chart::Bars(Bars::new(Axis::of(metric), series, rows));
    worth_drawing.then(|| {
        Plot::new(
            format::capitalised(metric.label()),
            format!("for a conversation; {}", bases(result, metric)),
            chart,
        )
    })
}

fn percentiles(result: &RunResult) -> Table {
    let mut table = Table::new().text(["figure"]).numbers(["mean", "p50", "p95", "p99", "max"]);
    for variant in result.ran().filter(|variant| variant.conversations > 1) {
        for metric in Metric::MAIN {
            let values = variant.per_conversation.get(metric);
            let [p50, p95, p99] = [50.0, 95.0, 99.0].map(|percent| values.percentile(percent));
            let figures =
                [values.mean(), p50, p95, p99, values.max()].map(|value| metric.format(value).into());
            let name = Cell::noted(metric.label(), format!("{}, {}", variant.name, values.basis()));
            table.row([name].into_iter().chain(figures));
        }
    }
    table
}

pub(super) fn sources(result: &RunResult) -> Vec<Block> {
    let stacks = Stacks::new(result.variants.iter().flat_map(VariantResult::trips), None);
    let series = stacks.series();
    if series.is_empty() {
        return Vec::new();
    }
    let mut table = Table::new().text(["variant"]).numbers(series.iter().map(|(name, _)| name));
    let mut rows = Vec::new();
    for variant in result.variants.iter().filter(|variant| !variant.records.is_empty()) {
        let mut means = stacks.tokens(variant.trips());
        means.iter_mut().for_each(|tokens| *tokens /= variant.records.len() as f64);
        table.row([variant.name.clone()].into_iter().chain(means.iter().copied().map(number)));
        let total = number(means.iter().sum()) + unfinished(variant);
        rows.push(Bar::stacked(&variant.name, means.into_iter().enumerate(), total));
    }
    let bars = Bars::new(Axis::new("input tokens a conversation", Quantity::Count), series, rows);
    let (bars, table) = if bars.rows.len() == 1 { (unstacked(bars), Table::new()) } else { (bars, table) };
    vec![
        Block::Plots(vec![Plot::new("Input tokens by source", sources_note(result), Chart::Bars(bars))]),
        Block::Fold { summary: "As a table".into(), open: false, blocks: vec![Block::Table(table)] },
    ]
}

fn unfinished(variant: &VariantResult) -> &'static str {
    match (cut_short(variant), variant.outcomes.get(Outcome::Completed)) {
        (false, _) => "",
        (true, 0) => ", unfinished",
        (true, _) => ", some unfinished",
    }
}

/// A lone stacked bar reads better as a bar for each part, largest first.
fn unstacked(Bars { axis, series, rows, .. }: Bars) -> Bars {
    let mut parts: Vec<(usize, f64)> =
        rows[0].spans.iter().map(|span| (span.series, span.to - span.from)).collect();
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    let total: f64 = parts.iter().map(|part| part.1).sum();
    let bar = |(index, tokens): (usize, f64)| {
        let text = format!("{} ({})", number(tokens), format::percent(tokens / total));
        Bar::stacked(&series[index].0, [(index, tokens)], text)
    };
    let rows = parts.into_iter().map(bar).collect();
    Bars::new(axis, series.into_iter().map(|(_, colour)| (String::new(), colour)).collect(), rows)
}

fn sources_note(result: &RunResult) -> String {
    let copies = result.ran().any(|variant| variant.conversations > variant.records.len() as u64);
    let bases = match bases(result, Metric::InputTokens).as_str() {
        "recounted" => "Recounted.".into(),
        totals => format!("Totals are {totals}; their split is recounted."),
    };
    format!(
        "All trips of a conversation{}. {bases}",
        if copies { ", with each trace counted once" } else { "" }
    )
}

pub(super) fn budgets(result: &RunResult) -> Vec<Block> {
    let budgets =
        || result.variants.iter().filter_map(|variant| Some((variant, variant.tightest_budget()?.1)));
    let limited = || budgets().filter(|(_, budget)| budget.limit.is_some());
    let rows: Vec<Bar> = limited()
        .map(|(variant, budget)| {
            let (used, memory) = (f64::from(budget.used), f64::from(budget.memory_calls));
            let bar = Bar::stacked(&variant.name, [(0, used - memory), (1, memory)], budget.margin());
            Bar { marker: budget.limit.map(f64::from), ..bar }
        })
        .collect();
    let units: BTreeSet<String> = limited().map(|(_, budget)| format!("{}s", budget.unit())).collect();
    let axis = Axis::new(format!("{} in one user turn", list(units, 2)), Quantity::Count);
    let series = vec![("used".into(), Colour::BLUE), ("used on memory".into(), Colour::PINK)];
    let plot = (!rows.is_empty()).then(|| {
        let chart = Chart::Bars(Bars { marker_name: "limit".into(), ..Bars::new(axis, series, rows) });
        Plot::new(
            "Budget used",
            "Headroom is how far the limit could fall before a conversation is cut.",
            chart,
        )
    });
    vec![Block::Plots(plot.into_iter().collect()), Block::Terms(notes::budgets(result))]
}

pub(super) fn peaks(result: &RunResult) -> Vec<Block> {
    let heap = |variant: &VariantResult| {
        variant.records.iter().flat_map(notes::programs_of).map(|program| program.peak_heap_bytes).max()
    };
    let mut table = Table::new()
        .text(["variant"])
        .numbers(["peak context", "cache reads", "cache writes"])
        .numbers(result.ran().find_map(heap).map(|_| "peak program heap"));
    for variant in result.ran() {
        let context = &variant.per_conversation.get(Metric::PeakContextTokens);
        let basis = if variant.origin == Origin::Derived { Basis::Modelled } else { Basis::Recounted };
        table.row([
            Cell::from(&variant.name),
            Cell::noted(Metric::PeakContextTokens.format(context.max()), context.basis()),
            figure(variant, Metric::CacheReadTokens),
            figure(variant, Metric::CacheWriteTokens),
            heap(variant).map_or(Cell::default(), |bytes| Cell::noted(format::bytes(bytes), basis)),
        ]);
    }
    let key = "In tokens. Peak context is the largest trip's input and output; cache figures are for a conversation.";
    let key = Block::Note(if table.is_empty() { "" } else { key }.into());
    vec![Block::Table(table), key, Block::Terms(notes::programs(result))]
}

pub(super) fn published(result: &RunResult) -> Vec<Block> {
    let metrics = Published::metrics(result);
    let mut table = Table::new().text(["variant"]).numbers(metrics.iter().map(|metric| metric.label()));
    for (variant, row) in Published::rows(result) {
        let cell = |&metric: &Metric| {
            let Some(theirs) = row.figure(metric) else { return Cell::default() };
            let published = format!("published {}", metric.format(Some(theirs)));
            match row.ours(variant, metric) {
                None => Cell::noted("not run", published),
                Some(ours) => Cell::noted(
                    metric.format(Some(ours)),
                    format!("{published}, {}", format::change(theirs, ours)),
                ),
            }
        };
        let scope = if row.scope == Scope::LastTrip { "tokens of the last trip" } else { "" };
        table.row([Cell::noted(row.label(variant), scope)].into_iter().chain(metrics.iter().map(cell)));
    }
    vec![Block::Table(table), Block::Terms(notes::published(result, true))]
}
