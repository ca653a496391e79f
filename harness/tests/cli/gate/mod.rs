//! Limits, baselines, `compare`, `report` over time, and `init`.

mod baseline;
mod causes;
mod faults;
mod init;
mod limits;
mod many;
mod outputs;
mod own_agent;
mod steady;

use serde_json::{Value, json};

use crate::support::{Folder, Ran};
use crate::traces::{answer, round, trace};

/// With these prices, a thousand tokens in cost a tenth of a cent, and cached ones a tenth of that.
const SCENARIO: &str = r#"name = "shop"
traces = ["traces"]
provider.prices.gpt-4o = { input = 1.0, cache_read = 0.1, output = 10.0 }
agent.max_tool_calls = 5
"#;

/// Calls `find` once for each result, then answers. It was billed 100 tokens in and 10 out for each trip.
fn order(results: &[Value]) -> Value {
    order_with("find", results)
}

fn order_with(tool: &str, results: &[Value]) -> Value {
    let rounds = results.iter().map(|result| round(&[(tool, json!({}), result.clone())]));
    let mut order = trace(&[tool], rounds.chain([answer()]).collect());
    (order["trips"][0]["protocol"], order["trips"][0]["model"]) = (json!("openai-chat"), json!("gpt-4o"));
    for trip in order["trips"].as_array_mut().unwrap() {
        trip["usage"] = json!({"input": 100, "output": 10});
        trip["timing"] = json!({"total_ms": 1000});
    }
    order
}

fn found() -> Value {
    json!({"status": "shipped", "carrier": "Northern Parcels, by way of the depot at the harbour"})
}

/// A scenario of one conversation of three trips, with its baseline in `base.json`.
fn shop() -> Folder {
    let folder = Folder::new();
    folder
        .write("toolfare.toml", SCENARIO)
        .write("traces/order.json", order(&[found(), found()]).to_string());
    accept(&folder, &[]);
    folder
}

fn accept(folder: &Folder, flags: &[&str]) {
    let ran = gate(folder, &[flags, &["--update-baseline"]].concat());
    assert_eq!(ran.code, 0, "{}", ran.stderr);
}

fn gate(folder: &Folder, flags: &[&str]) -> Ran {
    folder.run(&[&["run", "--baseline", "base.json"], flags].concat())
}

fn comparison(folder: &Folder) -> Value {
    serde_json::from_str(&folder.read("toolfare-out/comparison.json")).unwrap()
}

/// The finding of a gate that must exit with `code`.
#[track_caller]
fn finding(folder: &Folder, flags: &[&str], code: i32) -> String {
    let ran = gate(folder, flags);
    assert_eq!(ran.code, code, "{flags:?}: {}{}", ran.stdout, ran.stderr);
    comparison(folder)["finding"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text}");
}

/// A setting that adds so many tokens to the description of `find`.
fn longer(tokens: usize) -> String {
    format!("tools.find.description=Looks a thing{} up.", " the".repeat(tokens))
}
