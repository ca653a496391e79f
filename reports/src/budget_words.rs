//! Budget advice as sentences.

use crate::words::*;
use std::fmt;

use crate::format::{counted, number, percent};
use crate::{BudgetAdvice, Finishing};

pub trait FinishingWords5: Sized {
    fn interval(self) -> String;
}

impl FinishingWords5 for Finishing {
    fn interval(self) -> String {
        format!("{} to {}", percent(self.low), percent(self.high))
    }
}

pub trait BudgetAdviceWords6: Sized {
    fn unit(&self) -> &'static str;
    fn today(&self) -> String;
    fn verdict(&self) -> String;
}

impl BudgetAdviceWords6 for BudgetAdvice {
    /// What the limit counts.
    fn unit(&self) -> &'static str {
        if self.rule == "turns" { "turn" } else { "call" }
    }

    /// The share that finishes as the agent is set up now.
    fn today(&self) -> String {
        let under =
            self.current_limit.map_or("As set up now".into(), |limit| format!("At the limit of {limit}"));
        let now = self.finishing_now;
        format!("{under}, {} finish (95% interval {}).", percent(now.share), now.interval())
    }

    fn verdict(&self) -> String {
        let (target, traces) = (percent(self.target), counted(self.traces as f64, "trace"));
        let calls = |limit: u32| counted(limit.into(), self.unit());
        let room = match self.room_for_programs {
            0 => String::new(),
            room => format!(", {room} of them spare for failed programs"),
        };
        if let Some(limit) = self.recommended_limit {
            let limit = calls(limit);
            return format!(
                "Set the limit to {limit}{room}: {traces} show, with 95% confidence, that at least {target} finish within it."
            );
        }
        let seen = calls(self.highest_need_with_room());
        let more = number(self.more_traces_needed as f64);
        if ((self.traces - self.censored) as f64) < self.target * self.traces as f64 {
            return format!(
                "No limit can be shown to let {target} finish. Record again with a limit of more than \
                 {seen}{room}, and let each run end."
            );
        }
        format!(
            "Too few traces to tell which limit lets {target} finish: that takes {more} more, all finishing. \
             Judged on {traces}, the limit must be at least {seen}{room}."
        )
    }
}

pub trait BudgetAdviceWords7: Sized {
    fn shown(&self) -> String;
    fn write_to(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result;
}

impl BudgetAdviceWords7 for BudgetAdvice {
    fn shown(&self) -> String {
        fmt::from_fn(|out| self.write_to(out)).to_string()
    }

    fn write_to(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.verdict())?;
        if self.censored > 0 {
            let (some, all) = (number(self.censored as f64), counted(self.traces as f64, "recording"));
            write!(
                out,
                " In {some} of {all} the run hit its limit, failed or was left unfinished; none of those counts as finishing."
            )?;
        }
        Ok(())
    }
}
