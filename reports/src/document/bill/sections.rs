//! The bill in full, as plots and tables.

use toolfare_results::inspection::Inspection;
use toolfare_results::spending::{CacheMisses, Dollars, Spending};
use toolfare_results::{Basis, Distribution, Metric};

use super::{at_least, cause_name, context, dates, total};
use crate::analysis::bill::{Band, DAYS_A_MONTH, Days, Step, bands, dearest_tenth};
use crate::document::plot::{Axis, Bar, Chart, Colour, Columns, Plot, Quantity};
use crate::document::{AS_A_TABLE, Block, Headline, Table, fold, more, plots, section, sentences, when};
use crate::format::{counted, fixed, money, number, percent};

const MOST_BARS: usize = 8;
const MOST_SOURCE_BARS: usize = 12;
const MOST_ROWS: usize = 100;
const MOST_RESULTS: usize = 10;

pub(in crate::document) fn headline(Inspection { spend, cache_misses, .. }: &Inspection) -> Block {
    let figure = |label: &str, value, note| Headline { label: label.into(), value, note };
    let period = spend.period.map(|period| format!(", {} (UTC)", dates(period))).unwrap_or_default();
    let (days, usd) = (Days::of(spend), |usd| at_least(spend.is_partial(), usd));
    let (month, how) = match &days {
        None => ("unknown".into(), "No call has a date.".into()),
        Some(days) => monthly(days, usd(days.scaled_to_a_month()), spend),
    };
    let last = days.as_ref().and_then(Days::last_month).map(|last| {
        figure(&format!("The last {DAYS_A_MONTH} days"), usd(last), "Recorded, up to the last call.".into())
    });
    let missed = cache_misses.iter().map(|it| it.usd).reduce(|a, b| a + b).map(|missed| {
        figure(
            "Cache misses",
            usd(missed),
            format!("Recounted: {} of the bill.", percent(missed / spend.usd)),
        )
    });
    let first = [figure("In all", total(spend), format!("Recorded{period}.")), figure("A month", month, how)];
    Block::Headlines(first.into_iter().chain(last).chain(missed).collect())
}

/// The figure, and how it was scaled.
fn monthly(days: &Days, scaled: String, spend: &Spending) -> (String, String) {
    let span = counted(days.span().into(), "day");
    if !days.are_enough_to_scale() {
        let how =
            format!("The calls span only {span}. {DAYS_A_MONTH} such days would cost {scaled} (modelled).");
        return ("too early to say".into(), how);
    }
    let mean = format!("Modelled: {DAYS_A_MONTH} times the daily mean of {span}");
    let busy = number(days.with_calls() as f64);
    let how = match days.with_calls() * 2 < days.span() as usize {
        true => format!("{mean}. Only {busy} of them had calls, so it is too low if logs are missing."),
        false => format!("{mean}, {busy} of them with calls."),
    };
    let undated = spend.by_day.0.get(Spending::UNDATED);
    (
        scaled,
        sentences([Some(how), undated.map(|&usd| format!("It leaves out {} with no date.", money(usd)))]),
    )
}

/// `conversations` is the table of the dearest.
pub(in crate::document) fn sections(inspection: &Inspection, conversations: Block) -> Vec<Block> {
    let spend = &inspection.spend;
    let splits = [
        ("model", &spend.by_model),
        ("project", &spend.by_project),
        ("agent", &spend.by_agent),
        ("kind of token", &spend.by_kind),
    ];
    let bars = splits.map(|(by, it)| split_plot(by, it, spend.usd, Basis::Recorded, MOST_BARS));
    let tables = splits.map(|(by, it)| split_table(by, it.largest_first(), spend.usd, Basis::Recorded));
    let (sources, basis) = (&spend.by_source, Spending::SOURCE_BASIS);
    let carried = "A source's dollars are what it cost over all the trips that carried it, at the cache rate \
                   that each trip paid.";
    let by_source = [
        Block::Text(carried.into()),
        plots([split_plot("source", sources, spend.usd, basis, MOST_SOURCE_BARS)]),
        table_of(sources.0.len(), split_table("source", sources.largest_first(), spend.usd, basis)),
    ];
    vec![
        section("Spend over time", over_time(spend).into_iter().flatten()),
        section("Where the money goes", by_source),
        section("By model, project, agent and kind of token", [plots(bars), fold("As tables", tables)]),
        section("Cache misses", misses(&inspection.cache_misses, spend.usd)),
        section("The spread over conversations", spread(&spend.per_conversation)),
        section("The dearest conversations", [conversations]),
        section("The dearest results", [results(spend)]),
        section("Context, trip by trip", context::plots(inspection)),
    ]
}

/// One row has no plot to stand behind.
fn table_of(rows: usize, table: Block) -> Block {
    if rows > 1 { fold(AS_A_TABLE, [table]) } else { table }
}

fn over_time(spend: &Spending) -> Option<[Block; 2]> {
    let (step, sums) = Days::of(spend)?.over_time();
    let (unit, format) = match step {
        Step::Day => ("day", "%F"),
        Step::Week => ("week from Monday", "%F"),
        Step::Month => ("month", "%Y-%m"),
        Step::Year => ("year", "%Y"),
    };
    let (names, values): (Vec<_>, Vec<_>) =
        sums.iter().map(|(start, usd)| (start.strftime(format).to_string(), *usd)).unzip();
    let rows = names.iter().map(String::as_str).zip(values.iter().copied()).filter(|(_, usd)| *usd > 0.0);
    let undated = spend.by_day.0.get(Spending::UNDATED).map(|&usd| (Spending::UNDATED, usd));
    let table = split_table(unit, rows.chain(undated).collect(), spend.usd, Basis::Recorded);
    let x = Axis::new(format!("{unit} (UTC)"), Quantity::Categories(names));
    let chart = Chart::Columns(Columns { x, y: Axis::of(Metric::CostUsd), values });
    let note = format!("recorded{}", when(step != Step::Day, "; the first and the last may be incomplete"));
    let plot = (sums.len() > 1).then(|| Plot::new(format!("Spend by {unit}"), note, chart));
    Some([plots([plot]), table_of(sums.len(), table)])
}

