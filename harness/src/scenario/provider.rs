//! The `[provider]` table: the stable [`ProviderConfig`], and the keys that it has no room for.

use std::fmt;
use std::ops::{Deref, DerefMut};

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toolfare_mock_providers::{Pricing, ProviderConfig, ProviderSettings};
use toolfare_wire::ServiceTier;

pub(crate) const MODEL_KEY: &str = "provider.model";

/// How the mock provider bills and paces its replies.
#[derive(Clone, Debug, Default, JsonSchema)]
pub(crate) struct ProviderKeys {
    #[schemars(flatten)]
    settings: ProviderSettings,
    /// Price every trip in this tier instead of the one that served it. Times stay as they are.
    service_tier: Option<Tier>,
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
