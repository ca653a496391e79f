//! What a comparison needs to know of each thread of a conversation.
//!
//! A recorded cache is blind to a change, and a cold one hides a prefix that conversations no longer
//! share. So each conversation is billed once more, by a modelled cache that another has just warmed.

mod clock;
mod results;
mod sections;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use toolfare_fixtures::Trace;
use toolfare_mock_providers::{Block, Call, Place, Provider, Tariff, prefix_break};
use toolfare_results::{ConversationRecord, ThreadRecord, TokenRates, TripRecord};
use toolfare_wire::{Protocol, Request, Text, Tool, Usage};

pub(crate) use self::clock::Window;
use crate::agent::Script;
use crate::engine::drive::Sent;
use crate::experiments::hosting::Observed;
use crate::experiments::measure::TIME_BETWEEN_TRACES;

/// The requests of one conversation, one for each trip of its record.
pub(crate) struct Played<'a> {
    /// Its trace, and that trace's place in the provider.
    trace: &'a Trace,
    place: usize,
    trips: Vec<Asked<'a>>,
}

#[derive(Clone)]
struct Asked<'a> {
    trip: usize,
    protocol: Protocol,
    request: Cow<'a, Request>,
    /// A fault or a timeout cut the reply short, so its bill stands as it is.
    is_struck: bool,
}

impl<'a> Played<'a> {
    pub(crate) fn as_scripted(place: usize, script: &'a Script, sent: &[Sent]) -> Self {
        let trips = sent.iter().filter(|sent| sent.response.answer.is_some()).map(|sent| Asked {
            trip: sent.trip,
            protocol: script.trace.trips[sent.trip].prompt.protocol,
            request: Cow::Borrowed(&script.steps[sent.trip].request),
            is_struck: sent.response.setback.is_some(),
        });
        Self { trace: &script.trace, place, trips: trips.collect() }
    }

    pub(crate) fn as_observed(place: usize, script: &'a Script, observed: &'a [Observed]) -> Self {
        let trips = observed.iter().map_while(|observed| {
            let (request, is_struck) =
                (Cow::Borrowed(observed.request.as_ref()?), observed.answer.fault.is_some());
            Some(Asked { trip: observed.trip(), protocol: observed.protocol, request, is_struck })
        });
        Self { trace: &script.trace, place, trips: trips.collect() }
    }
}

/// The trips of one thread to one model.
struct Thread<'a> {
    played: &'a Played<'a>,
    /// Each with its place among the conversation's trips.
    trips: Vec<(usize, Asked<'a>)>,
    /// Its first request, as a conversation at another time would send it.
    opening: Asked<'a>,
    has_timestamp: bool,
    record: ThreadRecord,
}

