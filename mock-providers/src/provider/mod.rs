//! The provider, without I/O: told the time and a request, it gives a timed answer or a rejection.

mod account;
mod assumptions;
pub(crate) mod batched;
pub(crate) mod call;
pub(crate) mod faults;
mod generated;
pub(crate) mod pricing;
pub(crate) mod rejection;
pub(crate) mod script;
mod slots;

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use toolfare_fixtures::Trace;
use toolfare_wire::{Reply, Request, Text, Usage};

use self::account::Account;
use self::generated::Generated;
use self::pricing::Pricing;
use self::script::{Script, recorded_ref};
use crate::billing::model::Models;
use crate::billing::{CachePolicy, Count, Sent};
use crate::latency::{Pacer, Sample, Timed};
use crate::locate::Locator;
use crate::provisioned::{self, Wish};
use crate::shared::digest::{DigestMap, digest};
use crate::shared::draws::Draws;
use crate::{
    Answer, Basis, Bill, CacheMode, Call, ConfigError, Fault, Limit, ModelRef, Pace, Place, PriceList,
    ProviderConfig, ProviderSettings, Rejection, tokens,
};

/// One provider account: its cache, quota and slots are shared by all the calls it handles.
pub struct Provider {
    pub(crate) config: ProviderSettings,
    pub(crate) scripts: Vec<Script>,
    models: Arc<Models>,
    pacer: Arc<Pacer>,
    generated: Generated,
    pub(crate) account: Account,
    /// `config.model`, as requests name models.
    model: Option<Text>,
    pricing: Pricing,
    seed: u64,
    pub(crate) paced: bool,
    /// Built for the first call that names no place.
    locator: OnceLock<Locator>,
    /// Counts the calls for generated text that name no place, and stands in for their conversation.
    unplaced_calls: AtomicU64,
}

/// What is to be said to a call, before the provider's state has its say.
struct Draft<'a> {
    place: Option<Place>,
    count: Cow<'a, Count>,
    timed: Option<Timed>,
    reply: Cow<'a, Reply>,
}

impl Provider {
    /// With no traces, the provider answers every request with generated text.
    pub fn new(traces: Vec<Arc<Trace>>, config: &ProviderSettings, seed: u64) -> Result<Self, ConfigError> {
        Ok(Self::with_pace_of(&traces, config, seed)?.playing(traces))
    }

    /// A provider of `traces` that were made from the `recorded` ones, to whose times its pace is fitted.
    pub fn of_edited(
        recorded: &[Arc<Trace>],
        traces: Vec<Arc<Trace>>,
        config: &ProviderSettings,
        seed: u64,
    ) -> Result<Self, ConfigError> {
        Ok(Self::set_up(recorded, &traces, config, seed)?.playing(traces))
    }

    /// A provider of no traces, whose pace is fitted to the recorded times of `traces`.
    /// [`Self::for_traces`] makes any number of providers from it.
    pub fn with_pace_of(
        traces: &[Arc<Trace>],
        config: &ProviderSettings,
        seed: u64,
    ) -> Result<Self, ConfigError> {
        Self::set_up(traces, traces, config, seed)
    }

    fn set_up(
        recorded: &[Arc<Trace>],
        traces: &[Arc<Trace>],
        config: &ProviderSettings,
        seed: u64,
    ) -> Result<Self, ConfigError> {
        let model = config.model.as_deref().map(|name| Text::from(name.trim()));
        if model.as_ref().is_some_and(Text::is_empty) {
            return Err(ConfigError("provider.model is empty; name a model or leave the key out".into()));
        }
        config.faults.check()?;
        batched::check(config)?;
        let models = Models::new(PriceList::new(config)?, config.server.is_some());
        let config = &provisioned::with_model(config, traces, &models)?;
        Ok(Self {
            config: config.clone(),
            pacer: Pacer::new(config.latency.as_ref(), || timed_trips(recorded, &models))?.into(),
            generated: Generated::new(config.reply_tokens)?,
            account: Account::new(config)?,
            scripts: Vec::new(),
            models: models.into(),
            model,
            pricing: Pricing::default(),
            seed,
            paced: true,
            locator: OnceLock::new(),
            unplaced_calls: AtomicU64::new(0),
        })
    }

    /// A provider of `traces`, with an empty cache and a full quota. It has this one's settings and pace, and
    /// shares its looked-up models and prices.
    pub fn for_traces(&self, traces: Vec<Arc<Trace>>) -> Self {
        self.with(self.config.clone(), self.pacer.clone()).playing(traces)
    }

