//! The agent: plays a trace under a configuration, without I/O or time.

mod budget;
pub(crate) mod code_mode;
mod ending;
pub(crate) mod memory;
mod pauses;
mod registry;
mod script;
mod staging;
mod stored;
mod toolbox;
mod turns;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use toolfare_fixtures::{Origin, Trace, Trip};
use toolfare_results::{Basis, BudgetRecord, CallRecord, CallStatus, Outcome};
use toolfare_wire::Text;

pub(crate) use budget::Budget;
use budget::{Check, Spent};
pub(crate) use pauses::time_assumptions;
use registry::Offer;
pub(crate) use registry::{Registry, set_tools};
pub(crate) use script::{MemoryTools, Script, Step, is_built_in_memory};
pub(crate) use staging::{Fate, Staging, StandIn};
pub(crate) use stored::{StoredResults, borrow_results};
use toolbox::Toolbox;
pub(crate) use toolbox::refusal_reason;
pub(crate) use turns::user_turns;

use crate::failure::Failure;
use crate::scenario::AgentConfig;

impl Budget {
    /// The scenario's budget, else the one that the trace recorded, else none.
    pub(crate) fn of(trace: &Trace, config: &AgentConfig) -> Self {
        Self {
            limit: config.max_tool_calls.map_or(trace.agent.max_tool_calls, |limit| limit.0),
            rule: config.budget_rule.or(trace.agent.budget_rule).unwrap_or_default(),
        }
    }
}

pub(crate) fn play(
    trace: &Trace,
    staging: &Staging,
    config: &AgentConfig,
    registry: &Registry,
    seed: u64,
) -> Result<Script, Failure> {
    let (budget, turns) = (Budget::of(trace, config), user_turns(trace, config));
    let memory_tools = MemoryTools::of(trace, config);
    let mut player = Player {
        trace,
        staging,
        config,
        registry,
        budget,
        toolbox: Toolbox::new(trace, staging, config, &memory_tools, seed).map_err(Failure::Input)?,
        last_offer: None,
        turns: HashMap::new(),
        played: Vec::new(),
        warnings: BTreeSet::new(),
    };
    let stop = player.play_all(&turns).err().or_else(|| player.failed_program());
    let recorded_ending = ending::as_recorded(trace, budget, config);
    let busiest = player.turns.values().map(|turn| (budget.used(turn.spent), turn.memory_calls)).max();
    let budget = BudgetRecord {
        limit: budget.limit,
        rule: budget.rule_name().to_owned(),
        used: busiest.unwrap_or_default().0,
        memory_calls: busiest.unwrap_or_default().1,
        needed: ending::limit_needed(trace, &turns, budget, config),
        needed_is_lower_bound: recorded_ending.0 != Outcome::Completed,
    };
    let shape_basis = match trace.origin {
        Origin::Derived => Basis::Modelled,
        Origin::Recorded if stop.is_none() => Basis::Recorded,
        _ => Basis::Recounted,
    };
    let (outcome, reason) = stop.map_or(recorded_ending, |(outcome, reason)| (outcome, Some(reason)));
    let (refusals, warnings) = (player.toolbox.refusals(), player.warnings());
    let (trips, calls): (Vec<_>, Vec<_>) = player.played.into_iter().unzip();
    let played = Trace { trips, program_results: Vec::new(), ..trace.clone() };
    let steps = steps(&played, calls, &turns, config);
    Ok(Script {
        trace: Arc::new(played),
        steps,
        outcome,
        reason,
        shape_basis,
        past_call_cap: staging.is_split || player.toolbox.past_call_cap,
        budget,
        refusals,
        memory_tools,
        warnings,
    })
}

fn steps(played: &Trace, calls: Vec<Vec<CallRecord>>, turns: &[u32], config: &AgentConfig) -> Vec<Step> {
    let concurrent = pauses::concurrent(played);
    let step = |(index, (request, calls)): (usize, (_, Vec<CallRecord>))| {
        let (pause, pause_basis) = pauses::after(played, turns, index, &calls, config);
        Step { request, turn: turns[index], calls, pause, pause_basis, concurrent: concurrent[index] }
    };
    played.requests().zip(calls).enumerate().map(step).collect()
}

/// Why the agent ended a conversation before its trace did.
type Stop = (Outcome, String);

#[derive(Default)]
struct Turn {
    spent: Spent,
    memory_calls: u32,
}

