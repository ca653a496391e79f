//! A virtual clock, which jumps to the next wake-up whenever every conversation waits.
//!
//! tokio's paused clock does the same, but rounds to a millisecond and takes longer than a trip does.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

#[derive(Default)]
pub(super) struct Clock {
    now: Cell<Duration>,
    sleepers: RefCell<BTreeMap<Alarm, Waker>>,
    sleeps: Cell<u64>,
}

/// They go off by time, and then in the order in which they were set.
type Alarm = (Duration, u64);

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl Clock {
    /// `future` may wait for nothing but this clock and `beside`. That is given the next wake-up, and gives the
    /// time if it wakes something before then.
    pub(super) fn run<T>(
        &self,
        future: impl Future<Output = T>,
        beside: impl Fn(Option<Duration>) -> Option<Duration>,
    ) -> T {
        let (mut future, woken) = (pin!(future), Arc::new(Woken(AtomicBool::new(false))));
        let waker = Waker::from(woken.clone());
        loop {
            woken.0.store(false, Relaxed);
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
            while !woken.0.load(Relaxed) {
                let next = self.sleepers.borrow().first_key_value().map(|((at, _), _)| *at);
                if let Some(at) = beside(next) {
                    self.now.set(at);
                    continue;
                }
                let ((at, _), sleeper) =
                    self.sleepers.borrow_mut().pop_first().expect("a wait is on the clock");
                self.now.set(at);
                sleeper.wake();
            }
        }
    }

    pub(super) fn now(&self) -> Duration {
        self.now.get()
    }

    pub(super) fn wake_at(&self, at: Duration, waker: &Waker) -> Alarm {
        self.sleeps.update(|count| count + 1);
        let alarm = (at, self.sleeps.get());
        self.sleepers.borrow_mut().insert(alarm, waker.clone());
        alarm
    }

    pub(super) fn cancel(&self, alarm: Alarm) {
        self.sleepers.borrow_mut().remove(&alarm);
    }

    pub(super) async fn sleep_until(&self, at: Duration) {
        let mut is_asleep = false;
        poll_fn(|context| {
            if self.now.get() >= at {
                return Poll::Ready(());
            }
            if !std::mem::replace(&mut is_asleep, true) {
                self.wake_at(at, context.waker());
            }
            Poll::Pending
        })
        .await;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[test]
    fn sleepers_wake_in_the_order_of_their_exact_times() {
        let (clock, woken) = (&Clock::default(), &RefCell::new(Vec::new()));
        // Over 30, so that each has a waker of its own. The last is a thousand years away.
        let times =
            (0..40).map(|index| Duration::from_nanos(index * 17 % 40)).chain([Duration::from_secs(1 << 35)]);
        clock.run(
            join_all(times.map(|at| async move {
                clock.sleep_until(at).await;
                woken.borrow_mut().push((at, clock.now.get()));
            })),
            |_| None,
        );
        let woken = woken.take();
        assert!(woken.len() == 41 && woken.is_sorted() && woken.iter().all(|(due, now)| due == now));
    }
}
