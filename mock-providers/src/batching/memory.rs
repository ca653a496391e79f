//! A replica's KV memory. What running requests leave free keeps earlier prompts, as a tree of their
//! prefixes. The least recently used goes first, from its end, as in vLLM and SGLang.

use std::collections::BTreeSet;

use super::replica::Job;
use crate::cache::Prefixes;
use crate::shared::digest::DigestMap;

/// Bounds the tree where the size of the memory is not known.
const MOST_NODES: usize = 1 << 16;

/// What the cache can know of a prompt.
pub(crate) enum Prefix {
    /// So many tokens are cached, whatever came before.
    Given(u64),
    Of(Prefixes),
}

/// What a running request keeps in memory.
pub(super) struct Hold {
    node: Option<u64>,
    /// Those that are in no node.
    tokens: u64,
}

/// The tokens `start..end` of the prefix whose digest is its key.
struct Node {
    parent: Option<u64>,
    start: u64,
    end: u64,
    /// Its children, and the requests that hold it.
    users: u32,
    last_used: u64,
}

pub(super) struct Memory {
    capacity: u64,
    taken: u64,
    nodes: DigestMap<Node>,
    /// Those with no users, by last use and key.
    idle: BTreeSet<(u64, u64)>,
    releases: u64,
}

impl Memory {
    pub(super) fn new(capacity: Option<u64>) -> Self {
        let (nodes, idle) = Default::default();
        Self { capacity: capacity.unwrap_or(u64::MAX), taken: 0, nodes, idle, releases: 0 }
    }

    /// Makes room for a job's prompt and half of its reply, which is what it holds on average. Gives the
    /// tokens that need not be read. A job that `is_alone` always gets in.
    pub(super) fn hold(&mut self, job: &Job, is_alone: bool) -> Option<(Hold, u64)> {
        let (found, held, cached) = match &job.prefix {
            Prefix::Given(tokens) => (None, 0, *tokens),
            Prefix::Of(prefixes) => {
                let found = prefixes.longest(|key| self.nodes.contains_key(&key));
                let held = found.map_or(0, |(_, key)| self.nodes[&key].end);
                (found, held, held)
            }
        };
        let mut node = found.map(|(_, key)| key);
        node.inspect(|key| self.pin(*key));
        let needed = job.input.saturating_sub(held) + job.output / 2;
        if !self.make_room(needed) && !is_alone {
            node.inspect(|key| self.unpin(*key, 0));
            return None;
        }
        self.taken += needed;
        let mut end = held;
        if let Prefix::Of(prefixes) = &job.prefix {
            for (key, tokens) in prefixes.kept_from(found.map(|(step, _)| step), job.input) {
                let start = std::mem::replace(&mut end, tokens.max(held));
                end = end.max(start);
                match self.nodes.get_mut(&key) {
                    // Its end may have been evicted. With other users it is whole.
                    Some(known) if node == Some(key) && known.users == 1 => known.end = end,
                    Some(_) => end = start,
                    // The parent's user is now this node, and no longer the request.
                    None => {
                        let parent = node.replace(key);
                        self.nodes.insert(key, Node { parent, start, end, users: 1, last_used: 0 });
                    }
                }
            }
        }
        // The last token is always read, since it yields the first of the reply.
        Some((Hold { node, tokens: needed - (end - held) }, cached.min(job.input - 1)))
    }

    pub(super) fn release(&mut self, Hold { node, tokens }: Hold) {
        self.taken -= tokens;
        self.releases += 1;
        node.inspect(|key| self.unpin(*key, self.releases));
    }

    fn pin(&mut self, key: u64) {
        let node = self.nodes.get_mut(&key).expect("it was just found");
        if node.users == 0 {
            self.idle.remove(&(node.last_used, key));
        }
        node.users += 1;
    }

    fn unpin(&mut self, key: u64, used: u64) {
        let node = self.nodes.get_mut(&key).expect("a node stays while it has users");
        (node.users, node.last_used) = (node.users - 1, node.last_used.max(used));
        if node.users == 0 {
            self.idle.insert((node.last_used, key));
        }
    }

    /// What a failed try evicts would have gone first anyway, once a request had ended.
    fn make_room(&mut self, needed: u64) -> bool {
        loop {
            let short = (self.taken + needed).saturating_sub(self.capacity);
            let oldest = self.idle.first().filter(|_| short > 0 || self.nodes.len() > MOST_NODES);
            let Some(&(last_used, key)) = oldest else { return short == 0 };
            let node = self.nodes.get_mut(&key).expect("an idle node is in the tree");
            if (1..node.end - node.start).contains(&short) {
                (node.end, self.taken) = (node.end - short, self.taken - short);
                return true;
            }
            let parent = node.parent;
            self.taken -= node.end - node.start;
            self.idle.pop_first();
            self.nodes.remove(&key);
            parent.inspect(|parent| self.unpin(*parent, last_used));
        }
    }
}
