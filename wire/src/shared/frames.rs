//! Gathers a stream's events into frames.

use std::mem::take;

use super::raw::{Emit, Raw, object};
use crate::stream::{NUMBER, PIECE, Run};
use crate::{Part, Stream};

const USUAL_EVENT_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    ServerSentEvents,
    Lines,
    Array,
}

/// Events that only give a stream structure travel in the frame of the next content.
pub(crate) struct Frames {
    syntax: Syntax,
    stream: Stream,
    pending: Vec<u8>,
    events: usize,
    /// What is being written is the pattern of a run.
    in_pattern: bool,
}

impl Frames {
    pub(crate) fn new(syntax: Syntax) -> Self {
        Self { syntax, stream: Stream::default(), pending: Vec::new(), events: 0, in_pattern: false }
    }

    /// The number of the next event, from 0.
    pub(crate) fn event_number(&self) -> Raw {
        if self.in_pattern { Raw::hole(NUMBER) } else { Raw::of(&self.events) }
    }

    pub(crate) fn event(&mut self, data: &Raw) {
        let (before, after) = match self.syntax {
            Syntax::ServerSentEvents => ("data: ", "\n\n"),
            Syntax::Lines => ("", "\n"),
            Syntax::Array => (if self.events == 0 { "[" } else { ",\r\n" }, ""),
        };
        self.pending.reserve(USUAL_EVENT_BYTES);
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

    pub(crate) fn end_frame(&mut self) {
        if !self.pending.is_empty() {
            self.stream.runs.push_back(Run::single(take(&mut self.pending)));
        }
    }

    /// A frame for each piece. `event` writes the one event that holds a piece.
    pub(crate) fn each_piece(&mut self, pieces: impl Iterator<Item: Emit>, event: impl Fn(&mut Self, &Raw)) {
        let mut pieces = pieces.peekable();
        // The first frame also holds what is pending.
        let Some(first) = pieces.next() else { return };
        event(self, &Raw::of(&first));
        self.end_frame();
        if pieces.peek().is_some() {
            let mut pattern = Self { events: self.events, in_pattern: true, ..Self::new(self.syntax) };
            event(&mut pattern, &Raw::hole(PIECE));
            let run = Run::new(pattern.pending, pieces, self.events);
            self.events += run.frames_left();
            self.stream.runs.push_back(run);
        }
    }

    pub(crate) fn into_stream(self) -> Stream {
        Stream { closing: self.pending, ..self.stream }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_the_frames_that_its_pieces_give_one_by_one() {
        let pieces = ["plain", "\0\u{1}", "\"\\\n", "读", ""].repeat(3);
        let event = |frames: &mut Frames, piece: &Raw| {
            let number = frames.event_number();
            frames.named("delta", object! { "id": "\0\u{1}", "number": number, "piece": piece });
        };
        for syntax in [Syntax::ServerSentEvents, Syntax::Lines, Syntax::Array] {
            for (count, step) in (0..=pieces.len()).flat_map(|count| (1..5).map(move |step| (count, step))) {
                let (mut run, mut plain) = (Frames::new(syntax), Frames::new(syntax));
                for _ in 0..2 {
                    run.each_piece(pieces[..count].iter(), event);
                    for piece in &pieces[..count] {
                        event(&mut plain, &Raw::of(piece));
                        plain.end_frame();
                    }
                    [&mut run, &mut plain].into_iter().for_each(|frames| event(frames, &object! {}));
                }
                let (mut run, mut plain) = (run.into_stream(), plain.into_stream());
                assert_eq!(run.frames_left(), 2 * count);
                while plain.frames_left() > 0 {
                    assert_eq!(run.take_frames(step), plain.take_frames(step));
                }
                assert_eq!(run.into_bytes(), plain.into_bytes());
            }
        }
    }
}
