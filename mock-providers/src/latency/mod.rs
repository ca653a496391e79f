//! How long a reply takes.

mod fit;
mod presets;
mod setting;

use std::fmt;
use std::time::Duration;

use rand_distr::{Distribution, LogNormal};
use toolfare_fixtures::Timing;
use toolfare_wire::Usage;

use self::fit::Fit;
pub(crate) use self::fit::Sample;
pub(crate) use self::presets::Preset;
pub use self::setting::{Latency, LatencySource, LatencyTable};
use crate::billing::model::Model;
use crate::shared::digest::DigestMap;
use crate::shared::draws::Draws;
use crate::{Basis, ConfigError, Pace, TimeSpan};

const MAX_JITTER: f64 = 10.0;

/// A trip's time as a function of its tokens. All in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Line {
    first_token: f64,
    per_input_token: f64,
    per_input_token_squared: f64,
    per_output_token: f64,
}

impl Line {
    const GENERIC: Self = Self {
        first_token: 1.0,
        per_input_token: 0.0,
        per_input_token_squared: 0.0,
        per_output_token: 0.015,
    };

    /// Until the first token, and until the last.
    fn seconds(self, usage: &Usage) -> (f64, f64) {
        let uncached = usage.input.saturating_sub(usage.cache_read) as f64;
        let first =
            self.first_token + (self.per_input_token + self.per_input_token_squared * uncached) * uncached;
        (first, first + self.per_output_token * usage.output as f64)
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let millis = |seconds: f64| (seconds * 1e7).round() / 1e4;
        write!(f, "{} s a trip", (self.first_token * 1e4).round() / 1e4)?;
        if self.per_input_token > 0.0 {
            write!(f, ", {} ms an uncached input token", millis(self.per_input_token))?;
        }
        if self.per_input_token_squared > 0.0 {
            write!(f, ", {:.1} s times the square of their millions", self.per_input_token_squared * 1e12)?;
        }
        write!(f, " and {} ms an output token", millis(self.per_output_token))
    }
}

