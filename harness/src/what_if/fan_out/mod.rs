//! The same task on more or fewer items.

mod listing;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use toolfare_fixtures::{Trace, Trip};
use toolfare_mock_providers::tokens;
use toolfare_reports::format::counted;
use toolfare_wire::{Text, ToolCall};

use self::listing::Items;
use super::edit::{self, Exchange};
use super::{Draft, Skip};
use crate::agent::MemoryTools;
use crate::agent::code_mode;

pub(super) const KEY: &str = "agent.fan_out";
/// Every trip resends all before it, so their memory grows with the square of this.
const MAX_TRIPS: usize = 1_000;

/// The calls of one tool that each handle one item.
struct Fan {
    tool: Text,
    arguments: Vec<Text>,
    /// One round, or a run of rounds of one call each. Empty where programs make the calls.
    trips: Range<usize>,
}

pub(super) fn apply(draft: &mut Draft) -> Result<(), Skip> {
    let Some(count) = draft.config.fan_out.map(|count| count.0 as usize) else { return Ok(()) };
    draft.needs_content()?;
    let fans = direct_fans(&draft.trace, &MemoryTools::of(&draft.trace, draft.config));
    // Of equally wide fans, the first.
    let widest =
        fans.into_iter().chain(program_fans(&draft.trace)).rev().max_by_key(|fan| fan.arguments.len());
    let fan = widest.ok_or("it holds no answered tool call to repeat")?;
    if fan.arguments.len() == count {
        return Ok(());
    }
    if fan.trips.len() > 1 && count > MAX_TRIPS {
        return Err("it makes one call a trip, and more than 1,000 trips are not derived");
    }
    edit::check_not_rewritten(&draft.trace, fan.trips.start)?;
    let mut items = Items::new(&fan.arguments, count);
    let lists = resample_lists(&mut draft.trace, &fan, &mut items);
    let last = if fan.trips.is_empty() {
        draft.staging.doubts_programs = true;
        draft.trace.trips.iter().rposition(|trip| trip.reply.calls().any(is_program)).unwrap_or(0)
    } else {
        resample_calls(draft, &fan, count)
    };
    draft.assume(
        KEY,
        format!(
            "{} is called for {}, not {}: the recorded items repeat in order, and other tools \
             are called as often as before.",
            fan.tool,
            counted(count as f64, "item"),
            fan.arguments.len()
        ),
    );
    for tool in lists {
        draft
            .assume(KEY, format!("The result of {tool} lists the items, so it grows and shrinks with them."));
    }
    let scales = draft.config.fan_out_scales_answer.unwrap_or(true)
        && edit::rewrite_answer(&mut draft.trace, last, |text| items.resample_lines(text));
    let answer = match scales {
        true => "Each line of the answer that names one item comes and goes with that item.",
        false => "The answer is as long as before, whatever the number of items.",
    };
    draft.assume("agent.fan_out_scales_answer", answer);
    if !fan.trips.is_empty() && draft.config.code_mode != Some(true) {
        warn_of_output_limit(draft, last);
    }
    draft.fanned = Some(fan.tool);
    Ok(())
}

fn warn_of_output_limit(draft: &mut Draft, index: usize) {
    let trip = &draft.trace.trips[index];
    let written = || tokens::estimate_output(trip.prompt.protocol, draft.model(trip), &trip.reply.parts);
    if let Some(limit) = trip.prompt.settings.max_output_tokens.filter(|&limit| written() > limit) {
        draft.notes.warnings.push(format!(
            "the calls no longer fit in a reply of {limit} tokens, so a real model would need more trips than shown"
        ));
    }
}

fn is_program(call: &ToolCall) -> bool {
    call.name == code_mode::TOOL_NAME
}

fn direct_fans(trace: &Trace, memory: &MemoryTools) -> Vec<Fan> {
    let mut fans: Vec<Fan> = Vec::new();
    for (index, trip) in trace.trips.iter().enumerate() {
        // A last call with no trip after it is how some frameworks take their answer.
        if !edit::is_plain_round(trip) || edit::next_in_thread(trace, index).is_none() {
            continue;
        }
        let answered =
            trip.exchanges().into_iter().filter(|(_, result)| result.is_some()).map(|(call, _)| call);
        let calls = answered.filter(|call| !is_program(call) && !memory.contains(&call.name));
        for (tool, arguments) in by_tool(calls.map(|call| (&call.name, &call.arguments))) {
            let is_alone = |trip: &Trip| trip.reply.calls().count() == 1;
            let run = fans.last_mut().filter(|fan| {
                let follows = fan.trips.end == index && edit::continues(trace, index);
                follows && fan.tool == tool && is_alone(trip) && is_alone(&trace.trips[index - 1])
            });
            match run {
                Some(run) => {
                    run.arguments.extend(arguments);
                    run.trips.end += 1;
                }
                None => fans.push(Fan { tool, arguments, trips: index..index + 1 }),
            }
        }
    }
    fans
}

