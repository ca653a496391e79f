//! What a demand needs at its peak, and costs at its mean.

use toolfare_mock_providers::{ProviderSettings, QuotaConfig, Tier};
use toolfare_results::plan::{Bound, Demand, Hosting, Sizing, SpendCap, VariantPlan};

use super::footprint::{Footprint, tidy};
use super::planner::{Planner, Supply};
use super::search::{USABLE, round_down};
use crate::failure::Failure;

const MOST_REPLICAS: u64 = 1_000_000;
/// About what another seed would change.
const REPLICA_PRECISION: f64 = 0.03;

/// `None` where the demand names no number of users.
pub(super) fn size(
    planner: &Planner<'_>,
    config: &ProviderSettings,
    ladder: &[&Tier],
    demand: Demand,
) -> Result<Option<Sizing>, Failure> {
    let Some((mean, a_month)) = demand.mean_rate().zip(demand.conversations_a_month()) else {
        return Ok(None);
    };
    let exact_peak = mean * demand.peak_factor;
    let peak = tidy(exact_peak);
    let Footprint { cost_usd: cost, priced_usd, .. } = Footprint::measure(planner, config, mean)?;
    let at_peak = planner.supply(config.clone(), peak)?;
    let short_of = shortfall(planner, &at_peak, peak)?;
    let monthly_cost_usd = cost.map(|cost| tidy(cost * a_month));
    let affordable = |tier: &Tier| monthly_cost_usd.is_none_or(|usd| tier.allows_spend(usd));
    let mut sizing = Sizing {
        mean_rate_per_minute: tidy(mean),
        peak_rate_per_minute: peak,
        fits: short_of.is_none() && own_tier(config).is_none_or(affordable),
        smallest_tier: None,
        tier_for_peak: None,
        smallest_slots: None,
        smallest_replicas: None,
        blocked_by: None,
        peak_quota: at_peak.footprint.quota_needs(exact_peak, config.quota.other_traffic),
        cost_usd_per_conversation: cost.map(tidy),
        monthly_cost_usd,
        priced_usd_per_conversation: (cost.is_none() && priced_usd > 0.0).then(|| tidy(priced_usd)),
        monthly_priced_usd: (cost.is_none() && priced_usd > 0.0).then(|| tidy(priced_usd * a_month)),
    };
    // A model with no quota, no tiers and no price is one that its user hosts.
    let self_hosted =
        ladder.is_empty() && !config.quota.is_limited() && cost.is_none() && config.provisioned.is_none();
    if config.slots.is_some() || self_hosted {
        size_slots(planner, at_peak, &mut sizing)?;
    } else if !ladder.is_empty() {
        size_tier(planner, config, ladder, &mut sizing)?;
        if let Some(for_peak) = &sizing.tier_for_peak {
            let mut large_enough = ladder.iter().skip_while(|tier| tier.name != for_peak);
            sizing.smallest_tier = large_enough.find(|tier| affordable(tier)).map(|tier| tier.name.into());
            sizing.blocked_by = sizing.smallest_tier.is_none().then_some(Bound::SpendCap);
        }
    } else {
        sizing.blocked_by = short_of.map(|bound| root_cause(planner, &at_peak, bound)).transpose()?;
    }
    Ok(Some(sizing))
}

/// As [`size`], for a batching server whose highest rate `plan` holds.
pub(super) fn size_replicas(
    planner: &Planner<'_>,
    supply: &Supply,
    plan: &VariantPlan,
    demand: Demand,
) -> Result<Option<Sizing>, Failure> {
    let (Some(fleet), Some(mean), Some(a_month)) =
        (&supply.config.server, demand.mean_rate(), demand.conversations_a_month())
    else {
        return Ok(None);
    };
    let (peak, highest) = (tidy(mean * demand.peak_factor), plan.rate().unwrap_or_default());
    let is_enough = |replicas: u64| {
        let mut config = supply.config.clone();
        config.server.iter_mut().for_each(|fleet| fleet.replicas = replicas as u32);
        Ok(shortfall(planner, &supply.with(planner, config)?, peak)?.is_none())
    };
    let (fits, set) = (peak <= highest, u64::from(fleet.replicas));
    // No count does better than with every history cached.
    let of_server = supply.ceilings.iter().find(|ceiling| ceiling.limit.is_of_server());
    let too_few = of_server.map_or(0.0, |it| peak / 60.0 * it.per_conversation) as u64;
    let other = supply.ceilings.iter().find(|it| !it.limit.is_of_server() && it.rate_per_minute < peak);
    let replicas = match other {
        _ if highest == 0.0 => Err(plan.limited_by),
        Some(ceiling) => Err(ceiling.limit),
        None if fits => Ok(narrowed(too_few.min(set - 1), set, REPLICA_PRECISION, is_enough)?),
        None => {
            let in_proportion = (peak / highest * set as f64).ceil() as u64;
            let counts = Counts { too_few: too_few.max(set), likely: in_proportion, most: MOST_REPLICAS };
            counts.fewest(REPLICA_PRECISION, is_enough)?.ok_or(plan.limited_by)
        }
    };
    let hour_usd = planner.prepared.variant.config.provider.replica_hour_usd;
    let monthly_cost_usd =
        replicas.ok().zip(hour_usd).map(|(count, usd)| tidy(count as f64 * usd * Hosting::HOURS_A_MONTH));
    Ok(Some(Sizing {
        mean_rate_per_minute: tidy(mean),
        peak_rate_per_minute: peak,
        fits,
        smallest_tier: None,
        tier_for_peak: None,
        smallest_slots: None,
        smallest_replicas: replicas.ok(),
        blocked_by: replicas.err(),
        peak_quota: Vec::new(),
        cost_usd_per_conversation: monthly_cost_usd.map(|usd| tidy(usd / a_month)),
        monthly_cost_usd,
        priced_usd_per_conversation: None,
        monthly_priced_usd: None,
    }))
}

