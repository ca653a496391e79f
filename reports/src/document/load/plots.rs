//! The plots of a load result.

use toolfare_results::load::{LoadResult, Period, Waits};
use toolfare_results::{Basis, Distribution, Metric, RunResult, VariantResult};

use super::rate_basis;
use crate::analysis::run::loaded;
use crate::document::plot::{Axis, Chart, Colour, Line, Lines, Mark, Plot, Quantity};
use crate::document::{Block, plots, when};
use crate::format;

/// Variants past this many have their plots folded away.
const MOST_UNFOLDED: usize = 2;
const MOST_QUOTA_LINES: usize = 8;

pub(super) fn percentiles(result: &RunResult) -> Block {
    const PERCENTS: [f64; 8] = [1.0, 25.0, 50.0, 75.0, 90.0, 95.0, 99.0, 100.0];
    let plot = |index: usize| {
        let all = || loaded(result).map(|(variant, load)| (variant, load.latency.all()[index]));
        let basis = all().filter(|(_, times)| times.count() > 0).map(|(_, times)| times.basis()).max()?;
        let line = |(nth, (variant, times)): (usize, (&VariantResult, &Distribution))| {
            let points = (0..)
                .zip(PERCENTS)
                .filter_map(|(x, percent)| Some((f64::from(x), times.percentile(percent)?)));
            Line::new(when(result.variants.len() > 1, &variant.name), Colour::nth(nth), points.collect())
        };
        let x =
            Axis::new("percentile", Quantity::Categories(PERCENTS.map(|percent| percent.to_string()).into()));
        let lines =
            Lines::new(x, Axis::new("seconds", Quantity::Number), all().enumerate().map(line).collect());
        Some(Plot::new(format!("{} by percentile", LATENCY_TITLES[index]), basis, Chart::Lines(lines)))
    };
    plots((0..LATENCY_TITLES.len()).map(plot))
}

const LATENCY_TITLES: [&str; 4] =
    ["Conversation latency", "Trip latency", "Time to first token", "Time per output token"];

pub(super) fn over_time(result: &RunResult) -> Vec<Block> {
    let ran = loaded(result).filter(|(_, load)| !load.timeline.periods().is_empty());
    let blocks = ran.enumerate().flat_map(|(nth, (variant, load))| {
        let plots = OverTime { variant, load }.plots();
        let length = format::seconds(load.timeline.period_seconds());
        let note = Block::Note(format!(
            "Each point covers {length}. Latency and waiting are shown at the time when a conversation or trip was due."
        ));
        let pairs = plots.chunks(2).map(|pair| Block::Plots(pair.to_vec()));
        let blocks: Vec<Block> = [note].into_iter().chain(pairs).collect();
        match result.variants.len() {
            1 => blocks,
            _ => vec![Block::Fold { summary: variant.name.clone(), open: nth < MOST_UNFOLDED, blocks }],
        }
    });
    blocks.collect()
}

/// One variant's timeline.
struct OverTime<'a> {
    variant: &'a VariantResult,
    load: &'a LoadResult,
}

