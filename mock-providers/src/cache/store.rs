//! The prefixes that the provider holds.

use std::time::Duration;

use super::Split;
use super::chains::{Chains, Found, Path, Renewal};
use super::layout::Stop;
use super::plan::{AnyPrefix, AtMarks, Plan, Write};
use crate::shared::digest::DigestMap;

/// The live entries that a sweep keeps, those nearest their expiry going first. Between sweeps there
/// may be twice as many, at about 100 bytes each.
const CAPACITY: usize = 1 << 17;
/// Sweeping fewer is not worth a pass.
const FIRST_SWEEP: usize = 1024;

#[derive(Clone, Copy)]
struct Entry {
    /// As billed when written, so that a read matches its write to the token.
    tokens: u64,
    visible_at: Duration,
    expires_at: Duration,
    ttl_seconds: u32,
}

/// Which conversation a call belongs to, where that is known. Its history is cached for it alone.
pub(crate) type Owner = Option<u64>;

#[derive(Default)]
pub(crate) struct Store {
    shared: Shelf,
    owned: DigestMap<Shelf>,
    entries: usize,
    sweep_at: usize,
    /// Entries have been dropped before their time.
    pub overflowed: bool,
}

/// The entries of one conversation, or those open to all.
#[derive(Default)]
struct Shelf {
    marked: DigestMap<Entry>,
    chains: Chains,
    entries: usize,
}

/// What a request found.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lookup {
    pub split: Split,
    hit: Option<Hit>,
}

#[derive(Clone, Copy)]
enum Hit {
    Marked(Stop),
    Step(Found),
}

impl Store {
    pub(crate) fn look_up(&self, now: Duration, owner: Owner, plan: &Plan) -> Lookup {
        let own = owner.map_or(Some(&self.shared), |owner| self.owned.get(&owner));
        let shelf = |is_shared| if is_shared { Some(&self.shared) } else { own };
        match plan {
            Plan::AtMarks(plan) => look_at_marks(now, plan, shelf),
            Plan::AnyPrefix(plan) => look_at_any_prefix(now, plan, shelf),
        }
    }

    /// Renews what was read and writes the rest. Lifetimes run from `now`, the start of the request.
    pub(crate) fn keep(
        &mut self,
        now: Duration,
        visible_at: Duration,
        owner: Owner,
        plan: &Plan,
        found: Lookup,
    ) {
        let expiry = |ttl_seconds: u32| now + Duration::from_secs(ttl_seconds.into());
        match plan {
            Plan::AtMarks(plan) => {
                if let Some(Hit::Marked(stop)) = found.hit
                    && let Some(entry) = self.shelf(owner, stop.shared).marked.get_mut(&stop.digest)
                {
                    entry.expires_at = entry.expires_at.max(expiry(entry.ttl_seconds));
                }
                for &Write { stop, ttl_seconds, .. } in &plan.writes {
                    let new = Entry {
                        tokens: stop.tokens,
                        visible_at,
                        expires_at: expiry(ttl_seconds),
                        ttl_seconds,
                    };
                    self.add(owner, stop.shared, |shelf| shelf.write(now, stop.digest, new));
                }
            }
            Plan::AnyPrefix(plan) => {
                for steps in [plan.head, plan.history] {
                    let written = steps.too_short..steps.len;
                    let read = match found.hit {
                        Some(Hit::Step(Found { in_head, index, ttl_seconds, .. }))
                            if in_head == steps.in_head
                                && (ttl_seconds > plan.ttl_seconds || !written.contains(&index)) =>
                        {
                            (index..index + 1, ttl_seconds)
                        }
                        _ => (0..0, 0),
                    };
                    for (range, ttl) in [read, (written, plan.ttl_seconds)] {
                        if !range.is_empty() {
                            let renewal = Renewal { steps: range, now, visible_at, expires_at: expiry(ttl) };
                            self.add(owner, steps.in_head, |it| {
                                it.chains.renew(Path { plan, steps }, &renewal)
                            });
                        }
                    }
                }
            }
        }
        if self.entries > self.sweep_at.max(FIRST_SWEEP) {
            self.sweep(now);
        }
    }

    /// Frees the history of a conversation that has ended.
    pub(crate) fn forget(&mut self, owner: u64) {
        self.entries -= self.owned.remove(&owner).map_or(0, |shelf| shelf.entries);
    }

    fn shelf(&mut self, owner: Owner, is_shared: bool) -> &mut Shelf {
        match owner.filter(|_| !is_shared) {
            Some(owner) => self.owned.entry(owner).or_default(),
            None => &mut self.shared,
        }
    }

    /// `write` gives the number of entries that it added.
    fn add(&mut self, owner: Owner, is_shared: bool, write: impl FnOnce(&mut Shelf) -> usize) {
        let shelf = self.shelf(owner, is_shared);
        let added = write(shelf);
        shelf.entries += added;
        self.entries += added;
    }

