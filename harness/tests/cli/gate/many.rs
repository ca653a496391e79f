//! More conversations than a result keeps in detail.

use super::*;
use crate::support::{mean, words};

/// Conversation `n` is billed `100 + n` tokens on its first trip, and 100 on its second.
fn numbered(number: usize, result: Value) -> String {
    let mut order = order(&[result]);
    order["trips"][0]["usage"]["input"] = json!(100 + number);
    order.to_string()
}

fn shop_of(conversations: usize) -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.path().join("traces")).unwrap();
    for number in 1..=conversations {
        std::fs::write(folder.path().join(format!("traces/{number:04}.json")), numbered(number, found()))
            .unwrap();
    }
    folder.write("toolfare.toml", SCENARIO);
    folder
}

fn names(variant: &Value) -> Vec<&str> {
    variant["records"].as_array().unwrap().iter().map(|record| record["name"].as_str().unwrap()).collect()
}

#[test]
fn a_thousand_are_all_kept() {
    let variant = shop_of(1000).json(&["run"])["variants"][0].take();
    assert!(names(&variant).len() == 1000 && variant["left_out"].is_null());
}

#[test]
fn past_a_thousand_a_few_are_kept_and_all_are_counted() {
    let folder = shop_of(1001);
    let all = folder.json(&words("run --keep-all"))["variants"][0].take();
    let few = folder.json(&["run"])["variants"][0].take();
    let kept = names(&few);
    assert_eq!(names(&all).len(), 1001);
    assert!(kept.len() < 50 && kept.contains(&"1001"), "{kept:?}");
    assert_eq!(few["left_out"]["conversations"], 1001 - kept.len());
    assert_eq!(mean(&few, "input_tokens"), 200.0 + 501.0);
    assert_eq!(few["per_conversation"], all["per_conversation"]);
    assert_eq!(folder.run(&words("report toolfare-out --out again")).code, 0);

    let inspection = folder.json(&["inspect"]);
    let listed = inspection["conversations"].as_array().unwrap().len();
    assert_eq!(inspection["totals"]["input_total"], 701 * 1001);
    assert!(listed < 50 && inspection["conversations_left_out"] == 1001 - listed);
}

#[test]
fn long_conversations_go_in_batches_and_each_is_billed_as_it_is_alone() {
    let (folder, long) = (shop(), order(&vec![json!(1); 1249]).to_string());
    let run = || folder.json(&words("run --set agent.max_tool_calls=none"))["variants"][0].take();
    folder.write("traces/order.json", &long);
    let alone = run();
    // 20,000 trips make two batches.
    (1..16).for_each(|number| _ = folder.write(&format!("traces/{number}.json"), &long));
    let all = run();
    assert_eq!((names(&all).len(), mean(&all, "input_tokens")), (16, 125_000.0));
    for record in all["records"].as_array().unwrap() {
        assert!(["trips", "threads"].iter().all(|part| record[part] == alone["records"][0][part]));
    }
}

#[test]
fn the_gate_judges_a_conversation_that_the_result_leaves_out() {
    let folder = shop_of(1001);
    accept(&folder, &["--out", "before"]);
    let before: Value = serde_json::from_str(&folder.read("before/result.json")).unwrap();
    let kept = names(&before["variants"][0]);
    let number = (1..).find(|number| !kept.contains(&&*format!("{number:04}"))).unwrap();
    assert_has(&finding(&folder, &[], 0), "the same as in the baseline");

    folder.write(&format!("traces/{number:04}.json"), numbered(number, json!({"error": "No such order."})));
    assert_has(&finding(&folder, &["--out", "toolfare-out"], 1), &format!("{number:04}"));
    // Two stored results no longer hold it, and still do not pass.
    assert_eq!(folder.run(&words("compare before toolfare-out --out compared")).code, 1);
    assert_eq!(folder.run(&words("compare before before --out compared")).code, 0);
}

#[test]
fn a_rare_agent_whose_prompt_is_no_longer_shared_fails_in_any_batch() {
    let folder = shop_of(1001);
    let write = |opening: fn(usize) -> String| {
        for number in [100, 600] {
            let mut rare = order_with("audit", &[]);
            rare["trips"][0]["system"] = json!([opening(number) + &" the".repeat(20_000)]);
            rare["trips"][0].as_object_mut().unwrap().remove("usage");
            folder.write(&format!("traces/{number:04}.json"), rare.to_string());
        }
    };
    write(|_| "Customer 0.".into());
    accept(&folder, &[]);
    write(|number| format!("Customer {number}."));
    assert_has(&finding(&folder, &["--limit", "cost_usd=+2%"], 1), "cache prefix now breaks");
}

#[test]
fn results_that_keep_a_few_are_judged_only_as_far_as_their_sums_go() {
    let folder = shop_of(1001);
    let compare = |line: &str| {
        folder.json(&words(&format!("run --out after {line}")));
        folder.run(&words("compare before after --limit cost_usd=+50%"))
    };
    folder.json(&words("run --out before"));
    assert_has(&compare("--set provider.prices.gpt-4o.input=0.5").stderr, "cannot be judged");
    for (carrier, code) in [("far ".repeat(100), 0), (String::new(), 1)] {
        folder.write("traces/0001.json", numbered(1, json!({"status": "", "carrier": carrier})));
        assert_eq!(compare("").code, code);
        assert_eq!(comparison(&folder)["variants"][0]["explanations"], json!([]));
    }
}
