//! Horizontal bars: plain, stacked, or placed freely as a timeline.

use plotters::style::text_anchor::HPos;

use super::axis::Scale;
use super::canvas::{Canvas, Shape, Swatch};
use super::text::Font;
use crate::document::plot::{Bar, Bars, Colour};

/// With more rows than this, they are drawn thin and only every fifth is labelled.
const ROOMY_ROWS: usize = 40;
const GAP: f64 = 6.0;

impl Bar {
    fn values(&self) -> impl Iterator<Item = f64> {
        self.spans
            .iter()
            .flat_map(|span| [span.from, span.to])
            .chain(self.marker.map(|(at, _)| at))
            .chain([0.0])
    }
}

/// How the rows share the width and height.
struct Layout<'a> {
    scale: Scale<'a>,
    /// `None` when labels are too long for a column, and go above their bars.
    label_room: Option<f64>,
    text_room: f64,
    thickness: f64,
    pitch: f64,
    label_every: usize,
}

impl Bars {
    pub(super) fn draw(&self, canvas: &mut Canvas) {
        let layout = self.layout(canvas);
        let top = canvas.y;
        canvas.advance(layout.pitch * self.rows.len() as f64);
        layout.scale.draw_below(canvas, top);
        for (index, row) in self.rows.iter().enumerate() {
            let middle = top + layout.pitch * (index + 1) as f64 - layout.thickness / 2.0 - 3.0;
            self.draw_bar(canvas, &layout, row, middle);
            if (self.rows.len() - 1 - index).is_multiple_of(layout.label_every) {
                self.draw_labels(canvas, &layout, index, middle);
            }
        }
        canvas.legend(self.legend());
    }

    fn layout(&self, canvas: &Canvas) -> Layout<'_> {
        let room = canvas.room();
        let labels = Font::LABEL.widest(self.rows.iter().map(|row| &row.label));
        let text_room = Font::LABEL.widest(self.rows.iter().map(|row| &row.text)).min(room * 0.4);
        let column = Some(labels.min(room * 0.3));
        let (label_room, thickness, pitch, label_every) = match self.rows.len() {
            rows if rows > ROOMY_ROWS => (column, 5.0, 7.0, 5),
            _ if labels > room * 0.3 => (None, 14.0, 37.0, 1),
            rows if rows > ROOMY_ROWS / 3 => (column, 12.0, 17.0, 1),
            _ => (column, 16.0, 24.0, 1),
        };
        let start = canvas.left() + label_room.map_or(0.0, |room| room + GAP);
        let end = canvas.right() - text_room - GAP;
        let scale = self.axis.scale(self.rows.iter().flat_map(Bar::values), start, end);
        Layout { scale, label_room, text_room, thickness, pitch, label_every }
    }

    fn draw_bar(
        &self,
        canvas: &mut Canvas,
        Layout { scale, thickness, .. }: &Layout<'_>,
        row: &Bar,
        middle: f64,
    ) {
        let (top, bottom) = (middle - thickness / 2.0, middle + thickness / 2.0);
        for span in row.spans.iter().filter(|span| span.from != span.to) {
            let Some(&(_, colour)) = self.series.get(span.series) else { continue };
            let (left, right) = (scale.pixel(span.from.min(span.to)), scale.pixel(span.from.max(span.to)));
            // A white line parts neighbours, and a sliver stays visible.
            let right = if right - left > 4.0 { right - 1.0 } else { right.max(left + 1.0) };
            canvas.add(Shape::Rect((left, top), (right, bottom), colour));
        }
        if let Some(x) = row.marker.map(|(value, _)| scale.pixel(value)) {
            canvas.add(Shape::Line(vec![(x, top - 3.0), (x, bottom + 3.0)], Colour::INK, 2));
        }
    }

    fn draw_labels(&self, canvas: &mut Canvas, layout: &Layout<'_>, index: usize, middle: f64) {
        let (font, row, scale) = (Font::LABEL, &self.rows[index], &layout.scale);
        let (at, room, anchor) = match layout.label_room {
            Some(room) => ((scale.start - GAP, middle), room, HPos::Right),
            None => ((canvas.left(), middle - layout.thickness / 2.0 - 9.0), canvas.room(), HPos::Left),
        };
        canvas.text(at, &font.fit(&row.label, room), font, anchor);
        // Beside thin rows, the text has to clear the neighbouring bars too.
        let reach = usize::from(layout.label_every > 1);
        let near = self.rows.iter().take(index + reach + 1).skip(index.saturating_sub(reach));
        let end = near.flat_map(Bar::values).map(|value| scale.pixel(value)).fold(scale.start, f64::max);
        canvas.text((end + GAP, middle), &font.fit(&row.text, layout.text_room), font, HPos::Left);
    }

    fn legend(&self) -> impl Iterator<Item = (Swatch, &str)> {
        let spans = || self.rows.iter().flat_map(|row| &row.spans).filter(|span| span.from != span.to);
        let series = self.series.iter().enumerate();
        let drawn = series.filter(move |&(index, _)| spans().any(|span| span.series == index));
        let marker = self.rows.iter().find_map(|row| row.marker).map(|(_, name)| (Swatch::Tick, name));
        drawn.map(|(_, (name, colour))| (Swatch::Fill(*colour), name.as_str())).chain(marker)
    }
}
