//! Runs of `calibrate`'s own on a real server, each of them a small `load`.

use std::fmt;
use std::num::{NonZeroU32, NonZeroU64};
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use toolfare_fixtures::{Prompt, Trace, Trip};
use toolfare_mock_providers::TimeSpan;
use toolfare_reports::format::{counted, number, seconds};
use toolfare_results::Keep;
use toolfare_results::benchmark::Run;
use toolfare_wire::{Message, Part, Protocol, Reply, Role, Settings, Usage};

use super::read::run_of_load;
use crate::engine::live::{Cap, Destination, Site};
use crate::experiments::load;
use crate::failure::Failure;
use crate::output;
use crate::scenario::load::{Arrivals, Rate};
use crate::scenario::{Override, Scenario};

/// Mostly reading, as an agent's requests are, and mostly writing.
const SHAPES: [Shape; 2] = [Shape { input: 16_000, output: 200 }, Shape { input: 400, output: 400 }];
/// A usual shape starts this many halvings down, and grows while the server is quick enough.
const HALVINGS: u32 = 7;
const FEWEST_TOKENS: Shape = Shape { input: 32, output: 16 };
/// The share of a shape's time that one request alone may take, so that its heavier runs fit in the rest.
const SHARE_ALONE: f64 = 0.02;
const REQUESTS_A_CLIENT: u32 = 3;
/// A processor may gain nothing from a batch, and its slots show only once there are more clients.
const FEWEST_CLIENTS: u32 = 8;
const MOST_CLIENTS: u32 = 4096;
/// Of the highest throughput.
const SHARE_AT_A_RATE: f64 = 0.8;
const FEWEST_AT_A_RATE: u32 = 12;
/// Twice the clients that gain less throughput than this have saturated the server.
const LEAST_GAIN: f64 = 1.1;
/// Each is one token in the common vocabularies.
const WORDS: [&str; 8] = [" one", " day", " the", " old", " man", " went", " to", " town"];

/// The tokens of a request and its reply, written `4000x200`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shape {
    input: u32,
    output: u32,
}

impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (input, output) = text.split_once(['x', 'X']).unwrap_or_default();
        match (input.trim().parse(), output.trim().parse()) {
            (Ok(input @ 1..=2_000_000), Ok(output @ 2..=100_000)) => Ok(Self { input, output }),
            _ => Err("write the tokens in and out, like 4000x200, with at least 2 out"),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.input, self.output)
    }
}

/// How a run's requests are sent. The fit can replay both exactly.
#[derive(Clone, Copy)]
enum Pattern {
    Clients(u32),
    Even { per_second: f64, requests: u32 },
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Clients(clients) => f.write_str(&counted(clients.into(), "client")),
            Self::Even { .. } => f.write_str("at an even rate"),
        }
    }
}

pub(crate) struct Bench<'a> {
    pub destination: Destination,
    /// `None` for the first that the server lists.
    pub model: Option<String>,
    /// With none, the usual ones, as large as the time allows.
    pub shapes: &'a [Shape],
    pub time: Duration,
    pub tokens: u64,
    pub warnings: &'a mut Vec<String>,
}

/// What one shape may still use.
struct Allowance {
    until: Instant,
    tokens: u64,
    is_interrupted: bool,
}

