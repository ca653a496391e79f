//! Finds the values of a call's arguments in the text around it.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

/// Whether `word` stands in `text`, and not as part of a longer word or number.
pub(super) fn mentions(text: &str, word: &str) -> bool {
    let stands_alone = |(at, _): (usize, &str)| {
        let neighbours = [text[..at].chars().next_back(), text[at + word.len()..].chars().next()];
        !neighbours.into_iter().flatten().any(|character| character.is_ascii_alphanumeric())
    };
    !word.is_empty() && text.match_indices(word).any(stands_alone)
}

/// The strings and numbers in a JSON text, however deep.
pub(super) fn values_in(json: &str) -> BTreeSet<String> {
    let mut values = BTreeSet::new();
    let mut pending: Vec<Value> = serde_json::from_str(json).into_iter().collect();
    while let Some(value) = pending.pop() {
        match value {
            Value::String(text) => drop(values.insert(text)),
            Value::Number(number) => drop(values.insert(number.to_string())),
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => pending.extend(members.into_values()),
            Value::Null | Value::Bool(_) => {}
        }
    }
    values
}

/// Keeps in each set the values that no other set has.
pub(super) fn keep_distinctive(sets: &mut [BTreeSet<String>]) {
    let mut holders: HashMap<String, usize> = HashMap::new();
    for value in sets.iter().flatten() {
        *holders.entry(value.clone()).or_default() += 1;
    }
    sets.iter_mut().for_each(|set| set.retain(|value| holders[value] == 1));
}
