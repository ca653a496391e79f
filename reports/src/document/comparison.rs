//! The document of the gate and of `compare`.

use toolfare_results::Dimension::{Dollars, Tokens};
use toolfare_results::gate::Measure;

use super::plot::{Axis, Bar, Chart, Colour, Plot};
use super::remarks::{BLIND, gist};
use super::{Block, Document, Table, Terms, section, when};
use crate::analysis::gate::{Changed, Check, Compared, Comparison, Explanation, Row};
use crate::format::{self, Formatted, capitalised, cost_or_floor, counted, list, money_first};

/// Beyond this many causes of one difference, the rest share a row.
const CAUSES_SHOWN: usize = 8;
const CAUSES_IN_ANSWER: usize = 3;
/// The answer to a failure leaves out the figures past these, unless they have a limit.
const FIGURES_IN_FAILURE: usize = 4;
const NO_FIGURES: &str = "The run broke, so it has no figures to compare.";
const CONVERSATIONS_SHOWN: usize = 20;
const ADVICE: &str =
    "If the change is meant, run with --baseline FILE --update-baseline, and commit the file.";

pub fn comparison(comparison: &Comparison) -> Document {
    let mut variants = Vec::from_iter(&comparison.variants);
    variants.sort_by_key(|variant| (variant.passed(), variant.is_as_before()));
    let can_accept = !comparison.passed && comparison.has_baseline && !variants.iter().any(|it| it.is_broken);
    let advice = Block::Note(when(can_accept, ADVICE));
    let mut blocks = vec![Block::Gist(answer(comparison, &variants))];
    let remedies = comparison.remedies.iter().map(|remedy| Block::Note(remedy.clone()).answer());
    blocks.extend(comparison.notes.iter().cloned().map(Block::Note).chain(remedies).chain([advice.answer()]));
    blocks.extend(variants.iter().map(|variant| {
        let (heading, blocks) =
            (format!("Variant {} {}", variant.name, outcome(variant.passed())), detail(comparison, variant));
        match variants.len() {
            1 => section("Figures", blocks),
            _ if variant.passed() => Block::Fold { summary: heading, open: !variant.is_as_before(), blocks },
            _ => section(heading, blocks),
        }
    }));
    let subtitle = if comparison.has_baseline { "Compared with its baseline" } else { "Held to its limits" };
    Document {
        title: format!("{} {}", comparison.name, outcome(comparison.passed)),
        subtitle: subtitle.into(),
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
            tabled == Some(&variant.name)
                && !variant.has_no_figures
                && variant.broken().any(|it| it.text == text && it.value.is_some())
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
        is_main || row.base != row.new || worst.checks_of(row).next().is_some()
    };
    let heading = if others.is_empty() { "figure" } else { &worst.name };
    let shown = money_first(worst.figures.iter().filter(is_notable), |row| row.figure.measure.dimension());
    let is_kept = |&(place, row): &(usize, &Row)| {
        comparison.passed || place < FIGURES_IN_FAILURE || worst.checks_of(row).next().is_some()
    };
    let shown = shown.into_iter().enumerate().filter(is_kept).map(|(_, row)| row);
    let mut blocks = vec![figures(comparison, worst, heading, shown)];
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
    let is_main = |it: Measure| matches!(it.as_billed(), Measure::INPUT | Measure::COST | Measure::SECONDS);
    let is_plotted = |row: &&Row| is_main(row.figure.measure) || variant.checks_of(row).next().is_some();
    let known = variant.figures.iter().filter(|row| row.new.is_some());
    let plotted = money_first(known.filter(is_plotted), |row| row.figure.measure.dimension());
    let warnings = variant.remarks().map(|(verdict, it)| Block::Warning(format!("{verdict}: {it}")));
    let table = figures(comparison, variant, "figure", &variant.figures);
    let plots = Block::Plots(plotted.into_iter().map(|row| before_and_after(variant, row)).collect());
    let causes = variant.explanations.iter().flat_map(causes);
    warnings.chain([table, plots]).chain(causes).chain([conversations(variant)]).collect()
}

