use serde_json::json;

use super::{CLASSIC, Run};
use crate::traces::{answer, finds, round, rounds, trace};

#[test]
fn code_modes_share_of_the_input_falls_as_items_grow() {
    let shares = [1, 2, 12, 24, 98, 200].map(|items| {
        let [classic, code] = [false, true].map(|on| {
            let settings = format!("agent.max_tool_calls=none agent.fan_out={items} agent.code_mode={on}");
            Run::bundled(CLASSIC, &settings).mean("input_tokens")
        });
        code / classic
    });
    assert!(shares.is_sorted_by(|a, b| a > b) && shares[0] > 1.0 && shares[3] < 0.7, "{shares:?}");
}

#[test]
fn the_recorded_number_of_items_changes_nothing() {
    assert_eq!(Run::bundled(CLASSIC, "agent.fan_out=24").variant, Run::bundled(CLASSIC, "").variant);
}

#[test]
fn the_calls_their_list_and_the_answer_grow_together() {
    let twice = "agent.max_tool_calls=none agent.fan_out=48";
    let (recorded, doubled) = (Run::bundled(CLASSIC, ""), Run::bundled(CLASSIC, twice));
    assert_eq!(doubled.mean("tool_calls"), 50.0);
    // Twice the 3,686 bytes between the brackets, a comma and the brackets.
    assert_eq!(doubled.trips()[0]["calls"][0]["result_bytes"], 2 * 3_686 + 3);
    let readings = |run: &Run| run.source(2, "tool_result", "CC_GET_READINGS");
    assert!(readings(&doubled).abs_diff(2 * readings(&recorded)) < 5);
    assert!(doubled.tokens("output")[2] > recorded.tokens("output")[2] * 3 / 2);
    let fixed = Run::bundled(CLASSIC, &format!("{twice} agent.fan_out_scales_answer=false"));
    assert_eq!(fixed.tokens("output")[2], recorded.tokens("output")[2]);
}

#[test]
fn a_list_keeps_its_format_and_its_other_entries() {
    let listed = |list: &str| {
        let trips = vec![round(&[("list", json!({}), json!(list))]), finds(2), answer()];
        Run::of(&trace(&["list", "find"], trips), "agent.fan_out=3").trips()[0]["calls"][0]["result_bytes"]
            .clone()
    };
    let resampled = r#"{"page": 1, "rows": [{"id": 0},  {"id": 1},  {"id": 0},  {"id": 70}]}"#;
    assert_eq!(listed(r#"{"page": 1, "rows": [{"id": 0},  {"id": 70},  {"id": 1}]}"#), resampled.len());
    assert_eq!(listed("[8, 9]"), "[8, 9]".len());
}

#[test]
fn calls_made_one_a_trip_stay_one_a_trip() {
    assert_eq!(Run::of(&rounds(&[1, 1, 1]), "agent.fan_out=5").rounds(), ["find"; 5].join(" | "));
    assert_eq!(Run::of(&rounds(&[1, 1, 1]), "agent.fan_out=2").rounds(), "find | find");
    assert!(Run::of(&rounds(&[1, 1, 1]), "agent.fan_out=1001").warnings.contains("more than 1,000 trips"));
}

#[test]
fn a_real_program_loops_over_the_longer_list_until_its_cap() {
    let at = |items| Run::bundled("cold-chain --variant code-mode-hidden", &format!("agent.fan_out={items}"));
    // The shipment with the first breach now occurs twice.
    let doubled = at(48);
    let program = doubled.programs()[0];
    assert!(
        program["inner_calls"] == 50
            && program["output"].as_str().unwrap().matches(r#""claimEur":720"#).count() == 2
    );
    let capped = at(99);
    assert_eq!(
        (&capped.record()["outcome"], &capped.record()["past_call_cap"]),
        (&json!("failed"), &json!(true))
    );
}

#[test]
fn more_items_overflow_the_budget_the_reply_and_the_context_window() {
    assert_eq!(Run::bundled(CLASSIC, "agent.fan_out=37").record()["outcome"], "completed");
    assert_eq!(Run::bundled(CLASSIC, "agent.fan_out=38").record()["outcome"], "budget_exhausted");
    let large =
        Run::bundled(CLASSIC, "agent.fan_out=200 agent.max_tool_calls=none provider.context_window=200000");
    assert!(
        large.record()["outcome"] == "failed" && large.warnings.contains("no longer fit in a reply of 8192")
    );
}

#[test]
fn a_prompt_that_grows_past_the_minimum_is_cached_unless_the_host_never_caches() {
    let last_read = |recorded_input: u64| {
        let mut trace = rounds(&[2, 1]);
        (trace["trips"][0]["protocol"], trace["trips"][0]["model"]) = (json!("openai-chat"), json!("gpt-4o"));
        for trip in 0..3 {
            trace["trips"][trip]["usage"] = json!({"input": recorded_input + 50 * trip as u64, "output": 30});
        }
        Run::of(&trace, "agent.fan_out=100").tokens("cache_read")[2]
    };
    assert!(last_read(100) >= 1024);
    assert_eq!(last_read(2000), 0);
}
