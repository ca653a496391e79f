//! The document of `plan`.

use toolfare_results::plan::{Bound, Demand, Figures, Goal, Latency, PlanResult, Sizing, Slo, VariantPlan};
use toolfare_results::{Dimension, Metric, RunKind, RunResult};

use super::plot::{Axis, Bar, Chart, Colour, Line, Lines, Mark, Plot, Quantity};
use super::table::Builder;
use super::{
    Block, Cell, Document, Table, fold, hosting, plots, purchase, remarks, section, sentences, when,
};
use crate::analysis::next::after_plan;
use crate::analysis::plan::{lead, ranking};
use crate::analysis::run::peers;
use crate::format::{Formatted, capitalised, cost_or_floor, counted, list, money, number, percent, seconds};

const RATE: &str = "conversations a minute";
const MODELLED: &str = "Basis: modelled.";
const UNLIMITED: &str = "it has no quota, slots or workers, and its models no published tier in common. \
    Set provider.quota, provider.slots or load.workers.";

/// `run` holds each variant's traces run once, which tells whether they do the same work.
pub fn plan_result(run: RunResult, goal: Goal, variants: Vec<VariantPlan>) -> PlanResult {
    PlanResult {
        version: run.version,
        kind: RunKind::Plan,
        peers: peers(&run).into_iter().map(|it| it.name.clone()).collect(),
        caveat: super::run::caveat(&run),
        name: run.name,
        description: run.description,
        credit: run.credit,
        seed: run.seed,
        made_with: run.made_with,
        warnings: run.warnings,
        goal,
        variants,
    }
}

pub fn plan(plan: &PlanResult) -> Document {
    let (run, is_one_of_many) = (plan.as_run(), plan.variants.len() > 1);
    let is_sized = plan.variants.iter().all(|variant| variant.demand.is_some());
    let limit = |variant: &VariantPlan| (when(is_one_of_many, &variant.name), what_limits(variant));
    let limits = Block::Terms(plan.variants.iter().map(limit).collect());
    let stuck = plan.variants.iter().filter(|it| it.reason.is_some() && Some(*it) != lead(plan));
    let mut blocks = purchase::blocks(plan);
    let is_bought = plan.variants.iter().all(|variant| variant.provisioned.is_some());
    let rates = rates(plan).answer_if(!is_sized && !is_bought);
    blocks.extend([
        section("Highest steady rate", [rates, plots([rate_bars(plan)]), limits]),
        section("Demand", demand(plan, !is_bought).into_iter().flatten()),
        hosting::block(plan),
        remarks::gist(&Vec::from_iter(stuck.map(limit))),
    ]);
    for variant in plan.variants.iter().filter(|variant| !variant.curve.is_empty()) {
        let heading = if is_one_of_many { &variant.name } else { "Latency against rate" };
        blocks.push(section(heading, under_load(plan, variant)));
    }
    let blocks = remarks::framed_for(&run, &plan.caveat, blocks);
    let (subtitle, next) = (plan.description.clone(), lead(plan).map(after_plan));
    Document { subtitle, finding: finding(plan), blocks, next, ..remarks::cover(&run) }
}

fn finding(plan: &PlanResult) -> String {
    let Some(lead) = lead(plan) else { return "No variant was planned.".into() };
    let subject = if plan.variants.len() == 1 { "the agent" } else { &lead.name };
    let slos = plan.goal.slos.iter().map(|slo| format!("{} within {}", slo.name(), seconds(slo.seconds)));
    let goal = list(slos.chain([format!("{} completed", percent(plan.goal.completion))]), usize::MAX);
    let against = ranking(plan).and_then(|(best, other)| {
        let times = number(best.rate()? / other.rate()?);
        Some(format!(", {times} times the {} of {}", number(other.rate()?), other.name))
    });
    let sized = lead.demand.as_ref().zip(plan.goal.demand);
    let sized = sized.map(|(sizing, demand)| needs(sizing, demand, lead.max_rate_per_minute.is_some()));
    let bought = lead.provisioned.as_ref().and_then(purchase::finding);
    let bought = bought.map(|words| when(plan.variants.len() > 1, format!("For {}: ", lead.name)) + &words);
    let sized = sized.filter(|_| bought.is_none());
    let main = match lead.max_rate_per_minute {
        None if bought.is_some() => String::new(),
        None if sized.is_some() => format!("The goal for {subject} is {goal}."),
        None => format!("For {goal}, nothing limits the rate of {subject}: {UNLIMITED}"),
        Some(0.0) => {
            format!("No rate gives {subject} {goal}. {}", lead.reason.as_deref().unwrap_or_default())
        }
        Some(rate) => format!(
            "With {goal}, {subject} sustains {} a minute{}{}. It is limited by {}.",
            counted(rate, "conversation"),
            match (&lead.hosting, &lead.tier) {
                (Some(hosting), _) => format!(" on {}", counted(hosting.replicas.into(), "replica")),
                (None, tier) => tier.as_ref().map(|tier| format!(" in {tier}")).unwrap_or_default(),
            },
            against.unwrap_or_default(),
            lead.limited_by.label(),
        ),
    };
    let is_assumed = lead.tier_assumed && lead.rate().is_some();
    let assumed = is_assumed.then(|| "No limit is set, so the smallest tier is assumed.".into());
    sentences([bought, Some(main), assumed, sized, hosting::finding(lead)])
}

