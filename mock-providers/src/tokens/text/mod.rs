//! Counts the units of bare text.
//!
//! Text is encoded with o200k, and its tokens are sorted by what other tokenizers do differently:
//! smaller vocabularies split rare words, some split numbers into digits, and so on.

mod pieces;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::cell::RefCell;
use std::ops::Range;

use super::unit::{TEXT_UNITS, Tally, Unit};

const UNCOMMON_RANK: u32 = 8_192;
const RARE_RANK: u32 = 49_152;
const RECENT_BITS: u32 = 13;

type Counts = [u64; TEXT_UNITS];
/// Its key and its counts.
type ShortPiece = (u128, [u8; TEXT_UNITS]);

thread_local! {
    /// Short pieces seen lately: even new text is mostly made of the same few thousand.
    static RECENT: RefCell<Vec<ShortPiece>> = RefCell::new(vec![Default::default(); 1 << RECENT_BITS]);
}

impl Tally {
    pub(super) fn add_text(&mut self, text: &str) {
        let mut total = Counts::default();
        RECENT.with_borrow_mut(|recent| {
            for piece in pieces::pieces(text) {
                let Some(key) = short_key(text.as_bytes(), &piece) else {
                    count_piece(&text[piece], &mut total);
                    continue;
                };
                let (known, counts) = &mut recent[slot_of(key)];
                if *known != key {
                    let mut fresh = Counts::default();
                    count_piece(&text[piece], &mut fresh);
                    (*known, *counts) = (key, fresh.map(|count| count as u8));
                }
                total.iter_mut().zip(*counts).for_each(|(total, count)| *total += u64::from(count));
            }
        });
        self.0.iter_mut().zip(total).for_each(|(sum, count)| *sum += count as f64);
    }
}

/// A piece of up to 15 bytes, and its length, as one number.
#[inline]
fn short_key(text: &[u8], piece: &Range<usize>) -> Option<u128> {
    let length = piece.end - piece.start;
    if length > 15 {
        return None;
    }
    let rest = &text[piece.start..];
    let bytes = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    Some(u128::from_le_bytes(bytes) & ((1 << (8 * length)) - 1) | (length as u128) << 120)
}

fn slot_of(key: u128) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let folded = key as u64 ^ ((key >> 64) as u64).wrapping_mul(GOLDEN_RATIO).rotate_left(32);
    (folded.wrapping_mul(GOLDEN_RATIO) >> (64 - RECENT_BITS)) as usize
}

fn count_piece(piece: &str, counts: &mut Counts) {
    let bytes = piece.as_bytes();
    let (mut tokens, mut uncommon, mut rare, mut first_length) = (0, 0, 0, None);
    vocabulary::encode(bytes, |token| {
        tokens += 1;
        uncommon += u64::from(token.rank >= UNCOMMON_RANK);
        rare += u64::from(token.rank >= RARE_RANK);
        first_length.get_or_insert(token.length);
    });
    let mut add = |unit: Unit, count: u64| counts[unit as usize] += count;
    let symbols = piece.trim().len() as u64;
    if !piece.is_ascii() {
        add(script(piece), tokens);
    } else if bytes.last().is_some_and(u8::is_ascii_alphabetic) {
        let follows_symbol = !bytes[0].is_ascii_alphabetic() && bytes[0] != b' ';
        add(Unit::WordToken, tokens);
        add(Unit::UncommonWordToken, uncommon);
        add(Unit::RareWordToken, rare);
        add(Unit::JoinedSymbol, u64::from(follows_symbol && first_length > Some(1)));
        add(Unit::Capital, u64::from(bytes.iter().any(u8::is_ascii_uppercase)));
    } else if bytes[0].is_ascii_digit() {
        add(Unit::NumberToken, tokens);
        add(Unit::FurtherDigit, symbols - 1);
    } else if symbols == 0 {
        add(Unit::SpaceToken, tokens);
    } else {
        add(Unit::SymbolToken, tokens);
        add(Unit::UncommonSymbolToken, uncommon);
        // Long rules such as `-----` are one token in every vocabulary.
        add(Unit::FurtherSymbol, (symbols - 1).min(3));
        add(Unit::JoinedLineBreak, u64::from(bytes.contains(&b'\n')));
    }
}

fn script(piece: &str) -> Unit {
    match piece.chars().max().map_or(0, u32::from) {
        ..0x370 | 0x1e00..0x1f00 => Unit::AccentedToken,
        0x400..0x530 => Unit::CyrillicToken,
        0x2000..0xa000 | 0xf900.. => Unit::HanToken,
        _ => Unit::OtherScriptToken,
    }
}
