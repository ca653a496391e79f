//! A request's history, as a view of a list that the other requests of its thread share.

use std::any::Any;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use foldhash::quality::FixedState;
use serde::{Serialize, Serializer};

use crate::Message;

/// The tables that one list keeps. Past this, the oldest is dropped.
const MOST_TABLES: usize = 32;

/// The first messages of a shared list. It reads as a `[Message]`, and is [shared](Self::share) in
/// constant time, as it is when its request is cloned.
///
/// Each message of the list is hashed once. Views of two lists are compared by those hashes.
#[derive(Clone, Default)]
pub struct Messages {
    /// `None` when empty, as in a trace without content.
    list: Option<Arc<List>>,
    /// May exceed the list's length, for a view of all of it.
    len: usize,
}

#[derive(Default)]
struct List {
    messages: Vec<Message>,
    /// Of each prefix, from the first message alone to all of them.
    digests: OnceLock<Vec<u64>>,
    tables: Mutex<Vec<Table>>,
}

#[derive(Clone)]
struct Table {
    key: u64,
    value: Arc<dyn Any + Send + Sync>,
    /// Set if it was made for another list: the number of leading messages that the two share.
    inherited: Option<usize>,
}

impl Messages {
    /// Another view of the same messages, in constant time.
    pub fn share(&self) -> Self {
        Clone::clone(self)
    }

    /// A copy as a plain list, which is what programs written for 0.1.0 get from `request.messages.clone()`.
    #[allow(clippy::should_implement_trait, reason = "it stands in front of the trait's method on purpose")]
    pub fn clone(&self) -> Vec<Message> {
        self.to_vec()
    }

    /// The first `len` messages, or all if there are fewer.
    pub fn prefix(&self, len: usize) -> Self {
        Self { list: self.list.clone(), len: len.min(self.len()) }
    }

    /// All of the list that this is a view of.
    pub fn whole(&self) -> Self {
        Self { list: self.list.clone(), len: usize::MAX }
    }

    /// These messages and then `more`, as a new list whose hashes and tables carry on from this one's.
    pub fn followed_by(&self, more: impl IntoIterator<Item = Message>) -> Self {
        let (shared, mut more) = (self.len(), more.into_iter().peekable());
        let Some(earlier) = self.list.as_ref().filter(|_| shared > 0) else { return more.collect() };
        if more.peek().is_none() {
            return self.share();
        }
        let messages: Vec<Message> = self.iter().cloned().chain(more).collect();
        let digests = earlier.digests.get().map(|known| digests(&known[..shared], &messages));
        let inherit = |table: &Table| Table {
            inherited: Some(table.inherited.map_or(shared, |before| before.min(shared))),
            ..table.clone()
        };
        let tables = Mutex::new(earlier.tables().iter().map(inherit).collect());
        let list = List { messages, digests: digests.map(OnceLock::from).unwrap_or_default(), tables };
        Self { list: Some(Arc::new(list)), len: usize::MAX }
    }

    /// How many leading messages the two have in common.
    pub fn shared_len(&self, other: &Self) -> usize {
        let most = self.len().min(other.len());
        let (Some(ours), Some(theirs)) = (&self.list, &other.list) else { return 0 };
        if most == 0 || Arc::ptr_eq(ours, theirs) {
            return most;
        }
        let (ours, theirs) = (&ours.digests()[..most], &theirs.digests()[..most]);
        if ours.last() == theirs.last() {
            return most;
        }
        let (mut same, mut different) = (0, most);
        while same + 1 < different {
            let middle = same.midpoint(different);
            *(if ours[middle - 1] == theirs[middle - 1] { &mut same } else { &mut different }) = middle;
        }
        same
    }

    /// A table about the whole list, made once for each `key` and type and shared by all its views.
    ///
    /// `make` is given the whole list. If that [carries on](Self::followed_by) from another, it is also
    /// given that one's table, and the number of leading messages for which it still holds.
    pub fn table<T: Any + Send + Sync>(
        &self,
        key: u64,
        make: impl FnOnce(&[Message], Option<(&T, usize)>) -> T,
    ) -> Arc<T> {
        let Some(list) = &self.list else { return Arc::new(make(&[], None)) };
        let is_wanted = |table: &Table| table.key == key && table.value.is::<T>();
        let found = list.tables().iter().find(|table| is_wanted(table)).cloned();
        let found = found.and_then(|table| Some((table.value.downcast::<T>().ok()?, table.inherited)));
        // The lock is not held meanwhile, because one table may be made from another.
        let made = Arc::new(match found {
            Some((own, None)) => return own,
            Some((earlier, Some(shared))) => make(&list.messages, Some((&earlier, shared))),
            None => make(&list.messages, None),
        });
        let mut tables = list.tables();
        tables.retain(|table| !is_wanted(table));
        if tables.len() == MOST_TABLES {
            tables.remove(0);
        }
        tables.push(Table { key, value: made.clone(), inherited: None });
        made
    }

    /// A [table](Self::table) of the state after each number of messages, from none to the whole list.
    pub fn running<T: Any + Send + Sync + Clone + Default>(
        &self,
        step: impl Fn(&T, &Message) -> T,
    ) -> Arc<Vec<T>> {
        self.table(0, |messages, earlier: Option<(&Vec<T>, usize)>| {
            let mut states = Vec::with_capacity(messages.len() + 1);
            match earlier {
                Some((known, shared)) => states.extend_from_slice(&known[..=shared]),
                None => states.push(T::default()),
            }
            for at in states.len() - 1..messages.len() {
                states.push(step(&states[at], &messages[at]));
            }
            states
        })
    }

