//! Bytes to and from the neutral form.
#![allow(unused_variables)]

use crate::{Protocol, Reply, Request, Usage};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);

/// A URL path that asks for a generation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub protocol: Protocol,
    /// Set where the path, not the body, names the model.
    pub model: Option<String>,
    /// Set where the path, not the body, asks for a stream.
    pub stream: bool,
}

impl Route {
    /// Reads a URL, or a path with its query. `None` for all that is not a generation.
    pub fn of(url: &str) -> Option<Self> {
        todo!()
    }

    pub fn decode_request(&self, body: &[u8]) -> Result<Request, DecodeError> {
        todo!()
    }
}

impl Protocol {
    /// The path (from the origin, with its query) and body that send `request`.
    pub fn encode_request(self, request: &Request) -> (String, Vec<u8>) {
        todo!()
    }

    /// Reads a whole response body: plain, streamed or an error.
    pub fn decode_response(self, status: u16, body: &[u8]) -> Result<(Reply, Option<Usage>), DecodeError> {
        todo!()
    }
}
