//! The providers' HTTP API, without I/O: a request in, a response and its timing out.

mod background;
mod embeddings;
#[cfg(feature = "wiremock")]
pub(crate) mod replay;
mod response;
mod stored;
mod tool_results;
mod unfinished;
mod warm_up;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use http::header::CONTENT_ENCODING;
use http::{HeaderMap, Method};
use toolfare_fixtures::unpack;
use toolfare_wire::{
    ApiError, CountRoute, EmbeddingRoute, Poll, Protocol, Refusal, Reply, Request, Route, Text,
    describe_server,
};

use self::background::Background;
use self::embeddings::Embeddings;
pub(crate) use self::response::{Payload, Response};
use self::stored::StoredResponses;
use self::tool_results::ToolResults;
pub(crate) use self::unfinished::{Expected, Unfinished};
use crate::provisioned::Wish;
use crate::{Answer, BucketState, Call, Place, Provider, Rejection, tokens};

/// Above the limit of every provider. It holds for a compressed body once unpacked, too.
pub(crate) const MAX_REQUEST_BYTES: usize = 64 << 20;
/// The path that answers `{"name", "arguments"}` with that call's recorded result.
pub const TOOL_RESULTS_PATH: &str = "/toolfare/tool";
/// The path that answers with [`TraceNames`].
pub const TRACE_NAMES_PATH: &str = "/toolfare/traces";
/// The request header in which SDKs count a request's earlier tries.
pub const ATTEMPT_HEADER: &str = "x-stainless-retry-count";

/// Tells toolfare's own driver that it has found a mock, and how the mock numbers its traces.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct TraceNames {
    pub toolfare_traces: Vec<String>,
}

/// Is told of each request just before its response starts. It runs on the server's threads.
pub trait Observer: Send + Sync {
    /// Behind a batching server it is told as the response ends. `call` holds the whole history, even if the client only pointed to a stored response.
    fn served(&self, arrived: Instant, call: Call<'_>, outcome: &Result<Answer, Rejection>);

    /// A request that never reached the provider: unreadable, too large, or for an unknown route.
    fn refused(&self, error: &ApiError);

    /// The JSON with which it answers a route of its own.
    fn answer(&self, _method: &str, _path: &str) -> Option<Vec<u8>> {
        None
    }
}

pub(crate) struct Incoming<'a> {
    pub arrived: Instant,
    pub method: &'a Method,
    /// The path and query.
    pub url: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

pub(crate) struct Api {
    provider: Arc<Provider>,
    observer: Arc<dyn Observer>,
    stored: StoredResponses,
    tool_results: ToolResults,
    embeddings: Embeddings,
    background: Background,
    models: BTreeSet<String>,
    /// When the provider's clock started.
    began: Instant,
}

impl Api {
    pub(crate) fn new(provider: Arc<Provider>, observer: Arc<dyn Observer>) -> Self {
        let trips = provider.scripts.iter().flat_map(|script| &script.trace.trips);
        let mut models: BTreeSet<String> = trips.map(|trip| trip.prompt.model.to_string()).collect();
        models.extend(provider.config.model.clone());
        models.remove("");
        if models.is_empty() {
            // Some clients take the first model listed.
            models.insert("toolfare".into());
        }
        let (stored, tool_results) =
            (StoredResponses::new(&provider.scripts), ToolResults::new(&provider.scripts));
        let (embeddings, background) = (Embeddings::new(&provider.scripts), Background::default());
        Self {
            provider,
            observer,
            stored,
            tool_results,
            embeddings,
            background,
            models,
            began: Instant::now(),
        }
    }

    pub(crate) fn respond(&self, incoming: &Incoming) -> Response {
        self.unpack_and_route(incoming).unwrap_or_else(|error| self.refuse(incoming.url, &error))
    }

    pub(crate) fn too_large(&self, url: &str) -> Response {
        self.refuse(url, &protocol_of(url).refuse(Refusal::TooLarge))
    }

    fn refuse(&self, url: &str, error: &ApiError) -> Response {
        self.observer.refused(error);
        Response::error(protocol_of(url), error)
    }

