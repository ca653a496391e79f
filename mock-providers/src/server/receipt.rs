//! When a request reached the machine. After a burst of thousands the server may read it much later, and
//! its reply should be no later for that.

use tokio::net::TcpStream;
use tokio::time::Instant;

/// Valid for as long as its socket is open.
pub(super) struct Receipts(#[cfg(target_os = "linux")] std::os::fd::RawFd);

#[cfg(target_os = "linux")]
impl Receipts {
    /// The kernel counts in ticks of up to this length. Allowing for one, no reply is ever early.
    const TICK_MS: u32 = 10;

    pub(super) fn of(socket: &TcpStream) -> Self {
        Self(std::os::fd::AsRawFd::as_raw_fd(socket))
    }

    /// A time at or after the arrival of the latest bytes.
    pub(super) fn latest(&self) -> Option<Instant> {
        let mut size = size_of::<libc::tcp_info>() as libc::socklen_t;
        // SAFETY: all zeros is a valid `tcp_info`, and the call writes at most `size` bytes of it.
        let info = unsafe {
            let mut info: libc::tcp_info = std::mem::zeroed();
            libc::getsockopt(self.0, libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut size);
            info
        };
        let waited = info.tcpi_last_data_recv.saturating_sub(Self::TICK_MS);
        Instant::now().checked_sub(std::time::Duration::from_millis(waited.into()))
    }
}

#[cfg(not(target_os = "linux"))]
impl Receipts {
    pub(super) fn of(_: &TcpStream) -> Self {
        Self()
    }

    pub(super) fn latest(&self) -> Option<Instant> {
        None
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::time::Duration;

    use tokio::io::AsyncWriteExt;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn bytes_that_waited_unread_are_dated_from_their_arrival() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        tokio::time::sleep(Duration::from_millis(50)).await;
        let sent = Instant::now();
        client.write_all(b"POST").await.unwrap();
        tokio::time::sleep(Duration::from_millis(100)).await;
        let (socket, _) = listener.accept().await.unwrap();
        let received = Receipts::of(&socket).latest().unwrap();
        assert!(received >= sent && received.elapsed() >= Duration::from_millis(50));
    }
}
