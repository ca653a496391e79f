//! The trips of every trace, ready to be played in any order.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use toolfare_fixtures::{BilledAs, Origin, Trace, Trip};
use toolfare_wire::{Request, Text, Usage};

use crate::billing::{Anchor, CachePolicy, Count, Sent};
use crate::digest::digest;
use crate::latency::Sample;
use crate::model::{Model, Models};
use crate::{CacheMode, Call, ModelRef};

pub(crate) struct Script {
    pub trace: Arc<Trace>,
    /// One for each trip.
    pub cues: Vec<Cue>,
    pub cache: CachePolicy,
    /// The model calls tools that the recording does not define, as is usual in spans.
    lacks_tools: bool,
}

pub(crate) struct Cue {
    /// The trip as the trace now has it.
    pub exchange: Arc<BilledAs>,
    pub anchor: Anchor,
    /// The model billed for the request as the trace has it.
    pub model: Arc<Model>,
    /// How many calls that named no place were given this trip.
    pub strangers: AtomicU64,
    /// The first request seen here, by digest. Under load, all the others are the same.
    first: OnceLock<(u64, Arc<Count>)>,
}

impl Script {
    pub(crate) fn new(
        trace: Arc<Trace>,
        models: &Models,
        model: Option<&Text>,
        cache: Option<CacheMode>,
    ) -> Self {
        let cues: Vec<Cue> = trace
            .trips
            .iter()
            .zip(trace.requests())
            .map(|(trip, request)| Cue::new(trip, request, models, model))
            .collect();
        let unsplit =
            |trip: &Trip| trip.billed_as.is_some() || (trip.usage.is_none() && trip.reply.error.is_none());
        let cache = match cache {
            Some(CacheMode::Off) => CachePolicy::Off,
            _ if trace.usage_only => CachePolicy::Recorded,
            Some(CacheMode::Modelled) => CachePolicy::Modelled,
            _ if trace.trips.iter().all(|trip| trip.usage.is_none()) => CachePolicy::Modelled,
            _ if trace.origin == Origin::Derived && !shows_no_cache(&trace, &cues) => CachePolicy::Reshaped,
            _ if trace.trips.iter().any(unsplit) => CachePolicy::PartlyRecorded,
            _ => CachePolicy::Recorded,
        };
        let lacks_tools = trace.trips.iter().all(|trip| trip.prompt.tools.is_empty())
            && trace.trips.iter().any(|trip| trip.reply.calls().next().is_some());
        Self { trace, cues, cache, lacks_tools }
    }

    /// `model` is the scenario's, which overrides the request's.
    pub(crate) fn count(
        &self,
        trip: usize,
        call: &Call<'_>,
        models: &Models,
        model: Option<&Text>,
    ) -> Arc<Count> {
        let count = || Arc::new(self.count_afresh(trip, call, models, model));
        let key = digest((call.protocol, call.request, call.place.is_some()));
        match self.cues[trip].first.get_or_init(|| (key, count())) {
            (first, counted) if *first == key => counted.clone(),
            _ => count(),
        }
    }

    fn count_afresh(&self, index: usize, call: &Call<'_>, models: &Models, model: Option<&Text>) -> Count {
        let (trip, cue) = (&self.trace.trips[index], &self.cues[index]);
        let model = match model {
            None if !call.request.model.is_empty() => {
                billed_model(trip, &cue.anchor, &call.request.model, models)
            }
            _ => cue.model.clone(),
        };
        if self.trace.usage_only && trip.usage.is_none() && trip.reply.error.is_none() {
            return Count::modelled(model, Usage::default());
        }
        if self.trace.usage_only || (trip.reply.error.is_some() && trip.usage.is_none()) {
            return Count::as_recorded(&cue.anchor, model, trip.usage.unwrap_or_default(), self.cache);
        }
        // The recorded bill already paid for the definitions, so adding the client's would count them twice.
        let incomparable = self.lacks_tools && call.place.is_none() && !call.request.tools.is_empty();
        let recorded = trip.usage.filter(|_| !incomparable);
        Sent::new(call.protocol, call.request, model).replayed(
            &cue.anchor,
            recorded,
            &trip.reply.parts,
            self.cache,
        )
    }
}

impl Cue {
    fn new(trip: &Trip, request: Request, models: &Models, model: Option<&Text>) -> Self {
        let exchange = Arc::new(BilledAs {
            protocol: trip.prompt.protocol,
            request,
            reply: trip.reply.clone(),
            is_borrowed: false,
        });
        let recorded = trip.billed_as.clone().unwrap_or_else(|| exchange.clone());
        let recorded_model = models.get(ModelRef {
            protocol: recorded.protocol,
            asked: &recorded.request.model,
            answered: &recorded.reply.model,
            ..ModelRef::of(trip)
        });
        let anchor = Anchor::new(recorded, recorded_model, trip.usage);
        let model = billed_model(trip, &anchor, model.unwrap_or(&trip.prompt.model), models);
        Self { exchange, anchor, model, strangers: AtomicU64::new(0), first: OnceLock::new() }
    }
}

/// Whether the recording resent a prompt long enough to cache, and never used the cache.
fn shows_no_cache(trace: &Trace, cues: &[Cue]) -> bool {
    let was_resent = |(trips, cues): (&[Trip], &[Cue])| {
        let is_long = |usage: Usage| usage.input >= cues[0].anchor.model.cache.minimum();
        let is_later =
            cues[0].anchor.exchange.request.messages.len() < cues[1].anchor.exchange.request.messages.len();
        trips[0].thread == trips[1].thread && is_later && trips[0].usage.is_some_and(is_long)
    };
    let mut usages = trace.trips.iter().filter_map(|trip| trip.usage);
    usages.all(|usage| usage.plain_input() == usage.input)
        && trace.trips.windows(2).zip(cues.windows(2)).any(was_resent)
}

/// The recorded model if `asked` names it; otherwise `asked` at the same host, or else at its maker's.
fn billed_model(trip: &Trip, anchor: &Anchor, asked: &Text, models: &Models) -> Arc<Model> {
    if *asked == anchor.exchange.request.model || *asked == anchor.model.name {
        return anchor.model.clone();
    }
    let at_host = ModelRef { asked, answered: asked, ..ModelRef::of(trip) };
    let hosted = models.get(at_host);
    if hosted.quote.tariff.is_some() {
        return hosted;
    }
    Some(models.get(ModelRef { host: None, ..at_host }))
        .filter(|it| it.quote.tariff.is_some())
        .unwrap_or(hosted)
}

/// The recorded times of the successful trips, by the id of the model that took them.
pub(crate) fn timed_trips(scripts: &[Script]) -> HashMap<Text, Vec<Sample>> {
    let mut samples: HashMap<Text, Vec<Sample>> = HashMap::new();
    for (trip, cue) in scripts.iter().flat_map(|script| script.trace.trips.iter().zip(&script.cues)) {
        let usage: Option<Usage> = trip.usage.filter(|_| trip.reply.error.is_none());
        if let Some((usage, ms)) = usage.zip(trip.timing.total_ms.filter(|ms| *ms > 0.0)) {
            let sample = Sample { usage, seconds: ms / 1e3 };
            samples.entry(cue.anchor.model.quote.id.clone()).or_default().push(sample);
        }
    }
    samples
}
