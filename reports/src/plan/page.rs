//! A plan as a page.

use super::{Figures, PlanResult, VariantPlan};
use crate::format::{number, percent, seconds};
use crate::html::{self, Block, Page, section};
use crate::notes;
use crate::plot::{Axis, Bar, Bars, Chart, Colour, Line, Lines, Mark, Plot, Quantity};
use crate::words::*;

const RATE: &str = "conversations a minute";

pub trait PlanResultWords17: Sized {
    fn page(&self) -> Page;
    fn comparison(&self) -> Option<Plot>;
    fn under_load(&self, variant: &VariantPlan) -> Vec<Block>;
    fn latency_plot(&self, variant: &VariantPlan) -> Plot;
    fn completion_plot(&self, variant: &VariantPlan) -> Plot;
}

impl PlanResultWords17 for PlanResult {
    fn page(&self) -> Page {
        let run = self.as_run();
        let mut blocks = vec![Block::Note(self.caveat.clone()), Block::Warning(notes::unpriced(&run))];
        blocks.extend(html::warnings(&run));
        let rates = vec![
            Block::Table(self.rates()),
            Block::Note(self.key()),
            Block::Plots(self.comparison().into_iter().collect()),
            Block::Terms(self.limits()),
        ];
        blocks.extend(section("Highest steady rate", rates));
        let tables = [self.sizes(), self.peak_quota()].into_iter().flatten().map(Block::Table);
        blocks.extend(section(
            "Demand",
            [Block::Text(self.demand_in_words())].into_iter().chain(tables).collect(),
        ));
        for variant in self.variants.iter().filter(|variant| !variant.curve.is_empty()) {
            let heading = if self.variants.len() > 1 { &variant.name } else { "Latency against rate" };
            blocks.extend(section(heading, self.under_load(variant)));
        }
        blocks.extend(section("Assumptions", vec![html::assumptions(&run)]));
        Page {
            title: self.name.clone(),
            subtitle: self.description.clone(),
            finding: self.finding(),
            blocks,
            footer: html::footer(&run),
        }
    }

    fn comparison(&self) -> Option<Plot> {
        let bar = |variant: &VariantPlan| {
            let rate = variant.max_rate_per_minute?;
            Some(Bar::stacked(&variant.name, [(0, rate)], number(rate)))
        };
        let bars: Vec<Bar> = self.variants.iter().filter_map(bar).collect();
        let worth_it = bars.len() > 1 && self.variants.iter().any(|variant| variant.rate().is_some());
        let chart = Chart::Bars(Bars::new(
            Axis::new(RATE, Quantity::Number),
            vec![(String::new(), Colour::BLUE)],
            bars,
        ));
        worth_it.then(|| Plot::new("Highest steady rate", "modelled", chart))
    }

    fn under_load(&self, variant: &VariantPlan) -> Vec<Block> {
        let curve = Block::Table(self.curve(variant));
        vec![
            Block::Note(variant.description.clone()),
            Block::Plots(vec![self.latency_plot(variant), self.completion_plot(variant)]),
            Block::Table(variant.ceilings()),
            Block::Fold { summary: "Every rate tried".into(), open: false, blocks: vec![curve] },
        ]
    }

    fn latency_plot(&self, variant: &VariantPlan) -> Plot {
        let shown = self.latencies();
        let lines = shown.iter().enumerate();
        let lines =
            lines.map(|(index, it)| Line::new(&it.name, Colour::nth(index), points(variant, &it.read)));
        let mut chart = against_rate(variant, Axis::new("seconds", Quantity::Number), lines.collect());
        let slos = shown.iter().filter_map(|it| it.slo);
        chart.levels =
            slos.map(|slo| (format!("{} SLO, {}", slo.name(), seconds(slo.seconds)), slo.seconds)).collect();
        Plot::new(
            "Latency against rate",
            "modelled, of the conversations that were served",
            Chart::Lines(chart),
        )
    }

    fn completion_plot(&self, variant: &VariantPlan) -> Plot {
        let lost =
            Line::new("not completed", Colour::RED, points(variant, |figures| Some(1.0 - figures.completed)));
        let mut chart =
            against_rate(variant, Axis::new("share of conversations", Quantity::Share), vec![lost]);
        let allowed = 1.0 - self.goal.completion;
        chart.levels = vec![(format!("allowed, {}", percent(allowed)), allowed)];
        Plot::new("Losses against rate", "modelled, after retries", Chart::Lines(chart))
    }
}

/// The curve starts from a conversation alone.
fn points(variant: &VariantPlan, read: impl Fn(&Figures) -> Option<f64>) -> Vec<(f64, f64)> {
    let tried = variant.curve.iter().map(|point| (point.rate_per_minute, &point.figures));
    let all = [(0.0, &variant.alone)].into_iter().chain(tried);
    all.map(|(rate, figures)| (rate, read(figures).unwrap_or(f64::NAN))).collect()
}

fn against_rate(variant: &VariantPlan, y: Axis, lines: Vec<Line>) -> Lines {
    let ceiling =
        variant.ceilings.first().map(|it| (format!("Ceiling of {}", it.limit.label()), it.rate_per_minute));
    let (knee, highest) = (variant.knee_per_minute, variant.rate());
    let named = |name: &str, rate: Option<f64>| rate.map(|rate| (name.to_owned(), rate));
    let marks = match knee == highest {
        true => [named("Knee and highest steady rate", knee), None, ceiling],
        false => [named("Knee", knee), named("Highest steady rate", highest), ceiling],
    };
    let mark = |(name, x): (String, f64)| Mark { x, y: None, label: format!("{name}: {}", number(x)) };
    let marks = marks.into_iter().flatten().map(mark).collect();
    Lines { marks, ..Lines::new(Axis::new(RATE, Quantity::Number), y, lines) }
}
