//! Sorts the trips served from one trace into conversations.
//!
//! toolfare's own driver names the conversation. Other clients do not, but each copy of a trace asks
//! for the same trips: so the nth time that a trip is asked for belongs to the nth copy.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolfare_mock_providers::Call;

use super::Expected;
use super::observed::Observed;

/// A conversation with this many times its trace's trips is closed, so that retries hold no more memory.
const MAX_ATTEMPTS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Nth(u64),
    Named(u64),
}

#[derive(Clone)]
pub(crate) struct Copies {
    pub expected: Arc<Expected>,
    /// The sum of `expected.times`.
    trips_in_a_copy: usize,
    /// How often each trip has been played for clients that name no conversation.
    played: Vec<u64>,
    /// Copies before this one take no more trips.
    first_open: u64,
    open: BTreeMap<Key, Vec<Observed>>,
}

impl Copies {
    pub(crate) fn new(expected: Arc<Expected>) -> Self {
        let played = vec![0; expected.times.len()];
        let trips_in_a_copy = expected.times.iter().sum::<u32>() as usize;
        Self { expected, trips_in_a_copy, played, first_open: 0, open: BTreeMap::new() }
    }

    pub(crate) fn open(&self) -> usize {
        self.open.len()
    }

    /// The conversation that a trip belongs to. Call this once for each trip.
    pub(crate) fn assign(&mut self, call: Call<'_>, observed: &Observed) -> Key {
        if let Some(place) = call.place {
            return Key::Named(place.conversation);
        }
        let (played, times) =
            (&mut self.played[observed.trip()], self.expected.times[observed.trip()].max(1));
        let before = (*played).max(self.first_open * u64::from(times));
        *played = before + u64::from(!observed.is_broken());
        Key::Nth(before / u64::from(times))
    }

    pub(crate) fn add(&mut self, key: Key, observed: Observed) {
        self.open.entry(key).or_default().push(observed);
    }

    /// Takes a conversation out if it expects no more trips.
    pub(crate) fn take_finished(&mut self, key: Key) -> Option<Vec<Observed>> {
        let (trips, times) = (self.open.get(&key)?, &self.expected.times);
        let expected = match key {
            Key::Named(_) => times.len(),
            Key::Nth(_) => self.trips_in_a_copy,
        };
        // The length is checked first, so that a conversation is not gone through at each of its trips.
        let is_whole = (1..=trips.len()).contains(&expected)
            && trips.iter().filter(|trip| !trip.is_broken()).count() >= expected
            && self.expected.first_unplayed(trips).is_none();
        (is_whole || trips.len() >= times.len() * MAX_ATTEMPTS).then(|| self.take(key))
    }

    pub(crate) fn take_oldest(&mut self) -> Option<(Key, Vec<Observed>)> {
        let key = *self.open.keys().next()?;
        Some((key, self.take(key)))
    }

    fn take(&mut self, key: Key) -> Vec<Observed> {
        // Copies finish in order, so a trip that was skipped so far must not reopen an old one.
        if let Key::Nth(copy) = key {
            self.first_open = self.first_open.max(copy + 1);
        }
        self.open.remove(&key).unwrap_or_default()
    }
}
