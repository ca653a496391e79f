//! The advice of `inspect`.

use serde_json::{Value, json};

use crate::bill::log::Log;
use crate::bill_merge::{NEW_YEAR_MS, conversation};
use crate::support::{Folder, mean, recordings, words};
use crate::traces::{answer, asked, finds, round, rounds, trace};

fn advice(folder: &Folder, input: &str) -> Value {
    folder.json(&words(&format!("inspect {input}")))["advice"][0].clone()
}

fn lever<'a>(advice: &'a Value, name: &str) -> &'a Value {
    advice["levers"].as_array().unwrap().iter().find(|lever| lever["name"] == name).unwrap()
}

/// Runs each lever's flags as printed, and checks its saving and its rank.
fn check_levers(folder: &Folder, input: &str) -> Value {
    let advice = advice(folder, input);
    let run = |flags: &Value| {
        folder.json(&words(&format!("run {input} {}", flags.as_str().unwrap())))["variants"][0].clone()
    };
    let mut advised = Vec::new();
    let [levers, mixes] = ["levers", "combinations"].map(|list| advice[list].as_array().unwrap());
    let has_effect = |lever: &&Value| lever["verdict"] != "no_effect" && lever["verdict"] != "does_not_apply";
    for lever in levers.iter().filter(has_effect).chain(mixes) {
        let (before, after) = (run(&lever["baseline_set"]), run(&lever["set"]));
        let saved = |metric| (mean(&before, metric) - mean(&after, metric)) * 1e3;
        let (claimed, measured) = match lever["saved_usd_per_thousand"].as_f64() {
            Some(usd) => (usd, saved("cost_usd")),
            None => (
                lever["saved_tokens_per_thousand"].as_f64().unwrap(),
                saved("input_tokens") + saved("output_tokens"),
            ),
        };
        assert!((claimed - measured).abs() < 1e-5, "{input}: {lever} measures {measured}");
        advised.extend((lever["verdict"] == "advised" && levers.contains(lever)).then_some(claimed));
    }
    assert!(advised.is_sorted_by(|a, b| a >= b) && advised.iter().all(|&saved| saved > 0.0), "{input}");
    advice
}

#[test]
fn each_saving_is_what_its_flags_show() {
    let folder = Folder::new();
    let untagged = check_levers(&folder, "payables-desk --variant untagged");
    assert_eq!(lever(&untagged, "drop unused tools")["verdict"], "advised");
    let unpriced = check_levers(&folder, "cold-chain --variant classic --set provider.model=our-own-model");
    assert_eq!(lever(&unpriced, "TOON results")["verdict"], "advised");
    assert_eq!(lever(&unpriced, "TOON results")["saved_usd_per_thousand"], Value::Null);
    let exhausted = check_levers(&folder, "cold-chain --variant classic-default-limit");
    assert_eq!(lever(&exhausted, "TOON results")["baseline_set"], "--set agent.max_tool_calls=none");
}

#[test]
fn code_mode_is_advised_only_if_its_worst_case_wins() {
    let folder = Folder::new();
    let at = |items| advice(&folder, &format!("cold-chain --variant classic --set agent.fan_out={items}"));
    let [few, some, many] = [2, 14, 36].map(at);
    let verdicts = [&few, &some, &many].map(|advice| &lever(advice, "code mode")["verdict"]);
    assert_eq!(verdicts, ["costs_more", "uncertain", "advised"]);
    assert_eq!(some["model_config_json"], json!({"g_max_tool_calls": 40}));
    let keys = json!({"g_enable_tools": true, "g_enable_programmatic_tools": true, "g_max_tool_calls": 40});
    assert_eq!(many["model_config_json"], keys);
    folder.write("one.json", rounds(&[1]).to_string());
    assert!(folder.run(&words("inspect one.json --verbose")).stdout.contains("Code mode: costs $"));
    assert_eq!(advice(&folder, "one.json").get("model_config_json"), None);
}

