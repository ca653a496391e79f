//! One variant on both sides, with its conversations paired by task.

use std::collections::HashMap;

use toolfare_results::gate::{Baseline, Conversation, Figure, Figures, Measure, Summary, distribution};
use toolfare_results::{Basis, Dimension, Metric, Outcome, RunKind, ThreadRecord};

use super::causes;
use super::ledger::{Explanation, Ledger};
use super::renames::Renames;
use super::tasks::Matched;

pub(super) struct Pairing<'a> {
    pub base: &'a Summary,
    pub new: &'a Summary,
    pub pairs: Vec<Pair<'a>>,
    /// Those that have no pair.
    pub apart: Matched<'a>,
    pub renames: &'a Renames,
    /// Of the paired conversations alone, so that a cheap new one hides nothing.
    pub base_figures: Figures,
    pub new_figures: Figures,
    /// The two sides drew other random numbers under load, or one ran against a real server.
    pub is_sampled: bool,
    outside: Outside,
}

#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub base: &'a Conversation,
    pub new: &'a Conversation,
    /// `base` already has the new names.
    pub renames: &'a Renames,
    pub outside: Outside,
}

/// What changed between the sides besides the agent.
#[derive(Clone, Copy)]
pub(super) struct Outside {
    pub prices: bool,
    pub estimator: bool,
    /// It changed, and it counted some input on each side.
    pub input_estimator: bool,
    /// The estimator changed, and it counted the replies too.
    pub output_estimator: bool,
}

