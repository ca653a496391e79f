//! The result of `load`. Each of its trips is a request.

use toolfare_results::benchmark::{Figures, Lengths, Load, Run};
use toolfare_results::{RunKind, RunResult, VariantResult};

use super::Found;

/// `None` for any other file.
pub(super) fn read(text: &str) -> Result<Option<Vec<Found>>, String> {
    let Ok(result) = RunResult::from_json(text) else { return Ok(None) };
    let loads = result.variants.iter().filter_map(|variant| variant.load.as_ref());
    match result.kind {
        RunKind::Load if result.shard.is_some() => {
            Err("this is one shard of a load; `merge` them first".into())
        }
        RunKind::Load if { loads }.all(|load| load.setup.url.is_some()) => {
            Ok(Some(result.variants.iter().filter_map(run_of_load).collect()))
        }
        _ => Err(
            "this result measured no server; give one of `toolfare load --url URL --set agent.stream=true`"
                .into(),
        ),
    }
}

pub(crate) fn run_of_load(variant: &VariantResult) -> Option<Found> {
    let load = variant.load.as_deref()?;
    let (requests, latency) = (&load.requests, &load.latency);
    let served = latency.trip.count() as f64;
    let times = [&latency.first_token, &latency.per_output_token, &latency.trip];
    let percentile = |percent| times.map(|it| it.percentile(percent).map(|seconds| 1e3 * seconds));
    let seconds = load.ended_seconds - load.setup.warm_up_seconds;
    let mean = times.map(|it| it.mean().map(|seconds| 1e3 * seconds));
    let measured = Figures {
        mean,
        median: percentile(50.0),
        p95: percentile(95.0),
        throughput_rps: Some(served / seconds),
    };
    // Between its trips a conversation asks nothing of the server.
    let at_once = (latency.trip.sum().unwrap_or_default() / seconds).round().max(1.0) as u32;
    let arrivals = load.setup.arrivals.as_deref();
    let is_closed = arrivals.map_or(load.setup.traffic.contains("at once"), |it| it == "closed");
    let trips = variant.records.iter().flat_map(|record| &record.trips).filter(|trip| trip.tokens.input > 0);
    let pairs =
        Vec::from_iter(trips.map(|trip| [trip.tokens.input, trip.tokens.output.max(1)].map(|it| it as f64)));
    let sent = Load {
        rate: (!is_closed).then(|| served / load.window_seconds()),
        is_even: arrivals == Some("constant") && served == variant.conversations as f64,
        concurrency: is_closed.then_some(at_once),
        requests: Some(served as u64),
        input_tokens: requests.input_tokens as f64 / served,
        output_tokens: requests.output_tokens as f64 / served,
        shared_prefix_tokens: requests.cache_read_tokens as f64 / served,
        lengths: if pairs.len() > 1 { Lengths::Listed(pairs.into()) } else { Lengths::Fixed },
        ..Load::default()
    };
    let failed = 1.0 - served / requests.sent.max(1) as f64;
    Some((Run { source: variant.name.clone(), load: sent, measured }, failed))
}
