//! A response, and when each part of its body is due.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use http::StatusCode;
use toolfare_wire::{ApiError, Envelope, Frame, Phase, Protocol, Request, Route};

use crate::{Answer, Fault};

/// A stream has a frame for each token, up to this many.
const MAX_FRAMES: u64 = 4096;

pub(crate) struct Response {
    pub status: StatusCode,
    pub content_type: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
    /// The body's length is not announced.
    pub streamed: bool,
    /// Where each frame of content ends in `body`. Empty if the body is sent at once.
    pub frame_ends: Vec<usize>,
    /// When the head and the first frame are due, since the request arrived.
    pub first_at: Duration,
    /// When the last frame is due. The others are evenly spaced between.
    pub last_at: Duration,
    /// The connection is dropped after this many bytes of the body.
    pub cut_at: Option<usize>,
}

impl Response {
    pub(super) fn json(body: Vec<u8>) -> Self {
        Self {
            status: StatusCode::OK,
            content_type: "application/json",
            headers: Vec::new(),
            body: body.into(),
            streamed: false,
            frame_ends: Vec::new(),
            first_at: Duration::ZERO,
            last_at: Duration::ZERO,
            cut_at: None,
        }
    }

    pub(super) fn error(protocol: Protocol, error: &ApiError) -> Self {
        // A recording may lack the status, as when the connection failed.
        let status = StatusCode::from_u16(error.status).ok().filter(|status| !status.is_informational());
        let status = status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Self { status, ..Self::json(protocol.encode_error(error)) }
    }

    pub(super) fn of(route: &Route, request: &Request, answer: &Answer, paced: bool) -> Self {
        let Answer { reply, bill, pace, fault, .. } = answer;
        let created = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
        let envelope = Envelope { request, reply, usage: Some(bill.usage), created };
        let mut response = match &reply.error {
            Some(error) if error.status != 200 => Self::error(route.protocol, error),
            _ if request.stream => {
                let visible = bill.usage.output.saturating_sub(bill.usage.reasoning);
                Self::stream(route, &route.encode_stream(&envelope, visible.clamp(1, MAX_FRAMES) as usize))
            }
            _ => Self::json(route.encode_reply(&envelope)),
        };
        if paced {
            response.first_at = if response.streamed { pace.first_token } else { pace.done };
            response.last_at = pace.done.max(response.first_at);
        }
        if *fault == Some(Fault::Cut) {
            // A stream already stops short.
            let length = response.body.len();
            response.cut_at = Some(if response.streamed { length } else { length / 2 });
        }
        response
    }

    /// What opens a stream goes out with its first token, and what closes it at the very end.
    fn stream(route: &Route, frames: &[Frame]) -> Self {
        let mut body = Vec::with_capacity(frames.iter().map(|frame| frame.bytes.len()).sum());
        let mut frame_ends = Vec::with_capacity(frames.len());
        for frame in frames {
            body.extend_from_slice(&frame.bytes);
            if frame.phase == Phase::Content {
                frame_ends.push(body.len());
            }
        }
        Self { content_type: route.stream_content_type(), streamed: true, frame_ends, ..Self::json(body) }
    }

    pub(super) fn with_headers(mut self, headers: Vec<(&'static str, String)>) -> Self {
        self.headers.extend(headers);
        self
    }
}
