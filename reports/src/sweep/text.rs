//! A sweep as plain text.

use super::SweepResult;
use super::curves::Panel;
use crate::terminal::{paragraph, section};
use crate::words::*;

pub trait SweepResultWords25: Sized {
    fn to_text(&self) -> String;
}

impl SweepResultWords25 for SweepResult {
    /// Warnings are left to the caller, for stderr.
    fn to_text(&self) -> String {
        let budgets = self.shown_budgets().iter().map(|curve| {
            let name = self.budget_name(curve).unwrap_or_default();
            paragraph(&name) + &curve.table().to_string() + &paragraph(&self.budget_note(curve))
        });
        let budgets: Vec<String> = budgets.collect();
        let panels = self.panels();
        let points = panels
            .iter()
            .filter(|panel| budgets.is_empty() || !panel.is_along_budget())
            .flat_map(panel_tables);
        let parts = [paragraph(&self.finding())].into_iter().chain(budgets.clone()).chain(points).chain([
            section("Tool budget", &self.budget_remarks()),
            section("Findings", &self.remarks()),
            paragraph(&self.caveat()),
            section("Assumptions", &self.assumption_notes()),
            paragraph(self.run.credit.as_deref().unwrap_or_default()),
        ]);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

fn panel_tables(panel: &Panel<'_>) -> [String; 2] {
    let (crossings, (points, note)) = (panel.crossing_table(), panel.point_table());
    [
        paragraph(panel.variant.unwrap_or_default()) + &points.to_string() + &paragraph(note),
        if crossings.is_empty() { String::new() } else { crossings.to_string() },
    ]
}
