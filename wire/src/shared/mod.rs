//! What the protocols' codecs have in common.

pub(crate) mod draft;
pub(crate) mod frames;
pub(crate) mod framing;
pub(crate) mod history;
pub(crate) mod node;
pub(crate) mod openai_decode;
pub(crate) mod openai_encode;
pub(crate) mod outgoing;
pub(crate) mod pairing;
mod parse;
pub(crate) mod raw;
pub(crate) mod values;
