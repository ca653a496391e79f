//! Gathers a stream's events into frames.

use super::raw::{Emit, Raw, object};
use crate::{Frame, Part, Phase};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    ServerSentEvents,
    Lines,
    Array,
}

/// Events that only give a stream structure travel in the frame of the next content.
pub(crate) struct Frames {
    syntax: Syntax,
    frames: Vec<Frame>,
    pending: Vec<u8>,
    events: usize,
}

impl Frames {
    pub(crate) fn new(syntax: Syntax) -> Self {
        Self { syntax, frames: Vec::new(), pending: Vec::new(), events: 0 }
    }

    pub(crate) fn event_count(&self) -> usize {
        self.events
    }

    pub(crate) fn event(&mut self, data: &Raw) {
        let (before, after) = match self.syntax {
            Syntax::ServerSentEvents => ("data: ", "\n\n"),
            Syntax::Lines => ("", "\n"),
            Syntax::Array => (if self.events == 0 { "[" } else { ",\r\n" }, ""),
        };
        self.write(before);
        data.emit(&mut self.pending);
        self.write(after);
        self.events += 1;
    }

    /// An event that gives its type both as its name and in its data.
    pub(crate) fn named(&mut self, kind: &str, members: Raw) {
        ["event: ", kind, "\n"].into_iter().for_each(|text| self.write(text));
        self.event(&object! { "type": kind }.and(members));
    }

    pub(crate) fn write(&mut self, text: &str) {
        self.pending.extend_from_slice(text.as_bytes());
    }

    pub(crate) fn end_frame(&mut self, phase: Phase) {
        if !self.pending.is_empty() {
            // Copied, so that the frames of thousands of open streams hold no spare room.
            self.frames.push(Frame { phase, bytes: self.pending.clone() });
            self.pending.clear();
        }
    }

    pub(crate) fn into_frames(mut self) -> Vec<Frame> {
        self.end_frame(Phase::Closing);
        self.frames
    }
}

/// Cuts a reply's texts into pieces of even size.
#[derive(Clone, Copy)]
pub(crate) struct Cutter {
    pieces: usize,
    total_bytes: usize,
}

impl Cutter {
    pub(crate) fn new(parts: &[Part], pieces: usize) -> Self {
        let length = |part: &Part| match part {
            Part::Text(text) => text.len(),
            Part::Reasoning(reasoning) => reasoning.text.len(),
            Part::Call(call) => call.arguments.len(),
            _ => 0,
        };
        Self { pieces, total_bytes: parts.iter().map(length).sum() }
    }

    /// The pieces of one text: its share of them, but at least one unless it is empty.
    pub(crate) fn cut(self, mut text: &str) -> impl Iterator<Item = &str> {
        let share = self.pieces.saturating_mul(text.len()).saturating_add(self.total_bytes / 2);
        let mut left = (share / self.total_bytes.max(1)).max(1);
        std::iter::from_fn(move || {
            let end = text.ceil_char_boundary((text.len() / left.max(1)).max(1));
            let piece;
            (piece, text) = text.split_at(end);
            left = left.saturating_sub(1);
            (!piece.is_empty()).then_some(piece)
        })
    }
}
