//! Capacity planning.
//!
//! A variant's footprint and its limits give a ceiling by arithmetic. Trials of the load simulator then
//! find how much of that ceiling meets the goal, or the smallest supply that carries a demand.

mod footprint;
mod hosting;
mod planner;
mod purchase;
mod search;
mod sizing;
mod trial;

use std::collections::BTreeSet;

use rayon::prelude::*;
use toolfare_mock_providers::{Place, ProviderSettings, Tier};
use toolfare_reports::format::{list, number};
use toolfare_results::plan::{Goal, PlanResult, VariantPlan};
use toolfare_results::{Assumption, Basis, Keep};

use crate::scenario::plan::{PlanConfig, sample_needed};
use footprint::BUSY;
use planner::{Planner, Supply};
use search::Search;

use super::run;
use crate::engine::Prepared;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::scenario::Scenario;
use crate::scenario::load::Arrivals;

/// `flags` override the scenario's `[plan]` table.
pub(crate) fn scenario(scenario: &Scenario, flags: &PlanConfig) -> Result<PlanResult, Failure> {
    let (goal, sample, config) = goal(scenario, flags).map_err(|problem| Failure::Input(problem.into()))?;
    let mut run = run::scenario(scenario, Keep::Few)?;
    let needed = sample_needed(&goal);
    run.warnings.extend((sample < needed).then(|| {
        format!(
            "a sample of {} can miss long queues and so give too high a rate; this goal takes {}",
            number(sample),
            number(needed)
        )
    }));
    let progress = &Progress::start("simulating steady traffic", 0);
    let plans = Vec::from_par_iter(scenario.variants.par_iter().map(|variant| {
        let (prepared, load) = &mut Prepared::with_chances(variant, scenario.seed)?;
        load.arrivals = config.arrivals.or(load.arrivals);
        let planner = Planner { prepared, load, goal: &goal, sample, is_sampled_by_trips: false, progress };
        let is_free = variant.config.provider.server.is_some() && config.sample.is_none();
        plan(&if is_free { planner.for_server() } else { planner })
    }));
    let mut variants = Vec::new();
    for (planned, once) in plans.into_iter().zip(&run.variants) {
        let (plan, mut warnings) = planned?;
        warnings.retain(|warning| !run.warnings.contains(warning));
        run.warnings.extend(warnings);
        // A server is paid by the hour.
        let is_hosted = plan.ceilings.iter().any(|ceiling| ceiling.limit.is_of_server());
        let unpriced_models = if is_hosted { BTreeSet::new() } else { once.unpriced_models.clone() };
        variants.push(VariantPlan { unpriced_models, ..plan });
    }
    Ok(toolfare_reports::document::plan_result(run, goal, variants))
}

/// The goal, the sample that it takes to judge it, and the keys that they come from.
fn goal(scenario: &Scenario, flags: &PlanConfig) -> Result<(Goal, f64, PlanConfig), &'static str> {
    let mut configs = scenario.variants.iter().map(|variant| flags.over(&variant.config.plan));
    let config = configs.next().unwrap_or_default();
    if configs.any(|other| other != config) {
        return Err("variants are compared on one goal; move their `plan` keys to the top of the scenario");
    }
    let goal = config.goal()?;
    config.sample(&goal).map(|sample| (goal, sample, config))
}

/// One variant's plan, and its warnings.
fn plan(planner: &Planner<'_>) -> Result<(VariantPlan, Vec<String>), Failure> {
    planner.check()?;
    let variant = planner.prepared.variant;
    let mut config = variant.config.provider.settings();
    let outage = config.faults.outage.take();
    let models = models(planner, &config)?;
    // The makers' tiers are not those of a cloud, a contract or one's own server.
    let ladder =
        if config.provisioned.is_some() || config.server.is_some() { Vec::new() } else { ladder(&models) };
    let unlimited = !config.quota.is_limited() && config.slots.is_none() && planner.workers().is_none();
    let assumed = ladder.first().filter(|_| unlimited);
    config.quota.tier = config.quota.tier.take().or(assumed.map(|tier| tier.name.into()));

    let mut supply = planner.supply(config.clone(), BUSY)?;
    // What a server has cached does not depend on the time between requests.
    if supply.ceiling() < BUSY && config.server.is_none() {
        supply = planner.supply(config.clone(), supply.ceiling())?;
    }
    // Where units are all there is to size, the purchase answers for the traffic, and far sooner than trials.
    let only_buys = unlimited && config.provisioned.is_some();
    let has_traffic = planner.goal.demand.is_some_and(|demand| demand.users.is_some())
        || planner.load.arrivals() == Arrivals::Recorded;
    let small_sample =
        planner.first_sample().filter(|_| only_buys && (has_traffic || supply.ceilings.is_empty()));
    let mut plan = VariantPlan {
        name: variant.name.clone(),
        description: variant.description.clone(),
        basis: Basis::Modelled,
        tier: config.quota.tier.clone(),
        tier_assumed: assumed.is_some(),
        spend_cap: sizing::spend_cap(&supply),
        ..match small_sample {
            Some(sample) => highest_rate(&Planner { sample, ..*planner }, &supply, false)?,
            None => highest_rate(planner, &supply, true)?,
        }
    };
    plan.assumptions.extend(assumed.map(|tier| Assumption {
        key: "provider.quota".into(),
        text: format!("No limit is set, so the smallest published tier, {}, is assumed.", tier.name),
    }));
    plan.assumptions.extend(small_sample.is_none().then(|| arrivals(planner)));
    if let Some(demand) = planner.goal.demand {
        plan.users =
            plan.max_rate_per_minute.filter(|_| !demand.is_rate).map(|rate| demand.users_served(rate));
        plan.demand = match config.server {
            Some(_) => sizing::size_replicas(planner, &supply, &plan, demand)?,
            None if only_buys => None,
            None => sizing::size(planner, &config, &ladder, demand)?,
        };
    }
    let of_server = hosting::add_to(&mut plan, planner, &config)?;
    let of_units = purchase::add_to(&mut plan, planner, &config)?;
    let sized_slots = plan.demand.as_ref().and_then(|demand| demand.smallest_slots);
    if config.slots > Some(1) || sized_slots > Some(1) {
        let text = "Slots do not slow one another. Requests that share a device do, so for a server that \
                    batches this plan is too hopeful; fit one with `calibrate`.";
        plan.assumptions.push(Assumption { key: "provider.slots".into(), text: text.into() });
    }
    let outage = outage
        .map(|_| "plan leaves out provider.faults.outage, which is no steady state; `load` shows it".into());
    let chosen_here = assumed.is_some() || plan.demand.as_ref().is_some_and(|it| it.tier_for_peak.is_some());
    let borrowed = ladder.first().filter(|_| chosen_here).and_then(|tier| borrowed_figures(tier, &models));
    Ok((plan, outage.into_iter().chain(borrowed).chain(of_units).chain(of_server).collect()))
}

