//! A client's WebSocket. Each request on it is answered as it would be over HTTP.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, SplitSink};
use futures_util::{SinkExt, StreamExt};
use http::header::{CONTENT_ENCODING, UPGRADE};
use http::request::Parts;
use http::{Method, Request};
use http_body_util::BodyExt;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use toolfare_wire::{Lane, Route, SocketRequest};

use super::Shared;
use super::body::PacedBody;
use super::connection::{Failure, url};
use crate::api::{Incoming, MAX_REQUEST_BYTES};

/// OpenAI closes a WebSocket after this long, even one that is in use.
const PATIENCE: Duration = Duration::from_secs(3600);

type Sink = Mutex<SplitSink<WebSocketStream<TokioIo<Upgraded>>, Message>>;

pub(crate) fn is_asked_for<B>(request: &Request<B>) -> bool {
    request.method() == Method::GET
        && request.headers().get(UPGRADE).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
        && Route::has_socket(request.uri().path())
}

/// Over a connection that has been upgraded.
pub(crate) async fn open<S: AsyncRead + AsyncWrite + Unpin>(connection: S, role: Role) -> WebSocketStream<S> {
    let config =
        WebSocketConfig::default().max_frame_size(Some(MAX_REQUEST_BYTES)).read_buffer_size(16 << 10);
    WebSocketStream::from_raw_socket(connection, role, Some(config)).await
}

pub(super) struct Session {
    upgrade: OnUpgrade,
    /// Of the request that opened it.
    head: Arc<Parts>,
}

impl Session {
    pub(super) fn accept<B>(mut request: Request<B>) -> Result<(http::Response<PacedBody>, Self), Failure> {
        let response = create_response_with_body(&request, PacedBody::empty)?;
        let upgrade = hyper::upgrade::on(&mut request);
        request.headers_mut().remove(CONTENT_ENCODING);
        Ok((response, Self { upgrade, head: request.into_parts().0.into() }))
    }

    /// Until the client leaves, or a fault cuts the connection.
    pub(super) async fn serve(self, shared: &Arc<Shared>) -> Option<()> {
        let (sink, mut messages) = open(TokioIo::new(self.upgrade.await.ok()?), Role::Server).await.split();
        let (sink, mut lanes) = (Mutex::new(sink), HashMap::<Lane, Arc<Mutex<()>>>::new());
        let mut under_way = FuturesUnordered::new();
        loop {
            // Each answer takes its place in its lane before the next message is read.
            tokio::select! {
                biased;
                Some(sent) = under_way.next() => sent?,
                message = messages.next() => {
                    let data = match message?.ok()? {
                        message @ (Message::Text(_) | Message::Binary(_)) => message.into_data(),
                        _ => continue,
                    };
                    let request = SocketRequest::of(&data);
                    lanes.retain(|_, lane| Arc::strong_count(lane) > 1);
                    let lane = request.as_ref().map(|request| request.lane.clone()).unwrap_or_default();
                    let (queue, head, sink) = (lanes.entry(lane).or_default().clone(), self.head.clone(), &sink);
                    under_way.push(async move {
                        let Some(request) = request else { return send(sink, vec![Lane::default().not_served()]).await };
                        let _turn = queue.lock().await;
                        answer(shared, head, request, sink).await
                    });
                }
                () = sleep(PATIENCE) => return None,
            }
        }
    }
}

/// `None` if the connection is to end.
async fn answer(shared: &Arc<Shared>, head: Arc<Parts>, request: SocketRequest, sink: &Sink) -> Option<()> {
    let (SocketRequest { lane, is_warm_up, body }, arrived, server) =
        (request, Instant::now(), shared.clone());
    let respond = move || {
        let (arrived, method, headers) = (arrived.into_std(), &Method::POST, &head.headers);
        let incoming = Incoming { arrived, method, url: url(&head), headers, body: &body };
        if is_warm_up { server.api.warm_up(&incoming) } else { server.api.respond(&incoming) }
    };
    let response = super::batched::begun(shared, tokio::task::spawn_blocking(respond).await.ok()?).await?;
    if !response.first_at.is_zero() {
        sleep_until(arrived + response.first_at).await;
    }
    if !response.status.is_success() {
        let refusal = lane.refusal(response.status.as_u16(), &response.body.into_bytes(), &response.headers);
        return send(sink, vec![refusal]).await;
    }
    let mut body = PacedBody::new(response, arrived, &shared.open_streams);
    while let Some(frame) = body.frame().await {
        send(sink, lane.messages(frame.ok()?.data_ref()?)).await?;
    }
    Some(())
}

async fn send(sink: &Sink, messages: Vec<String>) -> Option<()> {
    let mut sink = sink.lock().await;
    for message in messages {
        sink.feed(message.into()).await.ok()?;
    }
    sink.flush().await.ok()
}
