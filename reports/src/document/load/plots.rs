//! The plots of a load result.

use toolfare_results::load::{LoadResult, Period, Waits};
use toolfare_results::{Basis, Metric, RunResult, VariantResult};

use super::rate_basis;
use crate::analysis::run::loaded;
use crate::document::plot::{Axis, Colour, Line, Lines, Mark, Plot, Quantity};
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
        let lines = all().enumerate().map(|(nth, (variant, times))| {
            let points = (0..).map(f64::from).zip(PERCENTS.map(|percent| times.percentile(percent)));
            let known = points.filter(|(_, time)| time.is_some());
            Line::new(&when(result.variants.len() > 1, &variant.name), Colour::nth(nth), known)
        });
        let x = Axis::new("percentile", Quantity::Categories(PERCENTS.map(|it| it.to_string()).into()));
        let title = format!("{} by percentile", LATENCY_TITLES[index]);
        Lines::new(x, Axis::of(Metric::Seconds), lines).plot(title, basis)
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
        let traffic = [self.conversations(), self.in_flight()];
        let latency = (0..LATENCY_TITLES.len()).map(|index| self.latency(index));
        let usage =
            [self.waiting(), self.requests(), self.quota(), self.cache(), self.tokens(), self.spend()];
        traffic.into_iter().chain(latency).chain(usage).flatten().collect()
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
            self.line(&format!("p{percent}"), colour, |it| it.latency.all()[index].percentile(percent))
        });
        let basis = self.load.latency.all()[index].basis();
        self.chart(Axis::of(Metric::Seconds), lines.into()).plot(LATENCY_TITLES[index], basis)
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
        let levels = vec![("the limit".into(), 1.0)];
        Lines { levels, ..self.chart(y, lines.collect()) }.plot("Quota use", Basis::Modelled)
    }

    fn cache(&self) -> Option<Plot> {
        let lines = vec![
            self.line("of input tokens", Colour::BLUE, |period| period.requests.cached_share()),
            self.line("of requests", Colour::ORANGE, |it| {
                Some(it.requests.cache_hits as f64 / it.requests.sent as f64)
            }),
        ];
        let basis = self.variant.basis(Metric::CacheReadTokens);
        self.chart(Axis::new("share", Quantity::Share), lines).plot("Cache hits", basis)
    }

    fn tokens(&self) -> Option<Plot> {
        let lines = vec![
            self.rate("input", Colour::BLUE, |period| period.requests.input_tokens),
            self.rate("output", Colour::ORANGE, |period| period.requests.output_tokens),
        ];
        let basis = self.variant.basis(Metric::PeakContextTokens);
        self.chart(Axis::new("a minute", Quantity::Count), lines).plot("Tokens", basis)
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
        self.chart(Axis::of(Metric::CostUsd), lines).plot("Spend so far", self.variant.basis(Metric::CostUsd))
    }

    /// The unit of the time axis, and its length in seconds.
    fn unit(&self) -> (&'static str, f64) {
        let whole = self.load.timeline.period_seconds() * self.load.timeline.periods().len() as f64;
        let units = [("hours", 3600.0), ("minutes", 60.0)];
        units.into_iter().find(|unit| whole >= 4.0 * unit.1).unwrap_or(("seconds", 1.0))
    }

    fn line(&self, name: &str, colour: Colour, mut value: impl FnMut(&Period) -> Option<f64>) -> Line {
        let length = self.load.timeline.period_seconds() / self.unit().1;
        let periods = (0..).zip(self.load.timeline.periods());
        Line::new(name, colour, periods.map(|(nth, it)| ((f64::from(nth) + 0.5) * length, value(it))))
    }

    fn rate(&self, name: &str, colour: Colour, count: fn(&Period) -> u64) -> Line {
        let length = self.load.timeline.period_seconds();
        self.line(name, colour, |period| Some(60.0 * count(period) as f64 / length))
    }

    /// A plot that rests on the run's times.
    fn timed(&self, title: &str, y: Axis, lines: Vec<Line>) -> Option<Plot> {
        self.chart(y, lines).plot(title, rate_basis((self.variant, self.load)))
    }

    /// Lines that never leave 0 are left out.
    fn chart(&self, y: Axis, mut lines: Vec<Line>) -> Lines {
        lines.retain(|line| line.points.iter().any(|point| point.1 > 0.0));
        let ((unit, length), setup) = (self.unit(), &self.load.setup);
        let mark = |at: f64, label: &str| Mark { x: at / length, y: None, label: label.into() };
        let warm_up = (setup.warm_up_seconds > 0.0).then(|| mark(setup.warm_up_seconds, "warm-up ends"));
        let arrivals = setup.arrivals_end_seconds.map(|end| mark(end, "arrivals end"));
        let x = Axis::new(format!("{unit} since the start"), Quantity::Number);
        Lines { marks: warm_up.into_iter().chain(arrivals).collect(), ..Lines::new(x, y, lines) }
    }
}
