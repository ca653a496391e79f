//! What a sweep shows, in sentences.

use crate::words::*;
use std::collections::BTreeSet;

use super::crossing::Pair;
use super::curves::{Curve, Figure, Panel};
use super::{BUDGET_KEY, Measured, Stop, SweepResult, shown};
use crate::format::{self, list, number, percent};
use crate::notes::Notes;
use crate::{Metric, Origin};

pub trait StopWords31: Sized {
    fn verb(self) -> &'static str;
    fn label(self) -> &'static str;
    fn names(self) -> (&'static str, &'static str);
}

impl StopWords31 for Stop {
    fn verb(self) -> &'static str {
        self.names().0
    }

    fn label(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Budget => ("exhausts its budget", "exhausted"),
            Self::ContextWindow => ("overflows the context window", "context full"),
            Self::Failure => ("fails", "failed"),
            Self::WorstCase => ("stops early in its worst case", "worst case stops"),
            Self::CallCap => ("passes the 100-call cap of a program", "past call cap"),
        }
    }
}

pub trait SweepResultWords32: Sized {
    fn finding(&self) -> String;
    fn remarks(&self) -> Notes;
    fn caveat(&self) -> String;
    fn assumption_notes(&self) -> Notes;
}

impl SweepResultWords32 for SweepResult {
    /// What the reader most needs to know.
    fn finding(&self) -> String {
        let panels = self.panels();
        let panel = &panels[0];
        if let (Some(curve), true) =
            (self.budget_curves.first(), panel.is_along_budget() && !panel.is_heat_map())
        {
            return about(self.budget_name(curve).as_deref(), &curve.advice.shown());
        }
        let mut sentences: Vec<String> = panel.summary().into_iter().take(2).collect();
        if panel.compares_code_mode() || panel.curves.len() == 1 {
            sentences.extend(panel.limits());
        }
        about(panel.variant, &sentences.join(" "))
    }

    /// All that the panels show beyond the finding.
    fn remarks(&self) -> Notes {
        let finding = self.finding();
        let mut notes = Notes::new();
        for (index, panel) in self.panels().iter().enumerate() {
            let mut sentences = [panel.summary(), panel.limits()].concat();
            sentences.retain(|sentence| index > 0 || !finding.contains(sentence));
            let names = [panel.variant.unwrap_or_default().to_owned()]
                .into_iter()
                .chain(std::iter::repeat(String::new()));
            notes.extend(names.zip(sentences));
        }
        notes
    }

    fn caveat(&self) -> String {
        let results = self.measured().map(|point| &point.result);
        let unpriced: BTreeSet<&String> =
            results.clone().flat_map(|result| &result.unpriced_models).collect();
        let sentences = [
            (!unpriced.is_empty())
                .then(|| format!("Cost is unknown: there is no price for {}.", list(unpriced, 6))),
            (self.panels().iter())
                .any(|panel| !panel.pairs().is_empty() && panel.points().any(|point| !point.is_whole()))
                .then(|| "A point that stops early neither wins nor loses.".into()),
            results
                .clone()
                .any(|result| result.origin == Origin::Reconstructed)
                .then(|| "Traces are reconstructed, not recorded.".into()),
            Some("Replay cannot tell whether the model would choose differently after a change.".into()),
        ];
        sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn assumption_notes(&self) -> Notes {
        self.assumptions.iter().map(|assumption| (String::new(), assumption.describe())).collect()
    }
}

fn about(name: Option<&str>, text: &str) -> String {
    name.map_or_else(|| text.to_owned(), |name| format!("In {name}: {text}"))
}

/// A name from a scenario keeps its letter case at the start of a sentence.
pub(super) fn subject<'a>(panel: &Panel<'_>, curve: &'a Curve<'_>) -> &'a str {
    match (curve.name.as_str(), panel.compares_code_mode()) {
        ("code mode", true) => "Code mode",
        ("classic", true) => "Classic",
        _ if panel.curves.len() == 1 && panel.across.is_none() => "The agent",
        (name, _) => name,
    }
}