    /// Runs each time the store has doubled, so its cost for each write is constant.
    fn sweep(&mut self, now: Duration) {
        let all = self.owned.values().chain([&self.shared]).flat_map(Shelf::expiries);
        let mut live: Vec<_> = all.filter(|(at, _)| *at >= now).collect();
        let surplus = live.iter().map(|(_, count)| count).sum::<usize>().checked_sub(CAPACITY + 1);
        let evicted_to = surplus.and_then(|mut left| {
            live.sort_unstable();
            let is_last =
                |(_, count): &(Duration, usize)| left.checked_sub(*count).map(|it| left = it).is_none();
            live.into_iter().find(is_last).map(|(at, _)| at)
        });
        self.overflowed |= evicted_to.is_some();
        self.entries = 0;
        let is_kept = |expiry| expiry >= now && Some(expiry) > evicted_to;
        for shelf in self.owned.values_mut().chain([&mut self.shared]) {
            shelf.marked.retain(|_, entry| is_kept(entry.expires_at));
            shelf.chains.retain(is_kept);
            shelf.entries = shelf.expiries().map(|(_, count)| count).sum();
            self.entries += shelf.entries;
        }
        self.owned.retain(|_, shelf| shelf.entries > 0);
        self.sweep_at = 2 * self.entries;
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        let all = self.owned.values().chain([&self.shared]).flat_map(Shelf::expiries);
        let len = all.map(|(_, count)| count).sum();
        assert_eq!(len, self.entries);
        len
    }
}

impl Shelf {
    /// Gives the number of entries that are new.
    fn write(&mut self, now: Duration, digest: u64, new: Entry) -> usize {
        let Some(old) = self.marked.get_mut(&digest).filter(|old| old.expires_at >= now) else {
            return usize::from(self.marked.insert(digest, new).is_none());
        };
        old.visible_at = old.visible_at.min(new.visible_at);
        old.expires_at = old.expires_at.max(new.expires_at);
        0
    }

    /// When entries expire, and how many do then.
    fn expiries(&self) -> impl Iterator<Item = (Duration, usize)> {
        self.marked.values().map(|entry| (entry.expires_at, 1)).chain(self.chains.expiries())
    }
}

fn look_at_marks<'a>(now: Duration, plan: &AtMarks, shelf: impl Fn(bool) -> Option<&'a Shelf>) -> Lookup {
    let hit = plan.probes.iter().find_map(|stop| {
        let entry = shelf(stop.shared)?.marked.get(&stop.digest)?;
        (entry.visible_at..=entry.expires_at).contains(&now).then_some((*stop, entry.tokens))
    });
    let (reached, stored) = hit.map_or((0, 0), |(stop, stored)| (stop.tokens, stored));
    let read = stored.min(plan.probes.first().map_or(0, |longest| longest.tokens));
    let written_to = |long_only: bool| {
        let mut beyond = plan.writes.iter().filter(|write| write.stop.tokens > reached);
        beyond.rfind(|write| write.long || !long_only).map_or(0, |it| it.stop.tokens.saturating_sub(read))
    };
    let split = Split { read, write: written_to(false), write_long: written_to(true) };
    Lookup { split, hit: hit.map(|(stop, _)| Hit::Marked(stop)) }
}

fn look_at_any_prefix<'a>(
    now: Duration,
    plan: &AnyPrefix,
    shelf: impl Fn(bool) -> Option<&'a Shelf>,
) -> Lookup {
    // Steps are numbered through the head and then the history.
    let (head, layout) = (plan.head.len, &plan.layout);
    let number = |found: &Found| found.index + if found.in_head { 0 } else { head };
    let tokens =
        |number: usize| layout.step(number < head, number.checked_sub(head).unwrap_or(number)).tokens;
    let longest_before = |end: usize| {
        let paths = [(plan.history, end.saturating_sub(head)), (plan.head, end.min(head))];
        paths
            .into_iter()
            .find_map(|(steps, len)| shelf(steps.in_head)?.chains.longest(Path { plan, steps }, len, now))
    };
    // Of prefixes that are equally long, the first that ends a block is read.
    let as_long = |found: &Found| {
        let (at, length) = (number(found), tokens(number(found)));
        let earlier = (at > 0 && tokens(at - 1) == length).then(|| longest_before(at))?;
        earlier.filter(|earlier| tokens(number(earlier)) == length)
    };
    let equals = std::iter::successors(longest_before(head + plan.history.len), as_long);
    let hit = equals.min_by_key(|found| (layout.is_within_text(found.in_head, found.index), number(found)));
    let read = hit.map_or(0, |found| found.tokens.min(plan.longest));
    Lookup { split: Split { read: read - read % plan.multiple, ..Split::default() }, hit: hit.map(Hit::Step) }
}
