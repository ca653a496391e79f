//! The command that is most worth trying after each kind of result.

use std::cmp::Ordering;

use serde_json::Value;
use toolfare_results::inspection::Inspection;
use toolfare_results::plan::VariantPlan;
use toolfare_results::sweep::{BUDGET_KEY, SweepResult};
use toolfare_results::{Lever, LeverVerdict, Outcome, RunKind, RunResult, VariantResult};

use super::run::{cost_or_tokens, finished, tightest_budget, worst_served_first};
use super::sweep::{Figure, Panel, shown};

/// A command to run on the same input. Only the caller knows that input, and adds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Next {
    /// Follows the word "to".
    pub purpose: &'static str,
    pub command: &'static str,
    pub variant: String,
    pub flags: Vec<String>,
}

impl Next {
    pub fn after_traces() -> Self {
        Self::new("see what they cost and what would cut it", "inspect", "", "")
    }

    fn new(purpose: &'static str, command: &'static str, variant: &str, flags: &str) -> Self {
        let flags = flags.split_whitespace().map(Into::into).collect();
        Self { purpose, command, variant: variant.into(), flags }
    }

    fn setting(mut self, key: &str, value: &Value) -> Self {
        self.flags.extend(["--set".into(), format!("{key}={}", shown(value))]);
        self
    }
}

pub(crate) fn after_run(result: &RunResult) -> Option<Next> {
    if result.kind == RunKind::Load {
        // No rate suits a variant that exhausts its budget.
        let is_exhausted = |it: &&VariantResult| it.outcomes.get(Outcome::BudgetExhausted) > 0;
        let variants = worst_served_first(result).into_iter().map(|(variant, _)| variant);
        let worst = variants.min_by_key(is_exhausted).filter(|_| result.shard.is_none())?;
        return Some(Next::new("find the highest rate that it sustains", "plan", &worst.name, ""));
    }
    let (finished, by) = (finished(result), cost_or_tokens(result.ran()));
    let dearest = finished.iter().max_by_key(|variant| variant.mean(by).map(f64::to_bits));
    let variant = dearest.copied().or(result.ran().next())?;
    Some(match tightest_budget(variant).filter(|_| variant.outcomes.get(Outcome::BudgetExhausted) > 0) {
        Some((_, budget)) => Next::new("run it with the budget that it needs", "run", &variant.name, "")
            .setting(BUDGET_KEY, &budget.needed.into()),
        None => Next::new("see what would cut the cost", "inspect", &variant.name, ""),
    })
}

pub(crate) fn after_inspection(inspection: &Inspection) -> Option<Next> {
    let levers = inspection.advice.iter().flat_map(|it| it.levers.iter().map(move |lever| (it, lever)));
    let advised = levers.filter(|(_, lever)| lever.verdict == LeverVerdict::Advised && !lever.set.is_empty());
    // Another model saves the most nearly always, and is the least sure to.
    let rank = |lever: &Lever| (!lever.set.contains("provider.model"), lever.saved.amount());
    Some(match advised.max_by(|a, b| rank(a.1).partial_cmp(&rank(b.1)).unwrap_or(Ordering::Equal)) {
        Some((advice, lever)) => {
            Next::new("replay the conversations with a change", "run", &advice.variant, &lever.set)
        }
        None => {
            let variant = &inspection.variants.first()?.name;
            Next::new("see it in steady traffic", "load", variant, "--rate 30/min --duration 10m")
        }
    })
}

pub(crate) fn after_plan(lead: &VariantPlan) -> Next {
    if let Some((purchase, size)) =
        lead.provisioned.as_ref().and_then(|it| Some((it, it.size(it.units_to_buy)?)))
    {
        let flags = match purchase.peak_rate_per_minute {
            Some(rate) => {
                let rounded = format!("{rate:.2e}").parse().unwrap_or(rate);
                format!("--rate {rounded}/min --conversations 2000")
            }
            None => "--arrivals recorded".into(),
        };
        let next = Next::new("watch that size at the peak, with retries", "load", &lead.name, &flags);
        let sides = [("units", Some(size.units)), ("output_units", size.output_units)];
        let sides = sides.into_iter().filter_map(|(key, units)| Some((key, units?)));
        let set =
            sides.flat_map(|(key, units)| ["--set".into(), format!("provider.provisioned.{key}={units}")]);
        return Next { flags: next.flags.iter().cloned().chain(set).collect(), ..next };
    }
    let Some(rate) = lead.rate() else {
        return Next::new("see each conversation alone", "run", &lead.name, "");
    };
    let flags = format!("--rate {rate}/min --conversations 2000");
    let next = Next::new("watch that rate over time", "load", &lead.name, &flags);
    match lead.tier.as_deref().filter(|_| lead.tier_assumed) {
        Some(tier) => next.setting("provider.quota.tier", &tier.into()),
        None => next,
    }
}

/// The limit that a budget curve calls for, the first crossing, or else the cheapest point that does all the work.
pub(crate) fn after_sweep(sweep: &SweepResult, first: &Panel<'_>) -> Option<Next> {
    if let Some(curve) = sweep.budget_curves.first().filter(|_| sweep.keys.len() == 1) {
        let next = Next::new("run it with that limit", "run", &curve.variant, "");
        return Some(next.setting(BUDGET_KEY, &curve.advice.safe_limit().into()));
    }
    let by = cost_or_tokens(sweep.measured().map(|point| &point.result));
    let crossing = first.pairs().into_iter().find_map(|pair| {
        let (at, _) = pair.wins(Figure(by, None))[0].changes().next()?;
        Some(("see the crossing trip by trip", pair.curve.points[at]))
    });
    let whole = sweep.measured().filter(|point| point.is_whole());
    let cheapest = whole.min_by_key(|point| point.result.mean(by).map(f64::to_bits));
    let (purpose, chosen) = crossing.or(cheapest.map(|it| ("see the cheapest point trip by trip", it)))?;
    let point = sweep.points.iter().find(|point| point.variants.iter().any(|it| std::ptr::eq(it, chosen)))?;
    let next = Next::new(purpose, "run", &chosen.result.name, "");
    Some(point.set.iter().fold(next, |next, (key, value)| next.setting(key, value)))
}
