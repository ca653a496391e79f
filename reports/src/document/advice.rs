//! What `inspect` advises.

use serde_json::Value;
use toolfare_results::inspection::Inspection;
use toolfare_results::sweep::BUDGET_KEY;
use toolfare_results::{Advice, Basis, BrokenPrefix, Lever, LeverKind, LeverVerdict, MIX, Saving};

use super::remarks::{detail, gist, under};
use super::{Block, Cell, Table, Terms, budget, more, section, sentences, when, within};
use crate::analysis::bill::Days;
use crate::format::{capitalised, counted, list, money, number, percent};

const MOST_BREAKS: usize = 5;
/// A smaller share gets a line only if no other has one.
const NOTABLE: f64 = 0.01;
const NONE_ADVISED: &str = "No lever is sure to save anything.";
const NO_SAFE_SAVING: &str = "none of 1% or more, without changing what the model reads";
const LIFTED: &str = "Where a tool budget cuts the run short, they are those of a run without it.";

/// The first variant's cost as `run` gives it, and in steady traffic.
pub(super) fn costs(all: &[Advice]) -> Option<String> {
    let first = all.first()?;
    Some(format!(
        "A conversation{} costs {} ({}); its steady cost, with a warm cache, is {} ({}).",
        within(all.len(), &first.variant),
        money(first.cost_usd?),
        first.cost_basis,
        money(first.steady_cost_usd?),
        first.steady_cost_basis,
    ))
}

fn dollars(usd: Option<f64>, basis: Basis) -> Option<Cell> {
    usd.map(|usd| Cell::figure(money(usd), basis))
}

/// The levers of all variants that change the bill, the best first.
fn ranked(all: &[Advice]) -> Vec<(&Advice, &Lever)> {
    let tried = all.iter().flat_map(|advice| advice.levers.iter().map(move |lever| (advice, lever)));
    let mut rows = Vec::from_iter(tried.filter(|(_, lever)| lever.verdict <= LeverVerdict::CostsMore));
    rows.sort_by(|(_, a), (_, b)| a.best_first(b));
    rows
}

/// A lever's share of some part of the bill, if it was tried on the agent that ran that up.
fn share_of(usd: f64, lever: &Lever) -> Option<f64> {
    lever.saved_usd.filter(|_| usd > 0.0).map(|_| usd * lever.saved.saved_share)
}

/// Such as `5 of 40 conversations`.
pub(super) fn sample(all: &[Advice]) -> Option<String> {
    let advice = all.iter().find(|advice| advice.sampled < advice.conversations)?;
    Some(format!(
        "{} of {}",
        number(advice.sampled as f64),
        counted(advice.conversations as f64, "conversation")
    ))
}

/// A label for a line, and words for a table.
fn kind_words(kind: LeverKind) -> (&'static str, &'static str) {
    match kind {
        LeverKind::SameInput => ("safe saving~", "the same"),
        LeverKind::ChangesInput => ("less input~", "reads less"),
        LeverKind::AssumesBehaviour => ("riskier~", "must adapt"),
    }
}

fn title(lever: &Lever) -> String {
    format!("{}{}", lever.name, when(!lever.setting.is_empty(), format!(" {}", lever.setting)))
}

