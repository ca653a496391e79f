//! Each thread of a conversation in steady traffic, and what a comparison needs to know of it.
//!
//! A recorded cache is blind to a change, and a cold one hides a prefix that conversations no longer
//! share. So each conversation is sent once more, to a modelled cache that another has just warmed.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use toolfare_fixtures::{Origin, Trace, Trip};
use toolfare_mock_providers::{Block, Call, Kind, Place, Provider, prefix_break};
use toolfare_results::{Basis, Section, SectionKind, Sent, ThreadRecord, TokenRates};
use toolfare_wire::{Request, Text, Tool};

use super::sent::{self, is_reordered};
use super::{Account, Counted, Window, count, tool_results};
use crate::engine::{Played, TIME_BETWEEN_TRACES, TripEvent};

pub(crate) struct SteadyTraffic<'a> {
    /// The one that the conversations were played with.
    pub provider: &'a Provider,
    /// When a real client sent the requests.
    pub window: Option<Window>,
}

/// A request that was billed, with any reading of the clock as it would be in real traffic.
#[derive(Clone)]
pub(super) struct Asked<'a> {
    pub event: &'a TripEvent<'a>,
    pub request: Cow<'a, Request>,
    /// The event's place in its conversation.
    order: usize,
}

/// The trips of one thread to one model.
struct Thread<'a> {
    played: &'a Played<'a>,
    name: &'a Text,
    model: &'a Text,
    trips: Vec<Asked<'a>>,
    /// Its first request, as a conversation at another time would send it: with the tools in their recorded
    /// order, since one run cannot show that a new order will hold.
    opening: Asked<'a>,
    has_timestamp: bool,
}

impl SteadyTraffic<'_> {
    /// As [`count`], with the record's `threads`. Only `in_detail` can they be compared.
    pub(crate) fn count(&self, played: &[Played<'_>], in_detail: bool) -> Vec<Counted> {
        let all = Vec::from_iter(played.iter().map(|played| threads(played, self.window)));
        let peers = Peers::new(all.iter().flatten());
        let described = played.par_iter().zip(&all).map(|(played, threads)| {
            let mut counted = count(played, in_detail);
            let recorded = if in_detail { played.trace.requests().collect() } else { Vec::new() };
            let describe = |thread: &Thread| thread.record(peers.of(thread), self, &recorded, &mut counted);
            counted.record.threads = threads.iter().map(describe).collect();
            counted.record.is_timed = Some(is_timed(played, self.provider));
            counted
        });
        let (mut described, provider) =
            (Vec::from_par_iter(described), LazyLock::new(|| self.provider.steady()));
        for (((counted, threads), played), index) in described.iter_mut().zip(&all).zip(played).zip(0..) {
            // A trace without content keeps its recorded cache, and a length trace is steady traffic.
            let is_sent_again = !played.trace.usage_only && !played.trace.is_one_request();
            if is_sent_again {
                send_again(&provider, index, threads, &peers, &mut counted.record.threads);
            }
            counted.account.totals.set_steady(&counted.record.threads, is_sent_again);
        }
        described
    }
}

/// Some trip takes its recorded time, and none has lost that to a guess for another model.
fn is_timed(played: &Played<'_>, provider: &Provider) -> bool {
    let is_lost = |event: &TripEvent| {
        let trip = &played.trace.trips[event.trip];
        let has_other_model =
            event.response.answer.as_ref().is_some_and(|it| it.bill.output_basis == Basis::Modelled);
        has_other_model && provider.is_timed(trip, true) && !provider.is_timed(trip, false)
    };
    played.trace.trips.iter().any(|trip| provider.is_timed(trip, true)) && !played.events.iter().any(is_lost)
}

fn send_again(
    provider: &Provider,
    index: u32,
    threads: &[Thread],
    peers: &Peers,
    records: &mut [ThreadRecord],
) {
    let (start, earlier, own) = (TIME_BETWEEN_TRACES * index, 2 * u64::from(index), 2 * u64::from(index) + 1);
    let (mut trips, mut accounts) = (Vec::new(), Vec::new());
    for (place, thread) in threads.iter().enumerate() {
        let peer = peers.of(thread);
        // Where it is refused, the cache stays cold.
        let _ = provider.handle(start, peer.call(&peer.opening, earlier));
        trips.extend(thread.trips.iter().map(|asked| (asked, thread, place)));
        accounts.push(Account::new(Origin::Recorded, Basis::Modelled));
    }
    trips.sort_by_key(|(asked, ..)| asked.order);
    for (asked @ Asked { event, .. }, thread, place) in trips {
        let answer = provider.handle(start + (event.at - thread.played.due), thread.call(asked, own));
        // The bill of a reply that was cut short stands as it is.
        let again = answer.ok().filter(|_| !event.is_cut_short());
        let again =
            again.map(|answer| TripEvent::new(event.trip, event.thread, event.protocol, answer.into()));
        accounts[place].handle(again.as_ref().unwrap_or(event));
    }
    for (record, account) in records.iter_mut().zip(accounts) {
        record.set_spend(record.billed(), account.totals.billed);
    }
}

