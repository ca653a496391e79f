//! The short remarks under the summary table, shared by the terminal and the page.

use crate::words::*;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use crate::format::{self, counted, list, number, shorten};
use crate::{
    Assumption, BudgetRecord, ConversationRecord, Outcome, ProgramRecord, Published, Refusal, RunResult,
    Scope, VariantResult,
};

/// How many remarks of one kind a variant gets before the rest are only counted.
const MOST: usize = 5;

/// Remarks, each after the name of what it is about. The name is empty where it goes without saying.
pub(crate) type Notes = Vec<(String, String)>;

/// Asks each variant for its remarks, keeping the first few.
pub(crate) fn by_variant(result: &RunResult, remarks: impl Fn(&VariantResult) -> Vec<String>) -> Notes {
    let mut notes = Notes::new();
    for variant in &result.variants {
        let mut texts = remarks(variant);
        if texts.len() > MOST + 1 {
            let rest = texts.split_off(MOST).len();
            texts.push(format!("and {} more in the result file", number(rest as f64)));
        }
        let name = (result.variants.len() > 1).then(|| variant.name.clone());
        let names = name.into_iter().chain(std::iter::repeat(String::new()));
        notes.extend(names.zip(texts));
    }
    notes
}

/// Names the conversation, where the variant has several.
fn about(variant: &VariantResult, record: &ConversationRecord, text: &str) -> String {
    if variant.records.len() > 1 { format!("{}: {text}", record.name) } else { text.into() }
}

/// Such as `completed`, or `3 completed, 2 failed`.
pub(crate) fn outcomes(variant: &VariantResult) -> String {
    if variant.all_completed() && crate::finding::stopped_by_chance(variant).is_some() {
        return format!("{} finish", format::percent(variant.completion()));
    }
    let counts = variant.outcomes.iter().map(|(outcome, count)| match variant.conversations {
        1 => outcome.to_string(),
        _ => format!("{} {outcome}", number(count as f64)),
    });
    if variant.conversations == 0 { "none ran".into() } else { counts.collect::<Vec<_>>().join(", ") }
}

pub(crate) fn unfinished(result: &RunResult) -> Notes {
    by_variant(result, |variant| {
        if variant.all_completed() || variant.conversations == 0 {
            return Vec::new();
        }
        let mut stopped: Vec<_> =
            variant.records.iter().filter(|record| record.outcome != Outcome::Completed).collect();
        stopped.sort_by_key(|record| record.outcome == Outcome::RecordingEnded);
        let reasons = stopped
            .into_iter()
            .filter_map(|record| Some(about(variant, record, &shorten(record.reason.as_ref()?, 300))));
        [outcomes(variant) + &waste(variant)].into_iter().chain(reasons).collect()
    })
}

fn waste(variant: &VariantResult) -> String {
    let wasted = variant.wasted;
    if wasted.input_tokens == 0 && wasted.output_tokens == 0 {
        return String::new();
    }
    format!(
        "; {} input and {} output tokens wasted{}, {} had already run",
        number(wasted.input_tokens as f64),
        number(wasted.output_tokens as f64),
        wasted.cost_usd.map(|usd| format!(" ({})", format::money(usd))).unwrap_or_default(),
        counted(wasted.tool_calls as f64, "call"),
    )
}

pub(crate) fn budgets(result: &RunResult) -> Notes {
    by_variant(result, |variant| {
        let describe = |(name, budget): (&str, &BudgetRecord)| match variant.records.len() {
            1 => budget.describe(),
            all => format!("{} in {name}, the tightest of {all}", budget.describe()),
        };
        variant.tightest_budget().map(describe).into_iter().collect()
    })
}

pub(crate) fn programs_of(record: &ConversationRecord) -> impl Iterator<Item = &ProgramRecord> {
    record.calls().filter_map(|call| call.program.as_ref())
}

/// For each conversation that ran programs: how they went, and the two ends of the last one's output.
pub(crate) fn programs(result: &RunResult) -> Notes {
    let describe = |record: &ConversationRecord| {
        let last = programs_of(record).last()?;
        let failed = programs_of(record).filter(|program| program.error.is_some()).count();
        let calls: f64 = programs_of(record).map(|program| f64::from(program.inner_calls)).sum();
        let heap = programs_of(record).map(|program| program.peak_heap_bytes).max()?;
        let (verb, output) =
            last.error.as_ref().map_or(("gave", &last.output), |error| ("failed with", error));
        let count = programs_of(record).count();
        Some(format!(
            "{}{}, {}, peak heap {}; {} {verb} {}",
            counted(count as f64, "program"),
            if failed > 0 { format!(" ({failed} failed)") } else { String::new() },
            counted(calls, "inner call"),
            format::bytes(heap),
            if count == 1 { "it" } else { "the last" },
            format::abridge(output, 72),
        ))
    };
    by_variant(result, |variant| {
        variant.records.iter().filter_map(|record| Some(about(variant, record, &describe(record)?))).collect()
    })
}

