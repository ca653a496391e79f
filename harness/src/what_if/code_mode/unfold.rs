//! A trace that used code mode, with its programs' calls made by the model instead.

use std::collections::HashSet;

use serde_json::{Map, Value};
use toolfare_fixtures::Trip;
use toolfare_wire::{Text, ToolCall, ToolResult};

use super::KEY;
use crate::agent::code_mode::{self, Host, TOOL_NAME};
use crate::agent::{StoredResults, set_tools, user_turns};
use crate::what_if::edit::{self, Exchange};
use crate::what_if::{Draft, Skip};

pub(in crate::what_if) fn unfold(draft: &mut Draft) -> Result<(), Skip> {
    if draft.config.code_mode != Some(false) {
        return Ok(());
    }
    if draft.trace.trips.iter().flat_map(|trip| trip.reply.calls()).any(|call| call.caller.is_some()) {
        return Err("its programs ran at the provider, which keeps their rounds to itself");
    }
    let is_program = |trip: &Trip| trip.reply.calls().any(|call| call.name == TOOL_NAME);
    if let Some(first) = draft.trace.trips.iter().position(is_program) {
        draft.needs_content()?;
        edit::check_not_rewritten(&draft.trace, first)?;
        for (index, rounds) in
            direct_rounds(draft)?.into_iter().rev().filter(|(_, rounds)| !rounds.is_empty())
        {
            let trips = edit::in_place_of(&draft.trace.trips[index], rounds);
            edit::splice(&mut draft.trace, index..index + 1, trips);
        }
        edit::remove_calls(&mut draft.trace, |name| *name == TOOL_NAME);
        draft.assume(
            KEY,
            "Without code mode the model makes each distinct call of its working programs itself, repeated \
             calls in one round, and its answer is no longer than before.",
        );
    }
    draft.trace.agent.code_mode = false;
    for trip in &mut draft.trace.trips {
        let others = trip.prompt.tools.iter().filter(|tool| tool.name != TOOL_NAME).cloned().collect();
        set_tools(&mut trip.prompt, others);
    }
    Ok(())
}

type Round = Vec<Exchange>;

/// For each trip that holds a program, the rounds that take its place.
fn direct_rounds(draft: &Draft) -> Result<Vec<(usize, Vec<Round>)>, Skip> {
    let mut stored = StoredResults::new(&draft.trace, &draft.config.context);
    let (mut made, mut replacements) = (HashSet::new(), Vec::new());
    for ((index, trip), turn) in
        draft.trace.trips.iter().enumerate().zip(user_turns(&draft.trace, draft.config))
    {
        let (programs, direct): (Vec<_>, Vec<_>) =
            edit::round_of(trip).into_iter().partition(|(call, _)| call.name == TOOL_NAME);
        let mut is_new =
            |(call, _): &Exchange| made.insert((&trip.thread, turn, StoredResults::key_of(call)));
        direct.iter().for_each(|exchange| _ = is_new(exchange));
        let mut calls = Vec::new();
        for (program, _) in &programs {
            calls.extend(inner_calls(draft, &mut stored, program)?.into_iter().filter(&mut is_new));
        }
        for (serial, (call, _)) in calls.iter_mut().enumerate() {
            call.id = format!("inner_{index}_{serial}").into();
        }
        if !calls.is_empty() {
            let mut rounds = in_rounds(&calls);
            rounds[0].extend(direct);
            replacements.push((index, rounds));
        }
    }
    Ok(replacements)
}

/// The calls of one tool in a row are a round, and so are the single calls between such rounds.
fn in_rounds(calls: &[Exchange]) -> Vec<Vec<Exchange>> {
    let runs: Vec<&[Exchange]> = calls.chunk_by(|(a, _), (b, _)| a.name == b.name).collect();
    runs.chunk_by(|a, b| a.len() == 1 && b.len() == 1).map(<[_]>::concat).collect()
}

/// None for a program that fails: a model that called the tools itself would not have written it.
fn inner_calls(draft: &Draft, stored: &mut StoredResults, program: &ToolCall) -> Result<Vec<Exchange>, Skip> {
    let mut log = Log { stored, calls: Vec::new(), is_complete: true };
    let run =
        code_mode::run(&program.arguments, &mut log, &draft.config.context, draft.config.program_limits(), 0);
    if !log.is_complete {
        return Err("it does not hold the results of the calls made inside its programs");
    }
    Ok(if run.error.is_none() { log.calls } else { Vec::new() })
}

struct Log<'a> {
    stored: &'a mut StoredResults,
    calls: Vec<Exchange>,
    is_complete: bool,
}

impl Host for Log<'_> {
    fn allows(&self, _: &str) -> bool {
        true
    }

    fn before_call(&mut self, _: &str) -> Result<(), String> {
        Ok(())
    }

    fn call(&mut self, tool: &str, arguments: &Map<String, Value>) -> Result<Text, String> {
        let Some(stored) = self.stored.next(tool, arguments) else {
            self.is_complete = false;
            return Err(String::new());
        };
        let call = ToolCall {
            name: tool.into(),
            arguments: StoredResults::as_written(arguments),
            ..ToolCall::default()
        };
        let result =
            ToolResult { is_error: stored.is_error, ..ToolResult::answering(&call, stored.content.clone()) };
        self.calls.push((call, Some(result)));
        if stored.is_error { Err(stored.content.to_string()) } else { Ok(stored.content.clone()) }
    }
}
