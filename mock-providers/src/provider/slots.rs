//! A server that works on a fixed number of requests at once, and queues the rest in order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::Duration;

use crate::{ConfigError, ProviderConfig};

pub(crate) struct Slots {
    count: usize,
    max_queue: Option<usize>,
    /// When each slot that has work will have finished it.
    free_at: BinaryHeap<Reverse<Duration>>,
    /// When each waiting request starts. Kept only to enforce `max_queue`.
    waiting: VecDeque<Duration>,
}

impl Slots {
    /// `None` when any number of requests may run at once.
    pub(crate) fn new(config: &ProviderConfig) -> Result<Option<Self>, ConfigError> {
        let (free_at, waiting) = Default::default();
        match (config.slots, config.max_queue) {
            (None, None) => Ok(None),
            (None, Some(_)) => Err(ConfigError("provider.max_queue needs provider.slots".into())),
            (Some(0), _) => {
                Err(ConfigError("provider.slots must be at least 1; leave it out for no limit".into()))
            }
            (Some(count), max_queue) => Ok(Some(Self { count, max_queue, free_at, waiting })),
        }
    }

    /// Books the first free slot for `service`, and gives the wait for it; `None` if the queue is full.
    pub(crate) fn book(&mut self, now: Duration, service: Duration) -> Option<Duration> {
        while self.free_at.peek().is_some_and(|free| free.0 <= now) {
            self.free_at.pop();
        }
        let mut start = now;
        if self.free_at.len() == self.count {
            self.waiting.drain(..self.waiting.partition_point(|starts| *starts <= now));
            if self.max_queue.is_some_and(|max| self.waiting.len() >= max) {
                return None;
            }
            start = self.free_at.pop()?.0;
            self.waiting.extend(self.max_queue.map(|_| start));
        }
        self.free_at.push(Reverse(start + service));
        Some(start - now)
    }
}
