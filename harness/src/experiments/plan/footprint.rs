//! What the average conversation takes of each limit, and the ceilings that follow.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use toolfare_mock_providers::{Limit, Place, Provider, ProviderSettings, QuotaConfig};
use toolfare_results::Basis;
use toolfare_results::plan::{Bound, Ceiling, QuotaNeed};

use super::hosting::Work;
use super::planner::Planner;
use super::purchase;
use crate::accounting::Account;
use crate::engine::draw::Draw;
use crate::engine::{Driver, NEVER, Simulated, TripEvent};
use crate::failure::Failure;

/// Conversations a minute at which any shared prefix stays cached.
pub(super) const BUSY: f64 = 60.0;
/// At one conversation a week, none does.
const IDLE: f64 = 1e-4;
const WARM_UP_COPIES: f64 = 300.0;
/// Enough to average out jitter, faults and the cache's luck. Long conversations do that in fewer.
const MEASURED_COPIES: f64 = 1000.0;
/// A limit that counts what it is charged and refuses nothing.
const ENDLESS: Option<u64> = Some(1 << 50);

/// Means for a conversation that never has to wait. Every trace runs equally often and is then weighted,
/// so the mix adds no sampling error.
#[derive(Clone, Default)]
pub(super) struct Footprint {
    /// By the model whose quota is charged.
    models: BTreeMap<String, Charges>,
    pub slot_seconds: f64,
    pub work: Work,
    /// Weighted, of the provisioned capacity.
    provisioned_tokens: f64,
    /// The user's thinking included.
    pub seconds: f64,
    pub longest_seconds: f64,
    pub cost_usd: Option<f64>,
    /// Of the calls that have a price.
    pub priced_usd: f64,
}

#[derive(Clone)]
struct Charges {
    /// A trip that goes to this model.
    place: Place,
    amounts: BTreeMap<Limit, f64>,
}

impl Footprint {
    /// `rate` matters only to how warm the cache is.
    pub(super) fn measure(
        planner: &Planner<'_>,
        config: &ProviderSettings,
        rate: f64,
    ) -> Result<Self, Failure> {
        let (rpm, input_tpm, output_tpm, tpm, rpd) = (ENDLESS, ENDLESS, ENDLESS, ENDLESS, ENDLESS);
        let quota =
            QuotaConfig { rpm, rpd, input_tpm, output_tpm, tpm, other_traffic: 0.0, ..config.quota.clone() };
        let mut counting = config.unlimited().with_quota(quota);
        counting.provisioned = config.provisioned.as_ref().map(|units| units.without_units());
        if let Some(fleet) = &mut counting.server {
            (fleet.replicas, fleet.model.kv_tokens) = (1, None);
        }
        let provider = &planner.prepared.provider(&counting)?;
        let footprint = &RefCell::new(Self { cost_usd: Some(0.0), ..Self::default() });
        let (endpoint, agent) = (&Simulated::new(provider, &NEVER), &planner.prepared.variant.config.agent);
        let driver = &Driver {
            endpoint,
            agent,
            think_time: planner.load.think_time.map(|span| span.0),
            seed: planner.prepared.seed,
        };
        let conversations = copies(planner, rate).map(|(first, due, weight)| async move {
            let script = &planner.prepared.scripts[first.trace];
            let account = RefCell::new(Account::new(script.trace.origin, Basis::Modelled));
            let shared = OnceCell::new();
            let observe = |event: TripEvent| {
                account.borrow_mut().handle(&event);
                if let Some((fleet, answer)) = config.server.as_ref().zip(event.response.answer.as_ref()) {
                    let shared = *shared.get_or_init(|| answer.bill.usage.cache_read);
                    footprint.borrow_mut().work.add(&fleet.model, answer, shared, weight);
                }
                footprint.borrow_mut().charge(provider, Place { trip: event.trip, ..first }, &event, weight);
            };
            let seconds = (driver.converse(script, first, due, observe).await.at - due).as_secs_f64();
            let (mut footprint, totals) = (footprint.borrow_mut(), account.into_inner().totals);
            footprint.cost_usd =
                footprint.cost_usd.zip(totals.billed.cost_usd).map(|(sum, cost)| sum + weight * cost);
            footprint.priced_usd += weight * totals.priced.usd;
            footprint.seconds += weight * seconds;
            footprint.longest_seconds = footprint.longest_seconds.max(seconds);
        });
        endpoint.run(join_all(conversations));
        Ok(footprint.take())
    }

