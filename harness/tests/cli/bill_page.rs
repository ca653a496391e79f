//! How `inspect` presents a bill: one screen, and a page that quotes nobody.

use serde_json::{Value, json};

use crate::bill_merge::{DAY_MS, NEW_YEAR_MS, conversation};
use crate::screen::assert_one_screen;
use crate::support::{Folder, words};
use crate::traces::{answer, round, trace};

fn printed(folder: &Folder, line: &str) -> String {
    let ran = folder.run(&words(line));
    assert_eq!(ran.code, 0, "{line}: {}", ran.stderr);
    assert_one_screen(line, &ran);
    words(&ran.stdout).join(" ")
}

fn assert_says(text: &str, all: &[&str]) {
    all.iter().for_each(|said| assert!(text.contains(said), "no {said:?} in {text}"));
}

#[test]
fn the_bill_comes_first_and_nothing_is_written_unasked() {
    let folder = Folder::new();
    // At $3 and $15 a million, each of the two trips costs $0.315, and then $0.105.
    folder.write("logs/a.json", conversation("shop", NEW_YEAR_MS, &[100_000; 2]).to_string());
    folder.write("logs/b.json", conversation("desk", NEW_YEAR_MS + 9 * DAY_MS, &[30_000; 2]).to_string());
    let text = printed(&folder, "inspect logs");
    let total =
        "logs: $0.8400 from 2026-01-01 to 2026-01-10, as recorded, at list prices, which a subscriber";
    assert!(text.starts_with(total), "{text}");
    let lines = ["project shop: $0.6300, 75%; desk: $0.2100, 25%", "day 2026-01-01: $0.6300, 75%"];
    assert_says(&text, &lines);
    assert_says(&text, &["model claude-sonnet-4-6: $0.8400, 100%", "conversation a: $0.6300, 2 calls"]);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);

    let ran = folder.run(&words("inspect logs --no-advice --out bill"));
    assert!(ran.stderr.ends_with("toolfare inspect logs --out bill\n"), "{}", ran.stderr);
    let page = folder.read("bill/report.html");
    assert_says(&page, &["A month <strong>$2.52</strong>", "Spend by day", "By project"]);
    printed(&folder, "report bill --out again");
    assert_eq!(folder.read("again/report.html"), page);
    assert_eq!(folder.read("again/result.json"), folder.read("bill/result.json"));
}

#[test]
fn an_input_with_no_call_says_so() {
    let folder = Folder::new();
    folder.write("logs/a.json", conversation("shop", NEW_YEAR_MS, &[1000; 2]).to_string());
    let ran = folder.run(&words("inspect logs --since 2026-02-01"));
    assert_eq!(ran.stdout, "logs: found no model calls.\n");
    assert_says(&ran.stderr, &["no call falls between --since and --until"]);
}

#[test]
fn a_call_without_a_price_hides_the_cost_of_no_other() {
    let folder = Folder::new();
    let mut unpriced = conversation("shop", NEW_YEAR_MS, &[10]);
    unpriced["trips"][0]["model"] = json!("house-model");
    unpriced["trips"][0]["usage"]["output"] = json!(5);
    folder.write("in/a.json", conversation("shop", NEW_YEAR_MS, &[100_000]).to_string());
    folder.write("in/b.json", unpriced.to_string());
    for command in ["inspect in", "run in"] {
        assert_says(&printed(&folder, command), &["at least $0.3150", "1 call of 15 tokens", "house-model"]);
    }
    let advice = folder.json(&words("inspect in"))["advice"][0].take();
    assert!(advice["sampled"] == 1 && advice["levers"][0]["saved_usd_per_thousand"].is_number(), "{advice}");
    let run = folder.json(&words("run in"))["variants"][0].take();
    assert_eq!(run["per_conversation"]["cost_usd"]["mean"], Value::Null);
    assert_eq!(run["priced"], json!({"usd": 0.315, "unpriced_calls": 1, "unpriced_tokens": 15}));
    assert_eq!(folder.run(&words("run in --limit cost_usd=100")).code, 1);
    let said = |line| words(&folder.run(&words(line)).stdout).join(" ");
    assert_says(&said("load in --rate 1/s --conversations 8"), &["at least $", "house-model"]);
    // Each of 3,000 conversations a month costs half of $0.315 on average.
    assert_says(&said("plan in --users 100 --per-user 1/day --sample 100"), &["at least $472.50"]);
}

#[test]
fn the_files_quote_no_conversation_unless_its_messages_are_asked_for() {
    let calls = round(&[("find", json!({"id": "SAID-argument"}), json!("SAID-result"))]);
    let refused = json!({"reply": {"error": {"status": 400, "message": "SAID-error"}}});
    let mut trace = trace(&["find"], vec![calls, refused, answer()]);
    trace["notes"] = json!(["SAID-note"]);
    trace["trips"][0]["tools"][0]["description"] = json!("SAID-description");
    trace["trips"][0]["tools"][0]["parameters"] = json!({"properties": {"SAID-parameter": {}}});
    for (trip, system) in [(0, "SAID-before"), (2, "SAID-after")] {
        trace["trips"][trip]["system"] = json!([system]);
        trace["trips"][trip]["usage"] = json!({"input": 2000, "output": 10});
    }
    let folder = Folder::new();
    folder.write("t.json", trace.to_string());
    let whole = folder.run(&words("inspect t.json --json --out out")).stdout;
    assert_says(&whole, &["SAID-error", "SAID-note", "SAID-description", "SAID-parameter", "SAID-after"]);
    folder.write("saved.json", whole);
    printed(&folder, "report saved.json --out redrawn");
    folder.run(&words("inspect t.json --log --out asked"));
    printed(&folder, "merge asked --out merged");
    for file in ["report.html", "result.json"] {
        assert_says(&folder.read(&format!("asked/{file}")), &["SAID-result", "SAID-note"]);
        for out in ["out", "redrawn", "merged"] {
            let text = folder.read(&format!("{out}/{file}"));
            assert!(!text.contains("SAID") && !text.contains("my order"), "{out}: {text}");
        }
    }
}

#[test]
#[ignore = "needs TOOLFARE_LOGS"]
fn a_folder_of_real_logs_fits_one_screen() {
    let logs = std::env::var("TOOLFARE_LOGS").expect("TOOLFARE_LOGS is not set");
    let logs = std::fs::canonicalize(logs).unwrap().join("claude-code");
    let ran = Folder::new().run(&["inspect", logs.to_str().unwrap()]);
    assert_says(&ran.stdout, &["results of Read: $", "cache misses", "compact the history at"]);
    assert_says(&ran.stdout, &["safe saving~   none", "set CLAUDE_CODE_AUTO_COMPACT_WINDOW="]);
    assert_one_screen("inspect", &ran);
}
