//! A recording as it stands: its own usage, at list prices. Nothing here is estimated.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use jiff::Timestamp;
use toolfare_fixtures::{Trace, Trip};
use toolfare_mock_providers::{Answer, Bill, CacheTerms, Invoice, ModelRef, Pace, PriceList, Quote, Terms};
use toolfare_results::Basis;
use toolfare_wire::{Protocol, Text, Usage};

use super::TripEvent;

/// The protocol, and digests of the host and of the models asked for and answering.
type Model = (Protocol, Option<u64>, u64, u64);

/// Looks each model's price up once, for all threads.
pub(crate) struct Recorded {
    prices: PriceList,
    known: RwLock<HashMap<Model, Arc<Known>>>,
}

struct Known {
    quote: Quote,
    cache: Option<CacheTerms>,
}

/// Of one call.
pub(crate) struct Price {
    pub invoice: Invoice,
    /// `None` if the model has no prompt cache.
    pub cache: Option<CacheTerms>,
}

impl Recorded {
    pub(crate) fn new(prices: PriceList) -> Self {
        Self { prices, known: RwLock::default() }
    }

    /// One for each trip. It has an answer if the recording tells its usage, and a price if that is known.
    pub(crate) fn events<'a>(
        &self,
        trace: &'a Trace,
    ) -> impl Iterator<Item = (TripEvent<'a>, Option<Price>)> {
        trace.trips.iter().zip(Terms::dates(trace)).enumerate().map(move |(index, (trip, at))| {
            // A run's own sum is priced as so many equal trips: one long prompt would cost more than they do.
            let summed = trace.run_totals.zip(trace.trips.last());
            let summed =
                summed.map(|(run, last)| (last, run.usage.share(index as u64, trace.trips.len() as u64)));
            let billed = summed.or(trip.usage.map(|usage| (trip, usage)));
            let price = billed.and_then(|(trip, usage)| self.price(trip, usage, at));
            let response = billed.map(|(trip, usage)| answer(trip, usage, price.as_ref()).into());
            (TripEvent::new(index, &trip.thread, trip.prompt.protocol, response.unwrap_or_default()), price)
        })
    }

    fn price(&self, trip: &Trip, usage: Usage, at: Option<Timestamp>) -> Option<Price> {
        let Known { quote, cache } = &*self.known(trip);
        let terms = quote.terms(&trip.prompt.settings, &trip.reply, trip.usage, at);
        Some(Price { invoice: quote.invoice(&terms, usage)?, cache: *cache })
    }

    fn known(&self, trip: &Trip) -> Arc<Known> {
        let model = ModelRef::of(trip);
        let key =
            (model.protocol, model.host.map(Text::digest), model.asked.digest(), model.answered.digest());
        if let Some(known) = self.known.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return known.clone();
        }
        let quote = self.prices.quote(model);
        let cache = quote.tariff.as_ref().and_then(|tariff| CacheTerms::of(trip.model(), tariff));
        let known = Arc::new(Known { quote, cache });
        self.known.write().unwrap_or_else(PoisonError::into_inner).insert(key, known.clone());
        known
    }
}

fn answer(trip: &Trip, usage: Usage, price: Option<&Price>) -> Answer {
    let (basis, never) = (Basis::Recorded, Duration::ZERO);
    let (model, cost_usd) = (trip.model().clone(), price.map(|price| price.invoice.usd));
    let bill = Bill { model, usage, cost_usd, input_basis: basis, output_basis: basis, cost_basis: basis };
    let pace = Pace { queued: never, first_token: never, done: never, basis };
    Answer {
        place: None,
        reply: trip.reply.clone(),
        bill,
        pace,
        fault: None,
        quota: Default::default(),
        cover: None,
        under_way: None,
    }
}
