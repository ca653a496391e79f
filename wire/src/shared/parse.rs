//! Walks the structure of valid JSON. Unlike `serde_json`, it can step over an object that it has
//! [seen](super::seen) before. `serde_json` still reads numbers and rare escapes, and words every error.

use std::borrow::Cow;

use super::node::Node;
use super::seen::Seen;

/// Below `serde_json`'s limit, so that it alone refuses deep nesting.
const MAX_DEPTH: usize = 100;
/// Where a request keeps its lists of messages and tools.
const LIST_DEPTH: usize = 1;

/// `None` for all that is not JSON, and for very deep nesting.
pub(super) fn parse<'a>(json: &'a str, seen: Option<&mut Seen>) -> Option<Node<'a>> {
    let mut parser = Parser { json, at: 0, seen };
    let node = parser.value(0)?;
    parser.next_mark().is_none().then_some(node)
}

struct Parser<'a, 's> {
    json: &'a str,
    at: usize,
    seen: Option<&'s mut Seen>,
}

impl<'a> Parser<'a, '_> {
    /// Strings are most of the values, and are read without a call.
    #[inline(always)]
    fn value(&mut self, depth: usize) -> Option<Node<'a>> {
        match self.next_mark()? {
            b'"' => self.string().map(Node::String),
            b'{' if depth < MAX_DEPTH => self.object(depth),
            b'[' if depth < MAX_DEPTH => self.array(depth),
            _ => self.scalar(self.at - 1),
        }
    }

    fn object(&mut self, depth: usize) -> Option<Node<'a>> {
        let members = self.list(b'}', |this| {
            let key = this.skip(b'"').then(|| this.string())??;
            this.skip(b':').then_some(())?;
            Some((key, this.value(depth + 1)?))
        });
        members.map(Node::of_members)
    }

    fn array(&mut self, depth: usize) -> Option<Node<'a>> {
        let items = match &mut self.seen {
            Some(seen) if depth == LIST_DEPTH => {
                seen.begin_list();
                self.list(b']', Self::resent_item)
            }
            _ => self.list(b']', |this| this.value(depth + 1)),
        };
        items.map(Node::Array)
    }

    /// Only an object is remembered: a number's bytes do not show where it ends.
    fn resent_item(&mut self) -> Option<Node<'a>> {
        if !self.skip(b'{') {
            return self.value(LIST_DEPTH + 1);
        }
        let (start, rest) = (self.at, &self.json.as_bytes()[self.at..]);
        if let Some((object, length)) = self.seen.as_mut()?.find(rest) {
            self.at += length;
            return Some(object);
        }
        let object = self.object(LIST_DEPTH + 1)?;
        Some(self.seen.as_mut()?.keep(rest, self.at - start, object))
    }

    #[inline]
    fn list<T>(&mut self, close: u8, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        if self.skip(close) {
            return Some(Vec::new());
        }
        // The outermost object has the most members.
        let mut items = Vec::with_capacity(if self.at == 1 { 8 } else { 4 });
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
    #[inline(always)]
    fn string(&mut self) -> Option<Cow<'a, str>> {
        let (start, bytes) = (self.at, self.json.as_bytes());
        let end = start + plain_length(&bytes[start..]);
        if *bytes.get(end)? != b'"' {
            return self.escaped_string().map(Cow::Owned);
        }
        self.at = end + 1;
        self.json.get(start..end).map(Cow::Borrowed)
    }

    /// A tool result that is JSON has an escaped quote every few bytes.
    #[inline(never)]
    fn escaped_string(&mut self) -> Option<String> {
        let (mut text, mut rest) = (String::with_capacity(128), self.json.get(self.at..)?);
        loop {
            let (plain, after) = rest.split_at_checked(plain_length(rest.as_bytes()))?;
            text.push_str(plain);
            match after.as_bytes() {
                [b'\\', b'"', ..] => text.push('"'),
                [b'\\', b'\\', ..] => text.push('\\'),
                [b'\\', b'n', ..] => text.push('\n'),
                [b'"', ..] => {
                    self.at = self.json.len() - after.len() + 1;
                    return Some(text);
                }
                _ => return self.string_by_serde(),
            }
            rest = after.get(2..)?;
        }
    }

    #[cold]
    fn string_by_serde(&mut self) -> Option<String> {
        let quote = self.at - 1;
        let mut values = serde_json::Deserializer::from_str(&self.json[quote..]).into_iter();
        let text = values.next()?.ok()?;
        self.at = quote + values.byte_offset();
        Some(text)
    }
}

/// How many bytes come before the first quote, backslash or control character.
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
    8 * words.len() + rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::super::seen::SEEN;
    use super::*;

    /// With nothing remembered, and twice with all that this thread's earlier cases left behind.
    fn agrees_with_serde(json: &str) {
        let written = |node: Node| (serde_json::to_string(&node).unwrap(), node.to_json());
        let expected = serde_json::from_str::<Node>(json).ok().map(written);
        assert_eq!(parse(json, None).map(written), expected, "{json}");
        for _ in 0..2 {
            assert_eq!(SEEN.with_borrow_mut(|seen| parse(json, Some(seen))).map(written), expected, "{json}");
        }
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
    fn every_escape_and_fault_is_read_alike_at_every_place_in_a_word() {
        for (piece, lead) in IN_STRING.iter().chain(FAULTS).flat_map(|it| (0..18).map(move |at| (it, at))) {
            for tail in ["", "\"", "zzzzzzzzzzzzzzzz\""] {
                agrees_with_serde(&format!("\"{}{piece}{tail}", "a".repeat(lead)));
                agrees_with_serde(&format!("[\"\\n{}{piece}{tail},1]", "a".repeat(lead)));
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
        #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn documents_and_their_beginnings_are_read_alike(json in document(), cut: prop::sample::Index) {
            agrees_with_serde(&json);
            agrees_with_serde(&json[..json.floor_char_boundary(cut.index(json.len()))]);
        }

        /// The objects open alike, so each is looked up where another was kept.
        #[test]
        fn a_remembered_object_stands_only_for_its_own_bytes(
            values in prop::collection::vec(document(), 0..4),
            cut: prop::sample::Index,
        ) {
            let item = |value| format!(r#"{{"opening":"{}","rest":{value}}}"#, "a".repeat(200));
            let json = format!(r#"{{"messages":[{}, 1, {{}}]}}"#, Vec::from_iter(values.iter().map(item)).join(" , "));
            agrees_with_serde(&json);
            agrees_with_serde(&json[..json.floor_char_boundary(cut.index(json.len()))]);
        }

        #[test]
        fn jumbled_tokens_are_read_alike(json in joined(TOKENS, 6)) {
            agrees_with_serde(&json);
        }
    }
}
