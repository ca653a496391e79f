//! The result files of GuideLLM, AIPerf, inference-perf and `vllm bench serve`.

use serde_json::Value;
use toolfare_results::benchmark::{Figures, Lengths, Load, Run};

use super::Found;

/// `None` where no document is a result. `vllm bench serve` appends one for each run.
pub(super) fn read(documents: &[Value]) -> Option<Vec<Found>> {
    fn listed(document: &Value) -> &[Value] {
        let list = document.get("benchmarks").unwrap_or(document).as_array();
        list.map_or(std::slice::from_ref(document), Vec::as_slice)
    }
    let readers = [guidellm, guidellm_row, aiperf, inference_perf, vllm];
    let all = Vec::from_iter(documents.iter().flat_map(listed));
    let numbered = |(document, number): (&&Value, usize)| {
        let (run, failed) = readers.iter().find_map(|read| read(document))?;
        Some((
            Run { source: if all.len() > 1 { format!("run {number}") } else { String::new() }, ..run },
            failed,
        ))
    };
    Some(Vec::from_iter(all.iter().zip(1..).filter_map(numbered))).filter(|found| !found.is_empty())
}

/// GuideLLM's CSV export.
pub(super) fn read_csv(text: &str) -> Option<Vec<Found>> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let names = reader.headers().ok()?.clone();
    names.iter().find(|name| *name == "Successful Requests")?;
    let row = |cells: csv::StringRecord| Value::from_iter(names.iter().zip(&cells));
    read(&reader.records().map(|cells| cells.map(row)).collect::<Result<Vec<_>, _>>().ok()?)
}

/// The first of `places` that holds a finite number, perhaps as text.
fn number(value: &Value, places: &[&str]) -> Option<f64> {
    let mut found = places.iter().filter_map(|place| value.pointer(place));
    found.find_map(|it| it.as_f64().or_else(|| it.as_str()?.parse().ok()).filter(|it| it.is_finite()))
}

/// `time` gives one of a request's three times in milliseconds, by the tool's name for a statistic.
fn figures(
    statistics: [&str; 3],
    throughput_rps: Option<f64>,
    time: impl Fn(usize, &str) -> Option<f64>,
) -> Figures {
    let [mean, median, p95] = statistics.map(|statistic| [0, 1, 2].map(|at| time(at, statistic)));
    Figures { mean, median, p95, throughput_rps }
}

/// `lengths` are the mean and standard deviation of input and output. They are taken to be spread evenly.
fn shaped(load: Load, lengths: [(Option<f64>, Option<f64>); 2]) -> Load {
    let [input_tokens, output_tokens] = lengths.map(|(mean, _)| mean.unwrap_or_default());
    let spread = lengths
        .map(|(mean, deviation)| deviation.zip(mean).map_or(0.0, |(by, mean)| 3_f64.sqrt() * by / mean));
    Load {
        input_tokens,
        output_tokens,
        lengths: Lengths::Uniform(spread.map(|it| it.clamp(0.0, 1.0))),
        ..load
    }
}

fn found(load: Load, measured: Figures, served: f64, failed: Option<f64>) -> Option<Found> {
    let failed = failed.unwrap_or_default();
    Some((
        Run { load, measured, source: String::new() },
        if served > 0.0 { failed / (failed + served) } else { 1.0 },
    ))
}

/// What a GuideLLM strategy sent. One that ran out of time left some `unfinished`.
fn strategy(
    strategy: &Value,
    served: f64,
    unfinished: Option<f64>,
    seconds: Option<f64>,
    most: Option<f64>,
) -> Load {
    let kind = strategy["type_"].as_str().unwrap_or_default();
    let rate = number(strategy, &["/rate"]).filter(|_| matches!(kind, "constant" | "poisson"));
    let concurrency = match kind {
        "synchronous" => Some(1.0),
        _ if rate.is_some() => number(strategy, &["/max_concurrency"]),
        _ => number(strategy, &["/streams"]).or(most).or(number(strategy, &["/max_concurrency"])),
    };
    let duration_s = seconds.filter(|_| unfinished > Some(0.0));
    let (concurrency, requests) =
        (concurrency.map(|it| it.round() as u32), duration_s.is_none().then_some(served as u64));
    Load { rate, is_even: kind == "constant", concurrency, requests, duration_s, ..Load::default() }
}

fn guidellm(run: &Value) -> Option<Found> {
    let total =
        |kind| number(run, &[&format!("/metrics/request_totals/{kind}"), &format!("/request_totals/{kind}")]);
    let metric =
        |name: &str, statistic: &str| number(run, &[&format!("/metrics/{name}/successful/{statistic}")]);
    let sent = ["/config/strategy", "/scheduler/strategy", "/args/strategy"]
        .iter()
        .find_map(|it| run.pointer(it))?;
    let (served, most) = (total("successful")?, metric("request_concurrency", "max"));
    let load = strategy(sent, served, total("incomplete"), number(run, &["/duration"]), most);
    let lengths =
        ["prompt_token_count", "output_token_count"].map(|it| (metric(it, "mean"), metric(it, "std_dev")));
    // Its `time_per_output_token_ms` includes the wait for the first.
    let names = [("time_to_first_token_ms", 1.0), ("inter_token_latency_ms", 1.0), ("request_latency", 1e3)];
    let time = |at: usize, statistic: &str| Some(metric(names[at].0, statistic)? * names[at].1);
    let measured =
        figures(["mean", "median", "percentiles/p95"], metric("requests_per_second", "mean"), time);
    found(shaped(load, lengths), measured, served, total("errored"))
}

