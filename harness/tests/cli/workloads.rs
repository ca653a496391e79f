//! The bundled workloads against the figures that UC AI published.

use serde_json::{Value, json};
use toolfare_fixtures::Workload;

use crate::support::{Folder, mean, variant};

fn run(workload: &str) -> Value {
    Folder::new().json(&["run", workload])
}

fn bundled(workload: &str, file: &str) -> Value {
    serde_json::from_slice(Workload::named(workload).unwrap().file(file).unwrap()).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn trips(variant: &Value) -> &[Value] {
    items(&variant["records"][0]["trips"])
}

fn calls(variant: &Value) -> Vec<&Value> {
    trips(variant).iter().flat_map(|trip| items(&trip["calls"])).collect()
}

fn last_input(record: &Value) -> f64 {
    items(&record["trips"]).last().unwrap()["tokens"]["input"].as_f64().unwrap()
}

fn last_program_output(variant: &Value) -> Value {
    let output = calls(variant).iter().rev().find_map(|call| call["program"]["output"].as_str());
    serde_json::from_str(output.unwrap()).unwrap()
}

fn tools_offered(variant: &Value) -> usize {
    let sources = items(&trips(variant)[0]["sources"]);
    let definitions = sources.iter().filter(|source| source["kind"] == "tool_definition").count();
    definitions + usize::from(sources.iter().any(|source| source["kind"] == "memory"))
}

/// Each shipment's number and claim, from the list that a program returned.
fn claims(list: &Value, number: &str, amount: &str) -> Value {
    items(list).iter().map(|claim| (claim[number].as_str().unwrap(), claim[amount].clone())).collect()
}

#[track_caller]
fn assert_within(share: f64, ours: f64, published: f64) {
    assert!((ours / published - 1.0).abs() <= share, "{ours} is not within {share} of {published}");
}

#[test]
fn cold_chain_gives_the_published_rows() {
    let result = run("cold-chain");
    for (name, calls, trips, input_tokens, output_tokens, seconds) in [
        ("classic", 26.0, 3.0, 34_413.0, 3_723.0, 46.6),
        ("code-mode", 5.0, 5.0, 20_280.0, 3_380.0, 48.0),
        ("code-mode-hidden", 1.0, 2.0, 3_981.0, 991.0, 15.4),
        ("agent", 5.0, 4.0, 12_964.0, 2_524.0, 35.7),
    ] {
        let ours = variant(&result, name);
        assert_eq!(ours["outcomes"]["completed"], 1, "{name}");
        assert_eq!((mean(ours, "tool_calls"), mean(ours, "round_trips")), (calls, trips), "{name}");
        assert_within(0.1, mean(ours, "input_tokens"), input_tokens);
        assert_within(0.1, mean(ours, "output_tokens"), output_tokens);
        assert_within(0.1, mean(ours, "seconds"), seconds);
        assert_eq!(ours["per_conversation"]["input_tokens"]["basis"], "recounted");
    }
}

#[test]
fn classic_exhausts_the_default_budget_after_all_its_calls_have_run() {
    let result = run("cold-chain");
    let ours = variant(&result, "classic-default-limit");
    assert_eq!(ours["outcomes"]["budget_exhausted"], 1);
    assert_eq!((mean(ours, "tool_calls"), mean(ours, "round_trips")), (26.0, 2.0));
}

#[test]
fn the_programs_compute_the_three_claims() {
    let result = run("cold-chain");
    let expected = json!({ "SHP-2047": 720, "SHP-2052": 240, "SHP-2061": 960 });
    for name in ["code-mode", "code-mode-hidden"] {
        let output = last_program_output(variant(&result, name));
        assert_eq!(claims(&output["brokenShipments"], "shipmentNo", "claimEur"), expected);
        assert_eq!(output["totalClaimEur"], 1_920);
    }
    let agent = variant(&result, "agent");
    let output = last_program_output(agent);
    assert_eq!(claims(&output["claims"], "shipment_no", "amount_eur"), expected);
    assert_eq!(output["claimed_eur"], 1_920);
    let result_bytes: Value = calls(agent).iter().map(|call| call["result_bytes"].clone()).collect();
    assert_eq!(result_bytes, json!([239, 809, 79, 78, 79]), "the sizes in the published log");
}

#[test]
fn one_changed_reading_changes_the_answer() {
    let workload = Workload::named("cold-chain").unwrap();
    let folder = Folder::new();
    folder.write("toolfare.toml", workload.scenario());
    for file in ["code-mode.json", "code-mode-hidden.json", "agent.json"] {
        folder.write(file, workload.file(file).unwrap());
    }
    let mut classic = bundled("cold-chain", "classic.json");
    let logs = &mut classic["trips"][1]["results"];
    assert_eq!(items(logs).iter().map(|log| items(&log["content"]["readings"]).len()).sum::<usize>(), 1_176);
    // SHP-2044 is warm for exactly the 60 minutes allowed. Another 30 make two hours at 120 EUR.
    logs[3]["content"]["readings"][17]["temp_c"] = json!(8.1);
    folder.write("classic.json", classic.to_string());

    let output = last_program_output(variant(&folder.json(&["run"]), "code-mode-hidden"));
    assert_eq!(claims(&output["brokenShipments"], "shipmentNo", "claimEur")["SHP-2044"], 240);
    assert_eq!(output["totalClaimEur"], 2_160);
}

#[test]
fn memory_takes_half_of_the_payables_budget_and_leaves_no_headroom() {
    let result = run("payables-desk");
    let (with, without) = (variant(&result, "memory"), variant(&result, "no-memory"));
    let budget = &with["records"][0]["budget"];
    assert_eq!(["memory_calls", "used", "limit", "needed"].map(|key| &budget[key]), [4, 8, 8, 8]);
    assert!(calls(with).iter().all(|call| call["status"] == "ok"));
    assert_within(0.15, last_input(&with["records"][0]), 2_781.0);

    assert_eq!((mean(with, "round_trips"), mean(without, "round_trips")), (9.0, 5.0));
    assert_eq!((&with["outcomes"]["completed"], &without["outcomes"]["completed"]), (&json!(1), &json!(1)));
    // Four more trips, each with twice the fixed prompt.
    assert!(mean(with, "input_tokens") > 3.0 * mean(without, "input_tokens"));
    assert!(mean(with, "seconds") > mean(without, "seconds"));
}

#[test]
fn a_rejected_memory_edit_costs_the_reply_to_the_supplier() {
    let result = run("payables-desk");
    let ours = variant(&result, "cut-off");
    assert_eq!(ours["outcomes"]["budget_exhausted"], 1);
    let unsuccessful = calls(ours).into_iter().filter(|call| call["status"] != "ok");
    let unsuccessful: Value = unsuccessful.map(|call| json!([call["tool"], call["status"]])).collect();
    assert_eq!(unsuccessful, json!([["MEMORY", "error"], ["AP_SEND_VENDOR_REPLY", "dropped"]]));
}

#[test]
fn an_empty_tag_set_offers_all_sixteen_tools() {
    let result = run("payables-desk");
    let offered = ["no-memory", "memory", "untagged"].map(|name| tools_offered(variant(&result, name)));
    assert_eq!(offered, [5, 6, 16]);
}

#[test]
fn triage_gives_the_published_last_trips() {
    let result = run("payables-triage");
    let ours = variant(&result, "triage");
    assert_eq!((&ours["outcomes"]["completed"], mean(ours, "tool_calls")), (&json!(5), 3.0));
    for (record, published) in items(&ours["records"]).iter().zip([875.0, 1_067.0, 841.0, 954.0, 870.0]) {
        assert_within(0.15, last_input(record), published);
    }
}

#[test]
fn two_of_three_credit_notes_are_refused() {
    let result = run("credit-note");
    let ours = variant(&result, "desk");
    assert_eq!(ours["outcomes"]["completed"], 3);
    assert_eq!(
        ours["refusals"],
        json!([{ "tool": "SC_RAISE_CREDIT_NOTE", "reason": "OUT_OF_WINDOW", "count": 2 }])
    );
}

#[test]
fn the_credit_note_results_cover_the_eight_rule_cases() {
    for (contract, invoice, amount, expected) in [
        ("contract_id = 88,", "INV-1001", 780.0, "created"),
        ("contract_id = 88,", "INV-1001", 780.01, "AMOUNT_TOO_HIGH"),
        ("contract_id = 88,", "INV-1002", 350.0, "OUT_OF_WINDOW"),
        ("contract_id = 88,", "INV-1003", 200.0, "ALREADY_CREDITED"),
        ("contract_id = 88,", "INV-2001", 250.0, "WRONG_CONTRACT"),
        ("contract_id = 99,", "INV-2001", 850.0, "NOT_ENTITLED"),
        ("contract_id = 99,", "INV-2001", 250.0, "created"),
        ("", "INV-1001", 780.0, "NO_CONTRACT"),
    ] {
        let arguments = json!({ "invoice_no": invoice, "amount": amount });
        let code = format!("result = await callTool('SC_RAISE_CREDIT_NOTE', {arguments})");
        let mut trace = bundled("credit-note", "in-full.json");
        trace["agent"]["code_mode"] = json!(true);
        trace["trips"][1] = json!({ "reply": { "calls": [{ "id": "p", "name": "uc_ai__run_code", "arguments": { "code": code } }] } });
        let scenario =
            format!("traces = ['case.json']\nagent.context = {{ {contract} engineer = 'ENG-07' }}");

        let result = Folder::new()
            .write("case.json", trace.to_string())
            .write("toolfare.toml", scenario)
            .json(&["run"]);
        let verdict = last_program_output(&result["variants"][0]);
        assert_eq!(verdict.get("reason").unwrap_or(&verdict["status"]), expected, "{invoice} for {amount}");
    }
}
