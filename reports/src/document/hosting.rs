//! The part of a plan that is about a server of one's own.

use toolfare_results::plan::{Hosting, PlanResult, VariantPlan};

use super::plot::{Axis, Colour, Line, Lines, Mark, Plot, Quantity};
use super::{Block, Table, plots, section, sentences, when};
use crate::format::{counted, money, number, percent};

/// The most steps of the staircase that are drawn one by one.
const MOST_STEPS: f64 = 40.0;

pub(super) fn block(plan: &PlanResult) -> Block {
    let hosted = Vec::from_iter(plan.variants.iter().filter_map(|it| Some((it, it.hosting.as_ref()?))));
    let table = Table::of(&hosted)
        .name("variant", |(variant, _)| variant.name.clone())
        .number("replicas", |(_, it)| number(it.replicas.into()))
        .number("running on each", |(_, it)| number(it.load.requests))
        .number("cached", |(_, it)| percent(it.cached_share))
        .number("a conversation", |(_, it)| it.cost_usd_per_conversation.map(money))
        .number("at the API", |(_, it)| it.against.as_ref().map(|it| money(it.cost_usd_per_conversation)))
        .number("cheaper from", |(_, it)| it.against.as_ref().map(|it| it.break_even_per_minute.map_or("never".into(), number)))
        .text("runs measured", |(_, it)| when(it.beyond_measured, "beyond them"))
        .noted("At the highest rate, kept up all day. Hosting is cheaper from so many conversations a minute. Basis: modelled.");
    section("Hosting", [table, plots(hosted.iter().map(|(variant, it)| against_api(plan, variant, it)))])
}

pub(super) fn finding(variant: &VariantPlan) -> Option<String> {
    let hosting = variant.hosting.as_ref()?;
    let cost = format!(
        "At the highest rate all day, a conversation costs {}",
        money(hosting.cost_usd_per_conversation?)
    );
    let Some(api) = &hosting.against else { return Some(cost + ".") };
    let at_demand = variant.demand.as_ref().map(|it| {
        let conversations = it.mean_rate_per_minute * 60.0 * Hosting::HOURS_A_MONTH;
        format!(
            "On {} it would cost {} a month.",
            api.model,
            money(conversations * api.cost_usd_per_conversation)
        )
    });
    let pays = match api.break_even_per_minute {
        Some(rate) => format!(
            "One replica pays for itself from {} a day.",
            counted((rate * 1440.0).ceil(), "conversation")
        ),
        None => "No replica pays for itself.".into(),
    };
    let against = format!("{cost}, against {} on {}.", money(api.cost_usd_per_conversation), api.model);
    Some(sentences([at_demand, Some(against), Some(pays)]))
}

fn against_api(plan: &PlanResult, variant: &VariantPlan, hosting: &Hosting) -> Option<Plot> {
    let (against, replica) = (hosting.against.as_ref()?, hosting.replica_hour_usd? * Hosting::HOURS_A_MONTH);
    let peak_factor = plan.goal.demand.map_or(1.0, |demand| demand.peak_factor);
    let each = variant.rate()? / f64::from(hosting.replicas) / peak_factor;
    let demand = variant.demand.as_ref().map(|it| it.mean_rate_per_minute);
    let needed = variant.demand.as_ref().and_then(|it| it.smallest_replicas).unwrap_or(0) as f64;
    // What a replica carries changes with their number, and is known at two numbers.
    let carried = |count: f64| {
        let (set, at_demand) = (f64::from(hosting.replicas), demand.unwrap_or_default() / needed);
        let is_known = needed > set && (at_demand > each || at_demand < each * (1.0 - 1.0 / needed));
        let share = if is_known { ((count - set) / (needed - set)).clamp(0.0, 1.0) } else { 0.0 };
        count * if share > 0.0 { each + share * (at_demand - each) } else { each }
    };
    let replicas = (1.25 * needed).ceil().max(3.0);
    let stride = (replicas / MOST_STEPS).ceil();
    let steps = (1..=(replicas / stride).ceil() as u32).map(|step| f64::from(step) * stride);
    let hosted =
        steps.flat_map(|count| [count - stride, count].map(|at| (carried(at), Some(count * replica))));
    let hosted = Line::new("hosted", Colour::BLUE, hosted);
    let by_the_token =
        |rate: f64| (rate, Some(rate * 60.0 * Hosting::HOURS_A_MONTH * against.cost_usd_per_conversation));
    let api = Line::new(&against.model, Colour::ORANGE, [0.0, hosted.points.last()?.0].map(by_the_token));
    let marks = [("Break-even", against.break_even_per_minute), ("The demand", demand)];
    let mark = |(name, x): (&str, Option<f64>)| {
        x.map(|x| Mark { x, y: None, label: format!("{name}: {}", number(x)) })
    };
    let (x, y) = (
        Axis::new("conversations a minute, on average", Quantity::Number),
        Axis::new("US dollars a month", Quantity::Dollars),
    );
    let chart =
        Lines { marks: marks.into_iter().filter_map(mark).collect(), ..Lines::new(x, y, [hosted, api]) };
    chart.plot(
        format!("Hosting against the API{}", super::within(plan.variants.len(), &variant.name)),
        "modelled",
    )
}