    fn unpack_and_route(&self, incoming: &Incoming) -> Result<Response, ApiError> {
        let Some(encoding) = incoming.headers.get(CONTENT_ENCODING).filter(|it| *it != "identity") else {
            return self.route(incoming);
        };
        let protocol = protocol_of(incoming.url);
        let Some(body) = unpack(incoming.body, encoding.to_str().unwrap_or_default(), MAX_REQUEST_BYTES + 1)
        else {
            return Err(bad_request(protocol, "A body must be plain, or valid gzip, zstd, br or deflate."));
        };
        if body.len() > MAX_REQUEST_BYTES {
            return Err(protocol.refuse(Refusal::TooLarge));
        }
        self.route(&Incoming { body: &body, ..*incoming })
    }

    fn route(&self, incoming: &Incoming) -> Result<Response, ApiError> {
        let Incoming { method, url, body, .. } = *incoming;
        // The query may hold a key, so no message repeats it.
        let path = url.split('?').next().unwrap_or_default();
        if method == Method::POST {
            if let Some(route) = Route::of(url) {
                return self.generate(&route, incoming);
            }
            if let Some(route) = CountRoute::of(url) {
                return self.count(&route, body);
            }
            if let Some(route) = EmbeddingRoute::of(url) {
                return self.embeddings.respond(&route, body);
            }
            if path == TOOL_RESULTS_PATH {
                return self.tool_results.respond(body);
            }
        }
        if let Some(poll) =
            Poll::of(url).filter(|poll| method == if poll.cancels { Method::POST } else { Method::GET })
        {
            return self.background.respond(incoming.arrived, &poll);
        }
        if path == TRACE_NAMES_PATH {
            let names = self.provider.scripts.iter().map(|script| script.trace.name.clone()).collect();
            let body = serde_json::to_vec(&TraceNames { toolfare_traces: names });
            return Ok(Response::json(body.expect("a list of strings is valid JSON")));
        }
        if let Some(json) = self.observer.answer(method.as_str(), path) {
            return Ok(Response::json(json));
        }
        if matches!(path, "/" | "/health") {
            return Ok(Response::json(br#"{"status":"ok"}"#.to_vec()));
        }
        let models: Vec<&str> = self.models.iter().map(String::as_str).collect();
        describe_server(url, &models).map(Response::json).ok_or_else(|| {
            protocol_of(url).refuse(Refusal::NotFound(&format!("toolfare does not serve {method} {path}.")))
        })
    }

    fn count(&self, route: &CountRoute, body: &[u8]) -> Result<Response, ApiError> {
        let protocol = route.protocol();
        let mut request = route.decode_request(body).map_err(|error| bad_request(protocol, error))?;
        self.stored.write_out(&mut request, &self.provider.scripts);
        if let Some(id) = &request.previous_response_id {
            return Err(protocol.refuse(Refusal::UnknownPreviousResponse(id)));
        }
        Ok(Response::json(route.encode_count(tokens::estimate_total(protocol, &request))))
    }

    fn generate(&self, route: &Route, incoming: &Incoming) -> Result<Response, ApiError> {
        let protocol = route.protocol;
        // Among a few headers, comparing names is quicker than parsing one to look it up.
        let find = |name: &str| incoming.headers.iter().find(|(known, _)| known.as_str() == name);
        let header = |name| find(name).map(|(_, value)| value.to_str().unwrap_or_default());
        let place = header(Place::HEADER).map(str::parse).transpose();
        let place = place.map_err(|problem: String| bad_request(protocol, problem))?;
        let attempt = header(ATTEMPT_HEADER).and_then(|count| count.parse().ok()).unwrap_or(0);
        let mut request =
            route.decode_request(incoming.body).map_err(|error| bad_request(protocol, error))?;
        request.keep_query(incoming.url);
        request.keep_headers(incoming.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())));
        let pointed_to = request.previous_response_id.clone();
        self.stored.write_out(&mut request, &self.provider.scripts);
        if let Some(unfilled) = place.and_then(|place| self.unfilled(place, route, &request, incoming.body)) {
            request = unfilled;
        }

        let call = Call { protocol, request: &request, place, attempt };
        let wish = self.provider.wish(header);
        let outcome = self.handle(incoming.arrived.saturating_duration_since(self.began), call, wish);
        let arrived = incoming.arrived;
        if let Ok(answer @ Answer { under_way: Some(under_way), .. }) = &outcome {
            let (ticket, route, answer) = (under_way.ticket, route.clone(), answer.clone());
            let unfinished =
                Unfinished { ticket, arrived, route, request, pointed_to, place, attempt, answer };
            return Ok(Response { unfinished: Some(unfinished.into()), ..Response::json(Vec::new()) });
        }
        let response = self.response_to(route, call, pointed_to, arrived, &outcome);
        self.observer.served(arrived, call, &outcome);
        Ok(response)
    }