/// The best advice of each kind, and the best of all together, to stand among the lines of a bill.
pub(super) fn lines(inspection: &Inspection) -> Terms {
    let all = &inspection.advice;
    let mut best =
        Vec::from_iter(ranked(all).into_iter().filter(|(_, it)| it.verdict == LeverVerdict::Advised));
    best.truncate(best.iter().filter(|(_, it)| it.saved.saved_share >= NOTABLE).count().max(1));
    best.sort_by_key(|(_, lever)| lever.kind);
    best.dedup_by_key(|(_, lever)| lever.kind);
    let remedy = best.first().map(|(_, lever)| &lever.remedy).filter(|remedy| !remedy.is_empty());
    let remedy = remedy.map(|remedy| (String::new(), format!("set {remedy}")));
    let (safe, _) = kind_words(LeverKind::SameInput);
    let has_safe = best.iter().any(|(_, lever)| lever.kind == LeverKind::SameInput);
    let no_safe = (!has_safe && !best.is_empty()).then(|| (safe.into(), NO_SAFE_SAVING.into()));
    let line = |what: String, advice: &Advice, lever: &Lever| {
        let part_of = |usd, what| Some(format!("{}{what}", money(share_of(usd, lever)?)));
        let of_bill = part_of(inspection.spend.usd, "");
        let rate = part_of(a_month(inspection), " a month")
            .or_else(|| of_bill.is_none().then(|| format!("{} in 1,000 conversations", size(lever.saved))));
        let sizes = Vec::from_iter(of_bill.into_iter().chain(rate)).join(", or ");
        format!(
            "{what}{} saves {}: {sizes}",
            within(all.len(), &advice.variant),
            percent(lever.saved.saved_share)
        )
    };
    let mut alone =
        best.into_iter().map(|(advice, it)| (kind_words(it.kind).0.into(), line(title(it), advice, it)));
    let together = all.iter().find_map(|advice| {
        let lever = advice.combinations.last()?;
        let what = format!("the best mix, of {},", lever.name.split(MIX).count());
        Some(("together~".into(), line(what, advice, lever)))
    });
    // The safest change is the one to make first, so it comes with its setting.
    let first = no_safe.into_iter().chain(alone.next()).chain(remedy);
    let lines = Terms::from_iter(first.chain(alone).chain(together));
    if lines.is_empty() && !all.is_empty() { under("advice~", [NONE_ADVISED.to_owned()]) } else { lines }
}

/// What the month of [`lines`] rests on, if they give one.
pub(super) fn month(inspection: &Inspection) -> Option<String> {
    let mut levers = inspection.advice.iter().flat_map(|advice| &advice.levers);
    let is_given = levers.any(|it| it.verdict == LeverVerdict::Advised && it.saved_usd.is_some());
    let days = days_to_scale(inspection).filter(|_| is_given)?;
    Some(format!("A month is at the mean of all {}.", counted(days.span().into(), "day")))
}

fn days_to_scale(inspection: &Inspection) -> Option<Days> {
    Days::of(&inspection.spend).filter(Days::are_enough_to_scale)
}

/// 0 where the period is too short to tell.
fn a_month(inspection: &Inspection) -> f64 {
    days_to_scale(inspection).map_or(0.0, |days| days.scaled_to_a_month())
}

