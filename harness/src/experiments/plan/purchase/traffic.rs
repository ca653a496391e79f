//! The traffic that units are sized for: a demand, or the recordings at their own times.

use std::collections::BTreeMap;

use toolfare_mock_providers::{MINUTES_A_MONTH, Offer, Place, ProviderSettings};
use toolfare_reports::format::{counted, number};

use super::sample::{self, Conversation, Request, mean};
use super::timeline::Timeline;
use crate::engine::Prepared;
use crate::engine::traffic::{Schedule, Traffic};
use crate::experiments::plan::footprint::{BUSY, copies};
use crate::experiments::plan::planner::Planner;
use crate::failure::Failure;
use crate::scenario::load::{Arrivals, LoadConfig};

/// In a plot of a recording.
const POINTS: f64 = 120.0;

pub(super) struct Asked {
    pub sample: Vec<Conversation>,
    pub timeline: Timeline,
    /// Conversations a minute, over the whole month.
    pub mean_rate: f64,
    /// Weighted tokens a minute, of input and output units.
    pub peak_tokens: [f64; 2],
    /// Seconds, and the weighted tokens a minute from then on.
    pub over_time: Vec<(f64, f64)>,
    /// Conversations a minute; `None` where they arrive as recorded.
    pub peak_rate: Option<f64>,
    pub words: String,
}

impl Asked {
    /// `calm` names the kind of units and limits nothing. With no demand, traffic fills the `size` that is set.
    pub(super) fn of(
        planner: &Planner<'_>,
        calm: &ProviderSettings,
        size: Option<[f64; 2]>,
    ) -> Result<(Offer, Self), Failure> {
        let (demand, load) = (planner.goal.demand, planner.load);
        let of_users = demand.and_then(|demand| demand.mean_rate());
        let rate = of_users.or(load.rate.map(|rate| 60.0 * rate.per_second)).filter(|rate| *rate > 0.0);
        let is_dated =
            rate.is_none() && load.arrivals.is_none() && planner.prepared.variant.is_length_trace();
        if load.arrivals() == Arrivals::Recorded || is_dated {
            return match of_users {
                None => Self::recorded(planner, calm),
                Some(_) => {
                    Err(Failure::Input("recorded arrivals have their own times; leave out --users".into()))
                }
            };
        }
        if rate.is_none() && size.is_none() {
            return Err(Failure::Input(
                "say what traffic the units are for: --users 1000 --per-user 5/day, or --arrivals recorded"
                    .into(),
            ));
        }
        let (offer, sample) = play(planner, calm, copies(planner, rate.unwrap_or(BUSY)))?;
        let each = tokens(&sample);
        let peak_factor = demand.map_or(1.0, |demand| demand.peak_factor);
        let filling =
            || size.map(|size| size[0] / offer.units_for(each)[0] / peak_factor).filter(|it| it.is_finite());
        let mean_rate = rate.or_else(filling).unwrap_or(BUSY);
        let day = &planner.goal.daily_curve;
        let of_mean = |height: &f64| mean_rate * height * day.len() as f64 / day.iter().sum::<f64>();
        let curve = Vec::from_iter(day.iter().map(of_mean));
        let (rates, shape) = match (&curve[..], peak_factor) {
            ([], 1.0) => (vec![mean_rate], "day and night".into()),
            ([], _) => (
                vec![mean_rate * peak_factor],
                format!("on average, all in busy times of {} times that", number(peak_factor)),
            ),
            _ => (curve.clone(), "on average, on the daily curve".into()),
        };
        let timeline =
            Timeline::drawn(planner, &sample, &Vec::from_iter(rates.iter().map(|rate| rate / 60.0)))?;
        let part =
            |(index, rate): (usize, &f64)| (86_400.0 * index as f64 / curve.len() as f64, rate * each[0]);
        let chosen = if rate.is_none() { ", which would fill the units that are set" } else { "" };
        let asked = Self {
            sample,
            timeline,
            mean_rate,
            peak_tokens: each.map(|tokens| tokens * mean_rate * peak_factor),
            over_time: curve.iter().chain(curve.last()).enumerate().map(part).collect(),
            peak_rate: Some(mean_rate * peak_factor),
            words: format!("{} a minute {shape}{chosen}", counted(mean_rate, "conversation")),
        };
        Ok((offer, asked))
    }

