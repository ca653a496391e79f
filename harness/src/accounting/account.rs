//! The fold that turns one conversation's trip events into its sums.

use std::time::Duration;

use toolfare_fixtures::Origin;
use toolfare_results::load::Waits;
use toolfare_results::{Basis, Outcome, Refusal, Spend, Totals, TripBasis, VariantResult};
use toolfare_wire::Text;

use crate::engine::{Played, TripEvent};

/// What one conversation has done so far. It keeps no trip.
pub(crate) struct Account {
    pub totals: Totals,
    pub waits: Waits<Duration>,
    /// The basis of any wait.
    pub wait_basis: Basis,
    /// The models that leave the cost unknown.
    pub unpriced: Vec<Text>,
    /// No figure of a trace that a what-if made up is firmer than this.
    firmest: Basis,
}

impl Account {
    pub(crate) fn new(origin: Origin, wait_basis: Basis) -> Self {
        let firmest = if origin == Origin::Derived { Basis::Modelled } else { Basis::Recorded };
        Self { totals: Totals::default(), waits: Waits::default(), wait_basis, unpriced: Vec::new(), firmest }
    }

    /// Of a whole conversation. `on_trip` sees each request that was billed.
    pub(crate) fn of<'a>(
        played: &Played<'a>,
        mut on_trip: impl FnMut(&TripEvent<'a>, Spend, TripBasis),
    ) -> Self {
        let mut account = Self::new(played.trace.origin, Basis::Modelled);
        for event in &played.events {
            account.handle(event).inspect(|&(spend, basis)| on_trip(event, spend, basis));
        }
        account.close(
            played.ending.shape_basis,
            played.ended - played.due,
            played.ending.gave_up_at.is_none(),
        );
        account
    }

    /// Returns what the request was billed, if it was.
    pub(crate) fn handle(&mut self, event: &TripEvent<'_>) -> Option<(Spend, TripBasis)> {
        let response = &event.response;
        if let Some(failure) = &response.failure {
            let waits = &mut self.waits;
            let lost = if failure.cause.is_throttling() { &mut waits.throttle } else { &mut waits.retry };
            *lost += response.took + event.back_off.unwrap_or_default();
        }
        let (bill, pace) = response.answer.as_ref().map(|answer| (&answer.bill, answer.pace))?;
        if response.failure.is_none() {
            self.waits.slot += pace.queued;
        }
        if bill.cost_usd.is_none() && !self.unpriced.contains(&bill.model) {
            self.unpriced.push(bill.model.clone());
        }
        let seconds = self.time_basis(event, pace.basis).max(event.pause_basis);
        let basis =
            TripBasis { input: bill.input_basis, output: bill.output_basis, cost: bill.cost_basis, seconds };
        let basis = basis.weaker(TripBasis::all(self.firmest));
        let spend = Spend { tokens: bill.usage.into(), cost_usd: bill.cost_usd };
        self.totals.add_trip(spend, basis, &event.calls);
        Some((spend, basis))
    }

    /// The basis of a trip's time with its retries, given that of its last request.
    pub(super) fn time_basis(&self, event: &TripEvent<'_>, of_request: Basis) -> Basis {
        if event.at > event.first_at { of_request.max(self.wait_basis) } else { of_request }
    }

    /// `served` is whether every trip got its reply.
    pub(crate) fn close(&mut self, shape_basis: Basis, latency: Duration, served: bool) {
        let basis_unless = |is_sure: bool| if is_sure { Basis::Recorded } else { self.wait_basis };
        let waits = basis_unless(served && self.waits == Waits::default());
        self.totals.close(shape_basis.max(basis_unless(served)), latency.as_secs_f64(), waits);
    }

    pub(crate) fn add_to(&self, variant: &mut VariantResult, outcome: Outcome, refusals: &[Refusal]) {
        self.unpriced.iter().for_each(|model| variant.note_unpriced(model));
        variant.count_totals(&self.totals, outcome, refusals);
    }
}