fn borrowed_figures(tier: &Tier, models: &BTreeSet<String>) -> Option<String> {
    let uncovered: Vec<&String> = models.iter().filter(|model| !tier.covers(model)).collect();
    (!uncovered.is_empty()).then(|| {
        format!(
            "the tiers have no figures for {}, so another model's stand in; set provider.quota.rpm and \
             provider.quota.tpm from your console",
            list(uncovered, 4)
        )
    })
}

/// Unless it `searches`, it gives only the ceilings and a conversation alone.
fn highest_rate(planner: &Planner<'_>, supply: &Supply, searches: bool) -> Result<VariantPlan, Failure> {
    let alone = planner.alone(supply)?;
    let mut plan = VariantPlan {
        ceilings: supply.ceilings.clone(),
        alone: alone.point.figures.clone(),
        assumptions: alone.assumptions.clone(),
        ..VariantPlan::default()
    };
    let hopeless = match supply.ceilings.first() {
        _ if !alone.point.meets_goal => Some(alone),
        None => None,
        Some(lowest) if !searches => {
            plan.limited_by = lowest.limit;
            None
        }
        Some(lowest) => {
            let search = Search::run(planner, supply)?;
            plan.max_rate_per_minute = Some(search.rate);
            plan.in_flight = search.highest().map(|point| point.in_flight);
            plan.limited_by =
                search.missed.as_ref().map_or(lowest.limit, |it| it.blame(planner.goal, &supply.ceilings));
            if let Some((fleet, met)) = supply.config.server.as_ref().zip(search.met.as_ref()) {
                plan.hosting = Some(hosting::at_highest(planner, fleet, supply, met));
                if plan.limited_by.is_of_server() {
                    plan.limited_by = hosting::limit(planner, supply, search.rate)?;
                }
            }
            plan.knee_per_minute = search.knee(lowest.rate_per_minute);
            plan.curve = search.curve;
            search.missed.filter(|_| search.rate == 0.0)
        }
    };
    if let Some((bound, reason)) = hopeless.map(|trial| trial.obstacle(planner.goal)) {
        (plan.max_rate_per_minute, plan.limited_by, plan.reason) = (Some(0.0), bound, Some(reason));
    }
    Ok(plan)
}

/// The models that are called, as their quotas name them.
fn models(planner: &Planner<'_>, config: &ProviderSettings) -> Result<BTreeSet<String>, Failure> {
    let provider = planner.prepared.provider(config)?;
    let places = planner.weights().flat_map(|(trace, _)| {
        (0..planner.prepared.scripts[trace].steps.len()).map(move |trip| Place {
            trace,
            trip,
            conversation: 0,
        })
    });
    Ok(places.map(|place| provider.quota_holder(place).to_owned()).collect())
}

/// The tiers on offer, smallest first, where the models share a maker that has any.
fn ladder(models: &BTreeSet<String>) -> Vec<&'static Tier> {
    let smallest: BTreeSet<_> = models.iter().map(|model| Some(Tier::ladder(model).next()?.name)).collect();
    models.first().filter(|_| smallest.len() == 1).into_iter().flat_map(|model| Tier::ladder(model)).collect()
}

fn arrivals(planner: &Planner<'_>) -> Assumption {
    let how = match planner.load.arrivals() {
        Arrivals::Poisson | Arrivals::Recorded => "at random (Poisson)",
        Arrivals::Constant => "evenly",
    };
    let mut text = format!(
        "Conversations arrive {how}, and {} or more are measured at each rate.",
        number(planner.sample)
    );
    if planner.is_sampled_by_trips {
        text += " They are long, so that is few; a larger --sample steadies the answer.";
    } else if let Some(first) = planner.first_sample() {
        text += &format!(" They are long, so {} do for a rate that clearly misses the goal.", number(first));
    }
    Assumption { key: "load.arrivals".into(), text }
}
