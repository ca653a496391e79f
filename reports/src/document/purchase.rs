//! The part of a plan that is about provisioned capacity.

use toolfare_results::plan::{PlanResult, Purchase, Size, VariantPlan};

use super::plot::{Axis, Colour, Line, Lines, Mark, Plot, Quantity};
use super::{Block, Table, fold, plots, section, sentences, when};
use crate::format::{capitalised, money, number, percent};

/// Of the bill by the token. A smaller saving is within the error of the sizing.
const HARDLY: f64 = 0.98;

/// Such as `95 PTUs`, `1 GSU` or `24 input and 8 output units`.
pub(super) fn amount(units: f64, output_units: Option<f64>, unit: &str) -> String {
    match (output_units, unit.strip_suffix('s').filter(|_| units == 1.0)) {
        (Some(output), _) => format!("{} input and {} output {unit}", number(units), number(output)),
        (None, singular) => format!("{} {}", number(units), singular.unwrap_or(unit)),
    }
}

fn named(purchase: &Purchase, size: &Size) -> String {
    amount(size.units, size.output_units, &purchase.unit)
}

pub(super) fn finding(purchase: &Purchase) -> Option<String> {
    let (chosen, peak) = (purchase.size(purchase.units_to_buy)?, purchase.size(purchase.units_for_peak)?);
    let (model, size) = (&purchase.model, named(purchase, chosen));
    let bills = chosen.monthly_usd.zip(purchase.per_token_monthly_usd).filter(|_| purchase.is_bought);
    let by_sum = format!("By the seller's sum, the peak of {model} takes {}.", named(purchase, peak));
    let excess = match purchase.spillover {
        true => format!("{} of requests spill", percent(chosen.spilled)),
        false => format!("{} of requests are refused", percent(chosen.refused)),
    };
    let advice = match bills {
        _ if !purchase.is_bought => {
            format!("With bursts and what requests hold, ask for {size}, at which {excess}.")
        }
        Some(_) if purchase.spillover => format!("The cheapest size is {size}, at which {excess}."),
        _ => format!("With bursts, it takes {size}, at which {excess}."),
    };
    let bill = bills.map(|(ours, per_token)| {
        let verdict = match ours / per_token {
            1.0.. => ", so buying does not pay",
            HARDLY.. => ", so buying saves next to nothing",
            _ => "",
        };
        let refused = when(chosen.refused > 0.01, " The units' bill leaves out what they refuse.");
        format!(
            "That costs {} a month against {} by the token{verdict}.{refused}",
            money(ours),
            money(per_token)
        )
    });
    let break_even = purchase.break_even_utilisation.map(|share| match share > 1.0 {
        true => format!("Units would break even at {} utilisation, which none can reach.", percent(share)),
        false => format!("Units break even at {} utilisation.", percent(share)),
    });
    Some(sentences([Some(by_sum), Some(advice), bill, break_even]))
}

pub(super) fn blocks(plan: &PlanResult) -> Vec<Block> {
    let all = Vec::from_iter(plan.variants.iter().filter_map(|it| Some((it, it.provisioned.as_ref()?))));
    let Some((_, first)) = all.first() else { return Vec::new() };
    let is_one_of_many = plan.variants.len() > 1;
    let rows = all.iter().flat_map(|&(variant, purchase)| {
        let set = purchase.sizes.iter().rfind(|size| Some(size.units) == purchase.units_set);
        let bill = purchase.size(purchase.units_to_buy).and_then(|size| size.monthly_usd);
        let chosen = match bill.zip(purchase.per_token_monthly_usd) {
            _ if !purchase.is_bought => "to ask for",
            Some((ours, per_token)) if ours >= HARDLY * per_token => "if bought",
            _ => "to buy",
        };
        let sizes = [
            (chosen, purchase.size(purchase.units_to_buy)),
            ("the peak", purchase.size(purchase.units_for_peak)),
            ("as set", set),
        ];
        sizes.into_iter().filter_map(move |(label, size)| {
            Some((format!("{}{label}", when(is_one_of_many, format!("{}, ", variant.name))), purchase, size?))
        })
    });
    let others = all.iter().any(|(_, it)| it.other_models_monthly_usd > 0.0).then(|| match all[..] {
        [(_, only)] => format!("Other models add {} to both bills.", money(only.other_models_monthly_usd)),
        _ => "Both bills leave out calls to other models.".into(),
    });
    let is_shared = all.iter().all(|(_, it)| it.traffic == first.traffic);
    let traffic = is_shared.then(|| format!("Traffic is {}.", first.traffic));
    let refused =
        all.iter().any(|(_, it)| !it.spillover).then(|| "Refusals are counted before retries.".into());
    let note = sentences([
        traffic,
        Some("A month is 30 days.".into()),
        others,
        refused,
        Some("Basis: modelled.".into()),
    ]);
    let mut blocks = vec![section("Provisioned capacity", [table(rows.collect(), note).answer()])];
    blocks.extend(all.iter().map(|&(variant, purchase)| detail(variant, purchase, is_one_of_many)));
    blocks
}