fn bar(name: &str, series: usize, usd: f64, of: f64) -> Bar {
    Bar::stacked(name, [(series, usd)], format!("{}, {}", money(usd), percent(usd / of)))
}

fn dollar_bars(title: impl Into<String>, basis: Basis, rows: impl IntoIterator<Item = Bar>) -> Plot {
    let series = [("", Colour::BLUE), ("", Colour::GREY)];
    Plot::new(title, basis, Chart::bars(Axis::of(Metric::CostUsd), &series, rows))
}

/// `None` where there is nothing to compare.
fn split_plot(by: &str, split: &Dollars, total: f64, basis: Basis, most: usize) -> Option<Plot> {
    let mut parts = split.largest_first();
    let rest = if parts.len() > most { parts.split_off(most - 1) } else { Vec::new() };
    let pooled = rest.iter().map(|(_, usd)| *usd).reduce(|a, b| a + b);
    let pooled = pooled.map(|usd| bar(&counted(rest.len() as f64, "other"), 1, usd, total));
    let rows = parts.iter().map(|&(name, usd)| bar(name, 0, usd, total)).chain(pooled);
    (parts.len() > 1).then(|| dollar_bars(format!("By {by}"), basis, rows))
}

fn split_table(by: &str, parts: Vec<(&str, f64)>, total: f64, basis: Basis) -> Block {
    Table::of(parts.iter().take(MOST_ROWS))
        .name(by, |(name, _)| *name)
        .number("cost", |(_, usd)| money(*usd))
        .number("share", |(_, usd)| percent(usd / total))
        .basis(|_| basis.to_string())
        .noted(more("The JSON", parts.len(), MOST_ROWS))
}

fn misses(misses: &[CacheMisses], total: f64) -> [Block; 3] {
    let what = "A miss costs what its tokens were billed, less what reading them from the cache would have.";
    let bars = misses.iter().map(|it| bar(cause_name(it.cause), 0, it.usd, total));
    let plot = (misses.len() > 1).then(|| dollar_bars("Cache misses by cause", Basis::Recounted, bars));
    let table = Table::of(misses)
        .text("cause", |it| cause_name(it.cause))
        .number("cost", |it| money(it.usd))
        .number("share of the bill", |it| percent(it.usd / total))
        .number("calls", |it| number(it.calls as f64))
        .number("tokens", |it| number(it.tokens as f64))
        .basis(|_| Basis::Recounted.to_string());
    [Block::Text(when(!misses.is_empty(), what)), plots([plot]), table_of(misses.len(), table.block())]
}

fn spread(costs: &Distribution) -> Vec<Block> {
    let figures = [50.0, 95.0, 100.0].map(|percent| costs.percentile(percent).map(money));
    let ([Some(median), Some(p95), Some(most)], 2..) = (figures, costs.count()) else { return Vec::new() };
    let typical = format!(
        "Half of the conversations cost at most {median}, 95% at most {p95}, and the dearest {most}."
    );
    let tenth = dearest_tenth(costs).map(|(count, share)| {
        let [count, all] = [count, costs.count()].map(|count| number(count as f64));
        format!("The dearest {count} of {all} cost {} of the bill.", percent(share))
    });
    let bands = bands(costs);
    let total = bands.iter().map(|band| band.usd).sum();
    let counts = bands.iter().map(|band| {
        Bar::stacked(band_name(band), [(0, band.conversations as f64)], number(band.conversations as f64))
    });
    let counts = Chart::bars(Axis::new("conversations", Quantity::Count), &[("", Colour::SKY)], counts);
    let sums = bands.iter().map(|band| bar(&band_name(band), 0, band.usd, total));
    let drawn = vec![
        Plot::new("Conversations, by what each cost", costs.basis(), counts),
        dollar_bars("What they cost together", costs.basis(), sums),
    ];
    let text = sentences([Some(typical), tenth, Some(format!("Basis: {}.", costs.basis()))]);
    vec![Block::Text(text), Block::Plots(if bands.len() > 1 { drawn } else { Vec::new() })]
}

fn band_name(band: &Band) -> String {
    let round =
        |usd: f64| format!("${}", fixed(usd, [3, 2, 0][usize::from(usd > 0.005) + usize::from(usd > 0.5)]));
    match band.from {
        0.0 => format!("under {}", round(0.001)),
        1000.0.. => format!("{} and more", round(band.from)),
        from => format!("{} to {}", round(from), round(from * 10.0)),
    }
}

fn results(spend: &Spending) -> Block {
    Table::of(spend.dearest_results.iter().take(MOST_RESULTS))
        .name("result of", |it| it.tool.clone())
        .name("conversation", |it| it.conversation.clone())
        .number("cost", |it| money(it.usd))
        .number("tokens", |it| number(it.tokens as f64))
        .number("from trip", |it| number(it.trip as f64))
        .number("trips carried", |it| number(it.trips_carried as f64))
        .basis(|_| Basis::Recounted.to_string())
        .noted("A result is paid for again on every trip, for as long as it stays in the history.")
}