#[test]
fn code_mode_is_advised_past_the_call_cap_and_names_the_tools_that_fold() {
    let advice = advice(&Folder::new(), "cold-chain --variant classic --set agent.fan_out=99");
    let code_mode = lever(&advice, "code mode");
    let risk = code_mode["risk"].as_str().unwrap();
    assert_eq!(code_mode["verdict"], "advised");
    assert!(risk.contains("100-call cap") && risk.contains("CC_GET_READINGS"), "{risk}");
}

#[test]
fn a_change_that_only_pads_the_prompt_up_to_the_caches_minimum_is_not_advised() {
    // Most of these trips are a little short of the 1,024 tokens from which OpenAI caches.
    let advice = advice(&Folder::new(), "payables-desk --variant no-memory");
    let code_mode = lever(&advice, "code mode");
    assert!(code_mode["saved_usd_per_thousand"].as_f64() > Some(0.0), "{code_mode}");
    assert!(code_mode["saved_tokens_per_thousand"].as_f64() < Some(0.0), "{code_mode}");
    assert_eq!(code_mode["verdict"], "uncertain");
    assert_eq!(advice["model_config_json"], json!({"g_max_tool_calls": 8}));
}

#[test]
fn a_cache_that_was_cold_in_the_recording_is_no_saving() {
    let mut missed = rounds(&[1, 1]);
    missed["trips"][0]["system"] = json!(["Follow the shop's policy to the letter. ".repeat(300)]);
    (missed["trips"][0]["protocol"], missed["trips"][0]["model"]) = (json!("openai-chat"), json!("gpt-4o"));
    for (trip, input) in [2800, 2830, 2860].into_iter().enumerate() {
        missed["trips"][trip]["usage"] = json!({"input": input, "output": 20});
    }
    let folder = Folder::new();
    let advice = check_levers(folder.write("missed.json", missed.to_string()), "missed.json");
    assert_eq!(lever(&advice, "cache marks")["baseline_set"], "--set provider.cache=modelled");
    // Warming it would save about a third. Re-encoding two tiny results saves a few tokens.
    let is_slight = |lever: &Value| {
        lever["saved_share"].as_f64() < Some(0.01)
            || lever["set"].as_str().unwrap().starts_with("--set provider.")
    };
    assert!(advice["levers"].as_array().unwrap().iter().all(is_slight), "{advice}");
}

#[test]
fn the_trip_and_block_that_break_a_prefix_are_named() {
    let dated = |times: [&str; 3]| {
        let mut trace = rounds(&[1, 1]);
        (0..3).for_each(|trip| trace["trips"][trip]["system"] = json!([format!("It is {}.", times[trip])]));
        trace.to_string()
    };
    let folder = Folder::new();
    folder.write("a.json", dated(["9:00", "9:00", "9:01"])).write("b.json", dated(["9:30"; 3]));
    assert_eq!(advice(&folder, "b.json")["prefix_breaks"], json!([]));
    let found = |conversation, trip, between, after| {
        json!({"conversation": conversation, "trip": trip, "between_conversations": between, "times": 1,
               "block": "the system prompt", "before": "It is 9:00.", "after": after})
    };
    let expected = json!([found("a", 3, false, "It is 9:01."), found("b", 1, true, "It is 9:30.")]);
    assert_eq!(advice(&folder, "a.json b.json")["prefix_breaks"], expected);
}

#[test]
fn the_setting_that_breaks_a_prefix_is_named() {
    let mut forced = rounds(&[1]);
    forced["trips"][0]["settings"] = json!({"tool_choice": "required"});
    forced["trips"][1]["settings"] = json!({"tool_choice": "none"});
    let found = &advice(Folder::new().write("t.json", forced.to_string()), "t.json")["prefix_breaks"][0];
    assert_eq!([&found["before"], &found["after"]], ["tool choice required", "tool choice none"]);
}

