//! Load on a real endpoint, in real time.

mod alarm;
mod cap;
mod endpoint;
mod outgoing;
mod receive;
mod target;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::Client;
use reqwest::header::HeaderMap;
use tokio::time::sleep;
use toolfare_fixtures::Trip;
use toolfare_mock_providers::{ModelRef, Place, PriceList, TRACE_NAMES_PATH, Tariff, TraceNames};
use toolfare_reports::format::{counted, seconds};
use toolfare_results::load::{Cause, LoadResult};
use toolfare_results::{Assumption, VariantResult};
use toolfare_wire::{Protocol, Text};

pub(crate) use cap::Cap;
use endpoint::{Halt, Live};
use outgoing::Outgoing;
use receive::{MOST_REPLY_BYTES, root_cause};
use target::Key;
pub(crate) use target::Target;

use super::engine::{Engine, Run};
use super::watch::Watch;
use super::{Job, Outcome};
use crate::agent::Script;
use crate::engine::drive::Setback;
use crate::experiments::hosting;
use crate::failure::Failure;
use crate::output;

/// Each needs a connection, and so a port.
const MOST_AT_ONCE: usize = 10_000;
/// So many that every reply that has come is read before more requests start, and frees its connection.
const TASKS_A_TURN: u32 = 8 * MOST_AT_ONCE as u32;
/// As in the Python SDKs.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(100);
/// With the SDKs' own timeout and retries, a hung server would hold a run for half an hour.
const LEAST_PATIENCE: Duration = Duration::from_secs(30);

/// What the user asked of a live run.
pub(crate) struct Destination {
    pub target: Target,
    pub cap: Cap,
    /// The variable that holds the key, in place of the SDKs' own.
    pub key_from: Option<String>,
    pub start_at: Option<Timestamp>,
}

/// The endpoint under test, for all variants.
pub(super) struct Site {
    target: Target,
    cap: Cap,
    client: Client,
    keys: BTreeMap<Protocol, Key>,
    /// Set if it is toolfare's own mock.
    mock: Option<TraceNames>,
}

