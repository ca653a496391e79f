//! The document of the gate and of `compare`.

use toolfare_results::Dimension;
use toolfare_results::gate::Measure;

use super::plot::{Axis, Bar, Bars, Chart, Colour, Plot};
use super::remarks::{BLIND, gist};
use super::{Block, Document, Table, Terms, section, when};
use crate::analysis::gate::{Compared, Comparison, Explanation, Row};
use crate::format::{self, Formatted, capitalised, counted, list, money_first};

/// Beyond this many causes of one difference, the rest share a row.
const CAUSES_SHOWN: usize = 8;
const CAUSES_IN_ANSWER: usize = 3;
const CONVERSATIONS_SHOWN: usize = 20;
const ADVICE: &str =
    "If the change is meant, run with --baseline FILE --update-baseline, and commit the file.";

pub fn comparison(comparison: &Comparison) -> Document {
    let mut variants = Vec::from_iter(&comparison.variants);
    variants.sort_by_key(|variant| (variant.passed(), variant.is_as_before()));
    let can_accept = !comparison.passed && comparison.has_baseline && !variants.iter().any(|it| it.is_broken);
    let advice = Block::Note(when(can_accept, ADVICE));
    let mut blocks = vec![Block::Gist(answer(comparison, &variants))];
    blocks.extend(comparison.notes.iter().cloned().map(Block::Note).chain([advice.answer()]));
    blocks.extend(variants.iter().map(|variant| {
        let (heading, blocks) =
            (format!("Variant {} {}", variant.name, outcome(variant.passed())), detail(comparison, variant));
        match variants.len() {
            1 => section("Figures", blocks),
            _ if variant.passed() => Block::Fold { summary: heading, open: !variant.is_as_before(), blocks },
            _ => section(heading, blocks),
        }
    }));
    Document {
        title: format!("{} {}", comparison.name, outcome(comparison.passed)),
        subtitle: if comparison.has_baseline { "Compared with its baseline" } else { "Held to its limits" }
            .into(),
        finding: comparison.finding.clone(),
        blocks,
        footer: format!("Figures are for one conversation. {BLIND}"),
        ..Document::default()
    }
}

/// The finding and whatever else broke, to stand beside a run's own document.
pub fn verdict(comparison: &Comparison) -> Document {
    let remarks = remarks(comparison, None);
    let blocks = vec![gist(&remarks), Block::Terms(remarks)];
    Document { finding: comparison.finding.clone(), blocks, ..Document::default() }
}

fn outcome(passed: bool) -> &'static str {
    if passed { "passed" } else { "failed" }
}

/// Those of all variants, less what the finding says and the limits that the table of `tabled` shows to fail.
fn remarks(comparison: &Comparison, tabled: Option<&str>) -> Terms {
    let finding = comparison.finding.to_lowercase();
    let mut variants = Vec::from_iter(&comparison.variants);
    variants.sort_by_key(|variant| variant.passed());
    let of_variant = |variant: &Compared| {
        let is_tabled = |text: &str| {
            tabled == Some(&variant.name) && variant.broken().any(|it| it.text == text && it.value.is_some())
        };
        let is_said = |text: &str| is_tabled(text) || finding.contains(&text.to_lowercase());
        let name = when(comparison.variants.len() > 1, &variant.name);
        let news = variant.remarks().filter(|(_, text)| !is_said(text));
        Vec::from_iter(news.map(|(verdict, text)| (name.clone(), format!("{verdict}: {text}"))))
    };
    variants.into_iter().flat_map(of_variant).collect()
}