/// Empty where there is nothing to size.
fn size(sizing: &Sizing) -> String {
    let slots = sizing.smallest_slots.map(|slots| counted(slots as f64, "slot"));
    let blocked = sizing.blocked_by.map(|bound| format!("none: {}", bound.label()));
    let replicas = sizing.smallest_replicas.map(|replicas| counted(replicas as f64, "replica"));
    sizing.smallest_tier.clone().or(slots).or(replicas).or(blocked).unwrap_or_default()
}

fn needs(sizing: &Sizing, demand: Demand, is_limited: bool) -> String {
    let need = match (sizing.blocked_by, size(sizing)) {
        (Some(Bound::SpendCap), _) => "a higher spend cap than any published tier has".into(),
        (Some(Bound::Quota(limit)), _) => format!("more {} than it can have", limit.label()),
        (Some(bound), _) => {
            return format!("No capacity meets the demand, because of {}.", bound.label());
        }
        (None, size) if !size.is_empty() => size,
        _ if !is_limited => "the quota that --verbose lists under \"used at the peak\",".into(),
        _ => when(sizing.fits, "no ") + "more than it has",
    };
    let cost = monthly_cost(sizing).map(|cost| format!(" and costs {cost} a month"));
    let users = match demand.is_rate {
        true => format!("{} a minute", number(sizing.mean_rate_per_minute)),
        false => counted(demand.users.unwrap_or_default() as f64, "user"),
    };
    let capped = sizing.tier_for_peak.as_ref().filter(|_| sizing.tier_for_peak != sizing.smallest_tier);
    let capped = capped.map(|tier| format!(" The peak fits {tier}, but the bill is over its spend cap."));
    format!("For {users} it needs {need}{}.{}", cost.unwrap_or_default(), capped.unwrap_or_default())
}

fn activity(demand: Demand) -> String {
    let each = counted(demand.per_user_per_day, "conversation");
    match demand.peak_factor {
        1.0 => format!("{each} a day each, spread evenly"),
        factor => format!("{each} a day each and a peak of {} times the mean", number(factor)),
    }
}

fn what_limits(variant: &VariantPlan) -> String {
    // A server's limits act together, so the lowest of their ceilings holds whichever is named.
    let lowest = variant.ceilings.first().filter(|_| variant.limited_by.is_of_server());
    let (None, Some(ceiling)) = (&variant.reason, lowest.or(variant.binding())) else {
        let unlimited = match &variant.provisioned {
            Some(it) if it.spillover => {
                "What the units have no room for spills, and no quota is set for that."
            }
            Some(_) => "Set provider.provisioned.units to find the highest rate that they sustain.",
            None => UNLIMITED,
        };
        return variant.reason.clone().unwrap_or_else(|| capitalised(unlimited));
    };
    let (available, each) = (number(ceiling.available), number(ceiling.per_conversation));
    let limit = ceiling.limit;
    let pool = counted(ceiling.available, if limit == Bound::Slots { "slot" } else { "worker" });
    let sum = match &ceiling.model {
        Some(model) => format!("{available} {} for {model}, at {each} a conversation", limit.label()),
        None if limit.is_of_server() => format!(
            "{}, busy for at least {} a conversation under {}",
            counted(ceiling.available, "replica"),
            seconds(ceiling.per_conversation),
            limit.label()
        ),
        None => format!("{pool}, held for {} a conversation", seconds(ceiling.per_conversation)),
    };
    let cap = variant.spend_cap.map(|cap| {
        let conversations = counted(cap.conversations as f64, "conversation");
        format!(" The tier's spend cap of {} pays for {conversations} a month.", money(cap.usd))
    });
    format!("{sum}: at most {} a minute.{}", number(ceiling.rate_per_minute), cap.unwrap_or_default())
}

/// Reads a latency from a rate's figures.
type Reader = Box<dyn Fn(&Figures) -> Option<f64>>;