    /// `pointed_to` is the stored response that the client named.
    fn response_to(
        &self,
        route: &Route,
        Call { protocol, request, place, .. }: Call<'_>,
        pointed_to: Option<Text>,
        arrived: Instant,
        outcome: &Result<Answer, Rejection>,
    ) -> Response {
        match outcome {
            Ok(answer) if protocol == Protocol::OpenAiResponses && place.is_none() => {
                let is_deferred = !request.stream
                    && answer.fault.is_none()
                    && request.settings.is_background()
                    && answer.reply.error.is_none();
                let id = if is_deferred { self.background.new_id() } else { answer.reply.id.clone() };
                let reply = self.stored.keep(request, &Reply { id, ..answer.reply.clone() });
                let answer = Answer { reply, ..answer.clone() };
                let sent = Request { previous_response_id: pointed_to, ..request.clone() };
                let whole = self.answer(route, &sent, &answer);
                if is_deferred { self.background.defer(arrived, &sent, &answer.reply, whole) } else { whole }
            }
            Ok(answer) => self.answer(route, request, answer),
            Err(rejection) => {
                let protocol = route.served_by();
                let waits = rejection.retry_after.map(|wait| protocol.retry_headers(wait));
                Response::error(protocol, &rejection.error)
                    .with_headers(waits.unwrap_or_default())
                    .with_headers(quota_headers(protocol, &rejection.quota))
            }
        }
    }

    /// The trace's own request, if `body` is that with filler for its placeholders.
    fn unfilled(&self, place: Place, route: &Route, sent: &Request, body: &[u8]) -> Option<Request> {
        let script = self.provider.scripts.get(place.trace).filter(|it| it.trace.has_placeholders())?;
        let own = (place.trip < script.trips.len()).then(|| script.request(place.trip))?;
        let own = Request { model: sent.model.clone(), ..own };
        (route.encode_request(&own.filled()).1 == body).then_some(own)
    }

    /// A request that still points to a response that is not stored can only be a recording's
    /// first, made when the recording began in the middle of a chain.
    fn handle(&self, now: Duration, call: Call<'_>, wish: Wish) -> Result<Answer, Rejection> {
        let handle = || self.provider.handle_wish(now, call, wish);
        let Some(id) = &call.request.previous_response_id else { return handle() };
        let error = call.protocol.refuse(Refusal::UnknownPreviousResponse(id));
        if self.provider.scripts.is_empty() {
            return Err(error.into());
        }
        handle().map_err(|rejection| match rejection.diverged {
            true => Rejection { error: error.into(), ..rejection },
            false => rejection,
        })
    }

    fn answer(&self, route: &Route, request: &Request, answer: &Answer) -> Response {
        if let Some(place) = answer.place {
            self.tool_results.expect_calls_of(place);
        }
        let is_unfilled =
            answer.place.is_some_and(|it| self.provider.scripts[it.trace].trace.has_placeholders());
        let filled = is_unfilled.then(|| Answer { reply: answer.reply.filled(), ..answer.clone() });
        let response = Response::of(route, request, filled.as_ref().unwrap_or(answer), self.provider.paced);
        let response = response.with_headers(self.provider.cover_headers(answer.cover));
        response.with_headers(quota_headers(route.served_by(), &answer.quota))
    }
}

fn quota_headers(protocol: Protocol, buckets: &[BucketState]) -> Vec<(&'static str, String)> {
    if buckets.is_empty() {
        return Vec::new();
    }
    protocol.quota_headers(&BucketState::for_headers(buckets), SystemTime::now())
}

/// Whose words an error at this URL is put in.
fn protocol_of(url: &str) -> Protocol {
    let embedding = || EmbeddingRoute::of(url).map(|route| route.protocol);
    let counting = || CountRoute::of(url).map(|route| route.protocol());
    Route::of(url)
        .map(|route| route.served_by())
        .or_else(counting)
        .or_else(embedding)
        .unwrap_or(Protocol::OpenAiChat)
}

fn bad_request(protocol: Protocol, problem: impl ToString) -> ApiError {
    protocol.refuse(Refusal::BadRequest(&problem.to_string()))
}
