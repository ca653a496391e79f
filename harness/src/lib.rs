//! Load and cost benchmarks for tool-calling LLM agents, offline and with no API key

mod code_mode;
mod memory;
