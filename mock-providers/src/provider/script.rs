//! The trips of every trace, ready to be played in any order.

use std::borrow::Cow;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use toolfare_fixtures::{Origin, Trace, Trip};
use toolfare_wire::{Messages, Request, Text, Usage};

use crate::billing::model::{Model, Models};
use crate::billing::scales::Scales;
use crate::billing::{Anchor, CachePolicy, Count, Sent};
use crate::cache::{Luck, luck};
use crate::shared::recent::same;
use crate::{CacheMode, Call, ModelRef, Terms, lock};

pub(crate) struct Script {
    pub trace: Arc<Trace>,
    /// One for each of the trace's.
    pub trips: Vec<ScriptedTrip>,
    pub cache: CachePolicy,
    /// Of each trip. A trace without content is played without them.
    histories: OnceLock<Vec<Messages>>,
    /// Not needed until a request is changed.
    scales: OnceLock<Scales>,
    /// The model calls tools that the recording does not define, as is usual in spans.
    lacks_tools: bool,
    /// Its requests cannot be counted but it has bills, so a call without one is taken to have had none.
    pub has_every_bill: bool,
    /// Of each trip, for a log that shows a cache in use.
    luck: Vec<Luck>,
    /// When each trip began in the recording, as far as that ages a cache.
    starts: OnceLock<Vec<Duration>>,
    /// What earlier conversations had skipped when this one began.
    skipped_earlier: Mutex<Duration>,
}

/// What the provider keeps beside a trip.
pub(crate) struct ScriptedTrip {
    /// The model that the recorded usage was billed by.
    pub recorded_model: Arc<Model>,
    /// The model billed for the request as the trace has it.
    pub model: Arc<Model>,
    /// When the recorded call was made.
    pub at: Option<Timestamp>,
    /// How many calls that named no place were given this trip.
    pub unplaced_calls: AtomicU64,
    /// Of the request as the trace has it. Under load, every request is that one.
    count: OnceLock<Box<Count>>,
}

impl Script {
    /// `model` is the scenario's, which overrides the request's.
    pub(crate) fn new(
        trace: Arc<Trace>,
        models: &Models,
        model: Option<&Text>,
        cache: Option<CacheMode>,
    ) -> Self {
        let dated = trace.trips.iter().zip(Terms::dates(&trace));
        let trips = Vec::from_iter(dated.map(|(trip, at)| ScriptedTrip::new(trip, at, models, model)));
        let lacks_tools = trace.trips.iter().all(|trip| trip.prompt.tools.is_empty())
            && trace.trips.iter().any(|trip| trip.reply.calls().next().is_some());
        let has_every_bill =
            (trace.agent.from_log || trace.usage_only) && trace.trips.iter().any(|trip| trip.usage.is_some());
        let shows_cache =
            || trace.trips.iter().filter_map(|it| it.usage).any(|it| it.plain_input() < it.input);
        let with_rules = trace.trips.iter().zip(trips.iter().map(|trip| trip.recorded_model.cache));
        let luck = if has_every_bill && shows_cache() { luck::of_log(with_rules) } else { Vec::new() };
        let (histories, scales, starts, skipped_earlier) = Default::default();
        let script = Self {
            trace,
            trips,
            cache: CachePolicy::Off,
            histories,
            scales,
            lacks_tools,
            has_every_bill,
            luck,
            starts,
            skipped_earlier,
        };
        Self { cache: script.cache_policy(cache), ..script }
    }

    /// The recorded time that a client has skipped by this trip, if it is answered at once. Conversations
    /// follow one another, so each counts on from the `furthest` that any had come when it began.
    pub(crate) fn skipped(&self, trip: usize, furthest: &Mutex<Duration>) -> Duration {
        let start = |ended: &mut Duration, trip: &Trip| {
            let start = *ended + trip.timing.pause();
            *ended = start + trip.timing.reply();
            Some(start)
        };
        let starts =
            self.starts.get_or_init(|| self.trace.trips.iter().scan(Duration::ZERO, start).collect());
        let (mut furthest, mut earlier) = (lock(furthest), lock(&self.skipped_earlier));
        if trip == 0 {
            *earlier = *furthest;
        }
        let skipped = *earlier + (starts[trip] - starts[0]);
        *furthest = skipped.max(*furthest);
        skipped
    }

    /// A trip's request as the trace has it.
    pub(crate) fn request(&self, trip: usize) -> Request {
        self.trace.trips[trip].request(self.history(trip).share())
    }

    pub(crate) fn history(&self, trip: usize) -> &Messages {
        &self.histories.get_or_init(|| self.trace.histories().collect())[trip]
    }

