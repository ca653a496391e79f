//! A prompt as a server's own cache sees it, which has no lifetimes and evicts only under pressure.

use std::sync::Arc;

use super::first_where;
use super::layout::Layout;
use super::plan::Plan;
use super::store::Owner;
use crate::shared::digest::digest;

/// Its steps are those of the head, which copies of a conversation share, and then those of the history.
pub(crate) struct Prefixes {
    layout: Arc<Layout>,
    head: usize,
    len: usize,
    owner: Owner,
}

impl Prefixes {
    pub(crate) fn of(plan: &Plan, owner: Owner) -> Option<Self> {
        let Plan::AnyPrefix(plan) = plan else { return None };
        Some(Self {
            layout: plan.layout.clone(),
            head: plan.head.len,
            len: plan.head.len + plan.history.len,
            owner,
        })
    }

    /// The same for all the requests that open alike.
    pub(crate) fn opening(&self) -> u64 {
        self.len.checked_sub(1).map_or(0, |last| self.key(self.head.min(last)))
    }

    /// The last step whose key `is_kept`, and that key.
    pub(crate) fn longest(&self, is_kept: impl Fn(u64) -> bool) -> Option<(usize, u64)> {
        let is_kept = |step: &usize| is_kept(self.key(*step));
        let step = match self.head < self.len && is_kept(&self.head) {
            true => (self.head..self.len).rfind(is_kept),
            false => first_where(0..self.head, |step| !is_kept(&step)).checked_sub(1),
        };
        step.map(|step| (step, self.key(step)))
    }

    /// The keys and tokens to keep, from the step that was `found`. Those of the head are all kept. Those of a
    /// history are kept at doubling distances from both ends of what is new, so a request costs little
    /// however long it is, and a later change costs at most twice what it must.
    pub(crate) fn kept_from(&self, found: Option<usize>, input: u64) -> impl Iterator<Item = (u64, u64)> {
        let (first, head) = (found.unwrap_or(0), self.head);
        let (from, last) = (first.max(head), self.len.saturating_sub(1));
        let next = move |&step: &usize| {
            let stride = step.checked_sub(from).map_or(1, |behind| behind.min((last - step) / 2).max(1));
            Some(step + stride).filter(|next| *next <= last)
        };
        std::iter::successors(Some(first).filter(|_| self.len > 0), next).map(move |step| {
            let tokens =
                || self.layout.step(step < head, if step < head { step } else { step - head }).tokens;
            (self.key(step), if step + 1 == self.len { input } else { tokens().min(input) })
        })
    }

    fn key(&self, step: usize) -> u64 {
        match step.checked_sub(self.head) {
            None => self.layout.digest_of_step(true, step),
            Some(step) => digest((self.owner, self.layout.digest_of_step(false, step))),
        }
    }
}
