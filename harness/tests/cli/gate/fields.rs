//! A request that differs in any field is not the same.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;
use crate::unknown_fields::{Sample, objects, samples};

const STRICT: [&str; 2] = ["--limit", "cost_usd=+0%"];
const SAME: &str = "the figures are the same";

/// Its reply took 250 tokens.
fn claude() -> Call {
    let body = json!({
        "model": "claude-sonnet-4-6", "max_tokens": 4000, "temperature": 1,
        "thinking": {"type": "adaptive"}, "output_config": {"effort": "medium"},
        "tools": [{"name": "weigh", "input_schema": {"type": "object"}}],
        "messages": [{"role": "user", "content": "How heavy is the crate?"}],
    });
    let usage = json!({"input_tokens": 700, "output_tokens": 250});
    let reply = json!({"id": "msg_a", "content": [{"type": "text", "text": "Which one?"}], "usage": usage});
    Call { path: "/v1/messages", header: String::new(), body, reply }
}

fn gpt() -> Call {
    let body = json!({"model": "gpt-5", "text": {"verbosity": "low"}, "input": "How heavy is the crate?"});
    let said = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Which one?"}]});
    let usage = json!({"input_tokens": 800, "output_tokens": 250});
    let reply = json!({"id": "resp_a", "status": "completed", "output": [said], "usage": usage});
    Call { path: "/v1/responses", header: String::new(), body, reply }
}

fn with(mut call: Call, members: Value) -> Call {
    call.body.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    call
}