    /// `config` has this one's model and prices, and no setting that has not been checked.
    fn with(&self, config: ProviderSettings, pacer: Arc<Pacer>) -> Self {
        Self {
            account: Account::new(&config).expect("these settings have made a provider before"),
            config,
            pacer,
            generated: self.generated.clone(),
            scripts: Vec::new(),
            models: self.models.clone(),
            model: self.model.clone(),
            pricing: self.pricing.clone(),
            seed: self.seed,
            paced: self.paced,
            locator: OnceLock::new(),
            unplaced_calls: AtomicU64::new(0),
        }
    }

    fn playing(self, traces: Vec<Arc<Trace>>) -> Self {
        // What an API had cached tells nothing of what a server would.
        let is_on_server = self.has_server() && self.config.cache != Some(CacheMode::Off);
        let cache = if is_on_server { Some(CacheMode::Modelled) } else { self.config.cache };
        let script = |trace| Script::new(trace, &self.models, self.model.as_ref(), cache);
        Self { scripts: traces.into_iter().map(script).collect(), ..self }
    }

    /// For a caller that delivers each answer at once instead of waiting out its [`crate::Pace`]. What
    /// a request writes to the cache is then there for the very next one.
    pub fn unpaced(self) -> Self {
        Self { paced: false, ..self }
    }

    /// With what an `earlier` provider's calls left in its cache.
    pub fn after(mut self, earlier: Self) -> Self {
        self.account.take_cache_of(earlier.account);
        self
    }

    /// [`Self::for_traces`], for one of this provider's own.
    pub fn alone(&self, trace: usize) -> Self {
        self.for_traces(vec![self.scripts[trace].trace.clone()])
    }

    /// A provider of the same traces that never fails or makes a call wait, and that models its cache
    /// unless the cache is off. Its prices are those of the list's date.
    pub fn steady(&self) -> Self {
        let cache = self.config.cache.filter(|mode| *mode == CacheMode::Off).or(Some(CacheMode::Modelled));
        let ProviderConfig { model, prices, context_window, .. } = self.config.stable.clone();
        let config = ProviderConfig { model, prices, context_window, cache, ..ProviderConfig::default() };
        let traces = self.scripts.iter().map(|script| script.trace.clone()).collect();
        let pricing = Pricing { is_forecast: true, ..self.pricing.clone() };
        self.with(config.into(), Arc::default()).playing(traces).unpaced().priced(pricing)
    }

    /// The price of the model that a trip is billed as, when it is sent as its trace has it.
    pub fn quote(&self, place: Place) -> &crate::Quote {
        &self.scripts[place.trace].trips[place.trip].model.quote
    }

    /// Whether a trip's pace rests on its recorded time.
    #[doc(hidden)]
    pub fn is_timed(&self, trip: &toolfare_fixtures::Trip, same_model: bool) -> bool {
        self.pacer.recorded_total(trip.timing, same_model).is_some()
    }

    pub fn prices(&self) -> &PriceList {
        &self.models.prices
    }

    /// `now` is the time since the run began, on whichever clock the caller keeps.
    pub fn handle(&self, now: Duration, call: Call<'_>) -> Result<Answer, Rejection> {
        self.handle_wish(now, call, Wish::AsSet)
    }

    pub(crate) fn handle_wish(&self, now: Duration, call: Call<'_>, wish: Wish) -> Result<Answer, Rejection> {
        if call.place.is_some() || self.scripts.is_empty() {
            return self.answer(now, call, call.place, wish);
        }
        let equals = &self.locator().equals;
        let place = equals.take_turn(self.place_of(&call)?);
        let outcome = self.answer(now, call, Some(place), wish);
        if outcome.as_ref().map_or(true, |it| matches!(it.fault, Some(Fault::Cut | Fault::StreamError))) {
            equals.give_back(place);
        }
        outcome
    }

