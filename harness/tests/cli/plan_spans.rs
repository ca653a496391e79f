//! Production spans rarely hold content. A plan made from them must agree with one made from the full spans.

use serde_json::{Value, json};

use crate::plan::{assert_near, plan, rate};
use crate::support::{Folder, recordings};

/// Attributes that hold prompts, replies, or tools' definitions, arguments and results.
const CONTENT: [&str; 10] = [
    "gen_ai.input.messages",
    "gen_ai.output",
    "gen_ai.prompt",
    "gen_ai.completion",
    "gen_ai.tool.args",
    "gen_ai.tool.description",
    "llm.request.functions",
    "gcp.vertex.agent.llm_",
    "gcp.vertex.agent.tool_",
    "gen_ai.system_instructions",
];

fn strip(value: &mut Value) {
    let is_content = |key: &str| CONTENT.iter().any(|prefix| key.starts_with(prefix));
    match value {
        Value::Object(members) => {
            members.retain(|key, _| !is_content(key));
            members.values_mut().for_each(strip);
        }
        Value::Array(items) => {
            items.retain(|item| !item["key"].as_str().is_some_and(is_content));
            items.iter_mut().for_each(strip);
        }
        _ => {}
    }
}

fn lacks_content(variant: &Value) -> bool {
    variant["assumptions"].to_string().contains("without content")
}

/// Compares the two plans under each of `limits`, and gives the rates of the full spans.
fn assert_agree(name: &str, mut spans: Value, limits: &[&str]) -> Vec<f64> {
    let folder = Folder::new();
    folder.write("full.json", spans.to_string());
    strip(&mut spans);
    folder.write("stripped.json", spans.to_string());
    let compare = |limits: &&str| {
        let [full, stripped] =
            ["full", "stripped"].map(|file| plan(&folder, &format!("{file}.json {limits}")));
        assert!(!lacks_content(&full) && lacks_content(&stripped), "{name}");
        println!("{name} {limits}: {} and {}", rate(&full), rate(&stripped));
        assert_near(rate(&stripped), rate(&full), 0.05);
        assert_eq!(stripped["limited_by"], full["limited_by"], "{name}");
        rate(&full)
    };
    limits.iter().map(compare).collect()
}

/// Trip `trip` of a chat that goes on for as long as the user asks. Each takes 2 s, and may write 1,500 tokens.
fn span(conversation: u64, trip: u64) -> Value {
    let message = |role, turn| json!({"role": role, "parts": [{"type": "text", "content": format!("{role} {conversation}.{turn}")}]});
    let mut history: Vec<Value> =
        (0..=trip).flat_map(|turn| [message("user", turn), message("assistant", turn)]).collect();
    let reply = history.pop();
    let attributes = [
        ("gen_ai.operation.name", json!({"stringValue": "chat"})),
        ("gen_ai.provider.name", json!({"stringValue": "openai"})),
        ("gen_ai.request.model", json!({"stringValue": "gpt-5-mini"})),
        ("gen_ai.request.max_tokens", json!({"intValue": "1500"})),
        ("gen_ai.usage.input_tokens", json!({"intValue": 1000 * (trip + 1)})),
        ("gen_ai.usage.output_tokens", json!({"intValue": 50})),
        ("gen_ai.input.messages", json!({"stringValue": json!(history).to_string()})),
        ("gen_ai.output.messages", json!({"stringValue": json!([reply]).to_string()})),
    ];
    let nanos = |second: u64| {
        ((1_800_000_000 + 100 * conversation + 2 * trip + second) * 1_000_000_000_u64).to_string()
    };
    json!({
        "traceId": format!("{conversation:032x}"),
        "spanId": format!("{:016x}", 10 * conversation + trip),
        "name": "chat gpt-5-mini",
        "startTimeUnixNano": nanos(0),
        "endTimeUnixNano": nanos(2),
        "attributes": attributes.map(|(key, value)| json!({"key": key, "value": value})),
    })
}

#[test]
fn stripped_spans_give_the_same_plan() {
    let spans: Vec<Value> =
        (1..=3).flat_map(|length| (0..length).map(move |trip| span(length, trip))).collect();
    let export = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]});
    let rates =
        assert_agree("chats", export, &["provider.quota.tpm=2300000", "provider.slots=2 --slo p95=12s"]);
    // Trips take 1,500 (the output limit), 2,000 and 3,000 tokens, so the three chats take 11,500 together.
    assert_eq!(rates[0], 0.98 * 2_300_000.0 * 3.0 / 11_500.0);
}

#[test]
#[ignore = "needs TOOLFARE_RECORDINGS"]
fn real_spans_give_the_same_plan_when_stripped() {
    let mut compared = 0;
    for file in std::fs::read_dir(recordings().join("otel")).unwrap().map(|entry| entry.unwrap().path()) {
        let name = file.display().to_string();
        // Some libraries keep so little content that there is none to strip.
        if !lacks_content(&Folder::new().json(&["run", &name])["variants"][0]) {
            let spans = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
            assert_agree(&name, spans, &["provider.quota.tpm=500000", "provider.slots=4 --slo p95=20s"]);
            compared += 1;
        }
    }
    assert!(compared > 0);
}
