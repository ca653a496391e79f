//! Calls, usage and cost exactly as recorded. Nothing here is estimated.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use toolfare_fixtures::{RunTotals, Trace, Trip};
use toolfare_mock_providers::{ModelRef, PriceList, Tariff};
use toolfare_results::inspection::{Bill, Call, Conversation, Totals};
use toolfare_wire::{Protocol, Text, Usage};

use crate::agent::describe_error;
use crate::failure::Failure;
use crate::scenario::Variant;

pub(super) fn conversation<'a>(
    trace: &'a Trace,
    variant: &'a Variant,
    pricer: &mut Pricer<'a>,
) -> Result<Conversation, Failure> {
    let calls = trace.trips.iter().map(|trip| {
        let bill = trip.usage.map(|usage| pricer.bill(variant, trip, usage, 1)).transpose()?;
        Ok(call(trip, bill))
    });
    let calls = calls.collect::<Result<Vec<_>, Failure>>()?;
    let bill = match (trace.run_totals, trace.trips.last()) {
        (Some(RunTotals { usage, .. }), Some(trip)) => {
            Some(pricer.bill(variant, trip, usage, calls.len() as u64)?)
        }
        (Some(RunTotals { usage, .. }), None) => Some(Bill { usage, cost_usd: None }),
        (None, _) => Bill::sum(calls.iter().filter_map(|call| call.bill)),
    };
    let totals = Totals {
        calls: calls.len(),
        calls_with_usage: calls.iter().filter(|call| call.bill.is_some()).count(),
        http_errors: calls.iter().filter(|call| call.status >= 400).count(),
        tool_calls: calls.iter().map(|call| call.tool_calls).sum(),
        ..Totals::billed(bill)
    };
    Ok(Conversation {
        name: trace.name.clone(),
        origin: trace.origin,
        usage_only: trace.usage_only,
        usage_is_summed: trace.run_totals.is_some(),
        totals,
        total_ms: trace.run_totals.and_then(|run| run.total_ms),
        notes: trace.notes.clone(),
        calls,
    })
}

fn call(trip: &Trip, bill: Option<Bill>) -> Call {
    Call {
        thread: trip.thread.clone(),
        protocol: trip.prompt.protocol,
        model: trip.model().clone(),
        status: trip.reply.error.as_ref().map_or(200, |error| error.status),
        streaming: trip.prompt.stream,
        usage: trip.usage.map(Into::into),
        tool_calls: trip.reply.calls().count(),
        cost_usd: bill.and_then(|bill| bill.cost_usd),
        timing: trip.timing,
        error: trip.reply.error.as_ref().map(describe_error),
        bill,
    }
}

/// A variant's name, then the protocol, the host, and the models asked for and answering.
type TariffKey<'a> = (&'a str, Protocol, Option<&'a Text>, &'a Text, &'a Text);

/// Looks each model's price up once.
#[derive(Default)]
pub(super) struct Pricer<'a> {
    tariffs: HashMap<TariffKey<'a>, Option<Tariff>>,
    pub unpriced: BTreeSet<String>,
}

impl<'a> Pricer<'a> {
    /// Prices `usage` as so many equal trips like `trip`: one long prompt would cost more than they do.
    fn bill(
        &mut self,
        variant: &'a Variant,
        trip: &'a Trip,
        usage: Usage,
        trips: u64,
    ) -> Result<Bill, Failure> {
        let model = ModelRef::of(trip);
        let key = (variant.name.as_str(), model.protocol, model.host, model.asked, model.answered);
        let tariff = match self.tariffs.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(PriceList::new(&variant.config.provider)?.tariff(model)),
        };
        let Some(tariff) = tariff else {
            self.unpriced.insert(trip.model().to_string());
            return Ok(Bill { usage, cost_usd: None });
        };
        Ok(Bill {
            usage,
            cost_usd: Some((0..trips).map(|index| tariff.cost_usd(&share(usage, index, trips))).sum()),
        })
    }
}

/// One of `count` shares that add up to `usage` exactly.
fn share(usage: Usage, index: u64, count: u64) -> Usage {
    let part = |tokens: u64| tokens / count + u64::from(index < tokens % count);
    Usage {
        input: part(usage.input),
        cache_read: part(usage.cache_read),
        cache_write: part(usage.cache_write),
        cache_write_long: part(usage.cache_write_long),
        output: part(usage.output),
        reasoning: part(usage.reasoning),
    }
}
