//! Calls, usage and cost exactly as recorded, and where that money went.

use rayon::prelude::*;
use toolfare_fixtures::{Origin, Trace, Trip};
use toolfare_mock_providers::PriceList;
use toolfare_results::inspection::{Call, Conversation, Inspection, Totals};
use toolfare_results::{Basis, Keep, Spend};

use super::selection::{Selection, times};
use crate::accounting::{Account, Entry, Ledger, Marks};
use crate::agent::describe_error;
use crate::engine::recorded::Recorded;
use crate::experiments::advice;
use crate::failure::Failure;
use crate::scenario::Variant;

/// A fixed number, so that sums come out the same on any number of cores.
const TRACES_A_TASK: usize = 64;
const TASKS_AT_A_TIME: usize = 64;

/// Bills traces at one variant's prices.
pub(super) struct Biller<'a> {
    variant: &'a Variant,
    recorded: Recorded,
    pub selection: Selection,
    pub keep: Keep,
}

impl<'a> Biller<'a> {
    pub(super) fn new(variant: &'a Variant, selection: Selection, keep: Keep) -> Result<Self, Failure> {
        Ok(Self {
            variant,
            recorded: Recorded::new(PriceList::new(&variant.config.provider)?),
            selection,
            keep,
        })
    }

    pub(super) fn bill(&self, traces: &[&Trace]) -> Inspection {
        let of_some = |traces: &[&Trace]| {
            let mut part = Inspection::new();
            traces.iter().for_each(|trace| self.add(&self.variant.explained(trace), &mut part));
            part
        };
        let mut all = Inspection::new();
        for batch in traces.chunks(TRACES_A_TASK * TASKS_AT_A_TIME) {
            let parts = Vec::from_par_iter(batch.par_chunks(TRACES_A_TASK).map(of_some));
            parts.into_iter().for_each(|part| all.merge(part, self.keep));
        }
        all
    }

    fn add(&self, trace: &Trace, inspection: &mut Inspection) {
        let (mut account, mut ledger) = (Account::new(Origin::Recorded, Basis::Recorded), Ledger::new(trace));
        let mut calls = Vec::with_capacity(trace.trips.len());
        for (((event, price), request), at) in
            self.recorded.events(trace).zip(trace.requests()).zip(times(trace))
        {
            let (place, counts) = (event.trip, self.selection.holds(at));
            let marks = event.response.answer.as_ref().map(|answer| {
                ledger.handle(Entry {
                    place,
                    request,
                    usage: answer.bill.usage,
                    price: price.as_ref(),
                    at,
                    counts,
                })
            });
            inspection.undated_calls_left_out += usize::from(!counts && at.is_none());
            if counts {
                let bill =
                    account.handle(&event).map(|(bill, _)| bill).filter(|_| trace.run_totals.is_none());
                calls.push(Call { at, ..call(&trace.trips[place], bill, marks.unwrap_or_default()) });
            }
        }
        if calls.is_empty() && self.selection.has_period() {
            return;
        }
        let (spending, misses) = ledger.finish();
        inspection.note_unpriced(account.unpriced.iter().map(ToString::to_string));
        let conversation = Conversation { priced_usd: spending.usd, ..conversation(trace, calls, &account) };
        inspection.by_client.add(advice::client_of(trace), spending.usd);
        inspection.spend.merge(spending);
        misses.into_iter().for_each(|miss| miss.add_to(&mut inspection.cache_misses));
        inspection.add(conversation, self.keep);
    }
}

fn conversation(trace: &Trace, calls: Vec<Call>, account: &Account) -> Conversation {
    // A refused request is free. Any other without usage has an unknown cost.
    let is_free = !calls.is_empty() && calls.iter().all(|call| call.error.is_some());
    let bill = match (account.totals.trips, trace.run_totals) {
        (0, Some(run)) => Some(Spend { tokens: run.usage.into(), cost_usd: None }),
        (0, None) if !is_free => None,
        _ => Some(account.totals.billed),
    };
    let totals = Totals {
        calls: calls.len(),
        calls_with_usage: calls.iter().filter(|call| call.bill.is_some()).count(),
        http_errors: calls.iter().filter(|call| call.status >= 400).count(),
        tool_calls: calls.iter().map(|call| call.tool_calls).sum(),
        ..Totals::billed(bill)
    };
    Conversation {
        name: trace.name.clone(),
        origin: trace.origin,
        usage_only: trace.usage_only,
        usage_is_summed: trace.run_totals.is_some(),
        totals,
        priced_usd: 0.0,
        project: trace.agent.project.clone(),
        total_ms: trace.run_totals.and_then(|run| run.total_ms),
        notes: trace.notes.clone(),
        calls,
    }
}

fn call(trip: &Trip, bill: Option<Spend>, Marks { cache_miss, history_rewritten }: Marks) -> Call {
    Call {
        thread: trip.thread.clone(),
        protocol: trip.prompt.protocol,
        model: trip.model().clone(),
        host: trip.prompt.host.clone(),
        charges: trip.reply.charges().as_asked(&trip.prompt.settings).if_any(),
        status: trip.reply.error.as_ref().map_or(200, |error| error.status),
        streaming: trip.prompt.stream,
        usage: bill.map(|bill| bill.tokens.into()),
        cache_write_long: trip.usage.map(|usage| usage.cache_write_long).filter(|tokens| *tokens > 0),
        tool_calls: trip.reply.calls().count(),
        cost_usd: bill.and_then(|bill| bill.cost_usd),
        timing: trip.timing,
        error: trip.reply.error.as_ref().map(describe_error),
        at: None,
        cache_miss,
        history_rewritten,
        bill,
    }
}
