//! Trips whose requests are equal take turns, in the order recorded. So a client that asks again gets the
//! next reply, and many clients get each reply equally often.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use toolfare_wire::Reply;

use crate::Place;
use crate::shared::digest::DigestMap;

#[derive(Default)]
pub(crate) struct Equals {
    rotas: Vec<Rota>,
    /// The rota of each trip that has one.
    of_trip: HashMap<Place, usize>,
    /// The digest of each trip's request, and how often each of those has been answered.
    requests: HashMap<Place, u64>,
    plays: DigestMap<AtomicUsize>,
}

struct Rota {
    places: Vec<Place>,
    turns_taken: AtomicUsize,
}

impl Equals {
    /// `trips` come in order, each with a digest of its request.
    pub(super) fn among<'a>(trips: impl Iterator<Item = (u64, Place, &'a Reply)>) -> Self {
        let mut by_request = DigestMap::<Vec<(Place, &Reply)>>::default();
        let mut equals = Self::default();
        for (request, place, reply) in trips {
            by_request.entry(request).or_default().push((place, reply));
            equals.requests.insert(place, request);
            equals.plays.entry(request).or_default();
        }
        by_request.retain(|_, trips| trips.len() > 1);
        // Traces that part ways later must take turns from the start, or neither would be played whole.
        let differ = |trips: &&Vec<(Place, &Reply)>| trips.iter().any(|it| it.1.parts != trips[0].1.parts);
        let parting: HashSet<usize> =
            by_request.values().filter(differ).flatten().map(|it| it.0.trace).collect();
        for trips in by_request.values().filter(|trips| trips.iter().all(|it| parting.contains(&it.0.trace)))
        {
            let places = Vec::from_iter(trips.iter().map(|(place, _)| *place));
            equals.of_trip.extend(places.iter().map(|place| (*place, equals.rotas.len())));
            equals.rotas.push(Rota { places, turns_taken: AtomicUsize::new(0) });
        }
        equals
    }

    /// Of `found` and its equals, the one whose turn it is.
    pub(crate) fn take_turn(&self, found: Place) -> Place {
        self.count_of(found).inspect(|count| _ = count.fetch_add(1, Relaxed));
        let next = |rota: &Rota| rota.places[rota.turns_taken.fetch_add(1, Relaxed) % rota.places.len()];
        self.rota(found).map_or(found, next)
    }

    /// For a reply that did not reach its client, which will ask again.
    pub(crate) fn give_back(&self, place: Place) {
        self.count_of(place).inspect(|count| _ = count.fetch_sub(1, Relaxed));
        self.rota(place).inspect(|rota| _ = rota.turns_taken.fetch_sub(1, Relaxed));
    }

    /// Of the trip and its equals together.
    pub(super) fn plays(&self, place: Place) -> usize {
        self.count_of(place).map_or(0, |count| count.load(Relaxed))
    }

    fn count_of(&self, place: Place) -> Option<&AtomicUsize> {
        self.plays.get(self.requests.get(&place)?)
    }

    pub(crate) fn take_turns(&self, one: Place, other: Place) -> bool {
        self.of_trip.get(&one).is_some_and(|rota| self.of_trip.get(&other) == Some(rota))
    }

    fn rota(&self, place: Place) -> Option<&Rota> {
        self.of_trip.get(&place).map(|&rota| &self.rotas[rota])
    }
}
