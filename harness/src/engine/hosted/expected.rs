//! What a client is expected to ask of one trace, and the events of what it did ask.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use toolfare_fixtures::{Trace, Trip, excerpt};
use toolfare_mock_providers::Provider;
use toolfare_reports::format::shorten;
use toolfare_results::{Basis, BudgetRecord, CallRecord, CallStatus, ConversationRecord, Outcome, Refusal};
use toolfare_wire::{Finish, Role, Text};

use super::observed::{Observed, Returned};
use crate::agent::Script;
use crate::engine::{Played, TripEvent};

#[derive(Clone)]
pub(crate) struct Expected {
    /// Played with no budget.
    pub script: Script,
    /// The trace's place among all of the variant's.
    place: usize,
    /// For each trip, how often one copy asks for it. That is 0 where its request gets another
    /// trip's reply, and more than 1 for that other trip.
    pub times: Vec<u32>,
    /// Another trace is the first to answer one of this trace's requests, so a client may never come here.
    pub shadowed: bool,
    /// The budget that the scenario declares.
    budget: BudgetRecord,
    /// If that budget stops the conversation: after how many trips, with what used, and why.
    exhaustion: Option<(usize, BudgetRecord, Option<String>)>,
}

impl Expected {
    /// `declared` is `script` played under the scenario's budget.
    pub(crate) fn new(place: usize, script: Script, declared: &Script) -> Self {
        let exhausted = declared.outcome == Outcome::BudgetExhausted;
        Self {
            place,
            times: Vec::new(),
            shadowed: false,
            budget: BudgetRecord { limit: declared.budget.limit, ..script.budget.clone() },
            exhaustion: exhausted
                .then(|| (declared.steps.len(), declared.budget.clone(), declared.reason.clone())),
            script,
        }
    }

    /// Works out what can be asked of `provider`, which has `traces` and this one at `trace`.
    pub(crate) fn for_provider(self, provider: &Provider, traces: &[Arc<Trace>], trace: usize) -> Self {
        let trips = &traces[trace].trips;
        let succeeded = |trip: &Trip| trip.reply.error.is_none() && trip.reply.finish != Finish::Cut;
        let (mut times, mut shadowed) = (vec![0; trips.len()], false);
        // Threads in which the client gets a reply other than the recorded one, and so goes elsewhere.
        let mut forked: HashSet<&Text> = HashSet::new();
        for (index, trip) in trips.iter().enumerate() {
            let place = provider.stand_in(trace, index).filter(|_| !forked.contains(&trip.thread));
            let Some(place) = place else { continue };
            let given = &traces[place.trace].trips[place.trip];
            shadowed |= provider.first_stand_in(trace, index).is_some_and(|first| first.trace != trace);
            if place.trace == trace && (succeeded(trip) || !succeeded(given)) {
                // Otherwise it is a failed attempt that a retry got past, which is not played.
                times[place.trip] += 1;
            }
            if succeeded(trip) && given.reply.parts != trip.reply.parts {
                forked.insert(&trip.thread);
            }
        }
        Self { times, shadowed, ..self }
    }

    /// What to tell the user if another trace answers for this one.
    pub(crate) fn shadow_warning(&self, remedy: &str) -> Option<String> {
        let name = &self.script.trace.name;
        let problem = "sends a request that another trace answers first, so it may never be played";
        self.shadowed.then(|| format!("{name} {problem}; {remedy}"))
    }

    /// What the user said to open each turn.
    pub(crate) fn user_turns(&self) -> Vec<String> {
        let trips = self.script.trace.trips.iter().zip(&self.script.steps);
        let mut main: Vec<_> = trips.filter(|(trip, _)| trip.thread == Trip::MAIN_THREAD).collect();
        main.dedup_by_key(|(_, step)| step.turn);
        let said = main.iter().filter_map(|(trip, _)| trip.messages.iter().rfind(|it| it.role == Role::User));
        let texts =
            said.map(|message| message.parts.iter().filter_map(|part| Some(part.as_text()?.as_str())));
        texts.map(|texts| texts.collect::<Vec<_>>().join("\n")).collect()
    }

    /// The first trip that a client could have asked for, and did not get whole.
    pub(crate) fn first_unplayed(&self, trips: &[Observed]) -> Option<usize> {
        let played: HashSet<usize> = trips.iter().filter(|it| !it.is_broken()).map(Observed::trip).collect();
        let all_can_be_asked = trips.iter().any(|trip| trip.placed);
        (0..self.times.len())
            .find(|trip| (all_can_be_asked || self.times[*trip] > 0) && !played.contains(trip))
    }

