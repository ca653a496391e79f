//! The entries of caches that keep every prefix of a request.
//!
//! A request renews all its prefixes at once, so they are held as a tree of chains, each a run of steps
//! with a few lifetimes between them. A request then costs the steps that it adds.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::first_where;
use super::layout::Layout;
use super::plan::{AnyPrefix, Steps};
use super::spans::Spans;
use crate::shared::digest::DigestMap;

/// Up to this many steps are always copied out of the request that wrote them.
const FEW_STEPS: usize = 32;

/// By the digest of each chain's first step. A step's digest covers all the steps before it.
#[derive(Default)]
pub(super) struct Chains(DigestMap<Chain>);

struct Chain {
    written: Spans<Written>,
    /// `None` for steps that have no entry.
    expiries: Spans<Option<Duration>>,
    /// The last expiry of any request that passed through. Its branches are found only by way of it.
    needed_until: Duration,
}

#[derive(Clone)]
struct Written {
    source: Source,
    visible_at: Duration,
    ttl_seconds: u32,
}

/// Where a step's digest comes from, and its tokens as billed when written.
#[derive(Clone)]
enum Source {
    Own { digest: u64, tokens: u64 },
    Request(Arc<Layout>),
}

/// The prefixes of one request that end in its head, or in its history.
#[derive(Clone, Copy)]
pub(super) struct Path<'a> {
    pub plan: &'a AnyPrefix,
    pub steps: Steps,
}

/// A live entry.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub in_head: bool,
    pub index: usize,
    pub tokens: u64,
    pub ttl_seconds: u32,
}

/// Gives some of a path's steps an entry that lives at least until `expires_at`.
pub(super) struct Renewal {
    pub steps: Range<usize>,
    pub now: Duration,
    pub visible_at: Duration,
    pub expires_at: Duration,
}

impl Chains {
    /// The longest live entry among the first `len` steps of `path`.
    pub(super) fn longest(&self, path: Path, len: usize, now: Duration) -> Option<Found> {
        let (mut at, mut found) = (0, None);
        while at < len
            && let Some(chain) = self.0.get(&path.digest(at))
        {
            let shared = at..chain.shared_end(path, len);
            at = shared.end;
            found = chain.last_live(shared, now).map(|index| (chain, index)).or(found);
        }
        let ((chain, index), in_head) = (found?, path.steps.in_head);
        let Written { source, ttl_seconds, .. } = chain.written.get(index);
        let tokens = match source {
            Source::Own { tokens, .. } => *tokens,
            Source::Request(layout) => layout.step(in_head, index).tokens,
        };
        Some(Found { in_head, index, tokens, ttl_seconds: *ttl_seconds })
    }

    /// Gives the number of entries that are new.
    pub(super) fn renew(&mut self, path: Path, renewal: &Renewal) -> usize {
        let (len, mut added) = (renewal.steps.end, 0);
        let mut start = 0;
        while !renewal.steps.is_empty() {
            let key = path.digest(start);
            let chain = self.0.entry(key).or_insert_with(|| Chain::starting_at(start));
            let (shared, end) = (chain.shared_end(path, len), chain.written.range().end);
            added += chain.renew(path, renewal, shared);
            if shared == len {
                break;
            }
            if shared == end {
                return added + chain.extend(path, renewal);
            }
            // The longer branch takes the other's place in the chain, which keeps the tree shallow.
            if len - shared > 2 * (end - shared) {
                self.graft(key, path, shared);
            } else {
                start = shared;
            }
        }
        added
    }

    /// Makes the branch that `path` takes at `fork` the rest of the chain at `key`, and its rest a branch.
    fn graft(&mut self, key: u64, path: Path, fork: usize) {
        let mut branch = self.0.remove(&path.digest(fork)).unwrap_or_else(|| Chain::starting_at(fork));
        let Some(chain) = self.0.get_mut(&key) else { return };
        chain.written.swap_tail(&mut branch.written);
        chain.expiries.swap_tail(&mut branch.expiries);
        branch.needed_until = chain.needed_until;
        self.0.insert(branch.digest(path.steps.in_head, fork), branch);
    }

