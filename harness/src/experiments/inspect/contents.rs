//! What a variant's requests are made of. All of it is recounted.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use toolfare_mock_providers::tokens;
use toolfare_results::inspection::{Contents, ToolUse};
use toolfare_results::{Basis, Source, SourceKind, TripRecord};
use toolfare_wire::Text;

use crate::agent::Script;
use crate::experiments::measure::Prepared;
use crate::failure::Failure;

pub(super) fn of(prepared: &Prepared<'_>, seed: u64) -> Result<Contents, Failure> {
    let result = prepared.measure(seed)?;
    let trips = || result.records.iter().flat_map(|record| &record.trips);
    Ok(Contents {
        name: prepared.variant.name.clone(),
        basis: trips().map(|trip| trip.basis.input).fold(Basis::Recounted, Basis::max),
        tools: tools(&prepared.scripts),
        sources: sources(trips()),
    })
}

fn sources<'a>(trips: impl Iterator<Item = &'a TripRecord>) -> Vec<Source> {
    let mut totals: BTreeMap<(SourceKind, &str), u64> = BTreeMap::new();
    for source in trips.flat_map(|trip| &trip.sources) {
        let tool = if source.kind == SourceKind::ToolResult { source.name.as_str() } else { "" };
        let total = totals.entry((source.kind, tool)).or_default();
        *total = total.saturating_add(source.tokens);
    }
    let mut sources: Vec<_> = totals
        .into_iter()
        .map(|((kind, name), tokens)| Source { kind, name: name.to_owned(), tokens })
        .collect();
    sources.sort_by_key(|source| Reverse(source.tokens));
    sources
}

fn tools(scripts: &[Script]) -> Vec<ToolUse> {
    let mut tools = Tally::default();
    let trips = || scripts.iter().flat_map(|script| script.trace.trips.iter().zip(&script.steps));
    for (trip, step) in trips() {
        let counts = tokens::estimate(trip.prompt.protocol, &step.request).tools;
        for (tool, tokens) in step.request.tools.iter().zip(counts) {
            let used = tools.named(&tool.name);
            (used.description, used.parameters) = (tool.description.clone(), tool.parameters.clone());
            used.trips_offered += 1;
            // A recording without definitions has a bare name stand in for each.
            if *tool != (toolfare_wire::Tool { name: tool.name.clone(), ..Default::default() }) {
                *used.tokens_per_trip.get_or_insert_default() += tokens as f64;
            }
        }
    }
    trips()
        .flat_map(|(trip, _)| trip.reply.calls())
        .for_each(|call| tools.named(&call.name).times_called += 1);
    let mean = |tool: ToolUse| ToolUse {
        tokens_per_trip: tool.tokens_per_trip.map(|sum| sum / tool.trips_offered as f64),
        ..tool
    };
    tools.list.into_iter().map(mean).collect()
}

#[derive(Default)]
struct Tally {
    list: Vec<ToolUse>,
    positions: HashMap<Text, usize>,
}

impl Tally {
    fn named(&mut self, name: &Text) -> &mut ToolUse {
        let position = *self.positions.entry(name.clone()).or_insert(self.list.len());
        if position == self.list.len() {
            self.list.push(ToolUse { name: name.clone(), ..ToolUse::default() });
        }
        &mut self.list[position]
    }
}
