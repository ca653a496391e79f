//! Remembers counts by a hash of what was counted, in fixed memory and without locks.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SETS: usize = 1 << 15;
const WAYS: usize = 4;
/// An entry holds a count in these low bits, below the top of its key. The key's low bits chose the set.
const COUNT_MASK: u64 = (1 << 28) - 1;

/// Each entry is checked and read as one word, so a race can lose an entry but never mix two.
pub(super) struct Memo(Box<[[AtomicU64; WAYS]]>);

impl Memo {
    pub(super) fn new() -> Self {
        Self((0..SETS).map(|_| Default::default()).collect())
    }

    pub(super) fn get_or_count(&self, key: u64, count: impl FnOnce() -> u64) -> u64 {
        let set = &self.0[key as usize % SETS];
        let tag = key & !COUNT_MASK;
        if let Some(entry) = set.iter().map(|way| way.load(Relaxed)).find(|entry| entry & !COUNT_MASK == tag)
        {
            return entry & COUNT_MASK;
        }
        let count = count();
        if count <= COUNT_MASK {
            // The newest goes first, and the oldest drops off the end.
            set.iter().fold(tag | count, |entry, way| way.swap(entry, Relaxed));
        }
        count
    }
}
