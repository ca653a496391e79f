//! The tool budget that a variant's traces call for.

use toolfare_results::{Basis, BudgetAdvice, CallStatus};

use crate::agent::Script;
use crate::experiments::measure::Prepared;
use crate::failure::Failure;
use crate::scenario::{CODE_TOOL, Override, key};

/// `None` for a variant without traces.
pub(crate) fn budget(prepared: &Prepared<'_>, seed: u64) -> Result<Option<BudgetAdvice>, Failure> {
    let target = prepared.variant.config.agent.budget.completion_target.0;
    let budgets: Vec<_> = prepared.scripts.iter().map(|script| &script.budget).collect();
    let basis = prepared.scripts.iter().map(|script| script.shape_basis).fold(Basis::Recounted, Basis::max);
    Ok(toolfare_reports::analysis::budget::advise(
        &budgets,
        target,
        room_for_programs(prepared, seed)?,
        basis,
    ))
}

/// What the most failures in a row would add to the need of any one conversation.
fn room_for_programs(prepared: &Prepared<'_>, seed: u64) -> Result<u32, Failure> {
    if !prepared.scripts.iter().any(|script| script.trace.agent.code_mode) {
        return Ok(0);
    }
    let most_failures = prepared.variant.config.agent.code_mode.program_max_failures.0;
    let worst = prepared.variant.with(&Override::all(&[(key::program_case, "worst"), super::NO_LIMIT])?)?;
    let worst = Prepared::without_detail(&worst, seed)?;
    let room = |(shown, worst): (&Script, &Script)| {
        let calls = worst.steps.iter().flat_map(|step| &step.calls);
        let programs: Vec<_> = calls.filter(|call| call.tool == CODE_TOOL).collect();
        let failed = programs.iter().filter(|call| call.status != CallStatus::Ok).count() as u32;
        // Only derived programs fail more often in the worst case; recorded ones get the difference.
        let unseen = if programs.is_empty() { 0 } else { most_failures.saturating_sub(failed) };
        worst.budget.needed.saturating_sub(shown.budget.needed) + unseen
    };
    Ok(prepared.scripts.iter().zip(&worst.scripts).map(room).max().unwrap_or(0))
}
