//! What the protocols' codecs have in common.

pub(crate) mod draft;
pub(crate) mod framing;
pub(crate) mod history;
pub(crate) mod node;
pub(crate) mod openai;
pub(crate) mod values;