pub(super) fn spend_cap(supply: &Supply) -> Option<SpendCap> {
    let usd = own_tier(&supply.config)?.spend_cap_usd?;
    let each = supply.footprint.cost_usd.filter(|each| *each > 0.0)?;
    Some(SpendCap { usd, conversations: tidy(usd / each) as u64 })
}

fn own_tier(config: &ProviderSettings) -> Option<&'static Tier> {
    Tier::named(config.quota.tier.as_ref()?).ok()
}

/// What keeps `supply` from meeting the goal at `rate`; `None` if it does meet it.
pub(super) fn shortfall(planner: &Planner<'_>, supply: &Supply, rate: f64) -> Result<Option<Bound>, Failure> {
    if let Some(lowest) = supply.ceilings.first().filter(|it| rate > round_down(USABLE * it.rate_per_minute))
    {
        return Ok(Some(lowest.limit));
    }
    let trial = planner.trial(supply, rate)?;
    Ok((!trial.point.meets_goal).then(|| trial.blame(planner.goal, &supply.ceilings)))
}

/// What no lower rate would mend, or else `bound`.
fn root_cause(planner: &Planner<'_>, supply: &Supply, bound: Bound) -> Result<Bound, Failure> {
    let alone = planner.alone(supply)?;
    Ok(if alone.point.meets_goal { bound } else { alone.obstacle(planner.goal).0 })
}

fn size_tier(
    planner: &Planner<'_>,
    config: &ProviderSettings,
    ladder: &[&Tier],
    sizing: &mut Sizing,
) -> Result<(), Failure> {
    let (peak, QuotaConfig { rules, count_cache_reads, other_traffic, .. }) =
        (sizing.peak_rate_per_minute, config.quota.clone());
    let mut largest = None;
    for tier in ladder {
        let quota = QuotaConfig {
            tier: Some(tier.name.into()),
            rules,
            count_cache_reads,
            other_traffic,
            ..QuotaConfig::default()
        };
        let supply = planner.supply(config.clone().with_quota(quota), peak)?;
        let Some(bound) = shortfall(planner, &supply, peak)? else {
            sizing.tier_for_peak = Some(tier.name.into());
            return Ok(());
        };
        largest = Some((supply, bound));
    }
    sizing.blocked_by = largest.map(|(supply, bound)| root_cause(planner, &supply, bound)).transpose()?;
    Ok(())
}

fn size_slots(planner: &Planner<'_>, supply: Supply, sizing: &mut Sizing) -> Result<(), Failure> {
    let peak = sizing.peak_rate_per_minute;
    let busy = peak / 60.0 * supply.footprint.slot_seconds;
    let with = |slots: Option<usize>| {
        let mut config = supply.config.clone();
        (config.slots, config.max_queue) = (slots, slots.and(config.max_queue));
        supply.with(planner, config)
    };
    let endless = with(None)?;
    if let Some(bound) = shortfall(planner, &endless, peak)? {
        sizing.blocked_by = Some(root_cause(planner, &endless, bound)?);
        return Ok(());
    }
    let is_enough = |slots| Ok(shortfall(planner, &with(Some(slots as usize))?, peak)?.is_none());
    let counts = Counts { too_few: busy as u64, likely: 0, most: (2e3 * (busy + 1.0)) as u64 };
    sizing.smallest_slots = counts.fewest(0.0, is_enough)?;
    sizing.blocked_by = sizing.smallest_slots.is_none().then_some(Bound::Slots);
    Ok(())
}

/// What is known of a count before any trial.
struct Counts {
    too_few: u64,
    likely: u64,
    most: u64,
}

impl Counts {
    /// Steps double until a count is enough. `None` if it would pass the most.
    fn fewest(
        self,
        precision: f64,
        is_enough: impl Fn(u64) -> Result<bool, Failure>,
    ) -> Result<Option<u64>, Failure> {
        let (mut too_few, mut step) = (self.too_few, self.likely.saturating_sub(self.too_few).max(1));
        while too_few.saturating_add(step) <= self.most {
            if is_enough(too_few + step)? {
                return narrowed(too_few, too_few + step, precision, is_enough).map(Some);
            }
            (too_few, step) = (too_few + step, 2 * step);
        }
        Ok(None)
    }
}

/// Halves the gap until it is one, or that share of the count.
fn narrowed(
    mut too_few: u64,
    mut enough: u64,
    precision: f64,
    is_enough: impl Fn(u64) -> Result<bool, Failure>,
) -> Result<u64, Failure> {
    while (enough - too_few) as f64 > (precision * enough as f64).max(1.0) {
        let middle = too_few.midpoint(enough);
        *(if is_enough(middle)? { &mut enough } else { &mut too_few }) = middle;
    }
    Ok(enough)
}
