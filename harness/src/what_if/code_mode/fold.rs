//! Replaces a stretch of rounds with the programs that would make its calls.

use serde_json::json;
use toolfare_fixtures::{ProgramResult, Trip};
use toolfare_mock_providers::tokens;
use toolfare_wire::{Part, Text, ToolCall, ToolResult};

use super::stretch::Stretch;
use crate::agent::code_mode::{self, MAX_CALLS, TOOL_NAME};
use crate::agent::{Fate, StandIn};
use crate::what_if::edit::{self, Exchange};
use crate::what_if::{Draft, filler};

const CODE: &str = "// This stands in for a program of the assumed length.\n";
const RESULT: &str = "This stands in for a result of the assumed length. ";

/// `own` is the user's source code, which then runs in place of a stand-in.
pub(super) fn fold(draft: &mut Draft, stretch: &Stretch, own: Option<Text>) {
    let read_first = if draft.case.hides_tools { 0 } else { stretch.feeding_trips };
    let replaced = stretch.trips.start + read_first..stretch.trips.end;
    let first = draft.trace.trips[replaced.start].clone();
    let (program, result) = assumed_texts(draft, &first);
    let program = own.as_deref().map_or(program, arguments_of);
    let batches = batches(draft, stretch);
    draft.staging.is_split |= own.is_none() && batches.len() > 1;
    draft.staging.doubts_programs = true;

    let new_call = |serial| {
        edit::new_call("program", format!("{}_{serial}", replaced.start), TOOL_NAME.into(), program.clone())
    };
    let (failures, fate) =
        (draft.case.failures as usize, if draft.case.is_shown { Fate::Run } else { Fate::Counted });
    let mut stand_in = |serial, calls: &[ToolCall], fate, result: &Text| -> Exchange {
        let call = new_call(serial);
        draft.staging.stand_ins.insert(call.id.clone(), StandIn { calls: calls.to_vec(), fate });
        let result = ToolResult::answering(&call, result.clone());
        (call, Some(result))
    };
    let failure = code_mode::assumed_failure().into();
    let mut rounds: Vec<Vec<Exchange>> =
        (0..failures).map(|serial| vec![stand_in(serial, &batches[0], Fate::Failed, &failure)]).collect();
    let mut working: Vec<Exchange> = match own {
        Some(_) => vec![(new_call(failures), None)],
        None => batches
            .iter()
            .zip(failures..)
            .map(|(calls, serial)| stand_in(serial, calls, fate, &result))
            .collect(),
    };
    working.extend(stretch.kept.iter().cloned());
    rounds.push(working);

    let tool_ms = tool_time(draft, stretch);
    let mut trips = edit::in_place_of(&first, rounds);
    trips.iter_mut().for_each(|trip| trip.timing.gap_ms = tool_ms);
    let last = replaced.start + trips.len() - 1;
    keep_results(draft, stretch);
    edit::splice(&mut draft.trace, replaced, trips);
    draft.trace.trips[last + 1].timing.gap_ms = tool_ms;
    shorten_answer(draft, last);
}

fn arguments_of(code: &str) -> Text {
    json!({ "code": code }).to_string().into()
}

/// The arguments of a program and its result, at this case's sizes.
fn assumed_texts(draft: &Draft, trip: &Trip) -> (Text, Text) {
    let reader = (trip.prompt.protocol, draft.model(trip));
    let as_call = |code: &str| Part::Call(edit::new_call("", "", TOOL_NAME.into(), arguments_of(code)));
    let code = filler::sized(reader, draft.case.program_tokens, CODE, as_call);
    let result = filler::sized(reader, draft.case.result_tokens, RESULT, |text| Part::Text(text.into()));
    (arguments_of(&code), result.into())
}

/// The calls of each program. Programs share nothing, so each makes the feeding calls again.
fn batches(draft: &Draft, stretch: &Stretch) -> Vec<Vec<ToolCall>> {
    let feeding_trips = &draft.trace.trips[stretch.trips.start..][..stretch.feeding_trips];
    let feeding: usize = feeding_trips.iter().map(|trip| trip.reply.calls().count()).sum();
    let shared = if feeding < MAX_CALLS as usize { feeding } else { 0 };
    let (shared, rest) = stretch.calls.split_at(shared);
    let batch =
        |calls: &[(ToolCall, ToolResult)]| shared.iter().chain(calls).map(|(call, _)| call.clone()).collect();
    rest.chunks(MAX_CALLS as usize - shared.len()).map(batch).collect()
}

/// The recorded time of all the stretch's calls, which each attempt takes again.
fn tool_time(draft: &Draft, stretch: &Stretch) -> Option<f64> {
    let following = &draft.trace.trips[stretch.trips.start + 1..=stretch.trips.end];
    following.iter().filter_map(|trip| Some(trip.timing.gap_ms?.max(0.0))).reduce(|sum, gap| sum + gap)
}

fn keep_results(draft: &mut Draft, stretch: &Stretch) {
    draft.trace.program_results.extend(stretch.calls.iter().map(|(call, result)| ProgramResult {
        tool: call.name.clone(),
        arguments: call.arguments.clone(),
        content: result.content.clone(),
        is_error: result.is_error,
    }));
}

/// A model that no longer works through the data in its answer may write a shorter one.
fn shorten_answer(draft: &mut Draft, last: usize) {
    let Some(most) = draft.case.answer_tokens else { return };
    let trip = &draft.trace.trips[last];
    let (protocol, model) = (trip.prompt.protocol, draft.model(trip).to_owned());
    edit::rewrite_answer(&mut draft.trace, last, |text| {
        let length = tokens::estimate_output(protocol, &model, &[Part::Text(text.clone())]).max(most);
        let bytes = (text.len() as u64 * most / length) as usize;
        text[..text.ceil_char_boundary(bytes)].into()
    });
}
