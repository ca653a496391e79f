//! A comparison for people and for other programs.

pub(crate) mod ci;
pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod series;
pub(crate) mod terminal;

use super::Comparison;
use super::Explanation;
use super::{Compared, Row};
use crate::format::{self, capitalised, counted};
use crate::words::*;
use crate::{RenderError, Table};

/// Beyond this many causes of one difference, the rest share a row.
const CAUSES_SHOWN: usize = 8;
const ADVICE: &str = "If the change is meant, accept it: run again with --baseline FILE --update-baseline, and commit the file.";

impl Comparison {
    /// Every output that is a file, with its name.
    pub fn files(&self) -> Result<Vec<(&'static str, String)>, RenderError> {
        Ok(vec![
            ("comparison.html", html::page(self).render()?),
            ("comparison.json", self.to_json()),
            ("comparison.md", self.markdown()),
            ("comparison.csv", series::csv(self)),
            ("junit.xml", ci::junit(self)),
            ("bencher.json", series::bencher(self)),
            ("benchmark.json", series::benchmark_action(self)),
        ])
    }

    /// The notes, and what to do about a failure.
    fn remarks(&self) -> impl Iterator<Item = &str> {
        let can_accept = !self.passed && self.has_baseline && !self.variants.iter().any(|it| it.is_broken);
        self.notes.iter().map(String::as_str).chain(can_accept.then_some(ADVICE))
    }

    fn figure_table(&self, variant: &Compared) -> Table {
        let numbers: &[&str] = if self.has_baseline { &["baseline", "now", "change"] } else { &["now"] };
        let mut table =
            Table::new().text(["figure"]).numbers(numbers.iter().copied()).text(["basis", "limit"]);
        for row in &variant.figures {
            let [base, new] = [row.base, row.new].map(|value| row.figure.measure.format(value));
            let change =
                row.base.zip(row.new).map(|(base, new)| format::change(base, new)).unwrap_or_default();
            let numbers = if self.has_baseline { vec![base, new, change] } else { vec![new] };
            let checks = variant.checks.iter().filter(|check| check.figure == row.figure);
            let limits =
                checks.map(|it| format!("{} {}", it.bound, if it.passed { "held" } else { "FAILED" }));
            table.row(
                [vec![row.figure.label()], numbers, vec![row.basis(), Vec::from_iter(limits).join(", ")]]
                    .concat(),
            );
        }
        table
    }
}

impl Row {
    fn basis(&self) -> String {
        match self.base.or(self.new) {
            None => String::new(),
            Some(_) if self.figure.measure.is_wall_clock() => "wall clock".into(),
            Some(_) => self.basis.to_string(),
        }
    }
}

impl Compared {
    /// The faults, the broken limits, and any limit that only chance or a new price list kept whole.
    fn remarks(&self) -> impl Iterator<Item = String> {
        let is_shown =
            |figure, value| self.figures.iter().any(|row| row.figure == figure && row.new == value);
        let is_past =
            |value: Option<f64>, allowed: Option<f64>, lower| value != allowed && (value < allowed) == lower;
        let notable = self.checks.iter().filter(move |it| {
            !it.passed
                || !is_shown(it.figure, it.value)
                || is_past(it.value, it.allowed, it.figure.measure.lower_is_worse())
        });
        let faults = self.faults.iter().map(|fault| format!("Never passes: {fault}"));
        faults.chain(notable.map(|it| format!("{}: {}", if it.passed { "Held" } else { "Failed" }, it.text)))
    }

    fn is_unchanged(&self) -> bool {
        self.passed() && self.explanations.is_empty() && self.figures.iter().all(|row| row.base == row.new)
    }
}

impl Explanation {
    fn title(&self) -> String {
        format!(
            "{}: {}",
            capitalised(&self.figure.label()),
            self.figure.measure.format_signed(self.difference)
        )
    }

    /// Texts and amounts that add up to the difference. The price list and the estimator come last.
    fn rows(&self) -> Vec<(String, f64)> {
        let (outside, own): (Vec<_>, Vec<_>) = self.causes.iter().partition(|cause| cause.outside_the_agent);
        let (shown, rest) = own.split_at(if own.len() > CAUSES_SHOWN { CAUSES_SHOWN - 1 } else { own.len() });
        let others =
            (counted(rest.len() as f64, "smaller cause"), rest.iter().map(|cause| cause.amount).sum());
        let rows = shown.iter().map(|cause| (cause.text.clone(), cause.amount));
        rows.chain((!rest.is_empty()).then_some(others))
            .chain(outside.iter().map(|it| (it.text.clone(), it.amount)))
            .collect()
    }

    fn formatted_rows(&self) -> Vec<(String, String)> {
        self.rows()
            .into_iter()
            .map(|(text, amount)| (self.figure.measure.format_signed(amount), text))
            .collect()
    }
}
