//! A plan's tables, shared by the terminal and the page.

use super::{Figures, Latency, PlanResult, Slo, VariantPlan};
use crate::format::{self, number, percent};
use crate::words::*;
use crate::{Metric, Table};

const NAME_COLUMNS: usize = 28;

fn name(variant: &VariantPlan) -> String {
    format::abridge(&variant.name, NAME_COLUMNS)
}

fn blank_or(value: Option<f64>, show: fn(f64) -> String) -> String {
    value.map(show).unwrap_or_default()
}

type Reader = Box<dyn Fn(&Figures) -> Option<f64>>;

/// A latency to show, and where to find it among a rate's figures.
pub struct Shown {
    pub name: String,
    pub slo: Option<Slo>,
    pub read: Reader,
}

pub trait PlanResultWords19: Sized {
    fn latencies(&self) -> Vec<Shown>;
    fn with_figures(&self, table: Table) -> Table;
    fn figures(&self, figures: &Figures) -> Vec<String>;
    fn rates(&self) -> Table;
    fn sizes(&self) -> Option<Table>;
    fn peak_quota(&self) -> Option<Table>;
    fn curve(&self, variant: &VariantPlan) -> Table;
}

impl PlanResultWords19 for PlanResult {
    /// The median, then each SLO, or the 95th percentile where none is about whole conversations.
    fn latencies(&self) -> Vec<Shown> {
        let usual = |name: &str, read: fn(&Figures) -> Option<f64>| Shown {
            name: name.into(),
            slo: None,
            read: Box::new(read),
        };
        let slos = &self.goal.slos;
        let mut all = Vec::new();
        if slos.iter().all(|slo| slo.name() != "p50") {
            all.push(usual("p50", |figures| figures.p50_seconds));
        }
        if slos.iter().all(|slo| slo.latency != Latency::Conversation) {
            all.push(usual("p95", |figures| figures.p95_seconds));
        }
        all.extend(slos.iter().enumerate().map(|(index, slo)| Shown {
            name: slo.name(),
            slo: Some(*slo),
            read: Box::new(move |figures| *figures.slo_seconds.get(index)?),
        }));
        all
    }

    fn with_figures(&self, table: Table) -> Table {
        table.numbers(self.latencies().into_iter().map(|shown| shown.name).chain(["completed".into()]))
    }

    fn figures(&self, figures: &Figures) -> Vec<String> {
        let times =
            self.latencies().into_iter().map(|shown| blank_or((shown.read)(figures), format::seconds));
        times.chain([percent(figures.completed)]).collect()
    }

    /// Each variant at its highest rate, or alone where it has none.
    fn rates(&self) -> Table {
        let users = self.goal.demand.map(|_| "users");
        let table =
            Table::new().text(["variant", "limited by"]).numbers(["rate", "in flight"]).numbers(users);
        let mut table = self.with_figures(table);
        for variant in &self.variants {
            let highest = variant.rate().and_then(|rate| variant.at(rate));
            let cells = [
                name(variant),
                variant.limited_by.label().into(),
                variant.max_rate_per_minute.map_or("any".into(), number),
                blank_or(variant.in_flight, number),
            ];
            let users = users.map(|_| blank_or(variant.users.map(|users| users as f64), number));
            let figures = self.figures(highest.map_or(&variant.alone, |point| &point.figures));
            table.row(cells.into_iter().chain(users).chain(figures));
        }
        table
    }

    fn sizes(&self) -> Option<Table> {
        let mut sizings = self.variants.iter().filter_map(|variant| variant.demand.as_ref());
        let uncapped = sizings.any(|it| it.tier_for_peak != it.smallest_tier).then_some("for the peak alone");
        let mut table = Table::new()
            .text(["variant", "fits as set", "smallest that fits"])
            .text(uncapped)
            .numbers(["a conversation", "a month"]);
        for variant in &self.variants {
            let sizing = variant.demand.as_ref()?;
            let fits = match (variant.max_rate_per_minute, sizing.fits) {
                (None, _) => "no limit set",
                (_, true) => "yes",
                (_, false) => "no",
            };
            let costs = [sizing.cost_usd_per_conversation, sizing.monthly_cost_usd];
            let uncapped = uncapped.map(|_| sizing.tier_for_peak.clone().unwrap_or_default());
            let cells = [name(variant), fits.into(), sizing.size()].into_iter().chain(uncapped);
            table.row(cells.chain(costs.map(|usd| Metric::CostUsd.format(usd))));
        }
        Some(table)
    }

    fn peak_quota(&self) -> Option<Table> {
        let mut table = Table::new().text(["used at the peak", "model"]).numbers([
            "rpm",
            "input_tpm",
            "output_tpm",
            "tpm",
        ]);
        for variant in &self.variants {
            for need in &variant.demand.as_ref()?.peak_quota {
                let amounts = [need.rpm, need.input_tpm, need.output_tpm, need.tpm].map(number);
                table.row([name(variant), need.model.clone()].into_iter().chain(amounts));
            }
        }
        Some(table)
    }

    fn curve(&self, variant: &VariantPlan) -> Table {
        let mut table = self.with_figures(Table::new().numbers(["rate", "in flight"])).text(["goal"]);
        for point in &variant.curve {
            let verdict = match (point.meets_goal, self.goal.is_met_by(&point.figures)) {
                (true, _) => "met",
                (false, true) => "over the ceiling",
                (false, false) => "missed",
            };
            let cells = [point.rate_per_minute, point.in_flight].map(number);
            table.row(cells.into_iter().chain(self.figures(&point.figures)).chain([verdict.into()]));
        }
        table
    }
}

pub trait VariantPlanWords20: Sized {
    fn ceilings(&self) -> Table;
}

impl VariantPlanWords20 for VariantPlan {
    fn ceilings(&self) -> Table {
        let mut table = Table::new().text(["limit"]).numbers(["available", "a conversation", "ceiling"]);
        for ceiling in &self.ceilings {
            let show = if ceiling.limit.is_quota() { number } else { format::seconds };
            let limit =
                crate::Cell::noted(ceiling.limit.label(), ceiling.model.as_deref().unwrap_or_default());
            let figures =
                [number(ceiling.available), show(ceiling.per_conversation), number(ceiling.rate_per_minute)];
            table.row([limit].into_iter().chain(figures.map(Into::into)));
        }
        table
    }
}
