//! The `provider.latency` key.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::TimeSpan;

/// How long replies take: a name, or a table of times.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Latency {
    Named(LatencySource),
    Table(LatencyTable),
}

/// A reply takes `first_token + per_input_token × uncached input + per_output_token × output`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LatencyTable {
    /// Where the times that are left out come from, as when `latency` is a name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<LatencySource>,
    /// The fixed wait of every trip. It decides what an extra trip costs in time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_token: Option<TimeSpan>,
    /// The time to write one token, reasoning included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_output_token: Option<TimeSpan>,
    /// The time to read one token that is not cached. Small at hosted APIs, large on a CPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_input_token: Option<TimeSpan>,
    /// The standard deviation of a trip's time as a share of its mean, such as 0.3. It leaves the
    /// mean alone and lengthens the tail. At 0, percentiles show only queueing and the traces' mix.
    pub jitter: f64,
}

/// Where times come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum LatencySource {
    /// Replies take no time.
    None,
    /// Each trip's own time, where the recording has it.
    Recorded,
    /// A line fitted to the recorded times of each model.
    Fitted,
    /// The line measured for this model, whichever model is billed.
    ClaudeSonnet46,
    /// The guess used for a model with no measured line.
    Generic,
}

impl LatencySource {
    fn all() -> impl Iterator<Item = Self> {
        [Self::None, Self::Recorded, Self::Fitted, Self::ClaudeSonnet46, Self::Generic].into_iter()
    }

    fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Recorded => "recorded",
            Self::Fitted => "fitted",
            Self::ClaudeSonnet46 => "claude-sonnet-4-6",
            Self::Generic => "generic",
        }
    }
}

impl TryFrom<String> for LatencySource {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::all().find(|source| source.name().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            let names = Self::all().map(Self::name).collect::<Vec<_>>().join("`, `");
            format!("unknown latency `{text}`; use `{names}`, or set `first_token` and `per_output_token`")
        })
    }
}

impl From<LatencySource> for String {
    fn from(source: LatencySource) -> Self {
        source.name().into()
    }
}

impl JsonSchema for LatencySource {
    fn schema_name() -> Cow<'static, str> {
        "LatencySource".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": Self::all().map(Self::name).collect::<Vec<_>>() })
    }
}

// An untagged enum would hide which key of the table is wrong.
impl<'de> Deserialize<'de> for Latency {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrTable;

        impl<'de> Visitor<'de> for NameOrTable {
            type Value = Latency;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a name such as `recorded`, or a table of times")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Latency, E> {
                LatencySource::try_from(text.to_owned()).map(Latency::Named).map_err(E::custom)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Latency, A::Error> {
                LatencyTable::deserialize(MapAccessDeserializer::new(map)).map(Latency::Table)
            }
        }

        deserializer.deserialize_any(NameOrTable)
    }
}
