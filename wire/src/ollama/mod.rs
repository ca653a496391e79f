//! Ollama's own `/api/chat` and `/api/generate`.

pub(crate) mod decode;
