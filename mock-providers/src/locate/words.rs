//! How alike two texts are.

use std::cmp::Ordering;
use std::sync::OnceLock;

use toolfare_wire::Text;

use crate::digest::digest;

/// A word weighs its length up to this, so that `the` and `is` count for little.
const HEAVIEST: usize = 8;
/// From here on, scripts are written without spaces.
const FIRST_IDEOGRAPH: char = '\u{2e80}';

/// Some blocks of text, compared as a set of words. The words are found only if the blocks differ.
pub(super) struct Passage {
    blocks: Vec<Text>,
    pub digest: u64,
    words: OnceLock<Vec<Word>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Word {
    pub digest: u64,
    weight: usize,
}

impl Passage {
    pub(super) fn new<'a>(blocks: impl IntoIterator<Item = &'a Text>) -> Self {
        let blocks: Vec<Text> = blocks.into_iter().filter(|text| !text.is_empty()).cloned().collect();
        Self { digest: digest(&blocks), blocks, words: OnceLock::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub(super) fn text(&self) -> String {
        self.blocks.iter().map(Text::as_str).collect::<Vec<_>>().join(" ")
    }

    /// Sorted, each once.
    pub(super) fn words(&self) -> &[Word] {
        self.words.get_or_init(|| {
            let runs = self.blocks.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
            let pieces = runs.flat_map(|run| run.split_inclusive(|c: char| c >= FIRST_IDEOGRAPH));
            let mut words: Vec<Word> = pieces.map(Word::new).collect();
            words.sort_unstable();
            words.dedup();
            words
        })
    }

    /// 1 for the same blocks, and otherwise just under the weight they share (the Dice coefficient).
    pub(super) fn likeness(&self, other: &Self) -> f64 {
        if self.digest == other.digest {
            return 1.0;
        }
        (2 * self.shared_weight(other)) as f64 / (self.weight() + other.weight() + 1) as f64
    }

    /// How much of this passage `other` repeats, from 0 to 1.
    pub(super) fn share_in(&self, other: &Self) -> f64 {
        self.shared_weight(other) as f64 / self.weight().max(1) as f64
    }

    fn weight(&self) -> usize {
        self.words().iter().map(|word| word.weight).sum()
    }

    fn shared_weight(&self, other: &Self) -> usize {
        let (ours, theirs) = (self.words(), other.words());
        let (mut at_ours, mut at_theirs, mut shared) = (0, 0, 0);
        while let (Some(our), Some(their)) = (ours.get(at_ours), theirs.get(at_theirs)) {
            let order = our.cmp(their);
            shared += if order == Ordering::Equal { our.weight } else { 0 };
            at_ours += usize::from(order.is_le());
            at_theirs += usize::from(order.is_ge());
        }
        shared
    }
}

impl Word {
    fn new(text: &str) -> Self {
        // Dates, ids and counts change from run to run, so they only break ties.
        let weight =
            if text.bytes().any(|byte| byte.is_ascii_digit()) { 1 } else { text.len().min(HEAVIEST) };
        Self { digest: text.bytes().fold(0, |hash, byte| digest((hash, byte.to_ascii_lowercase()))), weight }
    }
}
