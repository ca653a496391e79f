//! The prompt cache.
//!
//! A request's [`Plan`] says which prefixes it looks for and which it writes, by its model's
//! [`CacheRules`]. The [`Store`] holds them. [`carry_over`] is the other way to a split: from the
//! recording.

mod breaks;
mod layout;
mod rules;
mod store;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolfare_wire::{Request, Text, Usage};

pub(crate) use self::breaks::contrast;
pub use self::breaks::{Block, PrefixBreak, prefix_break};
use self::layout::Layout;
pub(crate) use self::rules::{CacheRules, Plan};
pub(crate) use self::store::{Lookup, Store};
use crate::tokens::Estimate;

/// Where the split of input into cache reads, writes and plain tokens comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CacheMode {
    /// As the provider reported it. Exact for the recorded run, but blind to a change that breaks
    /// the prefix and to other traffic that would warm it.
    Recorded,
    /// By the provider's published rules, from a cold start.
    #[serde(alias = "modeled")]
    Modelled,
    /// All input at the plain price.
    Off,
}

/// The cached shares of a request's input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Split {
    pub read: u64,
    pub write: u64,
    pub write_long: u64,
}

impl Split {
    pub(crate) fn of(usage: &Usage) -> Self {
        Self { read: usage.cache_read, write: usage.cache_write, write_long: usage.cache_write_long }
    }

    pub(crate) fn applied_to(self, usage: Usage) -> Usage {
        Usage { cache_read: self.read, cache_write: self.write, cache_write_long: self.write_long, ..usage }
    }
}

/// `input` is the billed size of the request.
pub(crate) fn plan(rules: CacheRules, model: &Text, request: &Request, sizes: &Estimate, input: u64) -> Plan {
    match rules {
        CacheRules::None => Plan::default(),
        _ => rules.plan(request, &Layout::of(rules, model, request, sizes, input)),
    }
}

/// The billed sizes of a request's sections: all that comes before the history, then each message.
pub(crate) struct Sections(Vec<f64>);

impl Sections {
    pub(crate) fn of(request: &Request, sizes: &Estimate, input: u64) -> Self {
        let mut parts = sizes.history.iter();
        let head = sizes.total() - sizes.closing - parts.clone().sum::<u64>();
        let messages = request.messages.iter().map(|it| parts.by_ref().take(it.parts.len()).sum::<u64>());
        let scale = input as f64 / sizes.total().max(1) as f64;
        let all = [head].into_iter().chain(messages).chain([sizes.closing]);
        Self(all.map(|tokens| tokens as f64 * scale).collect())
    }

    /// The place in `other` that matches `offset` here. Messages are paired from the end, because a
    /// cached prefix ends where the previous trip did, whatever rounds were added or taken before.
    fn place_in(&self, other: &Self, offset: u64) -> u64 {
        let mut left = offset as f64;
        for (index, &size) in self.0.iter().enumerate() {
            if left <= size {
                let paired =
                    if index == 0 { 0 } else { (other.0.len() + index).saturating_sub(self.0.len()) };
                let share = if paired == 0 && index > 0 { 1.0 } else { left / size.max(f64::MIN_POSITIVE) };
                return (other.0[..paired].iter().sum::<f64>() + share * other.0[paired]).round() as u64;
            }
            left -= size;
        }
        other.0.iter().sum::<f64>().round() as u64
    }
}

/// Moves a recorded split onto a changed request: the same blocks are cached, at their new sizes.
pub(crate) fn carry_over(split: Split, recorded: &Sections, sent: &Sections) -> Split {
    let end = |offset: u64| recorded.place_in(sent, split.read.saturating_add(offset));
    let read = end(0);
    Split { read, write: end(split.write) - read, write_long: end(split.write_long.min(split.write)) - read }
}
