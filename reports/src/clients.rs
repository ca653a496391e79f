use crate::format::{self, list, number, seconds};
use crate::notes::{Notes, by_variant};
use crate::words::*;
use crate::*;
/// Nothing when every request was answered.
pub(crate) fn unanswered(result: &RunResult) -> Notes {
    by_variant(result, |variant| {
        let Some(Requests { answered, diverged, refused, first_refusal, strays }) = &variant.requests else {
            return Vec::new();
        };
        let astray = (*diverged > 0).then(|| format!("{} fit no trace", number(*diverged as f64)));
        let refused = refused.iter().map(|(status, &n)| format!("{} got HTTP {status}", number(n as f64)));
        let counts: Vec<String> = astray.into_iter().chain(refused).collect();
        if counts.is_empty() {
            return Vec::new();
        }
        let summary = format!("{}; {} answered", list(counts, 10), number(*answered as f64));
        let strays = strays
            .iter()
            .map(|stray| format!("{}. {}", crate::analysis::gate::describe_stray(stray), stray.difference));
        [summary].into_iter().chain(first_refusal.clone()).chain(strays).collect()
    })
}

pub(crate) fn wall_clock(result: &RunResult) -> Notes {
    by_variant(result, |variant| describe_wall_clock(variant).into_iter().collect())
}

fn describe_wall_clock(variant: &VariantResult) -> Option<String> {
    let WallClock { own_seconds: own, peak_memory_bytes: peak } = variant.wall_clock()?;
    let (provider, basis) =
        (variant.mean(Metric::Seconds)?, variant.per_conversation.get(Metric::Seconds).basis());
    Some(format!(
        "{} of its own between trips + {} at the provider ({basis}) = {} a conversation; peak memory {}",
        seconds(own),
        seconds(provider),
        seconds(own + provider),
        peak.map_or("unknown".into(), format::bytes),
    ))
}
