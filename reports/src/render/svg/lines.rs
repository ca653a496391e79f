//! Curves, with bands around them and marked points.

use plotters::style::text_anchor::HPos;

use super::axis::Scale;
use super::canvas::{Canvas, Point, SWATCH_ROOM, Shape, Swatch};
use super::text::Font;
use crate::document::plot::{Axis, Colour, Line, Lines, Mark, Quantity};

/// A curve with more points than this is drawn without dots.
const DOTTED_POINTS: usize = 24;
const BADGE_RADIUS: u32 = 8;
const BADGE_PITCH: f64 = 19.0;

impl Line {
    fn band_outline(&self) -> impl Iterator<Item = Point> {
        let lows = self.band.iter().map(|&(x, low, _)| (x, low));
        lows.chain(self.band.iter().rev().map(|&(x, _, high)| (x, high)))
    }
}

pub(super) struct Frame<'a> {
    x: Scale<'a>,
    y: Scale<'a>,
}

impl<'a> Frame<'a> {
    /// Draws each axis so that it holds its values. The upright one also holds 0.
    pub(super) fn draw(
        canvas: &mut Canvas,
        (x, across): (&'a Axis, impl IntoIterator<Item = f64>),
        (y, heights): (&'a Axis, impl Iterator<Item = f64>),
    ) -> Self {
        let top = canvas.y;
        canvas.advance((canvas.room() * 0.5).clamp(170.0, 280.0));
        let y = y.scale(heights.chain([0.0]), canvas.y, top);
        let left = y.draw_beside(canvas);
        if matches!(x.quantity, Quantity::Categories(_)) {
            // The first name may reach under the lowest label beside it.
            canvas.advance(3.0);
        }
        let x = x.scale(across, left, canvas.right() - 4.0);
        x.draw_below(canvas, top);
        Self { x, y }
    }

    pub(super) fn pixel(&self, (x, y): Point) -> Point {
        (self.x.pixel(x), self.y.pixel(y))
    }
}

impl Lines {
    pub(super) fn draw(&self, canvas: &mut Canvas) {
        canvas.paragraph(&self.y.caption(), Font::NOTE);
        canvas.advance(if self.marks.is_empty() { 9.0 } else { 26.0 });
        let frame = self.draw_axes(canvas);
        for x in self.events.iter().flat_map(|(_, places)| places).map(|&x| frame.x.pixel(x)) {
            canvas.add(Shape::Line(vec![(x, frame.y.end), (x, frame.y.start)], Colour::INK, 1));
        }
        for line in &self.lines {
            self.draw_line(canvas, &frame, line);
        }
        let mut entries: Vec<_> =
            self.lines.iter().map(|line| (Swatch::Stroke(line.colour), line.name.as_str())).collect();
        for dots in self.dots.iter().filter(|dots| !dots.points.is_empty()) {
            dots.points.iter().for_each(|&at| canvas.add(Shape::Dot(frame.pixel(at), 3, dots.colour)));
            entries.push((Swatch::Dot(dots.colour), &dots.name));
        }
        let events = self.events.iter().filter(|(_, places)| !places.is_empty());
        entries.extend(events.map(|(name, _)| (Swatch::Tick, name.as_str())));
        for (index, (name, level)) in self.levels.iter().enumerate() {
            let (y, colour) = (frame.y.pixel(*level), [Colour::INK, Colour::RED, Colour::GREY][index % 3]);
            canvas.add(Shape::Dashes((frame.x.start, y), (frame.x.end, y), colour));
            entries.push((Swatch::Dashes(colour), name));
        }
        canvas.legend(entries);
        self.draw_marks(canvas, &frame);
    }

    fn draw_axes(&self, canvas: &mut Canvas) -> Frame<'_> {
        let lines = || self.lines.iter().chain(&self.dots);
        let points = || lines().flat_map(|line| line.points.iter().copied().chain(line.band_outline()));
        let others =
            self.levels.iter().map(|level| level.1).chain(self.marks.iter().filter_map(|mark| mark.y));
        let across = points().map(|point| point.0).chain(self.marks.iter().map(|mark| mark.x));
        Frame::draw(canvas, (&self.x, across), (&self.y, points().map(|point| point.1).chain(others)))
    }

    fn draw_line(&self, canvas: &mut Canvas, frame: &Frame<'_>, line: &Line) {
        let shown = |&(x, y): &Point| self.x.can_show(x) && self.y.can_show(y);
        if !line.band.is_empty() {
            let outline = line.band_outline().filter(shown).map(|point| frame.pixel(point));
            canvas.add(Shape::Area(outline.collect(), line.colour));
        }
        for run in line.points.split(|point| !shown(point)).filter(|run| !run.is_empty()) {
            let pixels: Vec<Point> = run.iter().map(|&point| frame.pixel(point)).collect();
            // Its own dots would pass for those that it is drawn through.
            let has_dots = self.dots.iter().any(|dots| dots.colour == line.colour && dots.name.is_empty());
            if (line.points.len() <= DOTTED_POINTS && !has_dots) || run.len() == 1 {
                pixels.iter().for_each(|&at| canvas.add(Shape::Dot(at, 3, line.colour)));
            }
            canvas.add(Shape::Line(pixels, line.colour, 2));
        }
    }

    /// Badges sit in a row above the chart, pushed apart where marks are close. Marks past the row's
    /// capacity keep their line and their explanation.
    fn draw_marks(&self, canvas: &mut Canvas, frame: &Frame<'_>) {
        let mut marks: Vec<&Mark> = self.marks.iter().collect();
        marks.sort_by(|a, b| a.x.total_cmp(&b.x));
        let badges = marks.len().min(((frame.x.end - frame.x.start) / BADGE_PITCH) as usize);
        let (top, mut free) = (frame.y.end, frame.x.start);
        for (index, mark) in marks.into_iter().enumerate() {
            let x = frame.x.pixel(mark.x);
            canvas.add(Shape::Dashes((x, top), (x, frame.y.start), Colour::SLATE));
            if let Some(y) = mark.y {
                canvas.add(Shape::Dot((x, frame.y.pixel(y)), 5, Colour::INK));
                canvas.add(Shape::Dot((x, frame.y.pixel(y)), 3, Colour::WHITE));
            }
            if index < badges {
                let at = x.max(free).min(frame.x.end - (badges - 1 - index) as f64 * BADGE_PITCH);
                canvas.add(Shape::Line(vec![(at, top - 10.0), (x, top)], Colour::SLATE, 1));
                draw_badge(canvas, (at, top - 17.0), index);
                free = at + BADGE_PITCH;
            }
            canvas.advance(3.0);
            draw_badge(canvas, (canvas.left() + 8.0, canvas.y + Font::LABEL.line_height() / 2.0), index);
            canvas.indented(SWATCH_ROOM, &mark.label, Font::LABEL);
        }
    }
}

fn draw_badge(canvas: &mut Canvas, at: Point, index: usize) {
    let font = Font { pixels: 10.0, bold: true, colour: Colour::WHITE };
    canvas.add(Shape::Dot(at, BADGE_RADIUS, Colour::SLATE));
    canvas.text((at.0, at.1 + 1.0), &(index + 1).to_string(), font, HPos::Center);
}
