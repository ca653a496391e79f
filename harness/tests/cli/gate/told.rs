//! The right cause, for an agent with a handoff and a sub-agent.

use super::*;

const LIMIT: [&str; 2] = ["--limit", "cost_usd=+5%"];

/// The desk hands over to the stores, which count crates and ask an expert. It runs on gpt-4.1, at $2 a million.
fn depot() -> Vec<Call> {
    let rules = |role: &str| format!("You are the {role}. {}", "Check the label on each crate. ".repeat(300));
    let tools = |names: &[&str]| {
        let tool = |name| json!({"name": name, "description": format!("Use it to {name}."), "parameters": {"type": "object"}});
        Value::from_iter(names.iter().map(|name| json!({"type": "function", "function": tool(name)})))
    };
    let (desk, stores) = (tools(&["count", "transfer_to_stores"]), tools(&["count", "ship", "ask_expert"]));
    let call = |system: &str, tools: &Value, history: &[Value], said: &Value| {
        let messages = [&[json!({"role": "system", "content": system})], history].concat();
        let reply = json!({"choices": [{"message": said, "finish_reason": "stop"}]});
        let body = json!({"model": "gpt-4.1", "tools": tools, "messages": messages});
        Call { path: "/v1/chat/completions", header: String::new(), body, reply }
    };
    let (mut calls, mut history) = (Vec::new(), vec![json!({"role": "user", "content": "Ship crate 9."})]);
    for tool in ["transfer_to_stores", "count", "ask_expert"] {
        let function = json!({"name": tool, "arguments": r#"{"input":"May a wet crate travel by air?"}"#});
        let said = json!({"role": "assistant", "tool_calls": [{"id": tool, "type": "function", "function": function}]});
        let (role, tools) = if calls.is_empty() { ("desk", &desk) } else { ("stores", &stores) };
        calls.push(call(&rules(role), tools, &history, &said));
        let result = if tool == "ask_expert" { "Only under a dry cover." } else { "Done." };
        history.extend([said, json!({"role": "tool", "tool_call_id": tool, "content": result})]);
    }
    let says = |text: &str| json!({"role": "assistant", "content": text});
    let question = [json!({"role": "user", "content": "May a wet crate travel by air?"})];
    calls.push(call("You know freight law.", &json!([]), &question, &says("Only under a dry cover.")));
    calls.push(call(&rules("stores"), &stores, &history, &says("It is on its way.")));
    calls
}

fn accepted() -> Folder {
    let folder = Folder::new();
    record(&folder, &depot());
    assert_eq!(gate_sending(&folder, &depot(), &["--update-baseline"]).code, 0);
    folder
}

fn with_system(edit: impl Fn(&str) -> Option<String>) -> Vec<Call> {
    let mut calls = depot();
    for system in calls.iter_mut().map(|call| &mut call.body["messages"][0]["content"]) {
        edit(system.as_str().unwrap()).into_iter().for_each(|edited| *system = edited.into());
    }
    calls
}

#[test]
fn a_new_break_is_charged_for_itself_beside_that_of_a_handoff() {
    let folder = accepted();
    let whole = folder.read("base.json");
    for base in [whole.replace("\"sent\"", "\"unread\""), whole] {
        let stamped = with_system(|it| it.contains("label").then(|| format!("It is {{now}}.\n{it}")));
        let ran = gate_sending(folder.write("base.json", base), &stamped, &LIMIT);
        assert_verdict(&folder, &ran, 1, "Failed: cache prefix now breaks in the system prompt");
        let [(_, tokens)] = causes(&folder, "input_tokens")[..] else { panic!() };
        let of_tokens =
            causes(&folder, "steady_cost_usd").into_iter().find(|(text, _)| text.starts_with("system"));
        assert!(of_tokens.unwrap().1 <= tokens * 2e-6 + 1e-12);
    }
}

#[test]
fn a_cause_names_its_agent() {
    let folder = accepted();
    for (word, agent) in [("freight", "ask_expert"), ("stores", "stores")] {
        let longer = with_system(|it| it.contains(word).then(|| it.to_owned() + &" the".repeat(900)));
        let ran = gate_sending(&folder, &longer, &["--limit", "input_tokens=+1%"]);
        assert_verdict(&folder, &ran, 1, &format!("Failed: system prompt of {agent}: +"));
    }
    let reworded = with_system(|it| Some(it.replace("law", "tax")));
    assert_verdict(&folder, &gate_sending(&folder, &reworded, &LIMIT), 0, "of the same size, in ask_expert");
}

#[test]
fn tools_in_a_new_order_break_the_cache() {
    let (folder, mut calls) = (accepted(), depot());
    calls.iter_mut().for_each(|call| call.body["tools"].as_array_mut().unwrap().reverse());
    let ran = gate_sending(&folder, &calls, &LIMIT);
    assert_verdict(&folder, &ran, 1, "Failed: cache prefix now breaks in the order of the tools");
    record(&folder, &calls);
    assert_verdict(&folder, &gate(&folder, &["calls.json"]), 1, "in a new order, which breaks the cache");
}

#[test]
fn a_renamed_tool_is_called_that_and_the_broken_run_has_no_figures() {
    let (folder, mut calls) = (accepted(), depot());
    let rename = |it: &Value| {
        serde_json::from_str(&it.to_string().replace(r#""name":"count""#, r#""name":"tally""#)).unwrap()
    };
    calls.iter_mut().for_each(|call| (call.body, call.reply) = (rename(&call.body), rename(&call.reply)));
    let ran = gate_sending(&folder, &calls[..2], &LIMIT);
    assert_verdict(&folder, &ran, 1, "Failed: count is no longer offered, and tally is new");
    assert_has(&ran.stdout, "toolfare import RECORDINGS --rename-tool count=tally");
    let variant = comparison(&folder)["variants"][0].take();
    assert!(
        variant["figures"] == json!([]) && variant["explanations"] == json!([]) && !ran.stdout.contains('$')
    );

    record(&folder, &calls);
    assert_eq!(gate_sending(&folder, &calls, &LIMIT).code, 0);
    assert_eq!(comparison(&folder)["variants"][0]["changes"][0], "count is renamed tally");
}

#[test]
fn a_failure_with_much_to_tell_fits_24_lines() {
    let (folder, long) = (accepted(), |word: &str| word.repeat(30));
    let mut calls = with_system(|it| Some(it.to_owned() + &" the".repeat(900)));
    for call in &mut calls {
        ["warp", "weft", "woof", "wool"].into_iter().for_each(|word| call.body[long(word)] = json!(1));
    }
    let limits = [
        "cost_usd",
        "input_tokens",
        "output_tokens",
        "round_trips",
        "tool_calls",
        "seconds",
        "peak_context_tokens",
    ];
    let limits = limits.map(|metric| format!("--limit={metric}=+0"));
    assert_verdict(
        &folder,
        &gate_sending(&folder, &calls, &limits.each_ref().map(String::as_str)),
        1,
        "warp",
    );
}

#[test]
fn a_what_if_is_refused_beside_a_command_and_a_path_without_its_version_is_served() {
    let folder = Folder::new();
    let body = json!({"model": "claude-sonnet-4-6", "max_tokens": 99, "messages": [{"role": "user", "content": "Hello."}]});
    let reply = json!({"content": [{"type": "text", "text": "Hi."}], "usage": {"input_tokens": 12, "output_tokens": 4}});
    let call = Call { path: "/v1/messages", header: String::new(), body, reply };
    record(&folder, std::slice::from_ref(&call));
    let bare = [Call { path: "/messages", ..call }];
    assert_eq!(gate_sending(&folder, &bare, &["--update-baseline"]).code, 0);
    let refused = gate_sending(&folder, &bare, &["--set", "agent.cache_marks=history"]);
    assert_verdict(&folder, &refused, 2, "`agent.cache_marks` changes requests");
}
