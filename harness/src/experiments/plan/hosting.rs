//! The plan of a batching server: what limits it, how far it is from the runs that it was fitted to, and what
//! it costs against an API.

use toolfare_mock_providers::batching::{Fleet, Routing};
use toolfare_mock_providers::{Answer, ProviderSettings};
use toolfare_reports::format::{list, number};
use toolfare_results::plan::{Against, Bound, Hosting, VariantPlan};
use toolfare_results::server::{Reach, ServerModel};
use toolfare_results::{Assumption, VariantResult};

use super::footprint::{BUSY, Footprint, tidy};
use super::planner::{Planner, Supply};
use super::sizing::shortfall;
use super::trial::Trial;
use crate::engine::Prepared;
use crate::failure::Failure;
use crate::scenario::{CacheMarks, key};

/// A limit is named if the server would carry this much more without it.
const WORTH_LIFTING: f64 = 1.1;
/// Replicas that take conversations in turn get them more evenly than one alone. More than these gain little.
const IN_TURN: u64 = 32;
/// Among so many, a request that goes anywhere hardly ever finds its history.
const AT_RANDOM: f64 = 200.0;

/// What the mean conversation asks of a replica, with all its history cached.
#[derive(Clone, Default)]
pub(super) struct Work {
    /// What its tokens add to steps, however many requests share those.
    seconds: f64,
    /// It is in so many steps,
    steps: f64,
    /// and holds so many tokens of memory, summed over them.
    token_steps: f64,
    /// Of those, the ones that its copies share.
    shared_token_steps: f64,
}

impl Work {
    /// `shared` is what the conversation's first trip found in the cache.
    pub(super) fn add(
        &mut self,
        ServerModel { ms, step_tokens, .. }: &ServerModel,
        answer: &Answer,
        shared: u64,
        weight: f64,
    ) {
        let usage = answer.bill.usage;
        let [input, cached, output] =
            [usage.input, usage.cache_read, usage.output].map(|tokens| tokens as f64);
        let (chunks, held, written) =
            ((input - cached) / *step_tokens as f64, input + output / 2.0, (output - 1.0).max(0.0));
        let writing = written * (ms.request + ms.context_token * held);
        self.seconds += weight * (ms.reading(cached, input) + (writing + chunks * ms.prompt_step) / 1e3);
        self.steps += weight * (chunks + written);
        self.token_steps += weight * (chunks + written) * held;
        self.shared_token_steps += weight * (chunks + written) * cached.min(shared as f64);
    }

    /// A replica's time for a conversation, if each limit alone set the size of its batches.
    pub(super) fn seconds_under(&self, model: &ServerModel) -> impl Iterator<Item = (Bound, f64)> {
        let own = (self.token_steps - self.shared_token_steps) / self.steps;
        let batches = [
            (Bound::Compute, Some(model.step_tokens as f64)),
            (Bound::RunningLimit, model.max_running.map(f64::from)),
            (Bound::KvMemory, model.kv_tokens.map(|tokens| (tokens as f64 / own).max(1.0))),
        ];
        let shared = |batch: f64| (model.ms.step + model.ms.doubling * batch.log2()) / 1e3 / batch;
        batches
            .into_iter()
            .filter_map(move |(bound, batch)| Some((bound, self.seconds + self.steps * shared(batch?))))
    }
}

/// How many replicas each simulated one may stand for.
pub(super) fn alike(fleet: &Fleet) -> f64 {
    f64::from(fleet.replicas) / if fleet.routing == Routing::Conversation { 1.0 } else { AT_RANDOM }
}

/// Makes `fleet` up to `scale` times smaller, and gives the true scale. A replica that stands for all gets only
/// one in so many arrivals, as it would among them.
pub(super) fn scale_down(fleet: &mut Fleet, scale: f64) -> (f64, u64) {
    let all = fleet.replicas;
    fleet.replicas = (f64::from(all) / scale).ceil() as u32;
    (
        f64::from(all) / f64::from(fleet.replicas),
        if fleet.replicas == 1 { IN_TURN.min(all.into()) } else { 1 },
    )
}

/// Which of a server's limits holds it to `rate`.
pub(super) fn limit(planner: &Planner<'_>, supply: &Supply, rate: f64) -> Result<Bound, Failure> {
    let Some(model) = supply.config.server.as_ref().map(|fleet| &fleet.model) else {
        return Ok(Bound::Nothing);
    };
    let carries_more = |max_running| {
        let mut config = supply.config.clone();
        config
            .server
            .iter_mut()
            .for_each(|it| it.model = ServerModel { max_running, kv_tokens: None, ..model.clone() });
        let lifted = supply.with(planner, config)?;
        Ok::<_, Failure>(shortfall(&planner.rough(), &lifted, WORTH_LIFTING * rate)?.is_none())
    };
    Ok(match (model.max_running, model.kv_tokens) {
        (None, None) => Bound::Compute,
        (running, Some(_)) if carries_more(running)? => Bound::KvMemory,
        (Some(_), _) if carries_more(None)? => Bound::RunningLimit,
        _ => Bound::Compute,
    })
}

