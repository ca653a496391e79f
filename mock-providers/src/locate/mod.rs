//! Finds the trip that a request stands for, from the request alone.
//!
//! Trips are filed under the model turn that their request ends on. Among those that share the
//! request's last turn, the closest prompt wins. Nothing is remembered from one request to the next, but
//! whose turn it is among trips whose requests are equal, or equally close to an edited one.

mod equals;
mod outline;
mod turn;
mod words;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use toolfare_wire::{Finish, Part, Reply, Request, Role, Text};

use self::equals::Equals;
use self::outline::{Outline, last_turn};
use self::turn::OPENING;
pub(crate) use self::turn::{arguments_key, value_key};
use crate::Place;
use crate::provider::script::Script;
use crate::shared::digest::{DigestMap, digest};

/// At most this many trips are compared with a request.
const SHORTLIST: usize = 32;
/// A word that more trips share than this is not worth counting votes for.
const COMMON: usize = 512;

pub(crate) struct Locator {
    entries: Vec<Entry>,
    /// By the keys of the turn before.
    after_turn: DigestMap<Followers>,
    /// The trip that gave each reply, by the reply's keys.
    replies: DigestMap<usize>,
    pub equals: Equals,
}

/// The trips that follow one turn, as indices into the entries.
#[derive(Default)]
struct Followers {
    all: Vec<usize>,
    /// Where they are many: the same by the outline's digest, and by each of its features.
    by_digest: OnceLock<Box<Index>>,
    by_feature: OnceLock<Box<Index>>,
}

type Index = DigestMap<Vec<usize>>;

struct Entry {
    place: Place,
    name: Text,
    outline: Outline,
    /// The same for requests that nothing here tells apart.
    identity: u64,
    reply: Reply,
}

impl Locator {
    pub(crate) fn new(scripts: &[Script]) -> Self {
        let (after_turn, replies, equals) = Default::default();
        let mut locator = Self { entries: Vec::new(), after_turn, replies, equals };
        for (trace, script) in scripts.iter().enumerate().filter(|(_, script)| !script.trace.usage_only) {
            locator.file(trace, script);
        }
        let answered = locator.entries.iter().filter(|entry| succeeded(&entry.reply));
        locator.equals = Equals::among(answered.map(|entry| (entry.identity, entry.place, &entry.reply)));
        locator
    }

    fn file(&mut self, trace: usize, script: &Script) {
        let name = Text::from(script.trace.name.as_str());
        let mut last_replies: HashMap<&Text, Arc<[Part]>> = HashMap::new();
        for (position, trip) in script.trace.trips.iter().enumerate() {
            let (index, request) = (self.entries.len(), &script.request(position));
            let issued = last_replies.get(&trip.thread);
            let mut keys: Vec<u64> = match last_turn(request) {
                Some((_, turn)) => turn::keys(&turn.parts).collect(),
                None => vec![OPENING],
            };
            let outline = Outline::of(request);
            let identity = digest((keys[0], outline.identity()));
            match issued {
                // Another client may send the reply back as it was issued, where this one rewrote it.
                Some(parts) if !trip.restart && trip.messages.iter().all(|it| it.role != Role::Assistant) => {
                    keys.extend(turn::keys(parts));
                }
                Some(_) => {}
                None => keys.push(OPENING),
            }
            keys.into_iter()
                .for_each(|key| push_once(&mut self.after_turn.entry(key).or_default().all, index));
            if !trip.reply.parts.is_empty() {
                turn::keys(&trip.reply.parts).for_each(|key| _ = self.replies.entry(key).or_insert(index));
                last_replies.insert(&trip.thread, trip.reply.parts.clone());
            }
            self.entries.push(Entry {
                place: Place { trace, trip: position, conversation: 0 },
                name: name.clone(),
                outline,
                identity,
                reply: trip.reply.clone(),
            });
        }
    }

    /// The trip to play, or why there is none.
    pub(crate) fn locate(&self, request: &Request) -> Result<Place, String> {
        let sent = Outline::of(request);
        let Some((_, turn)) = last_turn(request) else {
            return self.best(OPENING, &sent, |_| true).ok_or_else(|| self.explain(OPENING, &sent));
        };
        if let Some(place) = turn::keys(&turn.parts).find_map(|key| self.best(key, &sent, |_| true)) {
            return Ok(place);
        }
        if let Some(key) = turn::keys(&turn.parts).find(|key| self.after_turn.contains_key(key)) {
            return Err(self.explain(key, &sent));
        }
        if let Some(&index) = turn::keys(&turn.parts).find_map(|key| self.replies.get(&key)) {
            return Err(self.entries[index].nearest("the recording has no request after that trip's reply"));
        }
        // An example turn in the prompt may be edited like the rest of it.
        let has_examples = |entry: &Entry| entry.outline.may_share_examples(&sent);
        self.best(OPENING, &sent, has_examples).ok_or_else(|| {
            let nearest = closest(self.shortlist(OPENING, &sent), &sent, |_| 0);
            nearest
                .map_or_else(no_content, |it| it.nearest("the request's last model turn is in no recording"))
        })
    }

