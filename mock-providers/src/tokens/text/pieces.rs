//! Cuts text into the pieces that o200k encodes one by one: words, up to three digits, runs of
//! symbols, and white space. It does by hand what the tokenizer's regular expression does.

use std::ops::Range;
use std::sync::LazyLock;

use regex_syntax::hir::{self, HirKind};

// Classes of character, as bits. The end of the text has none.
const UPPER: u8 = 1;
const LOWER: u8 = 2;
const NUMBER: u8 = 4;
const SYMBOL: u8 = 8;
const BLANK: u8 = 16;
const NEWLINE: u8 = 32;
const LETTER: u8 = UPPER | LOWER;

static ASCII: [u8; 128] = {
    let mut classes = [0; 128];
    let mut byte = 0;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'A'..=b'Z' => UPPER,
            b'a'..=b'z' => LOWER,
            b'0'..=b'9' => NUMBER,
            b'\r' | b'\n' => NEWLINE,
            b' ' | b'\t' | 0x0b | 0x0c => BLANK,
            _ => SYMBOL,
        };
        byte += 1;
    }
    classes
};

/// Sorted ranges. Letters without case count as both cases, and combining marks as symbols too.
static UNICODE: LazyLock<Vec<(char, char, u8)>> = LazyLock::new(|| {
    let classes = [
        (r"[\p{Lu}\p{Lt}]", UPPER),
        (r"\p{Ll}", LOWER),
        (r"[\p{Lm}\p{Lo}]", LETTER),
        (r"\p{M}", LETTER | SYMBOL),
        (r"\p{N}", NUMBER),
        (r"\s", BLANK),
    ];
    let mut ranges = Vec::new();
    for (pattern, class) in classes {
        let Ok(HirKind::Class(hir::Class::Unicode(set))) =
            regex_syntax::parse(pattern).map(hir::Hir::into_kind)
        else {
            unreachable!("{pattern} is a class of characters");
        };
        ranges.extend(set.iter().map(|range| (range.start(), range.end(), class)));
    }
    ranges.sort_unstable();
    ranges
});

pub(super) fn pieces(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        end = Scanner(text).piece(start)?;
        Some(start..end)
    })
}

/// Each method takes the offset at which something starts, and returns where it ends.
#[derive(Clone, Copy)]
struct Scanner<'a>(&'a str);

impl Scanner<'_> {
    #[inline]
    fn piece(self, start: usize) -> Option<usize> {
        let (class, second) = self.character(start);
        if class & LETTER != 0 {
            return Some(self.word(start));
        }
        Some(match (class, self.character(second).0) {
            (0, _) => return None,
            (NUMBER, _) => self.number(second),
            (SYMBOL | BLANK, next) if next & LETTER != 0 => self.word(second),
            (SYMBOL, _) => self.symbols(second),
            (BLANK, SYMBOL) if self.0.as_bytes()[start] == b' ' => self.symbols(second),
            _ => self.white_space(start),
        })
    }

    /// Capitals and then small letters, so that `camelCase` is two words.
    fn word(self, start: usize) -> usize {
        let (mut end, mut last_caseless) = (start, None);
        loop {
            match self.character(end) {
                (LOWER, next) => return self.contraction(self.run(next, LOWER)),
                (UPPER, next) => end = next,
                (class, next) if class & LETTER != 0 => (end, last_caseless) = (next, Some(next)),
                _ => return self.contraction(last_caseless.unwrap_or(end)),
            }
        }
    }

    fn contraction(self, start: usize) -> usize {
        let Some(rest) = self.0.as_bytes()[start..].strip_prefix(b"'") else { return start };
        // The long s is the one letter outside ASCII that folds to one of these.
        let endings = ["s", "t", "re", "ve", "m", "ll", "d", "ſ"].map(str::as_bytes);
        let follows =
            |ending: &&[u8]| rest.get(..ending.len()).is_some_and(|it| it.eq_ignore_ascii_case(ending));
        endings.into_iter().find(follows).map_or(start, |ending| start + 1 + ending.len())
    }

    fn number(self, second: usize) -> usize {
        let (NUMBER, third) = self.character(second) else { return second };
        let (NUMBER, end) = self.character(third) else { return third };
        end
    }

    fn symbols(self, start: usize) -> usize {
        let end = self.run(start, SYMBOL);
        end + self.0.as_bytes()[end..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n' | b'/')).count()
    }

    /// Up to the last line break. Without one, the last blank is left to lead the next piece.
    fn white_space(self, start: usize) -> usize {
        let (mut last, mut end, mut line_end) = (start, start, None);
        while let (class @ (BLANK | NEWLINE), next) = self.character(end) {
            (last, end) = (end, next);
            if class == NEWLINE {
                line_end = Some(end);
            }
        }
        line_end.unwrap_or(if end == self.0.len() || last == start { end } else { last })
    }

    #[inline]
    fn run(self, mut at: usize, classes: u8) -> usize {
        loop {
            let (class, next) = self.character(at);
            if class & classes == 0 {
                return at;
            }
            at = next;
        }
    }

    /// A character's class, and its end.
    #[inline(always)]
    fn character(self, at: usize) -> (u8, usize) {
        match self.0.as_bytes().get(at) {
            Some(&byte) if byte.is_ascii() => (ASCII[usize::from(byte)], at + 1),
            _ => self.wide_character(at),
        }
    }

    #[cold]
    fn wide_character(self, at: usize) -> (u8, usize) {
        let Some(character) = self.0[at..].chars().next() else { return (0, at) };
        let range = UNICODE.get(UNICODE.partition_point(|&(_, last, _)| last < character));
        let class = range.filter(|&&(first, ..)| first <= character).map_or(SYMBOL, |&(.., class)| class);
        (class, at + character.len_utf8())
    }
}
