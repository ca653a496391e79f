//! Fits a batching server to benchmark runs, and predicts others with it.

mod live;
pub(crate) mod read;

use rayon::prelude::*;
use toolfare_mock_providers::batching::{fit, predict};
use toolfare_reports::format::{counted, number, percent};
use toolfare_results::benchmark::{Figures, Load, Run};
use toolfare_results::calibration::{Calibration, Fitted, Prediction};
use toolfare_results::server::{Reach, ServerModel, StepTimes};

pub(crate) use self::live::{Bench, Shape};
use crate::failure::Failure;

const FEWEST_LOADS: usize = 3;
const MOST_RUNS: usize = 200;
/// A run saturates the server if twice its requests would raise throughput by less than this.
const SATURATED_GAIN: f64 = 1.25;
/// A fit that misses a run end to end by more than this is doubted.
const DOUBTFUL_ERROR: f64 = 0.3;

const WHAT_TO_RUN: &str = "Run `toolfare calibrate --url URL`, or benchmark the server with 1 client, with a few \
    and with enough to saturate it, such as by `guidellm benchmark --profile sweep` or \
    `vllm bench serve --save-result --max-concurrency N`";

/// What the user knows of a replica.
#[derive(Clone, Copy, Default)]
pub(crate) struct Known {
    pub max_running: Option<u32>,
    pub kv_tokens: Option<u64>,
}

pub(crate) fn calibrate(
    mut runs: Vec<Run>,
    known: Known,
    mut warnings: Vec<String>,
) -> Result<Calibration, Failure> {
    check(&runs)?;
    for run in &mut runs {
        run.load.max_running = known.max_running.or(run.load.max_running);
    }
    let stated = runs.iter().filter_map(|run| run.load.max_running).max();
    let mut server = fit(&runs, stated, known.kv_tokens);
    // So the file holds the very server whose errors are shown.
    server.ms = StepTimes::of(server.ms.all().map(|ms| format!("{ms:.3e}").parse().unwrap_or(ms)));
    let reaches = runs.par_iter().map(|run| Reach { saturated: saturates(&server, run), ..reach(run) });
    server.measured = Some(reaches.reduce(Reach::default, Reach::with));
    warnings.extend(gaps(&server, &runs, known));
    let runs = runs.into_par_iter().map(|run| Fitted { fitted: predict(&server, &run.load), run }).collect();
    let mut calibration = Calibration { server, runs, rows: Vec::new(), warnings };
    let missed = calibration.error(2).filter(|(_, worst)| *worst > DOUBTFUL_ERROR);
    calibration.warnings.extend(missed.map(|(_, worst)| {
        format!(
            "the fit misses a run by {}; check that all are of one server, with the same settings and no other \
             traffic",
            percent(worst)
        )
    }));
    Ok(calibration)
}

pub(crate) fn predictions(server: &ServerModel, loads: Vec<Load>) -> Result<Vec<Prediction>, Failure> {
    let memory = server.kv_tokens.map_or(f64::INFINITY, |tokens| tokens as f64);
    if let Some(row) = loads.iter().position(|load| load.input_tokens > memory) {
        let (row, memory) = (row + 1, number(memory));
        return Err(Failure::Input(format!(
            "the prompts of load {row} do not fit in KV memory of {memory} tokens; leave it out, or give --kv-tokens"
        )));
    }
    let prediction = |load: Load| {
        let run = Run { measured: predict(server, &load), load, source: String::new() };
        let beyond_measured = server.measured.is_some_and(|it| it.passed_by(&reach(&run)).next().is_some());
        let Figures { mean: [ttft_ms, tpot_ms, e2e_ms], median, p95, throughput_rps } = run.measured;
        let (ttft_p95_ms, e2e_p50_ms, e2e_p95_ms) = (p95[0], median[2], p95[2]);
        let load = run.load;
        Prediction {
            ttft_ms,
            tpot_ms,
            e2e_ms,
            throughput_rps,
            ttft_p95_ms,
            e2e_p50_ms,
            e2e_p95_ms,
            beyond_measured,
            load,
        }
    };
    Ok(loads.into_par_iter().map(prediction).collect())
}

fn check(runs: &[Run]) -> Result<(), Failure> {
    let refuse = |problem: String, remedy: &str| Err(Failure::Input(format!("{problem}. {remedy}.")));
    if runs.len() > MOST_RUNS {
        let problem = format!("there are {} runs, and the most is {MOST_RUNS}", number(runs.len() as f64));
        return refuse(problem, "Give those of one server");
    }
    if let Some(run) = runs.iter().find(|run| run.times().contains(&None)) {
        let problem = format!(
            "{}: a run needs two of its times: to the first token, for each later one, and to the last",
            run.source
        );
        return refuse(problem, "Stream the replies, and ask for more than one token");
    }
    let is_repeat = |at: usize| {
        let load = &runs[at].load;
        let sent = |load: &Load| (load.rate, load.concurrency, load.replicas());
        runs[..at].iter().any(|it| it.load.has_shape_of(load) && sent(&it.load) == sent(load))
    };
    match (0..runs.len()).filter(|at| !is_repeat(*at)).count() {
        FEWEST_LOADS.. => Ok(()),
        few => {
            let few = counted(few as f64, "load");
            refuse(
                format!("too few points: a fit needs runs at {FEWEST_LOADS} loads, and these are at {few}"),
                WHAT_TO_RUN,
            )
        }
    }
}

/// Those that wait are in no batch.
fn reach(run: &Run) -> Reach {
    let [first, _, whole] = run.times().map(|ms| ms.unwrap_or(1.0));
    let writing = (run.under_way() * (1.0 - first / whole)).max(1.0);
    let (requests, context_tokens) = (writing.round(), (writing * run.context_tokens()).round());
    Reach { requests, context_tokens, input_tokens: run.load.input_tokens.round(), saturated: false }
}

fn saturates(server: &ServerModel, run: &Run) -> bool {
    let throughput = |times: f64| {
        let concurrency = Some((times * run.under_way().round().clamp(1.0, 4096.0)) as u32);
        let load = Load {
            rate: None,
            concurrency,
            requests: None,
            duration_s: None,
            replicas: None,
            ..run.load.clone()
        };
        predict(server, &load).throughput_rps.unwrap_or_default()
    };
    throughput(2.0) < SATURATED_GAIN * throughput(1.0)
}

/// What the runs could not show.
fn gaps(server: &ServerModel, runs: &[Run], known: Known) -> impl Iterator<Item = String> {
    let Reach { requests, saturated, .. } = server.measured.unwrap_or_default();
    let unsaturated = (!saturated).then(|| {
        format!(
            "the runs never reached saturation, so any heavier load is a guess; add runs with more than {} at once, \
             until throughput stops rising",
            counted(requests, "request")
        )
    });
    let one_shape = runs.iter().all(|run| run.load.has_shape_of(&runs[0].load)).then(|| {
        "the runs have only one shape, so other lengths are a guess; add some with long prompts and short replies, \
         and the reverse"
            .into()
    });
    let remedy = "give --kv-tokens, which vLLM and SGLang print when they start";
    let is_stated = runs.iter().any(|run| run.load.max_running.is_some());
    let memory = match (known.kv_tokens, server.kv_tokens) {
        (Some(_), _) => None,
        (None, None) => {
            Some(format!("the runs do not show the size of KV memory, so nothing is ever evicted; {remedy}"))
        }
        (None, Some(_)) => (one_shape.is_some() && !is_stated)
            .then(|| format!("the queue is put down to KV memory, but may be a running limit; {remedy}")),
    };
    [unsaturated, one_shape, memory].into_iter().flatten()
}