    /// One conversation. Its trips are put in the trace's order and timed by the provider's pace alone,
    /// so the same requests give the same events whenever they came.
    pub(crate) fn played<'a>(&'a self, trips: &'a mut [Observed]) -> Played<'a> {
        trips.sort_by_key(Observed::trip);
        let (Script { trace, steps, memory_tools, .. }, trips) = (&self.script, &*trips);
        let (calls, refusals) = self.calls(trips);
        let (mut at, mut ended, mut last) = (Duration::ZERO, Duration::ZERO, None);
        // The recorded pauses are no latency, but a steady cache ages by them.
        let mut thought = Duration::ZERO;
        let event = |(observed, calls): (&'a Observed, Vec<_>)| {
            let (trip, response) = (observed.trip(), observed.answer.clone().into());
            let is_repeated = last.replace(trip) == Some(trip);
            if is_repeated || !steps[trip].slot.concurrent {
                at = ended;
            }
            if !is_repeated {
                thought += trace.trips[trip].timing.pause();
            }
            ended = ended.max(at + observed.answer.pace.done);
            let (turn, request, calls) = (steps[trip].turn, observed.request.as_ref(), calls.into());
            let event = TripEvent::new(trip, &trace.trips[trip].thread, observed.protocol, response);
            TripEvent { turn, request, first_at: at + thought, at: at + thought, thought, calls, ..event }
        };
        let events = trips.iter().zip(calls).map(event).collect();
        let (outcome, reason, budget) = self.ending(trips);
        let as_recorded = trips.iter().map(Observed::trip).eq(0..steps.len());
        let shape_basis =
            self.script.shape_basis.max(if as_recorded { Basis::Recorded } else { Basis::Recounted });
        let name = trace.name.clone();
        let ending =
            ConversationRecord { name, outcome, reason, shape_basis, budget, refusals, ..Default::default() };
        Played { trace, place: self.place, memory_tools, due: Duration::ZERO, ended, events, ending }
    }

    /// Each trip's calls, with the results that the next request of its thread brought.
    fn calls(&self, trips: &[Observed]) -> (Vec<Vec<CallRecord>>, Vec<Refusal>) {
        let mut brought: HashMap<&Text, &[Returned]> = HashMap::new();
        let mut refusals: BTreeMap<(&str, &str), u64> = BTreeMap::new();
        let mut calls: Vec<Vec<CallRecord>> = Vec::new();
        for (index, observed) in trips.iter().enumerate().rev() {
            let thread = &self.script.trace.trips[observed.trip()].thread;
            let next = brought.insert(thread, &observed.results).unwrap_or_default();
            // The client asked again instead of running the calls.
            let is_discarded = trips.get(index + 1).is_some_and(|next| next.trip() == observed.trip());
            let mut results: Vec<&Returned> = next.iter().filter(|_| !is_discarded).collect();
            let mut records = Vec::new();
            for call in observed.answer.reply.calls() {
                let by_id = results.iter().position(|it| !call.id.is_empty() && it.id == call.id);
                let found = by_id.or_else(|| results.iter().position(|it| it.tool == call.name));
                let result = found.map(|index| results.remove(index));
                if let Some(reason) = result.and_then(|result| result.refusal.as_ref()) {
                    *refusals.entry((&call.name, reason)).or_default() += 1;
                }
                let memory = self.script.memory_tools.contains(&call.name);
                let status = if is_discarded { CallStatus::Dropped } else { status_of(result, memory) };
                let (tool, result_bytes) = (call.name.to_string(), result.map_or(0, |result| result.bytes));
                records.push(CallRecord { tool, status, memory, result_bytes, ..CallRecord::default() });
            }
            calls.push(records);
        }
        calls.reverse();
        let refusal = |((tool, reason), count): ((&str, &str), _)| Refusal {
            tool: tool.into(),
            reason: reason.into(),
            count,
        };
        (calls, refusals.into_iter().map(refusal).collect())
    }

    /// `trips` are in the trace's order.
    fn ending(&self, trips: &[Observed]) -> (Outcome, Option<String>, Option<BudgetRecord>) {
        let (unplayed, reached) = (self.first_unplayed(trips), trips.last().map_or(0, |it| it.trip() + 1));
        match (unplayed, &self.exhaustion) {
            (_, Some((allowed, budget, reason)))
                if reached == *allowed && unplayed.is_none_or(|it| it >= reached) =>
            {
                (Outcome::BudgetExhausted, reason.clone(), Some(budget.clone()))
            }
            (None, _) => (self.script.outcome, self.script.reason.clone(), Some(self.budget.clone())),
            (Some(trip), _) if trips.iter().any(|it| it.trip() == trip) => {
                (Outcome::Failed, Some(format!("an injected fault broke off trip {}", trip + 1)), None)
            }
            (Some(trip), _) => (Outcome::Diverged, Some(self.describe_unplayed(trip)), None),
        }
    }

    fn describe_unplayed(&self, index: usize) -> String {
        let (trips, request) = (&self.script.trace.trips, &self.script.steps[index].request);
        let last = request.messages.last().and_then(|message| message.parts.last());
        let sends = match last.map(|part| (part.as_result(), part.as_text())) {
            Some((Some(result), _)) => format!(", which sends the result of {}", result.name),
            Some((_, Some(text))) => format!(", which sends \"{}\"", shorten(&excerpt(text, 100), 80)),
            _ => String::new(),
        };
        format!("the client never asked for trip {} of {}{sends}", index + 1, trips.len())
    }
}

fn status_of(result: Option<&Returned>, memory: bool) -> CallStatus {
    match result {
        None => CallStatus::Unanswered,
        Some(result) if result.refusal.is_some() => CallStatus::Refused,
        Some(result) if result.is_error || (memory && result.is_memory_failure) => CallStatus::Error,
        Some(_) => CallStatus::Ok,
    }
}
