//! Requests that a batching server has taken in.

use std::time::{Duration, Instant};

use toolfare_wire::{Request, Route, Text};

use super::{Api, Response};
use crate::batching::{Progress, Ticket};
use crate::{Answer, Call, Place};

pub(crate) struct Unfinished {
    pub ticket: Ticket,
    pub(super) arrived: Instant,
    pub(super) route: Route,
    pub(super) request: Request,
    /// The stored response that the client named.
    pub(super) pointed_to: Option<Text>,
    pub(super) place: Option<Place>,
    pub(super) attempt: u32,
    pub(super) answer: Answer,
}

/// How long a stream is now expected to take in all. `None` once it has ended.
pub(crate) type Expected = Box<dyn Fn() -> Option<Duration> + Send + Sync>;

impl Unfinished {
    pub(crate) fn is_streamed(&self) -> bool {
        self.request.stream
    }

    fn call(&self) -> Call<'_> {
        Call {
            protocol: self.route.protocol,
            request: &self.request,
            place: self.place,
            attempt: self.attempt,
        }
    }
}

impl Api {
    /// As [`crate::Provider::poll`], in real time.
    pub(crate) fn poll(&self, tell: impl FnMut(Progress)) -> Option<Instant> {
        self.provider.poll(self.began.elapsed(), tell).map(|due| self.began + due)
    }

    pub(crate) fn withdraw(&self, unfinished: &Unfinished) -> bool {
        self.provider.withdraw(unfinished.ticket)
    }

    /// A stream may begin at its first token, and any other response at its last.
    pub(crate) fn begin(&self, unfinished: &Unfinished, progress: Progress) -> Response {
        let Unfinished { route, pointed_to, arrived, .. } = unfinished;
        let answer = self.settled(unfinished, progress);
        let mut response =
            self.response_to(route, unfinished.call(), pointed_to.clone(), *arrived, &Ok(answer));
        let (provider, began) = (self.provider.clone(), self.began);
        let expected = move || provider.expected(began.elapsed(), &progress);
        if let Some(whole) = expected() {
            response.last_at = whole.max(response.first_at);
            response.expected = Some(Box::new(expected));
        }
        response
    }

    pub(crate) fn finish(&self, unfinished: &Unfinished, progress: Progress) {
        self.observer.served(unfinished.arrived, unfinished.call(), &Ok(self.settled(unfinished, progress)));
    }

    fn settled(&self, unfinished: &Unfinished, progress: Progress) -> Answer {
        let mut answer = unfinished.answer.clone();
        self.provider.settle(&mut answer, &unfinished.request, progress);
        answer
    }
}
