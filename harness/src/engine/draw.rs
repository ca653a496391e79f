//! The driver's random numbers. Each is a function of the seed and of what it decides, so neither the
//! order of events nor the split into shards can change it.

use toolfare_mock_providers::Place;
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Copy)]
pub(crate) enum Draw {
    /// The time until a conversation arrives.
    Gap {
        conversation: u64,
    },
    Trace {
        conversation: u64,
    },
    BackOff {
        place: Place,
        attempt: u32,
    },
}

impl Draw {
    /// From 0 to under 1.
    pub(crate) fn uniform(self, seed: u64) -> f64 {
        let words = match self {
            Self::Gap { conversation } => [0, conversation, 0, 0],
            Self::Trace { conversation } => [1, conversation, 0, 0],
            Self::BackOff { place, attempt } => [2, place.conversation, place.trip as u64, attempt.into()],
        };
        let bits = xxh3_64_with_seed(words.map(u64::to_le_bytes).as_flattened(), seed);
        (bits >> 11) as f64 / (1u64 << 53) as f64
    }
}
