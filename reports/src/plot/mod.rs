//! Charts as SVG, laid out so that labels neither overlap nor leave the picture.
//!
//! A [`Plot`] is data: [`Bars`] (plain, stacked or a timeline), [`Lines`] or a [`HeatMap`], with a title. It
//! can be drawn at any width, and carries its own legend.

pub(crate) mod axis;
pub(crate) mod bars;
pub(crate) mod canvas;
pub(crate) mod heat;
pub(crate) mod legend;
pub(crate) mod lines;
pub(crate) mod text;

pub use axis::{Axis, Quantity};
pub use bars::{Bar, Bars, Span};
pub use heat::HeatMap;
pub use lines::{Line, Lines, Mark};

use crate::RenderError;
use canvas::Canvas;
use text::Font;

#[derive(Clone, Debug)]
pub struct Plot {
    pub title: String,
    /// A line under the title, for the figures' basis.
    pub note: String,
    pub chart: Chart,
}

#[derive(Clone, Debug)]
pub enum Chart {
    Bars(Bars),
    Lines(Lines),
    HeatMap(HeatMap),
}

impl Plot {
    pub fn new(title: impl Into<String>, note: impl Into<String>, chart: Chart) -> Self {
        Self { title: title.into(), note: note.into(), chart }
    }

    /// A standalone picture `width` pixels wide (300 or more), as tall as it needs to be.
    pub fn svg(&self, width: u32) -> Result<String, RenderError> {
        let mut canvas = Canvas::new(width);
        canvas.paragraph(&self.title, Font::TITLE);
        canvas.paragraph(&self.note, Font::NOTE);
        canvas.advance(8.0);
        match &self.chart {
            Chart::Bars(bars) => bars.draw(&mut canvas),
            Chart::Lines(lines) => lines.draw(&mut canvas),
            Chart::HeatMap(map) => map.draw(&mut canvas),
        }
        canvas.into_svg()
    }
}

/// The named colours are Okabe and Ito's, which colour-blind readers can tell apart, with a brown and greys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Colour(u8, u8, u8);

impl Colour {
    pub const BLUE: Self = Self(0x00, 0x72, 0xb2);
    pub const ORANGE: Self = Self(0xe6, 0x9f, 0x00);
    pub const GREEN: Self = Self(0x00, 0x9e, 0x73);
    pub(crate) const RED: Self = Self(0xd5, 0x5e, 0x00);
    pub(crate) const SKY: Self = Self(0x56, 0xb4, 0xe9);
    pub(crate) const PINK: Self = Self(0xcc, 0x79, 0xa7);
    pub(crate) const YELLOW: Self = Self(0xf0, 0xe4, 0x42);
    pub(crate) const BROWN: Self = Self(0x6b, 0x3a, 0x0a);
    pub(crate) const GREY: Self = Self(0xb8, 0xbe, 0xc6);
    pub(crate) const SLATE: Self = Self(0x59, 0x63, 0x6e);
    pub(crate) const INK: Self = Self(0x1f, 0x23, 0x28);
    const GRID: Self = Self(0xe4, 0xe7, 0xeb);
    const WHITE: Self = Self(0xff, 0xff, 0xff);

    /// The colour of a chart's `index`th series. They repeat after eight.
    pub fn nth(index: usize) -> Self {
        [Self::BLUE, Self::ORANGE, Self::GREEN, Self::PINK, Self::SKY, Self::RED, Self::INK, Self::GREY]
            [index % 8]
    }
}