fn accepted(calls: &[Call]) -> Folder {
    let folder = Folder::new();
    record(&folder, calls);
    let ran = gate_sending(&folder, calls, &["--update-baseline"]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    folder
}

fn gate_recorded(folder: &Folder, calls: &[Call], flags: &[&str]) -> Ran {
    record(folder, calls);
    gate(folder, &[&["calls.json"], flags].concat())
}

#[test]
fn each_change_is_named_whether_it_is_sent_or_recorded() {
    let tool = |members: Value| json!({"tools": [with(Call { body: claude().body["tools"][0].take(), ..claude() }, members).body]});
    let edit = |edit: Value| json!({"context_management": {"edits": [edit]}});
    let of_claude = [
        (json!({"output_config": {"effort": "max"}}), 1, "output_config.effort changed from medium to max"),
        (json!({"output_config": null}), 1, "output_config.effort is no longer sent"),
        (json!({"max_tokens": 249}), 1, "max_tokens of 249 would cut the recorded reply"),
        (json!({"max_tokens": 250}), 0, "max_tokens changed from 4000 to 250"),
        (json!({"mood": {"of": ["a crate"]}}), 1, "mood.of is now sent"),
        (json!({"tool_choice": {"type": "none"}}), 1, "tool_choice changed from the default to none"),
        (tool(json!({"eager": true})), 1, "eager of weigh changed"),
        (tool(json!({"input_examples": vec![json!({"crate": 12}); 50]})), 1, "parameters of weigh: +"),
        (edit(json!({"type": "clear_tool_uses_20250919"})), 0, "context_management.edits.clear_tool_uses"),
        (edit(json!({"type": "clear_tool_uses_20250919", "hard": true})), 1, ".hard changed"),
        (json!({"metadata": {"user_id": "u7"}, "temperature": 1.0}), 0, SAME),
    ];
    let of_gpt = [
        (json!({"text": {"verbosity": "high"}}), 1, "text.verbosity changed from low to high"),
        (json!({"max_output_tokens": 16}), 1, "max_output_tokens of 16 would cut"),
        (
            json!({"service_tier": "priority"}),
            1,
            "Failed: service_tier changed from the default to priority. Cost",
        ),
        (json!({"service_tier": "flex"}), 0, "service_tier changed from the default to flex"),
        (json!({"service_tier": "velvet"}), 1, "to velvet, and replay cannot price that"),
        (json!({"store": false, "user": "u7"}), 0, SAME),
        (json!({"conversation": {"id": "conv_7"}}), 1, "conversation is now set"),
        (json!({"prompt_cache_retention": "forever"}), 1, "prompt_cache_retention changed"),
        (json!({"prompt_cache_options": {"mode": "eager"}}), 1, "prompt_cache_options.mode changed"),
        (json!({"prompt_cache_options": {"ttl": "long"}}), 1, "prompt_cache_options.ttl changed"),
        (json!({"tool_choice": "seldom"}), 1, "tool_choice changed from the default to seldom"),
    ];
    for (call, changes) in [(claude(), &of_claude[..]), (gpt(), &of_gpt)] {
        let folder = accepted(std::slice::from_ref(&call));
        for (members, code, named) in changes {
            let changed = [with(call.clone(), members.clone())];
            record(&folder, std::slice::from_ref(&call));
            assert_verdict(&folder, &gate_sending(&folder, &changed, &STRICT), *code, named);
            // A recording's bill stands as it is, so its examples cost nothing more.
            if !named.starts_with("parameters") {
                assert_verdict(&folder, &gate_recorded(&folder, &changed, &STRICT), *code, named);
            }
        }
    }
}

#[test]
fn the_priority_tier_costs_twice_as_much() {
    let folder = accepted(&[gpt()]);
    gate_sending(&folder, &[with(gpt(), json!({"service_tier": "priority"}))], &[]);
    // At $1.25 and $10 a million.
    let [(_, more)] = causes(&folder, "cost_usd")[..] else { panic!() };
    assert!((more - 0.0035).abs() < 1e-12, "{more}");
}

#[test]
fn a_change_fails_until_it_is_accepted_ignored_or_recorded_again() {
    let mut changed = [Call { header: "anthropic-beta: long-memory".into(), ..claude() }];
    let (folder, named) =
        (accepted(&[claude()]), "header anthropic-beta changed from the default to long-memory");
    let failed = gate_sending(&folder, &changed, &[]);
    assert_verdict(&folder, &failed, 1, named);
    assert_has(&failed.stdout, "toolfare record --replace");
    assert_verdict(&folder, &gate_sending(&folder, &changed, &["--ignore-field", "anthropic-beta"]), 0, SAME);
    assert_has(&gate_sending(&folder, &changed, &["--update-baseline"]).stderr, named);
    assert_verdict(&folder, &gate_sending(&folder, &changed, &[]), 0, SAME);
    assert_verdict(&folder, &gate_sending(&folder, &[claude()], &[]), 0, "anthropic-beta is no longer sent");

    let folder = accepted(&[claude()]);
    changed[0].reply["id"] = json!("msg_b");
    record(&folder, &changed);
    assert_verdict(&folder, &gate_sending(&folder, &changed, &STRICT), 0, named);
    assert_verdict(&folder, &gate_sending(&folder, &[claude()], &[]), 1, "anthropic-beta is no longer sent");
}

#[test]
fn a_baseline_without_fields_is_held_to_the_recording() {
    let folder = accepted(&[claude()]);
    let mut base: Value = serde_json::from_str(&folder.read("base.json")).unwrap();
    base["variants"][0]["conversations"][0]["threads"][0]["sent"] = Value::Null;
    folder.write("base.json", base.to_string());
    assert_verdict(&folder, &gate_sending(&folder, &[claude()], &STRICT), 0, SAME);
    assert_verdict(&folder, &gate_sending(&folder, &[with(claude(), json!({"top_k": 3}))], &[]), 1, "top_k");

    let bare = with(gpt(), json!({"text": null}));
    let folder = accepted(std::slice::from_ref(&bare));
    folder.write("base.json", folder.read("base.json").replace("\"sent\"", "\"unread\""));
    assert_verdict(&folder, &gate_sending(&folder, &[with(bare, json!({"include": []}))], &[]), 0, SAME);
    assert_verdict(&folder, &gate_sending(&folder, &[gpt()], &[]), 1, "text.verbosity");

    // A trace that was written by hand may leave its settings out.
    let trip = json!({
        "protocol": "openai-responses", "model": "gpt-5", "messages": [{"role": "user", "text": gpt().body["input"]}],
        "reply": {"text": "Which one?"}, "usage": {"input": 800, "output": 250},
    });
    folder.write("calls.json", json!({"toolfare_trace": 1, "trips": [trip]}).to_string());
    assert_verdict(&folder, &gate_sending(&folder, &[gpt()], &[]), 0, "Changed: text.verbosity");
}

fn chat(question: &str, members: Value) -> Call {
    let messages =
        json!([{"role": "system", "content": "You run a depot."}, {"role": "user", "content": question}]);
    let said = json!({"role": "assistant", "content": format!("On {question}")});
    let usage = json!({"prompt_tokens": 40, "completion_tokens": 9});
    let reply = json!({"choices": [{"message": said, "finish_reason": "stop"}], "usage": usage});
    let body = json!({"model": "gpt-4.1", "messages": messages});
    with(Call { path: "/v1/chat/completions", header: String::new(), body, reply }, members)
}

#[test]
fn the_role_developer_and_the_version_of_the_api_are_fields() {
    let plain = Call { path: "/v1/chat/completions?api-version=2024-10-21", ..chat("Bay 4?", json!({})) };
    let (folder, mut developer) = (accepted(std::slice::from_ref(&plain)), plain.clone());
    developer.body["messages"][0]["role"] = json!("developer");
    let later = Call { path: "/v1/chat/completions?code=secret&api-version=2025-04-01", ..plain.clone() };
    for (changed, named) in [(developer, "to developer"), (later, "from 2024-10-21 to 2025-04-01")] {
        record(&folder, std::slice::from_ref(&plain));
        assert_verdict(&folder, &gate_sending(&folder, std::slice::from_ref(&changed), &[]), 1, named);
        assert_verdict(&folder, &gate_recorded(&folder, &[changed], &[]), 1, named);
    }
}

#[test]
fn what_counts_of_cache_keys_is_which_conversations_share_one() {
    let keyed = |keys: &[&str]| {
        let calls = ["Is bay 4 free?", "When do you open?", "Who drives today?"].into_iter().zip(keys);
        Vec::from_iter(calls.map(|(question, key)| chat(question, json!({"prompt_cache_key": key}))))
    };
    let folder = accepted(&keyed(&["a", "a", "b"]));
    let whole = folder.read("base.json");
    assert_eq!(gate_sending(&folder, &keyed(&["y", "y", "x"]), &["--update-baseline"]).code, 0);
    assert_eq!(folder.read("base.json"), whole);
    for base in [whole.replace("\"sent\"", "\"unread\""), whole] {
        for (keys, code, named) in [
            (["y", "y", "x"], 0, SAME),
            (["a", "c", "b"], 1, "a cache key that was shared now differs"),
            (["a", "b", "b"], 1, "a cache key that was shared now differs"),
            (["a", "a", "a"], 1, "cache keys that differed are now one"),
        ] {
            let ran = gate_sending(folder.write("base.json", &base), &keyed(&keys), &[]);
            assert_verdict(&folder, &ran, code, named);
        }
    }
    assert_verdict(&folder, &gate_recorded(&folder, &keyed(&["a", "c", "b"]), &[]), 1, "now differs");
}

#[test]
fn a_tool_that_was_renamed_in_the_traces_is_still_compared() {
    let offering =
        |function: Value| [chat("Bay 4?", json!({"tools": [{"type": "function", "function": function}]}))];
    let folder = accepted(&offering(json!({"name": "look", "description": "Looks at a bay."})));
    let rename = |names: &str| {
        assert_eq!(folder.run(&["import", "calls.json", "--out", "new", "--rename-tool", names]).code, 0);
        let file = std::fs::read_dir(folder.path().join("new")).unwrap().next().unwrap().unwrap().path();
        std::fs::rename(file, folder.path().join("calls.json")).unwrap();
    };
    for (old, new) in [("look", "peek"), ("peek", "scan")] {
        rename(&format!("{old}={new}"));
        let changed = offering(json!({"name": new, "description": format!("Does a {new}."), "strict": true}));
        assert_verdict(&folder, &gate_sending(&folder, &changed, &[]), 1, &format!("strict of {new}"));
        assert_eq!(comparison(&folder)["variants"][0]["changes"][0], format!("{old} is renamed {new}"));
        let plain = offering(json!({"name": new, "description": "Looks."}));
        assert_eq!(gate_sending(&folder, &plain, &["--update-baseline"]).code, 0);
    }
}

#[test]
fn an_edited_question_stands_for_the_recording_that_is_not_yet_played() {
    let asking = |orders: [u32; 2]| orders.map(|it| chat(&format!("Where is my order {it} now?"), json!({})));
    let folder = accepted(&asking([201, 202]));
    let ran = |orders| gate_sending(&folder, &asking(orders), &[]);
    assert_verdict(&folder, &ran([201, 203]), 0, "other content, of the same size");
    assert_verdict(&folder, &ran([202, 203]), 0, "other content, of the same size");
    assert_verdict(&folder, &ran([203, 201]), 1, "a question has changed");
}

fn bedrock() -> Sample {
    let said = json!({"role": "assistant", "content": [{"toolUse": {"toolUseId": "t1", "name": "look", "input": {"bay": 4}}}]});
    let request = json!({
        "system": [{"text": "You run a depot."}],
        "inferenceConfig": {"maxTokens": 900, "temperature": 0.5},
        "toolConfig": {"tools": [{"toolSpec": {"name": "look", "inputSchema": {"json": {"type": "object"}}}}]},
        "messages": [
            {"role": "user", "content": [{"text": "Is this bay free?"}]},
            said,
            {"role": "user", "content": [{"toolResult": {"toolUseId": "t1", "content": [{"text": "Full."}]}}]},
        ],
    });
    let reply = json!({"output": {"message": said}, "stopReason": "tool_use"});
    Sample { url: "/model/amazon.nova-pro-v1:0/converse", request, history: ("messages", 1), reply }
}

fn oci() -> Sample {
    let text = |text| json!([{"type": "TEXT", "text": text}]);
    let said = json!({"role": "ASSISTANT", "toolCalls": [{"id": "c1", "type": "FUNCTION", "name": "look", "arguments": "{}"}]});
    let request = json!({
        "servingMode": {"servingType": "ON_DEMAND", "modelId": "meta.llama-3.3-70b-instruct"},
        "chatRequest": {
            "apiFormat": "GENERIC", "maxTokens": 900, "topP": 0.5,
            "tools": [{"type": "FUNCTION", "name": "look", "parameters": {"type": "object"}}],
            "messages": [
                {"role": "USER", "content": text("Is this bay free?")},
                said,
                {"role": "TOOL", "toolCallId": "c1", "content": text("Full.")},
            ],
        },
    });
    let reply = json!({"chatResponse": {"apiFormat": "GENERIC", "choices": [{"message": said, "finishReason": "tool_calls"}]}});
    Sample { url: "/20231130/actions/chat", request, history: ("chatRequest/messages", 1), reply }
}

/// Both trips, where the second sends `second`.
fn trips(sample: &Sample, second: Value) -> [Call; 2] {
    let mut first = second.clone();
    let history = first.pointer_mut(&format!("/{}", sample.history.0)).and_then(Value::as_array_mut);
    history.into_iter().for_each(|history| history.truncate(sample.history.1));
    [first, second].map(|body| Call {
        path: sample.url,
        header: String::new(),
        body,
        reply: sample.reply.clone(),
    })
}

/// Each request that has one member more, one fewer, or one with another value, and that member's place.
fn edits(request: &Value) -> Vec<(String, Value)> {
    const HARMLESS: [&str; 9] = [
        "id",
        "call_id",
        "tool_use_id",
        "tool_call_id",
        "toolUseId",
        "toolCallId",
        "stream",
        "stream_options",
        "include_usage",
    ];
    // These say what kind of thing an object is, and an object without one is read by its other members.
    const KINDS: [&str; 4] = ["type", "role", "servingType", "apiFormat"];
    let mut all = Vec::new();
    for (pointer, object) in objects(request, "") {
        let mut edit = |key: &str, value: Option<Value>| {
            let mut edited = request.clone();
            let members = edited.pointer_mut(&pointer).unwrap().as_object_mut().unwrap();
            match &value {
                Some(value) => members.insert(key.into(), value.clone()),
                None => members.remove(key),
            };
            all.push((format!("{pointer}/{key} = {value:?}"), edited));
        };
        edit("novel", Some(json!(7)));
        let members = object.as_object().unwrap().iter();
        for (key, value) in
            members.filter(|(key, _)| !HARMLESS.contains(&key.as_str()) && !KINDS.contains(&key.as_str()))
        {
            // These go without saying: the default choice, and the name of the call that a result answers.
            let is_implied = *value == json!({"type": "auto"})
                || key == "tool_name"
                || (key == "name" && pointer.ends_with("functionResponse"));
            if !is_implied {
                edit(key, None);
            }
            match value {
                Value::Bool(flag) => edit(key, Some(json!(!flag))),
                Value::Number(number) => edit(key, Some(json!(number.as_f64().unwrap() as u64 + 1))),
                Value::String(text) => edit(key, Some(json!(format!("{text}s")))),
                _ => {}
            }
        }
    }
    all
}

/// The places of those of the `chosen` edits that are called the same.
fn unnoticed(sample: &Sample, chosen: impl Fn(&[(String, Value)]) -> Vec<(String, Value)>) -> Vec<String> {
    let unchanged = trips(sample, sample.request.clone());
    let folder = accepted(&unchanged);
    assert_verdict(&folder, &gate_sending(&folder, &unchanged, &[]), 0, SAME);
    let mut missed = Vec::new();
    for (place, request) in chosen(&edits(&sample.request)) {
        let changed = trips(sample, request);
        record(&folder, &unchanged);
        let sent = verdict(&folder, &gate_sending(&folder, &changed, &[])).1;
        let recorded = verdict(&folder, &gate_recorded(&folder, &changed, &[])).1;
        let is_silent = |finding: &str| finding.contains(SAME) || finding == "Passed: no limit is set.";
        missed.extend(
            (is_silent(&sent) || is_silent(&recorded))
                .then(|| format!("{} {place}: {sent} {recorded}", sample.url)),
        );
    }
    missed
}

fn in_every_protocol() -> impl Iterator<Item = Sample> {
    samples().into_iter().chain([bedrock(), oci()])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    /// With `TOOLFARE_EVERY_FIELD=1` it tries all of them, which takes a minute.
    #[test]
    fn no_field_can_be_added_changed_or_removed_unnoticed(picks in prop::collection::vec(any::<Index>(), 6)) {
        let is_exhaustive = env::var_os("TOOLFARE_EVERY_FIELD").is_some();
        let chosen = |all: &[_]| if is_exhaustive { all.to_vec() } else { picks.iter().map(|it| it.get(all)).cloned().collect() };
        let missed = Vec::from_iter(in_every_protocol().flat_map(|sample| unnoticed(&sample, chosen)));
        prop_assert!(missed.is_empty(), "{:#?}", missed);
    }
}