fn threads<'a>(played: &'a Played<'a>, window: Option<Window>) -> Vec<Thread<'a>> {
    let mut grouped: BTreeMap<(&Text, &Text), Vec<Asked>> = BTreeMap::new();
    for (order, event) in played.events.iter().enumerate() {
        if let Some((request, answer)) = event.request.zip(event.response.answer.as_ref()) {
            let asked = Asked { event, request: Cow::Borrowed(request), order };
            grouped.entry((event.thread, &answer.bill.model)).or_default().push(asked);
        }
    }
    let thread = |((name, model), mut trips): (_, Vec<Asked<'a>>)| {
        let earlier = window.and_then(|window| window.restamp(played.trace, &mut trips));
        let (has_timestamp, mut opening) = (earlier.is_some(), earlier.unwrap_or_else(|| trips[0].clone()));
        let recorded = &played.trace.trips[opening.event.trip].prompt.tools;
        if window.is_some() && is_reordered(recorded, &opening.request.tools) {
            let place = |tool: &Tool| recorded.iter().position(|it| it.name == tool.name);
            Arc::make_mut(&mut opening.request.to_mut().tools).sort_by_cached_key(place);
        }
        Thread { played, name, model, trips, opening, has_timestamp }
    };
    grouped.into_iter().map(thread).collect()
}

impl Thread<'_> {
    fn place(&self, asked: &Asked<'_>, conversation: u64) -> Place {
        Place { trace: self.played.place, trip: asked.event.trip, conversation }
    }

    fn call<'a>(&self, asked: &'a Asked<'_>, conversation: u64) -> Call<'a> {
        let place = Some(self.place(asked, conversation));
        Call { protocol: asked.event.protocol, request: &asked.request, place, attempt: 0 }
    }

    /// As the run billed it.
    fn record(
        &self,
        peer: &Self,
        steady: &SteadyTraffic,
        recorded: &[Request],
        counted: &mut Counted,
    ) -> ThreadRecord {
        let mut account = Account::new(Origin::Recorded, Basis::Modelled);
        self.trips.iter().for_each(|asked| _ = account.handle(asked.event));
        let record = ThreadRecord {
            name: self.name.to_string(),
            model: self.model.to_string(),
            trips: account.totals.trips,
            tokens: account.totals.billed.tokens,
            cost_usd: account.totals.billed.cost_usd,
            rates: self.rates(steady.provider),
            ..ThreadRecord::default()
        };
        let Some(sections) = counted.sections.remove(&(self.name.clone(), self.model.clone())) else {
            return record;
        };
        let (mut prompt, history): (Vec<Section>, _) =
            sections.into_iter().partition(|it| it.kind.is_prompt());
        let (sent, mut of_tools) =
            sent::of(&self.trips, self.played.trace, recorded, steady.window.is_some());
        for section in prompt.iter_mut().filter(|section| section.kind == SectionKind::Schema) {
            section.fields = of_tools.remove(&Text::from(section.tool.as_str())).unwrap_or_default();
        }
        let cache_breaks = self.cache_breaks(peer);
        let requests = self.trips.iter().map(|asked| &*asked.request);
        let efforts = BTreeSet::from_iter(requests.clone().filter_map(|it| it.settings.reasoning.as_deref()));
        ThreadRecord {
            reasoning: (!efforts.is_empty()).then(|| Vec::from_iter(efforts).join(" and ")),
            cache_break: cache_breaks.first().cloned(),
            sent: Some(Sent { cache_breaks, ..sent }),
            cache_marks: requests.map(|request| request.cache_marks.len() as u64).max().unwrap_or(0),
            prompt,
            history,
            results: tool_results::of(&self.trips),
            ..record
        }
    }

    /// Each place once, the dearest first: in the prompt from trip to trip, then between conversations, then
    /// the first in the history.
    fn cache_breaks(&self, peer: &Self) -> Vec<String> {
        let find = |before: &Asked<'_>, after: &Asked<'_>, when: &str| {
            let block = prefix_break(&before.request, &after.request)?.block;
            let place = match block {
                Block::Tool { .. } if is_reordered(&before.request.tools, &after.request.tools) => {
                    format!("{}, {when}", Sent::TOOL_ORDER)
                }
                Block::System { .. } if self.has_timestamp => format!("{block}, {when}, at a timestamp"),
                _ => format!("{block}, {when}"),
            };
            Some((matches!(block, Block::Tool { .. } | Block::System { .. }), place))
        };
        let within = self.trips.windows(2).filter_map(|pair| find(&pair[0], &pair[1], "from trip to trip"));
        let (in_prompt, later): (Vec<_>, Vec<_>) = within.partition(|(is_in_prompt, _)| *is_in_prompt);
        let between = find(&peer.opening, &self.trips[0], "from conversation to conversation");
        let all = in_prompt.into_iter().chain(between.filter(|(is_in_prompt, _)| *is_in_prompt));
        let mut seen = BTreeSet::new();
        all.chain(later.into_iter().take(1))
            .map(|(_, place)| place)
            .filter(|it| seen.insert(it.clone()))
            .collect()
    }

    /// On the terms that its first request was served on.
    fn rates(&self, provider: &Provider) -> Option<TokenRates> {
        let place = self.place(&self.opening, 0);
        let (mut terms, told) =
            (provider.terms(place).0, self.opening.event.response.answer.as_ref()?.reply.charges());
        (terms.tier, terms.is_regional) =
            (told.tier.clone().filter(|tier| !tier.is_standard()), told.regional);
        let (rates, _) = provider.quote(place).tariff.as_ref()?.rates(&terms, 0);
        let [input, cache_read, cache_write, output] =
            [Kind::Input, Kind::CacheRead, Kind::CacheWrite, Kind::Output]
                .map(|kind| (rates.get(kind) * 1e6).round() / 1e6);
        Some(TokenRates { input, cache_read, cache_write, output })
    }

    /// What the threads of one agent have in common, whatever their prompts.
    fn agent(&self) -> Agent<'_> {
        (self.name, self.model, self.opening.request.tools.iter().map(|tool| &tool.name).collect())
    }

    fn prompt(&self) -> Prompt<'_> {
        (&self.opening.request.tools, &self.opening.request.system)
    }
}