impl OverTime<'_> {
    fn plots(&self) -> Vec<Plot> {
        let mut plots = vec![self.conversations(), self.in_flight()];
        plots.extend((0..LATENCY_TITLES.len()).map(|index| self.latency(index)));
        plots.extend([
            self.waiting(),
            self.requests(),
            self.quota(),
            self.cache(),
            self.tokens(),
            self.spend(),
        ]);
        plots.into_iter().flatten().collect()
    }

    fn conversations(&self) -> Option<Plot> {
        let mut lines = vec![
            self.rate("due", Colour::SLATE, |period| period.arrived),
            self.rate("served", Colour::BLUE, |period| period.served),
            self.rate("not served", Colour::RED, |period| period.unserved),
        ];
        if self.load.good != self.load.served {
            lines.push(self.rate("good", Colour::GREEN, |period| period.good));
        }
        self.timed("Conversations", Axis::new("a minute", Quantity::Number), lines)
    }

    fn in_flight(&self) -> Option<Plot> {
        let length = self.load.timeline.period_seconds();
        let line =
            self.line("", Colour::BLUE, |period| Some(period.in_flight_microseconds as f64 / 1e6 / length));
        self.timed("In flight", Axis::new("conversations, waiting or running", Quantity::Number), vec![line])
    }

    fn latency(&self, index: usize) -> Option<Plot> {
        let lines = [(50.0, Colour::BLUE), (95.0, Colour::ORANGE)].map(|(percent, colour)| {
            self.line(&format!("p{percent}"), colour, |period| {
                period.latency.all()[index].percentile(percent)
            })
        });
        let basis = self.load.latency.all()[index].basis();
        self.plot(LATENCY_TITLES[index], basis, Axis::new("seconds", Quantity::Number), lines.into())
    }

    fn waiting(&self) -> Option<Plot> {
        let lines = Waits::<()>::LABELS.iter().enumerate().map(|(index, label)| {
            self.line(label, Colour::nth(index), |period| {
                Some(*period.waiting_microseconds.all()[index] as f64 / 1e6 / period.arrived as f64)
            })
        });
        self.timed("Waiting", Axis::new("mean seconds for a conversation", Quantity::Number), lines.collect())
    }

    fn requests(&self) -> Option<Plot> {
        let lines = vec![
            self.rate("sent", Colour::BLUE, |period| period.requests.sent),
            self.rate("retries", Colour::SKY, |period| period.requests.retries),
            self.rate("throttled", Colour::ORANGE, |period| period.requests.throttled),
            self.rate("failed otherwise", Colour::RED, |period| period.requests.failed),
        ];
        self.timed("Requests", Axis::new("a minute", Quantity::Number), lines)
    }

    fn quota(&self) -> Option<Plot> {
        let (all, length) = (&self.load.quota, self.load.timeline.period_seconds());
        let mut busiest: Vec<_> = all.iter().collect();
        busiest.sort_by(|a, b| b.share(length).total_cmp(&a.share(length)));
        let lines = busiest.into_iter().take(MOST_QUOTA_LINES).enumerate().map(|(nth, quota)| {
            let one_model = all.iter().all(|other| other.model == quota.model);
            let name = when(!one_model, format!("{}: ", quota.model)) + quota.limit.label();
            self.line(&name, Colour::nth(nth), |period| {
                let used =
                    period.quota.iter().find(|it| (it.limit, &it.model) == (quota.limit, &quota.model));
                Some(used.map_or(0.0, |used| used.share(length)))
            })
        });
        let y = Axis::new("share of what refills", Quantity::Share);
        let mut plot = self.plot("Quota use", Basis::Modelled, y, lines.collect())?;
        if let Chart::Lines(lines) = &mut plot.chart {
            lines.levels.push(("the limit".into(), 1.0));
        }
        Some(plot)
    }

    fn cache(&self) -> Option<Plot> {
        let lines = vec![
            self.line("of input tokens", Colour::BLUE, |period| period.requests.cached_share()),
            self.line("of requests", Colour::ORANGE, |it| {
                Some(it.requests.cache_hits as f64 / it.requests.sent as f64)
            }),
        ];
        let basis = self.basis(Metric::CacheReadTokens);
        self.plot("Cache hits", basis, Axis::new("share", Quantity::Share), lines)
    }

    fn tokens(&self) -> Option<Plot> {
        let lines = vec![
            self.rate("input", Colour::BLUE, |period| period.requests.input_tokens),
            self.rate("output", Colour::ORANGE, |period| period.requests.output_tokens),
        ];
        let basis = self.basis(Metric::PeakContextTokens);
        self.plot("Tokens", basis, Axis::new("a minute", Quantity::Count), lines)
    }

    fn spend(&self) -> Option<Plot> {
        self.load.requests.cost_usd()?;
        let so_far = |name, colour, nano_usd: fn(&Period) -> u64| {
            let mut total = 0.0;
            self.line(name, colour, |period| {
                total += nano_usd(period) as f64 / 1e9;
                Some(total)
            })
        };
        let lines = vec![
            so_far("spent", Colour::BLUE, |period| period.requests.nano_usd),
            so_far("wasted", Colour::RED, |period| period.wasted_nano_usd),
        ];
        let basis = self.basis(Metric::CostUsd);
        self.plot("Spend so far", basis, Axis::new("US dollars", Quantity::Dollars), lines)
    }

    fn basis(&self, metric: Metric) -> Basis {
        self.variant.per_conversation.get(metric).basis()
    }

    /// The unit of the time axis, and its length in seconds.
    fn unit(&self) -> (&'static str, f64) {
        let whole = self.load.timeline.period_seconds() * self.load.timeline.periods().len() as f64;
        [("hours", 3600.0), ("minutes", 60.0)]
            .into_iter()
            .find(|unit| whole >= 4.0 * unit.1)
            .unwrap_or(("seconds", 1.0))
    }

    fn line(&self, name: &str, colour: Colour, mut value: impl FnMut(&Period) -> Option<f64>) -> Line {
        let length = self.load.timeline.period_seconds() / self.unit().1;
        let periods = (0..).zip(self.load.timeline.periods());
        let points =
            periods.map(|(nth, period)| ((f64::from(nth) + 0.5) * length, value(period).unwrap_or(f64::NAN)));
        Line::new(name, colour, points.collect())
    }

    fn rate(&self, name: &str, colour: Colour, count: fn(&Period) -> u64) -> Line {
        self.line(name, colour, |period| {
            Some(60.0 * count(period) as f64 / self.load.timeline.period_seconds())
        })
    }

    /// A plot that rests on the run's times.
    fn timed(&self, title: &str, y: Axis, lines: Vec<Line>) -> Option<Plot> {
        self.plot(title, rate_basis((self.variant, self.load)), y, lines)
    }

    /// Lines that never leave 0 are left out, and so is a plot without lines.
    fn plot(&self, title: &str, basis: Basis, y: Axis, mut lines: Vec<Line>) -> Option<Plot> {
        lines.retain(|line| line.points.iter().any(|point| point.1 > 0.0));
        let ((unit, unit_seconds), setup) = (self.unit(), &self.load.setup);
        let mut chart = Lines::new(Axis::new(format!("{unit} since the start"), Quantity::Number), y, lines);
        let warm_up = Some(setup.warm_up_seconds).filter(|&end| end > 0.0);
        let marks = [(warm_up, "warm-up ends"), (setup.arrivals_end_seconds, "arrivals end")].into_iter();
        let mark = |(at, label): (Option<f64>, &str)| {
            Some(Mark { x: at? / unit_seconds, y: None, label: label.into() })
        };
        chart.marks.extend(marks.filter_map(mark));
        (!chart.lines.is_empty()).then(|| Plot::new(title, basis, Chart::Lines(chart)))
    }
}
