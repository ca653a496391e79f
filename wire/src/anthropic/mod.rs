//! Anthropic Messages.

pub(crate) mod decode;
