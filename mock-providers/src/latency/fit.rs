//! Fits a line to recorded times, by least squares with no negative term.

use std::fmt;

use toolfare_wire::Usage;

use super::Line;
use crate::shared::least_squares::linear;

pub(super) const MIN_SAMPLES: usize = 3;
/// With fewer, a term for input would fit the noise.
const SAMPLES_FOR_INPUT_TERM: usize = 8;

/// For a fit that nobody asked for.
const SAMPLES_TO_TRUST: usize = 5;
/// A term is clear of the noise when it is this many standard errors from 0.
const CLEAR: f64 = 3.0;

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub usage: Usage,
    pub seconds: f64,
}

impl Sample {
    /// What multiplies each term of a [`Line`].
    fn terms(&self) -> [f64; 3] {
        [1.0, self.usage.output as f64, self.usage.input.saturating_sub(self.usage.cache_read) as f64]
    }

    fn predicted(&self, line: Line) -> f64 {
        line.seconds(&self.usage).1
    }
}

pub(super) struct Fit {
    pub line: Line,
    /// Each sample's error as a share of its recorded time, smallest first.
    errors: Vec<f64>,
    /// The `jitter` that would spread times as the samples are spread around the line.
    spread: f64,
}

impl Fit {
    pub(super) fn of(samples: &[Sample]) -> Option<Self> {
        if samples.len() < MIN_SAMPLES {
            return None;
        }
        // The best line with no negative term is the best such line on some subset of the terms.
        let subsets: [&[usize]; 7] = [&[0], &[1], &[0, 1], &[2], &[0, 2], &[1, 2], &[0, 1, 2]];
        let usable = if samples.len() < SAMPLES_FOR_INPUT_TERM { &subsets[..3] } else { &subsets };
        Some(Self::around(samples, best(samples, usable)?))
    }

    /// With only the terms that are clear of the noise, since a changed trip may be far from every sample.
    /// `None` unless that for output is.
    pub(super) fn trusted(samples: &[Sample]) -> Option<Self> {
        let whole = Self::of(samples).filter(|_| samples.len() >= SAMPLES_TO_TRUST)?.line;
        let is_clear = |line: Line, without: Line| {
            let noise = (squares(samples, line) / (samples.len() - 3) as f64).max(1e-12);
            squares(samples, without) - squares(samples, line) > CLEAR * CLEAR * noise
        };
        let no_input = best(samples, &[&[0], &[1], &[0, 1]])?;
        let (line, no_output) = match is_clear(whole, no_input) {
            true => (whole, best(samples, &[&[0], &[2], &[0, 2]])?),
            false => (no_input, best(samples, &[&[0]])?),
        };
        is_clear(line, no_output).then(|| Self::around(samples, line))
    }

    fn around(samples: &[Sample], line: Line) -> Self {
        let mut errors: Vec<_> =
            samples.iter().map(|it| (it.predicted(line) / it.seconds - 1.0).abs()).collect();
        errors.sort_by(f64::total_cmp);
        let scale: f64 = samples.iter().map(|it| it.predicted(line).powi(2)).sum();
        Self { line, errors, spread: (squares(samples, line) / scale).sqrt() }
    }
}

fn squares(samples: &[Sample], line: Line) -> f64 {
    samples.iter().map(|it| (it.predicted(line) - it.seconds).powi(2)).sum()
}

/// The closest of the lines on each subset of the terms.
fn best(samples: &[Sample], subsets: &[&[usize]]) -> Option<Line> {
    let lines = subsets.iter().filter_map(|terms| least_squares(samples, terms));
    let scored = lines.map(|line| (squares(samples, line), line));
    scored.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, line)| line)
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.errors.len();
        let percentile = |rank: usize| 100.0 * self.errors[(count * rank).div_ceil(100) - 1];
        write!(
            f,
            "fitted to {count} recorded trips, which it misses by {:.1}% at the median and {:.1}% at the 90th \
             percentile (a jitter of {:.2} gives their spread)",
            percentile(50),
            percentile(90),
            self.spread
        )
    }
}

/// `None` where the terms cannot be told apart, or one is negative.
fn least_squares(samples: &[Sample], terms: &[usize]) -> Option<Line> {
    let chosen = samples.iter().map(|it| (terms.iter().map(|&term| it.terms()[term]).collect(), it.seconds));
    let mut solved = [0.0; 3];
    for (weight, &term) in linear(terms.len(), chosen)?.into_iter().zip(terms) {
        solved[term] = weight;
    }
    let [first_token, per_output_token, per_input_token] = solved;
    let line = Line { first_token, per_input_token, per_output_token, ..Line::default() };
    solved.iter().all(|term| *term >= 0.0).then_some(line)
}
