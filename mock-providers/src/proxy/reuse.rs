//! Replies that were paid for already. Each answers once, and only the request that it was billed for.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use http::HeaderMap;
use toolfare_fixtures::{REDACTED, Trace, Trip};
use toolfare_wire::{Envelope, Finish, Message, Part, Protocol, Request, Role, Route, Text, ToolResult};

use crate::lock;
use crate::shared::digest::digest;

/// The trips of earlier recordings that a [`Proxy`](super::Proxy) may answer with.
#[derive(Default)]
pub struct Reusable {
    trips: Vec<Paid>,
    by_request: HashMap<u64, Vec<usize>>,
    by_reply_id: HashMap<Text, usize>,
    used: Mutex<Used>,
}

pub(super) struct Paid {
    pub trip: Trip,
    request: Request,
    /// The place of its trace.
    trace: usize,
    /// Nothing else went on while it did, so its time can be skipped without moving any other.
    pub is_alone: bool,
}

#[derive(Default)]
struct Used {
    /// By trip: whether a new trace has been found to hold it.
    traced: HashMap<usize, bool>,
    /// Some clients draw a cache key for each run. Only which requests share one matters.
    recorded_keys: HashMap<Text, Text>,
    sent_keys: HashMap<Text, Text>,
}

/// A recorded reply, in the form that a request asked for.
pub(super) struct Reused<'a> {
    pub paid: &'a Paid,
    pub content_type: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Reusable {
    /// `unfinished` are those of failed attempts, which may hold again what they reused. Places count
    /// through both lists.
    pub fn new(recorded: &[Trace], unfinished: &[Trace]) -> Self {
        let (mut all, traces) = (Self::default(), Vec::from_iter(recorded.iter().chain(unfinished)));
        for ((place, trace), is_alone) in traces.iter().enumerate().zip(ran_alone(&traces)) {
            for (trip, request) in trace.trips.iter().zip(trace.requests()) {
                if trace.usage_only || trace.has_placeholders() || !is_whole(trip, &request) {
                    continue;
                }
                let equals = all.by_request.entry(key(trip.prompt.protocol, &request)).or_default();
                let is_copy =
                    |&at: &usize| all.trips[at].trace != place && all.trips[at].trip.reply == trip.reply;
                if place < recorded.len() || !equals.iter().any(is_copy) {
                    equals.push(all.trips.len());
                    all.by_reply_id.insert(trip.reply.id.clone(), all.trips.len());
                    all.trips.push(Paid { trip: trip.clone(), request, trace: place, is_alone });
                }
            }
        }
        all
    }

    /// For each trip of a new trace, the place of the trace that its reply came from. Ask once for each.
    pub fn sources(&self, trace: &Trace) -> Vec<Option<usize>> {
        let mut used = lock(&self.used);
        let source = |(trip, request): (&Trip, Request)| {
            let is_it = |at: &&usize| {
                used.traced.get(at) == Some(&false) && self.trips[**at].trip.reply == trip.reply
            };
            let &at = self.by_request.get(&key(trip.prompt.protocol, &request))?.iter().find(is_it)?;
            used.traced.insert(at, true);
            Some(self.trips[at].trace)
        };
        trace.trips.iter().zip(trace.requests()).map(source).collect()
    }

    pub(super) fn answer(
        &self,
        host: &str,
        url: &str,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Option<Reused<'_>> {
        let route = Route::of(url).filter(|_| !self.trips.is_empty())?;
        let mut sent = route.decode_request(body).ok()?;
        sent.keep_query(url);
        sent.keep_headers(headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())));
        let paid = self.take(route.protocol, host, &self.written_out(&sent)?)?;
        let Trip { reply, usage, .. } = &paid.trip;
        let created = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let envelope = Envelope { request: &sent, reply, usage: *usage, created };
        let (content_type, body) = match sent.stream {
            true => (route.stream_content_type(), route.encode_stream(&envelope, 1).into_bytes()),
            false => ("application/json", route.encode_reply(&envelope)),
        };
        let headers =
            usage.filter(|_| !sent.stream).map(|usage| route.usage_headers(usage)).unwrap_or_default();
        Some(Reused { paid, content_type, headers, body })
    }

    fn take(&self, protocol: Protocol, host: &str, sent: &Request) -> Option<&Paid> {
        let (equals, plain) = (self.by_request.get(&key(protocol, sent))?, compared(sent));
        let mut used = lock(&self.used);
        let fits = |at: &&usize| {
            let Paid { trip, request, .. } = &self.trips[**at];
            // A trace names Ollama's port with its host.
            let port = trip.prompt.host.as_ref().and_then(|recorded| recorded.strip_prefix(host));
            let keys = request.settings.cache_key.as_ref().zip(sent.settings.cache_key.as_ref());
            !used.traced.contains_key(at)
                && port.is_some_and(|port| port.is_empty() || port.starts_with(':'))
                && (trip.usage.is_some() || !sent.stream_usage)
                && keys.is_none_or(|(recorded, sent)| used.may_pair(recorded, sent))
                && (trip.prompt.protocol, &compared(request)) == (protocol, &plain)
        };
        let &at = equals.iter().find(fits)?;
        used.traced.insert(at, false);
        if let (Some(recorded), Some(sent)) =
            (&self.trips[at].request.settings.cache_key, &sent.settings.cache_key)
        {
            used.recorded_keys.insert(sent.clone(), recorded.clone());
            used.sent_keys.insert(recorded.clone(), sent.clone());
        }
        Some(&self.trips[at])
    }

    /// With the history of the stored response that it continues, as a trace holds it.
    fn written_out(&self, sent: &Request) -> Option<Request> {
        let Some(id) = &sent.previous_response_id else { return Some(sent.clone()) };
        let Paid { trip: Trip { reply, .. }, request, .. } = &self.trips[*self.by_reply_id.get(id)?];
        let named = |part: &Part| {
            let result = part.as_result()?;
            let name = reply.calls().find(|call| call.id == result.id)?.name.clone();
            Some(Part::Result(ToolResult { name, ..result.clone() }))
        };
        let own = sent.messages.iter().map(|message| Message {
            parts: message.parts.iter().map(|part| named(part).unwrap_or_else(|| part.clone())).collect(),
            ..message.clone()
        });
        let said = (!reply.parts.is_empty()).then(|| Message::new(Role::Assistant, reply.parts.clone()));
        let messages = request.messages.followed_by(said.into_iter().chain(own));
        Some(Request { messages, previous_response_id: None, ..sent.clone() })
    }
}