    fn answer(
        &self,
        now: Duration,
        call: Call<'_>,
        place: Option<Place>,
        wish: Wish,
    ) -> Result<Answer, Rejection> {
        let Draft { place, reply, count, timed } = self.draft(&call, place)?;
        let draws = self.draws(&call, place);
        let fault = self.config.faults.draw(now, draws, call.request.stream);
        if let Some(rejection) = fault.and_then(|fault| Rejection::of_fault(call.protocol, fault)) {
            return Err(rejection);
        }
        // A client that is answered at once skips the recorded time, so its cache is aged by that here.
        let skipping = place.filter(|_| !self.paced && call.place.is_none());
        let skipped = skipping.map(|it| self.scripts[it.trace].skipped(it.trip, &self.account.skipped));
        let aged = now + skipped.unwrap_or_default();
        let (usage, cache_basis, found) = self.account.read_cache(aged, &call, &count);
        let mut answer = Answer {
            place,
            bill: unpriced_bill(&count, usage, cache_basis),
            pace: if self.has_server() {
                Pace::PENDING
            } else {
                self.pacer.pace(&count.model, &usage, timed, draws)
            },
            under_way: None,
            fault: fault.filter(|_| reply.error.is_none()),
            quota: Vec::new(),
            cover: None,
            reply: reply.into_owned(),
        };
        self.config.faults.strike(call.protocol, &mut answer);
        self.charge(&mut answer, call.request, &count.model);
        self.account.admit(now, (&call, wish), &count, &mut answer)?;
        if self.has_server() {
            self.send_to_server(now, &call, &count, draws, &mut answer);
            return Ok(answer);
        }
        answer.pace = self.account.queue(now, &call, answer.pace)?;
        let delay = if self.paced { answer.pace.first_token } else { Duration::ZERO };
        self.account.write_cache(aged, now + delay, &call, &count, found);
        if call.request.stream {
            let Bill { model, usage, .. } = &answer.bill;
            let silent = tokens::unshown(call.protocol, model, &answer.reply.parts, usage);
            if silent > 0 {
                answer.pace =
                    self.pacer.after_silence(answer.pace, timed, silent as f64 / usage.output as f64);
            }
        }
        if answer.fault.is_none() && self.ends_its_trace(place) {
            self.account.end_conversation(&call);
        }
        Ok(answer)
    }

    /// Whether a client that names no place can be given this trip. It cannot be given an error that
    /// a retry got past.
    pub fn is_reachable(&self, trace: usize, trip: usize) -> bool {
        self.stand_in(trace, trip).is_some_and(|place| (place.trace, place.trip) == (trace, trip))
    }

    /// The trip that such a client is given for this trip's request: itself, if it is reachable.
    pub fn stand_in(&self, trace: usize, trip: usize) -> Option<Place> {
        let (own, first) = (Place { trace, trip, conversation: 0 }, self.first_stand_in(trace, trip)?);
        Some(if self.locator().equals.take_turns(own, first) { own } else { first })
    }

    /// The trip that it is given the first time that it asks.
    pub fn first_stand_in(&self, trace: usize, trip: usize) -> Option<Place> {
        let script = self.scripts.get(trace).filter(|script| trip < script.trips.len())?;
        self.locator().locate(&script.request(trip)).ok()
    }

    pub(crate) fn has_empty_reply_to(&self, request: &Request) -> bool {
        let found = self.locator().locate(request);
        found.is_ok_and(|place| self.scripts[place.trace].trace.trips[place.trip].reply.parts.is_empty())
    }

    /// The model whose quota a trip draws on, when it is sent as its trace has it.
    pub fn quota_holder(&self, place: Place) -> &str {
        &self.scripts[place.trace].trips[place.trip].model.quote.id
    }

    /// The limits of that model, other traffic's share included.
    pub fn quota_limits(&self, place: Place) -> Vec<(Limit, u64)> {
        let model = &self.scripts[place.trace].trips[place.trip].model;
        self.account.quota.as_ref().map(|quota| quota.limits(model)).unwrap_or_default()
    }

    fn locator(&self) -> &Locator {
        self.locator.get_or_init(|| Locator::new(&self.scripts))
    }

