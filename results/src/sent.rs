//! What a thread's requests said besides their sizes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// By name, the values that a field had. Where it had several, ` @` and a digest of their places follow.
pub type Fields = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sent {
    /// A tool's own are in its [`crate::Section`].
    pub fields: Fields,
    /// Where the user's command sent other fields than its recording has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unrecorded: Vec<FieldChange>,
    /// With `unrecorded`: the recording is of real requests, so a member that it lacks was not sent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_body_recorded: bool,
    /// A digest of all the text and media, digits included.
    pub content: String,
    /// Digests of which tools were offered together, and of their order.
    pub tools: [String; 2],
    /// Every place where the prompt stops repeating an earlier one, the dearest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cache_breaks: Vec<String>,
    /// Each agent that the thread was handed to, with a digest of its system prompt. The first has no name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub agents: BTreeMap<String, String>,
    /// The recorded names of the tools that now have others, by those others.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub renamed_tools: BTreeMap<String, String>,
    /// Stands for its first request's cache key. It tells only which threads of one run share theirs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_key: Option<u32>,
    /// The same for the recording's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_cache_key: Option<u32>,
    /// The token estimator counted some of its input.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_estimated: bool,
}

impl Sent {
    /// The place of a cache break.
    pub const TOOL_ORDER: &str = "the order of the tools";
    /// The field that holds the output limit where the reply reaches it.
    pub const CUT: &str = "the limit that cuts a reply";

    /// A handoff breaks the cache at the first tool that differs, and is one break whichever that is.
    pub fn is_same_break(place: &str, other: &str) -> bool {
        let [ours, theirs] =
            [place, other].map(|it| Some(it.strip_prefix("the definition of ")?.rsplit_once(", ")?.1));
        place == other || (ours.is_some() && ours == theirs)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FieldChange {
    pub field: String,
    /// Empty unless the field is a tool's.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tool: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl FieldChange {
    pub fn between<'a>(from: &'a Fields, to: &'a Fields, tool: &'a str) -> impl Iterator<Item = Self> + 'a {
        let names =
            BTreeSet::from_iter(from.keys().chain(to.keys()).filter(|it| from.get(*it) != to.get(*it)));
        names.into_iter().map(move |name| Self {
            field: name.clone(),
            tool: tool.into(),
            from: from.get(name).cloned(),
            to: to.get(name).cloned(),
        })
    }

    /// The values before and after, without their places.
    pub fn values(&self) -> [Option<&str>; 2] {
        [&self.from, &self.to].map(|value| value.as_deref()?.split(" @").next())
    }
}
