//! Where each provider keeps a prompt's prefix, and where it looks for one.

use std::fmt;

use toolfare_wire::Request;

use super::layout::{Layout, Stop};
use crate::model::{Maker, version};

const FIVE_MINUTES: u32 = 300;
const HALF_AN_HOUR: u32 = 1800;
const A_DAY: u32 = 24 * 3600;
/// How many places before a breakpoint Anthropic and OpenAI search.
const LOOK_BACK: usize = 20;
const OPENAI_MINIMUM: u64 = 1024;
const OPENAI_WRITES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CacheRules {
    None,
    /// Anthropic: writes only at the client's marks.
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

/// What one request does with the cache.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// Longest first.
    pub probes: Vec<Stop>,
    /// Shortest first.
    pub writes: Vec<Write>,
    pub minimum: u64,
    pub step: u64,
    pub bills_writes: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Write {
    pub stop: Stop,
    pub ttl_seconds: u32,
    /// Kept longer than the default, at the higher price.
    pub long: bool,
}

impl CacheRules {
    /// `discounted`: the model has a price for cache reads, so it has a cache of some kind.
    pub(crate) fn of(model: &str, discounted: bool) -> Self {
        let model = model.to_lowercase();
        let version = version(&model);
        let any_prefix =
            |minimum, step, ttl_seconds, published| Self::AnyPrefix { minimum, step, ttl_seconds, published };
        match Maker::of(&model) {
            Maker::Anthropic => Self::Marks { minimum: anthropic_minimum(&model, version) },
            Maker::OpenAi if version >= (5, 6) => Self::Breakpoints,
            Maker::OpenAi if version == (5, 5) => any_prefix(OPENAI_MINIMUM, 2048, HALF_AN_HOUR, true),
            Maker::Google if version >= (3, 0) => any_prefix(4096, 1, FIVE_MINUTES, false),
            Maker::Google if version == (2, 0) || version.0 == 1 => Self::None,
            Maker::Google => any_prefix(2048, 1, FIVE_MINUTES, false),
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

    pub(super) fn plan(self, request: &Request, layout: &Layout) -> Plan {
        let asked_ttl = request.settings.cache_ttl_seconds;
        let mut plan = match self {
            Self::None => Plan::default(),
            Self::Marks { minimum } => Plan { minimum, ..at_marks(request, layout) },
            Self::Breakpoints => at_breakpoints(request, layout),
            Self::AnyPrefix { minimum, step, ttl_seconds, .. } => {
                let ttl_seconds = asked_ttl.map_or(ttl_seconds, |asked| asked.min(ttl_seconds));
                // One entry for a whole run of calls or results keeps wide rounds from filling the store.
                let ends = layout.stops.chunk_by(|a, b| a.position == b.position).filter_map(<[Stop]>::last);
                let probes: Vec<Stop> = ends.chain(&layout.within_system).copied().collect();
                let writes = probes.iter().map(|&stop| Write { stop, ttl_seconds, long: false }).collect();
                Plan { probes, writes, minimum, step, bills_writes: false }
            }
        };
        plan.writes.retain(|write| write.stop.tokens >= plan.minimum);
        plan.writes.sort_by_key(|write| write.stop.tokens);
        plan.probes.sort_by_key(|stop| std::cmp::Reverse(stop.tokens));
        plan
    }
}

fn anthropic_minimum(model: &str, version: (u8, u8)) -> u64 {
    let (opus, haiku) = (model.contains("opus"), model.contains("haiku"));
    match version {
        (5, 0) if model.contains("sonnet") => 1024,
        (5.., _) => 512,
        (4, 7) if opus => 2048,
        (4, 5 | 6) if opus || haiku => 4096,
        (3, _) if haiku => 2048,
        _ => 1024,
    }
}

fn at_marks(request: &Request, layout: &Layout) -> Plan {
    let writes = layout.marked(request, FIVE_MINUTES);
    let in_reach = |stop: &&Stop| {
        writes.iter().any(|Write { stop: mark, .. }| {
            stop.tokens <= mark.tokens && (stop.position..stop.position + LOOK_BACK).contains(&mark.position)
        })
    };
    let probes = layout.stops.iter().filter(in_reach).copied().collect();
    Plan { probes, writes, minimum: 0, step: 1, bills_writes: true }
}

fn at_breakpoints(request: &Request, layout: &Layout) -> Plan {
    // A whole day is the earlier models' retention setting, which buys nothing on these.
    let asked = request.settings.cache_ttl_seconds.filter(|ttl| *ttl < A_DAY);
    let ttl_seconds = asked.unwrap_or(0).max(HALF_AN_HOUR);
    let marks: Vec<Stop> = layout.marked(request, HALF_AN_HOUR).iter().map(|write| write.stop).collect();
    let mut probes: Vec<Stop> = marks.iter().take(2).chain(marks.iter().rev().take(50)).copied().collect();
    let mut implicit = None;
    if !request.settings.cache_marks_only {
        implicit = layout.turn_ends.last().copied().or(layout.system_end);
        probes.extend(layout.turn_ends.iter().rev().take(1 + LOOK_BACK).chain(&layout.system_end));
    }
    let stops = implicit.into_iter().chain(marks.into_iter().rev()).take(OPENAI_WRITES);
    let writes = stops.map(|stop| Write { stop, ttl_seconds, long: ttl_seconds > HALF_AN_HOUR }).collect();
    Plan { probes, writes, minimum: OPENAI_MINIMUM, step: 1, bills_writes: true }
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
