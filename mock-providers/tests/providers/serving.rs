//! Replay through real sockets.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolfare_fixtures::{Trace, read_file};
use toolfare_mock_providers::{Place, TOOL_RESULTS_PATH};
use toolfare_wire::{Message, Part, Protocol, Reply, Request, Role, ToolResult, Usage};

use crate::client::*;
use crate::support::*;

const RESPONSES: Protocol = Protocol::OpenAiResponses;

fn refund_in(protocol: Protocol) -> Trace {
    let mut trace = refund(GPT);
    for (index, trip) in trace.trips.iter_mut().enumerate() {
        (trip.prompt.protocol, trip.reply.id) = (protocol, format!("resp_{index}").into());
    }
    trace
}

fn said(trips: &[(Reply, Usage)]) -> Vec<String> {
    let parts = trips.iter().flat_map(|(reply, _)| reply.parts.iter());
    parts
        .filter_map(|part| part.as_call().map(|call| &call.name).or(part.as_text()))
        .map(|it| it.to_string())
        .collect()
}

const REFUND: [&str; 3] = ["find_order", "refund_order", "Your order has been refunded."];

#[tokio::test]
async fn a_trace_of_any_protocol_is_served_in_every_protocol_plain_and_streamed() {
    for recorded in Protocol::ALL {
        // Gemini takes only an object as a result.
        let as_object = |tool: &str| json!({"note": as_recorded(tool)}).to_string();
        let mut trace = refund_in(recorded);
        for result in trace.trips.iter_mut().flat_map(|trip| &mut trip.results) {
            result.content = as_object(&result.name).into();
        }
        let client = serve(&[&trace], "");
        for (served, stream) in Protocol::ALL.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let first = Request { stream, stream_usage: stream, ..request(&trace, 0) };
            let trips = client.converse(served, first, as_object).await;
            assert_eq!(said(&trips), REFUND, "{recorded} as {served}");
            assert!(trips.iter().all(|(_, usage)| usage.output == 40 && usage.input > 0));
            if served == recorded {
                assert_eq!(inputs(&trips), [1000, 1100, 1200], "{served}");
            }
        }
    }
}

#[tokio::test]
async fn fifty_interleaved_conversations_each_get_their_turns_in_order() {
    let trace = refund(GPT);
    let client = serve(&[&trace], "");
    let all = (0..50).map(|_| client.converse(Protocol::OpenAiChat, request(&trace, 0), as_recorded));
    for trips in join_all(all).await {
        assert_eq!(said(&trips), REFUND);
    }
}

#[tokio::test]
async fn changed_results_and_tool_definitions_are_replayed_and_counted() {
    let trace = refund(GPT);
    let client = serve(&[&trace], "");
    let longer = |tool: &str| as_recorded(tool).replace("09:15", "17:40").replace("81", "95") + &filler(100);
    let trips = client.converse(Protocol::OpenAiChat, request(&trace, 0), longer).await;
    assert_eq!(said(&trips), REFUND);
    assert_near(trips[2].1.input as f64, 1400.0, 0.01);

    let mut first = request(&trace, 0);
    Arc::make_mut(&mut first.tools)[0].description = format!("Finds an order.{}", filler(1000)).into();
    let trips = client.converse(Protocol::OpenAiChat, first, as_recorded).await;
    assert_near((inputs(&trips).iter().sum::<u64>() - 3300) as f64, 3000.0, 0.05);
}

#[tokio::test]
async fn a_request_that_fits_no_trace_or_breaks_a_rule_gets_a_400() {
    let trace = refund(CLAUDE);
    let client = serve(&[&trace], "");
    let other =
        Request { messages: vec![Message::text(Role::User, "Write a haiku.")].into(), ..request(&trace, 0) };
    let error = client.ask(Protocol::Anthropic, &other).await.0.error.unwrap();
    assert_eq!(error.status, 400);
    assert!(error.message.contains("trip 1 of \"refund\"") && error.message.contains("haiku"), "{error:?}");

    let mut unanswered = request(&trace, 1);
    unanswered.messages[2] = Message::text(Role::User, "Well?");
    let error = client.ask(Protocol::Anthropic, &unanswered).await.0.error.unwrap();
    assert!(error.status == 400 && error.message.contains("tool_result"), "{error:?}");
}