impl Bench<'_> {
    pub(crate) fn run(mut self) -> Result<Vec<Run>, Failure> {
        if self.model.is_none() {
            self.model = Some(Site::new(self.destination.clone())?.first_model()?);
        }
        let (began, mut runs) = (Instant::now(), Vec::new());
        let shapes = if self.shapes.is_empty() { &SHAPES } else { self.shapes };
        let (time, tokens) = (self.time / shapes.len() as u32, self.tokens / shapes.len() as u64);
        let mut left = Allowance { until: began + time, tokens, is_interrupted: false };
        // A server's first request is slow.
        self.measure(FEWEST_TOKENS, Pattern::Clients(1), &mut left)?
            .map_err(|why| Failure::Run(format!("the first requests failed: {why}")))?;
        for &shape in shapes {
            let sized = self.grow(shape, time.mul_f64(SHARE_ALONE), &mut left, &mut runs)?;
            sized.map(|shape| self.saturate(shape, &mut left, &mut runs)).transpose()?;
            (left.until, left.tokens) = (left.until + time, left.tokens + tokens);
        }
        Ok(runs)
    }

    /// Sends requests one at a time, and gives the largest shape that was served soon enough.
    fn grow(
        &mut self,
        full: Shape,
        soon: Duration,
        left: &mut Allowance,
        runs: &mut Vec<Run>,
    ) -> Result<Option<Shape>, Failure> {
        let halved = |times: u32| Shape {
            input: (full.input >> times).max(FEWEST_TOKENS.input),
            output: (full.output >> times).max(FEWEST_TOKENS.output),
        };
        let mut sizes =
            if self.shapes.is_empty() { (0..=HALVINGS).rev().map(halved).collect() } else { vec![full] };
        sizes.dedup();
        let mut served = None;
        for shape in sizes {
            let run = match self.measure(shape, Pattern::Clients(1), left)? {
                Ok(run) => run,
                Err(why) => {
                    self.warnings.push(format!("no run of {shape} tokens: {why}"));
                    break;
                }
            };
            let has_time = 2.0 * run.times()[2].unwrap_or_default() / 1e3 <= soon.as_secs_f64();
            runs.push(run);
            served = Some(shape);
            if !has_time {
                break;
            }
        }
        Ok(served)
    }

    /// Doubles the clients until throughput has twice stopped rising, which shows the queue. Clients keep in
    /// step, so a last run at an even rate shows how a prompt holds up the requests that are writing.
    fn saturate(&mut self, shape: Shape, left: &mut Allowance, runs: &mut Vec<Run>) -> Result<(), Failure> {
        let throughput =
            |runs: &[Run]| runs.last().and_then(|run| run.measured.throughput_rps).unwrap_or_default();
        let (mut clients, mut flat, mut highest) = (2, 0, throughput(runs));
        while (flat < 2 || clients <= FEWEST_CLIENTS) && clients <= MOST_CLIENTS {
            match self.measure(shape, Pattern::Clients(clients), left)? {
                Ok(run) => runs.push(run),
                Err(why) => {
                    let clients = Pattern::Clients(clients);
                    self.warnings.extend(
                        (flat == 0).then(|| format!("no run of {shape} tokens with {clients}: {why}")),
                    );
                    break;
                }
            }
            flat = if throughput(runs) < LEAST_GAIN * highest { flat + 1 } else { 0 };
            (clients, highest) = (2 * clients, highest.max(throughput(runs)));
        }
        let requests = (clients / 2).max(FEWEST_AT_A_RATE);
        runs.extend(self.measure(
            shape,
            Pattern::Even { per_second: SHARE_AT_A_RATE * highest, requests },
            left,
        )?);
        Ok(())
    }

    /// The inner error says why there is no run.
    fn measure(
        &self,
        shape: Shape,
        pattern: Pattern,
        left: &mut Allowance,
    ) -> Result<Result<Run, String>, Failure> {
        let (clients, rate, requests) = match pattern {
            Pattern::Clients(clients) => (NonZeroU32::new(clients), None, clients * REQUESTS_A_CLIENT),
            Pattern::Even { per_second, requests } => (None, Some(Rate { per_second }), requests),
        };
        let time = left.until.saturating_duration_since(Instant::now());
        match left.tokens < u64::from(requests) * u64::from(shape.input + shape.output) {
            _ if left.is_interrupted => return Ok(Err("it was interrupted".into())),
            _ if time.is_zero() => return Ok(Err("the time was up; raise --duration".into())),
            true => return Ok(Err("it would pass --max-tokens".into())),
            false => {}
        }
        let mut scenario = Scenario::of_traces("calibrate".into(), [Arc::new(self.trace(shape))]);
        let variant = &mut scenario.variants[0];
        *variant = variant.with(&Override::all(&[("agent.retries", "0")])?)?;
        let traffic = &mut variant.config.load;
        (traffic.concurrency, traffic.rate) = (clients, rate);
        (traffic.arrivals, traffic.conversations) =
            (rate.map(|_| Arrivals::Constant), NonZeroU64::new(requests.into()));
        traffic.duration = Some(TimeSpan(time));
        let destination =
            Destination { cap: Cap::new(None, Some(left.tokens), 1), ..self.destination.clone() };
        let result = load::scenario(&scenario, None, Some(destination.with_fresh_connections()), Keep::Few)?;
        let variant = &result.variants[0];
        let sums = variant.load.as_deref().expect("a load has its figures");
        left.tokens = left.tokens.saturating_sub(sums.requests.input_tokens + sums.requests.output_tokens);
        left.is_interrupted = result.partial;
        if let Some(failed) = sums.setbacks.values().next() {
            return Ok(Err(failed.example.clone()));
        }
        let Some((mut run, _)) = run_of_load(variant).filter(|_| !result.partial) else {
            return Ok(Err("it was stopped".into()));
        };
        (run.source, run.load.concurrency) = (shape.to_string(), clients.map(Into::into));
        run.load.rate = rate.map(|rate| rate.per_second);
        output::note(&format!(
            "{shape} tokens, {pattern}: {} a request, {} requests a second",
            seconds(run.times()[2].unwrap_or_default() / 1e3),
            number(run.measured.throughput_rps.unwrap_or_default()),
        ));
        Ok(Ok(run))
    }

    /// `load` opens each copy with a mark of its own, so that none is read from a cache.
    fn trace(&self, Shape { input, output }: Shape) -> Trace {
        let text = |tokens: u32| String::from_iter(WORDS.into_iter().cycle().take(tokens as usize));
        let protocol = self.destination.target.protocol().unwrap_or(Protocol::OpenAiChat);
        // vLLM, SGLang and llama.cpp then write until the limit.
        let other = Some((protocol, json!({ "ignore_eos": true }).into()));
        let settings =
            Settings { max_output_tokens: Some(output.into()), other, ..Settings::default() }.into();
        let prompt = Prompt {
            stream: true,
            settings,
            ..Prompt::new(protocol, self.model.as_deref().unwrap_or_default())
        };
        let trip = Trip {
            messages: vec![Message::text(Role::User, text(input))],
            usage: Some(Usage { input: input.into(), output: output.into(), ..Usage::default() }),
            ..Trip::new(prompt, Reply::of([Part::Text(text(output).into())]))
        };
        Trace { name: "calibrate".into(), trips: vec![trip], ..Trace::default() }
    }
}
