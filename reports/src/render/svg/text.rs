//! How much room text takes. An SVG is drawn with the reader's fonts, so widths are upper estimates.

use unicode_width::UnicodeWidthChar;

use crate::document::plot::Colour;
use crate::format;

/// These three share their metrics, and every desktop has one of them.
pub(super) const FAMILY: &str = "Arial,Helvetica,Liberation Sans,sans-serif";

#[derive(Clone, Copy)]
pub(super) struct Font {
    pub(super) pixels: f64,
    pub(super) bold: bool,
    pub(super) colour: Colour,
}

impl Font {
    pub(super) const TITLE: Self = Self { pixels: 14.0, bold: true, colour: Colour::INK };
    pub(super) const LABEL: Self = Self { pixels: 12.0, bold: false, colour: Colour::INK };
    pub(super) const NOTE: Self = Self { pixels: 12.0, bold: false, colour: Colour::SLATE };

    pub(super) fn line_height(self) -> f64 {
        self.pixels + 5.0
    }

    pub(super) fn width(self, text: &str) -> f64 {
        format::visible(text).chars().map(ems).sum::<f64>() * self.pixels * if self.bold { 1.1 } else { 1.0 }
    }

    pub(super) fn widest(self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> f64 {
        texts.into_iter().map(|text| self.width(text.as_ref())).fold(0.0, f64::max)
    }

    pub(super) fn fit(self, text: &str, room: f64) -> String {
        format::abridge(text, room, |text| self.width(text))
    }
}

fn ems(character: char) -> f64 {
    match character {
        ' ' | 'f' | 'i' | 'j' | 'l' | 't' | 'I' | '.' | ',' | ':' | ';' | '!' | '/' | '\'' | '|' => 0.29,
        'r' | '-' | '(' | ')' | '[' | ']' => 0.34,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 0.95,
        'A'..='Z' | '&' => 0.74,
        _ if character.is_ascii() => 0.57,
        _ => match character.width() {
            Some(0) => 0.0,
            Some(2) => 1.25,
            _ if character.is_lowercase() => 0.75,
            _ => 1.0,
        },
    }
}
