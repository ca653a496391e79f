//! Passing one request on, and its response back.

use std::convert::Infallible;
use std::error::Error;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::stream;
use http::header::{ACCEPT_ENCODING, CONNECTION, CONTENT_TYPE, HOST, SEC_WEBSOCKET_EXTENSIONS, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use reqwest::Body;
use toolfare_wire::{ApiError, EmbeddingRoute, Poll, Protocol, Route};

use super::reuse::Reused;
use super::signing::is_signed;
use super::socket::Relay;
use super::tape::{MAX_BODY_BYTES, Tape};
use super::{Link, Proxy};
use crate::lock;
use crate::server::socket;

/// These describe one connection, and end with it.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
    "expect",
];

pub(super) async fn forward(
    proxy: Arc<Proxy>,
    link: &Link,
    request: Request<Incoming>,
    relay: &Mutex<Option<Relay>>,
) -> Result<Response<Body>, Infallible> {
    let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
    let url = link.upstream.url_of(if target.starts_with('/') { target } else { "/" });
    let route = Route::of_recorded(&url).filter(|_| request.method() == Method::POST);
    let protocol = route.as_ref().map_or(Protocol::OpenAiChat, Route::served_by);
    let is_kept = match *request.method() {
        Method::POST => route.is_some() || Poll::of(&url).is_some() || EmbeddingRoute::of(&url).is_some(),
        Method::GET => Poll::of(&url).is_some(),
        _ => false,
    };
    let response = match is_kept {
        true => record(&proxy, link, url, protocol, request).await,
        false if is_signed(request.headers()) => pass_on_signed(&proxy, link, url, request).await,
        false => pass_on(&proxy, link, url, request, relay).await,
    };
    Ok(response.unwrap_or_else(|(status, problem)| {
        (proxy.warn)(&problem);
        own_error(protocol, status, &problem)
    }))
}

type Outcome<T> = Result<T, (StatusCode, String)>;

async fn pass_on(
    proxy: &Proxy,
    link: &Link,
    url: String,
    mut request: Request<Incoming>,
    relay: &Mutex<Option<Relay>>,
) -> Outcome<Response<Body>> {
    let (near, carries_calls) = (hyper::upgrade::on(&mut request), socket::is_asked_for(&request));
    let (head, body) = request.into_parts();
    let mut headers = end_to_end(&head.headers);
    if let Some(wanted) = head.headers.get(UPGRADE).filter(|wanted| *wanted != "h2c") {
        headers.extend([(CONNECTION, HeaderValue::from_static("upgrade")), (UPGRADE, wanted.clone())]);
    }
    if carries_calls {
        // Compressed messages could not be read.
        headers.remove(SEC_WEBSOCKET_EXTENSIONS);
    }
    let sent = link.client.request(head.method, &url).headers(headers).body(Body::wrap(body)).send().await;
    let response = sent.map_err(|error| bad_gateway(proxy, link, error))?;
    lock(&proxy.tally).passed_on += u64::from(!carries_calls || !response.status().is_informational());
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let switched = respond(response.status(), response.headers().clone(), Body::default());
        if carries_calls {
            *lock(relay) = Some(Relay { near, far: response, url, headers: head.headers });
        } else {
            tokio::spawn(tunnel(near, response));
        }
        return Ok(switched);
    }
    Ok(respond(response.status(), end_to_end(response.headers()), response.into()))
}

/// A signature covers the body, so that is read first.
async fn pass_on_signed(
    proxy: &Proxy,
    link: &Link,
    url: String,
    request: Request<Incoming>,
) -> Outcome<Response<Body>> {
    let (head, body) = request.into_parts();
    let request = for_upstream(proxy, link, &url, &head, end_to_end(&head.headers), read_whole(body).await?)?;
    let response = link.client.execute(request).await.map_err(|error| bad_gateway(proxy, link, error))?;
    lock(&proxy.tally).passed_on += 1;
    Ok(respond(response.status(), end_to_end(response.headers()), response.into()))
}

