//! A variant's tool budget, in words.

use crate::words::*;
use std::cmp::Reverse;

use crate::format::counted;
use crate::{BudgetRecord, VariantResult};

pub trait VariantResultWords8: Sized {
    fn tightest_budget(&self) -> Option<(&str, &BudgetRecord)>;
}

impl VariantResultWords8 for VariantResult {
    /// The conversation with the least headroom, or without a limit the one that needs most.
    fn tightest_budget(&self) -> Option<(&str, &BudgetRecord)> {
        self.records
            .iter()
            .filter_map(|record| Some((record.name.as_str(), record.budget.as_ref()?)))
            .filter(|(_, budget)| budget.limit.is_some() || budget.used > 0)
            .min_by_key(|(_, budget)| (budget.headroom().unwrap_or(i64::MAX), Reverse(budget.needed)))
    }
}

pub trait BudgetRecordWords9: Sized {
    fn unit(&self) -> &'static str;
    fn describe(&self) -> String;
    fn margin(&self) -> String;
}

impl BudgetRecordWords9 for BudgetRecord {
    /// What the limit counts.
    fn unit(&self) -> &'static str {
        if self.rule == "turns" { "turn" } else { "call" }
    }

    /// Such as `limit 8 (cut-off rule); 4 of 8 calls on memory, no headroom`.
    fn describe(&self) -> String {
        let used = counted(self.used.into(), self.unit());
        let spent = match self.memory_calls {
            0 => format!("{used} used"),
            memory => format!("{memory} of {used} on memory"),
        };
        let limit = self.limit.map_or("no limit set".into(), |limit| format!("limit {limit}"));
        // Without the need, the headroom would seem not to add up.
        let need = if self.headroom() >= Some(0) && self.needed != self.used {
            format!("needs a limit of {}, ", self.needed)
        } else {
            String::new()
        };
        format!("{limit} ({} rule); {spent}, {need}{}", self.rule, self.margin())
    }

    fn margin(&self) -> String {
        let (at_most, at_least) =
            if self.needed_is_lower_bound { ("at most ", "at least ") } else { ("", "") };
        match self.headroom() {
            Some(0) => "no headroom".into(),
            Some(spare @ 1..) => format!("headroom {at_most}{spare}"),
            _ => format!("needs a limit of {at_least}{}", self.needed),
        }
    }
}
