//! Code mode for a trace that never used it, and direct calls for one that did.

mod fold;
mod stretch;
mod unfold;

use std::collections::BTreeSet;

use toolfare_fixtures::Trip;
use toolfare_reports::format::{counted, list, percent};
use toolfare_wire::{Text, ToolChoice, ToolKind};

pub(super) use self::unfold::unfold;
use super::{Cases, Draft, Skip, edit};
use crate::agent::code_mode::MAX_CALLS;

pub(super) const KEY: &str = "agent.code_mode";
const TOOLS_KEY: &str = "agent.program_tools";
const FILE_KEY: &str = "agent.program_file";

pub(super) fn derive(draft: &mut Draft) -> Result<(), Skip> {
    let derives = draft.config.code_mode == Some(true) && !draft.trace.agent.code_mode;
    if !derives {
        let given = [
            (FILE_KEY, draft.variant.program.is_some()),
            (TOOLS_KEY, draft.config.program_tools.is_some()),
            ("agent.program_tokens", draft.config.program_tokens.is_some()),
            ("agent.program_result_tokens", draft.config.program_result_tokens.is_some()),
            ("agent.program_failure_rate", draft.config.program_failure_rate.is_some()),
            ("agent.program_hides_tools", draft.config.program_hides_tools.is_some()),
        ];
        for (key, _) in
            given.into_iter().filter(|&(_, is_given)| is_given && draft.config.code_mode != Some(false))
        {
            draft.notes.skip(
                key,
                "it needs `agent.code_mode=true` and a trace without programs",
                &draft.trace.name,
            );
        }
        return Ok(());
    }
    draft.needs_content()?;
    let main = || draft.trace.trips.iter().filter(|trip| trip.thread == Trip::MAIN_THREAD);
    if !main().flat_map(|trip| trip.prompt.tools.iter()).any(|tool| tool.kind == ToolKind::Function) {
        return Err("it defines no tool that a program could call");
    }
    let stretches = stretch::find(draft);
    if let Some(first) = stretches.first() {
        edit::check_not_rewritten(&draft.trace, first.trips.start)?;
    }
    draft.trace.agent.code_mode = true;
    let folded: BTreeSet<String> =
        stretches.iter().flat_map(|stretch| &stretch.calls).map(|(call, _)| call.name.to_string()).collect();
    for listed in draft.config.program_tools.iter().flatten().filter(|tool| !folded.contains(*tool)) {
        draft
            .notes
            .warnings
            .push(format!("`{TOOLS_KEY}` names {listed}, but a trace has no call of it to fold"));
    }
    if stretches.is_empty() {
        state_nothing_to_fold(draft);
        return Ok(());
    }
    let widest =
        stretches.iter().rev().max_by_key(|stretch| stretch.calls.len()).map(|stretch| stretch.trips.start);
    // From the end, so that the earlier stretches keep their places.
    for stretch in stretches.iter().rev() {
        let own = draft.variant.program.clone().filter(|_| Some(stretch.trips.start) == widest);
        fold::fold(draft, stretch, own);
    }
    if draft.case.hides_tools {
        hide(draft, &folded);
    }
    draft.notes.varies = true;
    state_folding(draft, &list(folded, 8), stretches.len());
    state_cases(draft);
    Ok(())
}

/// A tool that the model still calls, or must call, stays in its sight.
fn hide(draft: &mut Draft, folded: &BTreeSet<String>) {
    draft.staging.hidden = folded.iter().map(|tool| Text::from(tool.as_str())).collect();
    for trip in draft.trace.trips.iter().filter(|trip| trip.thread == Trip::MAIN_THREAD) {
        trip.reply.calls().for_each(|call| _ = draft.staging.hidden.remove(&call.name));
        if let ToolChoice::Tool(forced) = &trip.prompt.settings.tool_choice {
            draft.staging.hidden.remove(forced);
        }
    }
}

fn state_nothing_to_fold(draft: &mut Draft) {
    draft.notes.state(
        TOOLS_KEY,
        "Where there is nothing to fold, code mode only costs more tokens: the code tool's definition \
         and catalog are still sent on every trip.",
    );
    let reason = match draft.config.program_tools {
        None => {
            "no tool is called repeatedly in a row, so there is nothing to fold unless \
             `agent.program_tools` lists tools"
        }
        Some(_) => {
            "the model reads no result of a tool in `agent.program_tools`, so there is nothing to fold"
        }
    };
    draft.notes.warn_of("code mode only costs more tokens in".into(), reason, &draft.trace.name);
}

fn state_folding(draft: &mut Draft, tools: &str, stretches: usize) {
    draft.assume(
        TOOLS_KEY,
        format!("Programs make the calls of {tools}, and the model reaches the same answer."),
    );
    draft.notes.warnings.push(format!(
        "calls of {tools} were folded into programs; writes, sub-agents and text that the model must read \
         belong outside, so list only the tools that may fold in `{TOOLS_KEY}`"
    ));
    if draft.staging.is_split {
        let split = format!("past the {MAX_CALLS}-call cap of a program, so the work is split among several");
        draft.assume(KEY, format!("The calls go {split}, all written in one reply."));
        draft.notes.warnings.push(format!("the calls go {split}"));
    }
    if draft.variant.program.is_some() {
        draft
            .assume(FILE_KEY, "The model writes the given program, which runs against the recorded results.");
    }
    if draft.variant.program.is_none() || stretches > 1 {
        let (program, result) = (draft.case.program_tokens, draft.case.result_tokens);
        draft.assume("agent.program_tokens", format!("A program takes {program} output tokens."));
        draft.assume("agent.program_result_tokens", format!("A program's result takes {result} tokens."));
    }
}

fn state_cases(draft: &mut Draft) {
    let (cases, shown) = (Cases::of(draft.config), draft.case);
    let failures = counted(f64::from(shown.failures), "failed program");
    let hiding = match draft.config.program_hides_tools {
        None if !cases.is_pinned() => {
            "The model still sees the folded tools, and reads what feeds a program before writing it. \
             In the best case they are hidden."
        }
        _ if shown.hides_tools => "The folded tools are hidden from the model: only programs call them.",
        _ => "The model still sees the folded tools, and reads what feeds a program before writing it.",
    };
    draft.assume("agent.program_hides_tools", hiding);
    if cases.is_pinned() {
        draft.assume(
            "agent.program_case",
            format!("One case is pinned, with {failures} before each that works."),
        );
    } else {
        let (rate, most) =
            (percent(cases.failure_rate), counted(f64::from(cases.worst().failures), "failure"));
        draft.assume(
            "agent.program_failure_rate",
            format!("{rate} of programs fail after their calls, and are written again."),
        );
        draft.assume("agent.program_max_failures", format!("The worst case has {most} in a row."));
        draft.assume(
            "agent.program_case",
            format!("Means are expected values. Outcomes and trips in detail have {failures} before each that works."),
        );
        let spread = percent(cases.size_spread);
        draft.assume(
            "agent.program_size_spread",
            format!("Assumed sizes are {spread} smaller at best and {spread} larger at worst."),
        );
    }
    let most = cases.best_answer_tokens;
    draft.assume(
        "agent.program_best_answer_tokens",
        format!(
            "The answer keeps its length, except in the best case, where it takes at most {most} tokens."
        ),
    );
}
