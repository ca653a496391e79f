//! The messages and tools that this thread has parsed lately. An agent resends all of them on every
//! trip, and comparing their bytes costs a small part of reading them again.

use std::cell::RefCell;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::HashMap;
use super::node::{Node, Source};

/// Where an object ends is not known until it is parsed, so it is looked up by this much of its
/// beginning and by the object before it.
const KEY_BYTES: usize = 128;
/// Of source text. Past this, all is forgotten.
const MOST_BYTES: usize = 4 << 20;
/// Counted for each entry, so that tiny ones cannot take far more memory than they are charged.
const ENTRY_BYTES: usize = 128;

thread_local! {
    pub(super) static SEEN: RefCell<Seen> = RefCell::default();
}

#[derive(Default)]
pub(super) struct Seen {
    entries: HashMap<u64, Entry>,
    bytes: usize,
    /// Of the object last found or kept.
    previous: u64,
    /// Some object of the latest request had come before.
    pub has_found: bool,
}

struct Entry {
    source: Box<[u8]>,
    digest: u64,
    object: Node<'static>,
}

impl Seen {
    pub(super) fn begin_list(&mut self) {
        self.previous = 0;
    }

    /// The object that `rest` starts with, and its length. A key only suggests one: its bytes decide.
    pub(super) fn find(&mut self, rest: &[u8]) -> Option<(Node<'static>, usize)> {
        let entry = self.entries.get(&self.key(rest)).filter(|entry| rest.starts_with(&entry.source))?;
        self.previous = entry.digest;
        self.has_found = true;
        Some((entry.object.clone(), entry.source.len()))
    }

    /// `object` was parsed from the first `length` bytes of `rest`.
    pub(super) fn keep<'a>(&mut self, rest: &[u8], length: usize, object: Node<'a>) -> Node<'a> {
        if length > MOST_BYTES / 16 {
            return object;
        }
        if self.bytes + length + ENTRY_BYTES > MOST_BYTES {
            self.entries.clear();
            self.bytes = 0;
        }
        let (source, digest) = (&rest[..length], xxh3_64(&rest[..length]));
        let object = object.into_shared(Some(Source { digest, bytes: length }));
        let entry = Entry { source: source.into(), digest, object: object.clone() };
        let key = self.key(rest);
        self.previous = entry.digest;
        self.bytes += length + ENTRY_BYTES;
        self.bytes -= self.entries.insert(key, entry).map_or(0, |old| old.source.len() + ENTRY_BYTES);
        object
    }

    fn key(&self, rest: &[u8]) -> u64 {
        xxh3_64_with_seed(&rest[..rest.len().min(KEY_BYTES)], self.previous)
    }
}

#[cfg(test)]
mod tests {
    use super::super::parse::parse;
    use super::*;

    fn body(messages: impl Iterator<Item = String>) -> String {
        format!(r#"{{"messages":[{}]}}"#, Vec::from_iter(messages).join(","))
    }

    fn message(number: usize) -> String {
        format!(r#"{{"content":"{}{number}"}}"#, "same opening ".repeat(100))
    }

    #[test]
    fn a_longer_history_shares_the_text_of_the_shorter() {
        let (short, long) = (body((0..3).map(message)), body((0..4).map(message)));
        let seen = &mut Seen::default();
        let [short, long] = [&short, &long].map(|json| parse(json, Some(seen)).unwrap());
        for (before, again) in short.get("messages").items().iter().zip(long.get("messages").items()) {
            assert!(std::ptr::eq(before.get("content").str(), again.get("content").str()));
        }
    }

    #[test]
    fn new_text_takes_bounded_memory() {
        let seen = &mut Seen::default();
        for start in (0..8000).step_by(100) {
            parse(&body((start..start + 100).map(message)), Some(seen)).unwrap();
            let held = seen.entries.values().map(|entry| entry.source.len() + ENTRY_BYTES).sum::<usize>();
            assert!(held == seen.bytes && (1..=MOST_BYTES).contains(&held));
        }
    }
}
