//! Sends a benchmark's load to a simulated server.

use std::collections::VecDeque;

use toolfare_results::benchmark::{Figures, Lengths, Load, Run};
use toolfare_results::server::ServerModel;

use super::cluster::Cluster;
use super::memory::Prefix;
use super::replica::{Job, Served};
use crate::shared::digest::digest;

/// For a run that does not say when it stopped.
const REQUESTS_A_CLIENT: u64 = 10;
const USUAL_REQUESTS: u64 = 1000;
/// A longer run has long been steady, or else is so overloaded that its figures tell nothing more.
const MOST_REQUESTS: u64 = 200_000;

/// What `load` would measure on the server.
pub fn predict(model: &ServerModel, load: &Load) -> Figures {
    Replay::new(load, MOST_REQUESTS).on(model, true)
}

/// A load with its draws made, so that every server meets the same requests.
pub(super) struct Replay<'a> {
    load: &'a Load,
    /// When each is due, its input and its output.
    requests: Vec<(f64, u64, u64)>,
}

impl<'a> Replay<'a> {
    /// Only until it is steady, since a fit replays it hundreds of times. A queue with no bound never is.
    pub(super) fn shortened(run: &'a Run) -> Self {
        let under_way = (run.under_way() * f64::from(run.load.replicas())) as u64;
        let is_bounded = run.load.concurrency.is_some();
        let most = if is_bounded { under_way.saturating_mul(REQUESTS_A_CLIENT) } else { MOST_REQUESTS };
        Self::new(&run.load, most.clamp(USUAL_REQUESTS, MOST_REQUESTS / 10))
    }

    fn new(load: &'a Load, most: u64) -> Self {
        let usual = match (load.duration_s, load.concurrency) {
            (Some(_), _) => most,
            (None, Some(clients)) if load.rate.is_none() => REQUESTS_A_CLIENT * u64::from(clients),
            (None, _) => USUAL_REQUESTS,
        };
        let in_time = load.rate.zip(load.duration_s).map(|(rate, seconds)| (rate * seconds).ceil() as u64);
        let count = load.requests.or(in_time).unwrap_or(usual).clamp(1, most);
        let chance = |purpose: u8, at: u64| (digest((purpose, at)) >> 11) as f64 / (1_u64 << 53) as f64;
        let gap = |at| if load.is_even { 1.0 } else { -(1.0 - chance(0, at)).ln() };
        let sizes = |at: u64| match &load.lengths {
            Lengths::Fixed => [1.0; 2],
            // Draws go in pairs of opposites, so that a short run has its mean too.
            Lengths::Uniform(spread) => [0, 1].map(|part| {
                let side = if at.is_multiple_of(2) { 1.0 } else { -1.0 };
                1.0 + side * spread[part] * (2.0 * chance(1 + part as u8, at / 2) - 1.0)
            }),
            Lengths::Listed(pairs) => pairs[(chance(1, at) * pairs.len() as f64) as usize],
        };
        let drawn = Vec::from_iter((0..count).map(|at| (gap(at), sizes(at))));
        let mean = |read: fn(&(f64, [f64; 2])) -> f64| drawn.iter().map(read).sum::<f64>() / count as f64;
        let seconds = load.rate.map_or(0.0, |rate| 1.0 / rate / mean(|it| it.0));
        let scales = [load.input_tokens / mean(|it| it.1[0]), load.output_tokens / mean(|it| it.1[1])];
        let requests = drawn.iter().scan(0.0, |due, (gap, sizes)| {
            let [input, output] = [0, 1].map(|part| (sizes[part] * scales[part]).round().max(1.0) as u64);
            Some((std::mem::replace(due, *due + gap * seconds), input, output))
        });
        Self { load, requests: requests.collect() }
    }

    pub(super) fn on(&self, model: &ServerModel, with_percentiles: bool) -> Figures {
        let Self { load, requests } = self;
        let model = ServerModel { max_running: load.max_running.or(model.max_running), ..model.clone() };
        let mut cluster = Cluster::new(model, load.replicas());
        let clients = load.concurrency.map_or(requests.len(), |clients| clients as usize).min(requests.len());
        // A closed loop numbers its requests as `load` does, so a client keeps to a replica if it can.
        let (mut idle, mut numbers) = (VecDeque::from_iter(0..clients as u64), Vec::new());
        let (mut times, mut now, mut ended) = (<[Vec<f64>; 3]>::default(), 0.0_f64, 0.0);
        let cached_share = load.shared_prefix_tokens / load.input_tokens;
        loop {
            let next = requests.get(numbers.len()).filter(|_| !idle.is_empty());
            match (next, cluster.due()) {
                (Some(&(at, input, output)), due) if due.is_none_or(|due| at.max(now) <= due) => {
                    let ticket = numbers.len() as u64;
                    let number = idle.pop_front().filter(|_| load.rate.is_none()).unwrap_or(ticket);
                    let prefix = Prefix::Given((cached_share * input as f64) as u64);
                    now = now.max(at);
                    numbers.push(number);
                    cluster.accept(now, cluster.replica_of(number), Job { ticket, input, output, prefix });
                }
                (_, Some(due)) if times[2].is_empty() || load.duration_s.is_none_or(|end| due <= end) => {
                    now = due;
                    cluster.advance(&mut |Served { ticket, output, arrived, first_token, done, .. }| {
                        let Some(done) = done else { return };
                        idle.push_back(numbers[ticket as usize] + clients as u64);
                        times[0].push(1e3 * (first_token - arrived));
                        times[1]
                            .extend((output > 1).then(|| 1e3 * (done - first_token) / (output - 1) as f64));
                        times[2].push(1e3 * (done - arrived));
                        ended = done;
                    });
                }
                _ => break,
            }
        }
        let mean =
            times.each_ref().map(|all| (!all.is_empty()).then(|| all.iter().sum::<f64>() / all.len() as f64));
        let throughput_rps = Some(times[2].len() as f64 / ended);
        let [median, p95] = [0.5, 0.95].map(|share| {
            times.each_mut().map(|all| {
                let rank = ((share * all.len() as f64).ceil() as usize)
                    .checked_sub(1)
                    .filter(|_| with_percentiles)?;
                Some(*all.select_nth_unstable_by(rank, f64::total_cmp).1)
            })
        });
        Figures { mean, median, p95, throughput_rps }
    }
}
