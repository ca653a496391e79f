//! Simulated requests that wait for a batching server.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use toolfare_mock_providers::Provider;
use toolfare_mock_providers::batching::{Progress, Ticket};

use super::clock::Clock;

#[derive(Default)]
pub(super) struct Awaited {
    requests: RefCell<HashMap<Ticket, (Option<Progress>, Waker)>>,
    /// When the server is to be polled.
    due: Cell<Option<Duration>>,
}

impl Awaited {
    /// Runs the server up to `limit`, or until a request ends. Then it gives the time.
    pub(super) fn advance(&self, provider: &Provider, limit: Option<Duration>) -> Option<Duration> {
        loop {
            let (now, mut has_ended) =
                (self.due.get().filter(|due| limit.is_none_or(|it| *due <= it))?, false);
            self.due.set(provider.poll(now, |progress| {
                if let Some((latest, waker)) = self.requests.borrow_mut().get_mut(&progress.ticket) {
                    *latest = Some(progress);
                    has_ended |= progress.done.inspect(|_| waker.wake_by_ref()).is_some();
                }
            }));
            if has_ended {
                return Some(now);
            }
        }
    }

    /// Waits for the request's end. `None` if nothing of it reaches the client by `deadline`.
    pub(super) async fn end_of(
        &self,
        ticket: Ticket,
        clock: &Clock,
        deadline: Option<Duration>,
        is_streamed: bool,
    ) -> Option<Progress> {
        self.due.set(Some(clock.now()));
        let mut alarm = None;
        let progress = poll_fn(|context| {
            let mut requests = self.requests.borrow_mut();
            let (latest, _) = requests.entry(ticket).or_insert_with(|| {
                alarm = deadline.map(|at| clock.wake_at(at, context.waker()));
                (None, context.waker().clone())
            });
            match *latest {
                Some(progress) if progress.done.is_some() => Poll::Ready(Some(progress)),
                Some(_) if is_streamed => Poll::Pending,
                _ if deadline.is_some_and(|at| at <= clock.now()) => Poll::Ready(None),
                _ => Poll::Pending,
            }
        })
        .await;
        alarm.inspect(|alarm| clock.cancel(*alarm));
        self.requests.borrow_mut().remove(&ticket);
        progress
    }
}
