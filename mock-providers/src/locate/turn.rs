//! Recognises a model turn that a client sends back.

use serde_json::Value;
use toolfare_wire::{Part, Text, ToolCall};

use crate::shared::digest::digest;

/// The key of requests that hold no model turn.
pub(super) const OPENING: u64 = 0;

/// The keys under which a turn is filed, most telling first. Each is worked out only when asked for.
///
/// Clients drop reasoning, write arguments anew, and replace ids or lose them to the protocol.
pub(super) fn keys(parts: &[Part]) -> impl Iterator<Item = u64> {
    type Way = fn(&[Part]) -> Option<u64>;
    let ways: [Way; 4] = [
        |parts| Some(verbatim(parts)),
        |parts| Some(digest((ids(parts)?, meaning(parts)))),
        |parts| Some(meaning(parts)),
        ids,
    ];
    ways.into_iter().filter_map(move |way| way(parts))
}

fn calls(parts: &[Part]) -> impl Iterator<Item = &ToolCall> {
    parts.iter().filter_map(Part::as_call)
}

fn verbatim(parts: &[Part]) -> u64 {
    let texts = parts.iter().filter_map(Part::as_text).map(Text::digest);
    let calls = calls(parts).map(|call| digest((&call.id, &call.name, &call.arguments)));
    texts.chain(calls).fold(digest("verbatim"), |key, block| digest((key, block)))
}

fn ids(parts: &[Part]) -> Option<u64> {
    let issued = calls(parts).filter(|call| !call.id.is_empty());
    issued.map(|call| digest((&call.id, &call.name))).reduce(u64::wrapping_add)
}

/// The calls in any order or, if there are none, the text without its spacing.
fn meaning(parts: &[Part]) -> u64 {
    let called = calls(parts).map(|call| digest((&call.name, arguments_key(&call.arguments))));
    called.reduce(u64::wrapping_add).unwrap_or_else(|| {
        let pieces = parts.iter().filter_map(Part::as_text).flat_map(|text| text.split_whitespace());
        digest(pieces.collect::<String>())
    })
}

pub(crate) fn arguments_key(text: &str) -> u64 {
    let text = if text.trim().is_empty() { "{}" } else { text };
    serde_json::from_str(text).map_or_else(|_| digest(text), |value| value_key(&value))
}

/// The same whatever the key order, and for `1` and `1.0`.
pub(crate) fn value_key(value: &Value) -> u64 {
    match value {
        Value::Object(members) => {
            members.iter().map(|(key, value)| digest((key, value_key(value)))).fold(1, u64::wrapping_add)
        }
        Value::Array(items) => items.iter().fold(2, |key, item| digest((key, value_key(item)))),
        Value::Number(number) => digest(number.as_f64().map(f64::to_bits)),
        other => digest(other.to_string()),
    }
}
