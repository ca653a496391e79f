//! Where one curve lies below another, and where a curve runs into a limit.

use std::collections::BTreeSet;

use toolfare_results::sweep::Stop;

use super::curves::{Curve, Figure, Panel};

/// The points at which something holds, among those at which it could be judged.
pub(crate) struct Stretches {
    /// Each judged point's place, and whether it holds there.
    judged: Vec<(usize, bool)>,
}

impl Stretches {
    fn new(width: usize, holds: impl Fn(usize) -> Option<bool>) -> Self {
        Self { judged: (0..width).filter_map(|at| Some((at, holds(at)?))).collect() }
    }

    /// The first and last place that was judged.
    pub(crate) fn extent(&self) -> Option<(usize, usize)> {
        Some((self.judged.first()?.0, self.judged.last()?.0))
    }

    /// The first and last place of each unbroken run in which it holds.
    pub(crate) fn runs(&self) -> Vec<(usize, usize)> {
        let runs = self.judged.chunk_by(|a, b| a.1 == b.1 && a.0 + 1 == b.0);
        runs.filter(|run| run[0].1).map(|run| (run[0].0, run[run.len() - 1].0)).collect()
    }

    /// The last place before `at` that was judged.
    pub(crate) fn before(&self, at: usize) -> Option<usize> {
        self.judged.iter().map(|&(place, _)| place).rfind(|&place| place < at)
    }

    /// Each place at which it starts or ceases to hold, and which.
    pub(crate) fn changes(&self) -> impl Iterator<Item = (usize, bool)> {
        self.judged.windows(2).filter(|pair| pair[0].1 != pair[1].1).map(|pair| pair[1])
    }
}

/// Two curves that do the same work.
#[derive(Clone, Copy)]
pub(crate) struct Pair<'a> {
    pub curve: &'a Curve<'a>,
    pub base: &'a Curve<'a>,
}

impl Pair<'_> {
    /// Where the curve is lower: as expected, in its best case and in its worst. A point at which
    /// either side stops early is not judged.
    pub(crate) fn wins(self, figure: Figure) -> [Stretches; 3] {
        let both = |at: usize| {
            let (ours, theirs) = (self.curve.points[at], self.base.points[at]);
            (ours.is_whole() && theirs.is_whole()).then(|| figure.of(ours).zip(figure.of(theirs)))?
        };
        let lower =
            |at, case: usize| both(at).map(|(ours, theirs)| ours.cases()[case] < theirs.cases()[case]);
        [0, 1, 2].map(|case| Stretches::new(self.curve.points.len(), |at| lower(at, case)))
    }

    pub(crate) fn has_range(self) -> bool {
        self.curve.points.iter().any(|point| point.result.range.is_some())
    }
}

impl<'a> Panel<'a> {
    /// Each curve against the first of its task. Of variants, that is the first that stops least often.
    pub(crate) fn pairs(&'a self) -> Vec<Pair<'a>> {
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

    /// Where a curve starts or ceases to win in input tokens, or to run into a limit.
    pub(crate) fn turning_points(&'a self) -> Vec<usize> {
        let stops = self.stops().into_iter().map(|(_, _, stretches)| stretches);
        let wins = self.pairs().into_iter().flat_map(|pair| pair.wins(Figure::INPUT).into_iter().take(1));
        stops
            .chain(wins)
            .flat_map(|stretches| Vec::from_iter(stretches.changes().map(|(at, _)| at)))
            .collect()
    }

    /// Each limit that each curve runs into, and where.
    pub(crate) fn stops(&'a self) -> Vec<(&'a Curve<'a>, Stop, Stretches)> {
        let of_curve = |curve: &'a Curve<'a>| {
            let met: BTreeSet<Stop> = curve.points.iter().flat_map(|point| &point.stops).copied().collect();
            let stretches =
                move |stop| Stretches::new(self.width(), |at| Some(curve.points[at].stops.contains(&stop)));
            met.into_iter().map(move |stop| (curve, stop, stretches(stop)))
        };
        self.curves.iter().flat_map(of_curve).collect()
    }
}
