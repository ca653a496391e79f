//! Reads valid JSON quickly. An agent's request is mostly JSON inside strings, with an escape every
//! few bytes, and `serde_json` spends most of a mock's time on those. It still words every error.

use std::borrow::Cow;

use super::node::Node;

/// Below `serde_json`'s limit, so that it alone refuses deep nesting.
const MAX_DEPTH: usize = 100;
/// The bytes of a string that are searched at once, one for each bit of a word.
const BLOCK: usize = 64;
/// A block, and enough after it to copy a whole block from the end of any escape that starts in it.
const WINDOW: usize = 2 * BLOCK + 16;

/// `None` for all that is not JSON, and for very deep nesting.
pub(super) fn parse(json: &str) -> Option<Node<'_>> {
    let mut parser = Parser { json, at: 0, unescaped: Vec::new() };
    let node = parser.value(0)?;
    parser.next_mark().is_none().then_some(node)
}

struct Parser<'a> {
    json: &'a str,
    at: usize,
    /// Room for the string being read.
    unescaped: Vec<u8>,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Option<Node<'a>> {
        match self.next_mark()? {
            b'"' => self.string().map(Node::String),
            b'{' if depth < MAX_DEPTH => {
                let member = |this: &mut Self| {
                    let key = this.skip(b'"').then(|| this.string())??;
                    Some((key, this.skip(b':').then(|| this.value(depth + 1))??))
                };
                self.list(b'}', member).map(Node::Object)
            }
            b'[' if depth < MAX_DEPTH => self.list(b']', |this| this.value(depth + 1)).map(Node::Array),
            _ => self.scalar(self.at - 1),
        }
    }

    #[inline]
    fn list<T>(&mut self, close: u8, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        if self.skip(close) {
            return Some(Vec::new());
        }
        let mut items = Vec::with_capacity(4);
        loop {
            items.push(item(self)?);
            match self.next_mark()? {
                b',' => {}
                mark => return (mark == close).then_some(items),
            }
        }
    }

    fn scalar(&mut self, start: usize) -> Option<Node<'a>> {
        let is_inside = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        self.at = start + self.json.as_bytes()[start..].iter().take_while(is_inside).count();
        match self.json.get(start..self.at)? {
            "null" => Some(Node::Null),
            "true" => Some(Node::Bool(true)),
            "false" => Some(Node::Bool(false)),
            number => number.parse().ok().map(Node::Number),
        }
    }

    /// Takes the next byte that is not white space.
    #[inline]
    fn next_mark(&mut self) -> Option<u8> {
        loop {
            let byte = *self.json.as_bytes().get(self.at)?;
            self.at += 1;
            if !matches!(byte, b' ' | b'\t' | b'\r' | b'\n') {
                return Some(byte);
            }
        }
    }

    /// Takes `mark` if it comes next.
    #[inline]
    fn skip(&mut self, mark: u8) -> bool {
        let before = self.at;
        let found = self.next_mark() == Some(mark);
        if !found {
            self.at = before;
        }
        found
    }

    /// Reads on from the opening quote.
    #[inline]
    fn string(&mut self) -> Option<Cow<'a, str>> {
        let (start, bytes) = (self.at, self.json.as_bytes());
        let end = start + plain_length(&bytes[start..]);
        if *bytes.get(end)? != b'"' {
            return self.escaped_string().map(Cow::Owned);
        }
        self.at = end + 1;
        self.json.get(start..end).map(Cow::Borrowed)
    }

    fn escaped_string(&mut self) -> Option<String> {
        let mut length = 0;
        loop {
            if self.unescaped.len() < length + WINDOW {
                self.unescaped.resize(2 * (length + WINDOW), 0);
            }
            let (rest, room) =
                (&self.json.as_bytes()[self.at..], self.unescaped[length..].first_chunk_mut()?);
            let progress = match rest.first_chunk() {
                Some(window) => unescape_block(window, room),
                // The padding is a control character, which ends the search in failure.
                None => unescape_block(&padded(rest), room),
            }?;
            (self.at, length) = (self.at + progress.read, length + progress.written);
            if progress.has_ended {
                return str::from_utf8(&self.unescaped[..length]).ok().map(str::to_owned);
            }
        }
    }
}

fn padded(bytes: &[u8]) -> [u8; WINDOW] {
    let mut window = [0; WINDOW];
    window[..bytes.len()].copy_from_slice(bytes);
    window
}

fn is_special(byte: u8) -> bool {
    (byte == b'"') | (byte == b'\\') | (byte < 0x20)
}

/// How many bytes come before the first special one.
#[inline]
pub(super) fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Sets the top bit of the first byte below `limit`, and of none before it.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    let (words, rest) = bytes.as_chunks();
    for (index, word) in words.iter().copied().map(u64::from_le_bytes).enumerate() {
        let equal_to = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let found = equal_to(b'"') | equal_to(b'\\') | below(word, 0x20);
        if found != 0 {
            return 8 * index + found.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|byte| !is_special(**byte)).count()
}

/// A bit for each special byte of the block. Written so that it compiles to vector instructions.
#[inline]
fn special_bits(window: &[u8; WINDOW]) -> u64 {
    /// Moves the lowest bit of each byte into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags: [u8; BLOCK] = std::array::from_fn(|at| is_special(window[at]).into());
    let gathered =
        flags.as_chunks().0.iter().map(|eight| u64::from_le_bytes(*eight).wrapping_mul(GATHER) >> 56);
    gathered.rev().fold(0, |bits, eight| bits << 8 | eight)
}

struct Progress {
    read: usize,
    written: usize,
    has_ended: bool,
}