#[test]
fn a_large_recording_is_sampled_and_a_rare_tool_stays_in_use() {
    let (folder, tools) = (Folder::new(), ["find", "rare"]);
    for index in 0..600 {
        let call = if index == 322 { round(&[("rare", json!({}), json!("seen"))]) } else { finds(1) };
        folder.write(&format!("traces/{index:03}.json"), trace(&tools, vec![call, answer()]).to_string());
    }
    let advice = advice(&folder, "traces");
    assert!(advice["sampled"].as_u64() < Some(600) && advice["budget"]["traces"] == 600, "{advice}");
    assert_eq!(lever(&advice, "drop unused tools")["verdict"], "does_not_apply");
    assert!(lever(&advice, "drop unused tools")["reason"].is_string());
}

/// Each trip adds 5,000 tokens, after a pause of `seconds`.
fn long_session(seconds: i64) -> String {
    let mut log = Log::new("long");
    log.user("Go.").call("Read", json!({}), [0, 20_000, 50]);
    for trip in 0..50 {
        let (left, is_cached) = (20_000 + 5_000 * trip, seconds < 300);
        let bill = if is_cached { [left, 5_000, 50] } else { [0, left + 5_000, 50] };
        log.result(19_800).wait(seconds).user("On.").call("Read", json!({"n": trip}), bill);
    }
    log.text()
}

#[test]
fn an_hour_of_cache_pays_only_where_the_gaps_outlast_five_minutes() {
    let folder = Folder::new();
    let [brisk, slow] =
        [5, 900].map(|seconds| advice(folder.write("log.jsonl", long_session(seconds)), "log.jsonl"));
    let [brisk, slow] = [&brisk, &slow].map(|advice| lever(advice, "cache lifetime"));
    // All 270,000 tokens are written once, at $6 and not $3.75. With pauses, 7,125,000 more are read at $0.30.
    // The last 14 trips pay twice those rates, on 70,000 and 3,255,000 of them.
    let dearer_writes = 340_000.0 * 2.25 / 1e6;
    for (lever, usd) in [(brisk, -dearer_writes), (slow, 10_380_000.0 * 3.45 / 1e6 - dearer_writes)] {
        assert!((lever["saved_usd"].as_f64().unwrap() / usd - 1.0).abs() < 0.02, "{lever} against {usd}");
    }
    assert_eq!([&slow["kind"], &slow["remedy"]], ["same_input", "ENABLE_PROMPT_CACHING_1H=1"]);
}

#[test]
fn a_recordings_pauses_age_its_cache_as_a_logs_do() {
    let turn = |input: u64, gap_ms: u64| {
        let usage = json!({"input": input, "cache_write": input, "output": 10});
        asked(json!({"reply": {"text": format!("{input}")}, "usage": usage, "timing": {"gap_ms": gap_ms}}))
    };
    let mut paused = trace(&[], vec![turn(100_000, 0), turn(100_020, 600_000), turn(100_040, 600_000)]);
    paused["trips"][0]["system"] = json!([" the".repeat(99_990)]);
    paused["trips"][0]["cache_marks"] = json!([{"at": "automatic"}]);
    let folder = Folder::new();
    let advice = advice(folder.write("t.json", paused.to_string()), "t.json");
    // Three writes at $3.75 a million become one at $6 and two reads at $0.30.
    let saved = lever(&advice, "cache lifetime")["saved_usd"].as_f64().unwrap();
    assert!((saved - 0.1 * (3.0 * 3.75 - 6.0 - 2.0 * 0.3)).abs() < 0.001, "{saved}");
}