    pub(crate) fn count(
        &self,
        trip: usize,
        call: &Call<'_>,
        models: &Models,
        model: Option<&Text>,
    ) -> Cow<'_, Count> {
        let count = |request| self.count_afresh(trip, &Call { request, ..*call }, models, model);
        if self.trace.usage_only || !self.has_request(trip, call) {
            return Cow::Owned(count(call.request));
        }
        // The trace's own copy shares its counts with the other trips', and keeps no client's history alive.
        Cow::Borrowed(self.trips[trip].count.get_or_init(|| {
            Box::new(self.count_afresh(trip, &Call { request: &self.request(trip), ..*call }, models, model))
        }))
    }

    /// Whether `call` is sent as the trace has it, in all that bears on its bill.
    fn has_request(&self, trip: usize, Call { protocol, request, .. }: &Call<'_>) -> bool {
        let prompt = &self.trace.trips[trip].prompt;
        (protocol, &request.model, &request.cache_marks)
            == (&prompt.protocol, &prompt.model, &prompt.cache_marks)
            && request.messages == *self.history(trip)
            && same(&request.settings, &prompt.settings)
            && same(&request.system, &prompt.system)
            && same(&request.tools, &prompt.tools)
    }

    fn count_afresh(&self, index: usize, call: &Call<'_>, models: &Models, model: Option<&Text>) -> Count {
        let (trip, scripted) = (&self.trace.trips[index], &self.trips[index]);
        let model = match model {
            None if !call.request.model.is_empty() => {
                billed_model(trip, &scripted.recorded_model, &call.request.model, models)
            }
            _ => scripted.model.clone(),
        };
        if self.trace.usage_only && trip.usage.is_none() && trip.reply.error.is_none() {
            return Count::modelled(model, Usage::default());
        }
        let was_free = match trip.usage {
            None => trip.reply.error.is_some() || self.has_every_bill,
            Some(usage) => usage.input == 0 && self.has_every_bill,
        };
        if self.trace.usage_only || was_free {
            return Count::as_recorded(
                &scripted.recorded_model,
                model,
                trip.usage.unwrap_or_default(),
                self.cache,
            );
        }
        // The recorded bill already paid for the definitions, so adding the client's would count them twice.
        let incomparable = self.lacks_tools && call.place.is_none() && !call.request.tools.is_empty();
        // No prompt is of no tokens: a gateway writes 0 where it has no count.
        let recorded = trip.usage.filter(|usage| usage.input > 0 && !incomparable);
        Sent::new(call.protocol, call.request, model).replayed(
            &self.anchor(index),
            recorded,
            &trip.reply.parts,
            self.cache,
            || self.scales().get(&scripted.recorded_model),
        )
    }

    fn anchor(&self, trip: usize) -> Anchor<'_> {
        let mut anchor =
            Anchor::new(&self.trace.trips[trip], || self.request(trip), &self.trips[trip].recorded_model);
        anchor.is_from_log = self.trace.agent.from_log;
        anchor.luck = self.luck.get(trip).copied();
        anchor
    }

    fn scales(&self) -> &Scales {
        let recorded = self.trace.trips.iter().enumerate().map(|(at, trip)| (&trip.thread, self.anchor(at)));
        self.scales.get_or_init(|| Scales::of(recorded))
    }

    fn cache_policy(&self, mode: Option<CacheMode>) -> CachePolicy {
        let trace = &self.trace;
        let unsplit =
            |trip: &Trip| trip.billed_as.is_some() || (trip.usage.is_none() && trip.reply.error.is_none());
        match mode {
            Some(CacheMode::Off) => CachePolicy::Off,
            _ if trace.usage_only => CachePolicy::Recorded,
            Some(CacheMode::Modelled) => CachePolicy::Modelled,
            _ if trace.trips.iter().all(|trip| trip.usage.is_none()) => CachePolicy::Modelled,
            _ if trace.origin == Origin::Derived && !self.shows_no_cache() => CachePolicy::Reshaped,
            _ if trace.trips.iter().any(unsplit) => CachePolicy::PartlyRecorded,
            _ => CachePolicy::Recorded,
        }
    }

    /// Whether the recording resent a prompt long enough to cache, and never used the cache.
    fn shows_no_cache(&self) -> bool {
        let trips = &self.trace.trips;
        let recorded_len = |at: usize| match &trips[at].billed_as {
            Some(recorded) => recorded.request.messages.len(),
            None => self.history(at).len(),
        };
        let was_resent = |at: usize| {
            let is_long = |usage: Usage| usage.input >= self.trips[at].recorded_model.cache.minimum();
            trips[at].thread == trips[at + 1].thread
                && recorded_len(at) < recorded_len(at + 1)
                && trips[at].usage.is_some_and(is_long)
        };
        trips.iter().filter_map(|trip| trip.usage).all(|usage| usage.plain_input() == usage.input)
            && (0..trips.len().saturating_sub(1)).any(was_resent)
    }
}

impl ScriptedTrip {
    fn new(trip: &Trip, at: Option<Timestamp>, models: &Models, model: Option<&Text>) -> Self {
        let recorded_model = models.get(recorded_ref(trip));
        let model = billed_model(trip, &recorded_model, model.unwrap_or(&trip.prompt.model), models);
        Self { recorded_model, model, at, unplaced_calls: AtomicU64::new(0), count: OnceLock::new() }
    }
}

/// The model of the exchange that a trip's usage and times were recorded for.
pub(crate) fn recorded_ref(trip: &Trip) -> ModelRef<'_> {
    trip.billed_as.as_ref().map_or(ModelRef::of(trip), |recorded| ModelRef {
        protocol: recorded.protocol,
        asked: &recorded.request.model,
        answered: &recorded.reply.model,
        ..ModelRef::of(trip)
    })
}

/// The recorded model if `asked` names it; otherwise `asked` at the same host, or else at its maker's.
fn billed_model(trip: &Trip, recorded: &Arc<Model>, asked: &Text, models: &Models) -> Arc<Model> {
    if asked == recorded_ref(trip).asked || *asked == recorded.name {
        return recorded.clone();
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