impl Used {
    fn may_pair(&self, recorded: &Text, sent: &Text) -> bool {
        self.recorded_keys.get(sent).is_none_or(|known| known == recorded)
            && self.sent_keys.get(recorded).is_none_or(|known| known == sent)
    }
}

impl Paid {
    pub(super) fn took(&self) -> Duration {
        Duration::try_from_secs_f64(self.trip.timing.total_ms.unwrap_or(0.0) / 1e3).unwrap_or_default()
    }
}

/// The trace holds the whole reply, as the provider gave it to this very request.
fn is_whole(trip: &Trip, request: &Request) -> bool {
    let Trip { reply, billed_as, .. } = trip;
    reply.error.is_none()
        && reply.finish != Finish::Cut
        && !request.settings.is_background()
        && billed_as.as_ref().is_none_or(|billed| billed.request == *request && billed.reply == *reply)
        && serde_json::to_string(reply).is_ok_and(|json| !json.contains(REDACTED))
}

/// Without what a trace does not keep, its harmless fields, and the value of its cache key.
fn compared(request: &Request) -> Request {
    let mut request = Request { stream_usage: false, ..request.clone() };
    let mut members = request.settings.telling_members();
    let settings = std::sync::Arc::make_mut(&mut request.settings);
    settings.cache_key = settings.cache_key.as_ref().map(|_| Text::default());
    settings.other = settings.other.take().and_then(|(protocol, all)| {
        // The provider cannot go on from a response that it was told not to store.
        if protocol == Protocol::OpenAiResponses && all.to_value()["store"] == false {
            members.insert("store".into(), false.into());
        }
        (!members.is_empty()).then(|| (protocol, serde_json::Value::Object(members).into()))
    });
    request
}

fn key(protocol: Protocol, request: &Request) -> u64 {
    digest((protocol, compared(request)))
}

/// For each trace, whether its trips came one after another, with no other conversation under way.
fn ran_alone(traces: &[&Trace]) -> Vec<bool> {
    let in_turn =
        |trace: &&Trace| trace.trips.iter().all(|trip| trip.timing.gap_ms.is_none_or(|gap| gap >= 0.0));
    let mut alone = Vec::from_iter(traces.iter().map(in_turn));
    let span = |(place, trace): (usize, &&Trace)| {
        let ends = trace.trips.iter().filter_map(|trip| Some(trip.started_ms? + trip.timing.total_ms?));
        Some((trace.trips.first()?.started_ms?, ends.reduce(f64::max)?, place))
    };
    let mut spans = Vec::from_iter(traces.iter().enumerate().filter_map(span));
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut latest = (f64::MIN, 0);
    for (start, end, place) in spans {
        if start < latest.0 {
            (alone[place], alone[latest.1]) = (false, false);
        }
        if end > latest.0 {
            latest = (end, place);
        }
    }
    alone
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use toolfare_fixtures::Prompt;
    use toolfare_wire::Reply;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn time_is_skipped_only_where_nothing_else_went_on(
            spans in prop::collection::vec((0..60u8, 1..20u8, -1..5i8), 0..6),
        ) {
            let trace = |&(start, length, gap): &(u8, u8, i8)| {
                let mut trip = Trip::new(Prompt::new(Protocol::OpenAiChat, "gpt-4o"), Reply::default());
                (trip.started_ms, trip.timing.total_ms) = (Some(start.into()), Some(length.into()));
                trip.timing.gap_ms = Some(gap.into());
                Trace { trips: vec![trip], ..Trace::default() }
            };
            let traces = Vec::from_iter(spans.iter().map(trace));
            let expected = spans.iter().map(|a| {
                a.2 >= 0 && spans.iter().filter(|b| a.0 < b.0 + b.1 && b.0 < a.0 + a.1).count() == 1
            });
            prop_assert_eq!(ran_alone(&Vec::from_iter(&traces)), Vec::from_iter(expected));
        }
    }
}
