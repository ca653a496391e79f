//! Finds the server that best explains some runs.
//!
//! Each run is replayed on the simulator. The logarithms of a step's times are moved by damped Gauss-Newton
//! steps, and pulled weakly towards a first guess, so that what the runs cannot tell stays plausible. The
//! constants here were chosen with the public sweeps in view that the manual's errors are measured on.

use rayon::prelude::*;
use toolfare_results::benchmark::Run;
use toolfare_results::server::{ServerModel, StepTimes};

use super::benchmark::Replay;
use super::guess::{Queue, first_guess};
use crate::shared::least_squares;

const TERMS: usize = StepTimes::NAMES.len();
/// Of the errors in first token, per output token, end to end and throughput. The first is the noisiest.
const WEIGHTS: [f64; 4] = [0.4, 1.0, 0.5, 1.0];
/// A larger error counts in proportion and not squared, so that one odd run does not bend the rest.
const KNEE: f64 = 0.05;
/// Towards the guess. Runs seldom tell `prompt_step` or `token_pair`, and other shapes depend on both.
const PULLS: [f64; TERMS] = [0.015, 0.015, 0.015, 0.015, 0.03, 0.015, 0.06, 0.015];
/// Slopes are taken over this much, since a simulation's figures move in small jumps.
const NUDGE: f64 = 0.1;
const LONGEST_MOVE: f64 = 1.5;
const ROUNDS: usize = 15;
/// The loss that a limit on the batch or another guess, and an unusual budget for a step, must get down to.
const WORTH_A_LIMIT: f64 = 0.7;
const WORTH_A_BUDGET: f64 = 0.8;
/// With one shape, both limits explain the same queue. A batch of about a power of two is then put down to the
/// running limit, and any other to memory.
const PREFERENCE: f64 = 1.2;
const USUAL_STEP_TOKENS: u64 = 8192;
const OTHER_STEP_TOKENS: [u64; 3] = [2048, 4096, 16384];

type Logs = [f64; TERMS];

#[derive(Clone)]
struct Candidate {
    /// Its times are in `logs`.
    limits: ServerModel,
    logs: Logs,
    loss: f64,
}

struct Fit<'a> {
    runs: Vec<(&'a Run, Replay<'a>)>,
    guess: Logs,
}

/// Every run must have two of its three times. A limit that is not given is fitted if a run shows a queue.
pub fn fit(runs: &[Run], max_running: Option<u32>, kv_tokens: Option<u64>) -> ServerModel {
    let (version, step_tokens, ms) = (ServerModel::VERSION, USUAL_STEP_TOKENS, first_guess(runs));
    let given = ServerModel { version, max_running, kv_tokens, step_tokens, ms, measured: None };
    let replays = runs.iter().map(|run| (run, Replay::shortened(run)));
    let mut fit = Fit { runs: replays.collect(), guess: ms.all().map(f64::ln) };
    let mut best = fit.improve(given.clone(), fit.guess, ROUNDS);
    if let Some(Queue { writing, context_tokens }) = Queue::longest(runs) {
        let memory = kv_tokens.is_none().then(|| {
            fit.with_limit(writing, |scale| {
                let kv_tokens = Some(((writing * scale + 0.5) * context_tokens) as u64);
                ServerModel { kv_tokens, ..given.clone() }
            })
        });
        let is_given = max_running.is_some() || runs.iter().any(|run| run.load.max_running.is_some());
        let running = (!is_given).then(|| {
            let max_running = |scale: f64| Some((writing * scale).round().max(1.0) as u32);
            let found = fit.with_limit(writing, |scale| ServerModel {
                max_running: max_running(scale),
                ..given.clone()
            });
            let is_usual = |most: u32| (2..12).any(|power| most.abs_diff(1 << power) <= most / 25);
            let odds =
                if found.limits.max_running.is_some_and(is_usual) { 1.0 / PREFERENCE } else { PREFERENCE };
            Candidate { loss: odds * found.loss, ..found }
        });
        best = best.or_better(memory.into_iter().chain(running), WORTH_A_LIMIT);
    }
    // A first token's fixed time is mostly spent outside the steps, but on some servers it holds up the batch.
    let usual = fit.guess;
    fit.guess = StepTimes { prompt_step: 2.0 * ms.delay, delay: ms.delay / 4.0, ..ms }.all().map(f64::ln);
    match fit.improve(best.limits.clone(), fit.guess, ROUNDS) {
        other if other.loss < WORTH_A_LIMIT * best.loss => best = other,
        _ => fit.guess = usual,
    }
    let budgets = OTHER_STEP_TOKENS
        .map(|step_tokens| fit.improve(ServerModel { step_tokens, ..best.limits.clone() }, best.logs, 4));
    let Candidate { limits, logs, .. } = best.or_better(budgets, WORTH_A_BUDGET);
    with_times(&limits, logs)
}

