//! Finds each conversation of the baseline among the new ones, by its task and never by its place.

use std::collections::{BTreeMap, HashMap, HashSet};

use toolfare_results::gate::Conversation;
use toolfare_results::{Metric, Outcome, SectionKind};

/// Every conversation of either side is in one of these lists.
#[derive(Default)]
pub(super) struct Matched<'a> {
    /// The baseline's, then the new one.
    pub pairs: Vec<[&'a Conversation; 2]>,
    /// The baseline's that have no pair, and the new ones.
    pub gone: Vec<&'a Conversation>,
    pub added: Vec<&'a Conversation>,
    /// Of both sides: they share a task, and the sides have it a different number of times.
    pub ambiguous: [Vec<&'a Conversation>; 2],
}

impl<'a> Matched<'a> {
    pub(super) fn new(base: &'a [Conversation], new: &'a [Conversation]) -> Self {
        let mut matched =
            Self { gone: base.iter().collect(), added: new.iter().collect(), ..Self::default() };
        let numbered = numbered_names(base.iter().chain(new));
        let has_tasks = [base, new].iter().all(|side| side.iter().any(|it| it.task.is_some()));
        if has_tasks {
            matched.by_task(&numbered, true, |it| it.task.as_deref());
            matched.by_task(&numbered, true, |it| it.undated_task.as_deref().or(it.task.as_deref()));
            matched.by_name(|base, new| is_reshaped(base) || is_reshaped(new));
        } else {
            matched.by_task(&numbered, false, user_messages);
            matched.by_name(|base, new| is_reshaped(new) || has_same_replies(base, new));
        }
        // Under another name of the user's, a shorter conversation is more likely another case than a saving.
        let trips = |it: &Conversation| it.totals().get(Metric::RoundTrips);
        let is_doubtful = |&mut [base, new]: &mut [&Conversation; 2]| {
            let are_users = [base, new].iter().all(|it| !numbered.contains(it.name.as_str()));
            are_users && base.name != new.name && trips(new) < trips(base)
        };
        for [base, new] in matched.pairs.extract_if(.., is_doubtful) {
            matched.gone.push(base);
            matched.added.push(new);
        }
        matched.pairs.sort_by_key(|[_, new]| &new.name);
        matched
    }

    /// Unless it `is_exact`, two tasks may have one key.
    fn by_task(&mut self, numbered: &HashSet<&str>, is_exact: bool, task: fn(&Conversation) -> Option<&str>) {
        let mut groups: BTreeMap<_, Self> = BTreeMap::new();
        let key = |it: &'a Conversation| (task(it), copy_of(&it.name).map(|(_, copy)| copy));
        self.gone.drain(..).for_each(|it| groups.entry(key(it)).or_default().gone.push(it));
        self.added.drain(..).for_each(|it| groups.entry(key(it)).or_default().added.push(it));
        for ((task, _), mut group) in groups {
            let is_certain = is_exact && task.is_some();
            let is_by_order = |it: &Conversation| numbered.contains(it.name.as_str());
            group.by_name(|base, new| !is_by_order(new) || (!is_certain && has_same_replies(base, new)));
            if task.is_some() || group.gone.iter().chain(&group.added).all(|it| is_by_order(it)) {
                group.pair_the_rest();
            }
            self.pairs.append(&mut group.pairs);
            self.gone.append(&mut group.gone);
            self.added.append(&mut group.added);
            self.ambiguous.iter_mut().zip(group.ambiguous).for_each(|(all, more)| all.extend(more));
        }
    }

    /// Of one task. As many on each side give the same means however they are paired.
    fn pair_the_rest(&mut self) {
        if self.gone.len() == self.added.len() {
            self.by_name(|base, new| base.recording.is_some() && base.recording == new.recording);
            for side in [&mut self.gone, &mut self.added] {
                side.sort_by_cached_key(|it| it.totals().get(Metric::InputTokens).map(f64::to_bits));
            }
            self.pairs.extend(self.gone.drain(..).zip(self.added.drain(..)).map(<[_; 2]>::from));
        } else if !self.gone.is_empty() && !self.added.is_empty() {
            self.ambiguous = [std::mem::take(&mut self.gone), std::mem::take(&mut self.added)];
        }
    }

    fn by_name(&mut self, fits: impl Fn(&Conversation, &Conversation) -> bool) {
        let mut waiting: HashMap<&str, _> = self.gone.iter().map(|it| (it.name.as_str(), *it)).collect();
        self.added.retain(|&new| {
            let base = waiting.get(new.name.as_str()).copied().filter(|base| fits(base, new));
            let paired = base.and_then(|base| waiting.remove(base.name.as_str()));
            paired.map(|base| self.pairs.push([base, new])).is_none()
        });
        self.gone.retain(|it| waiting.contains_key(it.name.as_str()));
    }
}

/// A client's second play of the recording `order` is named `order (2)`.
pub(super) fn copy_of(name: &str) -> Option<(&str, u32)> {
    let (original, number) = name.strip_suffix(')')?.rsplit_once(" (")?;
    Some((original, number.parse().ok()?))
}

/// The names that tell only an order: `recording1`, `calls-2`, and `calls` beside it.
fn numbered_names<'a>(all: impl Iterator<Item = &'a Conversation>) -> HashSet<&'a str> {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let names = all.map(|it| it.name.as_str()).flat_map(|name| {
        let first = name.rsplit_once('-').filter(|(_, number)| is_number(number)).map(|(first, _)| first);
        let is_numbered = first.is_some() || name.strip_prefix("recording").is_some_and(is_number);
        first.into_iter().chain(is_numbered.then_some(name))
    });
    names.collect()
}

/// What stands for the task in a baseline that holds none.
fn user_messages(conversation: &Conversation) -> Option<&str> {
    let main = conversation.threads.iter().filter(|thread| thread.name == "main");
    let said = main.flat_map(|thread| &thread.history).find(|section| section.kind == SectionKind::User);
    Some(&said?.digest)
}

/// A what-if or an early end may have changed what the user is seen to say.
fn is_reshaped(conversation: &Conversation) -> bool {
    (conversation.task.is_some() && conversation.recording.is_none())
        || !matches!(conversation.outcome, Outcome::Completed | Outcome::RecordingEnded)
}

fn has_same_replies(base: &Conversation, new: &Conversation) -> bool {
    let [base, new] = [base, new].map(Conversation::totals);
    [Metric::RoundTrips, Metric::OutputTokens].iter().all(|&metric| base.get(metric) == new.get(metric))
}
