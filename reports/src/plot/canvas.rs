//! Collects shapes from the top down, then has plotters paint them once the height is known.

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::Colour;
use super::text::{FAMILY, Font};
use crate::{RenderError, format};

const MARGIN: f64 = 8.0;
/// plotters divides a font's size by this when it writes SVG.
const FONT_SCALE: f64 = 1.24;

pub(super) type Point = (f64, f64);

pub(super) enum Shape {
    Rect(Point, Point, Colour),
    Line(Vec<Point>, Colour, u32),
    Dashes(Point, Point, Colour),
    /// Translucent.
    Area(Vec<Point>, Colour),
    Dot(Point, u32, Colour),
    /// The point is on the text's middle line.
    Text(Point, String, Font, HPos),
}

pub(super) struct Canvas {
    width: u32,
    /// Everything above this is taken.
    pub(super) y: f64,
    shapes: Vec<Shape>,
}

impl Canvas {
    pub(super) fn new(width: u32) -> Self {
        Self { width, y: MARGIN, shapes: Vec::new() }
    }

    pub(super) fn left(&self) -> f64 {
        MARGIN
    }

    pub(super) fn right(&self) -> f64 {
        f64::from(self.width) - MARGIN
    }

    pub(super) fn room(&self) -> f64 {
        self.right() - self.left()
    }

    pub(super) fn advance(&mut self, pixels: f64) {
        self.y += pixels;
    }

    pub(super) fn add(&mut self, shape: Shape) {
        self.shapes.push(shape);
    }

    pub(super) fn text(&mut self, at: Point, text: &str, font: Font, anchor: HPos) {
        if !text.is_empty() {
            self.add(Shape::Text(at, format::visible(text), font, anchor));
        }
    }

    /// The middle of a text that is centred as near to `x` as the margins allow.
    pub(super) fn keep_inside(&self, x: f64, width: f64) -> f64 {
        x.max(self.left() + width / 2.0).min(self.right() - width / 2.0)
    }

    pub(super) fn paragraph(&mut self, text: &str, font: Font) {
        self.indented(0.0, text, font);
    }

    pub(super) fn indented(&mut self, indent: f64, text: &str, font: Font) {
        let room = self.room() - indent;
        for line in format::wrap(text, |line| font.width(line) <= room) {
            self.text((self.left() + indent, self.y + font.line_height() / 2.0), &line, font, HPos::Left);
            self.advance(font.line_height());
        }
    }

    pub(super) fn into_svg(self) -> Result<String, RenderError> {
        let mut svg = String::new();
        let size = (self.width, (self.y + MARGIN) as u32);
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        area.fill(&WHITE)
            .and_then(|()| self.shapes.into_iter().try_for_each(|shape| paint(&area, shape)))
            .and_then(|()| area.present())
            .map_err(RenderError::new)?;
        drop(area);
        Ok(svg)
    }
}

fn paint(
    area: &DrawingArea<SVGBackend<'_>, Shift>,
    shape: Shape,
) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
    let pixel = |(x, y): Point| (x.round() as i32, y.round() as i32);
    let pixels = |points: Vec<Point>| points.into_iter().map(pixel).collect::<Vec<_>>();
    let rgb = |Colour(red, green, blue)| RGBColor(red, green, blue);
    match shape {
        Shape::Rect(from, to, colour) => {
            area.draw(&Rectangle::new([from, to].map(pixel), rgb(colour).filled()))
        }
        Shape::Line(points, colour, width) => {
            area.draw(&PathElement::new(pixels(points), rgb(colour).stroke_width(width)))
        }
        Shape::Dashes(from, to, colour) => {
            area.draw(&DashedPathElement::new([from, to].map(pixel), 5, 4, rgb(colour)))
        }
        Shape::Area(points, colour) => area.draw(&Polygon::new(pixels(points), rgb(colour).mix(0.18))),
        Shape::Dot(at, radius, colour) => area.draw(&Circle::new(pixel(at), radius, rgb(colour).filled())),
        Shape::Text(at, text, font, anchor) => {
            let weight = if font.bold { FontStyle::Bold } else { FontStyle::Normal };
            let style = (FAMILY, font.pixels * FONT_SCALE, weight).into_font().color(&rgb(font.colour));
            area.draw(&Text::new(text, pixel(at), style.pos(Pos::new(anchor, VPos::Center))))
        }
    }
}
