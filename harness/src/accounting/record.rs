//! A conversation's record, trip by trip.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use toolfare_fixtures::{Origin, Trace, Trip};
use toolfare_results::{ConversationRecord, Section, Source, SourceKind, TripRecord, VariantResult};
use toolfare_wire::{Role, Text};

use super::sent::Digest;
use super::split::Split;
use super::{Account, overhead};
use crate::agent::describe_error;
use crate::engine::{FailedRequest, Played};

pub(crate) struct Counted {
    pub record: ConversationRecord,
    pub(super) account: Account,
    /// By thread and model.
    pub(super) sections: BTreeMap<(Text, Text), Vec<Section>>,
}

/// `with_sources` splits each request that is at hand, which takes counting its tokens.
pub(crate) fn count(played: &Played<'_>, with_sources: bool) -> Counted {
    let (mut trips, mut splits) = (Vec::with_capacity(played.events.len()), BTreeMap::<_, Split>::new());
    let account = Account::of(played, |event, spend, basis| {
        let Some(answer) = &event.response.answer else { return };
        let (model, input) = (&answer.bill.model, spend.tokens.input);
        let sources = match event.request.filter(|_| with_sources) {
            None => Vec::new(),
            Some(_) if played.trace.usage_only => {
                vec![Source { kind: SourceKind::Unknown, name: String::new(), tokens: input }]
            }
            Some(request) => {
                let split = splits.entry((event.thread.clone(), model.clone())).or_default();
                split.handle(event.protocol, model, request, played.memory_tools);
                split.sources(input, overhead::rest(request, &answer.reply))
            }
        };
        let after = |time: Duration| (event.at - played.due - event.thought + time).as_secs_f64();
        let (took, failure) = (event.response.took, event.response.failure.as_ref());
        trips.push(TripRecord {
            thread: event.thread.to_string(),
            turn: event.turn,
            model: model.to_string(),
            tokens: spend.tokens,
            cost_usd: spend.cost_usd,
            basis,
            sources,
            sent_at: after(Duration::ZERO),
            first_token_at: after(answer.pace.first_token.min(took)),
            done_at: after(took),
            tools_done_at: after(took + event.pause),
            calls: event.calls.to_vec(),
            error: failure
                .map(FailedRequest::describe)
                .or_else(|| answer.reply.error.as_ref().map(describe_error)),
        });
    });
    let (said, recording) = (said_by_user(played.trace), recording(played.trace));
    let digest = |said: &str| format!("{:016x}", Text::from(said).digest());
    let task = said.as_deref().map(digest);
    let undated_task = said.filter(|said| with_sources && MOMENT.is_match(said));
    let undated_task = undated_task.map(|said| digest(&MOMENT.replace_all(&said, "")));
    let sections = splits.into_iter().map(|(thread, split)| (thread, split.sections())).collect();
    let record = ConversationRecord { task, undated_task, recording, trips, ..played.ending.clone() };
    Counted { record, account, sections }
}

impl Counted {
    /// Counts the conversation, and hands back its record for the caller to keep or let go.
    pub(crate) fn add_to(self, variant: &mut VariantResult) -> ConversationRecord {
        self.account.add_to(variant, self.record.outcome, &self.record.refusals);
        self.record
    }
}

/// A date, a time of day or a UUID.
static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)\d{4}-\d\d-\d\d|\d\d?:\d\d(:\d\d([.,]\d+)?)?|[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}";
    Regex::new(pattern).expect("the pattern is valid")
});

/// What the user says, dates, times and UUIDs aside.
pub(crate) fn undated_task(trace: &Trace) -> Option<String> {
    Some(MOMENT.replace_all(&said_by_user(trace)?, "").into_owned())
}

/// An edit to a recording's requests leaves this as it is.
fn recording(trace: &Trace) -> Option<String> {
    let mut digest = Digest::default();
    for Trip { reply, usage, timing, started_ms, .. } in &trace.trips {
        let usage = usage.unwrap_or_default();
        digest.text(&reply.id).number(usage.input).number(usage.cache_read).number(usage.output);
        [timing.total_ms, *started_ms].into_iter().flatten().for_each(|ms| _ = digest.number(ms.to_bits()));
    }
    (trace.origin != Origin::Derived).then(|| digest.short())
}

/// The prompts of other threads are the agent's own doing.
fn said_by_user(trace: &Trace) -> Option<String> {
    let main = trace.trips.iter().filter(|trip| trip.thread == Trip::MAIN_THREAD);
    let from_user = main.flat_map(|trip| &trip.messages).filter(|message| message.role == Role::User);
    let said: Vec<&str> = from_user
        .flat_map(|message| message.parts.iter())
        .filter_map(|part| Some(part.as_text()?.as_str()))
        .collect();
    (!said.is_empty()).then(|| said.join("\n"))
}
