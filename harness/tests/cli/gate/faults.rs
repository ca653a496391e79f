//! What fails with no limit set.

use super::*;
use crate::support::words;

#[test]
fn a_broken_tool_fails_until_it_is_accepted() {
    let breakages = [
        (json!("Error: the database is down"), "find now returns an error"),
        (json!({"error": "down"}), "find now returns an error"),
        (json!({"status": "shipped"}), "results of find changed shape"),
        (json!({"status": "", "carrier": ""}), "a result of find shrank sharply"),
    ];
    for (result, fault) in breakages {
        let folder = shop();
        folder.write("traces/order.json", order(&[found(), result]).to_string());
        assert_has(&finding(&folder, &[], 1), &format!("Failed: {fault}"));
        accept(&folder, &[]);
        finding(&folder, &[], 0);
    }
}

#[test]
fn another_model_asks_for_a_new_recording() {
    let finding = finding(&shop(), &["--set", "provider.model=gpt-4o-mini"], 1);
    assert_has(&finding, "the model changed from gpt-4o to gpt-4o-mini");
    assert_has(&finding, "new recording");
}

#[test]
fn a_lowered_budget_is_named_and_is_no_saving() {
    let folder = shop();
    let tight = finding(&folder, &["--limit", "headroom=1", "--set", "agent.max_tool_calls=3"], 1);
    assert_has(&tight, "Failed: tool budget lowered from 5 to 3.");
    assert_has(
        &finding(&folder, &["--set", "agent.max_tool_calls=1"], 1),
        "Failed: tool budget lowered from 5 to 1",
    );
}

#[test]
fn nothing_may_go_missing_and_a_cheap_new_conversation_hides_nothing() {
    let (folder, longer) = (shop(), longer(10));
    folder.write("traces/cheap.json", order(&[]).to_string());
    finding(&folder, &[], 0);
    finding(&folder, &["--limit", "input_tokens=+5%", "--set", &longer], 1);
    assert_has(
        &finding(&folder, &["traces/cheap.json"], 1),
        "a conversation of the baseline is missing (order)",
    );

    folder.write("toolfare.toml", format!("{SCENARIO}[variants.a]\n[variants.b]\n"));
    accept(&folder, &[]);
    finding(&folder, &["--variant", "a"], 0);
    folder.write("toolfare.toml", format!("{SCENARIO}[variants.a]\n"));
    assert_has(&finding(&folder, &[], 1), "Failed in b: this variant of the baseline is missing");
}

#[test]
fn an_empty_run_never_passes() {
    let folder = shop();
    let mut result = folder.json(&["run"]);
    result["variants"] = json!([]);
    folder.write("empty.json", result.to_string());
    let ran = folder.run(&["compare", "empty.json", "empty.json"]);
    assert_eq!(ran.code, 1);
    assert_has(&ran.stdout, "the run is empty");
}

#[test]
fn an_unpriced_model_never_passes_a_cost_limit() {
    let (folder, model) = (shop(), ["--set", "provider.model=home-made-7b"]);
    accept(&folder, &model);
    finding(&folder, &model, 0);
    for limit in ["cost_usd=1000", "cost_usd=+1000%"] {
        let finding = finding(&folder, &[&model[..], &["--limit", limit]].concat(), 1);
        assert_has(&finding, "home-made-7b has no known price");
    }
}

#[test]
fn under_load_neither_failures_nor_a_cheap_new_conversation_pass_as_a_saving() {
    let folder = shop();
    let load = |flags: &str| {
        let line = format!(
            "load --rate 5/s --conversations 200 --baseline load.json --limit cost_usd=+0 \
             --set agent.retries=0 {flags}"
        );
        folder.run(&words(&line))
    };
    assert_eq!(load("--update-baseline").code, 0);
    let failing = load("--set provider.faults.server_error=0.1");
    assert_eq!(failing.code, 1);
    assert_has(&failing.stderr, "up from 0 of 200");
    assert_eq!(load("--set provider.faults.server_error=0.1 --limit completion_rate=50%").code, 0);

    folder.write("traces/cheap.json", order(&[]).to_string());
    assert_has(&load("").stderr, "Failed: a new conversation is mixed into the figures (cheap)");
}
