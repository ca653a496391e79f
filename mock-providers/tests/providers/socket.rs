//! The Responses WebSocket: served, recorded, and read from an archive.

use std::net::Ipv4Addr;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{WebSocketStream, client_async};
use toolfare_fixtures::{Journal, Trace, read_bytes};
use toolfare_mock_providers::{Proxy, Server};

use crate::client::*;
use crate::support::*;

struct Socket {
    stream: WebSocketStream<TcpStream>,
    /// As Chrome writes them.
    messages: Vec<Value>,
}

impl Socket {
    async fn open(origin: &str) -> Self {
        let address = origin.trim_start_matches("http://");
        let mut request = format!("ws://{address}/v1/responses").into_client_request().unwrap();
        request.headers_mut().insert("authorization", "Bearer 9-CANARY".parse().unwrap());
        let (stream, _) = client_async(request, TcpStream::connect(address).await.unwrap()).await.unwrap();
        Self { stream, messages: Vec::new() }
    }

    fn note(&mut self, way: &str, data: &str) {
        let time = 1.9e9 + self.messages.len() as f64;
        self.messages.push(json!({"type": way, "time": time, "opcode": 1, "data": data}));
    }

    async fn create(&mut self, mut request: Value) {
        (request["type"], request["model"]) = (json!("response.create"), json!(GPT));
        self.note("send", &request.to_string());
        self.stream.send(request.to_string().into()).await.unwrap();
    }

    /// The next event that ends a response. `None` if the connection ends first.
    async fn ending(&mut self) -> Option<Value> {
        loop {
            let text = self.stream.next().await?.ok()?.into_text().unwrap();
            self.note("receive", &text);
            let event: Value = serde_json::from_str(&text).unwrap();
            if event["type"] == "response.completed" || event["type"] == "error" {
                return Some(event);
            }
        }
    }

    /// A warm-up, and two turns that each continue the response before. Returns the two turns.
    async fn converse(&mut self) -> Vec<Value> {
        self.create(json!({"input": [], "generate": false})).await;
        let mut responses = vec![self.ending().await.unwrap()["response"].take()];
        assert_eq!(responses[0]["output"], json!([]));
        for said in ["Which sofas are in stock, 9-CANARY?", "And which of them are green?"] {
            self.create(json!({"input": said, "previous_response_id": responses.last().unwrap()["id"]}))
                .await;
            responses.push(self.ending().await.unwrap()["response"].take());
        }
        responses.split_off(1)
    }
}

fn inputs(trace: &Trace) -> Vec<u64> {
    trace.trips.iter().filter_map(|trip| Some(trip.usage?.input)).filter(|input| *input > 0).collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn calls_are_served_recorded_read_and_replayed() {
    let (mock, folder) = (serve(&[], ""), tempfile::TempDir::new().unwrap());
    let journal = Journal::create(folder.path(), Vec::new()).unwrap();
    let server = Server::bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let (origin, upstreams) = (server.origin(), [(server, mock.origin.parse().unwrap())]);
    let proxy = Proxy::new(upstreams, Default::default(), |warning| panic!("{warning}"), journal).unwrap();
    let client = async {
        let mut socket = Socket::open(&origin).await;
        (socket.converse().await, socket.messages)
    };
    let ((responses, messages), journal, tally) = proxy.serve_during(client).await;
    let billed = Vec::from_iter(responses.iter().map(|it| it["usage"]["input_tokens"].as_u64().unwrap()));
    assert!(billed[1] > billed[0] + responses[0]["usage"]["output_tokens"].as_u64().unwrap());

    let recorded = journal.close().unwrap().traces;
    assert_eq!((recorded.len(), inputs(&recorded[0]), tally.passed_on), (1, billed.clone(), 0));
    assert!(!recorded[0].to_json().contains("CANARY"));

    let request = json!({"method": "GET", "url": "wss://api.openai.com/v1/responses"});
    let entry = json!({"request": request, "response": {"status": 101}, "_webSocketMessages": messages});
    let read =
        read_bytes("calls.har", json!({"log": {"entries": [entry]}}).to_string().as_bytes()).unwrap().traces;
    assert_eq!((read.len(), inputs(&read[0])), (1, billed.clone()));
    let timing = read[0].trips.last().unwrap().timing;
    assert!(timing.first_token_ms.unwrap() < timing.total_ms.unwrap());

    let replayed = Socket::open(&serve(&[&read[0]], "").origin).await.converse().await;
    for (replayed, first) in replayed.iter().zip(&responses) {
        assert_eq!(
            (&replayed["output"][0]["content"], &replayed["usage"]),
            (&first["output"][0]["content"], &first["usage"])
        );
    }
}

#[tokio::test]
async fn a_refusal_is_an_event_in_its_lane_and_a_cut_ends_the_connection() {
    let mut socket = Socket::open(&serve(&[], "quota.rpm = 1").origin).await;
    for _ in 0..2 {
        socket.create(json!({"input": "Hello", "stream_id": "left"})).await;
    }
    let (served, refused) = (socket.ending().await.unwrap(), socket.ending().await.unwrap());
    assert!(served["type"] == "response.completed" && served["stream_id"] == "left");
    assert!(refused["status"] == 429 && refused["stream_id"] == "left", "{refused}");
    assert!(
        refused["error"]["code"] == "rate_limit_exceeded"
            && refused["error"]["headers"]["retry-after"].is_string()
    );
    socket.stream.send("{}".into()).await.unwrap();
    assert_eq!(socket.ending().await.unwrap()["status"], 400);

    let mut socket = Socket::open(&serve(&[], "faults.cut = 1").origin).await;
    socket.create(json!({"input": "Hello"})).await;
    assert_eq!(socket.ending().await, None);
}
