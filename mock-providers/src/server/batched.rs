//! Responses that wait for a batching server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{Instant, sleep_until};

use super::Shared;
use crate::api::{Response, Unfinished};
use crate::batching::{Progress, Ticket};
use crate::lock;

#[derive(Default)]
pub(super) struct Waiters {
    /// The latest of each request. It may come before the request's task has asked for it.
    progress: Mutex<HashMap<Ticket, watch::Sender<Option<Progress>>>>,
    arrival: Notify,
}

impl Waiters {
    fn of(&self, ticket: Ticket) -> watch::Sender<Option<Progress>> {
        lock(&self.progress).entry(ticket).or_default().clone()
    }
}

/// Keeps the server's clock going.
pub(super) async fn run(shared: Arc<Shared>) {
    loop {
        let due =
            shared.api.poll(|progress| _ = shared.waiters.of(progress.ticket).send_replace(Some(progress)));
        tokio::select! {
            () = shared.waiters.arrival.notified() => {}
            Some(()) = async { sleep_until(Instant::from_std(due?)).await; Some(()) } => {}
        }
    }
}

/// The response itself, once its first bytes can be known. `None` if the server is stopping.
pub(super) async fn begun(shared: &Arc<Shared>, mut response: Response) -> Option<Response> {
    let Some(unfinished) = response.unfinished.take() else { return Some(response) };
    let (client, begun) = oneshot::channel();
    shared.waiters.arrival.notify_one();
    let shared = shared.clone();
    // A task of its own, since the request runs on and is counted even if its client leaves.
    tokio::spawn(async move {
        follow(&shared, &unfinished, client).await;
        lock(&shared.waiters.progress).remove(&unfinished.ticket);
    });
    begun.await.ok()
}

async fn follow(
    shared: &Shared,
    unfinished: &Unfinished,
    mut client: oneshot::Sender<Response>,
) -> Option<()> {
    let mut latest = shared.waiters.of(unfinished.ticket).subscribe();
    let mut reaches = async |is_enough: fn(&Progress) -> bool| {
        *latest.wait_for(|it| it.as_ref().is_some_and(is_enough)).await.ok()?
    };
    tokio::select! {
        _ = reaches(|_| true) => {}
        true = async { client.closed().await; shared.api.withdraw(unfinished) } => return None,
    }
    let has_ended = |progress: &Progress| progress.done.is_some();
    let progress = reaches(if unfinished.is_streamed() { |_| true } else { has_ended }).await?;
    let _ = client.send(shared.api.begin(unfinished, progress));
    shared.api.finish(unfinished, reaches(has_ended).await?);
    Some(())
}