type Agent<'a> = (&'a Text, &'a Text, BTreeSet<&'a Text>);
type Prompt<'a> = (&'a [Tool], &'a [Text]);

/// For each trace, the places of those that [`Peers`] may choose for it or must know of: the first two with
/// each of its agents and prompts. A batch that is played with them is billed as it is among all.
pub(crate) fn companions(traces: &[Arc<Trace>]) -> Vec<Vec<usize>> {
    let (mut agents, mut prompts) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for (place, trip) in openings(traces) {
        let (agent, prompt) = agent_and_prompt(trip);
        for first in [agents.entry(agent).or_default(), prompts.entry(prompt).or_default()] {
            first.extend((first.len() < 2).then_some(place));
        }
    }
    let mut companions = vec![Vec::new(); traces.len()];
    for (place, trip) in openings(traces) {
        let (agent, prompt) = agent_and_prompt(trip);
        companions[place].extend(agents[&agent].iter().chain(&prompts[&prompt]));
    }
    companions
}

/// The first trip of each thread to each model, with its trace's place.
fn openings(traces: &[Arc<Trace>]) -> impl Iterator<Item = (usize, &Trip)> {
    traces.iter().enumerate().filter(|(_, trace)| !trace.usage_only).flat_map(|(place, trace)| {
        let mut seen = BTreeSet::new();
        let first = trace.trips.iter().filter(move |trip| seen.insert((&trip.thread, trip.model())));
        first.map(move |trip| (place, trip))
    })
}

fn agent_and_prompt(trip: &Trip) -> (Agent<'_>, Prompt<'_>) {
    let tools = &*trip.prompt.tools;
    (
        (&trip.thread, trip.model(), tools.iter().map(|tool| &tool.name).collect()),
        (tools, &trip.prompt.system),
    )
}

/// Chooses the conversation that warms the cache for each thread.
struct Peers<'a> {
    /// The first two threads of each agent.
    agents: HashMap<Agent<'a>, Vec<&'a Thread<'a>>>,
    prompts: HashMap<Prompt<'a>, usize>,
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
    fn of<'t>(&'t self, thread: &'t Thread<'t>) -> &'t Thread<'t> {
        let is_shared = self.prompts[&thread.prompt()] > 1;
        let other = self.agents[&thread.agent()].iter().find(|other| !std::ptr::eq(**other, thread));
        other.filter(|_| !is_shared).copied().unwrap_or(thread)
    }
}
