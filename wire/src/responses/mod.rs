//! OpenAI Responses.

pub(crate) mod decode;
