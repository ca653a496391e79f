//! Estimates one request after another, at the cost of what each adds.

use std::sync::Arc;

use toolfare_wire::{Messages, Protocol, Request, Text};

use super::{Estimate, Sizes};

/// Keep one for each thread of a conversation: a request that shares nothing with the one before is
/// written out in full.
#[derive(Default)]
pub struct Counter {
    estimate: Estimate,
    last: Option<(Messages, Sizes)>,
}

impl Counter {
    /// The estimate of `request` when `model` is billed for it, and how many leading messages have the
    /// same blocks and counts as in the request before.
    pub fn count(&mut self, protocol: Protocol, model: &Text, request: &Request) -> (&Estimate, usize) {
        let sizes = Sizes::of(protocol, model, request);
        let kept = self
            .last
            .as_ref()
            .map_or(0, |(messages, last)| sizes.counted_alike(last, request.messages.shared_len(messages)));
        if self.last.as_ref().is_none_or(|(_, last)| !Arc::ptr_eq(&last.head, &sizes.head)) {
            let history = std::mem::take(&mut self.estimate.history);
            self.estimate = Estimate { history, ..sizes.head.estimate.clone() };
        }
        self.estimate.history.truncate(sizes.shapes[kept].parts);
        self.estimate.history.extend(sizes.parts_from(kept));
        self.last = Some((request.messages.share(), sizes));
        (&self.estimate, kept)
    }

    /// The last estimate's total, without adding up its blocks.
    pub fn total(&self) -> u64 {
        self.last.as_ref().map_or(0, |(_, sizes)| sizes.total())
    }

    /// Where this message of the last request starts in [`Estimate::history`].
    pub fn parts_before(&self, message: usize) -> usize {
        self.last.as_ref().map_or(0, |(messages, sizes)| sizes.shapes[message.min(messages.len())].parts)
    }
}
