//! The prompt cache.
//!
//! A request's [`Plan`] says which prefixes it looks for and which it writes, by its model's
//! [`CacheRules`]. The [`Store`] holds them. [`carry_over`] is the other way to a split: from the
//! recording.

mod breaks;
mod chains;
mod layout;
pub(crate) mod luck;
mod plan;
mod prefixes;
mod rules;
mod spans;
mod store;
mod terms;
#[cfg(test)]
mod tests;

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolfare_wire::Usage;

pub(crate) use self::breaks::contrast;
pub use self::breaks::{Block, PrefixBreak, prefix_break};
pub(crate) use self::luck::{Luck, Reads};
pub(crate) use self::plan::Plan;
pub(crate) use self::prefixes::Prefixes;
pub(crate) use self::rules::CacheRules;
pub(crate) use self::store::{Lookup, Store};
use crate::tokens::Sizes;
pub use terms::CacheTerms;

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

    /// The same prefix is cached, but more or less of it is read and the rest written.
    pub(crate) fn within(self, reads: Reads, plan: &Plan) -> Self {
        let read = self.read.min(reads.most).max(reads.fewest);
        let Plan::AtMarks(marks) = plan else { return Self { read, ..self } };
        let write = (self.read + self.write).saturating_sub(read);
        let is_long = marks.writes.last().is_some_and(|last| last.long);
        let write_long =
            if is_long { write } else { self.write_long.saturating_sub(read.saturating_sub(self.read)) };
        Self { read, write, write_long }
    }

    pub(crate) fn applied_to(self, usage: Usage) -> Usage {
        Usage { cache_read: self.read, cache_write: self.write, cache_write_long: self.write_long, ..usage }
    }
}

/// The first index for which `holds`, which must then hold for all later ones; else the range's end.
fn first_where(mut range: Range<usize>, holds: impl Fn(usize) -> bool) -> usize {
    while range.start < range.end {
        let middle = range.start.midpoint(range.end);
        range = if holds(middle) { range.start..middle } else { middle + 1..range.end };
    }
    range.end
}

/// A request's sections at their billed sizes: all that comes before the history, each message, and the rest.
pub(crate) struct Sections<'a> {
    sizes: &'a Sizes,
    /// Billed tokens for each estimated one.
    scale: f64,
}

impl<'a> Sections<'a> {
    pub(crate) fn of(sizes: &'a Sizes, input: u64) -> Self {
        Self { sizes, scale: input as f64 / sizes.total().max(1) as f64 }
    }

    pub(crate) fn before_history(&self) -> f64 {
        self.start_of(1)
    }

    fn len(&self) -> usize {
        self.sizes.messages() + 2
    }

    fn start_of(&self, section: usize) -> f64 {
        let estimated = match section {
            0 => 0,
            _ if section == self.len() => self.sizes.total(),
            _ => self.sizes.before_message(section - 1),
        };
        estimated as f64 * self.scale
    }

    fn size_of(&self, section: usize) -> f64 {
        self.start_of(section + 1) - self.start_of(section)
    }

    /// The place in `other` that matches `offset` here. Messages are paired from the end, because a
    /// cached prefix ends where the previous trip did, whatever rounds were added or taken before.
    fn place_in(&self, other: &Self, offset: u64) -> u64 {
        let index = first_where(0..self.len(), |section| offset as f64 <= self.start_of(section + 1));
        if index == self.len() {
            return other.start_of(other.len()).round() as u64;
        }
        let paired = if index == 0 { 0 } else { (other.len() + index).saturating_sub(self.len()) };
        let (left, size) = (offset as f64 - self.start_of(index), self.size_of(index));
        let share = if paired == 0 && index > 0 { 1.0 } else { left / size.max(f64::MIN_POSITIVE) };
        (other.start_of(paired) + share * other.size_of(paired)).round() as u64
    }
}

/// Moves a recorded split onto a changed request: the same blocks are cached, at their new sizes.
pub(crate) fn carry_over(split: Split, recorded: &Sections, sent: &Sections) -> Split {
    let end = |offset: u64| recorded.place_in(sent, split.read.saturating_add(offset));
    let read = end(0);
    Split { read, write: end(split.write) - read, write_long: end(split.write_long.min(split.write)) - read }
}
