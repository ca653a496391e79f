//! A prompt as the cache sees it: a chain of prefixes, each with a digest and a length.

use std::mem::discriminant;

use toolfare_wire::{MarkAt, Part, Request, Role, Text};

use super::rules::{CacheRules, Write};
use crate::digest::digest;
use crate::tokens::Estimate;

/// About 128 tokens, the step in which OpenAI matches a prefix.
const PIECE_BYTES: usize = 512;

/// The end of a block.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stop {
    /// Of all that the prefix depends on.
    pub digest: u64,
    pub tokens: u64,
    /// Counts blocks, with a run of tool calls or of results as one.
    pub position: usize,
    /// Within tools and system text, which copies of a conversation have in common.
    pub shared: bool,
}

#[derive(Default)]
pub(super) struct Layout {
    /// One for each tool, system block and part of the history.
    pub stops: Vec<Stop>,
    /// Places inside the system text, for caches that match token by token.
    pub within_system: Vec<Stop>,
    pub system_end: Option<Stop>,
    /// The ends of user messages and of runs of tool results.
    pub turn_ends: Vec<Stop>,
    /// The last stop that may carry a mark.
    last_markable: Option<Stop>,
    /// Where the chain has got to, in estimated tokens.
    at: Stop,
    /// Billed tokens for each estimated one.
    scale: f64,
}

impl Layout {
    /// `input` is the billed size of the request, over which the estimate is stretched.
    pub(super) fn of(
        rules: CacheRules,
        model: &Text,
        request: &Request,
        sizes: &Estimate,
        input: u64,
    ) -> Self {
        let settings = &request.settings;
        let mut layout = Self { scale: input as f64 / sizes.total().max(1) as f64, ..Self::default() };
        layout.stops.reserve(sizes.tools.len() + sizes.system.len() + sizes.history.len());
        layout.at.shared = true;
        layout.absorb(digest((model, &settings.cache_key)), sizes.preamble);
        if !matches!(rules, CacheRules::Marks { .. }) {
            let parallel = settings.parallel_tool_calls.unwrap_or(true);
            layout.absorb(digest((parallel, &settings.reasoning, &settings.output_schema)), 0);
        }
        for (tool, &tokens) in request.tools.iter().zip(&sizes.tools) {
            if !tool.deferred {
                layout.absorb(digest(tool), 0);
            }
            layout.at.tokens += tokens;
            layout.stop(true);
        }
        layout.absorb(digest(&settings.output_schema), sizes.output_schema);
        for (text, &tokens) in request.system.iter().zip(&sizes.system) {
            if matches!(rules, CacheRules::AnyPrefix { .. }) {
                layout.cut_into_pieces(text, tokens);
            }
            layout.absorb(text.digest(), tokens);
            layout.system_end = Some(layout.stop(true));
        }
        layout.last_markable = layout.stops.last().copied();
        layout.at.shared = false;
        if matches!(rules, CacheRules::Marks { .. }) {
            let media = request.history().any(|part| matches!(part, Part::Media(_)));
            layout.absorb(digest((&settings.tool_choice, &settings.reasoning, media)), 0);
        }
        layout.add_history(request, &sizes.history);
        layout
    }

    fn add_history(&mut self, request: &Request, sizes: &[u64]) {
        let mut sizes = sizes.iter().copied();
        for message in &request.messages {
            self.absorb(digest((message.role, &message.name)), 0);
            let mut previous = None;
            for (part, tokens) in message.parts.iter().zip(&mut sizes) {
                // Thinking that costs nothing is thinking that the provider dropped from the prompt.
                let thinking = matches!(part, Part::Reasoning(_));
                if !thinking || tokens > 0 {
                    self.absorb(digest(part), tokens);
                }
                let in_run =
                    matches!(part, Part::Call(_) | Part::Result(_)) && previous == Some(discriminant(part));
                let stop = self.stop(!in_run);
                if !thinking && !part.as_text().is_some_and(Text::is_empty) {
                    self.last_markable = Some(stop);
                }
                previous = Some(discriminant(part));
            }
            if matches!(message.role, Role::User | Role::Tool) {
                self.turn_ends.extend(self.stops.last());
            }
        }
    }

    fn cut_into_pieces(&mut self, text: &str, tokens: u64) {
        let mut at = self.at;
        for (index, piece) in text.as_bytes().chunks_exact(PIECE_BYTES).enumerate() {
            at.digest = digest((at.digest, piece));
            at.tokens = self.at.tokens + tokens * ((index + 1) * PIECE_BYTES) as u64 / text.len() as u64;
            self.within_system.push(self.billed(at));
        }
    }

    fn absorb(&mut self, block: u64, tokens: u64) {
        self.at.digest = digest((self.at.digest, block));
        self.at.tokens += tokens;
    }

    fn stop(&mut self, new_position: bool) -> Stop {
        self.at.position += usize::from(new_position);
        let stop = self.billed(self.at);
        self.stops.push(stop);
        stop
    }

    fn billed(&self, estimated: Stop) -> Stop {
        Stop { tokens: (estimated.tokens as f64 * self.scale).round() as u64, ..estimated }
    }

    /// The request's marks, in the order of the prompt. One that points at no block is left out.
    pub(super) fn marked(&self, request: &Request, default_ttl: u32) -> Vec<Write> {
        let (tools, rest) = self.stops.split_at(request.tools.len().min(self.stops.len()));
        let (system, history) = rest.split_at(request.system.len().min(rest.len()));
        let marks = request.cache_marks.iter().filter_map(|mark| {
            let stop = match mark.at {
                MarkAt::Tool(index) => tools.get(index),
                MarkAt::System(index) => system.get(index),
                MarkAt::FromEnd(index) => history.iter().nth_back(index),
                MarkAt::Automatic => self.last_markable.as_ref(),
            };
            let ttl_seconds = mark.ttl_seconds.unwrap_or(default_ttl);
            Some(Write { stop: *stop?, ttl_seconds, long: ttl_seconds > default_ttl })
        });
        let mut marks: Vec<Write> = marks.collect();
        marks.sort_by_key(|write| write.stop.tokens);
        marks
    }
}
