//! The provider over HTTP/1.1, in real time.

mod batched;
mod body;
mod connection;
mod receipt;
pub(crate) mod socket;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::api::Api;
use crate::{Observer, Provider};

/// Thousands of clients may connect at once. The system may allow fewer.
const BACKLOG: u32 = 8192;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(10);

/// A listening socket on which a [`Provider`] can be served.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
}

/// What the connections of one server share.
struct Shared {
    api: Api,
    waiters: batched::Waiters,
    began: Instant,
    open_streams: Arc<AtomicU32>,
    /// Grows while there are no descriptors to accept connections with.
    failed_accepts: AtomicU64,
}

impl Server {
    /// Port 0 takes a free one. Call this inside a tokio runtime.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this option would let two servers share a port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        Ok(Self { address: listener.local_addr()?, listener })
    }

    /// `http://HOST:PORT`.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Serves until this future is dropped, which closes every connection. The provider's clock
    /// starts when it is first polled.
    pub async fn serve(self, provider: Arc<Provider>, observer: Arc<dyn Observer>) -> ! {
        let has_server = provider.has_server();
        let shared = Arc::new(Shared {
            waiters: batched::Waiters::default(),
            api: Api::new(provider, observer),
            began: Instant::now(),
            open_streams: Arc::default(),
            failed_accepts: AtomicU64::new(0),
        });
        let mut connections = JoinSet::new();
        if has_server {
            connections.spawn(batched::run(shared.clone()));
        }
        loop {
            let socket = self.accept(|| _ = shared.failed_accepts.fetch_add(1, Relaxed)).await;
            connections.spawn(connection::serve(socket, shared.clone()));
            while connections.try_join_next().is_some() {}
        }
    }

    /// Waits out failures, such as having no descriptor left.
    pub(crate) async fn accept(&self, on_failure: impl Fn()) -> TcpStream {
        loop {
            if let Ok((socket, _)) = self.listener.accept().await {
                return socket;
            }
            on_failure();
            sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
        }
    }
}