    fn recorded(planner: &Planner<'_>, calm: &ProviderSettings) -> Result<(Offer, Self), Failure> {
        // A recording is sent once, so in one of a what-if's cases.
        let Prepared { variant, seed, is_one_of_several, .. } = planner.prepared;
        let one_case = is_one_of_several.then(|| Prepared::new(variant, *seed)).transpose()?;
        let (arrivals, weights) = (Some(Arrivals::Recorded), variant.config.load.weights.clone());
        let load =
            LoadConfig { arrivals, weights, think_time: planner.load.think_time, ..LoadConfig::default() };
        let planner =
            &Planner { prepared: one_case.as_ref().unwrap_or(planner.prepared), load: &load, ..*planner };
        let traffic = Traffic::new(load.clone(), &planner.prepared.scripts, *seed)?;
        let (mut schedule, count) = (Schedule::new(&traffic), planner.weights().count() as f64);
        let copies = std::iter::from_fn(|| {
            let next = schedule.peek()?;
            schedule.pop();
            let first = Place {
                trace: traffic.trace_of(next.conversation),
                trip: 0,
                conversation: next.conversation,
            };
            Some((first, next.due, 1.0 / count))
        });
        let (offer, sample) = play(planner, calm, copies)?;
        let timeline =
            Timeline::recorded(&sample, traffic.horizon.unwrap_or_default().as_secs_f64().max(60.0));
        let width = (timeline.seconds / POINTS / 60.0).ceil() * 60.0;
        let mut busiest =
            BTreeMap::from_iter((0..=(timeline.seconds / width).ceil() as u64).map(|at| (at, 0.0_f64)));
        let mut peak_tokens = [0.0_f64; 2];
        for (at, tokens) in timeline.minutes() {
            busiest.entry((at / width) as u64).and_modify(|most| *most = most.max(tokens[0]));
            peak_tokens = [0, 1].map(|side| peak_tokens[side].max(tokens[side]));
        }
        let span = match timeline.seconds / 3600.0 {
            hours @ ..48.0 => counted(hours, "hour"),
            hours => counted(hours / 24.0, "day"),
        };
        let asked = Self {
            sample,
            mean_rate: 60.0 * count / timeline.seconds,
            timeline,
            peak_tokens,
            over_time: busiest.into_iter().map(|(at, tokens)| (at as f64 * width, tokens)).collect(),
            peak_rate: None,
            words: format!(
                "{} as recorded over {span}, whose peak is the busiest minute",
                counted(count, "conversation")
            ),
        };
        Ok((offer, asked))
    }

    /// Weighted tokens a minute that units could serve.
    pub(super) fn mean_tokens(&self) -> [f64; 2] {
        tokens(&self.sample).map(|each| each * self.mean_rate)
    }

    pub(super) fn a_month(&self, amount: impl Fn(&Request) -> f64) -> f64 {
        mean(&self.sample, amount) * self.mean_rate * MINUTES_A_MONTH
    }
}

fn play(
    planner: &Planner<'_>,
    calm: &ProviderSettings,
    copies: impl Iterator<Item = (Place, std::time::Duration, f64)>,
) -> Result<(Offer, Vec<Conversation>), Failure> {
    let provider = planner.prepared.provider(calm)?;
    let played =
        provider.offer().map(|offer| (offer.clone(), sample::play(planner, (&provider, offer), copies)));
    played.filter(|(_, sample)| mean(sample, |_| 1.0) > 0.0).ok_or_else(|| {
        Failure::Input(
            "no call that is sent is answered by the units' model; set provider.provisioned.model".into(),
        )
    })
}

/// What the mean conversation takes of input and output units.
fn tokens(sample: &[Conversation]) -> [f64; 2] {
    [0, 1].map(|side| mean(sample, |it| if it.claim.is_too_long { 0.0 } else { it.claim.takes[side] }))
}
