//! Being asked to stop.

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

use crate::failure::Failure;

/// Ctrl-C and SIGTERM. Once this exists, they no longer end the process.
#[cfg(unix)]
pub(crate) struct Signals(Signal, Signal);
#[cfg(windows)]
pub(crate) struct Signals(CtrlC, CtrlBreak);

impl Signals {
    /// Call this inside a tokio runtime.
    pub(crate) fn catch() -> Result<Self, Failure> {
        #[cfg(unix)]
        let (interrupt, terminate) = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()));
        #[cfg(windows)]
        let (interrupt, terminate) = (ctrl_c(), ctrl_break());
        let both = interrupt.and_then(|interrupt| Ok(Self(interrupt, terminate?)));
        both.map_err(|error| Failure::Run(format!("cannot catch Ctrl-C: {error}")))
    }

    pub(crate) async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
