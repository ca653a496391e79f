//! A server on loopback, and a client that knows nothing of toolfare.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use toolfare_fixtures::Trace;
use toolfare_mock_providers::{Answer, Call, Observer, Provider, Rejection, Server};
use toolfare_wire::{ApiError, Message, Part, Protocol, Reply, Request, Role, ToolResult, Usage};

use crate::support::provider;

#[derive(Clone)]
pub(crate) struct Client {
    pub origin: String,
    http: reqwest::Client,
}

/// The attempt number of each call that reached the provider.
#[derive(Default)]
pub(crate) struct Attempts(pub Mutex<Vec<u32>>);

impl Observer for Attempts {
    fn served(&self, _: Instant, call: Call<'_>, _: &Result<Answer, Rejection>) {
        self.0.lock().unwrap().push(call.attempt);
    }

    fn refused(&self, _: &ApiError) {}
}

/// Serves these traces at once, until the test ends.
pub(crate) fn serve(traces: &[&Trace], toml: &str) -> Client {
    serve_provider(provider(traces, toml).unpaced()).0
}

pub(crate) fn serve_provider(provider: Provider) -> (Client, Arc<Attempts>) {
    let (server, attempts) =
        (Server::bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap(), Arc::<Attempts>::default());
    let client = Client::new(server.origin());
    tokio::spawn(server.serve(provider.into(), attempts.clone()));
    (client, attempts)
}

impl Client {
    #[allow(
        deprecated,
        reason = "reqwest wants a TLS provider even for plain HTTP, and ring is the one built"
    )]
    pub(crate) fn new(origin: String) -> Self {
        let _ = rustls::crypto::ring::default_provider().install_default();
        Self { origin, http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap() }
    }

    pub(crate) fn post(&self, path: &str, body: impl Into<Vec<u8>>) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.origin)).body(body.into())
    }

    pub(crate) fn request(&self, protocol: Protocol, request: &Request) -> RequestBuilder {
        let (path, body) = protocol.encode_request(request);
        self.post(&path, body)
    }

    pub(crate) async fn get(&self, path: &str) -> (u16, Value) {
        json_of(self.http.get(format!("{}{path}", self.origin))).await
    }

    pub(crate) async fn ask(&self, protocol: Protocol, request: &Request) -> (Reply, Usage) {
        decode(protocol, self.request(protocol, request).send().await.unwrap()).await
    }

    /// Runs a tool loop to its answer. `tool` gives the result of each call by the tool's name.
    pub(crate) async fn converse(
        &self,
        protocol: Protocol,
        mut request: Request,
        tool: impl Fn(&str) -> String,
    ) -> Vec<(Reply, Usage)> {
        let mut trips = Vec::new();
        loop {
            let (reply, usage) = self.ask(protocol, &request).await;
            assert_eq!(reply.error, None, "{protocol}");
            let results =
                reply.calls().map(|call| Part::Result(ToolResult::answering(call, tool(&call.name))));
            let results = Message::new(Role::Tool, Vec::from_iter(results));
            trips.push((reply.clone(), usage));
            if results.parts.is_empty() {
                return trips;
            }
            request.messages.extend([Message::new(Role::Assistant, reply.parts), results]);
        }
    }
}

pub(crate) async fn decode(protocol: Protocol, response: Response) -> (Reply, Usage) {
    let status = response.status().as_u16();
    let (reply, usage) = protocol.decode_response(status, &response.bytes().await.unwrap()).unwrap();
    (reply, usage.unwrap_or_default())
}

pub(crate) async fn json_of(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), serde_json::from_slice(&response.bytes().await.unwrap()).unwrap())
}

/// The results that the `refund` trace holds.
pub(crate) fn as_recorded(tool: &str) -> String {
    if tool == "find_order" { "paid at 09:15" } else { "transaction tx-81" }.into()
}

pub(crate) fn inputs(trips: &[(Reply, Usage)]) -> Vec<u64> {
    trips.iter().map(|(_, usage)| usage.input).collect()
}