/// Runs the jobs one after another. They share the cap.
pub(super) fn run(jobs: &[Job<'_>], destination: Destination) -> Result<Vec<Outcome>, Failure> {
    let start_at = destination.start_at;
    let mut site = Site::new(destination)?;
    if site.cap.needs_prices() {
        jobs.iter().try_for_each(|job| site.check_prices(job))?;
    }
    hosting::allow_many_connections();
    // One thread spends least on each request; shards use more.
    let runtime =
        tokio::runtime::Builder::new_current_thread().event_interval(TASKS_A_TURN).enable_all().build();
    let runtime = runtime.map_err(|error| Failure::Run(format!("cannot start the driver: {error}")))?;
    site.mock = runtime.block_on(site.probe())?;
    let encoded = jobs.iter().map(|job| site.encode(job)).collect::<Result<Vec<_>, _>>()?;
    let watch = Watch::start()?;
    let outcomes = runtime.block_on(async {
        let mut late = wait_for_start(start_at, &watch).await;
        let (mut outcomes, mut halt) = (Vec::new(), None);
        for (job, trips) in jobs.iter().zip(encoded) {
            let live = Live::new(&site, trips);
            halt.into_iter().for_each(|why| live.halt(why));
            let mut outcome = site.drive(job, &live, &watch).await;
            outcome.warnings.extend(late.take());
            outcomes.push(outcome);
            halt = live.halted();
        }
        outcomes
    });
    // A name lookup that hangs must not keep the result from being written.
    runtime.shutdown_background();
    Ok(outcomes)
}

/// Returns a warning if the time has passed.
async fn wait_for_start(start_at: Option<Timestamp>, watch: &Watch) -> Option<String> {
    let start_at = start_at?;
    let left = || Duration::try_from(Timestamp::now().duration_until(start_at)).ok();
    if left().is_none() {
        let late = seconds(Timestamp::now().duration_since(start_at).as_secs_f64());
        return Some(format!(
            "the run started {late} after --start-at, so its load is that far behind other shards'"
        ));
    }
    output::note(&format!("Waiting until {start_at}."));
    while let Some(left) = left().filter(|_| watch.goes_on()) {
        sleep(left.min(TICK)).await;
    }
    None
}

impl Site {
    fn new(Destination { target, cap, key_from, .. }: Destination) -> Result<Self, Failure> {
        let key = |protocol| {
            let variable =
                key_from.as_deref().or_else(|| target.key_variable(protocol, target::environment))?;
            Some(Key::read(variable).map(|key| (protocol, key)))
        };
        let keys =
            Protocol::ALL.into_iter().filter_map(key).collect::<Result<_, _>>().map_err(Failure::Input)?;
        let client = target.base.client(CONNECT_TIMEOUT);
        let client =
            client.map_err(|error| Failure::Run(format!("cannot set up HTTP: {}", root_cause(&error))))?;
        Ok(Self { target, cap, client, keys, mock: None })
    }

    /// Finds out, with no key and at no cost, whether anything listens and whether it is the mock.
    async fn probe(&self) -> Result<Option<TraceNames>, Failure> {
        let asked =
            self.client.get(self.target.base.origin() + TRACE_NAMES_PATH).timeout(CONNECT_TIMEOUT + TICK);
        match asked.send().await {
            Err(error) if error.is_connect() => {
                Err(Failure::Run(format!("cannot reach {}: {}", self.target, root_cause(&error))))
            }
            Ok(response)
                if response.content_length().is_some_and(|bytes| bytes <= MOST_REPLY_BYTES as u64) =>
            {
                Ok(response.bytes().await.ok().and_then(|body| serde_json::from_slice(&body).ok()))
            }
            _ => Ok(None),
        }
    }

    fn mock_traces(&self) -> Option<&[String]> {
        self.mock.as_ref().map(|mock| mock.toolfare_traces.as_slice())
    }

    /// A mock with no traces answers for any.
    fn trace_at_mock(&self, name: &str) -> Option<usize> {
        let names = self.mock_traces()?;
        if names.is_empty() { Some(0) } else { names.iter().position(|known| known == name) }
    }

    fn headers(&self, protocol: Protocol) -> Result<HeaderMap, Failure> {
        let key = self.keys.get(&protocol).filter(|_| self.mock.is_none());
        target::headers(protocol, key).map_err(Failure::Input)
    }

    /// Servers quote the key that they reject.
    fn without_keys(&self, setback: Setback) -> Setback {
        let mut error = (*setback.error).clone();
        for text in [&mut error.message, &mut error.code] {
            for key in self.keys.values() {
                if text.contains(&key.secret) {
                    *text = text.replace(&key.secret, "[key]").into();
                }
            }
        }
        Setback { error: error.into(), ..setback }
    }

    fn encode(&self, job: &Job<'_>) -> Result<Vec<Vec<Outgoing>>, Failure> {
        let provider = job.calm_provider()?;
        let trips_of = |(trace, script): (usize, &Script)| {
            let place = |trip| Place { trace, trip, conversation: trace as u64 };
            let encode = |trip| Outgoing::new(self, script, place(trip), job.model().as_ref(), &provider);
            (0..script.steps.len()).map(encode).collect()
        };
        job.prepared.scripts.iter().enumerate().map(trips_of).collect()
    }

    fn check_prices(&self, job: &Job<'_>) -> Result<(), Failure> {
        let (model, prices) = (job.model(), job.provider.prices());
        let mut trips = job.prepared.scripts.iter().flat_map(|script| &script.trace.trips);
        match trips.find(|trip| self.tariff(trip, model.as_ref(), prices).is_none()) {
            None => Ok(()),
            Some(trip) => Err(Failure::Input(format!(
                "--max-cost cannot stop a run on `{}`, which has no price; add --max-tokens, or give a price \
                 under provider.prices",
                model.as_ref().unwrap_or(trip.model())
            ))),
        }
    }

    /// A real host sets its own prices. This machine stands in for the recorded one.
    fn tariff(&self, trip: &Trip, model: Option<&Text>, prices: &PriceList) -> Option<Tariff> {
        let recorded = ModelRef::of(trip);
        let asked = model.map_or(recorded, |model| ModelRef { asked: model, answered: model, ..recorded });
        if !self.target.is_loopback() && self.mock.is_none() {
            return prices.tariff(ModelRef { host: Some(&self.target.base.host().into()), ..asked });
        }
        prices.tariff(asked).or_else(|| model.and_then(|_| prices.tariff(ModelRef { host: None, ..asked })))
    }

    async fn drive(&self, job: &Job<'_>, live: &Live<'_>, watch: &Watch) -> Outcome {
        let engine = Engine::new(&job.prepared, &job.provider, &job.traffic, MOST_AT_ONCE);
        let patience = || LEAST_PATIENCE.max(3 * live.slowest.get().max(job.slowest_trip()));
        let gives_up = job.prepared.variant.config.agent.client.timeout.is_none();
        let oversee = async {
            loop {
                if !watch.goes_on() {
                    live.halt(Halt::Interrupt);
                } else if gives_up && !engine.expects_arrival.get() && live.silence() > patience() {
                    live.halt(Halt::Silence);
                }
                watch.show(&engine, live.elapsed());
                sleep(TICK).await;
            }
        };
        let run: Run = tokio::select! {
            biased;
            run = oversee => run,
            run = engine.run(live, || live.halted().is_none()) => run,
        };
        watch.clear();
        let mut outcome = job.outcome(engine, &run);
        self.describe(job, &mut outcome.variant);
        outcome.warnings.extend(self.warnings(live, patience()));
        outcome.warnings.extend(outcome.variant.load.iter().flat_map(|load| self.findings(load)));
        outcome
    }

    /// The scenario's provider played no part, so its assumptions give way to the endpoint's.
    fn describe(&self, job: &Job<'_>, variant: &mut VariantResult) {
        let of_provider = job.provider.assumptions();
        variant.assumptions.retain(|it| of_provider.iter().all(|(_, text)| *text != it.text));
        let source = match self.mock {
            Some(_) => "The endpoint is toolfare's mock, whose own result lists what it assumed.",
            None => "Times are measured, and tokens are the endpoint's own, whatever it answered.",
        };
        let prices = format!("Cost is those tokens at the prices of {}.", job.provider.prices().id());
        variant.assumptions.push(Assumption { key: String::new(), text: source.into() });
        variant.assumptions.push(Assumption { key: "provider.prices".into(), text: prices });
        if let Some(load) = &mut variant.load {
            load.setup.url = Some(self.target.to_string());
            let text = "Quota use takes the limits in the endpoint's headers to be for a minute, and charges \
                        them as the protocol's own provider does.";
            let assumption = Assumption { key: String::new(), text: text.into() };
            variant.assumptions.extend((!load.quota.is_empty()).then_some(assumption));
        }
    }

    fn warnings(&self, live: &Live<'_>, patience: Duration) -> impl Iterator<Item = String> {
        let halt = live.halted().and_then(|halt| match halt {
            Halt::Cap => {
                Some("stopped, because the next request could pass --max-cost or --max-tokens".into())
            }
            Halt::Silence => Some(format!(
                "the server said nothing for {}, so the requests in flight count as timed out; set \
                 agent.timeout to wait longer",
                seconds(patience.as_secs_f64())
            )),
            Halt::Interrupt => None,
        });
        let recounted = live.replies_without_usage.get();
        let recounted = (recounted > 0).then(|| {
            format!(
                "the endpoint reported no usage for {}, whose tokens are recounted",
                counted(recounted as f64, "request")
            )
        });
        halt.into_iter().chain(recounted)
    }

    fn findings(&self, load: &LoadResult) -> impl Iterator<Item = String> {
        let lag = load.driver_lag.percentile(99.0).unwrap_or(0.0);
        let trip = load.latency.trip.percentile(50.0).unwrap_or(0.0);
        let behind = (lag > 0.025 && lag > 0.05 * trip).then(|| {
            format!(
                "the driver fell behind: 1 request in 100 left {} late or more, which counts in the latency; \
                 lower the load, or split it with --shard",
                seconds(lag)
            )
        });
        let all_refused = load.served == 0 && load.main_setback() == Some(Cause::Refused);
        let hint = (all_refused && self.mock.is_none()).then(|| {
            "the endpoint refused every conversation; check its key (--key-from), its protocol (agent.protocol) \
             and its model (provider.model)"
                .to_owned()
        });
        behind.into_iter().chain(hint)
    }
}
