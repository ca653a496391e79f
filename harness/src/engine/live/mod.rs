//! A real endpoint, in real time.

mod alarm;
mod ask;
mod cap;
mod endpoint;
mod header;
mod outgoing;
mod receive;
mod target;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;
use reqwest::Client;
use reqwest::header::{CONNECTION, HeaderMap, HeaderValue};
use toolfare_fixtures::{Secrets, Trip};
use toolfare_mock_providers::{ModelRef, Place, PriceList, Provider, Quote, TRACE_NAMES_PATH, TraceNames};
use toolfare_wire::{Protocol, Text};

pub(crate) use ask::{Answered, Asker, Asking, Attempt, Unanswered};
pub(crate) use cap::Cap;
pub(crate) use endpoint::{Halt, Live};
use header::Header;
use outgoing::Outgoing;
use receive::{MOST_REPLY_BYTES, root_cause};
use target::{Key, Signer};
pub(crate) use target::{Target, aws_region, environment};

use super::{FailedRequest, Prepared};
use crate::agent::Script;
use crate::failure::Failure;

/// As in the Python SDKs.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const TICK: Duration = Duration::from_millis(100);

/// What the user asked of a live run.
#[derive(Clone)]
pub(crate) struct Destination {
    pub target: Target,
    pub cap: Cap,
    /// The variable that holds the key, in place of the SDKs' own.
    pub key_from: Option<String>,
    /// They replace any others of the same names.
    pub headers: Vec<Header>,
    pub start_at: Option<Timestamp>,
}

impl Destination {
    /// llama.cpp closes a connection after a stream without saying so, which fails the next request on it.
    /// A new one costs little, unless it is over TLS.
    pub(crate) fn with_fresh_connections(mut self) -> Self {
        let is_plain = self.target.base.origin().starts_with("http:");
        self.headers.extend(is_plain.then(|| Header(CONNECTION, HeaderValue::from_static("close"))));
        self
    }
}

/// The endpoint under test, for all variants.
pub(crate) struct Site {
    pub target: Target,
    pub cap: Cap,
    client: Client,
    keys: BTreeMap<Protocol, Key>,
    signer: Option<Signer>,
    headers: HeaderMap,
    /// All that is sent as a credential, or may be one.
    secrets: Secrets,
    /// The numbers of its traces by their names, if it is toolfare's own mock.
    pub mock: Option<HashMap<String, usize>>,
}

