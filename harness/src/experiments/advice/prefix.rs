//! The trips at which a request stops repeating the one before, which ends a cached prefix.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;
use toolfare_mock_providers::{Block, PrefixBreak, prefix_break};
use toolfare_results::BrokenPrefix;
use toolfare_wire::Request;

use crate::agent::Script;

/// The first break at each block, and how often it comes.
#[derive(Default)]
pub(super) struct Breaks {
    /// By block, and whether it is between conversations.
    found: IndexMap<(String, bool), BrokenPrefix>,
    last_opening: Option<Request>,
}

impl Breaks {
    pub(super) fn add(&mut self, script: &Script) {
        if script.trace.usage_only {
            return;
        }
        let mut last_in_thread = HashMap::new();
        for (index, (trip, step)) in script.trace.trips.iter().zip(&script.steps).enumerate() {
            let previous = last_in_thread.insert(&trip.thread, &step.request);
            if let Some(found) = previous.and_then(|previous| prefix_break(previous, &step.request)) {
                self.count(script, index, found, false);
            }
        }
        let opening = script.steps.first().map(|step| step.request.clone());
        let before = std::mem::replace(&mut self.last_opening, opening.clone());
        if let Some(found) = before.zip(opening).and_then(|(before, opening)| between(&before, &opening)) {
            self.count(script, 0, found, true);
        }
    }

    fn count(&mut self, script: &Script, index: usize, found: PrefixBreak, between_conversations: bool) {
        let (block, PrefixBreak { before, after, .. }) = (found.block.to_string(), found);
        let key = (block.clone(), between_conversations);
        let (conversation, trip) = (script.trace.name.clone(), index + 1);
        let first =
            BrokenPrefix { conversation, trip, between_conversations, block, before, after, times: 0 };
        self.found.entry(key).or_insert(first).times += 1;
    }

    pub(super) fn most_frequent_first(self) -> Vec<BrokenPrefix> {
        let mut found = Vec::from_iter(self.found.into_values());
        found.sort_by_key(|found| (Reverse(found.times), found.between_conversations));
        found
    }
}

/// Conversations of one agent can share its tools and system prompt, and no more.
fn between(previous: &Request, next: &Request) -> Option<PrefixBreak> {
    let has_tool = |name: &str| previous.tools.iter().any(|tool| tool.name == name);
    let same_agent = !next.tools.is_empty()
        && previous.tools.len() == next.tools.len()
        && next.tools.iter().all(|tool| has_tool(&tool.name));
    prefix_break(previous, next)
        .filter(|found| same_agent && matches!(found.block, Block::Tool { .. } | Block::System { .. }))
}
