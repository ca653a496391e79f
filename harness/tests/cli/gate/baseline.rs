use std::path::Path;

use super::*;
use crate::support::words;

#[test]
fn a_baseline_is_stable_and_holds_no_content() {
    let folder = shop();
    let first = folder.read("base.json");
    accept(&folder, &[]);
    assert_eq!(folder.read("base.json"), first);
    assert!(
        !["Northern", "Where is", "Looks a thing"].iter().any(|content| first.contains(content)),
        "{first}"
    );
    assert_has(&finding(&folder, &[], 0), "the figures are the same");
}

#[test]
fn a_version_1_baseline_is_read_however_it_was_saved() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/samples/baseline-v1.json");
    let (folder, sample) = (shop(), std::fs::read_to_string(sample).unwrap());
    for saved in [sample.clone(), format!("\u{feff}{}", sample.replace('\n', "\r\n"))] {
        folder.write("base.json", saved);
        finding(&folder, &["--limit", "input_tokens=+0", "--limit", "cost_usd=+0"], 0);
        let rows = comparison(&folder)["variants"][0]["figures"].take();
        let before =
            Vec::from_iter(rows.as_array().unwrap().iter().take(6).map(|row| row["base"].as_f64().unwrap()));
        assert_eq!(before, [2.0, 3.0, 300.0, 30.0, 0.0006, 3.0]);
    }
    folder.write("traces/order.json", order(&[found(), json!([])]).to_string());
    assert_has(&finding(&folder, &[], 1), "changed shape");
}

#[test]
fn a_newer_or_damaged_baseline_is_refused() {
    let folder = shop();
    let whole = folder.read("base.json");
    let files = [
        (whole.replace("\"toolfare_baseline\": 1", "\"toolfare_baseline\": 2"), "version 2 baseline"),
        (format!("<<<<<<< HEAD\n{whole}"), "line 1"),
        (whole.replace("\"prompts\": [0]", "\"prompts\": [7]"), "prompt 7"),
    ];
    for (content, message) in files {
        let refusal = folder.write("base.json", content).refused(&["run", "--baseline", "base.json"]);
        assert_has(&refusal, "base.json: ");
        assert_has(&refusal, message);
    }
}

#[test]
fn updating_one_variant_keeps_the_others() {
    let (folder, longer) = (shop(), longer(50));
    folder.write(
        "toolfare.toml",
        format!("{SCENARIO}limits.input_tokens = '+0'\n[variants.a]\n[variants.b]\n"),
    );
    accept(&folder, &[]);
    accept(&folder, &["--variant", "a", "--set", &longer]);
    assert_has(&finding(&folder, &["--set", &longer], 1), "Failed in b");
}

#[test]
fn an_update_replaces_a_damaged_baseline_but_no_other_file() {
    let folder = shop();
    let (whole, trace) = (folder.read("base.json"), folder.read("traces/order.json"));
    accept(folder.write("base.json", format!("<<<<<<< HEAD\n{whole}")), &[]);
    assert_eq!(folder.read("base.json"), whole);
    for path in ["traces/order.json", "traces"] {
        assert_has(&folder.refused(&["run", "--baseline", path, "--update-baseline"]), "is not a baseline");
    }
    assert_eq!(folder.read("traces/order.json"), trace);
}

#[test]
fn a_sweep_is_no_side_of_a_comparison() {
    let folder = shop();
    folder.json(&["sweep", "--over", "agent.max_tool_calls=4,5"]);
    assert_has(&folder.refused(&["compare", "base.json", "toolfare-out"]), "this is a sweep");
}

#[test]
fn a_version_1_baseline_of_a_load_test_keeps_its_sample_and_its_losses() {
    let folder = shop();
    folder.write("base.json", include_str!("../samples/baseline-load-v1.json"));
    let load = |set: &str| {
        let load =
            words("load --rate 5/s --conversations 50 --seed 1 --baseline base.json --limit seconds=+0%");
        folder.run(&[&load[..], &["--set", "agent.retries=0", "--set", set]].concat())
    };
    assert_eq!(load("provider.latency=recorded").code, 0);
    assert_has(&load("agent.tool_latency=1s").stderr, "Seconds: 3.0 → 5.0");
    assert_has(&load("provider.faults.server_error=0.2").stderr, "up from 0 of 50");
}
