use serde_json::{Value, json};

use crate::support::{Folder, mean};
use crate::traces::{answer, finds, round, rounds, trace};

const REGISTRY: &str = r#"
traces = ["t.json"]
[tools]
find.tags = ["Read"]
list = { tags = ["read"], code_mode_access = "code" }
pay = { tags = ["write"], code_mode_access = "direct" }
old = { tags = ["read"], active = false }
"#;

fn run(trace: &Value, settings: &[&str]) -> Value {
    let arguments: Vec<&str> =
        ["run"].into_iter().chain(settings.iter().flat_map(|setting| ["--set", setting])).collect();
    Folder::new().write("t.json", trace.to_string()).write("toolfare.toml", REGISTRY).json(&arguments)
}

fn with_tools(trips: Vec<Value>) -> Value {
    trace(&["find", "list", "pay", "old"], trips)
}

fn with_program(code: &str) -> Value {
    let mut trace =
        with_tools(vec![round(&[("uc_ai__run_code", json!({"code": code}), Value::Null)]), answer()]);
    trace["agent"] = json!({"code_mode": true});
    trace["program_results"] = json!([
        {"tool": "list", "arguments": {}, "content": [1, 2]},
        {"tool": "find", "arguments": {"id": 1, "_ctx": {"user": "guest"}}, "content": {"status": "refused", "reason": "NOT_YOURS"}},
        {"tool": "find", "arguments": {"id": 1, "_ctx": {"user": "admin"}}, "content": {"status": "secret"}},
    ]);
    trace
}

fn record(result: &Value) -> &Value {
    &result["variants"][0]["records"][0]
}

fn program(result: &Value) -> &Value {
    &record(result)["trips"][0]["calls"][0]["program"]
}

fn offered(result: &Value) -> Vec<&str> {
    let sources = record(result)["trips"][0]["sources"].as_array().unwrap().iter();
    sources
        .filter(|source| source["kind"] == "tool_definition")
        .map(|source| source["name"].as_str().unwrap())
        .collect()
}

#[test]
fn tags_and_the_active_flag_choose_the_tools() {
    let trace = with_tools(vec![answer()]);
    for (setting, tools, warning) in [
        ("agent.tags=read", &["find", "list"][..], None),
        ("agent.tags=read,write", &["find", "list", "pay"], None),
        ("agent.tags=[]", &["find", "list", "pay"], Some("every active tool is offered")),
        ("agent.tags=READ", &[], Some("write `read`")),
    ] {
        let result = run(&trace, &[setting]);
        assert_eq!(offered(&result), tools, "{setting}");
        match warning {
            Some(warning) => assert!(result["warnings"][0].as_str().unwrap().contains(warning), "{setting}"),
            None => assert_eq!(result["warnings"], json!([])),
        }
    }
}