/// What each lever would save.
pub(super) fn table(inspection: &Inspection) -> [Block; 2] {
    let (all, bill, month) = (&inspection.advice, inspection.spend.usd, a_month(inspection));
    let mut rows = ranked(all);
    rows.sort_by_key(|(_, lever)| (lever.verdict != LeverVerdict::Advised, lever.kind));
    let mixes = all.iter().flat_map(|advice| advice.combinations.iter().map(move |lever| (advice, lever)));
    let advised = rows.partition_point(|(_, lever)| lever.verdict == LeverVerdict::Advised);
    rows.splice(advised..advised, mixes);
    let is_advised = rows.iter().any(|(_, lever)| lever.verdict == LeverVerdict::Advised);
    let part_of = |usd, lever| dollars(share_of(usd, lever), Basis::Modelled);
    let is_scaled = rows.iter().any(|(_, lever)| part_of(bill, lever).is_some());
    // A sample's conversations may be dearer or cheaper than the bill's, so only its shares carry over.
    let is_by_thousand = !is_scaled || sample(all).is_none();
    let has_steady = rows.iter().any(|(_, lever)| lever.saved.steady_saved_usd_per_thousand.is_some());
    let what = match (is_scaled, is_by_thousand && has_steady) {
        (false, _) => {
            "Savings are for a thousand conversations. They do not add up, so a mix is measured whole."
        }
        (true, false) => {
            "A saving is its share times the bill. They do not add up, so a mix is measured whole."
        }
        (true, true) => {
            "A saving is its share times the bill; a steady one is for 1,000 conversations with a warm cache. \
             They do not add up, so a mix is measured whole."
        }
    };
    let sampled =
        sample(all).map(|it| format!("They were tried on an even sample of {it}; `run` measures all."));
    let is_lifted = rows.iter().any(|(_, lever)| lever.baseline_set.contains(BUDGET_KEY));
    let table = Table::of(rows)
        .name("variant", |(advice, _)| when(all.len() > 1, &advice.variant))
        .text("change", |(_, lever)| title(lever))
        .text("the model", |(_, lever)| kind_words(lever.kind).1)
        .number("saves of this bill", |(_, lever)| part_of(bill, lever))
        .number("a month", |(_, lever)| part_of(month, lever))
        .number(if is_scaled { "in 1,000 conversations" } else { "saves" }, |(_, it)| {
            let saved = when(it.saved.amount() < 0.0, "-") + &size(it.saved);
            is_by_thousand.then(|| Cell::figure(saved, it.basis))
        })
        .number("share", |(_, it)| Cell::figure(percent(it.saved.saved_share), it.basis))
        .number("steady saving", |(_, it)| {
            dollars(it.saved.steady_saved_usd_per_thousand.filter(|_| is_by_thousand), Basis::Modelled)
        })
        .text("verdict", |(_, lever)| match lever.verdict {
            LeverVerdict::Advised => "advised",
            LeverVerdict::Uncertain => "uncertain",
            _ => "costs more",
        })
        .noted(sentences([Some(what.into()), sampled, is_lifted.then(|| LIFTED.into())]));
    [table, Block::Text(when(!all.is_empty() && !is_advised, NONE_ADVISED))]
}

/// For the answer: a tool budget that was set.
pub(super) fn limit(all: &[Advice]) -> Block {
    let limited = all.iter().find(|advice| advice.budget.as_ref().is_some_and(|budget| budget.is_limited));
    gist(&limited.map(|it| under(&when(all.len() > 1, &it.variant), tool_budget(it))).unwrap_or_default())
}

/// For the answer: the commonest break in a cached prefix.
pub(super) fn first_break(all: &[Advice]) -> Block {
    let first =
        |it: &Advice| Some((when(all.len() > 1, &it.variant), broken_prefix(it.prefix_breaks.first()?)));
    gist(all.iter().find_map(first).as_slice())
}

/// Where each advised lever is set, and its risk.
pub(super) fn risks(all: &[Advice]) -> Block {
    let advised = ranked(all).into_iter().filter(|(_, lever)| lever.verdict == LeverVerdict::Advised);
    let risk = |(advice, lever): (&Advice, &Lever)| {
        let remedy = when(!lever.remedy.is_empty(), format!("Set {}. ", lever.remedy));
        (
            capitalised(&lever.name) + &within(all.len(), &advice.variant),
            format!("{remedy}Risk: {}", lever.risk),
        )
    };
    Block::Terms(advised.map(risk).collect())
}

/// All else that is known of each variant.
pub(super) fn details(all: &[Advice]) -> impl Iterator<Item = Block> {
    let each = Table::of(all.iter().filter(|advice| all.len() > 1 && advice.cost_usd.is_some()))
        .name("variant", |it| it.variant.clone())
        .number("cost", |it| dollars(it.cost_usd, it.cost_basis))
        .number("steady cost", |it| dollars(it.steady_cost_usd, it.steady_cost_basis));
    let rest = all.iter().flat_map(|advice| in_full(advice, &within(all.len(), &advice.variant)));
    [section("Cost of a conversation", [each.block()])].into_iter().chain(rest)
}

