//! The document of `calibrate`.

use toolfare_results::benchmark::{Figures, Load};
use toolfare_results::calibration::{Calibration, Fitted};
use toolfare_results::server::StepTimes;

use super::plot::{Axis, Colour, Line, Lines, Plot, Quantity};
use super::table::Builder;
use super::{Block, Document, Table, fold, plots, section, sentences, when};
use crate::format::{capitalised, change, counted, number, percent, seconds};

/// As many as there are colours.
const MOST_SHAPES_DRAWN: usize = 8;
const THROUGHPUT: usize = 3;

pub fn calibration(calibration: &Calibration) -> Document {
    let figures = || Figures::LABELS.into_iter().enumerate();
    let errors = Table::of(figures().filter_map(|(at, label)| Some((label, calibration.error(at)?))))
        .text("error", |(label, _)| *label)
        .number("median", |(_, (median, _))| percent(*median))
        .number("worst", |(_, (_, worst))| percent(*worst))
        .noted("Modelled against recorded, on the runs that were fitted. Other loads and lengths will be further off.");
    let runs = with_load(Table::of(&calibration.runs), |it| &it.run.load)
        .numbers(figures().map(|(at, label)| (label, at)), |it, &at| {
            let shown = |measured| if at == THROUGHPUT { number(measured) } else { seconds(measured / 1e3) };
            it.run.beside(&it.fitted)[at]
                .map(|(measured, fitted)| super::Cell::noted(shown(measured), change(measured, fitted)))
        })
        .name("from", |it| it.run.source.clone())
        .noted("Recorded means, each with how far the fit is from it. Throughput is in requests a second.");
    let terms = Table::of(StepTimes::NAMES.into_iter().zip(calibration.server.ms.all()))
        .text("term", |(name, _)| *name)
        .number("milliseconds", |(_, ms)| format!("{ms:?}"))
        .noted("The server's file explains each. Basis: modelled.");
    let drawn = plots(figures().map(|(at, _)| against_load(&calibration.runs, at)));
    let blocks = vec![
        section("Predicted", [predictions(calibration).answer()]),
        section(
            "Measured against fitted",
            [errors.answer_if(calibration.rows.is_empty()), drawn, fold("Every run", [runs])],
        ),
        fold("The time of a step", [terms]),
    ];
    Document {
        title: "A batching server".into(),
        finding: finding(calibration),
        warnings: calibration.warnings.clone(),
        blocks,
        footer: format!("Made with toolfare {}.", env!("CARGO_PKG_VERSION")),
        ..Document::default()
    }
}

fn finding(calibration: &Calibration) -> String {
    let Calibration { server, runs, .. } = calibration;
    let fit = calibration.error(2).map(|(median, _)| {
        format!(
            "Fitted to {}, which it misses by {} end to end at the median.",
            counted(runs.len() as f64, "run"),
            percent(median)
        )
    });
    let running =
        server.max_running.map(|most| format!(" It runs {} at once.", counted(most.into(), "request")));
    let memory =
        server.kv_tokens.map(|tokens| format!(" Its KV memory holds {}.", counted(tokens as f64, "token")));
    let speed = format!(
        "Alone on a replica, a request of 1,000 tokens is read in {} and answered at {} tokens a second (modelled).{}{}",
        seconds(server.ms.reading(0.0, 1000.0) + server.ms.prompt_step / 1e3),
        number(1.0 / server.ms.writing(1.0, 1000.0)),
        running.unwrap_or_default(),
        memory.unwrap_or_default(),
    );
    sentences([fit, Some(speed)])
}

fn with_load<'a, T>(table: Builder<T>, load: impl Fn(&T) -> &'a Load) -> Builder<T> {
    table.text("tokens", |it| shape(load(it))).text("load", |it| {
        let load = load(it);
        let clients = || counted(load.concurrency.unwrap_or_default().into(), "client");
        let sent = load.rate.map_or_else(clients, |rate| format!("{}/s", number(rate)));
        sent + &when(load.replicas() > 1, format!(" on {}", load.replicas()))
    })
}

fn shape(load: &Load) -> String {
    format!("{:.0}x{:.0}", load.input_tokens, load.output_tokens)
}

fn predictions(calibration: &Calibration) -> Block {
    let time = |ms: Option<f64>| ms.map(|ms| seconds(ms / 1e3));
    with_load(Table::of(&calibration.rows), |it| &it.load)
        .number("first token", |it| time(it.ttft_ms))
        .number("each later", |it| time(it.tpot_ms))
        .number("end to end", |it| time(it.e2e_ms))
        .number("its p95", |it| time(it.e2e_p95_ms))
        .number("requests/s", |it| it.throughput_rps.map(number))
        .text("runs", |it| when(it.beyond_measured, "beyond them"))
        .noted("Times are means. Basis: modelled.")
}

/// A colour for each of the shapes that have most runs.
fn against_load(runs: &[Fitted], figure: usize) -> Option<Plot> {
    let mut shapes: Vec<Vec<&Fitted>> = Vec::new();
    for it in runs {
        match shapes.iter_mut().find(|known| known[0].run.load.has_shape_of(&it.run.load)) {
            Some(known) => known.push(it),
            None => shapes.push(vec![it]),
        }
    }
    shapes.sort_by_key(|runs| std::cmp::Reverse(runs.len()));
    let axis = |label| Axis { logarithmic: true, ..Axis::new(label, Quantity::Number) };
    let y = axis(if figure == THROUGHPUT { "requests a second" } else { "milliseconds" });
    let mut chart = Lines::new(axis("requests under way on a replica"), y, []);
    for (index, runs) in shapes.iter_mut().take(MOST_SHAPES_DRAWN).enumerate() {
        runs.sort_by(|a, b| a.run.under_way().total_cmp(&b.run.under_way()));
        let line = |name: &str, side: fn((f64, f64)) -> f64| {
            let point = |it: &&Fitted| (it.run.under_way(), it.run.beside(&it.fitted)[figure].map(side));
            Line::new(name, Colour::nth(index), runs.iter().map(point))
        };
        chart.lines.push(line(&shape(&runs[0].run.load), |(_, fitted)| fitted));
        chart.dots.push(line("", |(measured, _)| measured));
    }
    chart.plot(capitalised(Figures::LABELS[figure]), "dots recorded, lines modelled; by tokens in and out")
}
