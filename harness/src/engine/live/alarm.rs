//! Wakes the driver when a conversation is due. tokio's timers count whole milliseconds and fire up to
//! two late, which would count in every latency.

use std::cell::Cell;

use tokio::time::{Instant, sleep_until};

/// For one waiter at a time. Where the system has no finer timer to give, it uses tokio's.
pub(super) struct Alarm {
    timer: Option<fine::Timer>,
    set_for: Cell<Option<Instant>>,
}

impl Alarm {
    /// Call this inside a tokio runtime.
    pub(super) fn new() -> Self {
        Self { timer: fine::Timer::new(), set_for: Cell::new(None) }
    }

    /// Never returns early. Dropping this and calling it again for the same time costs no system call.
    pub(super) async fn wait_until(&self, time: Instant) {
        while Instant::now() < time {
            let is_set = |timer: &&fine::Timer| {
                self.set_for.get() == Some(time) || timer.set(time.saturating_duration_since(Instant::now()))
            };
            let Some(timer) = self.timer.as_ref().filter(is_set) else { return sleep_until(time).await };
            self.set_for.set(Some(time));
            timer.rung().await;
            // It may have been an earlier setting that rang.
            self.set_for.set(None);
        }
    }
}

#[cfg(target_os = "linux")]
mod fine {
    use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
    use std::time::Duration;

    use tokio::io::Interest;
    use tokio::io::unix::AsyncFd;

    /// At high rates, waking for each conversation would cost as much as sending it.
    const SHORTEST_WAIT: Duration = Duration::from_micros(100);

    pub(super) struct Timer(AsyncFd<OwnedFd>);

    impl Timer {
        pub(super) fn new() -> Option<Self> {
            // SAFETY: nothing else owns the new descriptor, so it stays open until the timer is dropped.
            unsafe {
                let made =
                    libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_NONBLOCK | libc::TFD_CLOEXEC);
                let owned = (made >= 0).then(|| OwnedFd::from_raw_fd(made))?;
                AsyncFd::register_with_interest(owned, Interest::READABLE).ok().map(Self)
            }
        }

        /// Returns whether it worked.
        pub(super) fn set(&self, wait: Duration) -> bool {
            let wait = wait.max(SHORTEST_WAIT);
            // SAFETY: all zeros is a valid `itimerspec`, which the call only reads.
            unsafe {
                let mut once: libc::itimerspec = std::mem::zeroed();
                (once.it_value.tv_sec, once.it_value.tv_nsec) =
                    (wait.as_secs() as _, wait.subsec_nanos() as _);
                libc::timerfd_settime(self.0.as_raw_fd(), 0, &once, std::ptr::null_mut()) == 0
            }
        }

        /// Setting it again clears it, so it is never read.
        pub(super) async fn rung(&self) {
            if let Ok(mut guard) = self.0.readable().await {
                guard.clear_ready();
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod fine {
    pub(super) enum Timer {}

    impl Timer {
        pub(super) fn new() -> Option<Self> {
            None
        }

        pub(super) fn set(&self, _: std::time::Duration) -> bool {
            match *self {}
        }

        pub(super) async fn rung(&self) {}
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn it_rings_and_never_early_whatever_waits_were_abandoned() {
        let alarm = Alarm::new();
        let after = |micros| Instant::now() + Duration::from_micros(micros);
        for (abandoned, wanted) in [(0, 0), (50, 3000), (3_600_000_000, 200), (700, 700), (1, 1)] {
            alarm.wait_until(after(abandoned)).now_or_never();
            let time = after(wanted);
            alarm.wait_until(time).now_or_never();
            alarm.wait_until(time).await;
            assert!(Instant::now() >= time);
        }
    }
}
