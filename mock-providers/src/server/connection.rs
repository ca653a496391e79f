//! One client's connection.

use std::error::Error;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};

use super::body::PacedBody;
use super::receipt::Receipts;
use super::socket::{self, Session};
use super::{Shared, batched};
use crate::api::{Incoming, MAX_REQUEST_BYTES, Response};
use crate::{TimeSpan, lock};

/// How long a client may leave its connection idle, its request unfinished or its response unread.
/// Longer than clients keep idle connections, so that they are the ones to close them.
const PATIENCE: Duration = Duration::from_secs(120);
/// How often that is checked, and all the patience there is while descriptors have run out.
const CHECK_EVERY: Duration = Duration::from_secs(2);
/// How many times longer than at first expected a batching server's stream may take.
const MOST_SLOWDOWN: u32 = 100;
/// Counting a larger request would hold up the streams that share its thread.
const INLINE_BYTES: usize = 512 << 10;

pub(super) type Failure = Box<dyn Error + Send + Sync>;

struct Connection {
    shared: Arc<Shared>,
    receipts: Receipts,
    /// When the server's part of the latest exchange ends, in milliseconds since it started.
    busy_until: AtomicU64,
    /// What follows once HTTP has ended, if the client has asked for a WebSocket.
    session: Mutex<Option<Box<Session>>>,
}

pub(super) async fn serve(socket: TcpStream, shared: Arc<Shared>) {
    // This fails only on a socket that is already dead, which the first read finds too.
    let _ = socket.set_nodelay(true);
    let (busy_until, session) = Default::default();
    let connection = &Connection { shared, receipts: Receipts::of(&socket), busy_until, session };
    connection.be_busy_until(Instant::now());
    let service = service_fn(|request| connection.exchange(request));
    let mut serving =
        pin!(http1::Builder::new().serve_connection(TokioIo::new(socket), service).with_upgrades());
    loop {
        let failed_before = connection.shared.failed_accepts.load(Relaxed);
        if timeout(CHECK_EVERY, &mut serving).await.is_ok() {
            let session = lock(&connection.session).take();
            if let Some(session) = session {
                Box::pin(session.serve(&connection.shared)).await;
            }
            return;
        }
        let others_wait = connection.shared.failed_accepts.load(Relaxed) > failed_before;
        if connection.quiet_for() >= if others_wait { CHECK_EVERY } else { PATIENCE } {
            return;
        }
    }
}

impl Connection {
    fn be_busy_until(&self, time: Instant) {
        self.busy_until.store((time - self.shared.began).as_millis() as u64, Relaxed);
    }

    fn quiet_for(&self) -> Duration {
        self.shared.began.elapsed().saturating_sub(Duration::from_millis(self.busy_until.load(Relaxed)))
    }

    async fn exchange(
        &self,
        request: http::Request<hyper::body::Incoming>,
    ) -> Result<http::Response<PacedBody>, Failure> {
        self.be_busy_until(Instant::now());
        if socket::is_asked_for(&request) {
            let (response, session) = Session::accept(request)?;
            *lock(&self.session) = Some(session.into());
            return Ok(response);
        }
        let (head, body) = request.into_parts();
        let body = read(body).await?;
        let arrived = Instant::now();
        let mut response = match body {
            None => self.shared.api.too_large(url(&head)),
            Some(body) if body.len() <= INLINE_BYTES => respond(&self.shared, arrived, &head, &body),
            Some(body) => {
                self.be_busy_until(arrived + PATIENCE);
                let shared = self.shared.clone();
                tokio::task::spawn_blocking(move || respond(&shared, arrived, &head, &body)).await?
            }
        };
        let received = if response.last_at.is_zero() { None } else { self.receipts.latest() };
        let arrived = received.map_or(arrived, |received| received.min(arrived));
        if response.unfinished.is_some() {
            self.be_busy_until(arrived + TimeSpan::MAX);
            response =
                Box::pin(batched::begun(&self.shared, response)).await.ok_or("the server is stopping")?;
        }
        self.be_busy_until(
            arrived + response.last_at * if response.expected.is_some() { MOST_SLOWDOWN } else { 1 },
        );
        if !response.first_at.is_zero() {
            sleep_until(arrived + response.first_at).await;
        }
        let mut builder = http::Response::builder()
            .status(response.status)
            .header(CONTENT_TYPE, HeaderValue::from_static(response.content_type));
        for (name, value) in response.headers.drain(..) {
            builder = builder.header(name, value);
        }
        Ok(builder.body(PacedBody::new(response, arrived, &self.shared.open_streams))?)
    }
}

/// `None` for a body over the limit, of which no more is read.
async fn read(body: hyper::body::Incoming) -> Result<Option<Bytes>, Failure> {
    if body.size_hint().lower() > MAX_REQUEST_BYTES as u64 {
        return Ok(None);
    }
    match Limited::new(body, MAX_REQUEST_BYTES).collect().await {
        Ok(body) => Ok(Some(body.to_bytes())),
        Err(error) if error.is::<LengthLimitError>() => Ok(None),
        Err(error) => Err(error),
    }
}

fn respond(shared: &Shared, arrived: Instant, head: &Parts, body: &[u8]) -> Response {
    let (arrived, Parts { method, headers, .. }) = (arrived.into_std(), head);
    shared.api.respond(&Incoming { arrived, method, url: url(head), headers, body })
}

pub(super) fn url(head: &Parts) -> &str {
    head.uri.path_and_query().map_or("/", |url| url.as_str())
}
