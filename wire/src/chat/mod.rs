//! OpenAI Chat Completions, and the hosts that imitate it.

pub(crate) mod decode;
pub(crate) mod reply;
pub(crate) mod request;
pub(crate) mod rules;
