//! The reply to every request when there is no trace.

use toolfare_wire::{Finish, Part, Reply, Request};

use crate::ConfigError;

const DEFAULT_TOKENS: u64 = 100;
const MAX_TOKENS: u64 = 1_000_000;
/// Each is one token in the common vocabularies.
const WORDS: [&str; 8] = ["this", "text", "stands", "in", "for", "a", "real", "reply"];

#[derive(Clone)]
pub(crate) struct Generated {
    pub tokens: u64,
    whole: Reply,
}

impl Generated {
    pub(crate) fn new(tokens: Option<u64>) -> Result<Self, ConfigError> {
        let tokens = tokens.unwrap_or(DEFAULT_TOKENS);
        if !(1..=MAX_TOKENS).contains(&tokens) {
            return Err(ConfigError(format!("provider.reply_tokens must be from 1 to {MAX_TOKENS}")));
        }
        Ok(Self { tokens, whole: text(tokens) })
    }

    /// The reply, cut to the request's limit, and its length in tokens.
    pub(crate) fn reply(&self, request: &Request) -> (Reply, u64) {
        match request.settings.max_output_tokens {
            Some(limit) if limit < self.tokens => (Reply { finish: Finish::Length, ..text(limit) }, limit),
            _ => (self.whole.clone(), self.tokens),
        }
    }
}

fn text(tokens: u64) -> Reply {
    let words: Vec<&str> = WORDS.into_iter().cycle().take(tokens as usize).collect();
    Reply::of([Part::Text(words.join(" ").into())])
}
