//! A small agent that talks to the mock over a socket, and the traces that it plays.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use toolfare_wire::{Message, Part, Protocol, Reply, Request, Role, Tool, ToolResult};

pub(crate) const ORDER: &str = "Where is my order?";
pub(crate) const THANKS: &str = "Thanks. Can I still cancel it?";
pub(crate) const STOCK: &str = "Do you sell green tents for two?";
pub(crate) const DESCRIPTION: &str = "Looks a thing up.";

/// `order` polls twice with the same arguments and has two user turns: 4 trips, billed 4,600 tokens
/// in. `stock` has 2 trips, billed 2,100.
pub(crate) fn traces() -> [(&'static str, String); 2] {
    let call = |id: &str, result: &str| {
        json!({
            "reply": {"calls": [{"id": id, "name": "find", "arguments": {"thing": &id[..5]}}]},
            "results": [{"id": id, "name": "find", "content": result}],
        })
    };
    let say = |text: &str| json!({"reply": {"text": text}});
    let trace = |turns: &[(usize, &str)], mut trips: Vec<Value>| {
        for (index, trip) in trips.iter_mut().enumerate() {
            trip["usage"] = json!({"input": 1000 + 100 * index, "output": 20});
            trip["timing"] = json!({"total_ms": 100});
        }
        let mut trace = crate::traces::trace(&["find"], trips);
        for &(trip, text) in turns {
            trace["trips"][trip]["messages"] = json!([{"role": "user", "text": text}]);
        }
        trace.to_string()
    };
    let order =
        vec![call("order_1", "packing"), call("order_2", "on its way"), say("It has left."), say("No.")];
    let stock = vec![call("tents_1", "3 left"), say("We do.")];
    [
        ("traces/order.json", trace(&[(0, ORDER), (3, THANKS)], order)),
        ("traces/stock.json", trace(&[(0, STOCK)], stock)),
    ]
}

/// Posts to a URL on loopback, and returns the status and the body.
pub(crate) fn post(url: &str, headers: &str, body: &[u8]) -> (u16, String) {
    let (host, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut socket = TcpStream::connect(host).unwrap();
    let head = format!("POST /{path} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n", body.len());
    socket.write_all(&[head.as_bytes(), body].concat()).unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
}

pub(crate) struct ShopAgent {
    origin: String,
    /// More request headers, each ending with CRLF.
    pub headers: String,
    pub request: Request,
}

impl ShopAgent {
    pub(crate) fn new(origin: &str, description: &str) -> Self {
        let (name, parameters) = ("find".into(), Some(json!({"type": "object"}).into()));
        let tools = [Tool { name, description: description.into(), parameters, ..Tool::default() }].into();
        let request = Request { model: "claude-sonnet-4-6".into(), tools, ..Request::default() };
        Self { origin: origin.to_owned(), headers: "x-api-key: sk-test-CANARY\r\n".into(), request }
    }

    pub(crate) fn hear(&mut self, text: &str) {
        self.request.messages.push(Message::text(Role::User, text));
    }

    pub(crate) fn send(&self) -> Reply {
        let (path, body) = Protocol::Anthropic.encode_request(&self.request);
        let (status, body) = post(&format!("{}{path}", self.origin), &self.headers, &body);
        Protocol::Anthropic.decode_response(status, body.as_bytes()).unwrap().0
    }

    /// Makes one trip and runs its calls against the recorded results, each passed through `alter`.
    /// Returns whether there were any.
    pub(crate) fn step(&mut self, alter: impl Fn(ToolResult) -> ToolResult) -> bool {
        let reply = self.send();
        assert_eq!(reply.error, None);
        let results = Vec::from_iter(reply.calls().map(|call| {
            let asked = json!({"name": call.name, "arguments": call.arguments}).to_string();
            let (_, content) = post(&format!("{}/toolfare/tool", self.origin), "", asked.as_bytes());
            Part::Result(alter(ToolResult::answering(call, content)))
        }));
        let called = !results.is_empty();
        self.request.messages.push(Message::new(Role::Assistant, reply.parts));
        self.request.messages.extend(called.then(|| Message::new(Role::Tool, results)));
        called
    }
}