    /// When entries expire, and how many do then.
    pub(super) fn expiries(&self) -> impl Iterator<Item = (Duration, usize)> {
        let runs = self.0.values().flat_map(|chain| chain.expiries.backwards(chain.expiries.range()));
        runs.filter_map(|(steps, expiry)| Some(((*expiry)?, steps.len())))
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(Duration) -> bool) {
        self.0.retain(|_, chain| {
            chain.expiries.change(chain.expiries.range(), |_, at| *at = at.filter(|at| is_kept(*at)));
            chain.expiries.join_equal();
            is_kept(chain.needed_until)
        });
    }
}

impl Chain {
    fn starting_at(start: usize) -> Self {
        let (written, expiries) = (Spans::starting_at(start), Spans::starting_at(start));
        Self { written, expiries, needed_until: Duration::ZERO }
    }

    fn digest(&self, in_head: bool, index: usize) -> u64 {
        match &self.written.get(index).source {
            Source::Own { digest, .. } => *digest,
            Source::Request(layout) => layout.digest_of_step(in_head, index),
        }
    }

    /// Where the chain parts from the first `len` steps of `path`, whose step it was found by.
    fn shared_end(&self, path: Path, len: usize) -> usize {
        let Range { start, end } = self.written.range();
        let (end, differs) = (end.min(len), |at| self.digest(path.steps.in_head, at) != path.digest(at));
        if end > start + 1 && differs(end - 1) { first_where(start + 1..end - 1, differs) } else { end }
    }

    fn last_live(&self, steps: Range<usize>, now: Duration) -> Option<usize> {
        let unexpired = self.expiries.backwards(steps).filter(|(_, expiry)| **expiry >= Some(now));
        let mut runs = unexpired.flat_map(|(steps, _)| self.written.backwards(steps));
        runs.find(|(_, written)| written.visible_at <= now).map(|(steps, _)| steps.end - 1)
    }

    /// Renews the steps before `shared`. Those that had expired are written anew.
    fn renew(&mut self, path: Path, renewal: &Renewal, shared: usize) -> usize {
        let Renewal { now, visible_at, expires_at, .. } = *renewal;
        let steps = renewal.steps.start.max(self.written.range().start)..shared;
        self.needed_until = self.needed_until.max(expires_at);
        let (written, mut added) = (&mut self.written, 0);
        self.expiries.change(steps, |steps, expiry| {
            if *expiry < Some(now) {
                added += if expiry.is_none() { steps.len() } else { 0 };
                written.replace(steps.clone(), path.written(steps, visible_at));
            } else {
                // A prefix is never visible later than what extends it.
                let later = written.backwards(steps.clone()).take_while(|(_, it)| it.visible_at > visible_at);
                let first = later.last().map_or(steps.end, |(steps, _)| steps.start);
                written.change(first..steps.end, |_, it| it.visible_at = visible_at);
            }
            *expiry = (*expiry).max(Some(expires_at));
        });
        self.expiries.join_equal();
        added
    }

    /// Adds the rest of `path`, all of the chain being on it.
    fn extend(&mut self, path: Path, renewal: &Renewal) -> usize {
        let steps = self.written.range().end..renewal.steps.end;
        path.written(steps.clone(), renewal.visible_at).for_each(|(end, it)| self.written.push(end, it));
        self.expiries.push(renewal.steps.start, None);
        self.expiries.push(steps.end, Some(renewal.expires_at));
        self.expiries.join_equal();
        steps.end - steps.start.max(renewal.steps.start)
    }
}

impl Path<'_> {
    fn digest(self, index: usize) -> u64 {
        self.plan.layout.digest_of_step(self.steps.in_head, index)
    }

    /// Holding on to a request's layout is worth its memory only for a good share of its steps.
    fn written(self, steps: Range<usize>, visible_at: Duration) -> impl Iterator<Item = (usize, Written)> {
        let AnyPrefix { layout, ttl_seconds, head, history, .. } = self.plan;
        let is_copied = steps.len() <= FEW_STEPS.max((head.len + history.len) / 4);
        let ends = if is_copied { steps.start + 1 } else { steps.end }..=steps.end;
        ends.map(move |end| {
            let source = match is_copied.then(|| layout.step(self.steps.in_head, end - 1)) {
                Some(step) => Source::Own { digest: step.digest, tokens: step.tokens },
                None => Source::Request(layout.clone()),
            };
            (end, Written { source, visible_at, ttl_seconds: *ttl_seconds })
        })
    }
}