/// The median, then each SLO, or the 95th percentile where none is about whole conversations.
fn latencies(slos: &[Slo]) -> Vec<(String, Reader)> {
    let mut all: Vec<(String, Reader)> = Vec::new();
    if slos.iter().all(|slo| slo.name() != "p50") {
        all.push(("p50".into(), Box::new(|it| it.p50_seconds)));
    }
    if slos.iter().all(|slo| slo.latency != Latency::Conversation) {
        all.push(("p95".into(), Box::new(|it| it.p95_seconds)));
    }
    for (at, slo) in slos.iter().enumerate() {
        all.push((slo.name(), Box::new(move |it| *it.slo_seconds.get(at)?)));
    }
    all
}

fn with_figures<'a, T>(table: Builder<T>, goal: &Goal, figures: impl Fn(&T) -> &'a Figures) -> Builder<T> {
    table
        .numbers(latencies(&goal.slos), |row, read| read(figures(row)).map(seconds))
        .number("completed", |row| percent(figures(row).completed))
}

/// Each variant at its highest rate, or alone where it has none.
fn rates(plan: &PlanResult) -> Block {
    let table = Table::of(&plan.variants)
        .name("variant", |it| it.name.clone())
        .text("limited by", |it| it.limited_by.label())
        .number("rate", |it| {
            it.max_rate_per_minute
                .map_or(if it.ceilings.is_empty() { "any" } else { "not sought" }.into(), number)
        })
        .number("in flight", |it| it.in_flight.map(number))
        .number("users", |it| it.users.map(|users| number(users as f64)));
    let users = |it| format!(" Users are those whose peak fits that rate, with {}.", activity(it));
    let users = plan.goal.demand.filter(|it| !it.is_rate).map(users).unwrap_or_default();
    let table = with_figures(table, &plan.goal, |&it| {
        it.rate().and_then(|rate| it.at(rate)).map_or(&it.alone, |at| &at.figures)
    });
    table.noted(format!("Rates are {RATE}.{users} {MODELLED}"))
}

fn demand(plan: &PlanResult, is_answer: bool) -> Option<[Block; 2]> {
    let sized: Option<Vec<_>> = plan.variants.iter().map(|it| Some((it, it.demand.as_ref()?))).collect();
    let (sized, demand) = (sized?, plan.goal.demand?);
    let users = counted(demand.users.unwrap_or_default() as f64, "user");
    let who = if demand.is_rate {
        "The demand is".into()
    } else {
        format!("{users}, with {}, make", activity(demand))
    };
    let rule = match sized.iter().all(|(it, _)| it.ceilings.iter().any(|it| it.limit.is_of_server())) {
        true => "Replicas must carry the peak, and are paid for all of 30 days",
        false => {
            "Limits must carry the peak, and a tier's spend cap the bill, which is for 30 days at the average"
        }
    };
    let note = format!(
        "{who} {} a minute on average and {} at the peak. {rule}. {MODELLED}",
        counted(sized.first()?.1.mean_rate_per_minute, "conversation"),
        number(sized.first()?.1.peak_rate_per_minute),
    );
    let is_capped = sized.iter().any(|(_, it)| it.tier_for_peak != it.smallest_tier);
    let sizes = Table::of(&sized)
        .name("variant", |(variant, _)| variant.name.clone())
        .number("a month", |(_, it)| monthly_cost(it).unwrap_or("unknown".into()))
        .number("a conversation", |(_, it)| {
            let floor = it.priced_usd_per_conversation.unwrap_or(0.0);
            cost_or_floor(it.cost_usd_per_conversation, floor)
                .unwrap_or_else(|| Dimension::Dollars.format(None))
        })
        .text("fits as set", |(variant, it)| match variant.max_rate_per_minute {
            None => "no limit set",
            Some(_) if it.fits => "yes",
            Some(_) => "no",
        })
        .text("smallest that fits", |(_, it)| size(it))
        .text("for the peak alone", |(_, it)| it.tier_for_peak.clone().filter(|_| is_capped));
    let quota =
        Table::of(sized.iter().flat_map(|(it, sizing)| sizing.peak_quota.iter().map(move |need| (it, need))))
            .name("used at the peak", |(variant, _)| variant.name.clone())
            .name("model", |(_, need)| need.model.clone())
            .number("rpm", |(_, need)| number(need.rpm))
            .number("input_tpm", |(_, need)| number(need.input_tpm))
            .number("output_tpm", |(_, need)| number(need.output_tpm))
            .number("tpm", |(_, need)| number(need.tpm));
    Some([sizes.noted(note).answer_if(is_answer), quota.noted(MODELLED)])
}

