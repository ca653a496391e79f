//! The key under a chart.

use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, Shape};
use super::text::Font;
use crate::document::plot::Colour;

pub(super) const SWATCH_ROOM: f64 = 20.0;
const GAP: f64 = 14.0;

#[derive(Clone, Copy)]
pub(super) enum Swatch {
    Fill(Colour),
    Stroke(Colour),
    Dashes(Colour),
    Tick,
}

/// Entries flow from left to right, onto as many lines as they need.
pub(super) fn draw<'a>(canvas: &mut Canvas, entries: impl IntoIterator<Item = (Swatch, &'a str)>) {
    let (font, mut x) = (Font::LABEL, f64::INFINITY);
    for (swatch, name) in entries {
        let name = font.fit(name, canvas.room() - SWATCH_ROOM);
        let width = SWATCH_ROOM + font.width(&name);
        if x + width > canvas.right() {
            x = canvas.left();
            canvas.advance(font.line_height() + 2.0);
        }
        let y = canvas.y - font.line_height() / 2.0;
        canvas.add(match swatch {
            Swatch::Fill(colour) => Shape::Rect((x + 2.0, y - 6.0), (x + 14.0, y + 6.0), colour),
            Swatch::Stroke(colour) => Shape::Line(vec![(x, y), (x + 15.0, y)], colour, 3),
            Swatch::Dashes(colour) => Shape::Dashes((x, y), (x + 15.0, y), colour),
            Swatch::Tick => Shape::Line(vec![(x + 8.0, y - 7.0), (x + 8.0, y + 7.0)], Colour::INK, 2),
        });
        canvas.text((x + SWATCH_ROOM, y), &name, font, HPos::Left);
        x += width + GAP;
    }
}
