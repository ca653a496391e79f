//! Small traces, and short ways to send their requests.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use toolfare_fixtures::{Prompt, Trace, Trip};
use toolfare_mock_providers::{Answer, Call, Place, Provider, ProviderConfig, Rejection};
use toolfare_wire::{
    ApiError, Message, Part, Protocol, Reply, Request, Role, Tool, ToolCall, ToolResult, Usage,
};

pub(crate) const CLAUDE: &str = "claude-sonnet-4-6";
pub(crate) const GPT: &str = "gpt-4o";

pub(crate) fn config(toml: &str) -> ProviderConfig {
    toml::from_str(toml).unwrap()
}

pub(crate) fn provider(traces: &[&Trace], toml: &str) -> Provider {
    Provider::new(traces.iter().map(|&trace| Arc::new(trace.clone())).collect(), &config(toml).into(), 7)
        .unwrap()
}

/// Why the table is refused, whether in reading it or in using it.
pub(crate) fn config_error(toml: &str) -> String {
    match toml::from_str::<ProviderConfig>(toml) {
        Ok(config) => Provider::new(Vec::new(), &config.into(), 7).err().unwrap().to_string(),
        Err(error) => error.to_string(),
    }
}

pub(crate) fn assumption(provider: &Provider, key: &str) -> String {
    provider.assumptions().into_iter().filter(|(about, _)| *about == key).map(|(_, text)| text).collect()
}

pub(crate) fn protocol(model: &str) -> Protocol {
    if model.contains("claude") { Protocol::Anthropic } else { Protocol::OpenAiChat }
}

pub(crate) fn tokens(input: u64, output: u64) -> Usage {
    Usage { input, output, ..Usage::default() }
}

pub(crate) fn tool(name: &str, description: &str) -> Tool {
    let schema = json!({ "type": "object", "properties": { "order": { "type": "integer" } } });
    Tool {
        name: name.into(),
        description: description.into(),
        parameters: Some(schema.into()),
        ..Tool::default()
    }
}

pub(crate) fn text(text: &str) -> Reply {
    Reply::of([Part::Text(text.into())])
}

pub(crate) fn failure(status: u16) -> Reply {
    Reply { error: Some(ApiError { status, ..ApiError::default() }), ..Reply::default() }
}

/// Two rounds of one call and an answer, billed 1000, 1100 and 1200 tokens in and 40 out.
pub(crate) fn refund(model: &str) -> Trace {
    asking(model, "Please refund order 123, which arrived broken on 2026-03-01.")
}

pub(crate) fn asking(model: &str, question: &str) -> Trace {
    let prompt = Prompt {
        protocol: protocol(model),
        host: None,
        model: model.into(),
        system: ["You handle returns for a furniture shop. Check each order before refunding.".into()].into(),
        tools: [tool("find_order", "Finds an order."), tool("refund_order", "Refunds an order.")].into(),
        settings: Arc::default(),
        cache_marks: Vec::new(),
        stream: false,
    };
    let round = |name: &str, result: &str| {
        let (id, arguments) = (format!("call_{name}").into(), r#"{"order":123,"full":true}"#.into());
        let call = ToolCall { id, name: name.into(), arguments, ..ToolCall::default() };
        let results = vec![ToolResult::answering(&call, result)];
        Trip { results, ..Trip::new(prompt.clone(), Reply::of([Part::Call(call)])) }
    };
    let mut trips = vec![
        Trip { messages: vec![Message::text(Role::User, question)], ..round("find_order", "paid at 09:15") },
        round("refund_order", "transaction tx-81"),
        Trip::new(prompt.clone(), text("Your order has been refunded.")),
    ];
    for (trip, input) in trips.iter_mut().zip([1000, 1100, 1200]) {
        trip.usage = Some(tokens(input, 40));
    }
    Trace { name: "refund".into(), trips, ..Trace::default() }
}

/// One trip with no content for each usage.
pub(crate) fn usage_only(model: &str, usages: &[Usage]) -> Trace {
    let prompt =
        Prompt { system: Arc::default(), tools: Arc::default(), ..refund(model).trips[0].prompt.clone() };
    let trip = |&usage| Trip { usage: Some(usage), ..Trip::new(prompt.clone(), Reply::default()) };
    Trace { usage_only: true, trips: usages.iter().map(trip).collect(), ..Trace::default() }
}

pub(crate) fn request(trace: &Trace, trip: usize) -> Request {
    trace.requests().nth(trip).unwrap()
}

pub(crate) fn edit_history(request: &mut Request, edit: impl Fn(&mut Part)) {
    for message in &mut request.messages {
        Arc::make_mut(&mut message.parts).iter_mut().for_each(&edit);
    }
}

/// A call for a trip of the first trace.
pub(crate) fn placed(request: &Request, trip: usize, conversation: u64) -> Call<'_> {
    let place = Some(Place { trace: 0, trip, conversation });
    Call { protocol: protocol(&request.model), request, place, attempt: 0 }
}

pub(crate) fn send_at(
    provider: &Provider,
    millis: u64,
    request: &Request,
    trip: usize,
) -> Result<Answer, Rejection> {
    provider.handle(Duration::from_millis(millis), placed(request, trip, 0))
}

pub(crate) fn send(provider: &Provider, request: &Request, trip: usize) -> Answer {
    send_at(provider, 0, request, trip).unwrap()
}

/// Sends as a client that knows nothing of toolfare.
pub(crate) fn send_unplaced(provider: &Provider, request: &Request) -> Result<Answer, Rejection> {
    provider.handle(Duration::ZERO, Call { place: None, ..placed(request, 0, 0) })
}

/// Plays a whole trace, a trip every ten seconds.
pub(crate) fn play(trace: &Trace, toml: &str) -> Vec<Answer> {
    let provider = provider(&[trace], toml);
    let trips = trace.requests().enumerate();
    trips.map(|(trip, request)| send_at(&provider, 10_000 * trip as u64, &request, trip).unwrap()).collect()
}

/// Text of `count` tokens in any vocabulary.
pub(crate) fn filler(count: usize) -> String {
    " the".repeat(count)
}

#[track_caller]
pub(crate) fn assert_near(actual: f64, expected: f64, share: f64) {
    assert!((actual - expected).abs() <= expected * share, "{actual} is not within {share} of {expected}");
}
