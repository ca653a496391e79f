//! The `[provider]` table: the stable [`ProviderConfig`], and the keys that it has no room for.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toolfare_mock_providers::batching::{Fleet, MOST_REPLICAS, Routing};
use toolfare_mock_providers::{Pricing, ProviderConfig, ProviderSettings};
use toolfare_wire::ServiceTier;

use super::bounded::Whole;
use super::server_file;
use crate::failure::Failure;

pub(crate) const MODEL_KEY: &str = "provider.model";

/// How the mock provider bills and paces its replies.
#[derive(Clone, Debug, Default, JsonSchema)]
pub(crate) struct ProviderKeys {
    #[schemars(flatten)]
    settings: ProviderSettings,
    /// Price every trip in this tier instead of the one that served it. Times stay as they are.
    service_tier: Option<Tier>,
    /// A file from `toolfare calibrate`. Every call then runs on that server, which batches requests and sets
    /// their times and cache reads.
    #[schemars(rename = "server")]
    server_file: Option<PathBuf>,
    /// How many copies of the server share the load. The default is 1.
    replicas: Option<Whole<1, MOST_REPLICAS>>,
    /// Which replica a request goes to. The default is `conversation`, which keeps its history cached.
    routing: Option<Routing>,
    /// What one replica costs for an hour, in US dollars. With it, `plan` prices hosting.
    pub replica_hour_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Tier {
    #[serde(alias = "default")]
    Standard,
    Batch,
    Flex,
    Priority,
    Fast,
    Ultrafast,
}

impl ProviderKeys {
    /// Reads the server that the keys name. Its path starts at `folder`.
    pub(super) fn read_server(&mut self, folder: &Path) -> Result<(), Failure> {
        let refuse = |problem: &str| Err(Failure::Input(problem.into()));
        let Some(file) = &self.server_file else {
            return match self.replicas.is_some() || self.routing.is_some() || self.replica_hour_usd.is_some()
            {
                true => refuse("replicas need provider.server, a file that `toolfare calibrate` writes"),
                false => Ok(()),
            };
        };
        if self.replica_hour_usd.is_some_and(|usd| !(usd > 0.0 && usd < 1e9)) {
            return refuse("provider.replica_hour_usd must be above 0, such as 2.5");
        }
        let model = server_file::read(&folder.join(file))
            .map_err(|it| Failure::Input(format!("provider.server: {it}")))?;
        let (replicas, routing) = (self.replicas.map_or(1, |it| it.0), self.routing.unwrap_or_default());
        self.settings.server = Some(Fleet { model, replicas, routing, is_idle: false });
        Ok(())
    }

    /// For calls that were made: each is priced at its own date.
    pub(crate) fn pricing(&self) -> Pricing {
        let tier = self.service_tier.and_then(|tier| ServiceTier::named(&format!("{tier:?}")));
        Pricing { tier, is_forecast: false }
    }

    /// For calls that are yet to be made.
    pub(crate) fn forecast(&self) -> Pricing {
        Pricing { is_forecast: true, ..self.pricing() }
    }

    pub(crate) fn settings(&self) -> ProviderSettings {
        self.settings.clone()
    }
}

impl Deref for ProviderKeys {
    type Target = ProviderSettings;

    fn deref(&self) -> &ProviderSettings {
        &self.settings
    }
}

impl DerefMut for ProviderKeys {
    fn deref_mut(&mut self) -> &mut ProviderSettings {
        &mut self.settings
    }
}

// With `serde(flatten)`, an error would lose its line and column.
impl<'de> Deserialize<'de> for ProviderKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for ProviderKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, table: A) -> Result<Self, A::Error> {
        let rest = MapAccessDeserializer::new(Rest { table, own: &mut self });
        self.settings.stable = ProviderConfig::deserialize(rest)?;
        Ok(self)
    }
}

/// A table less the keys that are read into `own`.
struct Rest<'a, A> {
    table: A,
    own: &'a mut ProviderKeys,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Rest<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.table.next_key::<String>()? {
            match key.as_str() {
                "server" => self.own.server_file = self.table.next_value()?,
                "replicas" => self.own.replicas = self.table.next_value()?,
                "routing" => self.own.routing = self.table.next_value()?,
                "replica_hour_usd" => self.own.replica_hour_usd = self.table.next_value()?,
                "service_tier" => self.own.service_tier = self.table.next_value()?,
                "provisioned" => self.own.settings.provisioned = self.table.next_value()?,
                _ => return seed.deserialize(key.into_deserializer()).map(Some),
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.table.next_value_seed(seed)
    }
}