/// The worst variant's figures that changed or have a limit, and the largest causes.
fn answer(comparison: &Comparison, variants: &[&Compared]) -> Vec<Block> {
    let Some((worst, others)) = variants.split_first() else { return Vec::new() };
    let is_notable = |row: &&Row| {
        let is_main = matches!(row.figure.measure, Measure::COST | Measure::STEADY_COST | Measure::INPUT);
        is_main || row.base != row.new || worst.checks.iter().any(|check| check.judged == row.figure)
    };
    let heading = if others.is_empty() { "figure" } else { &worst.name };
    let mut blocks = vec![figures(comparison, worst, heading, worst.figures.iter().filter(is_notable))];
    if let Some(explanation) = worst.explanations.first() {
        let causes = explanation.rows_within(CAUSES_IN_ANSWER).into_iter().map(|row| (row.shown, row.text));
        blocks.extend([Block::Text(explanation.title()), Block::Terms(causes.collect())]);
    }
    let state = |it: &&Compared| {
        format!("{} {}", it.name, if it.is_as_before() { "is unchanged" } else { outcome(it.passed()) })
    };
    let others = when(!others.is_empty(), format!("Other variants: {}.", list(others.iter().map(state), 4)));
    let notes = Vec::from_iter(comparison.notes.iter().map(|note| (String::new(), note.clone())));
    blocks.extend([gist(&remarks(comparison, Some(&worst.name))), Block::Text(others), gist(&notes)]);
    blocks
}

fn detail(comparison: &Comparison, variant: &Compared) -> Vec<Block> {
    let is_plotted = |row: &&Row| {
        let is_main =
            matches!(row.figure.measure.as_billed(), Measure::INPUT | Measure::COST | Measure::SECONDS);
        row.new.is_some() && (is_main || variant.checks.iter().any(|check| check.judged == row.figure))
    };
    let plotted =
        money_first(variant.figures.iter().filter(is_plotted), |row| row.figure.measure.dimension());
    let mut blocks =
        Vec::from_iter(variant.remarks().map(|(verdict, it)| Block::Warning(format!("{verdict}: {it}"))));
    blocks.push(figures(comparison, variant, "figure", &variant.figures));
    blocks.push(Block::Plots(plotted.into_iter().map(|row| before_and_after(variant, row)).collect()));
    blocks.extend(variant.explanations.iter().flat_map(causes));
    blocks.push(conversations(variant));
    blocks
}

fn figures<'a>(
    comparison: &Comparison,
    variant: &Compared,
    heading: &str,
    rows: impl IntoIterator<Item = &'a Row>,
) -> Block {
    let limits = |row: &&Row| {
        let checks = variant.checks.iter().filter(|check| check.judged == row.figure);
        let verdicts = checks.map(|it| format!("{} {}", it.bound, if it.passed { "held" } else { "FAILED" }));
        Vec::from_iter(verdicts).join(", ")
    };
    Table::of(money_first(rows, |row| row.figure.measure.dimension()))
        .text(heading, |row| row.figure.label())
        .number("baseline", |row| when(comparison.has_baseline, row.figure.measure.format(row.base)))
        .number("now", |row| row.figure.measure.format(row.new))
        .number("change", |row| Some(format::change(row.base?, row.new?)))
        .basis(|row| row.basis())
        .text("limit", limits)
        .block()
}

fn before_and_after(variant: &Compared, row: &Row) -> Plot {
    let measure = row.figure.measure;
    let check =
        variant.checks.iter().filter(|check| check.judged == row.figure).min_by_key(|check| check.passed);
    let bar = |label, series, value: Option<f64>| {
        Some(Bar::stacked(label, [(series, value?)], measure.format(value)))
    };
    let now = bar("now", 1, row.new).map(|bar| Bar { marker: check.and_then(|check| check.allowed), ..bar });
    let colour = if check.is_some_and(|check| !check.passed) { Colour::RED } else { Colour::BLUE };
    let bars = Bars {
        axis: Axis::of(measure),
        series: vec![(String::new(), Colour::GREY), (String::new(), colour)],
        rows: bar("baseline", 0, row.base).into_iter().chain(now).collect(),
        marker_name: "limit".into(),
    };
    Plot::new(capitalised(&row.figure.label()), row.basis(), Chart::Bars(bars))
}

