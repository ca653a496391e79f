//! The random numbers of one call.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::shared::digest::digest;

/// Depends on nothing that a variant can change, so that variants meet the same luck.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Draws {
    pub seed: u64,
    pub conversation: u64,
    pub trip: usize,
    pub attempt: u32,
}

impl Draws {
    /// Each purpose has its own stream, so that switching faults on leaves the jitter as it was.
    pub(crate) fn stream(self, purpose: &str) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(digest((self, purpose)))
    }
}
