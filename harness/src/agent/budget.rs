//! The tool budget.

use toolfare_fixtures::BudgetRule;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub limit: Option<u32>,
    pub rule: BudgetRule,
}

/// What one user turn has used so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spent {
    pub calls: u32,
    pub replies: u32,
}

/// The two moments at which a rule may look at the count.
#[derive(Clone, Copy, Debug)]
pub(super) enum Check {
    BeforeRequest,
    BeforeCalls,
}

impl Budget {
    pub(super) fn used(self, spent: Spent) -> u32 {
        if self.rule == BudgetRule::Turns { spent.replies } else { spent.calls }
    }

    /// The smallest limit that passes this check.
    pub(super) fn needed(self, check: Check, spent: Spent) -> u32 {
        match (self.rule, check) {
            (BudgetRule::Raise | BudgetRule::Turns, Check::BeforeRequest)
            | (BudgetRule::CutOff, Check::BeforeCalls) => self.used(spent) + 1,
            _ => 0,
        }
    }

    pub(super) fn stops(self, check: Check, spent: Spent) -> bool {
        self.limit.is_some_and(|limit| limit < self.needed(check, spent))
    }

    pub(crate) fn rule_name(self) -> &'static str {
        match self.rule {
            BudgetRule::Raise => "raise",
            BudgetRule::CutOff => "cut-off",
            BudgetRule::Turns => "turns",
        }
    }

    pub(super) fn explain_stop(self, spent: Spent) -> String {
        let (limit, calls) = (self.limit.unwrap_or_default(), spent.calls);
        match self.rule {
            BudgetRule::Raise => {
                format!("the limit of {limit} tool calls raised an error after {calls} had run")
            }
            BudgetRule::CutOff => {
                format!("the limit of {limit} tool calls silently cut the answer off after {calls} had run")
            }
            BudgetRule::Turns => format!("the limit of {limit} model turns was reached with no answer"),
        }
    }
}
