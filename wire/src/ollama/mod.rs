//! Ollama's own `/api/chat` and `/api/generate`.

pub(crate) mod decode;
pub(crate) mod reply;
pub(crate) mod request;
