//! Keeps the books of a server while it runs.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use toolfare_mock_providers::{Answer, Call, Observer, Rejection, tokens};
use toolfare_results::{Requests, Stray, Withdrawn};
use toolfare_wire::{ApiError, Part, Request};

use super::observed::Observed;

const MAX_STRAYS: usize = 20;
const EXCERPT_CHARS: usize = 200;

/// Where answered trips go.
pub(crate) trait Book: Send {
    fn enter(&mut self, call: Call<'_>, observed: Observed);

    /// The recorded tools for want of which a request fits no trace, if the book can tell.
    fn withdrawn_from(&self, _: &Request) -> Vec<Withdrawn> {
        Vec::new()
    }
}

/// Counts requests, and hands the answered ones to a book until it is closed.
pub(crate) struct Ledger<B> {
    state: Mutex<Option<(B, Requests)>>,
    paced: bool,
}

impl<B: Book> Ledger<B> {
    /// Goes on counting from `requests`.
    pub(crate) fn new(book: B, requests: Requests, paced: bool) -> Self {
        Self { state: Mutex::new(Some((book, requests))), paced }
    }

    pub(crate) fn close(&self) -> (B, Requests) {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).take().expect("a ledger is closed once")
    }

    pub(crate) fn write(&self, entry: impl FnOnce(&mut B, &mut Requests)) {
        if let Some((book, requests)) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner) {
            entry(book, requests);
        }
    }
}

impl<B: Book> Observer for Ledger<B> {
    fn served(&self, arrived: Instant, call: Call<'_>, outcome: &Result<Answer, Rejection>) {
        match outcome {
            Ok(answer) => {
                let observed = Observed::new(arrived, call, answer, self.paced);
                self.write(|book, requests| {
                    requests.answered += 1;
                    book.enter(call, observed);
                });
            }
            Err(rejection) if rejection.diverged => {
                let stray = stray(call, &rejection.error);
                self.write(|book, requests| {
                    count_stray(requests, stray, || book.withdrawn_from(call.request))
                });
            }
            Err(rejection) => self.refused(&rejection.error),
        }
    }

    fn refused(&self, error: &ApiError) {
        self.write(|_, requests| {
            *requests.refused.entry(error.status).or_default() += 1;
            if error.status < 429 && requests.first_refusal.is_none() {
                requests.first_refusal = Some(format!("HTTP {}: {}", error.status, excerpt(&error.message)));
            }
        });
    }
}

fn excerpt(text: &str) -> String {
    toolfare_fixtures::excerpt(text, EXCERPT_CHARS)
}

fn stray(Call { protocol, request, .. }: Call<'_>, error: &ApiError) -> Stray {
    let prompt = request.system.iter().chain(request.history().filter_map(Part::as_text)).next();
    Stray {
        model: excerpt(&request.model),
        prompt: prompt.map(|text| excerpt(text)).unwrap_or_default(),
        input_tokens: tokens::estimate(protocol, request).total(),
        count: 1,
        difference: error.message.to_string(),
        withdrawn: Vec::new(),
    }
}

fn count_stray(requests: &mut Requests, stray: Stray, withdrawn: impl FnOnce() -> Vec<Withdrawn>) {
    requests.diverged += 1;
    let has_room = requests.strays.len() < MAX_STRAYS;
    match requests.strays.iter_mut().find(|it| it.model == stray.model && it.prompt == stray.prompt) {
        Some(known) => known.count += 1,
        None if has_room => requests.strays.push(Stray { withdrawn: withdrawn(), ..stray }),
        None => {}
    }
}
