//! A grid of values as shades of one colour.

use plotters::style::text_anchor::HPos;

use super::axis::extent;
use super::canvas::{Canvas, Point, Shape, Swatch};
use super::text::Font;
use crate::document::plot::{Colour, HeatMap};

const LIGHTEST: Colour = Colour(0xe8, 0xf2, 0xfa);
const MISSING: Colour = Colour(0xf6, 0xdd, 0xa8);
const DARKEST: Colour = Colour(0x06, 0x32, 0x66);
/// Neighbouring cells of one shade are drawn as one, which keeps a large map small.
const SHADES: f64 = 32.0;

impl HeatMap {
    pub(super) fn draw(&self, canvas: &mut Canvas) {
        canvas.paragraph(&self.y.label, Font::NOTE);
        canvas.advance(6.0);
        let top = canvas.y;
        canvas.advance((self.cells.len() as f64 * 28.0).min(400.0));
        let y = self.y.scale([], top, canvas.y);
        let x = self.x.scale([], y.draw_beside(canvas), canvas.right());
        x.draw_below(canvas, top);
        let shades = self.value.scale(self.values(), 0.0, SHADES);
        for (row, cells) in self.cells.iter().enumerate() {
            let corner =
                |column: usize, down: f64| (x.pixel(column as f64 - 0.5), y.pixel(row as f64 + down));
            let shaded = |value: f64| (shades.pixel(value).round(), self.value.format(value));
            draw_row(canvas, &Vec::from_iter(cells.iter().map(|&cell| self.shown(cell).map(shaded))), corner);
        }
        self.draw_key(canvas);
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.cells.iter().flatten().filter_map(|&cell| self.shown(cell))
    }

    fn shown(&self, cell: Option<f64>) -> Option<f64> {
        cell.filter(|&value| self.value.can_show(value))
    }

    fn draw_key(&self, canvas: &mut Canvas) {
        if let Some((low, high)) = extent(self.values()) {
            let (left, width, top) = (canvas.left(), canvas.room().min(288.0), canvas.y + 4.0);
            for step in (0..=SHADES as u32).map(f64::from) {
                let x = |step: f64| left + width * step / (SHADES + 1.0);
                canvas.add(Shape::Rect((x(step), top), (x(step + 1.0), top + 10.0), shade(step)));
            }
            canvas.text((left, top + 21.0), &self.value.format(low), Font::LABEL, HPos::Left);
            canvas.text((left + width, top + 21.0), &self.value.format(high), Font::LABEL, HPos::Right);
            canvas.advance(34.0);
            canvas.paragraph(&self.value.caption(), Font::NOTE);
        }
        let any_missing = self.cells.iter().flatten().any(|&cell| self.shown(cell).is_none());
        canvas.legend(any_missing.then_some((Swatch::Fill(MISSING), "stops early, or has no price")));
    }
}

/// A cell that has a value is its step of shade and its text.
fn draw_row(canvas: &mut Canvas, cells: &[Option<(f64, String)>], corner: impl Fn(usize, f64) -> Point) {
    let step = |cell: &Option<(f64, String)>| cell.as_ref().map(|(step, _)| *step);
    let mut column = 0;
    for run in cells.chunk_by(|a, b| step(a) == step(b)) {
        let colour = step(&run[0]).map_or(MISSING, shade);
        canvas.add(Shape::Rect(corner(column, -0.5), corner(column + run.len(), 0.5), colour));
        column += run.len();
    }
    let (from, to) = (corner(0, -0.5), corner(1, 0.5));
    let widest = Font::LABEL.widest(cells.iter().flatten().map(|(_, text)| text));
    if to.1 - from.1 < Font::LABEL.line_height() || to.0 - from.0 < widest + 6.0 {
        return;
    }
    for (column, cell) in cells.iter().enumerate() {
        let Some((step, text)) = cell else { continue };
        let font =
            Font { colour: if *step > SHADES * 0.55 { Colour::WHITE } else { Colour::INK }, ..Font::LABEL };
        let (left, middle) = corner(column, 0.0);
        canvas.text((left + (to.0 - from.0) / 2.0, middle), text, font, HPos::Center);
    }
}

fn shade(step: f64) -> Colour {
    let mix =
        |light: u8, dark: u8| (f64::from(light) + (f64::from(dark) - f64::from(light)) * step / SHADES) as u8;
    Colour(mix(LIGHTEST.0, DARKEST.0), mix(LIGHTEST.1, DARKEST.1), mix(LIGHTEST.2, DARKEST.2))
}
