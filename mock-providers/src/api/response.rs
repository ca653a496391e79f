//! A response, and when each part of its body is due.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::StatusCode;
use toolfare_wire::{ApiError, Envelope, Protocol, Request, Route, Stream};

use super::{Expected, Unfinished};
use crate::{Answer, Fault};

/// A stream has a frame for each token, up to this many.
const MAX_FRAMES: u64 = 4096;

pub(crate) struct Response {
    pub status: StatusCode,
    pub content_type: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: Payload,
    /// When the head and the first frame are due, since the request arrived.
    pub first_at: Duration,
    /// When the last frame is due. The others are evenly spaced between.
    pub last_at: Duration,
    /// The connection is dropped after the body, which stops short.
    pub is_cut: bool,
    /// A batching server has taken the request in, and this only stands in for the response.
    pub unfinished: Option<Box<Unfinished>>,
    /// For a stream from such a server, whose `last_at` moves.
    pub expected: Option<Expected>,
}

pub(crate) enum Payload {
    /// Sent at once, under the length that it has uncut.
    Plain {
        bytes: Vec<u8>,
        announced: usize,
    },
    Streamed(Stream),
}

impl Payload {
    pub(crate) fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Plain { bytes, .. } => bytes,
            Self::Streamed(stream) => stream.into_bytes(),
        }
    }
}

impl Response {
    pub(super) fn json(body: Vec<u8>) -> Self {
        Self {
            status: StatusCode::OK,
            content_type: "application/json",
            headers: Vec::new(),
            body: Payload::Plain { announced: body.len(), bytes: body },
            first_at: Duration::ZERO,
            last_at: Duration::ZERO,
            is_cut: false,
            unfinished: None,
            expected: None,
        }
    }

    pub(super) fn error(protocol: Protocol, error: &ApiError) -> Self {
        // A recording may lack the status, as when the connection failed.
        let status = StatusCode::from_u16(protocol.error_status(error))
            .ok()
            .filter(|status| !status.is_informational());
        let status = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Self { status, headers: protocol.error_headers(error), ..Self::json(protocol.encode_error(error)) }
    }

    pub(super) fn of(route: &Route, request: &Request, answer: &Answer, paced: bool) -> Self {
        let Answer { reply, bill, pace, fault, .. } = answer;
        let envelope = Envelope { request, reply, usage: Some(bill.usage), created: unix_seconds() };
        let mut response = match &reply.error {
            Some(error) if error.status != 200 => Self::error(route.served_by(), error),
            _ if request.stream => {
                let visible = bill.usage.output.saturating_sub(bill.usage.reasoning);
                let body =
                    Payload::Streamed(route.encode_stream(&envelope, visible.clamp(1, MAX_FRAMES) as usize));
                Self { content_type: route.stream_content_type(), body, ..Self::json(Vec::new()) }
            }
            _ => Self::json(route.encode_reply(&envelope)).with_headers(route.usage_headers(bill.usage)),
        };
        if paced {
            let is_streamed = matches!(response.body, Payload::Streamed(_));
            response.first_at = if is_streamed { pace.first_token } else { pace.done };
            response.last_at = pace.done.max(response.first_at);
        }
        response.is_cut = *fault == Some(Fault::Cut);
        // A stream already stops short.
        if let (true, Payload::Plain { bytes, .. }) = (response.is_cut, &mut response.body) {
            bytes.truncate(bytes.len() / 2);
        }
        response
    }

    pub(super) fn with_headers(mut self, headers: Vec<(&'static str, String)>) -> Self {
        self.headers.extend(headers);
        self
    }
}

pub(super) fn unix_seconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