#[tokio::test]
async fn headers_name_the_place_and_the_attempt() {
    let trace = refund(GPT);
    let (client, attempts) = serve_provider(provider(&[&trace], "").unpaced());
    let first = || client.request(Protocol::OpenAiChat, &request(&trace, 0));
    let place = Place { trace: 0, trip: 2, conversation: u64::MAX };
    assert_eq!(place.to_string().parse(), Ok(place));
    let (_, body) =
        json_of(first().header(Place::HEADER, "0/2/9").header("x-stainless-retry-count", "2")).await;
    assert_eq!(body["choices"][0]["message"]["content"], REFUND[2]);
    assert_eq!(*attempts.0.lock().unwrap(), [2]);
    for wrong in ["0/3/9", "1/0/9", "0/2", "a/b/c"] {
        assert_eq!(json_of(first().header(Place::HEADER, wrong)).await.0, 400, "{wrong}");
    }
}

/// The request that answers `reply`'s call, and leaves the history to the server.
fn continuing(trace: &Trace, reply: &Reply, result: &str) -> Request {
    let result = Part::Result(ToolResult::answering(reply.calls().next().unwrap(), result));
    let messages = vec![Message::new(Role::Tool, [result])];
    Request { messages: messages.into(), previous_response_id: Some(reply.id.clone()), ..request(trace, 0) }
}

#[tokio::test]
async fn each_chain_of_stored_responses_is_billed_for_its_own_history() {
    let trace = refund_in(RESPONSES);
    let client = serve(&[&trace], "");
    let (first, _) = client.ask(RESPONSES, &request(&trace, 0)).await;
    let (short, _) = client.ask(RESPONSES, &continuing(&trace, &first, "paid at 09:15")).await;
    let longer = format!("paid at 09:15{}", filler(500));
    let (long, _) = client.ask(RESPONSES, &continuing(&trace, &first, &longer)).await;
    assert_eq!((first.id.as_str(), short.id.as_str()), ("resp_0", "resp_1"));
    let last =
        async |reply| client.ask(RESPONSES, &continuing(&trace, reply, "transaction tx-81")).await.1.input;
    assert_eq!(last(&short).await, 1200);
    assert_near(last(&long).await as f64, 1700.0, 0.01);

    let unknown = Reply { id: "resp_gone".into(), ..first };
    for client in [&client, &serve(&[], "")] {
        let error = client.ask(RESPONSES, &continuing(&trace, &unknown, "paid")).await.0.error.unwrap();
        assert_eq!((error.status, error.code.as_str()), (400, "previous_response_not_found"));
    }
}

#[tokio::test]
async fn a_recording_that_starts_in_the_middle_of_a_chain_is_replayed() {
    let whole = refund_in(RESPONSES);
    let opening = continuing(&whole, &whole.trips[0].reply, "paid at 09:15");
    let mut trace = Trace { trips: whole.trips[1..].to_vec(), ..whole.clone() };
    let nameless = ToolResult { name: "".into(), ..whole.trips[0].results[0].clone() };
    trace.trips[0].messages = vec![Message::new(Role::Tool, [Part::Result(nameless)])];
    let client = serve(&[&trace], "");
    let first = client.ask(RESPONSES, &opening).await;
    let second = client.ask(RESPONSES, &continuing(&whole, &first.0, "transaction tx-81")).await;
    assert_eq!(inputs(&[first, second]), [1100, 1200]);
}

#[tokio::test]
async fn the_store_of_responses_forgets_the_oldest() {
    let client = serve(&[], "");
    let ask = async |input: Value, after: &Value| {
        let body = json!({"model": "any", "input": input, "previous_response_id": after["id"]});
        json_of(client.post("/v1/responses", body.to_string())).await
    };
    let image =
        json!({"type": "input_image", "image_url": format!("https://example.com/{}", "a".repeat(1 << 20))});
    let (_, oldest) = ask("Hello".into(), &Value::Null).await;
    let (_, large) = ask(json!([{"role": "user", "content": [image]}]), &Value::Null).await;
    let mut newest = large;
    for turn in 0..110 {
        newest = ask(turn.to_string().into(), &newest).await.1;
    }
    assert_eq!(ask("And?".into(), &newest).await.0, 200);
    assert_eq!(ask("And?".into(), &oldest).await.0, 400);
}