fn causes(explanation: &Explanation) -> [Block; 2] {
    let (measure, rows) = (explanation.figure.measure, explanation.rows());
    let bar = |row: &Share| {
        let is_better = (row.amount < 0.0) != measure.lower_is_worse();
        Bar::stacked(&row.text, [(usize::from(is_better), row.amount)], &row.shown)
    };
    let series = vec![("worse".into(), Colour::RED), ("better".into(), Colour::BLUE)];
    let chart = Chart::Bars(Bars::new(Axis::of(measure), series, rows.iter().map(bar).collect()));
    let plot = Plot::new(explanation.title(), "Its causes, which add up to the difference", chart);
    let table = Table::of(rows)
        .text(&explanation.title(), |it| it.text.clone())
        .number("share", |it| it.shown.clone());
    [Block::Plots(vec![plot]), Block::Undrawn(vec![table.block()])]
}

fn conversations(variant: &Compared) -> Block {
    let table = Table::of(variant.conversations.iter().take(CONVERSATIONS_SHOWN))
        .name("conversation", |it| it.name.clone())
        .numbers([("cost before", 0), ("cost now", 1)], |it, &side| {
            Dimension::Dollars.format(it.cost_usd[side])
        })
        .numbers([("input tokens before", 0), ("input tokens now", 1)], |it, &side| {
            Dimension::Tokens.format(it.input_tokens[side])
        });
    let count = variant.conversations.len();
    let shown = when(count > CONVERSATIONS_SHOWN, format!(": the first {CONVERSATIONS_SHOWN}"));
    let summary = format!("{} changed{shown}", counted(count as f64, "conversation"));
    Block::Fold { summary, open: count <= 5, blocks: vec![table.block()] }
}

impl Row {
    pub(crate) fn basis(&self) -> String {
        let basis =
            if self.figure.measure.is_wall_clock() { "wall clock".into() } else { self.basis.to_string() };
        when(self.base.or(self.new).is_some(), basis)
    }
}

impl Compared {
    /// The faults, the broken limits, and any limit that only chance or a new price list kept whole.
    fn remarks(&self) -> impl Iterator<Item = (&str, &String)> {
        let is_shown =
            |figure, value| self.figures.iter().any(|row| row.figure == figure && row.new == value);
        let is_past =
            |value: Option<f64>, allowed: Option<f64>, lower| value != allowed && (value < allowed) == lower;
        let notable = self.checks.iter().filter(move |it| {
            !it.passed
                || !is_shown(it.judged, it.value)
                || is_past(it.value, it.allowed, it.figure.measure.lower_is_worse())
        });
        let faults = self.faults.iter().map(|fault| ("Never passes", fault));
        faults.chain(notable.map(|it| (if it.passed { "Held" } else { "Failed" }, &it.text)))
    }

    fn is_as_before(&self) -> bool {
        self.passed() && self.explanations.is_empty() && self.is_unchanged
    }
}

/// One cause's part of a difference.
pub(crate) struct Share {
    pub text: String,
    amount: f64,
    /// The amount, with its sign and unit.
    pub shown: String,
}

impl Explanation {
    pub(crate) fn title(&self) -> String {
        format!(
            "{}: {}",
            capitalised(&self.figure.label()),
            self.figure.measure.format_signed(self.difference)
        )
    }

    /// They add up to the difference. The price list and the estimator come last.
    pub(crate) fn rows(&self) -> Vec<Share> {
        self.rows_within(CAUSES_SHOWN)
    }

    fn rows_within(&self, most: usize) -> Vec<Share> {
        let share = |text, amount| Share { text, amount, shown: self.figure.measure.format_signed(amount) };
        let (outside, mut own): (Vec<_>, Vec<_>) =
            self.causes.iter().partition(|cause| cause.outside_the_agent);
        let rest = (own.len() > most).then(|| own.split_off(most - 1));
        let rest = rest
            .map(|it| share(counted(it.len() as f64, "smaller cause"), it.iter().map(|it| it.amount).sum()));
        let [own, outside] =
            [own, outside].map(|it| it.into_iter().map(|it| share(it.text.clone(), it.amount)));
        own.chain(rest).chain(outside).collect()
    }
}
