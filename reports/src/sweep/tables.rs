//! The tables of a sweep, for the terminal and the page.

use crate::words::*;
use std::collections::BTreeSet;

use super::curves::{Figure, Panel};
use super::{Measured, shown};
use crate::format::{abridge, percent};
use crate::terminal::{NAME_COLUMNS, heading, outcome};
use crate::{Basis, Metric, Table};

/// A longer table is cut down to about this many rows. The CSV file has them all.
const MOST_ROWS: usize = 40;
const SAMPLED_PLACES: usize = 9;

/// All of `width` places if they fit in `most`; else an even sample, and each `notable` one with the one before.
pub(super) fn sample(width: usize, most: usize, notable: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
    if width <= most.max(2) {
        return (0..width).collect();
    }
    let step = width.div_ceil(most.clamp(2, SAMPLED_PLACES) - 1);
    let even = (step - 1..width).step_by(step).chain([0, width - 1]);
    even.chain(notable.into_iter().take(most / 3).flat_map(|at| [at.saturating_sub(1), at])).collect()
}

/// The weakest basis of a metric among some points.
pub(super) fn basis<'a>(points: impl Iterator<Item = &'a Measured>, metric: Metric) -> Option<Basis> {
    let known = points.filter(|point| point.result.mean(metric).is_some());
    known.map(|point| point.result.per_conversation.get(metric).basis()).max()
}

impl Panel<'_> {
    /// Empty where there is nothing to add to the sentences.
    pub(super) fn crossing_table(&self) -> Table {
        let pairs = self.pairs();
        let ranged = pairs.iter().filter(|pair| pair.has_range() && self.width() > 1);
        let heading = format!("wins, by {}", self.along.map_or("", |key| &key.key));
        let mut table = Table::new().text([heading.as_str(), "expected", "best case", "worst case"]);
        for pair in ranged {
            for figure in self.figures() {
                let curve = pair.curve.name.strip_prefix("agent.").unwrap_or(&pair.curve.name);
                let name = format!("{} in {}", abridge(curve, NAME_COLUMNS), figure.label());
                table.row([name].into_iter().chain(pair.wins(figure).map(|wins| wins.describe(self))));
            }
        }
        table
    }

    /// The means at each point, and a note if some points are left out.
    pub(super) fn point_table(&self) -> (Table, &'static str) {
        let named = self.across.is_some() || self.curves.len() > 1;
        let across = named
            .then(|| self.across.filter(|_| !self.compares_code_mode()).map_or("variant", |key| &key.key));
        let names = self.along.map(|key| key.key.as_str()).into_iter().chain(across).chain(["outcome"]);
        let blanks = names.clone().count() - 1;
        let share = self.compares_code_mode().then_some("of classic");
        let mut table = Table::new().text(names).numbers(Metric::MAIN.map(heading)).numbers(share);
        let curves = sample(self.curves.len(), if self.is_heat_map() { 5 } else { usize::MAX }, []);
        let places = sample(self.width(), MOST_ROWS / curves.len(), self.notable_places());
        for (&at, &index) in places.iter().flat_map(|at| curves.iter().map(move |index| (at, index))) {
            let (curve, point) = (&self.curves[index], self.curves[index].points[at]);
            let name = if self.compares_code_mode() { &curve.name } else { &curve.label };
            let names =
                self.along.map(|_| shown(self.value(at))).into_iter().chain(named.then(|| name.clone()));
            let means = Metric::MAIN.map(|metric| metric.format(point.result.mean(metric)));
            let share = self.code_mode_share(at).filter(|_| index == 1).map(|share| percent(share.expected));
            table.row(
                names
                    .map(|name| abridge(&name, NAME_COLUMNS))
                    .chain([status(point)])
                    .chain(means)
                    .chain(share),
            );
        }
        let bases = Metric::MAIN
            .map(|metric| basis(self.points(), metric).map(|basis| basis.to_string()).unwrap_or_default());
        table.row(vec![String::new(); blanks].into_iter().chain(["weakest basis:".into()]).chain(bases));
        let is_cut = places.len() < self.width() || curves.len() < self.curves.len();
        (
            table,
            if is_cut {
                "Means for a conversation at some of the points; sweep.csv has them all."
            } else {
                "Means for a conversation."
            },
        )
    }

    fn notable_places(&self) -> Vec<usize> {
        let stops = self.stops().into_iter().map(|(_, _, stretches)| stretches);
        let wins = self.pairs().into_iter().flat_map(|pair| pair.wins(Figure::MAIN[0]).into_iter().take(1));
        stops
            .chain(wins)
            .flat_map(|stretches| Vec::from_iter(stretches.changes().map(|(at, _)| at)))
            .collect()
    }
}

fn status(point: &Measured) -> String {
    let stop = point.stops.first().filter(|_| point.result.conversations == 1);
    stop.map_or_else(|| outcome(&point.result), |stop| stop.label().into())
}
