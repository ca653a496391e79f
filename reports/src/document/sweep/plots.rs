//! The plots of a sweep's panels.

use toolfare_results::sweep::{Estimate, Measured};
use toolfare_results::{Basis, Metric};

use super::basis;
use super::words::{stop_words, subject};
use crate::analysis::sweep::{Curve, Figure, Panel, shown};
use crate::document::plot::{Axis, Bar, Chart, Colour, HeatMap, Line, Lines, Mark, Plot, Quantity};
use crate::document::{Block, plots, when};
use crate::format::{Formatted, capitalised};

/// Of one kind, for one curve or pair of curves.
const MOST_MARKS: usize = 2;

impl Panel<'_> {
    /// An overview, the figures as configured, and those with the cache on and off.
    pub(super) fn plots(&self) -> [Block; 3] {
        let plot = |figure: Figure| {
            let chart = match (self.is_heat_map(), self.width()) {
                (true, _) => self.heat_map(Axis::of(figure.0), |point| {
                    Some(figure.of(point).filter(|_| point.is_whole())?.expected)
                }),
                (_, 1) => self.bars(figure),
                _ => self.lines(figure),
            };
            Plot::new(capitalised(&figure.label()), self.basis_note(figure), chart)
        };
        let (plain, cached): (Vec<Figure>, Vec<Figure>) =
            self.shown_figures().into_iter().partition(|figure| figure.1.is_none());
        let [plain, cached] =
            [plain, cached].map(|figures| Block::Plots(figures.into_iter().map(plot).collect()));
        [plots([self.share_plot(), self.completion_map()]), plain, cached]
    }

    fn basis_note(&self, figure: Figure) -> String {
        let basis = if figure.1.is_some() { Some(Basis::Modelled) } else { basis(self.points(), figure.0) };
        let has_range = !self.is_heat_map() && self.points().any(|point| point.result.range.is_some());
        let range = match (has_range, self.width()) {
            (false, _) => "",
            (_, 1) => "; a tick marks the worst case",
            _ => "; shaded from best case to worst",
        };
        format!("Mean for a conversation; {}{range}", basis.unwrap_or_default())
    }

    fn labels(&self) -> Vec<String> {
        (0..self.width()).map(|at| shown(self.value(at))).collect()
    }

    fn x_axis(&self) -> Axis {
        let key = self.key();
        match self.along.and_then(|key| key.positions.as_ref()) {
            None => Axis::new(key, Quantity::Categories(self.labels())),
            Some(_) if self.value(0).is_string() => Axis::new(format!("{key}, in seconds"), Quantity::Number),
            Some(positions) => {
                let is_whole = positions.iter().all(|x| x.fract() == 0.0);
                let axis = Axis::new(key, if is_whole { Quantity::Count } else { Quantity::Number });
                // Values such as 1, 10, 100 and 1000 would crowd at the left of an even axis.
                let [first, middle, last] =
                    [0, (self.width() - 1) / 2, self.width() - 1].map(|at| self.x(at));
                Axis { logarithmic: first > 0.0 && self.width() > 2 && middle * 8.0 < last, ..axis }
            }
        }
    }

    fn line(&self, name: &str, colour: Colour, value: impl Fn(usize) -> Option<Estimate>) -> Line {
        let values: Vec<_> = (0..self.width()).map(|at| (self.x(at), value(at))).collect();
        let points = values.iter().map(|(x, value)| (*x, value.map(|value| value.expected)));
        let mut line = Line::new(name, colour, points);
        let known = values.iter().filter_map(|(x, value)| Some((*x, (*value)?)));
        if known.clone().any(|(_, value)| value.best != value.worst) {
            line.band = known.map(|(x, value)| (x, value.best, value.worst)).collect();
        }
        line
    }

    fn lines(&self, figure: Figure) -> Chart {
        let part = |curve: &Curve<'_>, name: &str, colour, whole: bool| {
            let value = |point: &Measured| figure.of(point).filter(|_| point.is_whole() == whole);
            self.line(name, colour, |at| value(curve.points[at]))
        };
        let stopping = self.curves.iter().filter(|curve| curve.points.iter().any(|point| !point.is_whole()));
        let named = stopping.zip(["stops early"].into_iter().chain(std::iter::repeat("")));
        let stopped =
            named.map(|(it, name)| Line { band: Vec::new(), ..part(it, name, Colour::GREY, false) });
        let whole = self.curves.iter().zip(0..).map(|(it, nth)| part(it, &it.name, Colour::nth(nth), true));
        let mut chart = Lines::new(self.x_axis(), Axis::of(figure.0), stopped.chain(whole));
        chart.marks = self.marks(figure, |curve, at| Some(figure.of(curve.points[at])?.expected));
        Chart::Lines(chart)
    }

    fn marks(&self, figure: Figure, height: impl Fn(&Curve<'_>, usize) -> Option<f64>) -> Vec<Mark> {
        let label = |at, text| format!("{}: {text}", shown(self.value(at)));
        let mark = |at, y, text: String| Mark { x: self.x(at), y, label: label(at, text) };
        let mut marks = Vec::new();
        for pair in self.pairs() {
            marks.extend(pair.wins(figure)[0].changes().take(MOST_MARKS).map(|(at, wins)| {
                let verb = if wins { "starts to beat" } else { "no longer beats" };
                let text = format!("{} {verb} {}", subject(self, pair.curve), pair.base.name);
                mark(at, height(pair.curve, at), text)
            }));
        }
        for (curve, stop, stretches) in self.stops() {
            marks.extend(stretches.changes().take(MOST_MARKS).map(|(at, stops)| {
                let verb = when(!stops, "no longer ") + stop_words(stop).0;
                mark(at, None, format!("{} {verb}", subject(self, curve)))
            }));
        }
        marks
    }

    fn share_plot(&self) -> Option<Plot> {
        (0..self.width()).filter_map(|at| self.code_mode_share(at)).nth(1)?;
        let line = self.line("code mode", Colour::nth(1), |at| self.code_mode_share(at));
        let y = Axis { logarithmic: true, ..Axis::new("share", Quantity::Share) };
        let mut chart = Lines::new(self.x_axis(), y, vec![line]);
        chart.levels.push(("classic".into(), 1.0));
        chart.marks = self.marks(Figure::INPUT, |_, at| Some(self.code_mode_share(at)?.expected));
        chart.plot("Code mode's share of classic's input tokens", self.basis_note(Figure::INPUT))
    }

    fn bars(&self, figure: Figure) -> Chart {
        let bar = |curve: &Curve<'_>| {
            let (point, value) = (curve.points[0], figure.of(curve.points[0]));
            let expected = value.map(|value| value.expected);
            let length = expected.map(|length| (usize::from(!point.is_whole()), length));
            let marker =
                value.filter(|value| value.best != value.worst).map(|value| (value.worst, "worst case"));
            Bar { marker, ..Bar::stacked(&curve.name, length, figure.0.format(expected)) }
        };
        let series = [("", Colour::BLUE), ("stops early", Colour::GREY)];
        Chart::bars(Axis::of(figure.0), &series, self.curves.iter().map(bar))
    }

    fn heat_map(&self, value: Axis, cell: impl Fn(&Measured) -> Option<f64>) -> Chart {
        let rows = self.curves.iter().rev();
        let names = rows.clone().map(|curve| curve.label.clone()).collect();
        let x = Axis::new(self.key(), Quantity::Categories(self.labels()));
        let y = Axis::new(self.across.map_or("", |key| &key.key), Quantity::Categories(names));
        let cells = rows.map(|curve| curve.points.iter().map(|point| cell(point)).collect()).collect();
        Chart::HeatMap(HeatMap { x, y, value, cells })
    }

    fn completion_map(&self) -> Option<Plot> {
        let share = |point: &Measured| Some(point.result.completion());
        let basis = basis(self.points(), Metric::ToolCalls)
            .filter(|_| self.is_heat_map() && self.points().any(|point| !point.is_whole()))?;
        let chart = self.heat_map(Axis::new("share of conversations", Quantity::Share), share);
        Some(Plot::new("Share that finishes", capitalised(&basis.to_string()), chart))
    }
}
