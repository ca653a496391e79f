//! Capacity that is bought or capped: Azure's PTUs, Vertex's GSUs, Bedrock's quota and the like.

mod config;
mod meter;
mod offer;
mod published;
mod words;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use toolfare_fixtures::Trace;
use toolfare_wire::{Refusal, Text};

pub use self::config::{CapacityKind, Provisioned, Term};
pub use self::meter::{Full, Meter};
pub use self::offer::{Claim, Offer};
use crate::billing::model::{Model, Models};
use crate::latency::span;
use crate::quota::Throttle;
use crate::shared::plain_name::plain_name;
use crate::{Answer, Call, Cause, ConfigError, Limit, Provider, ProviderSettings, Rejection, lock};

/// Of 30 days, which is the month of every price here.
pub const MINUTES_A_MONTH: f64 = 30.0 * 1440.0;

/// What the units did for a call to their model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cover {
    /// The share of the call that they served. The rest spilled.
    pub share: f64,
    /// The minutes of their whole rate that this took; of the input units', where output is sold apart.
    pub minutes: f64,
}

/// What a request's headers ask of the units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Wish {
    #[default]
    AsSet,
    Spill,
    NeverSpill,
    Bypass,
}

impl Provider {
    /// The terms of its bought capacity, once the model is known.
    pub fn offer(&self) -> Option<&Offer> {
        self.account.deployment.as_ref()?.offer.get()
    }

    /// `header` looks up a lower-case name.
    pub(crate) fn wish<'a>(&self, header: impl Fn(&'static str) -> Option<&'a str>) -> Wish {
        match self.config.provisioned.as_ref().and_then(|it| it.kind) {
            Some(CapacityKind::AzurePtu) if header("x-ms-spillover-deployment").is_some() => Wish::Spill,
            Some(CapacityKind::VertexGsu) => match header("x-vertex-ai-llm-request-type") {
                Some("dedicated") => Wish::NeverSpill,
                Some("shared") => Wish::Bypass,
                _ => Wish::AsSet,
            },
            _ => Wish::AsSet,
        }
    }

    /// The response headers that say who served a call.
    pub(crate) fn cover_headers(&self, cover: Option<Cover>) -> Vec<(&'static str, String)> {
        let header =
            self.offer().zip(cover).and_then(|(offer, cover)| match (offer.kind, cover.share > 0.0) {
                (CapacityKind::AzurePtu, false) => {
                    let name = offer.model_name.replace(|it: char| !it.is_ascii_graphic(), "-");
                    Some(("x-ms-spillover-from-deployment", name))
                }
                (CapacityKind::VertexGsu, true) => Some(("x-vertex-ai-llm-request-type", "dedicated".into())),
                _ => None,
            });
        header.into_iter().collect()
    }
}

/// The units of one account.
pub(crate) struct Deployment {
    config: Provisioned,
    /// With no trace and no model set, the first call names the model.
    offer: OnceLock<Offer>,
    meter: Mutex<Option<Meter>>,
}

impl Deployment {
    pub(crate) fn new(config: &Provisioned) -> Result<Self, ConfigError> {
        config.check()?;
        let offer = config.model.as_ref().map(|model| Offer::new(config, model)).transpose()?;
        let offer = offer.map_or_else(OnceLock::new, OnceLock::from);
        Ok(Self { config: config.clone(), offer, meter: Mutex::default() })
    }

    /// `by_the_token` admits the call to the ordinary quota, if it needs that.
    pub(crate) fn admit(
        &self,
        now: Duration,
        (call, wish): (&Call<'_>, Wish),
        model: &Model,
        answer: &Answer,
        by_the_token: impl FnOnce() -> Result<(), Rejection>,
    ) -> Result<Option<Cover>, Rejection> {
        let bad_request =
            |problem: String| Rejection::from(call.protocol.refuse(Refusal::BadRequest(&problem)));
        let Some(size) = self.config.size() else { return by_the_token().map(|()| None) };
        let offer = match self.offer.get() {
            Some(offer) => offer,
            None => {
                let offer = Offer::new(&self.config, &model.name).map_err(|error| bad_request(error.0))?;
                self.offer.get_or_init(|| offer)
            }
        };
        if offer.model != model.plain_name || wish == Wish::Bypass {
            return by_the_token().map(|()| None);
        }
        let usage = &answer.bill.usage;
        let claim = offer.claim(usage, call.request.settings.max_output_tokens, answer.bill.cost_usd);
        let spills = wish == Wish::Spill || (wish == Wish::AsSet && self.config.spills());
        let mut meter = lock(&self.meter);
        let meter = meter.get_or_insert_with(|| offer.meter(size));
        let share = match (meter.room(now.as_secs_f64(), &claim), offer.longest_prompt()) {
            (Ok(share), _) if !claim.is_too_long => share,
            _ if spills => 0.0,
            (Err(full), _) if !claim.is_too_long => return Err(refusal(offer.kind, call, &model.name, full)),
            (_, longest) => {
                return Err(Rejection::overflow(call.protocol, usage.input, longest.unwrap_or(0)));
            }
        };
        if share < 1.0 || matches!(offer.kind, CapacityKind::AnthropicPriority | CapacityKind::BedrockQuota) {
            by_the_token()?;
        }
        if share > 0.0 {
            meter.take(&claim, answer.pace.done.as_secs_f64());
        }
        Ok(Some(Cover { share, minutes: share * offer.units_for(claim.takes)[0] / size[0] }))
    }
}

/// Only Azure says how long to wait.
fn refusal(kind: CapacityKind, call: &Call<'_>, model: &Text, full: Full) -> Rejection {
    let [capacity, used, requested] = [full.capacity, full.used, full.requested].map(|it| it.round() as u64);
    let wait = full.wait.map(span);
    let throttle = Throttle { limit: Limit::Tpm, capacity, used, requested, wait, state: Vec::new() };
    let retry_after = wait.filter(|_| kind == CapacityKind::AzurePtu);
    Rejection {
        cause: Cause::Provisioned,
        retry_after,
        ..Rejection::throttled(call.protocol, model, throttle)
    }
}

/// `settings`, with the model that its units are for: the one that is set, or that `traces` send most tokens.
pub(crate) fn with_model(
    settings: &ProviderSettings,
    traces: &[Arc<Trace>],
    models: &Models,
) -> Result<ProviderSettings, ConfigError> {
    let mut settings = settings.clone();
    let Some(config) = &mut settings.provisioned else { return Ok(settings) };
    let mut sent = BTreeMap::<String, (u64, String)>::new();
    if let Some(name) = &settings.stable.model {
        sent.insert(plain_name(name), (0, name.clone()));
    } else {
        for trip in traces.iter().flat_map(|trace| &trace.trips) {
            let model = models.get(crate::ModelRef::of(trip));
            let (tokens, _) =
                sent.entry(model.plain_name.clone()).or_insert_with(|| (0, model.name.to_string()));
            *tokens =
                tokens.saturating_add(trip.usage.map_or(1, |usage| usage.input.saturating_add(usage.output)));
        }
    }
    match &config.model {
        None => config.model = sent.into_values().max().map(|(_, name)| name),
        Some(name) if !sent.is_empty() && !sent.contains_key(&plain_name(name)) => {
            let called = Vec::from_iter(sent.into_values().map(|(_, name)| name).take(8)).join(", ");
            return Err(ConfigError(format!(
                "provider.provisioned.model is {name}, but the calls go to {called}; name one of those, or move \
                 them with provider.model"
            )));
        }
        Some(_) => {}
    }
    Ok(settings)
}
