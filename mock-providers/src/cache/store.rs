//! The prefixes that the provider holds.

use std::time::Duration;

use super::Split;
use super::rules::Plan;
use crate::digest::DigestMap;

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
    shared: DigestMap<Entry>,
    owned: DigestMap<DigestMap<Entry>>,
    entries: usize,
    sweep_at: usize,
    /// Entries have been dropped before their time.
    pub overflowed: bool,
}

/// What a request found.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lookup {
    pub split: Split,
    /// An index into the plan's probes.
    hit: Option<usize>,
}

impl Store {
    pub(crate) fn look_up(&self, now: Duration, owner: Owner, plan: &Plan) -> Lookup {
        let own = owner.map_or(Some(&self.shared), |owner| self.owned.get(&owner));
        let hit = plan.probes.iter().enumerate().find_map(|(index, stop)| {
            let entry = if stop.shared { self.shared.get(&stop.digest) } else { own?.get(&stop.digest) }?;
            (entry.visible_at..=entry.expires_at).contains(&now).then_some((index, stop.tokens, entry.tokens))
        });
        let (reached, stored) = hit.map_or((0, 0), |(_, reached, stored)| (reached, stored));
        let read = stored.min(plan.probes.first().map_or(0, |longest| longest.tokens));
        let read = read - read % plan.step.max(1);
        let written_to = |long_only: bool| {
            let mut beyond =
                plan.writes.iter().filter(|write| plan.bills_writes && write.stop.tokens > reached);
            beyond.rfind(|write| write.long || !long_only).map_or(0, |it| it.stop.tokens.saturating_sub(read))
        };
        let split = Split { read, write: written_to(false), write_long: written_to(true) };
        Lookup { split, hit: hit.map(|(index, ..)| index) }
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
        if let Some(stop) = found.hit.map(|index| plan.probes[index])
            && let Some(entry) = self.entries_of(owner.filter(|_| !stop.shared)).get_mut(&stop.digest)
        {
            entry.expires_at = entry.expires_at.max(expiry(entry.ttl_seconds));
        }
        for write in &plan.writes {
            let (stop, ttl_seconds) = (write.stop, write.ttl_seconds);
            let new = Entry { tokens: stop.tokens, visible_at, expires_at: expiry(ttl_seconds), ttl_seconds };
            let entries = self.entries_of(owner.filter(|_| !stop.shared));
            match entries.get_mut(&stop.digest).filter(|old| old.expires_at >= now) {
                Some(old) => {
                    old.visible_at = old.visible_at.min(visible_at);
                    old.expires_at = old.expires_at.max(new.expires_at);
                }
                None => {
                    let added = entries.insert(stop.digest, new).is_none();
                    self.entries += usize::from(added);
                }
            }
        }
        if self.entries > self.sweep_at.max(FIRST_SWEEP) {
            self.sweep(now);
        }
    }

    /// Frees the history of a conversation that has ended.
    pub(crate) fn forget(&mut self, owner: u64) {
        self.entries -= self.owned.remove(&owner).map_or(0, |entries| entries.len());
    }

    fn entries_of(&mut self, owner: Owner) -> &mut DigestMap<Entry> {
        match owner {
            Some(owner) => self.owned.entry(owner).or_default(),
            None => &mut self.shared,
        }
    }

    /// Runs each time the store has doubled, so its cost for each write is constant.
    fn sweep(&mut self, now: Duration) {
        let all = self.owned.values().chain([&self.shared]).flat_map(|entries| entries.values());
        let mut expiries: Vec<Duration> = all.map(|entry| entry.expires_at).filter(|at| *at >= now).collect();
        let surplus = expiries.len().checked_sub(CAPACITY + 1);
        let evicted_to = surplus.map(|index| *expiries.select_nth_unstable(index).1);
        self.overflowed |= evicted_to.is_some();
        self.entries = 0;
        for entries in self.owned.values_mut().chain([&mut self.shared]) {
            entries.retain(|_, entry| entry.expires_at >= now && Some(entry.expires_at) > evicted_to);
            self.entries += entries.len();
        }
        self.owned.retain(|_, entries| !entries.is_empty());
        self.sweep_at = 2 * self.entries;
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.shared.len() + self.owned.values().map(|entries| entries.len()).sum::<usize>()
    }
}
