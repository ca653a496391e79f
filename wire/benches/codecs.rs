//! Parsing and encoding, for each protocol: a 60 KB agent request and a 100-piece reply.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};
use serde_json::{Value, json};
use toolfare_wire::{
    Envelope, Message, Part, Protocol, Reply, Request, Role, Route, Tool, ToolCall, ToolResult, Usage,
};

const PIECES: usize = 100;

/// Together, more than a decoder remembers.
const CONVERSATIONS: usize = 200;

fn agent_request(conversation: usize) -> Request {
    let schema =
        json!({"type": "object", "properties": {"id": {"type": "string", "description": "The order"}}});
    let tools = (0..16).map(|i| Tool {
        name: format!("tool_{i}").into(),
        description: "Looks up an order and lists its lines. ".repeat(5).into(),
        parameters: Some((&schema).into()),
        ..Tool::default()
    });
    let rounds = (0..24).flat_map(|i| {
        let arguments = json!({"id": format!("{conversation}-{i}")}).to_string().into();
        let call = ToolCall {
            id: format!("call_{conversation}_{i}").into(),
            name: "tool_0".into(),
            arguments,
            ..ToolCall::default()
        };
        let lines = Vec::from_iter(
            (0..48).map(|line| json!({"sku": format!("{conversation}-{i}-{line}"), "quantity": line})),
        );
        let result = ToolResult::answering(&call, json!({"lines": lines}).to_string());
        [Message::new(Role::Assistant, [Part::Call(call)]), Message::new(Role::Tool, [Part::Result(result)])]
    });
    Request {
        model: "model".into(),
        system: ["Answer from the tools alone. ".repeat(60).into()].into(),
        tools: tools.collect(),
        messages: [Message::text(Role::User, "Check every order.")].into_iter().chain(rounds).collect(),
        stream_usage: true,
        ..Request::default()
    }
}

fn codecs(criterion: &mut Criterion) {
    let request = agent_request(0);
    let reply = Reply::of([Part::Text("word ".repeat(PIECES).into())]);
    let envelope = Envelope { request: &request, reply: &reply, usage: Some(Usage::default()), created: 0 };
    for protocol in Protocol::ALL {
        let route = Route::from(protocol);
        let (_, body) = protocol.encode_request(&request);
        let others =
            Vec::from_iter((1..CONVERSATIONS).map(|it| protocol.encode_request(&agent_request(it)).1));
        let mut others = others.iter().cycle();
        let stream = route.encode_stream(&envelope, PIECES).into_bytes();
        let open = || route.encode_stream(black_box(&envelope), PIECES);
        criterion
            .benchmark_group(protocol.name())
            .bench_function("decode resent request", |b| {
                b.iter(|| route.decode_request(black_box(&body)).unwrap())
            })
            .bench_function("decode new history", |b| {
                b.iter(|| route.decode_request(others.next().unwrap()).unwrap())
            })
            .bench_function("serde_json, to a Value", |b| {
                b.iter(|| serde_json::from_slice::<Value>(black_box(&body)).unwrap())
            })
            .bench_function("encode request", |b| b.iter(|| protocol.encode_request(black_box(&request))))
            .bench_function("encode reply", |b| b.iter(|| route.encode_reply(black_box(&envelope))))
            .bench_function("open stream", |b| b.iter(open))
            .bench_function("encode stream whole", |b| b.iter(|| open().into_bytes()))
            .bench_function("encode stream frame by frame", |b| {
                b.iter(|| {
                    let mut stream = open();
                    (0..PIECES).for_each(|_| drop(black_box(stream.take_frames(1))));
                    stream.into_bytes()
                })
            })
            .bench_function("decode stream", |b| {
                b.iter(|| protocol.decode_response(200, black_box(&stream)).unwrap())
            });
    }
}

criterion_group!(benches, codecs);
criterion_main!(benches);
