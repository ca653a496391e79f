use serde_json::{Value, json};

use crate::support::{Folder, recordings, variant};
use crate::traces::{answer, finds, trace};

/// Two billed trips on claude-sonnet-4-6, which offers `find` and `unused`.
fn billed() -> Value {
    let mut trace = trace(&["find", "unused"], vec![finds(2), answer()]);
    trace["trips"][0]["usage"] = json!({"input": 1000, "output": 100});
    trace["trips"][1]["usage"] = json!({"input": 1200, "cache_read": 1000, "output": 20});
    trace
}

fn inspect(input: &Value, flags: &[&str]) -> Value {
    Folder::new().write("input.json", input.to_string()).json(&[&["inspect", "input.json"], flags].concat())
}

fn assert_costs(totals: &Value, usd: f64) {
    assert!((totals["cost_usd"].as_f64().unwrap() - usd).abs() < 1e-9, "{totals}");
}

#[test]
fn totals_are_the_recorded_usage_at_list_prices() {
    let totals = &inspect(&billed(), &[])["totals"];
    let counts = ["calls", "tool_calls", "input_total", "cache_read", "output_total"]
        .map(|key| totals[key].as_u64().unwrap());
    assert_eq!(counts, [2, 2, 2200, 1000, 120]);
    assert_costs(totals, (1200.0 * 3.0 + 1000.0 * 0.3 + 120.0 * 15.0) / 1e6);
}

#[test]
fn a_what_if_changes_the_contents_and_never_the_recorded_totals() {
    let (plain, changed) =
        (inspect(&billed(), &[]), inspect(&billed(), &["--set", "tools.unused.active=false"]));
    assert_eq!(changed["totals"], plain["totals"]);
    assert_eq!(changed["variants"][0]["tools"].as_array().unwrap().len(), 1);
}

#[test]
fn an_unknown_price_is_null_until_it_is_set() {
    let mut trace = billed();
    trace["trips"][1]["model"] = json!("house-model");
    let inspection = inspect(&trace, &[]);
    assert_eq!(
        (&inspection["totals"]["cost_usd"], &inspection["unpriced"]),
        (&Value::Null, &json!(["house-model"]))
    );
    let priced = inspect(&trace, &["--set", "provider.prices.house-model={input=1,output=2}"]);
    assert_costs(&priced["totals"], (1000.0 * 3.0 + 100.0 * 15.0 + 1200.0 + 20.0 * 2.0) / 1e6);
}

#[test]
fn tools_and_sources_account_for_the_whole_input() {
    let inspection = inspect(&billed(), &[]);
    let contents = &inspection["variants"][0];
    let uses = contents["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| json!([tool["name"], tool["trips_offered"], tool["times_called"]]));
    assert_eq!(Value::from_iter(uses), json!([["find", 2, 2], ["unused", 2, 0]]));
    let sources = contents["sources"].as_array().unwrap();
    assert_eq!(sources.iter().map(|source| source["tokens"].as_u64().unwrap()).sum::<u64>(), 2200);
    assert_eq!(contents["basis"], "recounted");
}

#[test]
fn a_workload_has_no_recorded_usage_but_shows_what_its_agent_offers() {
    let inspection = Folder::new().json(&["inspect", "payables-desk"]);
    assert_eq!(
        (&inspection["totals"]["input_total"], &inspection["totals"]["cost_usd"]),
        (&json!(0), &Value::Null)
    );
    assert_eq!(variant(&inspection, "untagged")["tools"].as_array().unwrap().len(), 16);
}

#[test]
fn a_runs_summed_usage_is_exact_and_priced_as_short_prompts() {
    let mut trace = trace(&["find"], vec![finds(1), finds(1), answer()]);
    // This model's rates rise for a prompt of over 200,000 tokens.
    trace["trips"][0]["model"] = json!("claude-sonnet-4-5");
    trace["run_totals"] = json!({"usage": {"input": 300_001, "output": 1000}});
    let inspection = inspect(&trace, &[]);
    assert_eq!(
        (&inspection["totals"]["input_total"], &inspection["totals"]["calls_with_usage"]),
        (&json!(300_001), &json!(0))
    );
    assert_eq!(inspection["conversations"][0]["calls"][0]["usage"], Value::Null);
    assert_costs(&inspection["totals"], (300_001.0 * 3.0 + 1000.0 * 15.0) / 1e6);
}

#[test]
fn other_traffic_is_listed_as_skipped() {
    let entry = json!({"request": {"method": "GET", "url": "https://example.com/v1/models?key=CANARY"}, "response": {"status": 200}});
    let inspection = inspect(&json!({"log": {"entries": [entry]}}), &[]);
    assert_eq!(inspection["totals"]["calls"], 0);
    assert_eq!(inspection["skipped"][0]["place"], "request 1 (GET example.com/v1/models)");
}

#[test]
fn the_log_has_each_message_once_and_stays_text_in_a_terminal() {
    let mut trace = billed();
    trace["trips"][1]["reply"]["text"] = json!("\u{1b}[2J\n::error::gone");
    let entries = inspect(&trace, &["--log"])["log"]["entries"].take();
    let kinds = Value::from_iter(entries.as_array().unwrap().iter().map(|entry| entry["kind"].clone()));
    assert_eq!(kinds, json!(["user", "tool_call", "tool_call", "tool_result", "tool_result", "assistant"]));

    let folder = Folder::new();
    let shown = folder.write("a.json", trace.to_string()).run(&["inspect", "a.json", "--log", "a"]).stdout;
    assert!(shown.contains("gone") && !shown.contains('\u{1b}') && !shown.contains("\n::error"), "{shown}");
    assert!(folder.refused(&["inspect", "a.json", "--log", "b"]).contains("there are: a"));
}

#[test]
#[ignore = "needs TOOLFARE_RECORDINGS"]
fn every_recording_gives_its_expected_totals_before_and_after_import() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(recordings().join("expected.json")).unwrap()).unwrap();
    let files = expected["files"].as_object().unwrap();
    assert!(!files.is_empty());
    for (file, expected) in files {
        let (folder, path) = (Folder::new(), recordings().join(file));
        let path = path.to_str().unwrap();
        let mut totals = folder.json(&["inspect", path])["totals"].take();
        assert_eq!(folder.run(&["import", path, "--out", "traces"]).code, 0, "{file}");
        let mut imported = folder.json(&["inspect", "traces"])["totals"].take();
        let costs = [&mut totals, &mut imported]
            .map(|totals| totals.as_object_mut().unwrap().remove("cost_usd").unwrap());
        assert_eq!((&totals, &imported), (&expected["totals"], &expected["totals"]), "{file}");
        let [read, reread] = costs.map(|cost| cost.as_f64().map(|usd| (usd * 1e10).round()));
        assert_eq!(read, reread, "{file}");
    }
}