    /// The messages as a list to change, which is first copied if it is shared.
    pub fn to_mut(&mut self) -> &mut Vec<Message> {
        let len = self.len();
        let mut messages = match self.list.take().map(Arc::try_unwrap) {
            Some(Ok(own)) => own.messages,
            Some(Err(shared)) => shared.messages[..len].to_vec(),
            None => Vec::new(),
        };
        messages.truncate(len);
        self.len = usize::MAX;
        let list = self.list.insert(Arc::new(List { messages, ..List::default() }));
        &mut Arc::get_mut(list).expect("a new list is not shared").messages
    }

    pub fn push(&mut self, message: Message) {
        self.to_mut().push(message);
    }
}

impl List {
    fn digests(&self) -> &[u64] {
        self.digests.get_or_init(|| digests(&[], &self.messages))
    }

    fn tables(&self) -> MutexGuard<'_, Vec<Table>> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn digests(known: &[u64], messages: &[Message]) -> Vec<u64> {
    let mut digests = Vec::with_capacity(messages.len());
    digests.extend_from_slice(known);
    for message in &messages[known.len()..] {
        digests.push(FixedState::default().hash_one((digests.last(), message)));
    }
    digests
}

impl Deref for Messages {
    type Target = [Message];

    #[inline]
    fn deref(&self) -> &[Message] {
        self.list.as_ref().map_or(&[], |list| &list.messages[..self.len.min(list.messages.len())])
    }
}

impl DerefMut for Messages {
    fn deref_mut(&mut self) -> &mut [Message] {
        self.to_mut()
    }
}

impl AsRef<[Message]> for Messages {
    fn as_ref(&self) -> &[Message] {
        self
    }
}

impl From<Vec<Message>> for Messages {
    fn from(messages: Vec<Message>) -> Self {
        let len = messages.len();
        Self { list: (len > 0).then(|| Arc::new(List { messages, ..List::default() })), len }
    }
}

impl From<Messages> for Vec<Message> {
    fn from(mut messages: Messages) -> Self {
        std::mem::take(messages.to_mut())
    }
}

impl FromIterator<Message> for Messages {
    fn from_iter<I: IntoIterator<Item = Message>>(messages: I) -> Self {
        Vec::from_iter(messages).into()
    }
}

impl Extend<Message> for Messages {
    fn extend<I: IntoIterator<Item = Message>>(&mut self, more: I) {
        self.to_mut().extend(more);
    }
}

impl IntoIterator for Messages {
    type Item = Message;
    type IntoIter = std::vec::IntoIter<Message>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from(self).into_iter()
    }
}

impl<'a> IntoIterator for &'a Messages {
    type Item = &'a Message;
    type IntoIter = std::slice::Iter<'a, Message>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a mut Messages {
    type Item = &'a mut Message;
    type IntoIter = std::slice::IterMut<'a, Message>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl PartialEq for Messages {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.shared_len(other) == self.len()
    }
}

impl Eq for Messages {}

impl PartialEq<Vec<Message>> for Messages {
    fn eq(&self, other: &Vec<Message>) -> bool {
        **self == **other
    }
}

impl PartialEq<Messages> for Vec<Message> {
    fn eq(&self, other: &Messages) -> bool {
        **self == **other
    }
}

impl<const N: usize> PartialEq<[Message; N]> for Messages {
    fn eq(&self, other: &[Message; N]) -> bool {
        **self == *other
    }
}

impl Hash for Messages {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let last = self.len().checked_sub(1).zip(self.list.as_ref());
        state.write_u64(last.map_or(0, |(last, list)| list.digests()[last]));
    }
}

impl fmt::Debug for Messages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl Serialize for Messages {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Role;

    fn lists() -> impl Strategy<Value = Vec<Message>> {
        prop::collection::vec("aa?".prop_map(|text| Message::text(Role::User, text)), 0..8)
    }

    fn bytes_so_far(messages: &Messages) -> usize {
        let add = |bytes: &usize, message: &Message| bytes + message.parts[0].as_text().unwrap().len();
        messages.running(add)[messages.len()]
    }

    #[test]
    fn a_change_to_one_view_shows_in_no_other() {
        let said = |text| Message::text(Role::User, text);
        let all = Messages::from(vec![said("a"), said("b")]);
        let mut first = all.prefix(1);
        assert_eq!(bytes_so_far(&first), 1);
        first.push(said("ccc"));
        assert_eq!((bytes_so_far(&first), bytes_so_far(&all)), (4, 2));
        assert_eq!(first, [said("a"), said("ccc")]);
        assert_eq!(all, [said("a"), said("b")]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_list_that_carries_on_from_another_is_as_if_made_afresh(
            first in lists(),
            steps in prop::collection::vec((0..9usize, lists(), any::<bool>()), 1..4),
        ) {
            let (mut view, mut plain) = (Messages::from(first.clone()), first);
            for (kept, more, is_used) in steps {
                let next = view.prefix(kept).followed_by(more.clone());
                let next_plain: Vec<_> = plain.iter().take(kept).cloned().chain(more).collect();
                prop_assert_eq!(&next, &next_plain);
                if is_used {
                    let shared = plain.iter().zip(&next_plain).take_while(|(a, b)| a == b).count();
                    let afresh = Messages::from(next_plain.clone());
                    prop_assert_eq!(next.shared_len(&view), shared);
                    prop_assert_eq!(bytes_so_far(&next), bytes_so_far(&afresh));
                    prop_assert_eq!(&next, &afresh);
                }
                (view, plain) = (next, next_plain);
            }
        }
    }
}