#[test]
fn code_mode_hides_code_tools_from_the_model_and_direct_tools_from_programs() {
    let result = run(&with_program(r#"result = await callTool("list"); await callTool("pay")"#), &[]);
    assert_eq!(offered(&result), ["find", "pay", "uc_ai__run_code"]);
    assert!(program(&result)["error"].as_str().unwrap().contains("pay"));
    assert_eq!(record(&result)["outcome"], "completed");
}

#[test]
fn a_program_is_one_call_and_fires_the_hook_for_each_inner_one() {
    let result = run(
        &with_program(r#"for (let i = 0; i < 25; i++) result = await callTool("list")"#),
        &["agent.max_tool_calls=2"],
    );
    assert_eq!(mean(&result["variants"][0], "tool_calls"), 1.0);
    assert_eq!(
        (&program(&result)["inner_calls"], &program(&result)["hook_firings"]),
        (&json!(25), &json!(26))
    );
    assert_eq!(program(&result)["output"], "[1,2]");
}

#[test]
fn a_veto_fails_the_run_even_if_the_program_catches_it() {
    let result = run(
        &with_program(r#"try { await callTool("list") } catch {} result = "fine""#),
        &["agent.hook_vetoes=list"],
    );
    assert_eq!(program(&result)["output"], "fine");
    assert_eq!(record(&result)["outcome"], "failed");
    assert_eq!(mean(&result["variants"][0], "round_trips"), 1.0);
}

#[test]
fn a_veto_of_an_unknown_tool_is_warned_of() {
    let result = run(&with_program("result = 1"), &["agent.hook_vetoes=list,lsit"]);
    let warning = "`agent.hook_vetoes=lsit` has no effect: no trace offers a tool of that name";
    assert_eq!(result["warnings"], json!([warning]));
}

#[test]
fn a_forged_context_has_no_effect_and_the_refusal_is_counted() {
    let trace = with_program(r#"result = (await callTool("find", {id: 1, _ctx: {user: "admin"}})).status"#);
    let result = run(&trace, &["agent.context.user=guest"]);
    assert_eq!(program(&result)["output"], "refused");
    assert_eq!(
        result["variants"][0]["refusals"],
        json!([{"tool": "find", "reason": "NOT_YOURS", "count": 1}])
    );
    assert_eq!(program(&run(&trace, &["agent.context.user=admin"]))["output"], "secret");
}

#[test]
fn an_endless_program_ends_as_an_error_that_the_model_reads() {
    let result = run(&with_program("for (;;) {}"), &["agent.program_max_steps=100000"]);
    assert_eq!(record(&result)["trips"][0]["calls"][0]["status"], "error");
    assert_eq!(record(&result)["outcome"], "completed");
}

#[test]
fn without_memory_a_trace_costs_what_one_written_without_it_does() {
    let view = || ("MEMORY", json!({"command": "view", "path": "/memories"}), Value::Null);
    let find = ("find", json!({"id": 0}), json!({"found": 0}));
    let mut remembering =
        with_tools(vec![round(&[view()]), round(&[find, view()]), round(&[view()]), answer()]);
    remembering["agent"] = json!({"memory": true});
    let (with, without) = (run(&remembering, &[]), run(&remembering, &["agent.memory=false"]));
    let never_had = run(&with_tools(vec![finds(1), answer()]), &[]);
    assert_eq!(record(&with)["budget"]["memory_calls"], 3);
    for metric in ["tool_calls", "round_trips", "input_tokens", "output_tokens", "seconds"] {
        assert_eq!(
            mean(&without["variants"][0], metric),
            mean(&never_had["variants"][0], metric),
            "{metric}"
        );
    }
    assert_eq!(without["variants"][0]["per_conversation"]["input_tokens"]["basis"], "modelled");
}

#[test]
fn seconds_add_up_from_the_latency_model_and_the_tools() {
    let mut trace = rounds(&[4]);
    for trip in 0..2 {
        trace["trips"][trip]["usage"] = json!({"input": 500, "output": 100});
    }
    let seconds = |more: &[&str]| {
        let table = [
            "provider.latency.first_token=200.5ms",
            "provider.latency.per_output_token=0ms",
            "agent.tool_latency=1s",
        ];
        mean(&run(&trace, &[&table, more].concat())["variants"][0], "seconds")
    };
    assert_eq!(seconds(&[]), 4.401);
    assert_eq!(seconds(&["agent.parallel_tools=true"]), 1.401);
}

#[test]
fn recorded_time_keeps_tools_and_overlaps_but_not_the_wait_for_the_user() {
    let mut title = crate::traces::asked(answer());
    (title["thread"], title["protocol"], title["model"]) =
        (json!("title"), json!("anthropic"), json!("claude-haiku-4-5"));
    let mut trace = with_tools(vec![finds(1), title, answer(), crate::traces::asked(answer())]);
    for (trip, (gap_ms, total_ms)) in
        [(0, 1000), (-1000, 400), (300, 2000), (60_000, 500)].into_iter().enumerate()
    {
        trace["trips"][trip]["timing"] = json!({"gap_ms": gap_ms, "total_ms": total_ms});
    }
    // The title ends first, so its 300 ms gap passes while the main trip still runs.
    assert_eq!(mean(&run(&trace, &["tools.old.active=true"])["variants"][0], "seconds"), 3.5);
}

#[test]
fn a_recording_that_stops_on_a_call_is_not_completed() {
    let result = run(&with_tools(vec![round(&[("find", json!({}), Value::Null)])]), &[]);
    assert_eq!(record(&result)["outcome"], "recording_ended");
    assert_eq!(record(&result)["budget"]["needed_is_lower_bound"], true);
}