/// `met` is the trial at `rate`, the highest.
pub(super) fn at_highest(planner: &Planner<'_>, fleet: &Fleet, supply: &Supply, met: &Trial) -> Hosting {
    let (rate, work, replicas) =
        (met.point.rate_per_minute, &supply.footprint.work, f64::from(fleet.replicas));
    let requests = rate / 60.0 / replicas * met.seconds_running();
    let held = work.token_steps / work.steps;
    let load = Reach {
        requests: tidy(requests),
        context_tokens: (requests * held).round(),
        input_tokens: met.mean_input().round(),
        saturated: false,
    };
    let replica_hour_usd = planner.prepared.variant.config.provider.replica_hour_usd;
    Hosting {
        replicas: fleet.replicas,
        cached_share: met.cached_share(),
        load,
        beyond_measured: fleet.model.measured.is_some_and(|it| it.passed_by(&load).next().is_some()),
        replica_hour_usd,
        cost_usd_per_conversation: replica_hour_usd.map(|usd| tidy(usd * replicas / 60.0 / rate)),
        against: None,
    }
}

/// Adds the comparison with an API to `plan`, and gives the server's warnings.
pub(super) fn add_to(
    plan: &mut VariantPlan,
    planner: &Planner<'_>,
    config: &ProviderSettings,
) -> Result<Vec<String>, Failure> {
    let named = planner.goal.against.as_ref();
    let (Some(fleet), rate) = (&config.server, plan.rate().unwrap_or_default()) else {
        return Ok(Vec::from_iter(named.map(|_| "--against has no effect without provider.server".into())));
    };
    let mut warnings = Vec::new();
    if fleet.model.kv_tokens.is_none() {
        let remedy = "set kv_tokens in its file, as vLLM and SGLang print it when they start";
        warnings.push(format!(
            "the server's KV memory is unknown, so this plan evicts nothing and is too hopeful; {remedy}"
        ));
    }
    if planner.is_sampled_by_trips && plan.limited_by == Bound::KvMemory {
        warnings.push(format!(
            "a sample of {} can miss a run of evictions and so give too high a rate; confirm it with --sample 4000",
            number(planner.sample)
        ));
    }
    let Some(hosting) = &mut plan.hosting else { return Ok(warnings) };
    if let Some(measured) = fleet.model.measured.filter(|_| hosting.beyond_measured) {
        let passed = measured
            .passed_by(&hosting.load)
            .map(|(what, ours, theirs)| format!("{} {what} against {}", number(ours), number(theirs)));
        warnings.push(format!(
            "this plan goes beyond the heaviest run that was measured, with {}; check it with \
             `toolfare calibrate --url URL --shape {:.0}x300`",
            list(passed, 3),
            hosting.load.input_tokens
        ));
    }
    let Some(hour_usd) = hosting.replica_hour_usd else {
        warnings.extend(
            named.map(|_| "--against needs the price of hosting; set provider.replica_hour_usd".into()),
        );
        return Ok(warnings);
    };
    let (each, demand) = (rate / f64::from(fleet.replicas), planner.goal.demand);
    let (model, cost, assumptions) =
        at_api(planner, named, demand.and_then(|it| it.mean_rate()).unwrap_or(each))?;
    plan.assumptions.extend(assumptions);
    match cost.filter(|cost| *cost > 0.0) {
        Some(cost) => {
            let pays_from = hour_usd / 60.0 / cost;
            let is_carried = pays_from * demand.map_or(1.0, |it| it.peak_factor) <= each;
            let break_even_per_minute = is_carried.then(|| tidy(pays_from));
            hosting.against =
                Some(Against { model, cost_usd_per_conversation: tidy(cost), break_even_per_minute });
        }
        None => warnings.push(format!(
            "hosting is not compared with {model}, for want of a price; name an API model with --against"
        )),
    }
    Ok(warnings)
}

/// The models, the cost of a conversation on them, and what that assumes. With none named, they are those that
/// were recorded.
fn at_api(
    planner: &Planner<'_>,
    model: Option<&String>,
    rate: f64,
) -> Result<(String, Option<f64>, Vec<Assumption>), Failure> {
    let mut variant = planner.prepared.variant.clone();
    (variant.config.provider.model, variant.config.provider.server) = (model.cloned(), None);
    // Nobody would move to a model that waits for marks and send none.
    let is_marked =
        variant.traces.iter().flat_map(|it| &it.trips).any(|it| !it.prompt.cache_marks.is_empty());
    if model.is_some() && !is_marked && !variant.sets(key::cache_marks) {
        variant.config.agent.cache.cache_marks = CacheMarks::History;
    }
    let (prepared, load) = &Prepared::with_chances(&variant, planner.prepared.seed)?;
    let (planner, config) = (Planner { prepared, load, ..*planner }, variant.config.provider.settings());
    let cost = Footprint::measure(&planner, &config, rate.min(BUSY))?.cost_usd;
    let all =
        prepared.describe(VariantResult::default(), prepared.provider(&config)?.assumptions()).assumptions;
    let of_bill = all
        .into_iter()
        .filter(|it| ["provider.prices", "provider.cache", key::cache_marks].contains(&&*it.key));
    let assumptions =
        of_bill.map(|it| Assumption { text: format!("At the API: {}", it.text), ..it }).collect();
    let models = super::models(&planner, &config)?;
    Ok((if models.len() > 2 { "the recorded models".into() } else { list(models, 2) }, cost, assumptions))
}
