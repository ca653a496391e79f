//! A server that batches continuously, such as vLLM, SGLang or llama.cpp.
//!
//! Its requests slow each other, so a reply's times are not known on arrival. A [`Batcher`] takes jobs in,
//! and is polled for their [`Progress`] and for when to ask next.

mod benchmark;
mod cluster;
mod fit;
mod guess;
mod memory;
mod replica;
#[cfg(test)]
mod tests;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolfare_results::server::ServerModel;

pub use self::benchmark::predict;
use self::cluster::Cluster;
pub use self::fit::fit;
pub(crate) use self::memory::Prefix;
use self::replica::{Job, Served};

pub const MOST_REPLICAS: u32 = 10_000;

/// The servers that a provider runs on.
#[derive(Clone, Debug, PartialEq)]
pub struct Fleet {
    pub model: ServerModel,
    pub replicas: u32,
    pub routing: Routing,
    /// Each request has its replica to itself, so it is answered on arrival. The cache works as ever.
    pub is_idle: bool,
}

/// Which replica a request goes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Routing {
    /// Conversations take the replicas in turn, and each stays with the one that has its history.
    #[default]
    Conversation,
    /// Any, as behind a plain load balancer.
    Random,
}

/// Names a request that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

/// Told at a request's first token and at its last. Times count from its arrival.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub ticket: Ticket,
    pub queued: Duration,
    pub first_token: Duration,
    pub done: Option<Duration>,
    pub(crate) cached: u64,
    arrived: f64,
    last_step: u64,
}

pub(crate) struct Batcher {
    cluster: Cluster,
    replicas: u64,
    /// Calls from several threads may be a little out of order; time never runs backwards here.
    now: f64,
    jobs: u64,
    untold: Vec<Progress>,
}

impl Batcher {
    pub(crate) fn new(fleet: &Fleet) -> Self {
        let cluster = Cluster::new(fleet.model.clone(), fleet.replicas);
        Self { cluster, replicas: fleet.replicas.into(), now: 0.0, jobs: 0, untold: Vec::new() }
    }

    /// Requests of the same `route` go to the same replica.
    pub(crate) fn accept(&mut self, now: Duration, route: u64, tokens: [u64; 2], prefix: Prefix) -> Ticket {
        self.advance_to(now);
        let (replica, [input, output]) = (self.cluster.replica_of(route), tokens.map(|count| count.max(1)));
        let ticket = self.jobs * self.replicas + replica as u64;
        self.jobs += 1;
        self.cluster.accept(self.now, replica, Job { ticket, input, output, prefix });
        Ticket(ticket)
    }

    /// Tells what has happened by `now`, and gives the time at which more will.
    pub(crate) fn poll(&mut self, now: Duration, tell: impl FnMut(Progress)) -> Option<Duration> {
        self.advance_to(now);
        self.untold.drain(..).for_each(tell);
        self.cluster.due().map(on_the_clock)
    }

    /// Does all the work at once, and gives the end of the last request.
    pub(crate) fn finish(&mut self) -> Option<Progress> {
        while let Some(due) = self.cluster.due() {
            self.advance_to(on_the_clock(due));
        }
        self.untold.drain(..).next_back()
    }

    /// A request that is running goes on to its end.
    pub(crate) fn withdraw(&mut self, Ticket(ticket): Ticket) -> bool {
        self.cluster.replica(self.cluster.replica_of(ticket)).0.withdraw(ticket)
    }

    /// For a request that is writing: its time, if steps go on as they are. `None` once it has ended.
    pub(crate) fn expected(&mut self, now: Duration, progress: &Progress) -> Option<Duration> {
        self.advance_to(now);
        let (replica, model) = self.cluster.replica(self.cluster.replica_of(progress.ticket.0));
        replica.expected_end(model, progress.last_step).map(|end| on_the_clock(end - progress.arrived))
    }

    fn advance_to(&mut self, now: Duration) {
        while let Some(due) = self.cluster.due().filter(|due| on_the_clock(*due) <= now) {
            self.now = self.now.max(due);
            let delay = self.cluster.model.ms.delay / 1e3;
            self.cluster.advance(&mut |served| self.untold.push(Progress::of(served, delay)));
        }
        self.now = self.now.max(now.as_secs_f64());
    }
}

impl Progress {
    fn of(
        Served { ticket, arrived, admitted, cached, first_token, done, last_step, .. }: Served,
        delay: f64,
    ) -> Self {
        let since = |time: f64| on_the_clock(time - arrived);
        let (queued, first_token, done) = (since(admitted - delay), since(first_token), done.map(since));
        Self { ticket: Ticket(ticket), queued, first_token, done, cached, arrived, last_step }
    }
}

/// Unlike a span of latency, this may be years.
fn on_the_clock(seconds: f64) -> Duration {
    Duration::from_nanos((seconds * 1e9).round() as u64)
}
