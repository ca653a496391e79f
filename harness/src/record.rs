//! Turns what was sent and answered into the records of a result.

use std::time::Duration;

use toolfare_fixtures::{Origin, Trace, Trip};
use toolfare_mock_providers::{self as mock, Answer};
use toolfare_reports::{
    Basis, ConversationRecord, Outcome, Source, SourceKind, Tokens, TripBasis, TripRecord,
};
use toolfare_wire::{ApiError, Protocol, Request, Role, Text, Usage};

use crate::agent::Script;
use crate::drive::Sent;
use crate::sources;

/// The record of one copy of a script, without the sources of its tokens.
pub(crate) fn conversation(script: &Script, sent: &[Sent]) -> ConversationRecord {
    let trips = sent.iter().zip(&script.steps).enumerate().filter_map(|(index, (sent, step))| {
        let answer = sent.response.as_ref().ok()?;
        let mut record = TripRecord {
            calls: step.calls.clone(),
            tools_done_at: (sent.at + answer.pace.done + step.pause).as_secs_f64(),
            ..scripted_trip(script, index, sent.at, answer)
        };
        record.basis.seconds = record.basis.seconds.max(step.pause_basis);
        Some(record)
    });
    let rejection = sent.iter().find_map(|sent| sent.response.as_ref().err());
    ConversationRecord {
        name: script.trace.name.clone(),
        outcome: rejection.map_or(script.outcome, |_| Outcome::Failed),
        reason: rejection.map(|rejection| describe_error(&rejection.error)).or_else(|| script.reason.clone()),
        shape_basis: rejection.map_or(script.shape_basis, |_| Basis::Modelled),
        past_call_cap: script.past_call_cap,
        trips: trips.collect(),
        budget: Some(script.budget.clone()),
        refusals: script.refusals.clone(),
        ..ConversationRecord::default()
    }
}

/// As [`conversation`], with the sources of each trip's tokens.
pub(crate) fn detailed(script: &Script, sent: &[Sent]) -> ConversationRecord {
    let mut record = ConversationRecord { task: task(&script.trace), ..conversation(script, sent) };
    let answered = (0..sent.len()).filter(|&index| sent[index].response.is_ok());
    for (trip, index) in record.trips.iter_mut().zip(answered) {
        let protocol = script.trace.trips[index].prompt.protocol;
        trip.sources = sources_of(script, protocol, &script.steps[index].request, trip);
    }
    record
}

/// Trip `index` of a script, without its calls.
pub(crate) fn scripted_trip(script: &Script, index: usize, at: Duration, answer: &Answer) -> TripRecord {
    let (thread, turn) = (script.trace.trips[index].thread.to_string(), script.steps[index].turn);
    let mut record = TripRecord { thread, turn, ..answered_trip(at, answer) };
    if script.trace.origin == Origin::Derived {
        let modelled = Basis::Modelled;
        record.basis = TripBasis { input: modelled, output: modelled, cost: modelled, seconds: modelled };
    }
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
    let Answer { bill, pace, reply, .. } = answer;
    TripRecord {
        model: bill.model.to_string(),
        tokens: tokens(bill.usage),
        cost_usd: bill.cost_usd,
        basis: TripBasis {
            input: basis(bill.input_basis),
            output: basis(bill.output_basis),
            cost: basis(bill.cost_basis),
            seconds: basis(pace.basis),
        },
        sent_at: at.as_secs_f64(),
        first_token_at: (at + pace.first_token).as_secs_f64(),
        done_at: (at + pace.done).as_secs_f64(),
        tools_done_at: (at + pace.done).as_secs_f64(),
        error: reply.error.as_ref().map(describe_error),
        ..TripRecord::default()
    }
}

pub(crate) fn describe_error(error: &ApiError) -> String {
    const MESSAGE_CHARS: usize = 300;
    let message: String = error.message.chars().take(MESSAGE_CHARS).collect();
    let status = format!("the provider returned an error with HTTP {}", error.status);
    let mut pieces = vec![status.as_str(), error.code.as_str(), &message];
    pieces.retain(|piece| !piece.is_empty());
    pieces.join(": ")
}

fn tokens(usage: Usage) -> Tokens {
    let Usage { input, cache_read, cache_write, output, reasoning, .. } = usage;
    Tokens { input, cache_read, cache_write, output, reasoning }
}

fn basis(basis: mock::Basis) -> Basis {
    match basis {
        mock::Basis::Recorded => Basis::Recorded,
        mock::Basis::Recounted => Basis::Recounted,
        mock::Basis::Modelled => Basis::Modelled,
    }
}