pub(crate) fn refusals(result: &RunResult) -> Notes {
    by_variant(result, |variant| {
        let mut refusals: Vec<_> = variant.refusals.iter().collect();
        refusals.sort_by_key(|refusal| Reverse(refusal.count));
        let describe = |refusal: &Refusal| {
            let times = counted(refusal.count as f64, "time");
            format!("{} refused {times}: {}", refusal.tool, shorten(&refusal.reason, 120))
        };
        refusals.into_iter().map(describe).collect()
    })
}

/// Says each text once, after the variants that it holds for.
pub(crate) fn pooled(result: &RunResult, texts: impl Fn(&VariantResult) -> Vec<String>) -> Notes {
    let mut holders: Vec<(String, Vec<&str>)> = Vec::new();
    for variant in &result.variants {
        for text in texts(variant) {
            match holders.iter_mut().find(|(known, _)| *known == text) {
                Some((_, names)) if names.last() == Some(&variant.name.as_str()) => {}
                Some((_, names)) => names.push(&variant.name),
                None => holders.push((text, vec![&variant.name])),
            }
        }
    }
    let all = result.variants.len();
    holders.sort_by_key(|(_, names)| names.len() < all);
    let mut previous = String::new();
    let note = |(text, names): (String, Vec<&str>)| {
        let who = match all {
            1 => String::new(),
            _ if names.len() == all => "every variant".into(),
            _ => names.join(", "),
        };
        let repeated = std::mem::replace(&mut previous, who.clone()) == who;
        (if repeated { String::new() } else { who }, text)
    };
    holders.into_iter().map(note).collect()
}

/// Past `most` for one key in one variant, such as a price for each of many models, the rest are counted.
pub(crate) fn assumptions(result: &RunResult, most: usize) -> Notes {
    pooled(result, |variant| {
        let mut seen = HashMap::new();
        let among_first = |assumption: &&Assumption| {
            *seen.entry(assumption.key.clone()).and_modify(|count| *count += 1).or_insert(1) <= most
        };
        let mut texts: Vec<String> =
            variant.assumptions.iter().filter(among_first).map(Assumption::describe).collect();
        let rest = variant.assumptions.len() - texts.len();
        texts.extend((rest > 0).then(|| format!("The page lists {} more.", number(rest as f64))));
        texts
    })
}

/// What a reader must know to compare the published rows with ours.
pub(crate) fn published(result: &RunResult, with_sources: bool) -> Notes {
    let texts = |variant: &VariantResult, row: &Published| {
        let scope = (row.scope == Scope::LastTrip).then(|| "Tokens are those of the last trip alone.".into());
        let shared = variant.published.iter().all(|other| other.note == row.note);
        let note = match &row.conversation {
            _ if row.note.is_empty() => None,
            Some(name) if !shared => Some(format!("{name}: {}", row.note)),
            _ => Some(row.note.clone()),
        };
        let source = (with_sources && !row.source.is_empty()).then(|| format!("Source: {}", row.source));
        [scope, note, source].into_iter().flatten()
    };
    pooled(result, |variant| variant.published.iter().flat_map(|row| texts(variant, row)).collect())
}

/// Empty when every cost is known.
pub(crate) fn unpriced(result: &RunResult) -> String {
    let models: BTreeSet<&str> =
        result.variants.iter().flat_map(|variant| &variant.unpriced_models).map(String::as_str).collect();
    if models.is_empty() {
        return String::new();
    }
    let names = models.into_iter().map(|model| if model.is_empty() { "an unnamed model" } else { model });
    format!("Cost is unknown: there is no price for {}.", list(names, 6))
}

/// Empty when each variant has one conversation.
pub(crate) fn means(result: &RunResult) -> &'static str {
    let several = result.ran().any(|variant| variant.conversations > 1);
    if several { "Figures are means for a conversation, finished or not." } else { "" }
}
pub trait AssumptionWords10: Sized {
    fn describe(&self) -> String;
}

impl AssumptionWords10 for Assumption {
    fn describe(&self) -> String {
        if self.key.is_empty() { self.text.clone() } else { format!("{} [{}]", self.text, self.key) }
    }
}
