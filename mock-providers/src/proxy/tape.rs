//! A copy of one generation call, made as it passes.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use tokio::task::block_in_place;
use tokio::time::Instant;
use toolfare_fixtures::{Clock, Exchange, Trip};
use toolfare_wire::{Charges, Protocol, Route, StreamDecoder};

use super::Proxy;
use crate::lock;

pub(super) const MAX_BODY_BYTES: usize = 64 << 20;

/// Writes itself to the journal before the client can see the end of the reply, so a reply that a
/// client has is never lost. If either side hangs up sooner, it writes what it has when dropped.
pub(super) struct Tape {
    proxy: Arc<Proxy>,
    protocol: Protocol,
    url: String,
    request_headers: HeaderMap,
    request_body: Bytes,
    started: Instant,
    /// How far the recording's clock was ahead by then.
    skipped: Duration,
    reply: Option<Reply>,
    first_token: Option<Instant>,
    is_done: bool,
}

struct Reply {
    status: u16,
    encoding: String,
    charges: Charges,
    length: Option<u64>,
    body: Vec<u8>,
    decoder: StreamDecoder,
}

impl Tape {
    pub(super) fn start(
        proxy: Arc<Proxy>,
        protocol: Protocol,
        url: String,
        request_headers: HeaderMap,
        request_body: Bytes,
    ) -> Self {
        let (started, reply, first_token) = (Instant::now(), None, None);
        let skipped = *lock(&proxy.skipped);
        Self {
            skipped,
            proxy,
            protocol,
            url,
            request_headers,
            request_body,
            started,
            reply,
            first_token,
            is_done: false,
        }
    }

    /// The provider never saw the request.
    pub(super) fn discard(&mut self) {
        self.is_done = true;
    }

    pub(super) fn begin_reply(&mut self, response: &reqwest::Response) {
        let status = response.status().as_u16();
        let encoding = response.headers().get(CONTENT_ENCODING).and_then(|value| value.to_str().ok());
        let route = Route::of_recorded(&self.url).unwrap_or(self.protocol.into());
        self.reply = Some(Reply {
            charges: Charges::of_headers(|name| response.headers().get(name)?.to_str().ok()),
            status,
            encoding: encoding.unwrap_or_default().to_owned(),
            length: response.content_length(),
            body: Vec::new(),
            decoder: StreamDecoder::of_route(&route, status),
        });
    }

    /// A message of a WebSocket, of which the first stands for the head of the reply.
    pub(super) fn add_message(&mut self, status: u16, message: &[u8]) {
        if self.reply.is_none() {
            let (encoding, charges, body) = Default::default();
            let decoder = StreamDecoder::new(self.protocol, status);
            self.reply = Some(Reply { status, encoding, charges, length: None, body, decoder });
        }
        self.add(message);
    }

    pub(super) fn add(&mut self, piece: &[u8]) {
        let Some(reply) = self.reply.as_mut().filter(|_| !self.is_done) else { return };
        let arrived = Instant::now();
        reply.body.extend_from_slice(piece);
        reply.decoder.feed(piece);
        if reply.decoder.has_first_token() {
            self.first_token.get_or_insert(arrived);
        }
        let is_whole = reply.decoder.has_ended() || reply.length == Some(reply.body.len() as u64);
        if is_whole || reply.body.len() > MAX_BODY_BYTES {
            self.write(None);
        }
    }

    /// Writes the call with the reply, usage and times of `trip`, which the client gets as `body`.
    pub(super) fn reuse(&mut self, trip: &Trip, body: &[u8]) {
        let (encoding, charges, decoder) =
            (String::new(), Charges::default(), StreamDecoder::new(self.protocol, 200));
        self.reply =
            Some(Reply { status: 200, encoding, charges, length: None, body: body.to_vec(), decoder });
        self.write(Some(trip));
    }

    fn write(&mut self, reused: Option<&Trip>) {
        if std::mem::replace(&mut self.is_done, true) {
            return;
        }
        let between = |from: Instant, to: Instant| (to - from).as_micros() as f64 / 1000.0;
        let headers = self.request_headers.iter();
        let headers =
            headers.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
        let exchange = Exchange {
            request_headers: &headers.collect::<Vec<_>>(),
            method: "POST",
            url: &self.url,
            request_body: &self.request_body,
            status: self.reply.as_ref().map_or(0, |reply| reply.status),
            response_body: self.reply.as_ref().map_or(&[], |reply| &reply.body),
            content_encoding: self.reply.as_ref().map_or("", |reply| &reply.encoding),
            charges: self.reply.as_ref().map(|reply| &reply.charges),
            clock: Clock {
                started_ms: Some(
                    self.proxy.began_ms + between(self.proxy.began, self.started + self.skipped),
                ),
                first_token_ms: self.first_token.map(|time| between(self.started, time)),
                total_ms: Some(between(self.started, Instant::now())),
            },
        };
        let written = block_in_place(|| lock(&self.proxy.journal).append_as(exchange, reused));
        let warnings = written.unwrap_or_else(|error| {
            lock(&self.proxy.tally).lost += 1;
            vec![format!("a trip is lost, as it could not be written: {error}")]
        });
        warnings.iter().for_each(|warning| (self.proxy.warn)(warning));
    }
}

impl Drop for Tape {
    fn drop(&mut self) {
        self.write(None);
    }
}
