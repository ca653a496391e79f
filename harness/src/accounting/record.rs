//! Turns what was sent and answered into the records of a result.

use std::time::Duration;

use toolfare_fixtures::{Origin, Trace, Trip};
use toolfare_mock_providers::Answer;
use toolfare_results::load::Cause;
use toolfare_results::{Basis, ConversationRecord, Source, SourceKind, Tokens, TripBasis, TripRecord};
use toolfare_wire::{Protocol, Request, Role, Text, Usage};

use crate::accounting::sources;
use crate::agent::{Script, describe_error};
use crate::engine::drive::{End, Ending, Sent, Setback};

/// The record of one copy of a script that was due at `due`, with the sources of each trip's tokens.
pub(crate) fn detailed(script: &Script, due: Duration, sent: &[Sent], ending: &Ending) -> ConversationRecord {
    let mut record = plain(script, due, sent, ending);
    for (trip, sent) in record.trips.iter_mut().zip(sent.iter().filter(|sent| sent.response.answer.is_some()))
    {
        let protocol = script.trace.trips[sent.trip].prompt.protocol;
        trip.sources = sources_of(script, protocol, &script.steps[sent.trip].request, trip);
    }
    record
}

/// As [`detailed`], without the sources.
pub(crate) fn plain(script: &Script, due: Duration, sent: &[Sent], ending: &Ending) -> ConversationRecord {
    let trips = sent.iter().filter_map(|sent| {
        let answer = sent.response.answer.as_ref()?;
        let mut trip = blank_trip(script, sent.trip);
        fill_trip(&mut trip, script, sent, answer, due, Basis::Modelled);
        if let Some(setback) = &sent.response.setback {
            (trip.calls, trip.error) = (Vec::new(), Some(describe_setback(setback)));
        }
        Some(trip)
    });
    let setback = if let End::GaveUp(setback) = &ending.end { Some(setback.as_ref()) } else { None };
    ConversationRecord {
        name: script.trace.name.clone(),
        past_call_cap: script.past_call_cap,
        past_context_window: setback.is_some_and(|setback| setback.cause == Cause::ContextWindow),
        task: task(&script.trace),
        outcome: ending.end.outcome(script),
        reason: setback.map(describe_setback).or_else(|| script.reason.clone()),
        gave_up_at: setback.map(|_| (ending.at - due).as_secs_f64()),
        shape_basis: setback.map_or(script.shape_basis, |_| Basis::Modelled),
        trips: trips.collect(),
        budget: Some(script.budget.clone()),
        refusals: script.refusals.clone(),
        ..ConversationRecord::default()
    }
}

/// What every copy of a trip has in common.
pub(crate) fn blank_trip(script: &Script, index: usize) -> TripRecord {
    let (trip, step) = (&script.trace.trips[index], &script.steps[index]);
    TripRecord {
        thread: trip.thread.to_string(),
        turn: step.turn,
        calls: step.calls.clone(),
        error: trip.reply.error.as_ref().map(describe_error),
        ..TripRecord::default()
    }
}

/// Writes the figures of one request over those in `trip`. `waits` is the basis of any back-off.
pub(crate) fn fill_trip(
    trip: &mut TripRecord,
    script: &Script,
    sent: &Sent,
    answer: &Answer,
    due: Duration,
    waits: Basis,
) {
    let (step, at) = (&script.steps[sent.trip], sent.at - due);
    fill_answer(trip, at, answer);
    let done = at + sent.response.took;
    let pause = if sent.response.setback.is_none() { step.pause } else { Duration::ZERO };
    (trip.done_at, trip.tools_done_at) = (done.as_secs_f64(), (done + pause).as_secs_f64());
    trip.first_token_at = trip.first_token_at.min(trip.done_at);
    trip.basis.seconds = trip.basis.seconds.max(step.pause_basis);
    if sent.at > sent.first_at {
        trip.basis.seconds = trip.basis.seconds.max(waits);
    }
    mark_if_derived(script, trip);
}

fn mark_if_derived(script: &Script, trip: &mut TripRecord) {
    if script.trace.origin == Origin::Derived {
        let modelled = Basis::Modelled;
        trip.basis = TripBasis { input: modelled, output: modelled, cost: modelled, seconds: modelled };
    }
}

/// Trip `index` of a script, without its calls.
pub(crate) fn scripted_trip(script: &Script, index: usize, at: Duration, answer: &Answer) -> TripRecord {
    let (thread, turn) = (script.trace.trips[index].thread.to_string(), script.steps[index].turn);
    let mut record = TripRecord { thread, turn, ..answered_trip(at, answer) };
    mark_if_derived(script, &mut record);
    record
}

/// Where the input tokens of `trip` come from, given the request that was sent for it.
pub(crate) fn sources_of(
    script: &Script,
    protocol: Protocol,
    sent: &Request,
    trip: &TripRecord,
) -> Vec<Source> {
    if script.trace.usage_only {
        return vec![Source { kind: SourceKind::Unknown, name: String::new(), tokens: trip.tokens.input }];
    }
    // The scenario may bill another model than the request names.
    let request = Request { model: trip.model.as_str().into(), ..sent.clone() };
    sources::split(protocol, &request, trip.tokens.input, &script.memory_tools)
}

/// A digest of what the user said. The prompts of other threads are the agent's own doing.
pub(crate) fn task(trace: &Trace) -> Option<String> {
    let main = trace.trips.iter().filter(|trip| trip.thread == Trip::MAIN_THREAD);
    let from_user = main.flat_map(|trip| &trip.messages).filter(|message| message.role == Role::User);
    let said: Vec<&str> = from_user
        .flat_map(|message| message.parts.iter())
        .filter_map(|part| Some(part.as_text()?.as_str()))
        .collect();
    (!said.is_empty()).then(|| format!("{:016x}", Text::from(said.join("\n")).digest()))
}

/// The provider's side of a trip that was sent at `at`.
pub(crate) fn answered_trip(at: Duration, answer: &Answer) -> TripRecord {
    let mut trip =
        TripRecord { error: answer.reply.error.as_ref().map(describe_error), ..TripRecord::default() };
    fill_answer(&mut trip, at, answer);
    trip
}

fn fill_answer(trip: &mut TripRecord, at: Duration, Answer { bill, pace, .. }: &Answer) {
    bill.model.as_str().clone_into(&mut trip.model);
    (trip.tokens, trip.cost_usd) = (tokens(bill.usage), bill.cost_usd);
    trip.basis = TripBasis {
        input: bill.input_basis,
        output: bill.output_basis,
        cost: bill.cost_basis,
        seconds: pace.basis,
    };
    trip.sent_at = at.as_secs_f64();
    trip.first_token_at = (at + pace.first_token).as_secs_f64();
    trip.done_at = (at + pace.done).as_secs_f64();
    trip.tools_done_at = trip.done_at;
}

pub(crate) fn describe_setback(Setback { cause, error, .. }: &Setback) -> String {
    match error.status {
        0 if error.message.is_empty() => cause.label().to_owned(),
        0 => format!("{}: {}", cause.label(), error.message),
        _ => describe_error(error),
    }
}

pub(crate) fn tokens(usage: Usage) -> Tokens {
    let Usage { input, cache_read, cache_write, output, reasoning, .. } = usage;
    Tokens { input, cache_read, cache_write, output, reasoning }
}
