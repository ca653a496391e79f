use crate::format::{self, counted, list, money, number, percent};
use crate::terminal::{paragraph, section};
use crate::words::*;
use crate::*;
use serde_json::Value;
use std::fmt;
const MOST_BREAKS: usize = 5;
pub trait SavingWords11: Sized {
    fn size(self) -> String;
    fn describe(self) -> String;
}

impl SavingWords11 for Saving {
    fn size(self) -> String {
        let tokens = || counted(self.saved_tokens_per_thousand.abs(), "token");
        self.saved_usd_per_thousand.map_or_else(tokens, |usd| money(usd.abs()))
    }

    /// Such as `saves $12.00 (8%)`.
    fn describe(self) -> String {
        let (size, share) = (self.size(), percent(self.saved_share.abs()));
        if self.amount() < 0.0 {
            format!("costs {size} more ({share})")
        } else {
            format!("saves {size} ({share})")
        }
    }
}

pub trait BrokenPrefixWords12: Sized {
    fn shown(&self) -> String;
    fn write_to(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result;
}

impl BrokenPrefixWords12 for BrokenPrefix {
    fn shown(&self) -> String {
        fmt::from_fn(|out| self.write_to(out)).to_string()
    }

    fn write_to(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { conversation, trip, block, before, after, .. } = self;
        let earlier =
            if self.between_conversations { "the conversation before" } else { "the request before" };
        write!(
            out,
            "Trip {trip} of {conversation} differs from {earlier} in {block}: {before:?} became {after:?}."
        )?;
        if self.times > 1 { write!(out, " {} trips break there.", number(self.times as f64)) } else { Ok(()) }
    }
}

pub trait AdviceWords13: Sized {
    fn with(&self, verdict: LeverVerdict) -> impl Iterator<Item = &Lever>;
    fn savings(&self) -> String;
    fn others(&self) -> Vec<(String, String)>;
}

impl AdviceWords13 for Advice {
    fn with(&self, verdict: LeverVerdict) -> impl Iterator<Item = &Lever> {
        self.levers.iter().filter(move |lever| lever.verdict == verdict)
    }

    fn savings(&self) -> String {
        let mut table = Table::new().text(["change"]).numbers(["saves", "share"]).text(["basis"]);
        let mut flags = String::new();
        for (lever, rank) in self.with(LeverVerdict::Advised).zip(1..) {
            let (name, saved) = (format!("{rank}. {}", lever.name), lever.saved);
            table.row([name, saved.size(), percent(saved.saved_share), lever.basis.to_string()]);
            let worst = lever.worst_case.map(|worst| format!(" Even its worst case {}.", worst.describe()));
            // The flags stay on one line, to be copied.
            flags += &format!("{rank}. {}\n", format::safe(&lever.set));
            flags += &indented(&format!("Risk: {}{}", lever.risk, worst.unwrap_or_default()));
            if !lever.baseline_set.is_empty() {
                flags += &format!("   Against: {}\n", format::safe(&lever.baseline_set));
            }
        }
        if table.is_empty() {
            return paragraph("No lever is sure to save anything.");
        }
        let how =
            "Each is tried alone, so the savings do not add up. To see one, give `run` the same input and:";
        format!("{table}{}{flags}", paragraph(how))
    }

    fn others(&self) -> Vec<(String, String)> {
        let tried = [LeverVerdict::Uncertain, LeverVerdict::CostsMore, LeverVerdict::Incomparable];
        let describe = |lever: &Lever| {
            let text = match (lever.verdict, lever.worst_case) {
                (LeverVerdict::Incomparable, _) => {
                    "cannot be judged, because conversations stop early".into()
                }
                (LeverVerdict::Uncertain, worst) if worst.is_none_or(|worst| worst.amount() > 0.0) => {
                    format!(
                        "{}, but it adds tokens, so that hangs on which of them are cached",
                        lever.saved.describe()
                    )
                }
                (_, Some(worst)) => {
                    format!("{} as expected, and {} at worst", lever.saved.describe(), worst.describe())
                }
                _ => lever.saved.describe(),
            };
            (String::new(), format!("{}: {text}", format::capitalised(lever.name)))
        };
        let mut notes: Vec<_> =
            tried.into_iter().flat_map(|verdict| self.with(verdict)).map(describe).collect();
        let idle = list(self.with(LeverVerdict::NoEffect).map(|lever| lever.name), usize::MAX);
        notes.extend((!idle.is_empty()).then(|| (String::new(), format!("No effect: {idle}"))));
        notes
    }
}

fn indented(text: &str) -> String {
    let lines = crate::terminal::wrap(text, crate::terminal::COLUMNS - 3);
    lines.iter().map(|line| format!("   {line}\n")).collect()
}

pub trait AdviceWords14: Sized {
    fn shown(&self) -> String;
    fn write_to(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result;
}

impl AdviceWords14 for Advice {
    fn shown(&self) -> String {
        fmt::from_fn(|out| self.write_to(out)).to_string()
    }

    fn write_to(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.sampled < self.conversations {
            let [some, all] = [self.sampled, self.conversations].map(|count| number(count as f64));
            out.write_str(&paragraph(&format!(
                "Levers were tried on an even sample of {some} of {all} conversations; `run` measures all."
            )))?;
        }
        out.write_str(&self.savings())?;
        let unnamed = |text: String| (String::new(), text);
        let budget = self
            .budget
            .iter()
            .map(|budget| unnamed(format!("{} {} ({})", budget.today(), budget.shown(), budget.basis)));
        let mut breaks: Vec<_> =
            self.prefix_breaks.iter().take(MOST_BREAKS).map(|it| unnamed(it.shown())).collect();
        let rest = self.prefix_breaks.len() - breaks.len();
        breaks.extend((rest > 0).then(|| unnamed(format!("--json lists {} more.", number(rest as f64)))));
        out.write_str(&section("Not advised", &self.others()))?;
        if self
            .levers
            .iter()
            .any(|lever| lever.verdict != LeverVerdict::NoEffect && lever.set.contains("cache"))
        {
            out.write_str(&paragraph(
                "Each conversation starts with a cold cache here. In steady traffic they share a cached prompt, \
                 which `load` shows.",
            ))?;
        }
        out.write_str(&section("Tool budget", &Vec::from_iter(budget)))?;
        out.write_str(&section("Where a cached prefix breaks", &breaks))?;
        match &self.model_config_json {
            Some(keys) => {
                writeln!(out, "For the profile's model_config_json\n  {}", Value::from(keys.clone()))
            }
            None => Ok(()),
        }
    }
}
