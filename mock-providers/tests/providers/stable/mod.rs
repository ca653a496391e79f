//! A program written against the seven stable items as version 0.1.0 has them. If it stops compiling, so
//! does somebody's own: change the crates back, not this file.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Debug;
use std::hash::Hash;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use toolfare_fixtures::{ReadError, Recording, Trace, read_file};
use toolfare_mock_providers::{ProviderConfig, Replay};
use toolfare_wire::Usage;
use wiremock::MockServer;

const _: fn(&Path) -> Result<Recording, ReadError> = read_file;
const _: fn(&ReadError) -> bool = ReadError::is_not_a_recording;
const _: fn(&Trace) -> String = Trace::to_json;
const _: fn(&mut Trace) = Trace::pin_bills;
const _: fn(&Usage) -> u64 = Usage::plain_input;
const _: fn(&Replay) -> usize = Replay::trips;
const _: fn(&Replay) -> Usage = Replay::usage;
const _: fn(&Replay) -> Option<f64> = Replay::cost_usd;
const _: fn(&Replay) -> Vec<String> = Replay::refusals;

const fn is_shareable<T: Send + Sync + 'static>() {}
const fn is_data<T: Clone + Debug + Default + PartialEq + Send + Sync + 'static>() {}
const fn is_stored<T: Serialize + DeserializeOwned>() {}
const fn is_key<T: Copy + Eq + Hash>() {}
const fn is_error<T: Error + Send + Sync + 'static>() {}

const _: () = {
    is_data::<(Recording, Trace, Usage, ProviderConfig)>();
    is_stored::<(Usage, ProviderConfig)>();
    is_key::<Usage>();
    is_error::<ReadError>();
    is_shareable::<Replay>();
};

fn file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn parcel() -> Trace {
    let Recording { traces, skipped, warnings } =
        read_file(&file("tests/providers/stable/parcel.json")).unwrap();
    let left_out: Vec<(String, String)> = skipped.into_iter().map(|it| (it.place, it.reason)).collect();
    assert_eq!((left_out, warnings), (Vec::new(), Vec::<String>::new()));
    let traces: Vec<Trace> = traces;
    traces.into_iter().next().unwrap()
}

fn tokens(input: u64, output: u64) -> Usage {
    Usage { input, cache_read: 0, cache_write: 0, cache_write_long: 0, output, reasoning: 0 }
}

/// Sends each request of the trace, and gives the statuses.
fn run_agent(server: &MockServer, trace: &Trace) -> Vec<String> {
    let status = |(path, body): (String, Vec<u8>)| {
        let mut socket = TcpStream::connect(server.address()).unwrap();
        let length = body.len();
        write!(socket, "POST {path} HTTP/1.0\r\nhost: mock\r\ncontent-length: {length}\r\n\r\n").unwrap();
        socket.write_all(&body).unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        response.split(' ').nth(1).unwrap().to_owned()
    };
    let sent = trace.trips.iter().zip(trace.requests());
    sent.map(|(trip, request)| status(trip.prompt.protocol.encode_request(&request))).collect()
}