fn table(rows: Vec<(String, &Purchase, &Size)>, note: String) -> Block {
    let unit = rows
        .first()
        .map(|(_, it, _)| &it.unit)
        .filter(|unit| rows.iter().all(|(_, it, _)| it.unit == **unit));
    let (heading, is_named) = (unit.map_or("units".into(), String::clone), unit.is_some());
    let dollars = |usd: Option<f64>| usd.map_or("unknown".into(), money);
    Table::of(rows)
        .name("size", |(label, ..)| label.clone())
        .number(&heading, |(_, it, size)| match size.output_units {
            _ if !is_named => named(it, size),
            Some(output) => format!("{} + {}", number(size.units), number(output)),
            None => number(size.units),
        })
        .number("utilisation", |(.., size)| percent(size.utilisation))
        .number("spilled", |(_, it, size)| it.spillover.then(|| percent(size.spilled)))
        .number("refused", |(_, it, size)| (!it.spillover).then(|| percent(size.refused)))
        .number("a month", |(_, it, size)| it.is_bought.then(|| dollars(size.monthly_usd)))
        .number("by the token", |(_, it, _)| dollars(it.per_token_monthly_usd))
        .noted(note)
}

fn detail(variant: &VariantPlan, purchase: &Purchase, is_one_of_many: bool) -> Block {
    let held = (purchase.held_per_request > 0.0).then(|| {
        format!(
            "While it runs, the mean request holds {} tokens more than it takes.",
            number(purchase.held_per_request)
        )
    });
    let needs = format!(
        "{}. The mean takes {} and the peak {}.",
        capitalised(&purchase.traffic),
        amount(purchase.mean_need, None, &purchase.unit),
        number(purchase.peak_need)
    );
    let every = purchase.sizes.iter().map(|size| (String::new(), purchase, size));
    section(
        format!("Sizes{}", when(is_one_of_many, format!(" for {}", variant.name))),
        [
            Block::Text(sentences([Some(needs), held])),
            plots([bill_plot(purchase), break_even_plot(purchase)]),
            plots([excess_plot(purchase), need_plot(purchase)]),
            fold("Every size tried", [table(every.collect(), "Basis: modelled.".into())]),
        ],
    )
}

fn against_size(purchase: &Purchase, y: Axis, lines: impl IntoIterator<Item = Line>) -> Lines {
    let mark = |name: &str, x: f64| Mark { x, y: None, label: format!("{name}: {}", number(x)) };
    let marks = match (purchase.units_to_buy, purchase.units_for_peak) {
        (chosen, peak) if chosen == peak => vec![mark("Chosen, and the peak", peak)],
        (chosen, peak) => vec![mark("Chosen", chosen), mark("The peak", peak)],
    };
    Lines { marks, ..Lines::new(Axis::new(&purchase.unit, Quantity::Number), y, lines) }
}

fn by_size(purchase: &Purchase, name: &str, colour: Colour, read: fn(&Size) -> Option<f64>) -> Line {
    Line::new(name, colour, purchase.sizes.iter().map(|size| (size.units, read(size))))
}

fn bill_plot(purchase: &Purchase) -> Option<Plot> {
    let units = by_size(purchase, "units", Colour::GREY, |size| size.units_monthly_usd);
    let whole = purchase
        .spillover
        .then(|| by_size(purchase, "units and spill", Colour::BLUE, |size| size.monthly_usd));
    let levels = Vec::from_iter(
        purchase.per_token_monthly_usd.map(|usd| (format!("by the token, {}", money(usd)), usd)),
    );
    let lines = against_size(
        purchase,
        Axis::new("US dollars a month", Quantity::Dollars),
        whole.into_iter().chain([units]),
    );
    Lines { levels, ..lines }.plot("The bill against size", "modelled").filter(|_| purchase.is_bought)
}

fn break_even_plot(purchase: &Purchase) -> Option<Plot> {
    let (share, size) = (purchase.break_even_utilisation?, purchase.size(purchase.units_to_buy)?);
    let (price, end) = (size.units_monthly_usd?, share.max(1.0));
    let lines = [
        Line::new("by the token", Colour::ORANGE, [(0.0, Some(0.0)), (end, Some(price * end / share))]),
        Line::new(&named(purchase, size), Colour::BLUE, [(0.0, Some(price)), (end, Some(price))]),
    ];
    let marks = vec![
        Mark { x: share, y: Some(price), label: format!("Break-even: {}", percent(share)) },
        Mark { x: size.utilisation, y: None, label: format!("This traffic: {}", percent(size.utilisation)) },
    ];
    let (x, y) =
        (Axis::new("utilisation", Quantity::Share), Axis::new("US dollars a month", Quantity::Dollars));
    Lines { marks, ..Lines::new(x, y, lines) }.plot("Break-even", "modelled, for this mix of tokens")
}

fn excess_plot(purchase: &Purchase) -> Option<Plot> {
    let name = if purchase.spillover { "requests spilled" } else { "requests refused" };
    let lines = [
        by_size(purchase, name, Colour::RED, |size| Some(size.spilled + size.refused)),
        by_size(purchase, "conversations with one", Colour::PINK, |size| Some(1.0 - size.unhindered)),
        by_size(purchase, "utilisation", Colour::GREEN, |size| Some(size.utilisation)),
    ];
    against_size(purchase, Axis::new("share", Quantity::Share), lines).plot("What finds no room", "modelled")
}

fn need_plot(purchase: &Purchase) -> Option<Plot> {
    let steps = purchase
        .need_over_time
        .windows(2)
        .flat_map(|it| [(it[0].0, Some(it[0].1)), (it[1].0, Some(it[0].1))]);
    let (x, y) = (Axis::new("hours", Quantity::Number), Axis::new(&purchase.unit, Quantity::Number));
    let levels = vec![(format!("chosen, {}", number(purchase.units_to_buy)), purchase.units_to_buy)];
    Lines { levels, ..Lines::new(x, y, [Line::new("needed", Colour::BLUE, steps)]) }
        .plot("Need over time", "modelled")
}
