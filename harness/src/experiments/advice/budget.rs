//! The tool budget that a variant's traces call for.

use toolfare_reports::analysis::budget::advise;
use toolfare_results::{Basis, BudgetAdvice, BudgetRecord, CallStatus};

use crate::agent::{Notes, Script};
use crate::engine::Batches;
use crate::failure::Failure;
use crate::scenario::{CODE_TOOL, Override, Variant, key};

/// One for each trace.
#[derive(Default)]
pub(crate) struct Budgets {
    records: Vec<BudgetRecord>,
    basis: Basis,
    has_programs: bool,
}

impl Budgets {
    pub(crate) fn of(variant: &Variant, seed: u64) -> Result<Self, Failure> {
        let mut budgets = Self::default();
        each_script(variant, seed, |script| budgets.add(script)).map(|()| budgets)
    }

    pub(super) fn add(&mut self, script: &Script) {
        self.records.push(script.budget.clone());
        self.basis = self.basis.max(script.shape_basis);
        self.has_programs |= script.trace.agent.code_mode;
    }

    pub(super) fn matter(&self) -> bool {
        self.records.iter().any(|budget| budget.used > 0 || budget.limit.is_some())
    }

    /// `None` for a variant without traces.
    pub(crate) fn advice(&self, variant: &Variant, seed: u64) -> Result<Option<BudgetAdvice>, Failure> {
        let target = variant.config.agent.budget.completion_target.0;
        let room = if self.has_programs { self.room_for_programs(variant, seed)? } else { 0 };
        Ok(advise(&Vec::from_iter(&self.records), target, room, self.basis.max(Basis::Recounted)))
    }

    /// What the most failures in a row would add to the need of any one conversation.
    fn room_for_programs(&self, variant: &Variant, seed: u64) -> Result<u32, Failure> {
        let most_failures = variant.config.agent.code_mode.program_max_failures.0;
        let worst = variant.with(&Override::all(&[(key::program_case, "worst"), super::NO_LIMIT])?)?;
        let (mut shown, mut room) = (self.records.iter().map(|budget| budget.needed), 0);
        each_script(&worst, seed, |worst| {
            let calls = worst.steps.iter().flat_map(|step| &step.calls);
            let programs: Vec<_> = calls.filter(|call| call.tool == CODE_TOOL).collect();
            let failed = programs.iter().filter(|call| call.status != CallStatus::Ok).count() as u32;
            // Only derived programs fail more often in the worst case; recorded ones get the difference.
            let unseen = if programs.is_empty() { 0 } else { most_failures.saturating_sub(failed) };
            room = room.max(worst.budget.needed.saturating_sub(shown.next().unwrap_or(0)) + unseen);
        })?;
        Ok(room)
    }
}

fn each_script(variant: &Variant, seed: u64, mut visit: impl FnMut(&Script)) -> Result<(), Failure> {
    let batches = Batches::new(variant, seed);
    let case = batches.agent.cases().nearest();
    for range in batches.ranges() {
        batches.play(range, case, &mut Notes::default())?.iter().for_each(&mut visit);
    }
    Ok(())
}
