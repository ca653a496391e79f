//! Where one curve lies below another, and where a curve runs into a limit.

use crate::words::*;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::curves::{Curve, Figure, Panel};
use super::{Stop, shown};
use crate::format::list;

/// The points at which something holds, among those at which it could be judged.
pub(super) struct Stretches {
    /// Each judged point's place, and whether it holds there.
    judged: Vec<(usize, bool)>,
}

impl Stretches {
    fn new(width: usize, holds: impl Fn(usize) -> Option<bool>) -> Self {
        Self { judged: (0..width).filter_map(|at| Some((at, holds(at)?))).collect() }
    }

    /// The first and last place that was judged.
    pub(super) fn extent(&self) -> Option<(usize, usize)> {
        Some((self.judged.first()?.0, self.judged.last()?.0))
    }

    /// The first and last place of each unbroken run in which it holds.
    pub(super) fn runs(&self) -> Vec<(usize, usize)> {
        let runs = self.judged.chunk_by(|a, b| a.1 == b.1 && a.0 + 1 == b.0);
        runs.filter(|run| run[0].1).map(|run| (run[0].0, run[run.len() - 1].0)).collect()
    }

    /// Each place at which it starts or ceases to hold, and which.
    pub(super) fn changes(&self) -> impl Iterator<Item = (usize, bool)> {
        self.judged.windows(2).filter(|pair| pair[0].1 != pair[1].1).map(|pair| pair[1])
    }

    /// Such as `from 7`, `from 80 (not at 60)`, `at 3 to 5 and 9` or `never`.
    pub(super) fn describe(&self, panel: &Panel<'_>) -> String {
        let Some((first, last)) = self.extent() else { return "not comparable".into() };
        let value = |at| shown(panel.value(at));
        let is_ordered = panel.along.is_some_and(|key| key.positions.is_some()) || panel.is_along_budget();
        match *self.runs() {
            [] => "never".into(),
            [run] if run == (0, panel.width() - 1) => "throughout".into(),
            [(from, to)] if is_ordered && from > first && to == last => {
                // With values left out in between, the change may come sooner.
                let before = self.judged.iter().rfind(|(at, _)| *at < from).map_or(first, |(at, _)| *at);
                match panel.value(before).as_u64().zip(panel.value(from).as_u64()) {
                    Some((before, next)) if before.abs_diff(next) <= 1 => format!("from {next}"),
                    _ => format!("from {} (not at {})", value(from), value(before)),
                }
            }
            [(from, to)] if is_ordered && from == 0 && to > from && to < last => {
                format!("up to {}", value(to))
            }
            ref runs => {
                let places = runs.iter().flat_map(|&(from, to)| match is_ordered && from < to {
                    true => vec![format!("{} to {}", value(from), value(to))],
                    false => (from..=to).map(value).collect(),
                });
                format!("at {}", list(places, 5))
            }
        }
    }
}

/// Two curves that do the same work.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub curve: &'a Curve<'a>,
    pub base: &'a Curve<'a>,
}

impl Pair<'_> {
    /// Where the curve is lower: as expected, in its best case and in its worst. A point at which
    /// either side stops early is not judged.
    pub(super) fn wins(self, figure: Figure) -> [Stretches; 3] {
        let both = |at: usize| {
            let (ours, theirs) = (self.curve.points[at], self.base.points[at]);
            (ours.is_whole() && theirs.is_whole()).then(|| figure.of(ours).zip(figure.of(theirs)))?
        };
        let lower =
            |at, case: usize| both(at).map(|(ours, theirs)| ours.cases()[case] < theirs.cases()[case]);
        [0, 1, 2].map(|case| Stretches::new(self.curve.points.len(), |at| lower(at, case)))
    }

    pub(super) fn has_range(self) -> bool {
        self.curve.points.iter().any(|point| point.result.range.is_some())
    }
}

impl<'a> Panel<'a> {
    /// Each curve against the first of its task. Of variants, that is the first that stops least often.
    pub(super) fn pairs(&'a self) -> Vec<Pair<'a>> {
        let stops = |curve: &&Curve<'_>| match self.across {
            Some(_) => {
                usize::from(!self.compares_code_mode() && curve.points.iter().all(|point| !point.is_whole()))
            }
            None => curve.points.iter().filter(|point| !point.is_whole()).count(),
        };
        let pair = |curve: &'a Curve<'a>| {
            let is_peer =
                |other: &&Curve<'_>| self.across.is_some() || other.points[0].task == curve.points[0].task;
            let base = self.curves.iter().filter(is_peer).min_by_key(stops)?;
            (!std::ptr::eq(base, curve)).then_some(Pair { curve, base })
        };
        if self.is_heat_map() { Vec::new() } else { self.curves.iter().filter_map(pair).collect() }
    }

    /// Each limit that each curve runs into, and where.
    pub(super) fn stops(&'a self) -> Vec<(&'a Curve<'a>, Stop, Stretches)> {
        let of_curve = |curve: &'a Curve<'a>| {
            let met: BTreeSet<Stop> = curve.points.iter().flat_map(|point| &point.stops).copied().collect();
            let stretches =
                move |stop| Stretches::new(self.width(), |at| Some(curve.points[at].stops.contains(&stop)));
            met.into_iter().map(move |stop| (curve, stop, stretches(stop)))
        };
        self.curves.iter().flat_map(of_curve).collect()
    }

    pub(super) fn crossings_as_json(&self) -> Vec<Value> {
        let span = |(from, to)| json!([self.value(from), self.value(to)]);
        let entry = |pair: Pair<'_>, figure: Figure| {
            let wins = pair.wins(figure);
            let [expected, best, worst] =
                wins.each_ref().map(|wins| Vec::from_iter(wins.runs().into_iter().map(span)));
            json!({
                "variant": pair.curve.points[0].result.name, "curve": pair.curve.name, "against": pair.base.name,
                "along": self.along.map(|key| &key.key), "metric": figure.0, "cache": figure.1,
                "compared": wins[0].extent().map(span),
                "lower": {"expected": expected, "best": best, "worst": worst},
            })
        };
        let figures = self.figures();
        let pairs = self.pairs();
        pairs.iter().flat_map(|&pair| figures.iter().map(move |&figure| entry(pair, figure))).collect()
    }
}