/// Fills in the `threads` of each record. `window` is when a real client sent the requests.
pub(crate) fn describe(
    provider: &Provider,
    played: &[Played<'_>],
    window: Option<Window>,
    records: &mut [ConversationRecord],
) {
    if played.is_empty() {
        return;
    }
    let (provider, mut splitter) = (provider.steady(), sections::Splitter::default());
    let all: Vec<Vec<Thread>> =
        played.iter().zip(&*records).map(|(played, record)| threads(played, &record.trips, window)).collect();
    let peers = Peers::new(all.iter().flatten());
    for ((threads, record), index) in all.iter().zip(records).zip(0..) {
        let start = TIME_BETWEEN_TRACES * index;
        let (earlier, own) = (2 * u64::from(index), 2 * u64::from(index) + 1);
        let mut trips = Vec::new();
        for (place, thread) in threads.iter().enumerate() {
            let peer = peers.of(thread);
            // Where it is refused, the cache stays cold.
            let _ = provider.handle(start, peer.call(&peer.opening, earlier));
            record.threads.push(thread.unbilled(peer, &provider, &mut splitter));
            trips.extend(thread.trips.iter().map(|(at, asked)| (*at, place, asked)));
        }
        trips.sort_by_key(|&(at, ..)| at);
        for (at, place, asked) in trips {
            let (trip, call) = (&record.trips[at], threads[place].call(asked, own));
            let now = start + Duration::try_from_secs_f64(trip.sent_at).unwrap_or_default();
            let answer = provider.handle(now, call).ok().filter(|_| !asked.is_struck);
            let thread = &mut record.threads[place];
            let (mut billed, mut steady) =
                if thread.trips == 0 { Default::default() } else { (thread.billed(), thread.steady()) };
            billed += trip.spend();
            steady += answer.map_or(trip.spend(), |it| toolfare_results::Spend {
                tokens: it.bill.usage.into(),
                cost_usd: it.bill.cost_usd,
            });
            thread.trips += 1;
            thread.set_spend(billed, steady);
        }
    }
}

fn threads<'a>(played: &'a Played<'a>, records: &[TripRecord], window: Option<Window>) -> Vec<Thread<'a>> {
    let mut grouped: BTreeMap<(&str, &str), Vec<(usize, Asked)>> = BTreeMap::new();
    for (at, (asked, record)) in played.trips.iter().zip(records).enumerate() {
        grouped.entry((&record.thread, &record.model)).or_default().push((at, asked.clone()));
    }
    let thread = |((name, model), mut trips): ((&str, &str), Vec<(usize, Asked<'a>)>)| {
        let earlier = window.and_then(|window| window.restamp(played.trace, &mut trips));
        let record = ThreadRecord { name: name.into(), model: model.into(), ..ThreadRecord::default() };
        let has_timestamp = earlier.is_some();
        Thread {
            played,
            opening: earlier.unwrap_or_else(|| trips[0].1.clone()),
            has_timestamp,
            trips,
            record,
        }
    };
    grouped.into_iter().map(thread).collect()
}

impl Thread<'_> {
    fn call<'a>(&self, asked: &'a Asked<'_>, conversation: u64) -> Call<'a> {
        let place = Place { trace: self.played.place, trip: asked.trip, conversation };
        Call { protocol: asked.protocol, request: &asked.request, place: Some(place), attempt: 0 }
    }

    /// All of its record but the bill.
    fn unbilled(&self, peer: &Self, provider: &Provider, splitter: &mut sections::Splitter) -> ThreadRecord {
        let place = Place { trace: self.played.place, trip: self.opening.trip, conversation: 0 };
        let record = ThreadRecord { rates: provider.tariff(place).map(rates), ..self.record.clone() };
        if self.played.trace.usage_only {
            return record;
        }
        let trips = Vec::from_iter(self.trips.iter().map(|(_, asked)| asked));
        let (prompt, history) =
            splitter.split(&record.model, &trips).into_iter().partition(|it| it.kind.is_prompt());
        let efforts =
            BTreeSet::from_iter(trips.iter().filter_map(|it| it.request.settings.reasoning.as_deref()));
        ThreadRecord {
            reasoning: (!efforts.is_empty()).then(|| Vec::from_iter(efforts).join(" and ")),
            cache_break: self.cache_break(peer),
            cache_marks: trips.iter().map(|it| it.request.cache_marks.len() as u64).max().unwrap_or(0),
            prompt,
            history,
            results: results::of(&trips),
            ..record
        }
    }

    /// The break that costs most: one in the prompt on every trip, then one between conversations.
    fn cache_break(&self, peer: &Self) -> Option<String> {
        let is_in_prompt = |block: &Block| matches!(block, Block::Tool { .. } | Block::System { .. });
        let within =
            self.trips.windows(2).filter_map(|pair| prefix_break(&pair[0].1.request, &pair[1].1.request));
        let within = within.map(|found| found.block).min_by_key(|block| !is_in_prompt(block));
        let between = prefix_break(&peer.opening.request, &self.trips[0].1.request).map(|found| found.block);
        let (block, when) = match (within, between.filter(is_in_prompt)) {
            (Some(block), None) => (block, "from trip to trip"),
            (Some(block), _) if is_in_prompt(&block) => (block, "from trip to trip"),
            (_, block) => (block?, "from conversation to conversation"),
        };
        let is_stamped = self.has_timestamp && matches!(block, Block::System { .. });
        Some(format!("{block}, {when}{}", if is_stamped { ", at a timestamp" } else { "" }))
    }

    /// What the threads of one agent have in common, whatever their prompts.
    fn agent(&self) -> Agent<'_> {
        let mut tools = Vec::from_iter(self.opening.request.tools.iter().map(|tool| tool.name.as_str()));
        tools.sort_unstable();
        (&self.record.name, &self.record.model, tools)
    }

    fn prompt(&self) -> (&[Tool], &[Text]) {
        (&self.opening.request.tools, &self.opening.request.system)
    }
}

type Agent<'a> = (&'a str, &'a str, Vec<&'a str>);

/// Chooses the conversation that warms the cache for each thread.
struct Peers<'a> {
    /// The first two threads of each agent.
    agents: HashMap<Agent<'a>, Vec<&'a Thread<'a>>>,
    prompts: HashMap<(&'a [Tool], &'a [Text]), usize>,
}

impl<'a> Peers<'a> {
    fn new(threads: impl Iterator<Item = &'a Thread<'a>>) -> Self {
        let mut peers = Self { agents: HashMap::new(), prompts: HashMap::new() };
        for thread in threads {
            let first = peers.agents.entry(thread.agent()).or_default();
            first.extend((first.len() < 2).then_some(thread));
            *peers.prompts.entry(thread.prompt()).or_default() += 1;
        }
        peers
    }

    /// A copy of the thread itself, unless its agent has other conversations and none shares its prompt.
    fn of(&self, thread: &'a Thread<'a>) -> &'a Thread<'a> {
        let other = self.agents[&thread.agent()].iter().find(|other| !std::ptr::eq(**other, thread));
        other.filter(|_| self.prompts[&thread.prompt()] == 1).copied().unwrap_or(thread)
    }
}

fn rates(tariff: &Tariff) -> TokenRates {
    const TOKENS: u64 = 1000;
    let rate = |usage: Usage| {
        let usd = tariff.cost_usd(&usage) - tariff.cost_usd(&Usage::default());
        (usd / TOKENS as f64 * 1e12).round() / 1e6
    };
    let input = Usage { input: TOKENS, ..Usage::default() };
    TokenRates {
        input: rate(input),
        cache_read: rate(Usage { cache_read: TOKENS, ..input }),
        cache_write: rate(Usage { cache_write: TOKENS, ..input }),
        output: rate(Usage { output: TOKENS, ..Usage::default() }),
    }
}

/// Digits are left out, so that a date or a counter does not change it.
fn digest_without_digits<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let bytes = texts.into_iter().flat_map(str::bytes).filter(|byte| !byte.is_ascii_digit());
    short_digest(&Vec::from_iter(bytes))
}

fn short_digest(bytes: &[u8]) -> String {
    format!("{:08x}", xxhash_rust::xxh3::xxh3_64(bytes) as u32)
}
