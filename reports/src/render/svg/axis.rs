//! Axes: from values to pixels, and which ticks get a label.

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, Shape};
use super::text::Font;
use crate::document::plot::{Axis, Colour, Quantity};
use crate::format;

const LABEL_GAP: f64 = 10.0;
const WIDEST_CATEGORY: f64 = 110.0;

impl Axis {
    pub(super) fn can_show(&self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || !self.logarithmic)
    }

    /// Spreads the range of `values` over the pixels from `start` to `end`.
    pub(super) fn scale(&self, values: impl IntoIterator<Item = f64>, start: f64, end: f64) -> Scale<'_> {
        let shown = values.into_iter().filter(|&value| self.can_show(value)).map(|value| self.warp(value));
        let (low, high) = match (&self.quantity, extent(shown)) {
            (Quantity::Categories(names), _) => (-0.5, names.len().max(1) as f64 - 0.5),
            (_, Some((low, high))) if high - low > 1e-9 * high.abs().max(1.0) => (low, high),
            (_, Some((low, _))) => (low, low + low.abs().max(1.0)),
            (_, None) => (0.0, 1.0),
        };
        Scale { axis: self, low, high, start, end }
    }

    /// One value, as text beside a bar or in a cell.
    pub(super) fn format(&self, value: f64) -> String {
        match self.quantity {
            Quantity::Dollars => format::money(value),
            Quantity::Share => format::percent(value),
            _ => format::number(value),
        }
    }

    pub(super) fn caption(&self) -> String {
        if self.logarithmic { format!("{} (log scale)", self.label) } else { self.label.clone() }
    }

    fn warp(&self, value: f64) -> f64 {
        if self.logarithmic { value.log10() } else { value }
    }

    /// A tick's label, with the suffix and decimals that suit all of `peers`.
    fn tick_label(&self, value: f64, peers: &[f64]) -> String {
        let largest = peers.iter().fold(0.0, |largest, peer| peer.abs().max(largest));
        let (divisor, suffix) = match self.quantity {
            Quantity::Share => (0.01, "%"),
            _ if value == 0.0 => (1.0, ""),
            _ if largest >= 1e9 => (1e9, "B"),
            _ if largest >= 1e6 => (1e6, "M"),
            _ if largest >= 1e4 => (1e3, "k"),
            _ => (1.0, ""),
        };
        let is_whole = |value: f64| (value - value.round()).abs() <= 1e-6 * value.abs();
        let enough = |&places: &i32| peers.iter().all(|peer| is_whole(peer / divisor * 10f64.powi(places)));
        let places = if value == 0.0 { 0 } else { (0..9).find(enough).unwrap_or(9) as usize };
        let (sign, size) = (if value < 0.0 { "-" } else { "" }, (value / divisor).abs());
        match self.quantity {
            Quantity::Dollars if places == 1 && suffix.is_empty() => {
                format!("{sign}${}", format::fixed(size, 2))
            }
            Quantity::Dollars => format!("{sign}${}{suffix}", format::fixed(size, places)),
            _ => format!("{sign}{}{suffix}", format::fixed(size, places)),
        }
    }
}

pub(super) fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

pub(super) struct Scale<'a> {
    axis: &'a Axis,
    /// As logarithms, on a logarithmic axis.
    low: f64,
    high: f64,
    pub(super) start: f64,
    pub(super) end: f64,
}

impl Scale<'_> {
    pub(super) fn pixel(&self, value: f64) -> f64 {
        let share = (self.axis.warp(value) - self.low) / (self.high - self.low);
        self.start + (self.end - self.start) * if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) }
    }

    /// Grid lines from `top` down to the canvas's position, then the labels under them.
    pub(super) fn draw_below(&self, canvas: &mut Canvas, top: f64) {
        let (font, bottom) = (Font::NOTE, canvas.y);
        let ticks = self.ticks(44.0);
        let needed = font.widest(ticks.iter().map(|tick| &tick.1)) + LABEL_GAP;
        let mut taken = f64::NEG_INFINITY;
        for (x, label) in thin_out(ticks, needed) {
            let width = font.width(&label);
            let middle = canvas.keep_inside(x, width);
            canvas.add(Shape::Line(vec![(x, top), (x, bottom + 3.0)], Colour::GRID, 1));
            if middle - width / 2.0 > taken {
                canvas.text((middle, bottom + 12.0), &label, font, HPos::Center);
                taken = middle + width / 2.0 + 2.0;
            }
        }
        let label = font.fit(&self.axis.caption(), canvas.room());
        let middle = canvas.keep_inside((self.start + self.end) / 2.0, font.width(&label));
        canvas.text((middle, bottom + 29.0), &label, font, HPos::Center);
        canvas.advance(38.0);
    }

    /// Labels at the left and grid lines to the right of them. Returns where the labels end.
    pub(super) fn draw_beside(&self, canvas: &mut Canvas) -> f64 {
        let font = Font::NOTE;
        let ticks = thin_out(self.ticks(30.0), font.line_height());
        let left = canvas.left() + font.widest(ticks.iter().map(|tick| &tick.1)) + 8.0;
        for (y, label) in ticks {
            canvas.add(Shape::Line(vec![(left, y), (canvas.right(), y)], Colour::GRID, 1));
            canvas.text((left - 8.0, y), &label, font, HPos::Right);
        }
        left
    }

    /// Pixel and label, at least about `spacing` pixels apart.
    fn ticks(&self, spacing: f64) -> Vec<(f64, String)> {
        if let Quantity::Categories(names) = &self.axis.quantity {
            let tick =
                |(at, name): (usize, &String)| (self.pixel(at as f64), Font::NOTE.fit(name, WIDEST_CATEGORY));
            return names.iter().enumerate().map(tick).collect();
        }
        let most = (((self.end - self.start).abs() / spacing) as usize).clamp(3, 8) + 1;
        let decades = self.axis.logarithmic && self.high - self.low >= 1.0;
        let mut values = match (decades, self.axis.logarithmic) {
            (true, _) => self.round_powers(most),
            (_, true) => round_values(10f64.powf(self.low), 10f64.powf(self.high), most),
            _ => round_values(self.low, self.high, most),
        };
        values.retain(|value| self.axis.quantity != Quantity::Count || (value - value.round()).abs() < 1e-9);
        let label = |value: &f64| {
            self.axis.tick_label(*value, if decades { std::slice::from_ref(value) } else { &values })
        };
        values.iter().map(|value| (self.pixel(*value), label(value))).collect()
    }

    fn round_powers(&self, most: usize) -> Vec<f64> {
        let steps: &[f64] =
            if (self.high - self.low) * 3.0 < most as f64 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let powers = self.low.floor() as i32..=self.high.ceil() as i32;
        let values = powers.flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power)));
        values.filter(|value| (self.low - 1e-9..=self.high + 1e-9).contains(&value.log10())).collect()
    }
}

fn round_values(low: f64, high: f64, most: usize) -> Vec<f64> {
    let values = RangedCoordf64::from(low..high).key_points(most);
    values.into_iter().map(|value| if value.abs() < (high - low) * 1e-9 { 0.0 } else { value }).collect()
}

/// Keeps every nth tick, so that neighbours are at least `needed` pixels apart.
fn thin_out(ticks: Vec<(f64, String)>, needed: f64) -> Vec<(f64, String)> {
    let closest = ticks.windows(2).map(|pair| (pair[1].0 - pair[0].0).abs()).fold(f64::INFINITY, f64::min);
    ticks.into_iter().step_by(((needed / closest).ceil() as usize).max(1)).collect()
}