#[tokio::test]
async fn side_routes_list_models_count_tokens_and_report_health() {
    let client = serve(&[&refund(GPT)], "");
    assert_eq!(client.get("/health").await, (200, json!({"status": "ok"})));
    assert_eq!(client.get("/v1/models").await.1["data"][0]["id"], GPT);
    assert_eq!(client.get("/api/tags").await.1["models"][0]["name"], GPT);
    let (status, body) = client.get("/v1/embeddings?key=CANARY").await;
    assert!(status == 404 && !body.to_string().contains("CANARY"), "{body}");

    let input = json!({"model": GPT, "input": filler(1000)}).to_string();
    let (_, counted) = json_of(client.post("/v1/responses/input_tokens", input.clone())).await;
    let (_, billed) = json_of(serve(&[], "").post("/v1/responses", input)).await;
    assert_near(counted["input_tokens"].as_f64().unwrap(), 1000.0, 0.02);
    assert_eq!(counted["input_tokens"], billed["usage"]["input_tokens"]);
}

#[tokio::test]
async fn recorded_tool_results_follow_the_trip_that_was_served() {
    let mut trace = refund(GPT);
    let mut again = trace.trips[0].clone();
    again.messages.clear();
    if let Part::Call(call) = &mut Arc::make_mut(&mut again.reply.parts)[0] {
        call.id = "call_again".into();
        again.results =
            vec![ToolResult { is_error: true, ..ToolResult::answering(call, "déjà remboursé") }];
    }
    trace.trips.insert(2, again);
    let client = serve(&[&trace], "");
    let call = async |body: Value| {
        let response = client.post(TOOL_RESULTS_PATH, body.to_string()).send().await.unwrap();
        let is_error = response.headers().contains_key("toolfare-tool-error");
        (response.status().as_u16(), is_error, response.text().await.unwrap())
    };
    let find = |arguments: Value| call(json!({"name": "find_order", "arguments": arguments}));
    let (paid, refunded) = ((200, false, "paid at 09:15".into()), (200, true, "déjà remboursé".into()));
    for _ in 0..2 {
        client.ask(Protocol::OpenAiChat, &request(&trace, 0)).await;
        assert_eq!(find(json!({"full": true, "order": 123.0})).await, paid);
        client.ask(Protocol::OpenAiChat, &request(&trace, 2)).await;
        assert_eq!(find(json!(r#"{"order": 123, "full": true}"#)).await, refunded);
    }
    let with_default = json!({"order": 123, "full": true, "limit": 10});
    assert_eq!(
        call(json!({"name": "find_order", "arguments": with_default, "id": "call_find_order"})).await,
        paid
    );
    assert_eq!(find(json!({"order": 124, "full": true})).await.0, 404);
    assert_eq!(call(json!({"tool": "find_order"})).await.0, 400);
}

#[tokio::test]
#[ignore = "needs TOOLFARE_RECORDINGS"]
async fn every_recorded_reply_and_bill_arrives_over_http() {
    let folder = std::path::PathBuf::from(std::env::var("TOOLFARE_RECORDINGS").unwrap()).join("vcr-python");
    let mut checked = 0;
    for file in toolfare_fixtures::files_in(&folder).unwrap() {
        for trace in read_file(&file).into_iter().flat_map(|recording| recording.traces) {
            let client = serve(&[&trace], "");
            for (index, (trip, request)) in trace.trips.iter().zip(trace.requests()).enumerate() {
                let Some(usage) = trip.usage.filter(|_| trip.reply.error.is_none()) else { continue };
                let place = Place { trace: 0, trip: index, conversation: 0 };
                let sent =
                    client.request(trip.prompt.protocol, &request).header(Place::HEADER, place.to_string());
                let (reply, billed) = decode(trip.prompt.protocol, sent.send().await.unwrap()).await;
                let seen = |reply: &Reply, usage: Usage| (reply.calls().count(), usage.input, usage.output);
                assert_eq!(
                    seen(&reply, billed),
                    seen(&trip.reply, usage),
                    "{}, trip {index}",
                    file.display()
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 100);
}
