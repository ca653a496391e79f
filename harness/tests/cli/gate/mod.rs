//! Limits, baselines, `compare`, `report` over time, and `init`.

mod baseline;
mod causes;
mod faults;
mod fields;
mod init;
mod limits;
mod many;
mod outputs;
mod own_agent;
mod steady;
mod tasks;
mod told;

use std::env;

use serde_json::{Value, json};

use crate::shop_agent::post;
use crate::support::{Folder, Ran};
use crate::traces::{answer, cassette, interaction, round, trace};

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

/// A request with its path and any header line, and the reply to it.
#[derive(Clone)]
struct Call {
    path: &'static str,
    header: String,
    body: Value,
    reply: Value,
}

fn record(folder: &Folder, calls: &[Call]) {
    let recorded = calls.iter().map(|Call { path, header, body, reply }| {
        let mut recorded = interaction(&format!("https://provider.test{path}"), body.clone(), reply.clone());
        recorded["request"]["headers"] = header.split_once(": ").into_iter().collect();
        recorded
    });
    folder.write("calls.json", cassette(&Vec::from_iter(recorded)));
}

/// Gates a command that sends these requests, against the recording in `calls.json`. It fills in `{now}`.
fn gate_sending(folder: &Folder, calls: &[Call], flags: &[&str]) -> Ran {
    let sent = Value::from_iter(calls.iter().map(|it| json!([it.path, it.header, it.body])));
    let agent = env::current_exe().unwrap();
    let command = ["--", agent.to_str().unwrap(), "--exact", "gate::sender", "--ignored"];
    gate(folder.write("to-send", sent.to_string()), &[&["calls.json"], flags, &command].concat())
}

#[test]
#[ignore = "it is the command of other tests"]
fn sender() {
    let Ok(calls) = std::fs::read("to-send") else { return };
    for (path, header, body) in serde_json::from_slice::<Vec<(String, String, Value)>>(&calls).unwrap() {
        let header = if header.is_empty() { header } else { header + "\r\n" };
        let body = body.to_string().replace("{now}", &format!("{:.6}", jiff::Timestamp::now()));
        post(&(env::var("TOOLFARE_URL").unwrap() + &path), &header, body.as_bytes());
    }
}

/// The exit code and the finding. A failure must fit 24 lines, not counting those of the command.
#[track_caller]
fn verdict(folder: &Folder, ran: &Ran) -> (i32, String) {
    let own = ran
        .stdout
        .rsplit_once("filtered out;")
        .map_or(&*ran.stdout, |(_, rest)| rest.split_once("\n\n").unwrap().1);
    assert!(ran.code != 1 || own.lines().chain(ran.stderr.lines()).count() <= 24, "{own}{}", ran.stderr);
    (
        ran.code,
        if ran.code == 2 {
            ran.stderr.clone()
        } else {
            comparison(folder)["finding"].as_str().unwrap().into()
        },
    )
}

#[track_caller]
fn assert_verdict(folder: &Folder, ran: &Ran, code: i32, part: &str) {
    let (exit, finding) = verdict(folder, ran);
    assert!(exit == code && finding.contains(part), "{exit}, and not {code} with {part:?}: {finding}");
}

/// The causes of the difference in one figure, with their amounts.
fn causes(folder: &Folder, figure: &str) -> Vec<(String, f64)> {
    let comparison = comparison(folder);
    let explanations = comparison["variants"][0]["explanations"].as_array().unwrap();
    let causes = explanations
        .iter()
        .filter(|it| it["figure"] == figure)
        .flat_map(|it| it["causes"].as_array().unwrap());
    causes.map(|it| (it["text"].as_str().unwrap().to_owned(), it["amount"].as_f64().unwrap())).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text}");
}

/// A setting that adds so many tokens to the description of `find`.
fn longer(tokens: usize) -> String {
    format!("tools.find.description=Looks a thing{} up.", " the".repeat(tokens))
}