#[test]
fn a_trace_is_taken_apart_and_put_together() {
    let Trace { name, origin, notes, usage_only, agent, ending, run_totals, trips, program_results } =
        parcel();
    let (name, notes, usage_only): (String, Vec<String>, bool) = (name, notes, usage_only);
    assert_eq!((name.as_str(), notes[0].as_str(), usage_only), ("parcel", "Written for a test.", false));
    assert_eq!((origin, ending, agent.max_tool_calls), (Default::default(), None, None::<u32>));
    assert_eq!(run_totals.map(|totals| totals.usage), None::<Usage>);

    let (trips, program_results): (Vec<_>, Vec<_>) = (trips, program_results);
    let first = &trips[0];
    assert_eq!((first.thread.as_str(), first.model().as_str(), first.restart), ("main", "gpt-4o", false));
    assert_eq!((first.usage, first.timing.total_ms), (Some(tokens(100, 20)), Some(800.0)));
    assert_eq!((first.prompt.tools.len(), first.messages.len(), first.echo.is_none()), (1, 1, true));
    assert_eq!(first.reply.calls().next().unwrap().arguments, r#"{"parcel":7}"#);
    assert_eq!(first.results[0].content, "In Ghent.");
    assert_eq!(first.exchanges()[0].1, Some(&first.results[0]));

    let trace = Trace { name, origin, notes, usage_only, agent, ending, run_totals, trips, program_results };
    assert!(trace.to_json().starts_with("{\n  \"toolfare_trace\": 1,"));
    let recording = Recording { traces: vec![trace], skipped: Vec::new(), warnings: Vec::new() };
    assert_eq!(recording, Recording { traces: vec![parcel()], ..Recording::default() });
}

#[test]
fn each_request_holds_its_whole_history() {
    let mut trace = parcel();
    let requests: Vec<_> = trace.requests().collect();
    let last = &requests[1];
    assert_eq!((last.model.as_str(), last.stream, last.cache_marks.len()), ("gpt-4o", false, 0));
    assert_eq!((last.system[0].as_str(), last.tools[0].name.as_str()), ("You track parcels.", "track"));
    assert_eq!(last.settings.max_output_tokens, None::<u64>);

    let mut messages: Vec<_> = last.messages.clone();
    let roles: Vec<String> = messages.iter().map(|message| format!("{:?}", message.role)).collect();
    assert_eq!(roles, ["User", "Assistant", "Tool"]);
    assert_eq!(messages[0].parts[0].as_text().unwrap().as_str(), "Where is parcel 7?");
    assert_eq!(messages[1].parts[0].as_call().unwrap().id, "call_1");
    assert_eq!(last.history().next_back().unwrap().as_result().unwrap().content, "In Ghent.");
    messages.truncate(1);
    assert_eq!(messages, requests[0].messages);

    trace.pin_bills();
    assert!(trace.trips.iter().all(|trip| trip.billed_as.is_some()));
    assert!(trace.requests().eq(requests));
}

#[test]
fn an_error_names_its_file_and_tells_a_foreign_one() {
    let missing = read_file(&file("missing.json")).unwrap_err();
    assert!(missing.to_string().contains("missing.json") && !missing.is_not_a_recording());
    assert!(read_file(&file("Cargo.toml")).unwrap_err().is_not_a_recording());
}

#[test]
fn usage_adds_up() {
    let one =
        Usage { input: 100, cache_read: 50, cache_write: 30, cache_write_long: 10, output: 9, reasoning: 4 };
    let mut sum = one + one;
    sum += one;
    assert_eq!(sum, [one; 3].into_iter().sum());
    let Usage { input, cache_read, cache_write, cache_write_long, output, reasoning } = sum;
    let counts: [u64; 6] = [input, cache_read, cache_write, cache_write_long, output, reasoning];
    assert_eq!((counts, sum.plain_input()), ([300, 150, 90, 30, 27, 12], 60));
}

#[tokio::test]
async fn a_mounted_trace_is_billed_as_recorded() {
    let server = MockServer::start().await;
    let replay: Replay = Replay::mount(&server, vec![parcel()]).await;
    assert_eq!(run_agent(&server, &parcel()), ["200", "200"]);
    assert_eq!((replay.trips(), replay.usage(), replay.refusals()), (2, tokens(250, 30), Vec::new()));
    // $2.50 and $10 a million.
    assert!((replay.cost_usd().unwrap() - 0.000_925).abs() < 1e-12);
}

#[tokio::test]
async fn a_configuration_sets_prices_and_quotas() {
    let mut config = ProviderConfig {
        model: None::<String>,
        cache: None,
        latency: None,
        reply_tokens: None::<u64>,
        context_window: Some(8_000_u64),
        prices: BTreeMap::new(),
        slots: None::<usize>,
        max_queue: None::<usize>,
        quota: Default::default(),
        faults: Default::default(),
    };
    let prices = config.prices.entry("gpt-4o".to_owned()).or_default();
    (prices.input, prices.output) = (Some(1000.0), Some(5000.0));
    config.quota.rpd = Some(1_u64);
    let server = MockServer::start().await;
    let replay: Replay = Replay::mount_with(&server, vec![parcel()], &config).await.unwrap();
    assert_eq!(run_agent(&server, &parcel()), ["200", "429"]);
    assert_eq!((replay.trips(), replay.refusals().len()), (1, 1));
    assert!((replay.cost_usd().unwrap() - 0.2).abs() < 1e-12);

    config.faults.server_error = 2.0;
    let refusal: Box<dyn Error> =
        Replay::mount_with(&server, Vec::new(), &config).await.err().unwrap().into();
    assert!(refusal.to_string().contains("faults"), "{refusal}");
}
