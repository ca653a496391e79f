//! What to change in an agent: levers ranked by their saving, its tool budget, and breaks in its cache.

mod budget;
mod changes;
mod levers;
mod prefix;
mod remedies;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::{Map, Value};
use toolfare_fixtures::{Trace, Trip};
use toolfare_results::spending::Dollars;
use toolfare_results::{Advice, BudgetAdvice, LeverVerdict, Metric, VariantResult};

pub(crate) use budget::Budgets;
use levers::Tried;

use crate::agent::Script;
use crate::failure::Failure;
use crate::scenario::{Variant, key};

const NO_LIMIT: (&str, &str) = (key::max_tool_calls, "none");
/// Past about this many trips, the levers are tried on a sample.
const SAMPLED_TRIPS: usize = 1000;
/// A log's conversations have hundreds of trips each and differ widely, so a fair sample takes more.
const SAMPLED_TRIPS_OF_LOGS: usize = 8000;

/// What advice needs to know of every script of a variant.
#[derive(Default)]
pub(crate) struct Adviser {
    budgets: Budgets,
    breaks: prefix::Breaks,
}

impl Adviser {
    pub(crate) fn add(&mut self, script: &Script) {
        self.budgets.add(script);
        self.breaks.add(script);
    }

    /// `measured` is the run of the scripts that were added, and `bills` what each client was billed.
    pub(crate) fn advise(
        self,
        variant: &Variant,
        measured: &VariantResult,
        bills: &Dollars,
        seed: u64,
    ) -> Result<Advice, Failure> {
        let budget = self.budgets.advice(variant, seed)?.filter(|_| self.budgets.matter());
        let is_uc_ai = variant.traces.iter().any(|trace| trace.agent.framework.as_deref() == Some("uc-ai"));
        let mut clients = BTreeMap::<_, Vec<_>>::new();
        variant
            .traces
            .iter()
            .for_each(|trace| clients.entry(client_of(trace)).or_default().push(trace.clone()));
        let (mut parts, mut model_config_json) = (Vec::new(), None);
        for (client, traces) in clients {
            let (levers, part) = try_levers(variant, &traces, measured, seed)?;
            model_config_json = model_config_json.or(is_uc_ai.then(|| uc_ai_keys(&levers, budget.as_ref())));
            let levers = levers.into_iter().map(|tried| tried.lever).collect();
            parts.push((Advice { levers, ..part }, bills.0.get(client).copied().unwrap_or(0.0)));
        }
        let joined = parts.into_iter().reduce(|(ours, our_bill), (theirs, their_bill)| {
            (ours.joined(&theirs, [our_bill, their_bill]), our_bill + their_bill)
        });
        let [cost, steady_cost] =
            [Metric::CostUsd, Metric::SteadyCostUsd].map(|it| measured.per_conversation.get(it));
        Ok(Advice {
            variant: variant.name.clone(),
            cost_usd: cost.mean(),
            cost_basis: cost.basis(),
            steady_cost_usd: steady_cost.mean(),
            steady_cost_basis: steady_cost.basis(),
            model_config_json: model_config_json.filter(|keys| !keys.is_empty()),
            budget,
            prefix_breaks: self.breaks.most_frequent_first(),
            ..joined.unwrap_or_default().0
        })
    }
}

/// Each coding agent has its own models and settings, so its logs are advised on apart from the rest.
pub(crate) fn client_of(trace: &Trace) -> &str {
    trace.agent.framework.as_deref().filter(|_| trace.agent.from_log).unwrap_or_default()
}

/// The levers on a sample of `traces`, and the rest of what they advise.
fn try_levers(
    variant: &Variant,
    traces: &[Arc<Trace>],
    measured: &VariantResult,
    seed: u64,
) -> Result<(Vec<Tried>, Advice), Failure> {
    // One call without a price would leave every saving in tokens.
    let is_priced = |trip: &Trip| !measured.unpriced_models.contains(trip.model().as_str());
    let priced = Vec::from_iter(traces.iter().filter(|it| it.trips.iter().all(is_priced)).cloned());
    let mut part = variant.clone();
    part.traces = sample(if priced.is_empty() { traces } else { &priced }).into();
    let (levers, combinations) = levers::try_all(&part, seed)?;
    let (conversations, sampled) = (traces.len(), part.traces.len());
    Ok((levers, Advice { conversations, sampled, combinations, ..Advice::default() }))
}

fn sample(traces: &[Arc<Trace>]) -> Vec<Arc<Trace>> {
    let trips: usize = traces.iter().map(|trace| trace.trips.len()).sum();
    let wanted =
        if traces.iter().any(|it| it.agent.from_log) { SAMPLED_TRIPS_OF_LOGS } else { SAMPLED_TRIPS };
    let kept = (traces.len() * wanted / trips.max(1)).clamp(1, traces.len());
    // Steps of the golden ratio spread evenly, and fall in with no cycle in the recording.
    let mut order: Vec<usize> = (0..traces.len()).collect();
    order.sort_by_key(|&index| (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    // Each tool that is ever called is called in the sample, or it would seem unused.
    let (mut called, mut rank) = (HashSet::new(), 0);
    order.retain(|&index| {
        let known = called.len();
        called.extend(traces[index].trips.iter().flat_map(|trip| trip.reply.calls()).map(|call| &call.name));
        rank += 1;
        rank <= kept || called.len() > known
    });
    order.sort_unstable();
    order.into_iter().map(|index| traces[index].clone()).collect()
}

fn uc_ai_keys(levers: &[Tried], budget: Option<&BudgetAdvice>) -> Map<String, Value> {
    let advised = |Tried { lever, .. }: &&Tried| {
        lever.name == changes::CODE_MODE && lever.verdict == LeverVerdict::Advised
    };
    let code_mode = levers.iter().find(advised);
    let switches = code_mode.iter().flat_map(|_| ["g_enable_tools", "g_enable_programmatic_tools"]);
    // A model may ignore the code tool, so the limit still covers the calls made one by one.
    let limit = budget.map(BudgetAdvice::safe_limit).max(code_mode.map(|tried| tried.budget_needed));
    let limit = limit.map(|limit| ("g_max_tool_calls", limit.into()));
    switches.map(|key| (key, true.into())).chain(limit).map(|(key, value)| (key.to_owned(), value)).collect()
}
