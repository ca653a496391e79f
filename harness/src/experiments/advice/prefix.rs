//! The trips at which a request stops repeating the one before, which ends a cached prefix.

use std::cmp::Reverse;
use std::collections::HashMap;

use toolfare_mock_providers::{Block, PrefixBreak, prefix_break};
use toolfare_results::BrokenPrefix;
use toolfare_wire::Request;

use crate::agent::Script;

/// The first break at each block, the most frequent first.
pub(super) fn breaks(scripts: &[Script]) -> Vec<BrokenPrefix> {
    let scripts: Vec<&Script> = scripts.iter().filter(|script| !script.trace.usage_only).collect();
    let within = scripts
        .iter()
        .flat_map(|script| within(script).map(move |(trip, found)| (*script, trip, found, false)));
    let between = scripts.windows(2).filter_map(|pair| {
        let found = between(&pair[0].steps.first()?.request, &pair[1].steps.first()?.request)?;
        Some((pair[1], 0, found, true))
    });
    let (mut breaks, mut places) = (Vec::<BrokenPrefix>::new(), HashMap::new());
    for (script, index, PrefixBreak { block, before, after }, between_conversations) in within.chain(between)
    {
        let block = block.to_string();
        let place = *places.entry((block.clone(), between_conversations)).or_insert(breaks.len());
        if place == breaks.len() {
            let (conversation, trip) = (script.trace.name.clone(), index + 1);
            breaks.push(BrokenPrefix {
                conversation,
                trip,
                between_conversations,
                block,
                before,
                after,
                times: 0,
            });
        }
        breaks[place].times += 1;
    }
    breaks.sort_by_key(|found| Reverse(found.times));
    breaks
}

fn within(script: &Script) -> impl Iterator<Item = (usize, PrefixBreak)> {
    let mut last_in_thread = HashMap::new();
    let trips = script.trace.trips.iter().zip(&script.steps).enumerate();
    trips.filter_map(move |(index, (trip, step))| {
        let previous = last_in_thread.insert(&trip.thread, &step.request)?;
        Some((index, prefix_break(previous, &step.request)?))
    })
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