/// A program's calls can be resampled only through the list that it loops over.
fn program_fans(trace: &Trace) -> Vec<Fan> {
    let runs =
        |trip: &Trip| trip.exchanges().iter().any(|(call, result)| is_program(call) && result.is_none());
    if !trace.agent.code_mode || !trace.trips.iter().any(runs) {
        return Vec::new();
    }
    let mut seen = HashSet::new();
    let calls = trace.program_results.iter().map(|result| (&result.tool, &result.arguments));
    let is_listed = |fan: &Fan| {
        let mut items = Items::new(&fan.arguments, 1);
        let direct = trace.trips.iter().flat_map(|trip| &trip.results).map(|result| &result.content);
        let inner = trace.program_results.iter().filter(|result| result.tool != fan.tool);
        direct
            .chain(inner.map(|result| &result.content))
            .any(|content| items.resample_list(content).is_some())
    };
    (by_tool(calls.filter(|call| seen.insert(*call))).into_iter())
        .map(|(tool, arguments)| Fan { tool, arguments, trips: 0..0 })
        .filter(|fan| fan.arguments.len() > 1 && is_listed(fan))
        .collect()
}

/// The arguments of each tool's calls, tools in the order of their first call.
fn by_tool<'a>(calls: impl Iterator<Item = (&'a Text, &'a Text)>) -> Vec<(Text, Vec<Text>)> {
    let (mut places, mut groups) = (BTreeMap::new(), Vec::<(Text, Vec<Text>)>::new());
    for (tool, arguments) in calls {
        let place = *places.entry(tool.as_str()).or_insert_with(|| {
            groups.push((tool.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(arguments.clone());
    }
    groups
}

/// Resamples the earlier results that list the items, and returns their tools.
fn resample_lists(trace: &mut Trace, fan: &Fan, items: &mut Items) -> BTreeSet<String> {
    let thread = trace.trips[fan.trips.start].thread.clone();
    let earlier = if fan.trips.is_empty() { trace.trips.len() } else { fan.trips.start };
    let direct = (trace.trips[..earlier].iter_mut().filter(|trip| trip.thread == thread))
        .flat_map(|trip| &mut trip.results)
        .map(|result| (&result.name, &mut result.content));
    let inner = trace.program_results.iter_mut().filter(|_| fan.trips.is_empty());
    let mut tools = BTreeSet::new();
    for (tool, content) in direct.chain(inner.map(|result| (&result.tool, &mut result.content))) {
        if let Some(resampled) = (*tool != fan.tool).then(|| items.resample_list(content)).flatten() {
            *content = resampled;
            tools.insert(tool.to_string());
        }
    }
    tools
}

/// Returns the index of the last trip that makes the calls.
fn resample_calls(draft: &mut Draft, fan: &Fan, count: usize) -> usize {
    let trace = &mut draft.trace;
    let recorded = trace.trips[fan.trips.clone()].to_vec();
    let (items, others): (Vec<Exchange>, Vec<Exchange>) = recorded
        .iter()
        .flat_map(edit::round_of)
        .partition(|(call, result)| call.name == fan.tool && result.is_some());
    let item = |index: usize| {
        let (mut call, result) = items[index % items.len()].clone();
        if index >= items.len() {
            call.id = format!("item_{index}").into();
        }
        (call, result)
    };
    if recorded.len() > 1 {
        let gap_after =
            |index: usize| trace.trips.get(fan.trips.start + index % recorded.len() + 1)?.timing.gap_ms;
        let copy = |index: usize| {
            let mut trip = edit::inserted(&recorded[index % recorded.len()], vec![item(index)]);
            trip.timing.gap_ms = gap_after(index - 1);
            trip
        };
        let trips =
            (0..count).map(|index| recorded.get(index).cloned().unwrap_or_else(|| copy(index))).collect();
        edit::splice(trace, fan.trips.clone(), trips);
        return fan.trips.start + count - 1;
    }
    let growth = (count + others.len()) as f64 / (items.len() + others.len()) as f64;
    edit::set_round(&mut trace.trips[fan.trips.start], (0..count).map(item).chain(others).collect());
    let gap = trace.trips[fan.trips.end].timing.gap_ms.as_mut().filter(|gap| **gap > 0.0);
    if let Some(gap) =
        gap.filter(|_| draft.config.parallel_tools != Some(true) && draft.config.tool_latency.is_none())
    {
        *gap *= growth;
        draft.assume("agent.parallel_tools", "A round's recorded tool time grows with its number of calls.");
    }
    fan.trips.start
}