/// Each copy is of a whole block, and the next one overwrites its surplus: a copy of fixed size is a
/// few instructions, where one of the right size would be a call and a mispredicted branch.
fn unescape_block(window: &[u8; WINDOW], out: &mut [u8; WINDOW]) -> Option<Progress> {
    let mut specials = special_bits(window);
    // How far `out` has fallen behind `window`, and where the last escape ended.
    let (mut behind, mut end) = (0, 0);
    out[..BLOCK].copy_from_slice(&window[..BLOCK]);
    while specials != 0 {
        let at = specials.trailing_zeros() as usize;
        let to = (at - behind) % BLOCK;
        if window[at] != b'\\' {
            return (window[at] == b'"').then_some(Progress { read: at + 1, written: to, has_ended: true });
        }
        let letter = SHORT_ESCAPES[usize::from(window[at + 1])];
        if letter == 0 {
            let (character, read) = unicode_escape(&window[at..])?;
            let written = character.encode_utf8(&mut out[to..]).len();
            out[to + written..][..BLOCK].copy_from_slice(&window[at + read..][..BLOCK]);
            (behind, end) = (behind + read - written, at + read);
            specials &= u64::MAX << at << read;
        } else {
            out[to] = letter;
            out[to + 1..][..BLOCK].copy_from_slice(&window[at + 2..][..BLOCK]);
            (behind, end) = (behind + 1, at + 2);
            specials &= !3 << at;
        }
    }
    let read = end.max(BLOCK);
    Some(Progress { read, written: read - behind, has_ended: false })
}

/// What each byte stands for after a backslash, or 0.
static SHORT_ESCAPES: [u8; 256] = {
    let (letters, meanings) = (br#""\/bfnrt"#, b"\"\\/\x08\x0c\n\r\t");
    let (mut table, mut index) = ([0; 256], 0);
    while index < letters.len() {
        table[letters[index] as usize] = meanings[index];
        index += 1;
    }
    table
};

/// The character of one `\uXXXX` or of a surrogate pair, and the bytes that spell it.
fn unicode_escape(bytes: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(br"\u")?;
        digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
    };
    let character = char::decode_utf16([0, 6].into_iter().map_while(unit)).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn agrees_with_serde(json: &str) {
        let expected = serde_json::from_str::<Node>(json).ok();
        assert_eq!(format!("{:?}", parse(json)), format!("{expected:?}"), "{json}");
    }

    fn joined(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
        prop::collection::vec(select(pieces), 0..most).prop_map(|pieces| pieces.concat())
    }

    const IN_STRING: &[&str] = &[
        "a",
        "plain words, ",
        "é",
        "读",
        "😀",
        "\u{7f}",
        "#",
        "]",
        r#"\""#,
        r"\\",
        r"\/",
        r"\b",
        r"\f",
        r"\n",
        r"\r",
        r"\t",
        r"\u0000",
        r"\u00E9",
        r"\u8bfb",
        r"\ud83d\uDE00",
    ];
    const FAULTS: &[&str] = &[
        "\"",
        "\\",
        "\n",
        "\0",
        "\u{1f}",
        r"\x",
        r"\u12",
        r"\u+123",
        r"\ud83d",
        r"\ude00",
        r"\ud83d\u0041",
        r"\é",
    ];
    const TOKENS: &[&str] = &[
        "{",
        "}",
        "[",
        "]",
        "[",
        "]",
        ",",
        ":",
        " ",
        "\n",
        "\u{c}",
        r#""k""#,
        r#"{"k":"#,
        "null",
        "true",
        "false",
        "0",
        "1",
        "-",
        "+",
        ".",
        "e",
        "E9",
        "é",
        "18446744073709551616",
    ];

    fn document() -> impl Strategy<Value = String> {
        let scalar = prop_oneof![
            joined(IN_STRING, 40).prop_map(|text| format!("\"{text}\"")),
            select(&["null", "true", "false", "-0", "0.10", "1e400", "-12", "18446744073709551615"][..])
                .prop_map(str::to_owned),
            any::<f64>().prop_map(|number| format!("{number:?}")),
        ];
        scalar.prop_recursive(3, 20, 4, |value| {
            let member =
                (joined(IN_STRING, 3), value.clone()).prop_map(|(key, it)| format!("\"{key}\" :\t{it}"));
            prop_oneof![
                prop::collection::vec(value, 0..4).prop_map(|items| format!("[{}]", items.join(","))),
                prop::collection::vec(member, 0..4).prop_map(|all| format!("{{ {}\r\n}}", all.join(", "))),
            ]
        })
    }

    #[test]
    fn every_escape_and_fault_is_read_alike_at_every_place_in_a_block() {
        for (piece, lead) in IN_STRING.iter().chain(FAULTS).flat_map(|it| (0..WINDOW).map(move |at| (it, at)))
        {
            for tail in ["", "\"", &format!("{}\"", "z".repeat(WINDOW))] {
                agrees_with_serde(&format!("\"{}{piece}{tail}", "a".repeat(lead)));
                agrees_with_serde(&format!("\"\\n{}{piece}{tail}", "a".repeat(lead)));
            }
        }
    }

    #[test]
    fn deep_nesting_is_left_to_serde() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Node::parse(nested(MAX_DEPTH + 10).as_bytes()).is_ok());
        assert!(Node::parse(nested(100_000).as_bytes()).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn documents_and_their_beginnings_are_read_alike(json in document(), cut: prop::sample::Index) {
            agrees_with_serde(&json);
            agrees_with_serde(&json[..json.floor_char_boundary(cut.index(json.len()))]);
        }

        #[test]
        fn jumbled_tokens_are_read_alike(json in joined(TOKENS, 6)) {
            agrees_with_serde(&json);
        }
    }
}
