//! A provider that runs on a batching server. The server decides a call's times and its cache reads.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rand::Rng;
use toolfare_wire::Request;

use super::account::owner;
use crate::batching::{Fleet, Prefix, Progress, Routing, Ticket};
use crate::billing::model::Model;
use crate::billing::{CacheUse, Count};
use crate::cache::{Prefixes, Split};
use crate::shared::draws::Draws;
use crate::{Answer, Basis, Call, ConfigError, Pace, Provider, ProviderSettings, lock};

/// Marks an answer whose bill and pace wait for [`Provider::settle`].
#[derive(Clone)]
pub struct UnderWay {
    pub ticket: Ticket,
    model: Arc<Model>,
}

impl fmt::Debug for UnderWay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ticket.fmt(f)
    }
}

pub(super) fn check(config: &ProviderSettings) -> Result<(), ConfigError> {
    let others =
        [("provider.slots", config.slots.is_some()), ("provider.provisioned", config.provisioned.is_some())];
    match others.into_iter().find(|(_, is_set)| *is_set && config.server.is_some()) {
        Some((key, _)) => Err(ConfigError(format!("provider.server has limits of its own; leave out {key}"))),
        None => Ok(()),
    }
}

impl Provider {
    pub fn has_server(&self) -> bool {
        self.account.server.is_some()
    }

    /// Tells of the requests that have got their first or last token by `now`, and gives the time to ask
    /// again. A new call may bring that time forward.
    pub fn poll(&self, now: Duration, tell: impl FnMut(Progress)) -> Option<Duration> {
        lock(self.account.server.as_ref()?).poll(now, tell)
    }

    /// Completes the answer to `request`. One that is still writing is taken to end with its first token.
    pub fn settle(&self, answer: &mut Answer, request: &Request, progress: Progress) {
        let Some(UnderWay { model, .. }) = answer.under_way.take() else { return };
        let Progress { queued, first_token, done, cached, .. } = progress;
        // Until now it held only an injected stall.
        let stall = answer.pace.first_token;
        answer.pace = Pace { queued, first_token, done: done.unwrap_or(first_token), basis: Basis::Modelled }
            .delayed(stall);
        answer.bill.usage.cache_read = cached;
        self.charge(answer, request, &model);
    }

    /// For a client that has left. Tells whether the request was still in the queue, and so is dropped.
    pub fn withdraw(&self, ticket: Ticket) -> bool {
        self.account.server.as_ref().is_some_and(|server| lock(server).withdraw(ticket))
    }

    /// The whole time of a request that is writing, if steps go on as they are. `None` once it has ended.
    pub(crate) fn expected(&self, now: Duration, progress: &Progress) -> Option<Duration> {
        lock(self.account.server.as_ref()?).expected(now, progress)
    }

    pub(super) fn send_to_server(
        &self,
        now: Duration,
        call: &Call<'_>,
        count: &Count,
        draws: Draws,
        answer: &mut Answer,
    ) {
        let (Some(server), Some(fleet)) = (&self.account.server, &self.config.server) else { return };
        let usage = answer.bill.usage;
        if usage.input == 0 {
            return;
        }
        let prefixes = match &count.cache {
            CacheUse::Modelled(plan, _) => Prefixes::of(plan, owner(call)),
            _ => None,
        };
        let route = match (fleet.routing, call.place, &prefixes) {
            (Routing::Conversation, Some(place), _) => place.conversation,
            (Routing::Conversation, None, Some(prefixes)) => prefixes.opening(),
            _ => draws.stream("replica").next_u64(),
        };
        let prefix = prefixes.map_or(Prefix::Given(count.usage.cache_read), Prefix::Of);
        let mut server = lock(server);
        let ticket = server.accept(now, route, [usage.input, usage.output], prefix);
        answer.bill.usage = Split::default().applied_to(usage);
        answer.under_way = Some(UnderWay { ticket, model: count.model.clone() });
        if let Some(progress) = (fleet.is_idle || !self.paced).then(|| server.finish()).flatten() {
            self.settle(answer, call.request, progress);
        }
    }
}

impl Fleet {
    pub(super) fn describe(&self) -> [String; 2] {
        let Self { model, replicas, routing, .. } = self;
        let running = model.max_running.map_or("any number of".into(), |most| format!("up to {most}"));
        let memory = model
            .kv_tokens
            .map_or("an unknown size, so that nothing is evicted".into(), |it| format!("{it} tokens"));
        let routing = match routing {
            _ if *replicas == 1 => String::new(),
            Routing::Conversation => format!(" Each conversation keeps to one of {replicas} replicas."),
            Routing::Random => format!(" Each request goes to any of {replicas} replicas."),
        };
        [
            format!(
                "Every call runs on the server, which sets its time; only `plan` prices it by the hour. A replica batches {running} requests, in KV \
                 memory of {memory}.{routing}"
            ),
            "Free memory keeps earlier prompts, and the least recently used go first. The cache and routing are \
             unchecked on real GPUs."
                .into(),
        ]
    }
}