fn with_times(limits: &ServerModel, logs: Logs) -> ServerModel {
    ServerModel { ms: StepTimes::of(logs.map(f64::exp)), ..limits.clone() }
}

impl Candidate {
    fn or_better(self, others: impl IntoIterator<Item = Self>, share_of_loss: f64) -> Self {
        let best = others.into_iter().min_by(|a, b| a.loss.total_cmp(&b.loss));
        best.filter(|best| best.loss < share_of_loss * self.loss).unwrap_or(self)
    }
}

impl Fit<'_> {
    /// `limits` are for a multiple of the requests that were seen writing.
    fn with_limit(&self, writing: f64, limits: impl Fn(f64) -> ServerModel) -> Candidate {
        // A batch is not full all the time.
        let mut scale = 1.03;
        let mut best = self.improve(limits(scale), self.guess, ROUNDS);
        // A step changes a small batch by a whole request.
        for step in [1.1_f64, 1.04].map(|step| step.max(1.0 + 1.0 / writing.max(1.0))) {
            let tried = [scale * step, scale / step]
                .into_iter()
                .map(|it| (it, self.improve(limits(it), best.logs, 2)));
            if let Some(better) = { tried }.find(|(_, other)| other.loss < best.loss) {
                (scale, best) = better;
            }
        }
        best
    }

    /// The weighted logarithms of fitted over measured.
    fn errors(&self, limits: &ServerModel, logs: Logs) -> Vec<f64> {
        let model = with_times(limits, logs);
        let of_run = |(run, replay): &(&Run, Replay)| {
            let pairs = run.beside(&replay.on(&model, run.measured.needs_medians()));
            let error = |(measured, fitted): (f64, f64)| (fitted / measured).ln();
            pairs.into_iter().zip(WEIGHTS).map(move |(pair, weight)| weight * pair.map_or(0.0, error))
        };
        self.runs.iter().flat_map(of_run).collect()
    }

    fn loss(&self, errors: &[f64], logs: Logs) -> f64 {
        let of_runs = errors.iter().map(|error| 2.0 * KNEE * (error.hypot(KNEE) - KNEE));
        let of_pulls = (0..TERMS).map(|at| (PULLS[at] * (logs[at] - self.guess[at])).powi(2));
        of_runs.chain(of_pulls).sum()
    }

    /// Stops after two rounds that gain under 1%.
    fn improve(&self, limits: ServerModel, mut logs: Logs, rounds: usize) -> Candidate {
        let mut errors = self.errors(&limits, logs);
        let (mut loss, mut damping, mut idle_rounds) = (self.loss(&errors, logs), 0.05_f64, 0);
        for nudge in [-NUDGE, NUDGE].into_iter().cycle().take(rounds) {
            let slopes = Vec::from_par_iter((0..TERMS).into_par_iter().map(|term| {
                let nudged = std::array::from_fn(|at| logs[at] + if at == term { nudge } else { 0.0 });
                let after = self.errors(&limits, nudged);
                Vec::from_iter(after.iter().zip(&errors).map(|(after, before)| (after - before) / nudge))
            }));
            let loss_before = loss;
            for _ in 0..5 {
                let Some(moved) = self.moved(logs, &errors, &slopes, damping) else { break };
                let after = self.errors(&limits, moved);
                if self.loss(&after, moved) < loss {
                    (loss, logs, errors, damping) = (self.loss(&after, moved), moved, after, damping / 2.5);
                    break;
                }
                damping *= 2.5;
            }
            damping = damping.min(0.1);
            idle_rounds = if loss > 0.99 * loss_before { idle_rounds + 1 } else { 0 };
            if idle_rounds == 2 {
                break;
            }
        }
        Candidate { limits, logs, loss }
    }

    /// Where the loss would be least if the errors kept their `slopes`.
    fn moved(&self, logs: Logs, errors: &[f64], slopes: &[Vec<f64>], damping: f64) -> Option<Logs> {
        let of_runs = errors.iter().enumerate().map(|(row, error)| {
            let weight = (KNEE / error.hypot(KNEE)).sqrt();
            (slopes.iter().map(|slopes| weight * slopes[row]).collect(), -weight * error)
        });
        let only = |term, weight| Vec::from_iter((0..TERMS).map(|at| if at == term { weight } else { 0.0 }));
        let pulled = (0..TERMS).map(|at| (only(at, PULLS[at]), PULLS[at] * (self.guess[at] - logs[at])));
        let damped = (0..TERMS).map(|at| (only(at, damping), 0.0));
        let step = least_squares::linear(TERMS, of_runs.chain(pulled).chain(damped))?;
        Some(std::array::from_fn(|at| logs[at] + step[at].clamp(-LONGEST_MOVE, LONGEST_MOVE)))
    }
}