    fn draft(&self, call: &Call<'_>, place: Option<Place>) -> Result<Draft<'_>, Rejection> {
        let draft = match place {
            Some(_) if self.scripts.is_empty() => self.generate(call),
            Some(place) => self.replay(place, call)?,
            None => call.protocol.validate(call.request).map(|()| self.generate(call))?,
        };
        let memory = self.config.server.as_ref().and_then(|fleet| fleet.model.kv_tokens);
        match self.context_window(&draft).into_iter().chain(memory).min() {
            Some(window) if draft.count.usage.input > window => {
                Err(Rejection::overflow(call.protocol, draft.count.usage.input, window))
            }
            _ => Ok(draft),
        }
    }

    fn place_of(&self, call: &Call<'_>) -> Result<Place, Rejection> {
        let found = self.locator().locate(call.request);
        // The recording shows what the real host does with a request that breaks the rules.
        let recorded_so = |place: &Place| {
            let script = &self.scripts[place.trace];
            script.trace.trips[place.trip].prompt.protocol == call.protocol
                && call.protocol.validate(&script.request(place.trip)).is_err()
        };
        match call.protocol.validate(call.request) {
            Err(error) if !found.as_ref().is_ok_and(recorded_so) => {
                Err(Rejection { diverged: found.is_err(), ..error.into() })
            }
            _ => found.map_err(Rejection::diverged),
        }
    }

    /// `None` where the recording shows that the real provider took a request this long.
    fn context_window(&self, draft: &Draft) -> Option<u64> {
        let recorded = draft.timed.filter(|timed| timed.same_model).and_then(|timed| timed.usage);
        // An agent may have had a longer window than is listed, and compacts its history when that is full.
        let may_pass = |window: u64, place: Place| {
            let Trace { agent, trips, .. } = &*self.scripts[place.trace].trace;
            let is_rewritten =
                trips[place.trip].billed_as.as_ref().is_some_and(|it| it.rewritten_input.is_some());
            let has_passed = || trips.iter().filter_map(|trip| trip.usage).any(|usage| usage.input > window);
            agent.from_log && draft.count.same_model && (!is_rewritten || has_passed())
        };
        let is_binding = |&window: &u64| {
            draft.count.usage.input > window && !draft.place.is_some_and(|place| may_pass(window, place))
        };
        let listed = draft.count.model.quote.context_window.filter(is_binding);
        let window = self
            .config
            .context_window
            .or(listed.filter(|window| recorded.is_none_or(|it| it.input <= *window)));
        window.filter(|_| !(draft.count.same_request && recorded.is_some()))
    }

    fn replay(&self, place: Place, call: &Call<'_>) -> Result<Draft<'_>, Rejection> {
        let script = self.scripts.get(place.trace).filter(|script| place.trip < script.trips.len());
        let script = script.ok_or_else(|| {
            let (trace, trip) = (place.trace + 1, place.trip + 1);
            Rejection::diverged(format!(
                "There is no trip {trip} of trace {trace}. Give the server and the driver the same input."
            ))
        })?;
        let trip = &script.trace.trips[place.trip];
        let count = script.count(place.trip, call, &self.models, self.model.as_ref());
        let mut reply = Cow::Borrowed(&trip.reply);
        if !count.same_model {
            reply.to_mut().model = count.model.name.clone();
        }
        let (same_model, unchanged) = (count.same_model, count.same_request && count.same_reply);
        let timed = Timed { timing: trip.timing, usage: trip.usage, same_model, unchanged };
        Ok(Draft { place: Some(place), reply, count, timed: Some(timed) })
    }

    fn generate(&self, call: &Call<'_>) -> Draft<'_> {
        let asked = self.model.as_ref().unwrap_or(&call.request.model);
        let model = self.models.get(ModelRef { protocol: call.protocol, host: None, asked, answered: asked });
        let (reply, output) = self.generated.reply(call.request);
        let policy = match self.config.cache {
            Some(CacheMode::Off) => CachePolicy::Off,
            _ => CachePolicy::Modelled,
        };
        let count = Sent::new(call.protocol, call.request, model).generated(output, policy);
        Draft {
            place: None,
            reply: Cow::Owned(Reply { model: asked.clone(), ..reply }),
            count: Cow::Owned(count),
            timed: None,
        }
    }

    fn draws(&self, call: &Call<'_>, place: Option<Place>) -> Draws {
        let conversation = match (call.place, place) {
            (Some(place), _) => place.conversation,
            // Counted by trip, so that the order in which conversations interleave changes no draw.
            (None, Some(Place { trace, trip, .. })) => digest((
                trace,
                self.scripts[trace].trips[trip].unplaced_calls.fetch_add(1, Ordering::Relaxed),
            )),
            (None, None) => self.unplaced_calls.fetch_add(1, Ordering::Relaxed),
        };
        let trip = call.place.or(place).map_or(0, |place| place.trip);
        Draws { seed: self.seed, conversation, trip, attempt: call.attempt }
    }

    fn ends_its_trace(&self, place: Option<Place>) -> bool {
        place.is_some_and(|place| place.trip + 1 == self.scripts[place.trace].trips.len())
    }
}

/// The recorded times of the successful trips, by the digest of the id of the model that took them.
fn timed_trips(traces: &[Arc<Trace>], models: &Models) -> DigestMap<Vec<Sample>> {
    let mut samples = DigestMap::<Vec<Sample>>::default();
    for trip in traces.iter().flat_map(|trace| &trace.trips) {
        let usage = trip.usage.filter(|_| trip.reply.error.is_none());
        if let Some((usage, ms)) = usage.zip(trip.timing.total_ms.filter(|ms| *ms > 0.0)) {
            let model = models.get(recorded_ref(trip)).quote.id.digest();
            samples.entry(model).or_default().push(Sample { usage, seconds: ms / 1e3 });
        }
    }
    samples
}

fn unpriced_bill(count: &Count, usage: Usage, cache_basis: Basis) -> Bill {
    let Count { input_basis, output_basis, .. } = *count;
    let cost_basis = cache_basis.max(input_basis).max(output_basis);
    Bill { model: count.model.name.clone(), usage, cost_usd: None, input_basis, output_basis, cost_basis }
}
