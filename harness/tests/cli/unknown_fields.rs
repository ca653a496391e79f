//! What toolfare does not know in a request reaches the endpoint all the same.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::stub::{Seen, Stub, respond};
use crate::support::{Folder, words};
use crate::traces::{cassette, interaction};

/// The second request of a conversation, and the reply to the first.
pub(crate) struct Sample {
    pub url: &'static str,
    pub request: Value,
    /// The member that lists the history, and how much of it the first request had.
    pub history: (&'static str, usize),
    pub reply: Value,
}

const PIXEL: &str = "iVBORw0KGgo=";

fn schema() -> Value {
    json!({"type": "object", "properties": {"bay": {"type": "integer"}}})
}

fn anthropic() -> Sample {
    let text = |text| json!({"type": "text", "text": text});
    let image =
        json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}});
    let said = json!([
        {"type": "thinking", "thinking": "Bay 4, then.", "signature": "c2lnbmVk"},
        text("Looking."),
        {"type": "tool_use", "id": "toolu_0001", "name": "look", "input": {"bay": 4}},
    ]);
    let result = json!({"type": "tool_result", "tool_use_id": "toolu_0001", "content": [text("Full."), image], "cache_control": {"type": "ephemeral"}});
    let request = json!({
        "model": "claude-sonnet-4-6", "max_tokens": 2000,
        "system": [{"type": "text", "text": "You run a depot.", "cache_control": {"type": "ephemeral"}}],
        "tools": [{"name": "look", "input_schema": schema()}, {"type": "bash_20250124", "name": "bash"}],
        "tool_choice": {"type": "auto"},
        "thinking": {"type": "enabled", "budget_tokens": 1024},
        "output_config": {"format": {"type": "json_schema", "schema": schema()}},
        "messages": [
            {"role": "user", "content": [text("Is this bay free?"), image, {"type": "hologram", "of": "bay"}]},
            {"role": "assistant", "content": said},
            {"role": "user", "content": [result, text("Be brief.")]},
        ],
    });
    Sample { url: "/v1/messages", request, history: ("messages", 1), reply: json!({"content": said}) }
}

fn chat() -> Sample {
    let text = |text| json!({"type": "text", "text": text});
    let call =
        json!({"id": "call_0001", "type": "function", "function": {"name": "look", "arguments": "{}"}});
    let said = json!({"role": "assistant", "content": [text("Looking.")], "tool_calls": [call]});
    let request = json!({
        "model": "gpt-4o", "stream": true, "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": {"name": "look", "parameters": schema()}}],
        "tool_choice": {"type": "function", "function": {"name": "look"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "bay", "schema": schema()}},
        "messages": [
            {"role": "system", "content": [text("You run a depot.")]},
            {"role": "user", "content": [
                text("Is this bay free?"),
                {"type": "image_url", "image_url": {"url": "https://depot.test/4.png"}},
                {"type": "file", "file": {"file_id": "file-4"}},
                {"type": "hologram", "of": "bay"},
            ]},
            said,
            {"role": "tool", "tool_call_id": "call_0001", "content": [text("Full.")]},
        ],
    });
    let reply = json!({"choices": [{"message": said, "finish_reason": "tool_calls"}]});
    Sample { url: "/v1/chat/completions", request, history: ("messages", 2), reply }
}

fn responses() -> Sample {
    let text = |text| json!({"type": "input_text", "text": text});
    let said = [
        json!({"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Bay 4, then."}]}),
        json!({"role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]}),
        json!({"type": "function_call", "call_id": "call_0001", "name": "look", "arguments": "{}", "caller": {"type": "program"}}),
    ];
    let image = json!({"type": "input_image", "image_url": "https://depot.test/4.png"});
    let request = json!({
        "model": "gpt-5", "reasoning": {"effort": "low"},
        "tools": [{"type": "function", "name": "look", "parameters": schema()}, {"type": "web_search"}],
        "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "look"}]},
        "text": {"format": {"type": "json_schema", "name": "bay", "schema": schema()}},
        "input": [
            {"role": "system", "content": [text("You run a depot.")]},
            {"role": "user", "content": [text("Is this bay free?"), image, {"type": "hologram", "of": "bay"}]},
            said[0], said[1], said[2],
            {"type": "function_call_output", "call_id": "call_0001", "output": [text("Full."), image]},
        ],
    });
    Sample {
        url: "/v1/responses",
        request,
        history: ("input", 2),
        reply: json!({"output": [said[0], said[2]]}),
    }
}

