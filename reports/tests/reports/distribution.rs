use proptest::collection::vec;
use proptest::prelude::*;
use toolfare_results::{Basis, Distribution, Unit};

fn of(values: impl IntoIterator<Item = u64>) -> Distribution {
    let mut distribution = Distribution::new(Unit::Count);
    values.into_iter().for_each(|value| distribution.record(value as f64, Basis::Recorded));
    distribution
}

#[test]
fn few_values_give_exact_percentiles() {
    assert_eq!(of([34_413]).percentile(50.0), Some(34_413.0));
    let hundred = of((1..=100).map(|rank| 1_000_000 + rank));
    for rank in [1.0, 7.0, 50.0, 95.0, 99.0, 100.0] {
        assert_eq!(hundred.percentile(rank), Some(1_000_000.0 + rank));
    }
    assert_eq!(hundred.mean(), Some(1_000_050.5));
}

#[test]
fn no_values_give_no_statistics() {
    let empty = of([]);
    assert_eq!([empty.mean(), empty.sum(), empty.max(), empty.percentile(50.0)], [None; 4]);
}

#[test]
fn many_values_keep_an_exact_sum_in_a_small_histogram() {
    let many = of(1..=200_000);
    assert_eq!((many.sum(), many.max()), (Some(20_000_100_000.0), Some(200_000.0)));
    assert!(many.histogram().len() < 10_000);
}

#[test]
fn the_basis_is_the_weakest() {
    let mut mixed = of([1]);
    mixed.record(1.0, Basis::Modelled);
    mixed.record(1.0, Basis::Recounted);
    assert_eq!(mixed.basis(), Basis::Modelled);
}

proptest! {
    #![proptest_config(crate::seeded(24))]

    /// The lengths fall on both sides of the switch from exact values to HDR.
    #[test]
    fn stored_shards_merge_to_the_whole_in_any_order(shards in vec(vec(0..5_000_000u64, 0..1300), 1..4)) {
        let whole = serde_json::to_string(&of(shards.concat())).unwrap();
        let mut merged = of([]);
        for shard in shards.into_iter().rev() {
            merged.merge(&serde_json::from_str(&serde_json::to_string(&of(shard)).unwrap()).unwrap());
        }
        prop_assert_eq!(serde_json::to_string(&merged).unwrap(), whole);
    }

    #[test]
    fn a_percentile_is_at_most_a_thousandth_high(mut values in vec(0..u64::from(u32::MAX), 1..3000), percent in 1..=100usize) {
        let found = of(values.clone()).percentile(percent as f64).unwrap();
        values.sort_unstable();
        let exact = values[(percent * values.len()).div_ceil(100) - 1] as f64;
        prop_assert!((exact..=exact * 1.001).contains(&found), "{found} for {exact}");
    }
}