async fn read_whole(body: Incoming) -> Outcome<Bytes> {
    Limited::new(body, MAX_BODY_BYTES).collect().await.map(|body| body.to_bytes()).map_err(|error| {
        let problem = format!("a request was not passed on, as it broke off or is over 64 MiB: {error}");
        (StatusCode::PAYLOAD_TOO_LARGE, problem)
    })
}

fn for_upstream(
    proxy: &Proxy,
    link: &Link,
    url: &str,
    head: &Parts,
    headers: HeaderMap,
    body: Bytes,
) -> Outcome<reqwest::Request> {
    let request = link.client.request(head.method.clone(), url).headers(headers).body(body).build();
    let mut request = request.map_err(|error| bad_gateway(proxy, link, error))?;
    // It is sent all the same, since a gateway may check no signature.
    if is_signed(&head.headers)
        && let Err(remedy) = proxy.keys.sign_again(head, &mut request)
    {
        proxy.unsigned.call_once(|| (proxy.warn)(remedy));
    }
    Ok(request)
}

async fn tunnel(near: OnUpgrade, far: reqwest::Response) {
    if let (Ok(near), Ok(mut far)) = tokio::join!(near, far.upgrade()) {
        // Either side may hang up.
        let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut far).await;
    }
}

async fn record(
    proxy: &Arc<Proxy>,
    link: &Link,
    url: String,
    protocol: Protocol,
    request: Request<Incoming>,
) -> Outcome<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = read_whole(body).await?;
    if let Some(reused) = proxy.reusable.answer(link.upstream.host(), &url, &head.headers, &body) {
        return Ok(reuse(proxy, Tape::start(proxy.clone(), protocol, url, head.headers, body), reused).await);
    }
    let mut headers = end_to_end(&head.headers);
    // The first token of a compressed stream could not be timed.
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    let request = for_upstream(proxy, link, &url, &head, headers, body.clone())?;
    let mut tape = Tape::start(proxy.clone(), protocol, url, head.headers, body);
    let response = link.client.execute(request).await.map_err(|error| {
        if error.is_connect() {
            tape.discard();
        }
        bad_gateway(proxy, link, error)
    })?;
    tape.begin_reply(&response);
    let (status, headers) = (response.status(), end_to_end(response.headers()));
    let pieces = stream::try_unfold((response, tape), |(mut response, mut tape)| async move {
        let piece = response.chunk().await?;
        piece.iter().for_each(|piece| tape.add(piece));
        reqwest::Result::Ok(piece.map(|piece| (piece, (response, tape))))
    });
    Ok(respond(status, headers, Body::wrap_stream(pieces)))
}

/// The new recording must show the time that the reply took: it is waited out, or the clock is put forward.
async fn reuse(proxy: &Proxy, mut tape: Tape, reused: Reused<'_>) -> Response<Body> {
    let Reused { paid, content_type, headers, body } = reused;
    tape.reuse(&paid.trip, &body);
    match paid.is_alone {
        true => *lock(&proxy.skipped) += paid.took(),
        false => tokio::time::sleep(paid.took()).await,
    }
    let headers = headers.into_iter().chain([("content-type", content_type.to_owned())]);
    let headers = headers.filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)));
    respond(StatusCode::OK, headers.collect(), body.into())
}

fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let named = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let mut kept = headers.clone();
    for name in named.flat_map(|names| names.split(',')).map(str::trim).chain(HOP_BY_HOP) {
        kept.remove(name);
    }
    kept.remove(HOST);
    kept
}

fn respond(status: StatusCode, headers: HeaderMap, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

fn bad_gateway(proxy: &Proxy, link: &Link, error: reqwest::Error) -> (StatusCode, String) {
    lock(&proxy.tally).unreachable += u64::from(error.is_connect());
    (StatusCode::BAD_GATEWAY, format!("no answer from {}: {}", link.upstream.origin(), causes(error)))
}

/// An error and what led to it, without the URL, whose query may hold a key.
pub(super) fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// In the protocol's own form, so that the client's SDK shows the message.
fn own_error(protocol: Protocol, status: StatusCode, problem: &str) -> Response<Body> {
    let message = format!("toolfare record: {problem}").into();
    let error = ApiError { status: status.as_u16(), message, ..ApiError::default() };
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    respond(status, headers, protocol.encode_error(&error).into())
}
