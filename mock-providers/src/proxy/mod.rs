//! A pass-through proxy that records the generation calls among its traffic.

mod forward;
mod reuse;
mod signing;
mod socket;
mod tape;
mod upstream;

use std::io;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use futures_util::future::select_all;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::Instant;
use toolfare_fixtures::Journal;

use crate::{Server, lock};
pub use reuse::Reusable;
pub use signing::{AwsKeys, OciKey, SigningKeys};
pub use upstream::Upstream;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Forwards each request to the [`Upstream`] of its port, and writes the generation calls to a [`Journal`].
pub struct Proxy {
    links: Vec<Link>,
    reusable: Arc<Reusable>,
    /// The time that reused replies once took, and that nobody waited for now.
    skipped: Mutex<Duration>,
    keys: SigningKeys,
    /// Warns of a request that cannot be signed again.
    unsigned: Once,
    journal: Mutex<Journal>,
    began: Instant,
    /// The same moment, in milliseconds since 1970.
    began_ms: f64,
    tally: Mutex<Tally>,
    warn: fn(&str),
}

/// Each upstream has a port of its own, so that no key can reach another.
struct Link {
    server: Server,
    upstream: Upstream,
    client: reqwest::Client,
}

/// The requests that a [`Proxy`] did not record.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// No generation call, so only passed on.
    pub passed_on: u64,
    /// No connection to the upstream could be made.
    pub unreachable: u64,
    /// The journal could not be written.
    pub lost: u64,
}

impl Proxy {
    /// Fails if the system's root certificates are needed and cannot be read.
    pub fn new(
        upstreams: impl IntoIterator<Item = (Server, Upstream)>,
        keys: SigningKeys,
        warn: fn(&str),
        journal: Journal,
    ) -> io::Result<Self> {
        let link = |(server, upstream): (Server, Upstream)| {
            let client =
                upstream.client(CONNECT_TIMEOUT).map_err(|error| io::Error::other(forward::causes(error)))?;
            Ok(Link { server, upstream, client })
        };
        Ok(Self {
            links: upstreams.into_iter().map(link).collect::<io::Result<_>>()?,
            reusable: Arc::default(),
            skipped: Mutex::default(),
            keys,
            unsigned: Once::new(),
            journal: Mutex::new(journal),
            began: Instant::now(),
            began_ms: std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64,
            tally: Mutex::default(),
            warn,
        })
    }

    /// Answers from `reusable` what it can.
    pub fn reusing(self, reusable: Arc<Reusable>) -> Self {
        Self { reusable, ..self }
    }

    /// Serves until `work` is done. Replies still under way are recorded as cut off.
    /// Needs tokio's multi-threaded runtime.
    pub async fn serve_during<T>(self, work: impl Future<Output = T>) -> (T, Journal, Tally) {
        let proxy = Arc::new(self);
        let mut connections = JoinSet::new();
        let accept = async {
            loop {
                let ports = proxy.links.iter().map(|link| Box::pin(link.server.accept(|| {})));
                let (socket, link, _) = select_all(ports).await;
                connections.spawn(converse(socket, proxy.clone(), link));
                while connections.try_join_next().is_some() {}
            }
        };
        let done = tokio::select! {
            done = work => done,
            never = accept => never,
        };
        connections.shutdown().await;
        let proxy = Arc::into_inner(proxy).expect("only connections share the proxy");
        let tally = *lock(&proxy.tally);
        (done, proxy.journal.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner()), tally)
    }
}

async fn converse(socket: TcpStream, proxy: Arc<Proxy>, link: usize) {
    // A client that has gone, or a reply that broke off, concerns that connection alone.
    let _ = socket.set_nodelay(true);
    let relay = Mutex::new(None);
    let service = service_fn(|request| forward::forward(proxy.clone(), &proxy.links[link], request, &relay));
    let _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service).with_upgrades().await;
    let relay = lock(&relay).take();
    if let Some(relay) = relay {
        relay.run(&proxy).await;
    }
}
