//! The wiremock adapter.

use toolfare_mock_providers::Replay;
use toolfare_wire::{Message, Protocol, Request, Role};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use crate::client::*;
use crate::support::*;

#[tokio::test]
async fn a_mounted_trace_is_billed_and_leaves_room_for_other_mocks() {
    let (trace, server) = (refund(CLAUDE), MockServer::start().await);
    let replay = Replay::mount(&server, vec![trace.clone()]).await;
    let orders = ResponseTemplate::new(200).set_body_string("[]");
    Mock::given(matchers::path("/orders")).respond_with(orders).mount(&server).await;

    let client = Client::new(server.uri());
    client.converse(Protocol::Anthropic, Request { stream: true, ..request(&trace, 0) }, as_recorded).await;
    assert_eq!(client.get("/orders").await.0, 200);
    assert_eq!((replay.trips(), replay.usage(), replay.refusals().len()), (3, tokens(3300, 120), 0));
    // $3 a million tokens in, and $15 out.
    assert_near(replay.cost_usd().unwrap(), 0.0099 + 0.0018, 1e-9);

    let other =
        Request { messages: vec![Message::text(Role::User, "Write a haiku.")].into(), ..request(&trace, 0) };
    client.ask(Protocol::Gemini, &other).await;
    assert!(replay.refusals()[0].contains("fits no trace"));
}

#[tokio::test]
async fn a_configuration_applies_to_a_mounted_trace() {
    let (trace, server) = (refund(GPT), MockServer::start().await);
    let replay = Replay::mount_with(&server, vec![trace.clone()], &config("quota.rpm = 1")).await.unwrap();
    let send =
        async || Client::new(server.uri()).request(Protocol::OpenAiChat, &request(&trace, 0)).send().await;
    send().await.unwrap();
    let refused = send().await.unwrap();
    assert!(refused.status() == 429 && refused.headers().contains_key("retry-after-ms"));
    assert_eq!(replay.trips(), 1);
}
