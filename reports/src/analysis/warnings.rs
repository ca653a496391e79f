//! Sorts warnings into kinds, so that one said of each of many files is shown once.

use std::collections::HashMap;

/// A warning names its subject first and ends in fixed words. This many of those tell its kind.
const TELLING_WORDS: usize = 6;

/// The first warning of each kind, and how many of that kind there are.
pub(crate) fn by_kind(warnings: &[String]) -> Vec<(&str, usize)> {
    let (mut kinds, mut places) = (Vec::new(), HashMap::new());
    for warning in warnings {
        let place = *places.entry(kind(warning)).or_insert(kinds.len());
        match kinds.get_mut(place) {
            Some((_, count)) => *count += 1,
            None => kinds.push((warning.as_str(), 1)),
        }
    }
    kinds
}

/// Its last words that are no name, path or number, and any scenario key that it opens with.
fn kind(warning: &str) -> Vec<&str> {
    let is_plain = |word: &&str| {
        let bare = word.trim_matches(|c: char| "().,:;".contains(c));
        bare.chars().all(|c| c.is_alphabetic() || "'-".contains(c))
    };
    let is_place = |place: &str| !place.contains(' ') || place.contains(['/', '\\', '.']);
    let key = warning.split(' ').next().filter(|word| word.starts_with('`'));
    let text =
        warning.split_once(": ").filter(|(place, _)| is_place(place)).map_or(warning, |(_, text)| text);
    text.rsplit(' ').filter(is_plain).take(TELLING_WORDS).chain(key).collect()
}
