//! Tools that have a new name, and the baseline as it would be with those names.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use toolfare_results::SectionKind;
use toolfare_results::gate::Summary;

/// The new name of each.
pub(super) type Renames = BTreeMap<String, String>;

/// A tool is renamed when it is the only one with its description to have gone, and one with it is new.
pub(super) fn between(base: &Summary, new: &Summary) -> Renames {
    let (before, after) = (descriptions(base), descriptions(new));
    let mut by_description: BTreeMap<&str, [Vec<&str>; 2]> = BTreeMap::new();
    for (side, (ours, theirs)) in [(&before, &after), (&after, &before)].into_iter().enumerate() {
        for (tool, description) in ours.iter().filter(|(tool, _)| !theirs.contains_key(*tool)) {
            by_description.entry(description).or_default()[side].push(tool);
        }
    }
    let renamed = |[gone, added]: [Vec<&str>; 2]| match (&gone[..], &added[..]) {
        (&[old], &[new]) => Some((old.into(), new.into())),
        _ => None,
    };
    by_description.into_values().filter_map(renamed).collect()
}

fn descriptions(side: &Summary) -> BTreeMap<&str, &str> {
    let threads = side.conversations.iter().flat_map(|conversation| &conversation.threads);
    let all = threads.flat_map(|thread| &thread.prompt).filter(|it| it.kind == SectionKind::Description);
    let mut distinct = BTreeSet::new();
    distinct.extend(all.map(|section| (section.tool.as_str(), section.digest.as_str())));
    distinct.into_iter().collect()
}

pub(super) fn applied<'a>(renames: &Renames, base: &'a Summary) -> Cow<'a, Summary> {
    if renames.is_empty() {
        return Cow::Borrowed(base);
    }
    let mut base = base.clone();
    for thread in base.conversations.iter_mut().flat_map(|conversation| &mut conversation.threads) {
        let sections = thread.prompt.iter_mut().chain(&mut thread.history).map(|section| &mut section.tool);
        for tool in sections.chain(thread.results.iter_mut().map(|result| &mut result.tool)) {
            renames.get(tool).into_iter().for_each(|new| tool.clone_from(new));
        }
    }
    Cow::Owned(base)
}