struct Player<'a> {
    trace: &'a Trace,
    staging: &'a Staging,
    config: &'a AgentConfig,
    registry: &'a Registry<'a>,
    budget: Budget,
    toolbox: Toolbox<'a>,
    /// Most trips offer what the one before did.
    last_offer: Option<(&'a Trip, Arc<Offer>)>,
    /// By thread and user turn: a sub-agent has a count of its own.
    turns: HashMap<(&'a Text, u32), Turn>,
    played: Vec<(Trip, Vec<CallRecord>)>,
    warnings: BTreeSet<String>,
}

impl<'a> Player<'a> {
    fn play_all(&mut self, turns: &[u32]) -> Result<(), Stop> {
        for (trip, &turn) in self.trace.trips.iter().zip(turns) {
            let turn = (&trip.thread, turn);
            self.check(Check::BeforeRequest, turn)?;
            self.play_trip(trip, turn)?;
            if ending::awaits_request(self.trace, trip, self.config) {
                self.check(Check::BeforeRequest, turn)?;
            }
        }
        Ok(())
    }

    /// The recorded answer cannot stand where a what-if has broken the program that it rests on.
    fn failed_program(&self) -> Option<Stop> {
        let programs =
            self.played.iter().flat_map(|(_, calls)| calls).filter_map(|call| call.program.as_ref());
        let mut errors: Vec<_> = programs.map(|program| program.error.as_deref()).collect();
        // The programs of a trace may fail on the way to one that works; derived ones fail only by assumption.
        if self.staging.stand_ins.is_empty() {
            errors.drain(..errors.len().saturating_sub(1));
        }
        let error = errors.into_iter().flatten().find(|error| *error != code_mode::ASSUMED_ERROR);
        let reason = match (self.staging.doubts_programs, self.toolbox.past_call_cap) {
            (false, _) => return None,
            (true, true) => {
                format!("a program went past the {}-call cap, so it has no full answer", code_mode::MAX_CALLS)
            }
            (true, false) => format!("the answer rests on a program that failed: {}", error?),
        };
        Some((Outcome::Failed, reason))
    }

    fn check(&mut self, check: Check, turn: (&'a Text, u32)) -> Result<(), Stop> {
        let spent = self.turns.entry(turn).or_default().spent;
        match self.budget.stops(check, spent) {
            true => Err((Outcome::BudgetExhausted, self.budget.explain_stop(spent))),
            false => Ok(()),
        }
    }

    fn play_trip(&mut self, trip: &'a Trip, turn: (&'a Text, u32)) -> Result<(), Stop> {
        let offer = self.offer(trip);
        let mut sent = self.as_sent(trip, &offer);
        self.turns.entry(turn).or_default().spent.replies += u32::from(trip.reply.error.is_none());
        let exchanges = trip.exchanges();
        let admitted = if exchanges.is_empty() { Ok(()) } else { self.check(Check::BeforeCalls, turn) };
        let (mut calls, mut results, mut ran_any) = (Vec::new(), Vec::new(), false);
        for (call, stored) in exchanges {
            self.warn_if_hidden(trip, &offer, &call.name);
            let (record, computed) = match admitted {
                Ok(()) => self.toolbox.execute(call, stored, &offer.callable),
                Err(_) => (self.toolbox.unexecuted(call, CallStatus::Dropped), None),
            };
            if record.status != CallStatus::Dropped {
                let turn = self.turns.entry(turn).or_default();
                turn.spent.calls += 1;
                turn.memory_calls += u32::from(record.memory);
            }
            ran_any |= computed.is_some();
            results.extend(computed.or_else(|| stored.cloned()));
            calls.push(record);
        }
        if ran_any {
            sent.results = results;
        }
        self.played.push((sent, calls));
        admitted?;
        match &self.toolbox.vetoed {
            Some(tool) => Err((Outcome::Failed, format!("the hook vetoed a call of {tool}"))),
            None => Ok(()),
        }
    }

    fn offer(&mut self, trip: &'a Trip) -> Arc<Offer> {
        let is_alike = |before: &Trip| {
            let (prompt, other) = (&trip.prompt, &before.prompt);
            trip.thread == before.thread && prompt.protocol == other.protocol && prompt.tools == other.tools
        };
        let known = self.last_offer.take().filter(|(before, _)| is_alike(before));
        let offer = known.map_or_else(
            || Arc::new(self.registry.offer(trip, &self.trace.agent, self.staging)),
            |(_, offer)| offer,
        );
        for tool in &offer.uncatalogued {
            self.warnings.insert(format!("{tool} does not fit in the code tool's catalog"));
        }
        self.last_offer = Some((trip, offer.clone()));
        offer
    }

    fn as_sent(&self, trip: &Trip, offer: &Offer) -> Trip {
        let mut sent = trip.clone();
        sent.prompt.stream = self.config.stream.unwrap_or(trip.prompt.stream);
        if self.trace.usage_only {
            return sent;
        }
        set_tools(&mut sent.prompt, offer.listed.clone());
        if self.trace.agent.memory && trip.thread == Trip::MAIN_THREAD {
            sent.prompt.system = trip.prompt.system.iter().cloned().chain([memory::PROMPT.into()]).collect();
        }
        sent
    }

    fn warn_if_hidden(&mut self, trip: &Trip, offer: &Offer, tool: &Text) {
        let was_offered = trip.prompt.tools.iter().any(|offered| offered.name == *tool)
            || (*tool == code_mode::TOOL_NAME && self.trace.agent.code_mode);
        if was_offered && !offer.listed.iter().any(|offered| offered.name == *tool) {
            self.warnings.insert(format!(
                "{tool} is not offered, yet its calls are replayed: a real model would not make them"
            ));
        }
    }

    fn warnings(&self) -> Vec<String> {
        let unanswered = self.toolbox.unanswered.iter().map(|tool| {
            format!("a program called {tool} with arguments that no stored result answers, and got an error")
        });
        let AgentConfig { parallel_tools, tool_latency, fan_out, .. } = self.config;
        let untimed = (parallel_tools.is_some() && tool_latency.is_none() && fan_out.is_none()).then(|| {
            "`agent.parallel_tools` does not apply without `agent.tool_latency`: a trace times rounds, not calls".into()
        });
        self.warnings.iter().cloned().chain(unanswered).chain(untimed).collect()
    }
}
