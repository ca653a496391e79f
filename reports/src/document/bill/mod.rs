//! The bill that `inspect` opens with: the total, and where it goes.

mod context;
mod lines;
mod sections;

use jiff::tz::Offset;
use toolfare_results::inspection::{Conversation, Inspection};
use toolfare_results::spending::{MissCause, Period, Spending, Stated};

pub(super) use lines::lines;
pub(super) use sections::{headline, sections};

use super::remarks::without_price;
use super::{sentences, when};
use crate::format::{cost_or_floor, counted, money, shorten};

/// A merged result has the names of all its parts.
const NAME_COLUMNS: usize = 80;

/// What the calls cost, and what that figure lacks.
pub(super) fn finding(inspection: &Inspection) -> String {
    let Spending { shortfall, unpriced_calls, unpriced_tokens, period, .. } = inspection.spend;
    let stated = inspection.spend.stated;
    let is_all_stated = stated.is_some_and(|it| it.calls >= inspection.totals.calls_with_usage as u64);
    let prices = when(!is_all_stated, ", at list prices, which a subscriber does not pay");
    let basis = if inspection.is_reconstructed { "as its traces state" } else { "as recorded" };
    let total = format!(
        "{}: {}{}, {basis}{prices}.",
        shorten(&inspection.name, NAME_COLUMNS),
        total(&inspection.spend),
        period.map(|period| format!(" {}", dates(period))).unwrap_or_default(),
    );
    let short = (shortfall.usd > 0.0).then(|| {
        let (usd, calls) = (money(shortfall.usd), counted(shortfall.calls as f64, "call"));
        format!("It is likely {usd} more (modelled): the output of {calls} was logged unfinished.")
    });
    let unpriced = without_price(unpriced_calls, unpriced_tokens, &inspection.unpriced);
    sentences([Some(total), stated.map(as_stated), (unpriced_calls > 0).then_some(unpriced), short])
}

fn as_stated(Stated { calls, usd, listed_usd }: Stated) -> String {
    let listed = listed_usd.map(money).filter(|listed| *listed != money(usd));
    let listed = listed.map(|listed| format!("; list prices give {listed}")).unwrap_or_default();
    format!(
        "For {}, that is the {} that the provider stated{listed}.",
        counted(calls as f64, "call"),
        money(usd)
    )
}

fn total(spend: &Spending) -> String {
    at_least(spend.is_partial(), spend.usd)
}

fn at_least(is_partial: bool, usd: f64) -> String {
    when(is_partial, "at least ") + &money(usd)
}

/// What its priced calls cost. `None` where it has no usage.
pub(super) fn cost(conversation: &Conversation) -> Option<String> {
    Some(
        cost_or_floor(conversation.totals.bill?.cost_usd, conversation.priced_usd)
            .unwrap_or("no price".into()),
    )
}

/// Equals stay in the order of the input.
pub(super) fn dearest_first(inspection: &Inspection) -> Vec<&Conversation> {
    let mut all = Vec::from_iter(&inspection.conversations);
    all.sort_by(|a, b| b.priced_usd.total_cmp(&a.priced_usd));
    all
}

fn dates(Period { from, to }: Period) -> String {
    match [from, to].map(|time| Offset::UTC.to_datetime(time).date()) {
        [from, to] if from == to => format!("on {from}"),
        [from, to] => format!("from {from} to {to}"),
    }
}

fn cause_name(cause: MissCause) -> &'static str {
    match cause {
        MissCause::IdlePastLifetime => "idle past the lifetime",
        MissCause::ToolsOrSystemPromptChanged => "tools or system prompt changed",
        MissCause::ModelSwitched => "model switched",
        MissCause::HistoryRewritten => "history rewritten",
        MissCause::NewConversation => "new conversation",
        MissCause::Unknown => "unknown cause",
    }
}