fn rate_bars(plan: &PlanResult) -> Option<Plot> {
    let rates = Vec::from_iter(plan.variants.iter().filter_map(|it| Some((it, it.max_rate_per_minute?))));
    let is_worth_it = rates.len() > 1 && plan.variants.iter().any(|variant| variant.rate().is_some());
    let bars = rates.into_iter().map(|(it, rate)| Bar::stacked(&it.name, [(0, rate)], number(rate)));
    let chart = Chart::bars(Axis::new(RATE, Quantity::Number), &[("", Colour::BLUE)], bars);
    is_worth_it.then(|| Plot::new("Highest steady rate", "modelled", chart))
}

fn under_load(plan: &PlanResult, variant: &VariantPlan) -> [Block; 4] {
    let show_use = |limit: Bound| if limit.is_quota() { number } else { seconds };
    let ceilings = Table::of(&variant.ceilings)
        .text("limit", |it| Cell::noted(it.limit.label(), it.model.clone().unwrap_or_default()))
        .number("available", |it| number(it.available))
        .number("a conversation", |it| show_use(it.limit)(it.per_conversation))
        .number("ceiling", |it| number(it.rate_per_minute));
    let curve = Table::of(&variant.curve)
        .number("rate", |point| number(point.rate_per_minute))
        .number("in flight", |point| number(point.in_flight));
    let curve = with_figures(curve, &plan.goal, |&point| &point.figures).text("goal", |point| {
        match (point.meets_goal, plan.goal.is_met_by(&point.figures)) {
            (true, _) => "met",
            (false, true) => "over the ceiling",
            (false, false) => "missed",
        }
    });
    let plots = Block::Plots(vec![latency_plot(&plan.goal, variant), loss_plot(&plan.goal, variant)]);
    let tried = fold("Every rate tried", [curve.noted(MODELLED)]);
    [Block::Note(variant.description.clone()), plots, ceilings.noted(MODELLED), tried]
}

fn latency_plot(goal: &Goal, variant: &VariantPlan) -> Plot {
    let lines = latencies(&goal.slos).into_iter().enumerate();
    let lines = lines.map(|(index, (name, read))| line(variant, &name, Colour::nth(index), read));
    let level = |slo: &Slo| (format!("{} SLO, {}", slo.name(), seconds(slo.seconds)), slo.seconds);
    let levels = goal.slos.iter().map(level).collect();
    let chart = against_rate(variant, Axis::of(Metric::Seconds), lines.collect(), levels);
    Plot::new("Latency against rate", "modelled, of the conversations that were served", chart)
}

fn loss_plot(goal: &Goal, variant: &VariantPlan) -> Plot {
    let lost = line(variant, "not completed", Colour::RED, |figures| Some(1.0 - figures.completed));
    let (y, allowed) = (Axis::new("share of conversations", Quantity::Share), 1.0 - goal.completion);
    let levels = vec![(format!("allowed, {}", percent(allowed)), allowed)];
    Plot::new("Losses against rate", "modelled, after retries", against_rate(variant, y, vec![lost], levels))
}

/// The curve starts from a conversation alone.
fn line(variant: &VariantPlan, name: &str, colour: Colour, read: impl Fn(&Figures) -> Option<f64>) -> Line {
    let tried = variant.curve.iter().map(|point| (point.rate_per_minute, &point.figures));
    let all = [(0.0, &variant.alone)].into_iter().chain(tried);
    Line::new(name, colour, all.map(|(rate, figures)| (rate, read(figures))))
}

fn against_rate(variant: &VariantPlan, y: Axis, lines: Vec<Line>, levels: Vec<(String, f64)>) -> Chart {
    let ceiling =
        variant.ceilings.first().map(|it| (format!("Ceiling of {}", it.limit.label()), it.rate_per_minute));
    let (knee, highest) = (variant.knee_per_minute, variant.rate());
    let named = |name: &str, rate: Option<f64>| rate.map(|rate| (name.to_owned(), rate));
    let marks = match knee == highest {
        true => [named("Knee and highest steady rate", knee), None, ceiling],
        false => [named("Knee", knee), named("Highest steady rate", highest), ceiling],
    };
    let mark = |(name, x): (String, f64)| Mark { x, y: None, label: format!("{name}: {}", number(x)) };
    let marks = marks.into_iter().flatten().map(mark).collect();
    Chart::Lines(Lines { marks, levels, ..Lines::new(Axis::new(RATE, Quantity::Number), y, lines) })
}

fn monthly_cost(sizing: &Sizing) -> Option<String> {
    cost_or_floor(sizing.monthly_cost_usd, sizing.monthly_priced_usd.unwrap_or(0.0))
}
