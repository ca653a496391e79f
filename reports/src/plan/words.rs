//! A plan in sentences, and as plain text.

use super::{Bound, Demand, PlanResult, Sizing, VariantPlan};
use crate::format::{self, counted, list, money, number};
use crate::notes::{self, Notes};
use crate::terminal::{self, paragraph, section};
use crate::words::*;

pub trait PlanResultWords21: Sized {
    fn text(&self) -> String;
    fn finding(&self) -> String;
    fn ranking(&self) -> Option<(&VariantPlan, &VariantPlan)>;
    fn key(&self) -> String;
    fn demand_in_words(&self) -> String;
    fn limits(&self) -> Notes;
}

impl PlanResultWords21 for PlanResult {
    /// The finding, the tables and the remarks. Warnings are left to the caller, for stderr.
    fn text(&self) -> String {
        let run = self.as_run();
        let demand = |table| paragraph(&self.demand_in_words()) + &format!("{table}");
        let parts = [
            paragraph(&self.finding()),
            self.rates().to_string() + &paragraph(&self.key()),
            self.sizes().map(demand).unwrap_or_default(),
            self.peak_quota().map(|table| table.to_string()).unwrap_or_default(),
            paragraph(&format!("{} {}", notes::unpriced(&run), self.caveat)),
            section("What limits the rate", &self.limits()),
            terminal::assumptions(&run),
            paragraph(self.credit.as_deref().unwrap_or_default()),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn finding(&self) -> String {
        let sustaining = || self.variants.iter().filter(|variant| variant.rate().is_some());
        let ranked = self.ranking();
        let Some(lead) = ranked.map(|it| it.0).or(sustaining().next()).or(self.variants.first()) else {
            return "No variant was planned.".into();
        };
        let subject = if self.variants.len() == 1 { "the agent" } else { &lead.name };
        let against = ranked.and_then(|(best, other)| {
            let times = number(best.rate()? / other.rate()?);
            Some(format!(", {times} times the {} of {}", number(other.rate()?), other.name))
        });
        let sized = lead.demand.as_ref().zip(self.goal.demand);
        let sized = sized.map(|(sizing, demand)| sizing.in_words(demand, lead.max_rate_per_minute.is_some()));
        let main = match lead.max_rate_per_minute {
            None if sized.is_some() => format!("The goal for {subject} is {}.", self.goal.shown()),
            None => format!("For {}, nothing limits the rate of {subject}: {UNLIMITED}", self.goal.shown()),
            Some(0.0) => {
                let reason = lead.reason.as_deref().unwrap_or_default();
                format!("No rate gives {subject} {}. {reason}", self.goal.shown())
            }
            Some(rate) => format!(
                "With {}, {subject} sustains {} a minute{}{}. It is limited by {}.",
                self.goal.shown(),
                counted(rate, "conversation"),
                lead.tier.as_ref().map(|tier| format!(" in {tier}")).unwrap_or_default(),
                against.unwrap_or_default(),
                lead.limited_by.label(),
            ),
        };
        let assumed = (lead.tier_assumed && lead.rate().is_some())
            .then(|| "No limit is set, so the smallest tier is assumed.".to_owned());
        [Some(main), assumed, sized].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// The peer with the highest rate, against the first that has a lower one.
    fn ranking(&self) -> Option<(&VariantPlan, &VariantPlan)> {
        let peers = self.variants.iter().filter(|variant| self.peers.contains(&variant.name));
        let mut rated = peers.filter_map(|variant| Some((variant, variant.rate()?)));
        let (best, highest) = rated.clone().min_by(|a, b| b.1.total_cmp(&a.1))?;
        rated.find(|(other, rate)| *rate < highest && other.tier == best.tier).map(|(other, _)| (best, other))
    }

    /// What the table of rates needs said.
    fn key(&self) -> String {
        let users = self
            .goal
            .demand
            .map(|demand| format!(" Users are those whose peak fits that rate, with {}.", activity(demand)));
        format!("Every figure is modelled. Rates are conversations a minute.{}", users.unwrap_or_default())
    }

    fn demand_in_words(&self) -> String {
        let sizing = self.variants.iter().find_map(|variant| variant.demand.as_ref());
        let words = sizing.zip(self.goal.demand).map(|(sizing, demand)| {
            format!(
                "{}, with {}, make {} a minute on average and {} at the peak. Limits must carry the peak, and a \
                 tier's spend cap the bill, which is for 30 days at the average.",
                counted(demand.users.unwrap_or_default() as f64, "user"),
                activity(demand),
                counted(sizing.mean_rate_per_minute, "conversation"),
                number(sizing.peak_rate_per_minute),
            )
        });
        words.unwrap_or_default()
    }

    fn limits(&self) -> Notes {
        let name = |variant: &VariantPlan| {
            if self.variants.len() > 1 { variant.name.clone() } else { String::new() }
        };
        self.variants.iter().map(|variant| (name(variant), variant.limit_in_words())).collect()
    }
}

const UNLIMITED: &str = "it has no quota, slots or workers, and its models no published tier in common. \
    Set provider.quota, provider.slots or load.workers.";

fn activity(demand: Demand) -> String {
    let each = counted(demand.per_user_per_day, "conversation");
    match demand.peak_factor {
        1.0 => format!("{each} a day each, spread evenly"),
        factor => format!("{each} a day each and a peak of {} times the mean", number(factor)),
    }
}

pub trait VariantPlanWords22: Sized {
    fn limit_in_words(&self) -> String;
}

impl VariantPlanWords22 for VariantPlan {
    fn limit_in_words(&self) -> String {
        if let Some(reason) = &self.reason {
            return reason.clone();
        }
        let Some(ceiling) = self.binding() else { return format::capitalised(UNLIMITED) };
        let (available, each) = (number(ceiling.available), number(ceiling.per_conversation));
        let sum = match (&ceiling.model, ceiling.limit) {
            (Some(model), limit) => {
                format!("{available} {} for {model}, at {each} a conversation", limit.label())
            }
            (None, pool) => format!(
                "{}, held for {} a conversation",
                counted(ceiling.available, if pool == Bound::Slots { "slot" } else { "worker" }),
                format::seconds(ceiling.per_conversation),
            ),
        };
        let cap = self.spend_cap.map(|cap| {
            let conversations = counted(cap.conversations as f64, "conversation");
            format!(" The tier's spend cap of {} pays for {conversations} a month.", money(cap.usd))
        });
        format!("{sum}: at most {} a minute.{}", number(ceiling.rate_per_minute), cap.unwrap_or_default())
    }
}

pub trait SizingWords23: Sized {
    fn size(&self) -> String;
    fn in_words(&self, demand: Demand, is_limited: bool) -> String;
}

impl SizingWords23 for Sizing {
    /// Empty where there is nothing to size.
    fn size(&self) -> String {
        let slots = self.smallest_slots.map(|slots| counted(slots as f64, "slot"));
        let blocked = self.blocked_by.map(|bound| format!("none: {}", bound.label()));
        self.smallest_tier.clone().or(slots).or(blocked).unwrap_or_default()
    }

    fn in_words(&self, demand: Demand, is_limited: bool) -> String {
        let need = match (self.blocked_by, self.size()) {
            (Some(Bound::SpendCap), _) => "a higher spend cap than any published tier has".into(),
            (Some(bound), _) if bound.is_quota() => format!("more {} than it can have", bound.label()),
            (Some(bound), _) => {
                return format!("No tier or slot count meets the demand, because of {}.", bound.label());
            }
            (None, size) if size.is_empty() && !is_limited => "a quota above its use at the peak".into(),
            (None, size) if size.is_empty() => {
                if self.fits { "no more than it has" } else { "more than it has" }.into()
            }
            (None, size) => size,
        };
        let claims = [
            Some(format!("needs {need}")),
            self.monthly_cost_usd.map(|usd| format!("costs {} a month", money(usd))),
        ];
        let users = counted(demand.users.unwrap_or_default() as f64, "user");
        let capped = self.tier_for_peak.as_ref().filter(|_| self.tier_for_peak != self.smallest_tier);
        let capped = capped.map(|tier| format!(" The peak fits {tier}, but the bill is over its spend cap."));
        format!("For {users} it {}.{}", list(claims.into_iter().flatten(), 2), capped.unwrap_or_default())
    }
}
