//! How alike two texts are.

use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

use toolfare_wire::{Message, Messages, Role, Text};

use crate::shared::digest::digest;

/// A word weighs its length up to this, so that `the` and `is` count for little.
const HEAVIEST: usize = 8;
/// From here on, scripts are written without spaces.
const FIRST_IDEOGRAPH: char = '\u{2e80}';

/// Some blocks of text, compared as a set of words. The blocks are read only if their digests differ.
pub(super) struct Passage {
    system: Option<Arc<[Text]>>,
    messages: Messages,
    /// The first message that counts.
    from: usize,
    pick: Pick,
    blocks: Blocks,
    pub digest: u64,
    words: OnceLock<Vec<Word>>,
}

/// Which texts of a message belong to a passage.
#[derive(Clone, Copy)]
pub(super) enum Pick {
    SaidBy(Role),
    Results,
}

/// A digest of some texts, in a form that can be joined to another.
#[derive(Clone, Copy, Default, Hash)]
pub(super) struct Blocks {
    count: u32,
    polynomial: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Word {
    pub digest: u64,
    weight: usize,
}

impl Pick {
    pub(super) fn of(self, message: &Message) -> impl Iterator<Item = &Text> {
        message.parts.iter().filter_map(move |part| match self {
            Self::SaidBy(role) => part.as_text().filter(|_| message.role == role),
            Self::Results => part.as_result().map(|result| &result.content),
        })
    }
}

impl Blocks {
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

    pub(super) fn and<'a>(self, texts: impl Iterator<Item = &'a Text>) -> Self {
        let texts = texts.filter(|text| !text.is_empty());
        texts.fold(self, |before, text| before.then(Self { count: 1, polynomial: text.digest() }))
    }

    fn then(self, next: Self) -> Self {
        let shifted = self.polynomial.wrapping_mul(Self::BASE.wrapping_pow(next.count));
        Self { count: self.count.wrapping_add(next.count), polynomial: shifted.wrapping_add(next.polynomial) }
    }
}

impl Passage {
    /// What `pick` takes from the messages from `from` on.
    pub(super) fn of_newest(messages: &Messages, from: usize, pick: Pick) -> Self {
        let blocks = Blocks::default().and(messages[from..].iter().flat_map(|message| pick.of(message)));
        Self { from, ..Self::new(None, messages, pick, blocks) }
    }

    /// `system`, and then what `pick` takes from all the messages, of which `picked` is the digest.
    pub(super) fn new(system: Option<&Arc<[Text]>>, messages: &Messages, pick: Pick, picked: Blocks) -> Self {
        let blocks = Blocks::default().and(system.into_iter().flat_map(|texts| texts.iter())).then(picked);
        let digest = if blocks.count == 0 { digest(0_usize) } else { digest(blocks) };
        let (system, messages) = (system.cloned(), messages.share());
        Self { system, messages, from: 0, pick, blocks, digest, words: OnceLock::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.blocks.count == 0
    }

    pub(super) fn text(&self) -> String {
        self.texts().map(Text::as_str).collect::<Vec<_>>().join(" ")
    }

    fn texts(&self) -> impl Iterator<Item = &Text> {
        let picked = self.messages[self.from..].iter().flat_map(|message| self.pick.of(message));
        self.system.iter().flat_map(|texts| texts.iter()).chain(picked).filter(|text| !text.is_empty())
    }

    /// Sorted, each once.
    pub(super) fn words(&self) -> &[Word] {
        self.words.get_or_init(|| {
            let runs = self.texts().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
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
