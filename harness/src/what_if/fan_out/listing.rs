//! Resamples the texts that list a fan's items. Entries are cut and pasted, so the format stays.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::value::RawValue;
use toolfare_wire::Text;

use crate::what_if::words::{keep_distinctive, mentions, values_in};

/// Shorter values, such as the id 7, turn up in lines that are not about them.
const MIN_NAME_BYTES: usize = 3;
/// How far inside a result a list is looked for.
const MAX_DEPTH: usize = 4;

pub(super) struct Items {
    /// For each recorded item, the values that tell its call from the others.
    keys: Vec<BTreeSet<String>>,
    /// Its keys, and what lists have said of it alone.
    names: Vec<BTreeSet<String>>,
    wanted: usize,
}

impl Items {
    pub(super) fn new(arguments: &[Text], wanted: usize) -> Self {
        let mut keys: Vec<_> = arguments.iter().map(|arguments| values_in(arguments)).collect();
        keep_distinctive(&mut keys);
        Self { names: keys.clone(), keys, wanted }
    }

    /// `None` unless `content` has an entry for every item: in a JSON array, or as lines.
    pub(super) fn resample_list(&mut self, content: &Text) -> Option<Text> {
        match serde_json::from_str::<&RawValue>(content) {
            Ok(json) => self.resample_array_in(content, json, MAX_DEPTH),
            Err(_) if content.lines().count() < self.keys.len().max(2) => None,
            Err(_) => {
                let named: BTreeSet<usize> =
                    content.lines().filter_map(|line| self.subject_of(line)).collect();
                (named.len() == self.keys.len()).then(|| self.resample_lines(content))
            }
        }
    }

    /// Each line that names exactly one item, as many times as that item now occurs.
    pub(super) fn resample_lines(&self, text: &Text) -> Text {
        let copies = |item: usize| self.wanted.saturating_sub(item).div_ceil(self.keys.len());
        let lines = text.split('\n');
        let lines = lines.flat_map(|line| std::iter::repeat_n(line, self.subject_of(line).map_or(1, copies)));
        let resampled = lines.collect::<Vec<_>>().join("\n");
        if resampled.trim().is_empty() { text.clone() } else { resampled.into() }
    }

    fn subject_of(&self, line: &str) -> Option<usize> {
        let is_named = |item: &usize| {
            self.names[*item]
                .iter()
                .any(|name| name.len() >= MIN_NAME_BYTES && line.contains(name) && mentions(line, name))
        };
        let mut named = (0..self.names.len()).filter(is_named);
        named.next().filter(|_| named.next().is_none())
    }

    fn resample_array_in(&mut self, content: &str, json: &RawValue, depth: usize) -> Option<Text> {
        let children: Vec<&RawValue> = match serde_json::from_str::<Vec<&RawValue>>(json.get()) {
            Ok(entries) => match self.places_in(&entries) {
                Some(places) => return Some(self.resample_entries(content, &entries, &places)),
                None => entries,
            },
            Err(_) => members(json).into_values().collect(),
        };
        let depth = depth.checked_sub(1)?;
        children.into_iter().find_map(|child| self.resample_array_in(content, child, depth))
    }

    /// The entry of each item, if one field (or the entry itself) holds a key of every item.
    fn places_in(&self, entries: &[&RawValue]) -> Option<Vec<usize>> {
        if entries.len() < self.keys.len() {
            return None;
        }
        let mut fields: BTreeMap<String, HashMap<String, usize>> = BTreeMap::new();
        for (place, entry) in entries.iter().enumerate() {
            let whole = [(String::new(), *entry)];
            for (field, value) in members(entry).into_iter().chain(whole) {
                if !value.get().starts_with(['{', '[']) {
                    fields
                        .entry(field)
                        .or_default()
                        .extend(values_in(value.get()).into_iter().map(|value| (value, place)));
                }
            }
        }
        fields.values().find_map(|places| {
            self.keys.iter().map(|keys| keys.iter().find_map(|key| places.get(key).copied())).collect()
        })
    }

    /// The items' entries in their new number, then the entries of no item.
    fn resample_entries(&mut self, content: &str, entries: &[&RawValue], places: &[usize]) -> Text {
        let mut said: Vec<_> = entries.iter().map(|entry| values_in(entry.get())).collect();
        keep_distinctive(&mut said);
        for (names, &place) in self.names.iter_mut().zip(places) {
            names.extend(said[place].iter().filter(|value| value.parse::<f64>().is_err()).cloned());
        }
        let start = |entry: &RawValue| entry.get().as_ptr() as usize - content.as_ptr() as usize;
        let end = |entry: &RawValue| start(entry) + entry.get().len();
        let separator = entries.get(1).map_or(",", |second| &content[end(entries[0])..start(second)]);
        let taken: BTreeSet<&usize> = places.iter().collect();
        let others = (0..entries.len()).filter(|place| !taken.contains(place));
        let order = places.iter().copied().cycle().take(self.wanted).chain(others);
        let listed = order.map(|place| entries[place].get()).collect::<Vec<_>>().join(separator);
        [&content[..start(entries[0])], &listed, &content[end(entries[entries.len() - 1])..]].concat().into()
    }
}

fn members(json: &RawValue) -> BTreeMap<String, &RawValue> {
    serde_json::from_str(json.get()).unwrap_or_default()
}