/// A row of GuideLLM's CSV export, where lists and objects are JSON within a cell.
fn guidellm_row(row: &Value) -> Option<Found> {
    let cell = |name: &str| number(row, &[&format!("/{name}")]);
    let within = |name: &str| serde_json::from_str::<Value>(row[name].as_str()?).ok();
    let percentile = |name: &str, at: usize| {
        within(&format!("Successful {name} [min, 0.1, 1, 5, 10, 25, 75, 90, 95, 99, max]"))?[at].as_f64()
    };
    let metric = |name: &str, statistic: &str| match statistic {
        "p95" => percentile(name, 8),
        _ => cell(&format!("Successful {name} {statistic}")),
    };
    let (served, most) = (cell("Successful Requests")?, percentile("Request concurrency", 10));
    let load =
        strategy(&within("Args")?["strategy"], served, cell("Incomplete Requests"), cell("Duration"), most);
    let lengths =
        ["Prompt token count", "Output token count"].map(|it| (metric(it, "mean"), metric(it, "std dev")));
    let names = [("Time to first token ms", 1.0), ("Inter token latency ms", 1.0), ("Request latency", 1e3)];
    let time = |at: usize, statistic: &str| Some(metric(names[at].0, statistic)? * names[at].1);
    let measured = figures(["mean", "median", "p95"], metric("Requests per second", "mean"), time);
    found(shaped(load, lengths), measured, served, cell("Errored Requests"))
}

fn aiperf(run: &Value) -> Option<Found> {
    let metric = |name: &str, statistic: &str| number(run, &[&format!("/{name}/{statistic}")]);
    let (served, config) = (metric("request_count", "avg")?, &run["input_config"]);
    // Later releases list phases, of which the last is measured.
    let phases = &config["phases"];
    let sent =
        config.get("loadgen").or(phases.as_array().and_then(|it| it.last())).unwrap_or(&phases["profiling"]);
    let load = Load {
        rate: number(sent, &["/request_rate", "/rate"]),
        is_even: ["arrival_pattern", "request_rate_mode", "type"].iter().any(|key| sent[key] == "constant"),
        concurrency: number(sent, &["/concurrency"]).map(|it| it as u32),
        requests: Some(served as u64),
        ..Load::default()
    };
    let lengths =
        ["input_sequence_length", "output_sequence_length"].map(|it| (metric(it, "avg"), metric(it, "std")));
    let names = ["time_to_first_token", "inter_token_latency", "request_latency"];
    let measured =
        figures(["avg", "p50", "p95"], metric("request_throughput", "avg"), |at, it| metric(names[at], it));
    found(shaped(load, lengths), measured, served, metric("error_request_count", "avg"))
}

/// One stage. The summary of all stages states no load, and is passed over.
fn inference_perf(run: &Value) -> Option<Found> {
    let metric = |place: &str| number(run, &[&format!("/successes/{place}")]);
    let served = metric("count")?;
    let concurrency = number(run, &["/load_summary/concurrency"]).map(|it| it as u32);
    let rate = number(run, &["/load_summary/requested_rate"]).filter(|_| concurrency.is_none());
    rate.or(concurrency.map(f64::from))?;
    let lengths = [["prompt_len", "prompt_tokens"], ["output_len", "output_tokens"]].map(|names| {
        let read = |statistic| names.iter().find_map(|name| metric(&format!("{name}/{statistic}")));
        // Of an even spread, from its quartiles.
        (read("mean"), read("p75").zip(read("p25")).map(|(high, low)| (high - low) / 3_f64.sqrt()))
    });
    // Its own time for each token counts the stream's events, which may be more than its tokens.
    let names = [Some("time_to_first_token"), None, Some("request_latency")];
    let time =
        |at: usize, statistic: &str| Some(1e3 * metric(&format!("latency/{}/{statistic}", names[at]?))?);
    let mut measured = figures(["mean", "median", "p95"], metric("throughput/requests_per_sec"), time);
    let load = shaped(Load { rate, concurrency, requests: Some(served as u64), ..Load::default() }, lengths);
    let [first, each, whole] = &mut measured.mean;
    *each = whole.zip(*first).map(|(whole, first)| (whole - first) / (load.output_tokens - 1.0));
    found(load, measured, served, number(run, &["/failures/count"]))
}

/// SGLang's `bench_serving` writes the same, with another name for the whole time.
fn vllm(run: &Value) -> Option<Found> {
    let field = |name: &str| number(run, &[&format!("/{name}")]);
    let (served, input) = (field("completed")?, field("total_input_tokens")?);
    let rate = field("request_rate");
    // With neither a rate nor a bound, all are sent at once.
    let concurrency = field("max_concurrency").or(rate.is_none().then_some(served)).map(|it| it as u32);
    let deviation = |name: &str| {
        let all = Vec::from_iter(run[name].as_array()?.iter().filter_map(Value::as_f64));
        let mean = all.iter().sum::<f64>() / all.len() as f64;
        Some((all.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / all.len().max(1) as f64).sqrt())
    };
    let output = field("total_output_tokens").map(|all| all / served);
    let lengths = [(Some(input / served), deviation("input_lens")), (output, deviation("output_lens"))];
    let is_even = run["burstiness"] == "inf" || field("burstiness") > Some(10.0);
    let load = Load { rate, is_even, concurrency, requests: Some(served as u64), ..Load::default() };
    let names = [&["ttft"][..], &["tpot"], &["e2el", "e2e_latency"]];
    let time = |at: usize, statistic: &str| {
        names[at].iter().find_map(|name| field(&format!("{statistic}_{name}_ms")))
    };
    let measured = figures(["mean", "median", "p95"], field("request_throughput"), time);
    found(shaped(load, lengths), measured, served, field("num_prompts").map(|sent| sent - served))
}