    /// Adds what a request took of the provider's slots and quotas.
    fn charge(&mut self, provider: &Provider, place: Place, event: &TripEvent, weight: f64) {
        let Some(answer) = &event.response.answer else { return };
        self.slot_seconds += weight * answer.pace.done.as_secs_f64();
        let claim = provider.offer().and_then(|offer| purchase::claim(offer, event));
        self.provisioned_tokens += weight * claim.map_or(0.0, |claim| claim.takes[0]);
        let model = provider.quota_holder(place).to_owned();
        let charges = self.models.entry(model).or_insert(Charges { place, amounts: BTreeMap::new() });
        for bucket in &event.response.quota {
            *charges.amounts.entry(bucket.limit).or_default() += weight * bucket.charged as f64;
        }
    }

    /// Lowest first. A limit of which conversations take nothing has none.
    pub(super) fn ceilings(
        &self,
        planner: &Planner<'_>,
        config: &ProviderSettings,
    ) -> Result<Vec<Ceiling>, Failure> {
        let mut all = Vec::new();
        let mut add = |limit, model: Option<&String>, available: f64, each: f64, minutes: f64| {
            let (per_conversation, rate_per_minute) = (tidy(each), tidy(available / minutes / each));
            let ceiling =
                Ceiling { limit, model: model.cloned(), available, per_conversation, rate_per_minute };
            all.extend((each > 0.0).then_some(ceiling));
        };
        let provider = planner.prepared.provider(config)?;
        for (model, charges) in &self.models {
            for (limit, capacity) in provider.quota_limits(charges.place) {
                let available = tidy(capacity as f64 * (1.0 - config.quota.other_traffic));
                add(
                    Bound::Quota(limit),
                    Some(model),
                    available,
                    charges.of(limit),
                    limit.window().as_secs_f64() / 60.0,
                );
            }
        }
        if let Some((offer, tokens)) = provider.offer().and_then(|offer| Some((offer, offer.hard_limit()?))) {
            add(Bound::Provisioned, Some(&offer.model_name), tokens, self.provisioned_tokens, 1.0);
        }
        // A slot or a worker gives one second in each second.
        if let Some(slots) = config.slots {
            add(Bound::Slots, None, slots as f64, self.slot_seconds, 1.0 / 60.0);
        }
        if let Some(fleet) = &config.server {
            for (bound, seconds) in self.work.seconds_under(&fleet.model) {
                add(bound, None, fleet.replicas.into(), seconds, 1.0 / 60.0);
            }
        }
        if let Some(workers) = planner.workers() {
            add(Bound::Workers, None, workers as f64, self.seconds, 1.0 / 60.0);
        }
        all.sort_by(|a, b| a.rate_per_minute.total_cmp(&b.rate_per_minute));
        Ok(all)
    }

    pub(super) fn quota_needs(&self, rate: f64, other_traffic: f64) -> Vec<QuotaNeed> {
        let needs = self.models.iter().map(|(model, charges)| {
            let [rpm, input_tpm, output_tpm, tpm] =
                [Limit::Rpm, Limit::InputTpm, Limit::OutputTpm, Limit::Tpm]
                    .map(|limit| tidy(rate * charges.of(limit) / (1.0 - other_traffic)).ceil());
            QuotaNeed { model: model.clone(), rpm, input_tpm, output_tpm, tpm }
        });
        needs.collect()
    }
}

impl Charges {
    fn of(&self, limit: Limit) -> f64 {
        self.amounts.get(&limit).copied().unwrap_or_default()
    }
}

/// The traces in turn, at random times: each copy's first trip, its start, and its weight in the means.
pub(super) fn copies(planner: &Planner<'_>, rate: f64) -> impl Iterator<Item = (Place, Duration, f64)> {
    let mix: Vec<(usize, f64)> = planner.weights().collect();
    let [warm_up, measured] = [WARM_UP_COPIES, MEASURED_COPIES]
        .map(|copies| (copies * planner.affordable_share() / mix.len() as f64).ceil() as usize);
    let total = mix.iter().map(|(_, weight)| weight).sum::<f64>() * measured as f64;
    let (mean_gap, seed, mut due) = (60.0 / rate.clamp(IDLE, BUSY), planner.prepared.seed, Duration::ZERO);
    (0..(warm_up + measured) * mix.len()).map(move |index| {
        let ((trace, weight), conversation) = (mix[index % mix.len()], index as u64);
        due += Duration::from_secs_f64(-mean_gap * (1.0 - Draw::Gap { conversation }.uniform(seed)).ln());
        let weight = if index / mix.len() < warm_up { 0.0 } else { weight / total };
        (Place { trace, trip: 0, conversation }, due, weight)
    })
}

/// Drops the last digits, where a long sum leaves its rounding.
pub(super) fn tidy(value: f64) -> f64 {
    format!("{value:.9e}").parse().unwrap_or(value)
}