impl Site {
    pub(crate) fn new(
        Destination { target, cap, key_from, headers, .. }: Destination,
    ) -> Result<Self, Failure> {
        let key = |protocol| {
            let variable =
                key_from.as_deref().or_else(|| target.key_variable(protocol, target::environment))?;
            Some(Key::read(variable).map(|key| (protocol, key)))
        };
        let keys: BTreeMap<_, Key> =
            Protocol::ALL.into_iter().filter_map(key).collect::<Result<_, _>>().map_err(Failure::Input)?;
        let signer = target.signer(environment);
        let client = target.base.client(CONNECT_TIMEOUT);
        let client =
            client.map_err(|error| Failure::Run(format!("cannot set up HTTP: {}", root_cause(&error))))?;
        let headers: HeaderMap = headers.into_iter().map(|Header(name, value)| (name, value)).collect();
        let mut secrets = Secrets::default();
        keys.values().for_each(|key| secrets.add(&key.secret));
        for (name, value) in &headers {
            secrets.notice_sent(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
        secrets.notice_url(target.route("/").as_str());
        signer.iter().flat_map(|it| it.keys.values()).flatten().for_each(|value| secrets.add(value));
        Ok(Self { target, cap, client, keys, signer, headers, secrets, mock: None })
    }

    /// Finds out, with no key and at no cost, whether anything listens and whether it is the mock.
    pub(crate) async fn probe(&mut self) -> Result<(), Failure> {
        let asked =
            self.client.get(self.target.base.origin() + TRACE_NAMES_PATH).timeout(CONNECT_TIMEOUT + TICK);
        let response = match asked.send().await {
            Ok(response) => response,
            Err(error) if error.is_connect() => {
                return Err(Failure::Run(format!("cannot reach {}: {}", self.target, root_cause(&error))));
            }
            Err(_) => return Ok(()),
        };
        if response.content_length().is_some_and(|bytes| bytes <= MOST_REPLY_BYTES as u64) {
            let body = response.bytes().await.unwrap_or_default();
            let numbered = |names: TraceNames| {
                names.toolfare_traces.into_iter().enumerate().rev().map(|(at, name)| (name, at)).collect()
            };
            self.mock = serde_json::from_slice(&body).ok().map(numbered);
        }
        Ok(())
    }

    /// The first that an OpenAI-compatible server lists.
    pub(crate) fn first_model(&self) -> Result<String, Failure> {
        let headers = target::headers(Protocol::OpenAiChat, self.keys.get(&Protocol::OpenAiChat));
        let asked = self.client.get(self.target.base.url_of("/v1/models")).timeout(2 * CONNECT_TIMEOUT);
        let asked = asked.headers(headers.map_err(Failure::Input)?);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Failure::Run(format!("cannot start the driver: {error}")))?;
        let body = runtime.block_on(async { asked.send().await?.bytes().await });
        let body = body
            .map_err(|error| Failure::Run(format!("cannot reach {}: {}", self.target, root_cause(&error))))?;
        let list = serde_json::from_slice::<serde_json::Value>(&body).unwrap_or_default();
        let first = list["data"][0]["id"].as_str().map(str::to_owned);
        first.ok_or_else(|| Failure::Input(format!("{} lists no model; name one with --model", self.target)))
    }

    /// A mock with no traces answers for any.
    fn trace_at_mock(&self, name: &str) -> Option<usize> {
        let names = self.mock.as_ref()?;
        if names.is_empty() { Some(0) } else { names.get(name).copied() }
    }

    /// Servers quote the key that they reject.
    fn without_keys(&self, failure: FailedRequest) -> FailedRequest {
        let mut error = (*failure.error).clone();
        for text in [&mut error.message, &mut error.code] {
            *text = self.secrets.censor_remark(text).into();
        }
        FailedRequest { error: error.into(), ..failure }
    }

    /// `calm` replays the scripts with no quota, queue or faults.
    pub(crate) fn encode(
        &self,
        prepared: &Prepared<'_>,
        calm: &Provider,
    ) -> Result<Vec<Vec<Outgoing>>, Failure> {
        let model = model_of(prepared);
        if self.mock.is_none() && prepared.variant.config.provider.pricing().tier.is_some() {
            return Err(Failure::Input(
                "provider.service_tier only changes a price, and an endpoint bills the tier that it serves; \
                 leave out the key or --url"
                    .into(),
            ));
        }
        let trips_of = |(trace, script): (usize, &Script)| {
            let place = |trip| Place { trace, trip, conversation: trace as u64 };
            let encode = |trip| Outgoing::new(self, script, place(trip), model.as_ref(), calm);
            (0..script.steps.len()).map(encode).collect()
        };
        prepared.scripts.iter().enumerate().map(trips_of).collect()
    }

    pub(crate) fn check_prices(&self, prepared: &Prepared<'_>, prices: &PriceList) -> Result<(), Failure> {
        let model = model_of(prepared);
        let mut trips = prepared.scripts.iter().flat_map(|script| &script.trace.trips);
        match trips.find(|trip| self.quote(trip, model.as_ref(), prices).tariff.is_none()) {
            None => Ok(()),
            Some(trip) => Err(Failure::Input(format!(
                "--max-cost cannot stop a run on `{}`, which has no price; add --max-tokens, or give a price \
                 under provider.prices",
                model.as_ref().unwrap_or(trip.model())
            ))),
        }
    }

    /// A real host sets its own prices. This machine stands in for the recorded one.
    fn quote(&self, trip: &Trip, model: Option<&Text>, prices: &PriceList) -> Quote {
        let recorded = ModelRef::of(trip);
        let asked = model.map_or(recorded, |model| ModelRef { asked: model, answered: model, ..recorded });
        if !self.target.base.is_loopback() && self.mock.is_none() {
            return prices.quote(ModelRef { host: Some(&self.target.base.host().into()), ..asked });
        }
        let quote = prices.quote(asked);
        if quote.tariff.is_none() && model.is_some() {
            prices.quote(ModelRef { host: None, ..asked })
        } else {
            quote
        }
    }
}

/// The model that replaces the recorded ones.
fn model_of(prepared: &Prepared<'_>) -> Option<Text> {
    prepared.variant.config.provider.model.as_deref().map(|name| name.trim().into())
}
