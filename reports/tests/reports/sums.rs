use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use toolfare_results::*;

use crate::sample::{conversation, order, result, trip, variant};

fn stored(variant: VariantResult) -> Value {
    serde_json::from_str::<Value>(&result([variant]).to_json()).unwrap()["variants"][0].take()
}

#[test]
fn a_variant_adds_up() {
    let mut cut = conversation("cut", Outcome::BudgetExhausted, vec![trip(500, &["a", "b", "c"])]);
    cut.trips[0].calls[2].status = CallStatus::Dropped;
    cut.trips[0].basis.input = Basis::Recounted;
    let json = stored(variant("v", [order(Outcome::Completed, &[1000, 3000]), cut]));

    assert_eq!(json["outcomes"], json!({"completed": 1, "budget_exhausted": 1, "failed": 0}));
    assert_eq!(
        json["wasted"],
        json!({"tool_calls": 2, "input_tokens": 500, "output_tokens": 10, "cost_usd": 0.005})
    );
    let figures = &json["per_conversation"];
    let means =
        Vec::from_iter(Metric::ALL.iter().filter_map(|metric| figures[metric.key()]["mean"].as_f64()));
    assert_eq!(means, [2.0, 1.5, 2250.0, 15.0, 0.0225, 3.0, 0.0, 0.0, 1760.0]);
    assert_eq!(
        figures["input_tokens"],
        json!({"mean": 2250.0, "p50": 500, "p95": 4000, "p99": 4000, "max": 4000, "basis": "recounted",
               "count": 2, "unit": "count", "sum": 4500, "exact": true, "histogram": "500:1 4000:1"})
    );
    assert_eq!(figures["output_tokens"]["basis"], "recorded");
}

#[test]
fn one_unpriced_trip_leaves_every_cost_unknown() {
    let mut failed = order(Outcome::Failed, &[1000, 3000]);
    failed.trips[1] = TripRecord { model: "homemade".into(), cost_usd: None, ..trip(3000, &[]) };
    let mut merged = variant("v", [order(Outcome::Completed, &[1000])]);
    merged.merge(&variant("v", [failed]));
    merged.count(&order(Outcome::Completed, &[1000]));

    assert!(crate::sample::answer(&result([merged.clone()])).contains("no price for homemade"));
    let json = stored(merged);
    for figure in ["mean", "p50", "p95", "p99", "max", "sum"] {
        assert_eq!(json["per_conversation"]["cost_usd"].get(figure), Some(&Value::Null), "{figure}");
    }
    assert_eq!(json["wasted"]["cost_usd"], Value::Null);
    assert_eq!(json["unpriced_models"], json!(["homemade"]));
}

fn any_conversation() -> impl Strategy<Value = ConversationRecord> {
    let outcomes = [Outcome::Completed, Outcome::BudgetExhausted, Outcome::Failed, Outcome::Diverged];
    (0..4usize, vec(100..90_000u64, 0..4), "[ab]", "[xy]").prop_map(move |(outcome, inputs, tool, reason)| {
        ConversationRecord {
            refusals: vec![Refusal { tool, reason, count: 1 }],
            ..order(outcomes[outcome], &inputs)
        }
    })
}

fn counted(records: &[ConversationRecord]) -> VariantResult {
    let mut variant = VariantResult::new("v");
    records.iter().for_each(|record| variant.count(record));
    variant
}

proptest! {
    #![proptest_config(crate::seeded(48))]

    #[test]
    fn shards_read_from_files_merge_to_the_same_bytes(shards in vec(vec(any_conversation(), 0..8), 1..5)) {
        let mut merged = VariantResult::new("v");
        for shard in shards.iter().rev() {
            merged.merge(&RunResult::from_json(&result([counted(shard)]).to_json()).unwrap().variants[0]);
        }
        prop_assert_eq!(result([merged]).to_json(), result([counted(&shards.concat())]).to_json());
    }
}
