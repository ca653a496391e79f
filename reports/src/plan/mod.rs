pub(crate) mod page;
pub(crate) mod tables;
pub(crate) mod words;
use crate::format::{list, percent, seconds};
use crate::words::*;
use crate::{RunResult, VariantResult, finding};
use std::fmt;
use toolfare_results::plan::*;
/// `run` holds each variant's traces run once, which tells whether they do the same work.
pub fn plan_result(run: RunResult, goal: Goal, variants: Vec<VariantPlan>) -> PlanResult {
    let finished: Vec<&VariantResult> = run.ran().filter(|it| !finding::cut_short(it)).collect();
    let peers = finding::peers(&finished).into_iter().flatten().map(|it| it.name.clone()).collect();
    let caveat = run.caveat();
    PlanResult::new(run, peers, caveat, goal, variants)
}
pub trait GoalWords18: Sized {
    fn shown(&self) -> String;
    fn write_to(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result;
}

impl GoalWords18 for Goal {
    fn shown(&self) -> String {
        fmt::from_fn(|out| self.write_to(out)).to_string()
    }

    fn write_to(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slos = self.slos.iter().map(|slo| format!("{} within {}", slo.name(), seconds(slo.seconds)));
        out.write_str(&list(slos.chain([format!("{} completed", percent(self.completion))]), usize::MAX))
    }
}
