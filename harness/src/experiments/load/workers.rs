//! Starts conversations when they are due and a worker is free. The same on either clock.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use toolfare_mock_providers::{Place, Provider};
use toolfare_results::{Basis, VariantResult};

use crate::accounting::{Account, LoadTally};
use crate::engine::retry::Retries;
use crate::engine::traffic::{Arrival, Schedule, Traffic};
use crate::engine::{Driver, Ending, Endpoint, Prepared};

/// One variant under one load.
pub(super) struct Workers<'a> {
    pub prepared: &'a Prepared<'a>,
    provider: &'a Provider,
    traffic: &'a Traffic,
    pub count: usize,
    pub tally: RefCell<LoadTally<'a>>,
    pub in_flight: Cell<usize>,
    /// The next conversation waits only for its time to come.
    pub expects_arrival: Cell<bool>,
    /// Conversations were left unstarted.
    pub cut_short: Cell<bool>,
    /// A conversation had to wait for a worker.
    pub ran_out: Cell<bool>,
}

impl<'a> Workers<'a> {
    /// `most_at_once` bounds the driver's memory where the scenario sets no bound of its own.
    pub(super) fn new(
        prepared: &'a Prepared<'a>,
        provider: &'a Provider,
        traffic: &'a Traffic,
        most_at_once: usize,
    ) -> Self {
        let asked_for = traffic.config.workers.or(traffic.config.concurrency);
        Self {
            prepared,
            provider,
            traffic,
            count: asked_for.map_or(most_at_once, |count| count.get() as usize),
            tally: RefCell::new(LoadTally::new(provider, traffic)),
            in_flight: Cell::new(0),
            expects_arrival: Cell::new(true),
            cut_short: Cell::new(false),
            ran_out: Cell::new(false),
        }
    }

    /// `goes_on` is asked at each start and end of a conversation. Once it says no, no more start.
    pub(super) async fn run<E: Endpoint>(&self, endpoint: &E, goes_on: impl Fn() -> bool) {
        let agent = &self.prepared.variant.config.agent;
        // Nobody would sit through recorded pauses in real time.
        let in_real_time = (E::WAITS == Basis::Recorded).then_some(Duration::ZERO);
        let think_time = self.traffic.config.think_time.map(|span| span.0).or(in_real_time);
        let driver = Driver { endpoint, agent, think_time, seed: self.traffic.seed };
        let (mut schedule, mut running) = (Schedule::new(self.traffic), FuturesUnordered::new());
        // When each idle worker became free, for as long as that can matter to a conversation.
        let mut freed: VecDeque<Duration> = VecDeque::new();
        let all = async {
            loop {
                let has_room = goes_on() && running.len() < self.count;
                let next = schedule.peek().filter(|_| has_room);
                self.in_flight.set(running.len());
                self.expects_arrival.set(next.is_some());
                let due = async {
                    endpoint.wait_for_arrival(next?.due).await;
                    next.filter(|_| goes_on())
                };
                tokio::select! {
                    biased;
                    Some((arrival, ending)) = running.next() => {
                        schedule.handle_ending(arrival, &ending);
                        freed.push_back(ending.at);
                    }
                    Some(arrival) = due => {
                        while freed.pop_front_if(|at| *at <= arrival.due).is_some() {}
                        let all_were_busy = running.len() + freed.len() >= self.count;
                        let start = freed.pop_front_if(|_| all_were_busy).unwrap_or(arrival.due);
                        self.ran_out.update(|before| before || start > arrival.due);
                        schedule.pop();
                        running.push(self.conversation(&driver, arrival, start));
                    }
                    else => break,
                }
            }
        };
        // One task holds every conversation, so tokio's budget for a task would only have them polled in vain.
        tokio::task::unconstrained(all).await;
        self.cut_short.set(schedule.peek().is_some());
    }

    async fn conversation<E: Endpoint>(
        &self,
        driver: &Driver<'_, E>,
        arrival: Arrival,
        start: Duration,
    ) -> (Arrival, Ending) {
        let Arrival { due, conversation } = arrival;
        let first = Place { trace: self.traffic.trace_of(conversation), trip: 0, conversation };
        let script = &self.prepared.scripts[first.trace];
        let account = RefCell::new(Account::new(script.trace.origin, E::WAITS));
        account.borrow_mut().waits.worker = start - due;
        let observe = |event| {
            self.tally.borrow_mut().handle_trip(&mut account.borrow_mut(), arrival, first.trace, &event)
        };
        let ending = driver.converse(script, first, start, observe).await;
        self.tally.borrow_mut().handle_ending(account.into_inner(), due, script, &ending);
        (arrival, ending)
    }

    pub(super) fn finish(self) -> VariantResult {
        let retries = Retries::of_scripts(&self.prepared.variant.config.agent, &self.prepared.scripts);
        let sums = self.tally.into_inner().finish(self.cut_short.get());
        let mut result = self.prepared.describe(sums, self.provider.assumptions());
        result.assumptions.extend(retries.map(Retries::assumption));
        result
    }
}
