//! Exact (Clopper–Pearson) confidence bounds on a share.

/// What a two-sided 95% interval leaves out at each end.
const TAIL: f64 = 0.025;

/// The chance of at most `most` events in `trials`, each of probability `chance` (above 0, below 1).
fn at_most(most: u64, trials: u64, chance: f64) -> f64 {
    // In logarithms, since the first terms of a long series are too small for a float.
    let mut term = trials as f64 * (-chance).ln_1p();
    let odds = chance.ln() - (-chance).ln_1p();
    let mut sum = term.exp();
    for events in 1..=most.min(trials) {
        term += ((trials - events + 1) as f64 / events as f64).ln() + odds;
        sum += term.exp();
    }
    sum
}

/// Whether the interval of `hits` in `trials` lies wholly at or above `share`.
pub(super) fn shows(hits: u64, trials: u64, share: f64) -> bool {
    at_most(trials - hits, trials, 1.0 - share) <= TAIL
}

pub(super) fn lower_bound(hits: u64, trials: u64) -> f64 {
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..30 {
        let middle = (low + high) / 2.0;
        *if shows(hits, trials, middle) { &mut low } else { &mut high } = middle;
    }
    low
}

pub(super) fn upper_bound(hits: u64, trials: u64) -> f64 {
    1.0 - lower_bound(trials - hits, trials)
}

/// How many more trials, all of them hits, it takes to show `share` (below 1).
pub(super) fn more_hits_to_show(hits: u64, trials: u64, share: f64) -> u64 {
    first_where(1 << 48, |more| shows(hits + more, trials + more, share))
}

/// The first number below `end` for which `holds`, else `end`. Once it holds, it goes on holding.
pub(super) fn first_where(end: u64, holds: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (0, end);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { high = middle } else { low = middle + 1 }
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_match_the_published_tables() {
        let rows =
            [(0, 10, 0.0, 0.3085), (5, 10, 0.1871, 0.8129), (10, 10, 0.6915, 1.0), (81, 263, 0.2527, 0.3676)];
        for (hits, trials, low, high) in rows {
            assert!((lower_bound(hits, trials) - low).abs() < 1e-4, "{hits} of {trials}");
            assert!((upper_bound(hits, trials) - high).abs() < 1e-4, "{hits} of {trials}");
        }
    }

    #[test]
    fn a_long_series_agrees_with_the_normal_approximation() {
        let margin = 1.96 * (0.25_f64 / 100_000.0).sqrt();
        assert!((lower_bound(50_000, 100_000) - (0.5 - margin)).abs() < 1e-5);
    }

    #[test]
    fn with_no_miss_the_trials_needed_follow_from_a_logarithm() {
        // ln 0.025 / ln 0.95 = 71.9, and ln 0.025 / ln 0.99 = 367.04.
        assert_eq!(more_hits_to_show(1, 1, 0.95), 71);
        assert_eq!(more_hits_to_show(0, 0, 0.99), 368);
        assert_eq!(more_hits_to_show(72, 72, 0.95), 0);
    }
}