    fn best(&self, key: u64, sent: &Outline, eligible: impl Fn(&Entry) -> bool) -> Option<Place> {
        let mut trips = self.shortlist(key, sent);
        trips.retain(|entry| eligible(entry) && entry.outline.mismatch(&entry.reply, sent).is_none());
        closest(trips, sent, |entry| self.equals.plays(entry.place)).map(|entry| entry.place)
    }

    fn explain(&self, key: u64, sent: &Outline) -> String {
        let explained = closest(self.shortlist(key, sent), sent, |_| 0).and_then(|entry| {
            let mismatch = entry.outline.mismatch(&entry.reply, sent)?;
            Some(entry.nearest(&entry.outline.explain(&mismatch, sent)))
        });
        explained.unwrap_or_else(no_content)
    }

    /// The trips filed under `key` or, if they are many, those that share most rare features with `sent`.
    fn shortlist(&self, key: u64, sent: &Outline) -> Vec<&Entry> {
        let first =
            |indices: &[usize]| indices.iter().take(SHORTLIST).map(|&index| &self.entries[index]).collect();
        let Some(Followers { all: filed, by_digest, by_feature }) = self.after_turn.get(&key) else {
            return Vec::new();
        };
        if filed.len() <= SHORTLIST {
            return first(filed);
        }
        if let Some(same) =
            by_digest.get_or_init(|| self.index(filed, |it| [it.digest()])).get(&sent.digest())
        {
            return first(same);
        }
        let by_feature = by_feature.get_or_init(|| self.index(filed, Outline::features));
        let sharing = |feature: u64| by_feature.get(&feature);
        let mut votes: HashMap<usize, f64> = filed[..SHORTLIST].iter().map(|&index| (index, 0.0)).collect();
        for trips in sent.features().filter_map(sharing).filter(|trips| trips.len() <= COMMON) {
            trips.iter().for_each(|&index| *votes.entry(index).or_default() += 1.0 / trips.len() as f64);
        }
        let mut ranked: Vec<usize> = votes.keys().copied().collect();
        ranked.sort_by(|a, b| votes[b].total_cmp(&votes[a]).then(a.cmp(b)));
        ranked[..SHORTLIST].sort_unstable();
        first(&ranked)
    }

    fn index<'a, K: IntoIterator<Item = u64>>(
        &'a self,
        trips: &[usize],
        keys: impl Fn(&'a Outline) -> K,
    ) -> Box<Index> {
        let mut index = Box::<Index>::default();
        for &trip in trips {
            for key in keys(&self.entries[trip].outline) {
                push_once(index.entry(key).or_default(), trip);
            }
        }
        index
    }
}

/// Of equally close trips, the first that succeeded: a client that retried a recorded error would
/// send the same request again, and get the same error for ever. An edited question that is as close to
/// several stands for the one with the fewest `plays`.
fn closest<'a>(
    mut trips: Vec<&'a Entry>,
    sent: &Outline,
    plays: impl Fn(&Entry) -> usize,
) -> Option<&'a Entry> {
    // This spares reading all that the user said to each of the others.
    if trips.len() > 1 && trips.iter().any(|entry| entry.outline.has_prompt_of(sent)) {
        trips.retain(|entry| entry.outline.has_prompt_of(sent));
    }
    if trips.len() < 2 {
        return trips.first().copied();
    }
    let score = |entry @ Entry { outline, reply, .. }: &Entry| {
        let plays = if outline.has_question_of(sent) { 0 } else { plays(entry) };
        (outline.closeness(sent), succeeded(reply), outline.stream == sent.stream, Reverse(plays))
    };
    let scored = trips.into_iter().map(|entry| (score(entry), entry));
    scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, entry)| entry)
}

fn succeeded(reply: &Reply) -> bool {
    reply.error.is_none() && reply.finish != Finish::Cut
}

impl Entry {
    fn nearest(&self, difference: &str) -> String {
        let (name, trip) = (&self.name, self.place.trip + 1);
        format!(
            "This request fits no trace. The nearest is trip {trip} of {name:?}, but {difference}. If the \
             change is meant, record the agent again."
        )
    }
}

fn no_content() -> String {
    "This request fits no trace: none has a first request with content to compare it with.".into()
}

fn push_once(indices: &mut Vec<usize>, index: usize) {
    if indices.last() != Some(&index) {
        indices.push(index);
    }
}