impl<'a> Pairing<'a> {
    pub(super) fn new(
        (before, base): (&Baseline, &'a Summary),
        (after, new): (&Baseline, &'a Summary),
        renames: &'a Renames,
    ) -> Self {
        let estimator = before.estimator != after.estimator;
        let is_estimated = |metric| {
            [base, new].iter().all(|it| it.figures.basis(Measure::Metric(metric)) != Basis::Recorded)
        };
        let outside = Outside {
            prices: before.prices != after.prices,
            estimator,
            input_estimator: estimator && is_estimated(Metric::InputTokens),
            output_estimator: estimator && is_estimated(Metric::OutputTokens),
        };
        let mut apart = Matched::new(&base.conversations, &new.conversations);
        let pairs =
            Vec::from_iter(apart.pairs.drain(..).map(|[base, new]| Pair { base, new, renames, outside }));
        let figures =
            |side: &Summary, pick: fn(&Pair<'a>) -> &'a Conversation| match base.itemised && new.itemised {
                true => Figures::of(&Vec::from_iter(pairs.iter().map(pick)), side),
                false => side.figures.clone(),
            };
        let (base_figures, new_figures) = (figures(base, |pair| pair.base), figures(new, |pair| pair.new));
        let is_sampled = after.kind == RunKind::Load && (base.live || new.live || before.seed != after.seed);
        Self { base, new, pairs, apart, renames, base_figures, new_figures, is_sampled, outside }
    }

    /// Whether the baseline's seconds are recorded, if some conversation's are so on one side only.
    pub(super) fn timed_on_one_side(&self) -> Option<bool> {
        // An older baseline tells only when all of them are.
        let all = (self.base.figures.basis(Measure::SECONDS) == Basis::Recorded).then_some(true);
        let differs = |pair: &Pair| pair.base.is_timed.or(all).filter(|&was| pair.new.is_timed == Some(!was));
        self.pairs.iter().filter(|_| !self.base.live && !self.new.live).find_map(differs)
    }

    pub(super) fn is_itemised(&self) -> bool {
        self.base.itemised && self.new.itemised
    }

    /// A side holds only a chosen few conversations, which are no fair sample.
    pub(super) fn lacks_some(&self) -> bool {
        self.base.left_out.is_some() || self.new.left_out.is_some()
    }

    /// Whether the price list or the estimator may have changed this measure.
    pub(super) fn has_outside_cause(&self, measure: Measure) -> bool {
        match measure.dimension() {
            Dimension::Dollars => self.outside.prices || self.outside.estimator,
            Dimension::Tokens => self.outside.estimator,
            _ => false,
        }
    }

    /// The figure that a relative limit on `figure` is judged on. A recorded cache is blind to a change,
    /// so that is the one of steady traffic, unless the two are the same.
    pub(super) fn judged(&self, figure: Figure) -> Figure {
        let Some(measure) = figure.measure.steady().filter(|_| self.base.steady && self.new.steady) else {
            return figure;
        };
        let steady = Figure { measure, ..figure };
        let differs = |figures: &Figures| figures.get(steady) != figures.get(figure);
        if differs(&self.base_figures) || differs(&self.new_figures) { steady } else { figure }
    }

    /// The new value, less what the price list and the estimator changed.
    pub(super) fn agents_value(&self, figure: Figure) -> Option<f64> {
        let value = self.new_figures.get(figure)?;
        let Measure::Metric(metric) = figure.measure else { return Some(value) };
        let split = |pair: &Pair| Some((pair.new.totals().get(metric)?, causes::of(*pair, metric).outside()));
        let Some(splits) = self.pairs.iter().map(split).collect::<Option<Vec<_>>>() else {
            return Some(value);
        };
        if splits.iter().all(|&(_, outside)| outside == 0.0) {
            return Some(value);
        }
        let own = splits.iter().map(|(whole, outside)| whole - outside);
        match self.is_itemised() {
            true => figure.statistic.of(&distribution(figure.measure, own, Basis::Modelled)),
            false => Some(value * own.sum::<f64>() / splits.iter().map(|(whole, _)| whole).sum::<f64>())
                .filter(|scaled| scaled.is_finite())
                .or(Some(value)),
        }
    }

    /// The difference of a measure's means, split among its causes. `None` where nothing differs.
    pub(super) fn explain(&self, measure: Measure) -> Option<Explanation> {
        if self.lacks_some() {
            return None;
        }
        let difference = self.new_figures.get(measure.into())? - self.base_figures.get(measure.into())?;
        let mut ledger = Ledger::default();
        let count = match measure {
            Measure::Metric(metric) => {
                self.pairs.iter().for_each(|&pair| ledger.merge(causes::of(pair, metric)));
                self.pairs.len()
            }
            _ => {
                ledger = causes::of_headroom(&self.pairs);
                1
            }
        };
        ledger.explain(measure, count, difference)
    }
}

/// The sub-agent or side call, without the number that tells its threads apart.
pub(super) fn agent_of(thread: &ThreadRecord) -> Option<&str> {
    let numbered = thread.name.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok());
    Some(numbered.map_or(thread.name.as_str(), |(agent, _)| agent)).filter(|&agent| agent != "main")
}

impl<'a> Pair<'a> {
    /// The new side has bills of its own, which show what any change costs.
    pub(super) fn is_recorded_again(self) -> bool {
        self.is_whole()
            && self.base.recording.as_ref().zip(self.new.recording.as_ref()).is_some_and(|(a, b)| a != b)
    }

    /// Both sides were played to their ends.
    pub(super) fn is_whole(self) -> bool {
        [self.base, self.new]
            .iter()
            .all(|it| matches!(it.outcome, Outcome::Completed | Outcome::RecordingEnded))
    }

    /// Threads paired by name and model, then those that only one side has.
    pub(super) fn threads(self) -> Vec<(Option<&'a ThreadRecord>, Option<&'a ThreadRecord>)> {
        let key = |thread: &'a ThreadRecord| (&thread.name, &thread.model);
        let mut unpaired: HashMap<_, _> =
            self.base.threads.iter().map(|thread| (key(thread), thread)).collect();
        let mut threads: Vec<_> =
            self.new.threads.iter().map(|new| (unpaired.remove(&key(new)), Some(new))).collect();
        threads.extend(
            self.base.threads.iter().filter(|it| unpaired.contains_key(&key(it))).map(|it| (Some(it), None)),
        );
        threads
    }

    /// In the baseline, then now.
    pub(super) fn values(self, metric: Metric) -> [Option<f64>; 2] {
        [self.base, self.new].map(|side| side.totals().get(metric))
    }

    pub(super) fn difference(self, metric: Metric) -> f64 {
        let [base, new] = self.values(metric);
        new.zip(base).map_or(0.0, |(new, base)| new - base)
    }
}
