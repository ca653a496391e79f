//! Many conversations' requests in order of time, and what a meter makes of them.
//!
//! Traffic repeats: its end comes before its start, and a drawn request that falls past the end comes at the
//! start. So it is in its steady state throughout, however long a conversation lasts.

use rayon::prelude::*;
use toolfare_mock_providers::Meter;

use super::sample::{Conversation, Request, mean};
use crate::engine::draw::Draw;
use crate::experiments::plan::planner::Planner;
use crate::failure::Failure;
use crate::scenario::load::Arrivals;

const DAY: f64 = 86_400.0;
const USUAL_REQUESTS: f64 = 400_000.0;
const MOST_REQUESTS: f64 = 20e6;
/// Seconds. Far longer than a meter remembers, and a whole number of each seller's windows.
const SETTLING: f64 = 600.0;
/// A bucket's depth carries a part of each peak, which would show in a day folded shorter than this.
const MOST_FOLDS: f64 = 6.0;
const LONGEST_DAYS: f64 = 3650.0;
/// Its multiples spread over 0 to 1 more evenly than chance would, so the mix of traces is as weighted.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

pub(super) struct Timeline {
    requests: Vec<Request>,
    /// In order of time: the second, a place in `requests`, and the conversation.
    sent: Vec<(f64, u32, u32)>,
    conversations: usize,
    pub seconds: f64,
}

/// Shares of the whole traffic.
pub(super) struct Excess {
    /// Of the requests, those that the units did not serve whole.
    pub requests: f64,
    pub tokens: f64,
    pub cost: f64,
    /// Those with a request that more units would have served.
    pub conversations: f64,
}

impl Timeline {
    /// Each conversation once, when it began. It lasts `seconds` at least.
    pub(super) fn recorded(sample: &[Conversation], seconds: f64) -> Self {
        let starts = sample.iter().enumerate().map(|(index, it)| (index, it.began));
        let timeline = Self::of(sample, starts, |at| at, seconds);
        Self { seconds: timeline.sent.last().map_or(seconds, |last| last.0.max(seconds)), ..timeline }
    }

    /// `curve` holds the rate in each equal part of a day, in conversations a second.
    pub(super) fn drawn(
        planner: &Planner<'_>,
        sample: &[Conversation],
        curve: &[f64],
    ) -> Result<Self, Failure> {
        let (parts, trips) = (curve.len() as f64, mean(sample, |_| 1.0));
        let rate = curve.iter().sum::<f64>() / parts;
        let wanted = (planner.sample.max(USUAL_REQUESTS / trips) / rate).min(LONGEST_DAYS * DAY);
        // A busy day has too many requests. A share of its conversations is sent, and each part of the day is
        // folded to that share of its length, which keeps its rate.
        let (part, days, folds) = match curve {
            [_] => ((wanted / SETTLING).ceil().max(2.0) * SETTLING, 1.0, 1.0),
            _ => (
                DAY / parts,
                (wanted / DAY).ceil(),
                (DAY / wanted).min(DAY / parts / SETTLING).min(MOST_FOLDS).floor().max(1.0),
            ),
        };
        let (folded, whole) = (part / folds, days * parts * part);
        let count = (rate * whole / folds).round().max(1.0);
        if count * trips > MOST_REQUESTS {
            return Err(Failure::Input(format!(
                "sizing the units of `{}` would take over 20,000,000 requests; plan a share of the users and multiply, \
                 or lower --sample",
                planner.prepared.variant.name
            )));
        }
        let (by_part, by_weight) = (totals(curve.iter().copied()), totals(sample.iter().map(|it| it.weight)));
        let starts = (0..count as u64).map(|conversation| {
            let index = conversation as f64;
            let in_days = days
                * match planner.load.arrivals() {
                    Arrivals::Constant => (index + 0.5) / count,
                    _ => Draw::Gap { conversation }.uniform(planner.prepared.seed),
                };
            let (of_day, within) = locate(&by_part, in_days.fract());
            let start = (in_days.floor() * parts + of_day as f64) * part + (within + index % folds) * folded;
            (locate(&by_weight, (index * GOLDEN_RATIO).fract()).0, start)
        });
        let fold = |at: f64| (at % whole / part).floor() * folded + at % whole % part % folded;
        Ok(Self::of(sample, starts, fold, whole / folds))
    }