fn in_full(advice: &Advice, place: &str) -> [Block; 5] {
    let with = |verdict| advice.levers.iter().filter(move |lever| lever.verdict == verdict);
    let steps = with(LeverVerdict::Advised).chain(&advice.combinations).flat_map(|lever| {
        let worst = lever.worst_case.map(|worst| format!(" Even its worst case {}.", effect(worst)));
        let (name, effect) = (capitalised(&title(lever)), effect(lever.saved));
        [
            Block::Text(format!("{name} {effect} in 1,000 conversations.{}", worst.unwrap_or_default())),
            Block::Code(lever.set.clone()),
            Block::Text(when(!lever.tried.is_empty(), format!("Tried: {}.", choices(lever)))),
            Block::Code(when(!lever.baseline_set.is_empty(), format!("Against: {}", lever.baseline_set))),
        ]
    });
    let tried = [
        LeverVerdict::Uncertain,
        LeverVerdict::CostsMore,
        LeverVerdict::Incomparable,
        LeverVerdict::DoesNotApply,
    ];
    let idle = list(with(LeverVerdict::NoEffect).map(|lever| &*lever.name), usize::MAX);
    let idle = (!idle.is_empty()).then(|| format!("No effect: {idle}"));
    let others = tried.into_iter().flat_map(with).map(why_not).chain(idle);
    let rest = Some(more("--json", advice.prefix_breaks.len(), MOST_BREAKS)).filter(|it| !it.is_empty());
    let breaks = advice.prefix_breaks.iter().take(MOST_BREAKS).map(broken_prefix).chain(rest);
    let keys = advice.model_config_json.iter().map(|keys| Block::Code(Value::from(keys.clone()).to_string()));
    [
        section(format!("Advised{place}, with the flags that make `run` show it"), steps),
        detail(&format!("Not advised{place}"), under("", others)),
        detail(&format!("Tool budget{place}"), under("", tool_budget(advice))),
        detail(&format!("Where a cached prefix breaks{place}"), under("", breaks)),
        section(format!("For the profile's model_config_json{place}"), keys),
    ]
}

fn choices(lever: &Lever) -> String {
    let each = lever
        .tried
        .iter()
        .map(|it| format!("{} ({})", it.set.replace("--set agent.", ""), percent(it.saved_share)));
    Vec::from_iter(each).join("; ")
}

fn tool_budget(advice: &Advice) -> Option<String> {
    advice.budget.as_ref().map(|it| format!("{} {} ({})", budget::today(it), budget::advice(it), it.basis))
}

fn size(saving: Saving) -> String {
    let tokens = || counted(saving.saved_tokens_per_thousand.abs(), "token");
    saving.saved_usd_per_thousand.map_or_else(tokens, |usd| money(usd.abs()))
}

/// Such as `saves $12.00 (8%)`.
fn effect(saving: Saving) -> String {
    let (size, share) = (size(saving), percent(saving.saved_share.abs()));
    if saving.amount() < 0.0 {
        format!("costs {size} more ({share})")
    } else {
        format!("saves {size} ({share})")
    }
}

fn why_not(lever: &Lever) -> String {
    let expected = effect(lever.saved);
    let why = match (lever.verdict, lever.worst_case) {
        (LeverVerdict::DoesNotApply, _) => format!("does not apply: {}", lever.reason),
        (LeverVerdict::Incomparable, _) => "cannot be judged, because conversations stop early".into(),
        (LeverVerdict::Uncertain, worst) if worst.is_none_or(|worst| worst.amount() > 0.0) => {
            format!("{expected}, but it adds tokens, so that hangs on which of them are cached")
        }
        (_, Some(worst)) => format!("{expected} as expected, and {} at worst", effect(worst)),
        _ => expected,
    };
    format!("{}: {why}", capitalised(&lever.name))
}

fn broken_prefix(found: &BrokenPrefix) -> String {
    let BrokenPrefix { conversation, trip, block, before, after, times, .. } = found;
    let earlier = if found.between_conversations { "conversation" } else { "request" };
    let often = when(*times > 1, format!(" on {} trips", number(*times as f64)));
    let quote = when(before != after, format!(": {before:?} became {after:?}"));
    format!(
        "Trip {trip} of {conversation} differs from the {earlier} before in {block}{quote}. \
         A cached prefix breaks there{often}."
    )
}