/// Where a model's line comes from.
enum Base<'a> {
    Off,
    Fitted(&'a Fit),
    Measured(&'static Preset),
    /// Of a like model.
    Borrowed(&'static Preset),
    Guess,
}

/// What the recording says about a trip's time.
#[derive(Clone, Copy)]
pub(crate) struct Timed {
    pub timing: Timing,
    /// What took that long, if known.
    pub usage: Option<Usage>,
    pub same_model: bool,
    /// Request and reply are both as recorded.
    pub unchanged: bool,
}

/// Decides the pace of every reply of a run.
#[derive(Default)]
pub(crate) struct Pacer {
    table: LatencyTable,
    jitter: Option<LogNormal<f64>>,
    /// By the digest of the model's id.
    fits: DigestMap<Fit>,
}

impl Pacer {
    /// `samples` are the recorded times, by the digest of their model's id.
    pub(crate) fn new(
        latency: Option<&Latency>,
        samples: impl FnOnce() -> DigestMap<Vec<Sample>>,
    ) -> Result<Self, ConfigError> {
        let table = match latency {
            None => LatencyTable::default(),
            Some(Latency::Named(source)) => LatencyTable { base: Some(*source), ..LatencyTable::default() },
            Some(Latency::Table(table)) => table.clone(),
        };
        if !(0.0..=MAX_JITTER).contains(&table.jitter) {
            return Err(ConfigError(format!(
                "provider.latency.jitter is a share of the mean, from 0 to {MAX_JITTER}, such as 0.3"
            )));
        }
        let jitter = LogNormal::from_mean_cv(1.0, table.jitter).ok().filter(|_| table.jitter > 0.0);
        let mut fits = DigestMap::default();
        if table.base == Some(LatencySource::Fitted) {
            fits.extend(samples().into_iter().filter_map(|(id, samples)| Some((id, Fit::of(&samples)?))));
            if fits.is_empty() {
                return Err(ConfigError(format!(
                    "provider.latency is `fitted`, which needs {} trips of one model with recorded usage and \
                     times; record more, or set `first_token` and `per_output_token`",
                    fit::MIN_SAMPLES
                )));
            }
        } else if matches!(table.base, None | Some(LatencySource::Recorded)) {
            fits.extend(
                samples().into_iter().filter_map(|(id, samples)| Some((id, Fit::trusted(&samples)?))),
            );
        }
        Ok(Self { table, jitter, fits })
    }

    /// A model's line in words, with its source.
    pub(crate) fn speed(&self, model: &Model) -> String {
        let source = match self.base(model) {
            Base::Off => "latency is switched off".into(),
            Base::Fitted(fit) => fit.to_string(),
            Base::Measured(preset) => format!("a preset, {preset}"),
            Base::Borrowed(preset) => {
                format!("not measured on this model, so the preset of {} stands in, {preset}", preset.model())
            }
            Base::Guess => "a guess, not a measurement of this model".to_owned(),
        };
        let line = self.line(model);
        match (self.table.first_token, self.table.per_output_token) {
            (Some(_), Some(_)) => format!("{line}: as set"),
            _ if self.sets_times() => format!("{line}: as set, and the rest {source}"),
            _ => format!("{line}: {source}"),
        }
    }

    fn line(&self, model: &Model) -> Line {
        let base = match self.base(model) {
            Base::Off => Line::default(),
            Base::Fitted(fit) => fit.line,
            Base::Measured(preset) | Base::Borrowed(preset) => preset.line,
            Base::Guess => Line::GENERIC,
        };
        let seconds = |set: Option<TimeSpan>, base| set.map_or(base, |span| span.0.as_secs_f64());
        // A table that gives both of these is whole, and its author expects no time for input.
        let is_whole = self.table.first_token.and(self.table.per_output_token).is_some();
        let base =
            if is_whole && self.table.base != Some(LatencySource::Fitted) { Line::default() } else { base };
        Line {
            per_input_token_squared: self.table.per_input_token.map_or(base.per_input_token_squared, |_| 0.0),
            first_token: seconds(self.table.first_token, base.first_token),
            per_input_token: seconds(self.table.per_input_token, base.per_input_token),
            per_output_token: seconds(self.table.per_output_token, base.per_output_token),
        }
    }

    fn base(&self, model: &Model) -> Base<'_> {
        match (self.table.base, self.fits.get(&model.quote.id.digest())) {
            (_, Some(fit)) => Base::Fitted(fit),
            (Some(LatencySource::None), _) => Base::Off,
            (Some(LatencySource::ClaudeSonnet46), _) => {
                Preset::named("claude-sonnet-4-6").map_or(Base::Guess, Base::Measured)
            }
            (Some(LatencySource::Generic), _) => Base::Guess,
            _ => model
                .preset
                .map(Base::Measured)
                .or(model.nearest_preset.map(Base::Borrowed))
                .unwrap_or(Base::Guess),
        }
    }

    fn sets_times(&self) -> bool {
        self.table.first_token.or(self.table.per_input_token).or(self.table.per_output_token).is_some()
    }

    /// The recorded total in seconds, if it is what paces this trip.
    pub(crate) fn recorded_total(&self, timing: Timing, same_model: bool) -> Option<f64> {
        let wanted = match self.table.base {
            None => same_model,
            Some(source) => source == LatencySource::Recorded,
        };
        timing.total_ms.filter(|ms| wanted && *ms >= 0.0 && !self.sets_times()).map(|ms| ms / 1e3)
    }

    pub(crate) fn pace(&self, model: &Model, usage: &Usage, timed: Option<Timed>, draws: Draws) -> Pace {
        let recorded = timed.and_then(|it| Some((it, self.recorded_total(it.timing, it.same_model)?)));
        let line = self.line(model);
        let (first, done) = match recorded {
            Some((timed, total)) => adjusted(line, timed, total, usage),
            None => line.seconds(usage),
        };
        let factor = self.jitter.map_or(1.0, |jitter| jitter.sample(&mut draws.stream("jitter")));
        let as_recorded =
            recorded.is_some_and(|(timed, total)| timed.unchanged && done == total) && self.jitter.is_none();
        Pace {
            queued: Duration::ZERO,
            first_token: span(first * factor),
            done: span(done * factor),
            basis: if as_recorded { Basis::Recorded } else { Basis::Modelled },
        }
    }

    /// Holds a modelled first token back while the model reasons in silence. A recorded one has waited.
    pub(crate) fn after_silence(&self, pace: Pace, timed: Option<Timed>, silent_share: f64) -> Pace {
        if timed.is_some_and(|it| self.recorded_total(it.timing, it.same_model).is_some()) {
            return pace;
        }
        let silence = pace.done.saturating_sub(pace.first_token).mul_f64(silent_share);
        Pace { first_token: pace.first_token + silence, ..pace }
    }

    pub(crate) fn describe_jitter(&self) -> Option<String> {
        let percent = (self.table.jitter * 1e4).round() / 1e2;
        self.jitter.map(|_| format!("Each trip's time varies log-normally, by {percent}% of its mean."))
    }
}

/// Recorded times, for a trip that may now read or write more or less.
fn adjusted(line: Line, timed: Timed, total: f64, usage: &Usage) -> (f64, f64) {
    let (before, after) = (line.seconds(&timed.usage.unwrap_or(*usage)), line.seconds(usage));
    // Subtracting could take a quick trip below zero, so a smaller one scales it.
    let moved = |time: f64, before: f64, after: f64| {
        if after >= before { time + (after - before) } else { time * after / before }
    };
    let done = moved(total, before.1, after.1);
    // With no first token recorded, the reply came whole.
    (timed.timing.first_token_ms.map_or(done, |ms| moved(ms / 1e3, before.0, after.0).min(done)), done)
}

/// Whole nanoseconds, and short enough to add up.
pub(crate) fn span(seconds: f64) -> Duration {
    Duration::from_nanos((seconds * 1e9).round() as u64).min(TimeSpan::MAX)
}
