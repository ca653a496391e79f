use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use crate::is_default;

/// The tokens billed for one trip, with the same meaning for every provider.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    /// The whole prompt, cache reads and writes included.
    pub input: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_read: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write: u64,
    /// The part of `cache_write` kept for the provider's longer, dearer lifetime.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_long: u64,
    /// The whole reply, reasoning included.
    pub output: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reasoning: u64,
}

impl Usage {
    /// Input that was neither read from the cache nor written to it.
    pub fn plain_input(&self) -> u64 {
        self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            cache_write_long: self.cache_write_long.saturating_add(other.cache_write_long),
            output: self.output.saturating_add(other.output),
            reasoning: self.reasoning.saturating_add(other.reasoning),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), Add::add)
    }
}
