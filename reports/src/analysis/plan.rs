//! Which variant of a plan comes out ahead.

use toolfare_results::plan::{PlanResult, VariantPlan};

/// The peer with the highest rate, against the first that has a lower one.
pub(crate) fn ranking(plan: &PlanResult) -> Option<(&VariantPlan, &VariantPlan)> {
    let peers = plan.variants.iter().filter(|variant| plan.peers.contains(&variant.name));
    let mut rated = peers.filter_map(|variant| Some((variant, variant.rate()?)));
    let (best, highest) = rated.clone().min_by(|a, b| b.1.total_cmp(&a.1))?;
    rated.find(|(other, rate)| *rate < highest && other.tier == best.tier).map(|(other, _)| (best, other))
}

/// The variant that the finding is about.
pub(crate) fn lead(plan: &PlanResult) -> Option<&VariantPlan> {
    let sustaining = plan.variants.iter().find(|variant| variant.rate().is_some());
    ranking(plan).map(|(best, _)| best).or(sustaining).or(plan.variants.first())
}