fn gemini() -> Sample {
    let image = json!({"inlineData": {"mimeType": "image/png", "data": PIXEL}});
    let said = json!({"role": "model", "parts": [
        {"text": "Bay 4, then.", "thought": true},
        {"text": "Looking.", "thoughtSignature": "c2lnbmVk"},
        {"functionCall": {"name": "look", "args": {"bay": 4}}},
    ]});
    let request = json!({
        "systemInstruction": {"parts": [{"text": "You run a depot."}]},
        "tools": [{"functionDeclarations": [{"name": "look", "parametersJsonSchema": schema()}]}, {"googleSearch": {}}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY"}},
        "generationConfig": {"thinkingConfig": {"thinkingBudget": 512}},
        "contents": [
            {"role": "user", "parts": [{"text": "Is this bay free?"}, image, {"hologram": {"of": "bay"}}]},
            said,
            {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"state": "full"}, "parts": [image]}}]},
        ],
    });
    let reply = json!({"candidates": [{"content": said, "finishReason": "STOP"}]});
    Sample {
        url: "/v1beta/models/gemini-2.5-flash:generateContent",
        request,
        history: ("contents", 1),
        reply,
    }
}

fn ollama() -> Sample {
    let said = json!({"role": "assistant", "content": "Looking.", "tool_calls": [{"function": {"name": "look", "arguments": {"bay": 4}}}]});
    let request = json!({
        "model": "qwen3", "stream": false, "options": {"num_predict": 200}, "format": schema(),
        "tools": [{"type": "function", "function": {"name": "look", "parameters": schema()}}],
        "messages": [
            {"role": "system", "content": "You run a depot."},
            {"role": "user", "content": "Is this bay free?", "images": [PIXEL]},
            said,
            {"role": "tool", "tool_name": "look", "content": "Full."},
        ],
    });
    Sample {
        url: "/api/chat",
        request,
        history: ("messages", 2),
        reply: json!({"message": said, "done": true}),
    }
}

/// Each object in `value`, with its JSON pointer.
pub(crate) fn objects<'a>(value: &'a Value, pointer: &str) -> Vec<(String, &'a Value)> {
    let below: Vec<(String, &Value)> = match value {
        Value::Object(members) => members.iter().map(|(key, it)| (key.clone(), it)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(at, it)| (at.to_string(), it)).collect(),
        _ => Vec::new(),
    };
    let below = below.into_iter().flat_map(|(step, it)| objects(it, &format!("{pointer}/{step}")));
    value.is_object().then(|| (pointer.to_owned(), value)).into_iter().chain(below).collect()
}

/// What arrives when a cassette is imported, and its trace is then sent with `flags`.
fn arrivals(interactions: &[Value], flags: &[&str]) -> Vec<Seen> {
    let reply = interactions[0]["response"]["parsed_body"].to_string();
    let stub = Stub::new(move |_, socket| respond(socket, "200 OK", &reply));
    let folder = Folder::new();
    let imported =
        folder.write("calls.json", cassette(interactions)).run(&words("import calls.json --out traces"));
    assert_eq!(imported.code, 0, "{}", imported.stderr);
    let line = format!("load traces --concurrency 1 --conversations 1 --url {}", stub.url);
    let loaded = folder.run(&[&words(&line), flags].concat());
    assert_eq!(stub.seen().len(), interactions.len(), "{}{}", loaded.stdout, loaded.stderr);
    stub.seen()
}

