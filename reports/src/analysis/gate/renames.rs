//! Tools that have a new name, and the baseline as it would be with those names.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use toolfare_results::gate::Summary;
use toolfare_results::{SectionKind, ThreadRecord};

/// The new name of each.
pub(super) type Renames = BTreeMap<String, String>;

/// Those that the traces tell of, and then those that look renamed.
pub(super) fn between(base: &Summary, new: &Summary) -> Renames {
    let mut renames = told(base, new);
    let (mut before, mut after) = (descriptions(base), descriptions(new));
    before.retain(|tool, _| !renames.contains_key(*tool));
    after.retain(|tool, _| !renames.values().any(|new| new == tool));
    renames.extend(by_description(before, after));
    renames
}

/// The names that the two sides have for one recorded tool.
fn told(base: &Summary, new: &Summary) -> Renames {
    fn threads(side: &Summary) -> impl Iterator<Item = &ThreadRecord> {
        side.conversations.iter().flat_map(|conversation| &conversation.threads)
    }
    fn by_recorded_name(side: &Summary) -> BTreeMap<&String, &String> {
        let renamed = threads(side).flat_map(|thread| &thread.sent).flat_map(|sent| &sent.renamed_tools);
        renamed.map(|(now, recorded)| (recorded, now)).collect()
    }
    let names = [base, new].map(by_recorded_name);
    let [before, after] = [base, new]
        .map(|side| BTreeSet::from_iter(threads(side).flat_map(|it| &it.prompt).map(|it| &it.tool)));
    let recorded = names.iter().flat_map(BTreeMap::keys);
    recorded
        .map(|&recorded| names.each_ref().map(|side| side.get(recorded).copied().unwrap_or(recorded)))
        // A new recording has forgotten the name that an earlier one had.
        .filter(|[old, new]| old != new && before.contains(old) && after.contains(new))
        .filter(|[old, new]| names[1].values().any(|it| it == new) || !after.contains(old))
        .map(|[old, new]| (old.clone(), new.clone()))
        .collect()
}

/// A tool is renamed when it is the only one with its description to have gone, and one with it is new.
fn by_description(before: BTreeMap<&str, &str>, after: BTreeMap<&str, &str>) -> Renames {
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
        let unrecorded = thread.sent.iter_mut().flat_map(|sent| &mut sent.unrecorded).map(|it| &mut it.tool);
        for tool in sections.chain(thread.results.iter_mut().map(|result| &mut result.tool)).chain(unrecorded)
        {
            renames.get(tool).into_iter().for_each(|new| tool.clone_from(new));
        }
    }
    Cow::Owned(base)
}
