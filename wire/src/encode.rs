//! The neutral form to bytes.

use crate::{Protocol, Request};

impl Protocol {
    /// The path (from the origin, with its query) and body that send `request`.
    pub fn encode_request(self, _request: &Request) -> (String, Vec<u8>) {
        todo!()
    }
}