/// Adds the fields to the objects of those numbers, and finds each again on an object of the same kind.
fn check(sample: &Sample, fields: &[Option<Value>], in_both_requests: bool) {
    let places = objects(&sample.request, "");
    let added = places.iter().zip(fields).enumerate();
    let added = Vec::from_iter(
        added.filter_map(|(at, (place, value))| Some((format!("novel_{at}"), place, value.as_ref()?))),
    );
    let mut second = sample.request.clone();
    for (name, (pointer, _), value) in &added {
        second.pointer_mut(pointer).unwrap()[name] = (*value).clone();
    }
    let mut first = if in_both_requests { second.clone() } else { sample.request.clone() };
    first[sample.history.0].as_array_mut().unwrap().truncate(sample.history.1);
    let url = format!("https://provider.test{}", sample.url);
    let sent =
        arrivals(&[first, second].map(|it| interaction(&url, it, sample.reply.clone())), &[]).remove(1).body;
    let arrived = objects(&sent, "");
    let shape = |pointer: &str| pointer.replace(char::is_numeric, "");
    for (name, (pointer, original), value) in added {
        let holders = Vec::from_iter(arrived.iter().filter(|(_, object)| object.get(&name) == Some(value)));
        let [(place, holder)] = holders[..] else { panic!("{name} of {pointer} is not once in {sent}") };
        assert_eq!(shape(place), shape(pointer), "{sent}");
        for key in ["type", "role", "name"].into_iter().filter(|key| original[key].is_string()) {
            assert_eq!(holder[key], original[key], "{name} of {pointer} in {sent}");
        }
    }
}

pub(crate) fn samples() -> [Sample; 5] {
    [anthropic(), chat(), responses(), gemini(), ollama()]
}

#[test]
fn every_object_of_a_request_may_have_a_field_of_its_own() {
    samples().iter().for_each(|sample| check(sample, &vec![Some(json!({"depth": [1, 2]})); 60], true));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_unknown_field_anywhere_survives_import_storage_and_load(
        fields in prop::collection::vec(prop::option::weighted(0.3, prop_oneof![
            any::<bool>().prop_map(Value::from),
            any::<i32>().prop_map(Value::from),
            "[a-zé\"]{0,6}".prop_map(Value::from),
            "[a-z]{1,6}".prop_map(|word| json!([{"word": word}])),
            Just(json!({})),
        ]), 60),
        in_both_requests: bool,
    ) {
        samples().iter().for_each(|sample| check(sample, &fields, in_both_requests));
    }
}

#[test]
fn feature_headers_arrive_as_recorded_and_the_flag_adds_or_replaces_one() {
    let Sample { request, reply, .. } = anthropic();
    let mut call = interaction("https://api.anthropic.com/v1/messages", request, reply);
    call["request"]["headers"] = json!({
        "Anthropic-Beta": ["one-2026", "two-2027"], "anthropic-version": "2027-01-01", "x-beta-lane": "old",
        "x-api-key": "canary", "x-shop": "canary",
    });
    let head =
        arrivals(&[call], &["--header", "X-Beta-Lane: new", "--header", "x-team:depot"]).remove(0).head;
    for line in [
        "anthropic-beta: one-2026,two-2027",
        "anthropic-version: 2027-01-01",
        "x-beta-lane: new",
        "x-team: depot",
    ] {
        assert!(head.lines().any(|it| it == line), "{head}");
    }
    assert!(["canary", "old", "2023"].iter().all(|word| !head.contains(word)), "{head}");
}

#[test]
fn a_header_that_cannot_be_sent_is_refused_without_being_repeated() {
    let stub = Stub::new(|_, _| {});
    for header in ["canary", "a b: canary", "x-key: canary\n1", "content-length: 1"] {
        let message = Folder::new().refused(&["load", "cold-chain", "--url", &stub.url, "--header", header]);
        assert!(message.contains("--header") && !message.contains("canary"), "{message}");
    }
}