#[test]
fn each_agents_logs_are_advised_on_apart() {
    let log = |agent: &str, model: &str| {
        let mut log = conversation("shop", NEW_YEAR_MS, &[100_000; 2]);
        (log["agent"], log["trips"][0]["model"]) =
            (json!({"framework": agent, "from_log": true}), json!(model));
        log.to_string()
    };
    let folder = Folder::new();
    folder
        .write("a/a.json", log("claude-code", "claude-sonnet-4-6"))
        .write("b/b.json", log("codex", "gpt-5.4"));
    let saved = |input| lever(&advice(&folder, input), "cheaper model")["saved_usd"].as_f64().unwrap();
    assert!((saved("a b") / (saved("a") + saved("b")) - 1.0).abs() < 1e-6);
    let remedy = "ANTHROPIC_MODEL=claude-haiku-4-5; model = \"gpt-5.4-mini\" in config.toml";
    assert_eq!(lever(&advice(&folder, "a b"), "cheaper model")["remedy"], remedy);

    // A change that only one of them can make keeps its saving, also when their bills are merged.
    ["inspect a --out one", "inspect b --out two"].iter().for_each(|it| _ = folder.run(&words(it)));
    let merged = folder.json(&words("merge one two"));
    let [alone, both] = [advice(&folder, "b"), merged["advice"][0].clone()];
    assert_eq!(lever(&both, "cheaper tier")["saved_usd"], lever(&alone, "cheaper tier")["saved_usd"]);
    assert_eq!(lever(&both, "cheaper model")["verdict"], "advised");

    // Nor does a part with no price take the dollars away, in whichever order it comes.
    folder.write("c/c.json", log("pi", "unlisted")).run(&words("inspect c --out three"));
    for line in ["merge one two three", "merge three two one", "inspect a b c"] {
        let all = lever(&folder.json(&words(line))["advice"][0], "cheaper model")["saved_usd"].as_f64();
        assert!((all.unwrap() / saved("a b") - 1.0).abs() < 1e-6, "{line}");
    }

    // A share of the bill in another tier is no share of the recorded one.
    let in_flex = advice(&folder, "b --set provider.service_tier=flex");
    assert!(lever(&in_flex, "cheaper model")["saved_usd"].is_null());
}

#[test]
fn a_miss_that_a_log_shows_stays_under_a_smaller_model() {
    let mut log = Log::new("missed");
    log.user("Go.").call("Read", json!({}), [0, 20_000, 50]);
    log.result(19_800).call("Read", json!({"n": 1}), [0, 25_000, 50]);
    let folder = Folder::new();
    let line = "run log.jsonl --set provider.cache=modelled --set provider.model=claude-haiku-4-5";
    let run = folder.write("log.jsonl", log.text()).json(&words(line));
    assert_eq!(mean(&run["variants"][0], "cache_read_tokens"), 0.0);
}

#[test]
fn each_lever_has_its_best_setting_and_a_mix_is_measured_whole() {
    let folder = Folder::new();
    let advice = check_levers(folder.write("log.jsonl", long_session(900)), "log.jsonl");
    let share = |lever: &Value| lever["saved_share"].as_f64().unwrap();
    let compaction = lever(&advice, "compact the history");
    let tried = compaction["tried"].as_array().unwrap();
    assert!(tried.len() == 3 && tried.iter().all(|it| share(it) <= share(compaction)), "{compaction}");
    assert_eq!(
        compaction["remedy"],
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW=108000 (it compacts 33,000 below that)"
    );
    assert_eq!(lever(&advice, "cheaper model")["setting"], "claude-haiku-4-5");
    let mix = advice["combinations"].as_array().unwrap().last().unwrap();
    assert!(share(mix) > share(&advice["levers"][0]) && share(mix) < 1.0, "{mix}");
}

#[test]
#[ignore = "needs TOOLFARE_RECORDINGS"]
fn savings_on_real_cassettes_are_what_their_flags_show() {
    let (folder, files) =
        (Folder::new(), toolfare_fixtures::files_in(&recordings().join("vcr-python")).unwrap());
    assert!(!files.is_empty());
    for file in files.iter().step_by(4) {
        check_levers(folder.write("cassette.yaml", std::fs::read(file).unwrap()), "cassette.yaml");
    }
}
