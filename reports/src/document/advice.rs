//! What `inspect` advises.

use serde_json::Value;
use toolfare_results::{Advice, Basis, BrokenPrefix, Lever, LeverVerdict, Saving};

use super::remarks::{detail, gist, under};
use super::{Block, Cell, Table, budget, more, section, when, within};
use crate::format::{capitalised, counted, list, money, number, percent};

const MOST_BREAKS: usize = 5;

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

/// The levers of all variants that change the bill, then each variant's advice in full.
pub(super) fn blocks(all: &[Advice]) -> Vec<Block> {
    let name = |advice: &Advice| when(all.len() > 1, &advice.variant);
    let tried = all.iter().flat_map(|advice| advice.levers.iter().map(move |lever| (advice, lever)));
    let mut rows = Vec::from_iter(tried.filter(|(_, lever)| lever.verdict <= LeverVerdict::CostsMore));
    rows.sort_by(|(_, a), (_, b)| {
        a.verdict.cmp(&b.verdict).then(b.saved.amount().total_cmp(&a.saved.amount()))
    });
    let is_advised = rows.iter().any(|(_, lever)| lever.verdict == LeverVerdict::Advised);
    let sampled = all.iter().find(|advice| advice.sampled < advice.conversations).map(|advice| {
        let [some, all] = [advice.sampled, advice.conversations].map(|count| number(count as f64));
        format!(" They were tried on an even sample of {some} of {all} conversations; `run` measures all.")
    });
    let table = Table::of(rows)
        .name("variant", |(advice, _)| name(advice))
        .text("change", |(_, lever)| lever.name)
        .number("saves", |(_, it)| {
            Cell::figure(when(it.saved.amount() < 0.0, "-") + &size(it.saved), it.basis)
        })
        .number("share", |(_, it)| Cell::figure(percent(it.saved.saved_share), it.basis))
        .number("steady saving", |(_, it)| dollars(it.saved.steady_saved_usd_per_thousand, Basis::Modelled))
        .text("verdict", |(_, lever)| match lever.verdict {
            LeverVerdict::Advised => "advised",
            LeverVerdict::Uncertain => "uncertain",
            _ => "costs more",
        })
        .noted(format!(
            "Savings are for a thousand conversations, each change alone, so they do not add up.{}",
            sampled.unwrap_or_default()
        ));
    let none = when(!all.is_empty() && !is_advised, "No lever is sure to save anything.");
    let limited = all.iter().filter(|advice| advice.budget.as_ref().is_some_and(|budget| budget.is_limited));
    let limited = Vec::from_iter(limited.flat_map(|advice| under(&name(advice), tool_budget(advice))));
    let breaks =
        all.iter().find_map(|advice| Some((name(advice), broken_prefix(advice.prefix_breaks.first()?))));
    let each = Table::of(all.iter().filter(|advice| all.len() > 1 && advice.cost_usd.is_some()))
        .name("variant", |it| it.variant.clone())
        .number("cost", |it| dollars(it.cost_usd, it.cost_basis))
        .number("steady cost", |it| dollars(it.steady_cost_usd, it.steady_cost_basis));
    let mut blocks = vec![
        section("Cost of a conversation", [each.block()]),
        section("Advice", [table.answer(), Block::Text(none).answer()]),
        gist(&limited[..limited.len().min(1)]),
        gist(breaks.as_slice()),
    ];
    blocks.extend(all.iter().flat_map(|advice| in_full(advice, &within(all.len(), &advice.variant))));
    blocks
}

fn in_full(advice: &Advice, place: &str) -> [Block; 5] {
    let with = |verdict| advice.levers.iter().filter(move |lever| lever.verdict == verdict);
    let steps = with(LeverVerdict::Advised).flat_map(|lever| {
        let worst = lever.worst_case.map(|worst| format!(" Even its worst case {}.", effect(worst)));
        let (name, effect) = (capitalised(lever.name), effect(lever.saved));
        [
            Block::Text(format!("{name} {effect}. Risk: {}{}", lever.risk, worst.unwrap_or_default())),
            Block::Code(lever.set.clone()),
            Block::Code(when(!lever.baseline_set.is_empty(), format!("Against: {}", lever.baseline_set))),
        ]
    });
    let tried = [LeverVerdict::Uncertain, LeverVerdict::CostsMore, LeverVerdict::Incomparable];
    let idle = list(with(LeverVerdict::NoEffect).map(|lever| lever.name), usize::MAX);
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
        (LeverVerdict::Incomparable, _) => "cannot be judged, because conversations stop early".into(),
        (LeverVerdict::Uncertain, worst) if worst.is_none_or(|worst| worst.amount() > 0.0) => {
            format!("{expected}, but it adds tokens, so that hangs on which of them are cached")
        }
        (_, Some(worst)) => format!("{expected} as expected, and {} at worst", effect(worst)),
        _ => expected,
    };
    format!("{}: {why}", capitalised(lever.name))
}

fn broken_prefix(found: &BrokenPrefix) -> String {
    let BrokenPrefix { conversation, trip, block, before, after, times, .. } = found;
    let earlier = if found.between_conversations { "conversation" } else { "request" };
    let often = when(*times > 1, format!(" on {} trips", number(*times as f64)));
    format!(
        "Trip {trip} of {conversation} differs from the {earlier} before in {block}: {before:?} became {after:?}. \
         A cached prefix breaks there{often}."
    )
}
