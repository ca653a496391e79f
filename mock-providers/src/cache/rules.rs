//! Where each provider keeps a prompt's prefix, and where it looks for one.

use std::fmt;

use toolfare_wire::{Maker, ModelName};

pub(super) const FIVE_MINUTES: u32 = 300;
pub(super) const HALF_AN_HOUR: u32 = 1800;
const OPENAI_MINIMUM: u64 = 1024;
const NOVA_MINIMUM: u64 = 1000;

// These follow the caching guides of Anthropic (August 2026), OpenAI (November 2026) and Google. Real bills
// from Gemini, and from GPT-5.6 at other hosts, sometimes show caching below the published minimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CacheRules {
    None,
    /// Anthropic, and Amazon's Nova: writes only at the client's marks.
    Marks {
        minimum: u64,
    },
    /// OpenAI from GPT-5.6: writes at the end of the newest message, and at marks.
    Breakpoints,
    /// Any prefix seen before is read, rounded down to a multiple of `step`. Writing is free.
    AnyPrefix {
        minimum: u64,
        step: u64,
        ttl_seconds: u32,
        published: bool,
    },
}

impl CacheRules {
    /// Only the size of its memory ends an entry's life.
    pub(crate) const OWN_SERVER: Self =
        Self::AnyPrefix { minimum: 1, step: 1, ttl_seconds: HALF_AN_HOUR, published: true };

    /// `discounted`: the model has a price for cache reads, so it has a cache of some kind.
    pub(crate) fn of(model: &ModelName, discounted: bool) -> Self {
        let version = model.version;
        let any_prefix =
            |minimum, step, ttl_seconds, published| Self::AnyPrefix { minimum, step, ttl_seconds, published };
        match model.rules_of {
            Maker::Anthropic => Self::Marks { minimum: anthropic_minimum(model) },
            Maker::OpenAi if version >= (5, 6) => Self::Breakpoints,
            Maker::OpenAi if version == (5, 5) => any_prefix(OPENAI_MINIMUM, 2048, HALF_AN_HOUR, true),
            Maker::Google if version >= (3, 0) => any_prefix(4096, 1, FIVE_MINUTES, false),
            Maker::Google if version == (2, 0) || version.0 == 1 => Self::None,
            Maker::Google => any_prefix(2048, 1, FIVE_MINUTES, false),
            Maker::Other if model.has("amazon.nova") => Self::Marks { minimum: NOVA_MINIMUM },
            _ if !discounted => Self::None,
            Maker::OpenAi => any_prefix(OPENAI_MINIMUM, 128, HALF_AN_HOUR, true),
            // DeepSeek, xAI and Mistral bills show reads from 128 tokens, mostly in steps of 64.
            Maker::Other => any_prefix(128, 64, FIVE_MINUTES, false),
        }
    }

    /// The shortest prompt that is cached.
    pub(crate) fn minimum(self) -> u64 {
        match self {
            Self::None => u64::MAX,
            Self::Marks { minimum } | Self::AnyPrefix { minimum, .. } => minimum,
            Self::Breakpoints => OPENAI_MINIMUM,
        }
    }
}

fn anthropic_minimum(model: &ModelName) -> u64 {
    let (opus, haiku) = (model.has("opus"), model.has("haiku"));
    match model.version {
        (5, 0) if model.has("sonnet") => 1024,
        (5.., _) => 512,
        (4, 7) if opus => 2048,
        (4, 5 | 6) if opus || haiku => 4096,
        (3, _) if haiku => 2048,
        _ => 1024,
    }
}

impl fmt::Display for CacheRules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::None => write!(f, "is taken to have no prompt cache"),
            Self::Marks { minimum } => {
                write!(
                    f,
                    "caches only up to the request's marks, from {minimum} tokens, by Anthropic's rules"
                )
            }
            Self::Breakpoints => write!(
                f,
                "caches up to the newest message and at marks, from {OPENAI_MINIMUM} tokens, by OpenAI's rules"
            ),
            Self::AnyPrefix { minimum, ttl_seconds, published, .. } => write!(
                f,
                "reads any prefix of {minimum} tokens or more that was sent in the last {} minutes, which is \
                 the best case{}",
                ttl_seconds / 60,
                if published { "" } else { " and partly a guess" }
            ),
        }
    }
}
