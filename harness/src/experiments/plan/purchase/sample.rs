//! What conversations ask of the units when nothing holds them up.

use std::cell::RefCell;
use std::time::Duration;

use futures_util::future::join_all;
use toolfare_mock_providers::{Claim, Offer, Place, Provider};

use crate::engine::{Driver, NEVER, Simulated, TripEvent};
use crate::experiments::plan::planner::Planner;

/// One call to the units' model. Times are seconds.
#[derive(Clone, Copy)]
pub(super) struct Request {
    /// Since its conversation began.
    pub offset: f64,
    pub lasts: f64,
    pub claim: Claim,
    pub cost_usd: Option<f64>,
}

pub(super) struct Conversation {
    /// In seconds.
    pub began: f64,
    /// Its share of the traffic.
    pub weight: f64,
    pub requests: Vec<Request>,
    /// Of the calls that have a price.
    pub other_models_usd: f64,
}

/// `copies` are each conversation's first trip, its start and its weight. Those that weigh 0 only warm the cache.
pub(super) fn play(
    planner: &Planner<'_>,
    (provider, offer): (&Provider, &Offer),
    copies: impl Iterator<Item = (Place, Duration, f64)>,
) -> Vec<Conversation> {
    let (prepared, endpoint) = (planner.prepared, &Simulated::new(provider, &NEVER));
    let think_time = planner.load.think_time.map(|span| span.0);
    let driver = &Driver { endpoint, agent: &prepared.variant.config.agent, think_time, seed: prepared.seed };
    let conversations = copies.map(|(first, due, weight)| async move {
        let began = due.as_secs_f64();
        let sums = RefCell::new(Conversation { began, weight, requests: Vec::new(), other_models_usd: 0.0 });
        let observe = |event: TripEvent| {
            let (Some(answer), mut sums) = (&event.response.answer, sums.borrow_mut()) else { return };
            let (offset, lasts) = ((event.at - due).as_secs_f64(), answer.pace.done.as_secs_f64());
            let cost_usd = answer.bill.cost_usd;
            match claim(offer, &event) {
                Some(claim) => sums.requests.push(Request { offset, lasts, claim, cost_usd }),
                None => sums.other_models_usd += cost_usd.unwrap_or(0.0),
            }
        };
        driver.converse(&prepared.scripts[first.trace], first, due, observe).await;
        sums.into_inner()
    });
    let mut all = endpoint.run(join_all(conversations));
    all.retain(|conversation| conversation.weight > 0.0);
    all
}

/// `None` unless the units' model answered.
pub(in crate::experiments::plan) fn claim(offer: &Offer, event: &TripEvent) -> Option<Claim> {
    let max_tokens = event.request.and_then(|request| request.settings.max_output_tokens);
    offer.claim_of(&event.response.answer.as_ref()?.bill, max_tokens)
}

/// The sum of `amount` over the requests of the mean conversation.
pub(super) fn mean(sample: &[Conversation], amount: impl Fn(&Request) -> f64) -> f64 {
    sample.iter().map(|it| it.weight * it.requests.iter().map(&amount).sum::<f64>()).sum()
}