impl Panel<'_> {
    pub(super) fn is_along_budget(&self) -> bool {
        self.along.is_some_and(|key| key.key == BUDGET_KEY)
    }

    fn key(&self) -> &str {
        self.along.map_or("", |key| &key.key)
    }

    fn summary(&self) -> Vec<String> {
        let pairs = self.pairs();
        if self.is_heat_map() {
            return Vec::from_iter(self.extremes());
        }
        if self.is_along_budget() && self.curves.len() == 1 {
            // The budget curve says it all.
            return Vec::new();
        }
        if self.compares_code_mode() && self.curves[0].points == self.curves[1].points {
            return vec![
                "Code mode does not apply here, so nothing is compared; the warnings say why.".into(),
            ];
        }
        if pairs.is_empty() {
            let mut sentences: Vec<String> =
                self.curves.iter().filter_map(|curve| self.trend(curve)).collect();
            sentences.push(match self.curves.len() {
                1 => "There is one curve, so nothing crosses.".into(),
                _ => "The variants were asked different things, so they are not compared.".into(),
            });
            return sentences;
        }
        let compare = |pair| if self.width() == 1 { self.difference(pair) } else { self.crossings(pair) };
        let mut pairs = pairs;
        pairs.sort_by_key(|pair| pair.wins(Figure::MAIN[0])[0].extent().is_none());
        pairs.into_iter().map(compare).chain(self.share_trend()).collect()
    }

    fn limits(&self) -> Vec<String> {
        if self.is_heat_map() {
            let stopped = self.points().filter(|point| !point.is_whole()).count();
            let all = number(self.points().count() as f64);
            return Vec::from_iter(
                (stopped > 0).then(|| format!("{} of {all} points stop early.", number(stopped as f64))),
            );
        }
        let sentence = |(curve, stop, stretches): (&Curve<'_>, Stop, super::crossing::Stretches)| {
            let place =
                if self.width() == 1 { String::new() } else { format!(" {}", stretches.describe(self)) };
            let some = if curve.points[0].result.conversations > 1 { " in some conversations" } else { "" };
            format!("{} {}{some}{place}.", subject(self, curve), stop.verb())
        };
        // The budget curve has the shares at each limit.
        let is_news = |stop: Stop| !(stop == Stop::Budget && self.is_along_budget());
        self.stops().into_iter().filter(|(_, stop, _)| is_news(*stop)).map(sentence).collect()
    }

    fn incomparable(&self, pair: Pair<'_>) -> String {
        format!(
            "{} cannot be compared with {}: one of them runs into a limit.",
            subject(self, pair.curve),
            pair.base.name
        )
    }

    fn crossings(&self, pair: Pair<'_>) -> String {
        let (mut won, mut lost, mut crosses) = (Vec::new(), Vec::new(), false);
        let mut extent = None;
        for figure in self.figures() {
            let [wins, ..] = pair.wins(figure);
            extent = extent.or(wins.extent());
            crosses |= wins.changes().next().is_some();
            match (wins.extent(), wins.runs().is_empty()) {
                (None, _) => {}
                (_, true) => lost.push(figure.label()),
                (_, false) => won.push((figure.label(), wins.describe(self))),
            }
        }
        let where_alike = |alike: &[(String, String)]| {
            format!("in {} {}", list(alike.iter().map(|(figure, _)| figure), usize::MAX), alike[0].1)
        };
        let won: Vec<String> = won.chunk_by(|a, b| a.1 == b.1).map(where_alike).collect();
        let Some((first, last)) = extent else { return self.incomparable(pair) };
        let (name, base) = (subject(self, pair.curve), &pair.base.name);
        let (key, from, to) = (self.key(), shown(self.value(first)), shown(self.value(last)));
        let scope = match (first == last, crosses) {
            (true, _) => format!("only at {key}={from}"),
            (_, true) => format!("over {key} {from} to {to}"),
            (_, false) => format!("over {key} {from} to {to}; the curves do not cross"),
        };
        let most = usize::MAX;
        let verdict = match (won.is_empty(), lost.is_empty()) {
            (true, _) => format!("{name} never beats {base} in {}", lost.join(" or ")),
            (_, true) => format!("{name} beats {base} {}", list(won, most)),
            _ => format!("{name} beats {base} {}, but never in {}", list(won, most), lost.join(" or ")),
        };
        format!("{verdict} (compared {scope}).")
    }

    /// For curves of one point.
    fn difference(&self, pair: Pair<'_>) -> String {
        let (ours, theirs) = (pair.curve.points[0], pair.base.points[0]);
        if !ours.is_whole() || !theirs.is_whole() {
            return self.incomparable(pair);
        }
        let both = |figure: Figure| Some((figure.of(ours)?.expected, figure.of(theirs)?.expected));
        let change = |figure: Figure| {
            let (new, old) = both(figure)?;
            let [from, to] = [old, new].map(|value| figure.0.format(Some(value)));
            let amounts = if old == new { to } else { format!("{from} to {to}") };
            Some(format!("{} {} ({amounts})", figure.label(), format::change(old, new)))
        };
        let changes: Vec<String> = self.figures().into_iter().filter_map(change).collect();
        let verdict = match (both(Figure::MAIN[1]), both(Figure::MAIN[0])) {
            (Some((new, old)), _) if new > old => "costs more than",
            (Some((new, old)), _) if new < old => "costs less than",
            (Some(_), _) => "costs the same as",
            (None, Some((new, old))) if new > old => "takes more input tokens than",
            (None, Some((new, old))) if new < old => "takes fewer input tokens than",
            (None, _) => "takes as many input tokens as",
        };
        format!("{} {verdict} {}: {}.", subject(self, pair.curve), pair.base.name, changes.join(", "))
    }

    fn share_trend(&self) -> Option<String> {
        let mut shares = (0..self.width()).filter_map(|at| Some((at, self.code_mode_share(at)?)));
        let ((from, first), last) = (shares.next()?, shares.next_back());
        let Some((to, last)) = last else {
            let range = match first.best == first.worst {
                true => String::new(),
                false => format!(" ({} at best, {} at worst)", percent(first.best), percent(first.worst)),
            };
            return Some(format!("It takes {} of classic's input tokens{range}.", percent(first.expected)));
        };
        Some(format!(
            "Its share of classic's input tokens {} from {} at {} to {} at {}.",
            if last.expected < first.expected { "falls" } else { "goes" },
            percent(first.expected),
            shown(self.value(from)),
            percent(last.expected),
            shown(self.value(to)),
        ))
    }

    /// From the first point that does all the work to the last.
    fn trend(&self, curve: &Curve<'_>) -> Option<String> {
        let mut whole = (0..self.width()).filter(|&at| curve.points[at].is_whole());
        let (from, to) = (whole.next()?, whole.next_back()?);
        let change = |figure: Figure| {
            let [old, new] =
                [from, to].map(|at| figure.of(curve.points[at]).map(|estimate| estimate.expected));
            old.zip(new).map(|_| match old == new {
                true => format!("{} {} at both", figure.label(), figure.0.format(old)),
                false => format!("{} {} to {}", figure.label(), figure.0.format(old), figure.0.format(new)),
            })
        };
        let changes: Vec<String> = Figure::MAIN.into_iter().filter_map(change).collect();
        let name = if self.curves.len() > 1 { format!(" in {}", curve.name) } else { String::new() };
        let [from, to] = [from, to].map(|at| shown(self.value(at)));
        Some(format!("From {}={from} to {to}{name}: {}.", self.key(), changes.join(", ")))
    }

    /// The cheapest and the dearest point that do all the work.
    fn extremes(&self) -> Option<String> {
        let is_priced = |point: &Measured| point.result.mean(Metric::CostUsd).is_some();
        let metric = if self.points().all(is_priced) { Metric::CostUsd } else { Metric::InputTokens };
        let places = self.curves.iter().flat_map(|curve| (0..self.width()).map(move |at| (curve, at)));
        let values = places.filter(|(curve, at)| curve.points[*at].is_whole());
        let values =
            values.filter_map(|(curve, at)| Some((curve.points[at].result.mean(metric)?, curve, at)));
        let lowest = values.clone().min_by(|a, b| a.0.total_cmp(&b.0))?;
        let highest = values.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let [lowest, highest] = [lowest, highest].map(|(value, curve, at)| {
            format!(
                "{} ({}={}, {})",
                metric.format(Some(value)),
                self.key(),
                shown(self.value(at)),
                curve.name
            )
        });
        Some(format!("{} a conversation: from {lowest} to {highest}.", format::capitalised(metric.label())))
    }
}