    /// `starts` are places in `sample`, each with a time.
    fn of(
        sample: &[Conversation],
        starts: impl Iterator<Item = (usize, f64)>,
        fold: impl Fn(f64) -> f64,
        seconds: f64,
    ) -> Self {
        let (mut requests, mut places) = (Vec::<Request>::new(), Vec::new());
        for conversation in sample {
            places.push(requests.len()..requests.len() + conversation.requests.len());
            requests.extend(&conversation.requests);
        }
        let (mut sent, mut conversations) = (Vec::new(), 0);
        for (index, start) in starts {
            let send =
                |place: usize| (fold(start + requests[place].offset), place as u32, conversations as u32);
            sent.extend(places[index].clone().map(send));
            conversations += 1;
        }
        sent.par_sort_unstable_by_key(|&(at, place, conversation)| (at.to_bits(), conversation, place));
        Self { requests, sent, conversations, seconds }
    }

    /// A request that finds no room is not sent again, and does not delay its conversation.
    pub(super) fn excess(&self, mut meter: Meter) -> Excess {
        let mut serve = |at: f64, Request { claim, lasts, .. }: &Request| {
            let share = if claim.is_too_long { 0.0 } else { meter.room(at, claim).unwrap_or(0.0) };
            if share > 0.0 {
                meter.take(claim, *lasts);
            }
            share
        };
        let from = self.seconds - SETTLING;
        for &(at, place, _) in &self.sent[self.sent.partition_point(|it| it.0 < from)..] {
            serve(at - from, &self.requests[place as usize]);
        }
        let (mut all, mut left, mut hindered) = ([0.0; 3], [0.0; 3], vec![false; self.conversations]);
        for &(at, place, conversation) in &self.sent {
            let request = &self.requests[place as usize];
            let rest = 1.0 - serve(at + SETTLING, request);
            let amounts = [1.0, request.claim.takes[0], request.cost_usd.unwrap_or(0.0)];
            for (index, share) in [rest.ceil(), rest, rest].into_iter().enumerate() {
                all[index] += amounts[index];
                left[index] += amounts[index] * share;
            }
            hindered[conversation as usize] |= rest > 0.0 && !request.claim.is_too_long;
        }
        let [requests, tokens, cost] =
            [0, 1, 2].map(|at| if all[at] > 0.0 { left[at] / all[at] } else { 0.0 });
        let conversations = hindered.iter().filter(|it| **it).count() as f64 / self.conversations as f64;
        Excess { requests, tokens, cost, conversations }
    }

    /// Each minute of the clock in which the units are asked for something: its start in seconds, and the tokens.
    pub(super) fn minutes(&self) -> impl Iterator<Item = (f64, [f64; 2])> {
        let minute = |at: f64| (at / 60.0).floor() * 60.0;
        self.sent.chunk_by(move |a, b| minute(a.0) == minute(b.0)).map(move |sent| {
            let claims =
                sent.iter().map(|it| self.requests[it.1 as usize].claim).filter(|it| !it.is_too_long);
            (minute(sent[0].0), claims.fold([0.0; 2], |sum, it| [sum[0] + it.takes[0], sum[1] + it.takes[1]]))
        })
    }
}

/// The running total, from 0.
fn totals(amounts: impl Iterator<Item = f64>) -> Vec<f64> {
    amounts.fold(vec![0.0], |mut totals, amount| {
        totals.push(totals[totals.len() - 1] + amount);
        totals
    })
}

/// The amount in which a `share` of the total falls, and how far into it.
fn locate(totals: &[f64], share: f64) -> (usize, f64) {
    let point = share * totals[totals.len() - 1];
    let index = (totals.partition_point(|total| *total <= point) - 1).min(totals.len() - 2);
    (index, (point - totals[index]) / (totals[index + 1] - totals[index]))
}
