//! Whether one sample of a wall-clock figure lies above another by more than chance.
//!
//! Two one-sided permutation tests, in their normal approximation, assume no shape of distribution.
//! One scores each value by its rank (Mann and Whitney), and finds a shift of all values. The other
//! scores it as the statistic does, and finds a change that only the mean or the tail shows.

use toolfare_results::gate::{Sample, Statistic};

/// With fewer on a side, no order of the values is rare enough.
pub const FEWEST_SAMPLES: u64 = 5;
/// Each test is passed by chance 0.62% of the time, so either is passed at most 1.24% of the time.
const CRITICAL_Z: f64 = 2.5;

pub(super) fn size(sample: &Sample) -> u64 {
    sample.iter().fold(0, |sum, &(_, count)| sum.saturating_add(count))
}

/// A distinct value of both samples pooled.
struct Tie {
    value: f64,
    count: f64,
    of_new: f64,
    /// How many values are smaller.
    below: f64,
}

pub(super) fn is_higher(base: &Sample, new: &Sample, statistic: Statistic) -> bool {
    let pooled = pool(base, new);
    let all = size(base) as f64 + size(new) as f64;
    let by_rank = z_score(&pooled, 0.5, |tie| tie.below + tie.count / 2.0);
    let by_statistic = match statistic.percent() {
        None => z_score(&pooled, 0.0, |tie| tie.value),
        Some(percent) => {
            // The maximum is one value, so the top hundredth stands in for it.
            let cut = all * percent.min(99.0) / 100.0;
            z_score(&pooled, 0.5, |tie| ((tie.below + tie.count - cut) / tie.count).clamp(0.0, 1.0))
        }
    };
    by_rank >= CRITICAL_Z || by_statistic >= CRITICAL_Z
}

fn pool(base: &Sample, new: &Sample) -> Vec<Tie> {
    let tagged = |sample: &Sample, share: f64| {
        Vec::from_iter(sample.iter().map(|&(value, count)| (value, count as f64, count as f64 * share)))
    };
    let mut values = [tagged(base, 0.0), tagged(new, 1.0)].concat();
    values.retain(|&(_, count, _)| count > 0.0);
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let ties = values.chunk_by(|a, b| a.0 == b.0).scan(0.0, |seen, equal| {
        let (count, of_new) = equal.iter().fold((0.0, 0.0), |sums, it| (sums.0 + it.1, sums.1 + it.2));
        Some(Tie { value: equal[0].0, count, of_new, below: std::mem::replace(seen, *seen + count) })
    });
    ties.collect()
}

/// How far the new sample's total score exceeds that of a random draw from the pool, in standard
/// deviations. `continuity` is half the step of a whole-number score.
fn z_score(pooled: &[Tie], continuity: f64, score: impl Fn(&Tie) -> f64) -> f64 {
    let sum = |term: &dyn Fn(&Tie) -> f64| pooled.iter().map(term).sum::<f64>();
    let (all, new) = (sum(&|tie| tie.count), sum(&|tie| tie.of_new));
    let mean = sum(&|tie| tie.count * score(tie)) / all;
    let spread = sum(&|tie| tie.count * (score(tie) - mean).powi(2));
    let variance = new * (all - new) / (all * (all - 1.0)) * spread;
    if pooled.len() < 2 || variance <= 0.0 {
        return 0.0;
    }
    (sum(&|tie| tie.of_new * (score(tie) - mean)) - continuity) / variance.sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn once(values: &[f64]) -> Sample {
        values.iter().map(|&value| (value, 1)).collect()
    }

    #[test]
    fn five_values_all_above_five_others_give_the_textbook_z() {
        // U = 25, its mean is 12.5 and its variance 5 × 5 × 11 / 12.
        let pooled = pool(&once(&[1.0, 2.0, 3.0, 4.0, 5.0]), &once(&[6.0, 7.0, 8.0, 9.0, 10.0]));
        let z = z_score(&pooled, 0.5, |tie| tie.below + tie.count / 2.0);
        assert!((z - 12.0 / (275.0_f64 / 12.0).sqrt()).abs() < 1e-12, "{z}");
    }

    #[test]
    fn a_slower_tail_is_found_when_the_middle_is_faster() {
        let base = vec![(1.0, 900), (2.0, 100)];
        let new = vec![(0.9, 900), (5.0, 100)];
        assert!(is_higher(&base, &new, Statistic::P95));
        assert!(!is_higher(&base, &new, Statistic::P50));
        assert!(!is_higher(&base, &base, Statistic::P95));
    }
}
