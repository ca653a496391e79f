//! One neutral form of LLM requests and replies, with a codec for each provider protocol