fn figures<'a>(
    comparison: &Comparison,
    variant: &Compared,
    heading: &str,
    rows: impl IntoIterator<Item = &'a Row>,
) -> Block {
    if variant.has_no_figures {
        return Block::Text(NO_FIGURES.into());
    }
    let limits = |row: &&Row| {
        let verdict = |it: &Check| format!("{} {}", it.bound, if it.passed { "held" } else { "FAILED" });
        Vec::from_iter(variant.checks_of(row).map(verdict)).join(", ")
    };
    Table::of(money_first(rows, |row| row.figure.measure.dimension()))
        .text(heading, |row| row.figure.label())
        .number("baseline", |row| when(comparison.has_baseline, row.shown(row.base, row.floors[0])))
        .number("now", |row| row.shown(row.new, row.floors[1]))
        .number("change", |row| Some(format::change(row.base?, row.new?)))
        .basis(|row| row.basis())
        .text("limit", limits)
        .block()
}

fn before_and_after(variant: &Compared, row: &Row) -> Plot {
    let measure = row.figure.measure;
    let check = variant.checks_of(row).min_by_key(|check| check.passed);
    let bar = |label, series, value| Bar::stacked(label, [(series, value)], measure.format(Some(value)));
    let marker = check.and_then(|check| check.allowed).map(|allowed| (allowed, "limit"));
    let base = row.base.map(|base| bar("baseline", 0, base));
    let now = row.new.map(|new| Bar { marker, ..bar("now", 1, new) });
    let colour = if check.is_some_and(|check| !check.passed) { Colour::RED } else { Colour::BLUE };
    let bars =
        Chart::bars(Axis::of(measure), &[("", Colour::GREY), ("", colour)], base.into_iter().chain(now));
    Plot::new(capitalised(&row.figure.label()), row.basis(), bars)
}

fn causes(explanation: &Explanation) -> [Block; 2] {
    let (measure, rows) = (explanation.figure.measure, explanation.rows());
    let bar = |row: &Share| {
        let is_better = (row.amount < 0.0) != measure.lower_is_worse();
        Bar::stacked(&row.text, [(usize::from(is_better), row.amount)], &row.shown)
    };
    let series = [("worse", Colour::RED), ("better", Colour::BLUE)];
    let chart = Chart::bars(Axis::of(measure), &series, rows.iter().map(bar));
    let plot = Plot::new(explanation.title(), "Its causes, which add up to the difference", chart);
    let table = Table::of(rows)
        .text(&explanation.title(), |it| it.text.clone())
        .number("share", |it| it.shown.clone());
    [Block::Plots(vec![plot]), Block::Undrawn(vec![table.block()])]
}

fn conversations(variant: &Compared) -> Block {
    let cost = |it: &Changed, side: usize| {
        cost_or_floor(it.cost_usd[side], it.priced_usd[side]).unwrap_or_else(|| Dollars.format(None))
    };
    let table = Table::of(variant.conversations.iter().take(CONVERSATIONS_SHOWN))
        .name("conversation", |it| it.name.clone())
        .number("cost before", |it| cost(it, 0))
        .number("cost now", |it| cost(it, 1))
        .number("input tokens before", |it| Tokens.format(it.input_tokens[0]))
        .number("input tokens now", |it| Tokens.format(it.input_tokens[1]));
    let count = variant.conversations.len();
    let shown = when(count > CONVERSATIONS_SHOWN, format!(": the first {CONVERSATIONS_SHOWN}"));
    let summary = format!("{} changed{shown}", counted(count as f64, "conversation"));
    Block::Fold { summary, open: count <= 5, blocks: vec![table.block()] }
}

impl Row {
    fn shown(&self, value: Option<f64>, floor: Option<f64>) -> String {
        floor
            .and_then(|floor| cost_or_floor(value, floor))
            .unwrap_or_else(|| self.figure.measure.format(value))
    }

    pub(crate) fn basis(&self) -> String {
        let basis =
            if self.figure.measure.is_wall_clock() { "wall clock".into() } else { self.basis.to_string() };
        when(self.base.or(self.new).is_some(), basis)
    }
}

impl Compared {
    pub(crate) fn checks_of(&self, row: &Row) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.judged == row.figure)
    }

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
        let checks = notable.map(|it| (if it.passed { "Held" } else { "Failed" }, &it.text));
        faults.chain(checks).chain(self.changes.iter().map(|change| ("Changed", change)))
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
        let difference = self.figure.measure.format_signed(self.difference);
        format!("{}: {difference}", capitalised(&self.figure.label()))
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
