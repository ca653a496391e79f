//! One variant at one point, and whether its figures may be compared.

use std::collections::{BTreeMap, BTreeSet};

use toolfare_fixtures::Trace;
use toolfare_results::sweep::{Cache, Estimate, Measured, Stop};
use toolfare_results::{Assumption, ConversationRecord, Metric, Outcome, VariantResult};
use toolfare_wire::Text;

use crate::experiments::measure::Prepared;
use crate::failure::Failure;
use crate::scenario::{Override, Variant};

pub(crate) const MODELLED_CACHE: (&str, &str) = ("provider.cache", "modelled");
pub(crate) const CACHE_MARKS: (&str, &str) = ("agent.cache_marks", "history");
const NO_CACHE: (&str, &str) = ("provider.cache", "off");

pub(crate) struct Run {
    pub measured: Measured,
    /// The smallest budget that lets every conversation through, in the worst case.
    pub budget_needed: u32,
    pub(crate) assumptions: Vec<Assumption>,
    pub(super) warnings: Vec<String>,
}

impl Run {
    pub(crate) fn of(variant: &Variant, seed: u64) -> Result<Self, Failure> {
        Self::measure(&Prepared::without_detail(variant, seed)?, seed)
    }

    fn measure(prepared: &Prepared<'_>, seed: u64) -> Result<Self, Failure> {
        let mut result = prepared.measure(seed)?;
        let stops = stops(prepared.variant, &result);
        let (records, assumptions) =
            (std::mem::take(&mut result.records), std::mem::take(&mut result.assumptions));
        result.published.clear();
        result.description.clear();
        let tasks: Vec<&str> =
            records.iter().map(|record| record.task.as_deref().unwrap_or(&record.name)).collect();
        let task = format!("{:016x}", Text::from(tasks.join("\n")).digest());
        let needs = prepared.scripts.iter().map(|script| script.budget.needed);
        let budget_needed =
            needs.chain(result.range.iter().map(|range| range.worst.budget_needed)).max().unwrap_or(0);
        let measured = Measured { result, task, stops, cache: BTreeMap::new() };
        Ok(Self { measured, budget_needed, assumptions, warnings: prepared.warnings.clone() })
    }

    pub(crate) fn uses_cache(&self) -> bool {
        [Metric::CacheReadTokens, Metric::CacheWriteTokens]
            .iter()
            .any(|&metric| self.measured.result.mean(metric) > Some(0.0))
    }

    /// As [`Self::of`], with cost and seconds with the prompt cache on and off.
    pub(super) fn with_both_caches(variant: &Variant, seed: u64) -> Result<Self, Failure> {
        let prepared = Prepared::without_detail(variant, seed)?;
        let under = |settings: &[_]| {
            let variant = variant.with(&Override::all(settings)?)?;
            prepared.recached(&variant, seed)?.measure(seed).map(|result| cache_figures(&result))
        };
        let mut run = Self::measure(&prepared, seed)?;
        let off = if run.uses_cache() { under(&[NO_CACHE])? } else { cache_figures(&run.measured.result) };
        run.measured.cache = [(Cache::On, under(&[MODELLED_CACHE, CACHE_MARKS])?), (Cache::Off, off)].into();
        let text = "With the cache on, each conversation starts cold, the cache is modelled, and requests to \
                    Claude mark their whole history for it.";
        run.assumptions.push(Assumption { key: String::new(), text: text.into() });
        Ok(run)
    }
}

fn cache_figures(result: &VariantResult) -> BTreeMap<Metric, Estimate> {
    let known = |metric| Some((metric, Estimate::of(result, metric)?));
    [Metric::CostUsd, Metric::Seconds].into_iter().filter_map(known).collect()
}

fn stops(variant: &Variant, result: &VariantResult) -> BTreeSet<Stop> {
    // A recording that itself stops early does so at every point, so the rest can still be compared.
    let any_gets_through = result.records.iter().any(|record| stop_of(record).is_none());
    let records = result.records.iter().zip(variant.traces.iter());
    let new = records.filter(|(record, trace)| !(any_gets_through && stops_as_recorded(record, trace)));
    let mut stops: BTreeSet<Stop> = new.filter_map(|(record, _)| stop_of(record)).collect();
    let worst_stops =
        result.range.as_ref().is_some_and(|range| range.worst.completion < range.best.completion);
    stops.extend((worst_stops && stops.is_empty()).then_some(Stop::WorstCase));
    stops.extend(result.records.iter().any(|record| record.past_call_cap).then_some(Stop::CallCap));
    stops
}

fn stop_of(record: &ConversationRecord) -> Option<Stop> {
    match record.outcome {
        Outcome::Completed | Outcome::RecordingEnded => None,
        Outcome::BudgetExhausted => Some(Stop::Budget),
        _ if record.past_context_window => Some(Stop::ContextWindow),
        _ => Some(Stop::Failure),
    }
}

fn stops_as_recorded(record: &ConversationRecord, trace: &Trace) -> bool {
    let limit = record.budget.as_ref().and_then(|budget| budget.limit);
    match record.outcome {
        Outcome::BudgetExhausted => trace.ending.is_some() && limit == trace.agent.max_tool_calls,
        _ => {
            record.gave_up_at.is_none()
                && (trace.ending.is_some() || record.trips.iter().any(|trip| trip.error.is_some()))
        }
    }
}
