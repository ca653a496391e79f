use serde_json::{Value, json};

use crate::support::{Folder, mean};
use crate::traces::{answer, asked, finds, round, rounds, trace};

/// Outcome, requests sent and tools executed.
type Cell = (&'static str, u32, u32);
const DONE: &str = "completed";
const OUT: &str = "budget_exhausted";

fn run(trace: &Value, rule: &str, limit: u32) -> Value {
    let (rule, limit) = (format!("agent.budget_rule={rule}"), format!("agent.max_tool_calls={limit}"));
    let result = Folder::new()
        .write("t.json", trace.to_string())
        .json(&["run", "t.json", "--set", &rule, "--set", &limit]);
    result["variants"][0].clone()
}

fn assert_cell(trace: &Value, rule: &str, limit: u32, (outcome, requests, calls): Cell) -> Value {
    let variant = run(trace, rule, limit);
    let found = (
        variant["records"][0]["outcome"].as_str().unwrap(),
        mean(&variant, "round_trips"),
        mean(&variant, "tool_calls"),
    );
    assert_eq!(found, (outcome, requests.into(), calls.into()), "{rule} at {limit}");
    variant
}

#[test]
fn both_rules_follow_uc_ai_in_every_case() {
    let table: [(&[usize], &[u32], Cell, Cell); 12] = [
        (&[], &[0], (OUT, 0, 0), (DONE, 1, 0)),
        (&[1], &[1], (OUT, 1, 1), (DONE, 2, 1)),
        (&[1], &[2], (DONE, 2, 1), (DONE, 2, 1)),
        (&[2, 24], &[2], (OUT, 1, 2), (OUT, 2, 2)),
        (&[2, 24], &[3, 26], (OUT, 2, 26), (DONE, 3, 26)),
        (&[2, 24], &[27], (DONE, 3, 26), (DONE, 3, 26)),
        (&[1, 1, 3], &[2], (OUT, 2, 2), (OUT, 3, 2)),
        (&[1, 1, 3], &[3, 5], (OUT, 3, 5), (DONE, 4, 5)),
        (&[1; 8], &[7], (OUT, 7, 7), (OUT, 8, 7)),
        (&[1; 8], &[8], (OUT, 8, 8), (DONE, 9, 8)),
        (&[1; 9], &[8], (OUT, 8, 8), (OUT, 9, 8)),
        (&[1; 26], &[10], (OUT, 10, 10), (OUT, 11, 10)),
    ];
    for (widths, limits, raise, cut_off) in table {
        let total: usize = widths.iter().sum();
        let needed = |variant: Value| variant["records"][0]["budget"]["needed"].clone();
        for &limit in limits {
            assert_eq!(needed(assert_cell(&rounds(widths), "raise", limit, raise)), total + 1);
            let smallest = widths.last().map_or(0, |last| total - last + 1);
            assert_eq!(needed(assert_cell(&rounds(widths), "cut-off", limit, cut_off)), smallest);
        }
    }
}

#[test]
fn a_limit_of_three_turns_allows_exactly_three_model_calls() {
    assert_cell(&rounds(&[1; 9]), "turns", 3, (OUT, 3, 3));
    assert_cell(&rounds(&[1, 1]), "turns", 3, (DONE, 3, 2));
}

#[test]
fn each_user_turn_has_a_budget_of_its_own() {
    let two_turns = trace(&["find"], vec![finds(2), answer(), asked(finds(2)), answer()]);
    assert_cell(&two_turns, "raise", 3, (DONE, 4, 4));
    assert_cell(&two_turns, "raise", 2, (OUT, 1, 2));
}

#[test]
fn a_user_message_after_results_opens_a_turn_only_if_they_carried_the_answer() {
    let after = |tool| {
        let first = round(&[(tool, json!({}), json!("ok"))]);
        trace(&["find", "final_result"], vec![first, asked(finds(1)), answer()])
    };
    assert_cell(&after("find"), "raise", 2, (OUT, 2, 2));
    assert_cell(&after("final_result"), "raise", 2, (DONE, 3, 2));
}

#[test]
fn a_call_that_carries_the_answer_completes_the_conversation() {
    let ending_with = |tool: &str, choice: Value| {
        let last = json!({"reply": {"calls": [{"id": "last", "name": tool, "arguments": {}}]},
                          "settings": {"tool_choice": choice}});
        trace(&["find", tool], vec![finds(1), last])
    };
    assert_cell(&ending_with("final_result", json!("required")), "turns", 2, (DONE, 2, 2));
    assert_cell(&ending_with("Verdict", json!({"tool": "Verdict"})), "turns", 2, (DONE, 2, 2));
    let unnamed = ending_with("Verdict", json!("required"));
    assert_cell(&unnamed, "turns", 2, ("recording_ended", 2, 2));
    let named = Folder::new().write("t.json", unnamed.to_string()).json(&[
        "run",
        "t.json",
        "--set",
        "agent.answer_tools=verdict",
    ]);
    assert_eq!(named["variants"][0]["records"][0]["outcome"], DONE);

    let acknowledged = trace(&["final_answer"], vec![round(&[("final_answer", json!({}), json!("ok"))])]);
    assert_cell(&acknowledged, "turns", 1, (DONE, 1, 1));
}

#[test]
fn a_cut_off_reports_the_tokens_it_wasted_and_the_calls_that_ran() {
    let mut recorded = rounds(&[2, 3]);
    for (trip, input) in [100, 250, 500].into_iter().enumerate() {
        recorded["trips"][trip]["usage"] = json!({"input": input, "output": 10});
    }
    let wasted = &run(&recorded, "cut-off", 2)["wasted"];
    // 350 tokens at $3 a million and 20 at $15.
    assert_eq!(
        *wasted,
        json!({"tool_calls": 2, "input_tokens": 350, "output_tokens": 20, "cost_usd": 0.00135})
    );
}
