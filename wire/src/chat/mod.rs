//! OpenAI Chat Completions, and the hosts that imitate it.

pub(crate) mod decode;
