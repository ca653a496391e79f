//! The same task on more or fewer items.

mod listing;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use indexmap::IndexMap;
use toolfare_fixtures::{Trace, Trip};
use toolfare_mock_providers::tokens;
use toolfare_reports::format::counted;
use toolfare_wire::{Text, ToolCall};

use self::listing::Items;
use super::edit::{self, Exchange};
use super::{EditedTrace, MemoryTools, Skip};
use crate::scenario::{CODE_TOOL, key};

/// Every trip resends all before it, so their tokens grow with the square of this.
const MAX_TRIPS: usize = 1_000;

/// The calls of one tool that each handle one item.
struct Fan {
    tool: Text,
    arguments: Vec<Text>,
    /// One round, or a run of rounds of one call each. Empty where programs make the calls.
    trips: Range<usize>,
}

pub(super) fn apply(edited: &mut EditedTrace) -> Result<(), Skip> {
    let Some(count) = edited.config.fan_out.fan_out.map(|count| count.0 as usize) else { return Ok(()) };
    edited.needs_content()?;
    let fans = direct_fans(&edited.trace, &edited.memory_tools());
    // Of equally wide fans, the first.
    let widest =
        fans.into_iter().chain(program_fans(&edited.trace)).rev().max_by_key(|fan| fan.arguments.len());
    let fan = widest.ok_or("it holds no answered tool call to repeat")?;
    if fan.arguments.len() == count {
        return Ok(());
    }
    if fan.trips.len() > 1 && count > MAX_TRIPS {
        return Err("it makes one call a trip, and more than 1,000 trips are not derived".into());
    }
    edit::check_not_rewritten(&edited.trace, fan.trips.start)?;
    let mut items = Items::new(&fan.arguments, count);
    let lists = resample_lists(&mut edited.trace, &fan, &mut items);
    let last = if fan.trips.is_empty() {
        edited.doubts_programs = true;
        edited.trace.trips.iter().rposition(|trip| trip.reply.calls().any(is_program)).unwrap_or(0)
    } else {
        resample_calls(edited, &fan, count)
    };
    edited.assume(
        key::fan_out,
        format!(
            "{} is called for {}, not {}: the recorded items repeat in order, and other tools \
             are called as often as before.",
            fan.tool,
            counted(count as f64, "item"),
            fan.arguments.len()
        ),
    );
    for tool in lists {
        edited.assume(
            key::fan_out,
            format!("The result of {tool} lists the items, so it grows and shrinks with them."),
        );
    }
    let answer =
        edit::later_in_thread(&edited.trace, last).find(|&at| edit::is_answer(&edited.trace.trips[at]));
    let scale =
        |at: usize| edit::rewrite_answer(&mut edited.trace.trips[at], |text| items.resample_lines(text));
    let scales = edited.config.fan_out.fan_out_scales_answer && answer.is_some_and(scale);
    let answer = match scales {
        true => "Each line of the answer that names one item comes and goes with that item.",
        false => "The answer is as long as before, whatever the number of items.",
    };
    edited.assume(key::fan_out_scales_answer, answer);
    if !fan.trips.is_empty() && edited.config.code_mode.code_mode != Some(true) {
        warn_of_output_limit(edited, last);
    }
    edited.resampled_tool = Some(fan.tool);
    Ok(())
}

fn warn_of_output_limit(edited: &mut EditedTrace, index: usize) {
    let trip = &edited.trace.trips[index];
    let written = || tokens::estimate_output(trip.prompt.protocol, edited.model(trip), &trip.reply.parts);
    if let Some(limit) = trip.prompt.settings.max_output_tokens.filter(|&limit| written() > limit) {
        edited.notes.warn(format!(
            "the calls no longer fit in a reply of {limit} tokens, so a real model would need more trips than shown"
        ));
    }
}

fn is_program(call: &ToolCall) -> bool {
    call.name == CODE_TOOL
}

fn direct_fans(trace: &Trace, memory: &MemoryTools) -> Vec<Fan> {
    let last_of_thread: HashMap<&Text, usize> =
        trace.trips.iter().map(|trip| &trip.thread).zip(0..).collect();
    let mut fans: Vec<Fan> = Vec::new();
    for (index, trip) in trace.trips.iter().enumerate() {
        // A last call with no trip after it is how some frameworks take their answer.
        if !edit::is_plain_round(trip) || last_of_thread[&trip.thread] == index {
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
fn by_tool<'a>(calls: impl Iterator<Item = (&'a Text, &'a Text)>) -> IndexMap<Text, Vec<Text>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    calls.for_each(|(tool, arguments)| groups.entry(tool.clone()).or_default().push(arguments.clone()));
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
fn resample_calls(edited: &mut EditedTrace, fan: &Fan, count: usize) -> usize {
    let trace = &mut *edited.trace;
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
        edit::splice(trace, [(fan.trips.clone(), trips)]);
        return fan.trips.start + count - 1;
    }
    let growth = (count + others.len()) as f64 / (items.len() + others.len()) as f64;
    edit::set_round(&mut trace.trips[fan.trips.start], (0..count).map(item).chain(others).collect());
    let gap = trace.trips[fan.trips.end].timing.gap_ms.as_mut().filter(|gap| **gap > 0.0);
    let timing = &edited.config.timing;
    if let Some(gap) = gap.filter(|_| timing.parallel_tools != Some(true) && timing.tool_latency.is_none()) {
        *gap *= growth;
        edited.assume(key::parallel_tools, "A round's recorded tool time grows with its number of calls.");
    }
    fan.trips.start
}
