//! The mock as a server for clients that toolfare does not drive.
//!
//! The server reports to a [`Ledger`], whose book sorts the [`Observed`] trips into [`Copies`] of the
//! traces. What was [`Expected`] of a trace turns each copy into trip events.

mod copies;
mod expected;
mod ledger;
mod observed;
mod withdrawn;

use std::net::SocketAddr;

use tokio::runtime::Builder;
use toolfare_mock_providers::Server;

pub(crate) use copies::{Copies, Key};
pub(crate) use expected::Expected;
pub(crate) use ledger::{Book, Ledger};
pub(crate) use observed::{Observed, seconds_between};
pub(crate) use withdrawn::withdrawn;

use crate::failure::Failure;

pub(crate) fn listen(address: SocketAddr) -> Result<Server, Failure> {
    Server::bind(address).map_err(|error| {
        Failure::Input(format!("cannot listen on {address}: {error}; port 0 takes any free port"))
    })
}

pub(crate) fn has_one_core() -> bool {
    std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1)
}

/// Runs `future` on the real clock, with a thread for each core.
pub(crate) fn real_clock<T>(future: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    // On one core, a worker would only take turns with the thread that accepts connections.
    let mut builder =
        if has_one_core() { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = builder.enable_all().build();
    runtime.map_err(|error| Failure::Run(format!("cannot start threads: {error}")))?.block_on(future)
}

/// Many systems start a process with 1,024 descriptors, and let it ask for more.
pub(crate) fn allow_many_connections() {
    // SAFETY: both calls only read or write `limit`. If they fail, the limit stays as it was.
    #[cfg(unix)]
    unsafe {
        // macOS refuses more than this, whatever its hard limit says.
        let most = if cfg!(target_vendor = "apple") { 10_240 } else { libc::RLIM_INFINITY };
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(most));
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
