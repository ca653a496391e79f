use serde_json::json;

use crate::support::{Folder, mean, variant};
use crate::traces::rounds;

const SAMPLE: &str = include_str!("samples/scenario-v1.toml");

fn folder(scenario: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("toolfare.toml", scenario).write("orders.json", rounds(&[1, 2]).to_string());
    folder
}

#[test]
fn a_version_1_scenario_runs_its_variants_in_order() {
    let result = folder(SAMPLE).json(&["run"]);
    assert_eq!((&result["name"], &result["seed"]), (&json!("orders"), &json!(7)));
    assert_eq!(result["variants"][0]["name"], "roomy");
    assert_eq!(mean(variant(&result, "roomy"), "seconds"), 3.0 * 2.0);
    assert_eq!(mean(variant(&result, "cramped"), "seconds"), 2.0 * 3.0);
    assert_eq!(variant(&result, "cramped")["outcomes"]["budget_exhausted"], 1);
}

#[test]
fn a_word_from_a_list_may_be_typed_in_any_case() {
    let folder =
        folder("version = 1\ntraces = ['orders.json']\n[variants.a]\nagent.budget_rule = 'Cut_Off'\n");
    let rule =
        |arguments: &[&str]| folder.json(arguments)["variants"][0]["records"][0]["budget"]["rule"].clone();
    assert_eq!(rule(&["run"]), "cut-off");
    assert_eq!(rule(&["run", "--set", "agent.budget_rule=TURNS"]), "turns");
}

#[test]
fn a_scenario_saved_on_windows_reads_the_same() {
    let windows = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let clean = folder(SAMPLE).json(&["run"]);
    assert_eq!(folder(windows).json(&["run"]), clean);
    assert_eq!(folder(utf16).json(&["run"]), clean);
}

#[test]
fn flags_override_the_file() {
    let result = folder(SAMPLE).json(&[
        "run",
        "--variant",
        "cramped",
        "--set",
        "agent.max_tool_calls=none",
        "--seed",
        "9",
    ]);
    assert_eq!((result["variants"].as_array().unwrap().len(), &result["seed"]), (1, &json!(9)));
    assert_eq!(result["variants"][0]["outcomes"]["completed"], 1);
}

#[test]
fn the_seed_alone_decides_the_jitter() {
    let run = |seed| folder(SAMPLE).json(&["run", "--set", "provider.latency.jitter=0.3", "--seed", seed]);
    assert_eq!(run("1"), run("1"));
    assert_ne!(mean(&run("1")["variants"][0], "seconds"), mean(&run("2")["variants"][0], "seconds"));
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_place() {
    for (right, wrong, message) in [
        (
            "max_tool_calls = 10",
            "max_tool_call = 10",
            "toolfare.toml:10:1: unknown key `agent.max_tool_call`; did you mean `agent.max_tool_calls`?",
        ),
        ("seed = 7", "budget_rule = \"raise\"", "did you mean `agent.budget_rule`?"),
        (
            "latency.first_token",
            "latency.first_tokens",
            "did you mean `variants.cramped.provider.latency.first_token`?",
        ),
        ("active = true", "activ = true", "did you mean `tools.find.active`?"),
        ("agent.max_tool_calls = 1", "agent.max_tool_calls = -1", "toolfare.toml:32:24: -1 is not a limit"),
        ("\"cut-off\"", "\"stop\"", "toolfare.toml:11:15: unknown variant `stop`"),
        ("\"2s\"", "\"2\"", "is not a duration"),
        ("[agent]", "[agent", "toolfare.toml:9:"),
        ("orders.json", "gone.json", "gone.json"),
        ("version = 1", "version = 2", "a version 2 scenario"),
    ] {
        let said = folder(SAMPLE.replace(right, wrong)).refused(&["run"]);
        assert!(said.contains(message), "{wrong}: {said}");
    }
}

#[test]
fn a_mistake_in_a_flag_is_named() {
    for (flag, value, message) in [
        ("--set", "agnet.memory=false", "did you mean `agent.memory`?"),
        ("--set", "agent.memory=perhaps", "agent.memory"),
        ("--set", "agent.memory", "KEY=VALUE"),
        ("--variant", "tight", "it has: roomy, cramped"),
    ] {
        let said = folder(SAMPLE).refused(&["run", flag, value]);
        assert!(said.contains(message), "{value}: {said}");
    }
}

#[test]
fn a_broken_trace_is_named_with_its_place() {
    let folder = folder(SAMPLE);
    let said = folder
        .write("orders.json", "{\"toolfare_trace\": 1,\n\"trips\": [{\"replly\": {}}]}")
        .refused(&["run"]);
    assert!(said.contains("orders.json: line 2") && said.contains("replly"), "{said}");
}

#[test]
fn traces_given_together_pool_into_one_variant() {
    let folder = Folder::new();
    folder
        .write("a/t.json", rounds(&[1]).to_string())
        .write("a/notes.json", "{}")
        .write("b/t.json", rounds(&[3]).to_string());
    let result = folder.json(&["run", "a", "b/t.json"]);
    let pooled = &result["variants"][0];
    assert_eq!((&pooled["records"][0]["name"], &pooled["records"][1]["name"]), (&json!("t"), &json!("t-2")));
    assert_eq!(mean(pooled, "tool_calls"), 2.0);
    assert!(result["warnings"][0].as_str().unwrap().contains("notes.json"));
}

#[test]
fn files_read_at_once_are_reported_in_their_order() {
    let folder = Folder::new();
    // The first takes far longer to read than the others.
    for (number, trips) in [300, 1, 1, 1].into_iter().enumerate() {
        folder.write(&format!("in/{number}.json"), rounds(&vec![1; trips]).to_string());
    }
    let result = folder.json(&["run", "in", "--set", "agent.max_tool_calls=1"]);
    let names = result["variants"][0]["records"].as_array().unwrap().iter().map(|record| &record["name"]);
    assert_eq!(Vec::from_iter(names), ["0", "1", "2", "3"]);

    let cut = |trips| rounds(&vec![1; trips]).to_string().trim_end_matches('}').to_owned();
    let message =
        folder.write("a.json", cut(300)).write("b.json", cut(1)).refused(&["run", "a.json", "b.json"]);
    assert!(message.contains("a.json") && !message.contains("b.json"), "{message}");
}
