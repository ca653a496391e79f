//! Benchmark results, each recognised by what it holds.

mod own;
pub(crate) mod table;
mod tools;

use std::path::{Path, PathBuf};

use serde_json::Value;
use toolfare_fixtures::{files_in, read_text};
use toolfare_mock_providers::batching::MOST_REPLICAS;
use toolfare_results::benchmark::{Load, Run};

pub(super) use self::own::run_of_load;
use super::WHAT_TO_RUN;
use crate::failure::Failure;

const MOST_TOKENS: f64 = 1e7;
const MOST_CLIENTS: u32 = 100_000;
/// More failures than this share spoil the figures of the rest.
const MOST_FAILED: f64 = 0.05;

/// A run as a file has it, and the share of its requests that failed.
type Found = (Run, f64);

/// A folder stands for the results in it. What is left out or doubted goes to `warnings`.
pub(crate) fn runs(paths: &[PathBuf], warnings: &mut Vec<String>) -> Result<Vec<Run>, Failure> {
    let mut runs = Vec::new();
    for path in paths {
        let before = runs.len();
        for file in if path.is_dir() { files_in(path)? } else { vec![path.clone()] } {
            match read(&file)? {
                Some(found) => runs.extend(found),
                None => warnings.push(format!("{}: skipped, as it is no benchmark result", file.display())),
            }
        }
        if runs.len() == before {
            return Err(Failure::Input(format!(
                "{} holds no benchmark result of GuideLLM, AIPerf, inference-perf, `vllm bench serve` or \
                 `toolfare load`, and no table of runs. {WHAT_TO_RUN}.",
                path.display()
            )));
        }
    }
    let usable = runs.into_iter().filter_map(|(run, failed)| usable(run, failed, warnings).transpose());
    usable.collect()
}

fn read(path: &Path) -> Result<Option<Vec<Found>>, Failure> {
    let text = read_text(path)?;
    let in_file = |problem: String| Failure::Input(format!("{}: {problem}", path.display()));
    let found = if text.trim_start().starts_with(['{', '[']) {
        let documents =
            serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<Vec<Value>, _>>();
        let documents =
            documents.map_err(|error| in_file(format!("{error}. Copy or export it again, whole.")))?;
        own::read(&text).map_err(in_file)?.or_else(|| tools::read(&documents))
    } else {
        match tools::read_csv(&text) {
            None => table::read(&text, path)?.map(|runs| runs.into_iter().map(|run| (run, 0.0)).collect()),
            found => found,
        }
    };
    let named = |(run, failed): Found| {
        let source = format!("{}: {}", path.display(), run.source).trim_end_matches([':', ' ']).to_owned();
        (Run { source, ..run }, failed)
    };
    Ok(found.map(|found| found.into_iter().map(named).collect()))
}

fn usable(mut run: Run, failed: f64, warnings: &mut Vec<String>) -> Result<Option<Run>, Failure> {
    if failed > MOST_FAILED {
        warnings.push(format!("{}: left out, as {:.0}% of its requests failed", run.source, 100.0 * failed));
        return Ok(None);
    }
    check(&run.load).map_err(|problem| Failure::Input(format!("{}: {problem}", run.source)))?;
    let figures = &mut run.measured;
    let times = [&mut figures.mean, &mut figures.median, &mut figures.p95].into_iter().flatten();
    let impossible = times
        .chain([&mut figures.throughput_rps])
        .filter_map(|it| it.take_if(|it| !(1e-6..1e10).contains(it)));
    if impossible.count() > 0 {
        warnings
            .push(format!("{}: a figure that cannot be, such as a time below 0, is left out", run.source));
    }
    run.load.concurrency = run.load.concurrency.or_else(|| unstated_bound(&run));
    Ok(Some(run))
}

fn check(load: &Load) -> Result<(), &'static str> {
    let is_length = |tokens: f64| (1.0..=MOST_TOKENS).contains(&tokens);
    let is_above_0 = |value: Option<f64>| value.is_none_or(|it| (1e-6..1e9).contains(&it));
    Err(match load {
        _ if !is_length(load.input_tokens) || !is_length(load.output_tokens) => {
            "a run needs its mean input and output tokens, each from 1 to 10,000,000"
        }
        Load { rate: None, concurrency: None, .. } => "a run needs its rate or its concurrency",
        _ if !is_above_0(load.rate) || !is_above_0(load.duration_s) => {
            "a rate and a duration must be above 0"
        }
        _ if load.concurrency.is_some_and(|it| !(1..=MOST_CLIENTS).contains(&it)) => {
            "concurrency must be from 1 to 100,000"
        }
        _ if !(1..=MOST_REPLICAS).contains(&load.replicas()) => "replicas must be from 1 to 10,000",
        _ if load.max_running == Some(0) || load.requests == Some(0) => {
            "max_running and requests must be at least 1"
        }
        _ if !(0.0..=load.input_tokens).contains(&load.shared_prefix_tokens) => {
            "the shared prefix is part of the input, so it cannot be longer"
        }
        _ => return Ok(()),
    })
}

/// Clients hold requests back without saying so. Then far fewer were under way than the backlog would be.
fn unstated_bound(run: &Run) -> Option<u32> {
    let (rate, served) = (run.load.rate?, run.measured.throughput_rps?);
    let sending = run.load.duration_s.or(run.load.requests.map(|count| count as f64 / rate))?;
    let under_way = served * run.times()[2]? / 1e3;
    let is_held_back = served < 0.9 * rate && (rate - served) * sending / 2.0 > 1.3 * under_way;
    is_held_back.then(|| (under_way.ceil() as u32).min(MOST_CLIENTS))
}
