//! The best and worst case of a variant whose figures rest on chance.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Metric, Outcome, PerConversation, VariantResult};

/// Beside a range, `per_conversation` holds the expected figures. Outcomes, waste and records are
/// those of the one case nearest to them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub best: Case,
    pub worst: Case,
    /// The share of conversations expected to complete, from 0 to 1.
    pub expected_completion: f64,
    /// The input and output tokens that are expected to be wasted, over all conversations.
    #[serde(default)]
    pub expected_wasted_tokens: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// The share of conversations that complete. A case that is cut short can cost less than a better one.
    pub completion: f64,
    /// The smallest budget that lets every conversation through.
    pub budget_needed: u32,
    /// For a conversation; `None` where the cost is unknown.
    pub means: BTreeMap<Metric, Option<f64>>,
}

impl Case {
    fn of(variant: &VariantResult) -> Self {
        let budgets = variant.records.iter().filter_map(|record| record.budget.as_ref());
        Self {
            completion: completion(variant),
            budget_needed: budgets.map(|budget| budget.needed).max().unwrap_or(0),
            means: Metric::MAIN.map(|metric| (metric, variant.mean(metric))).into(),
        }
    }

    pub fn mean(&self, metric: Metric) -> Option<f64> {
        self.means.get(&metric).copied().flatten()
    }
}

fn completion(variant: &VariantResult) -> f64 {
    variant.outcomes.get(Outcome::Completed) as f64 / variant.conversations.max(1) as f64
}

impl Range {
    /// The figures that are expected of `chances`, and their range. Those are runs of the same
    /// conversations, each with its probability, and the probabilities add up to 1.
    pub fn of(
        best: &VariantResult,
        chances: &[(&VariantResult, f64)],
        worst: &VariantResult,
    ) -> (PerConversation, Self) {
        let figures: Vec<_> = chances.iter().map(|(run, chance)| (&run.per_conversation, *chance)).collect();
        let stopped: f64 = chances.iter().map(|(run, chance)| (1.0 - completion(run)) * chance).sum();
        let expected_completion = (1.0 - stopped).max(0.0);
        let expected_wasted_tokens = chances.iter().map(|(run, chance)| run.wasted_tokens() * chance).sum();
        let (best, worst) = (Case::of(best), Case::of(worst));
        (
            PerConversation::expected(&figures),
            Self { best, worst, expected_completion, expected_wasted_tokens },
        )
    }
}

impl VariantResult {
    /// The share that completes, or is expected to.
    pub fn completion(&self) -> f64 {
        self.range.as_ref().map_or_else(|| completion(self), |range| range.expected_completion)
    }

    /// The input and output tokens that are wasted, or are expected to be.
    pub fn wasted_tokens(&self) -> f64 {
        let counted = self.wasted.input_tokens as f64 + self.wasted.output_tokens as f64;
        self.range.as_ref().map_or(counted, |range| range.expected_wasted_tokens)
    }
}
