//! `trial`, against a scripted model on loopback.

use serde_json::{Value, json};

use crate::docs::with_examples;
use crate::stub::{Stub, respond};
use crate::support::{Folder, mean, variant, words};
use crate::traces::{answer, asked, round, rounds, trace};

const CODE_TOOL: &str = "uc_ai__run_code";
const BROKEN: &str = "result = missing;";
const WORKING: &str =
    "const all = [];\nfor (const id of [0, 1]) all.push(await callTool('find', { id }));\nresult = all;";
/// Of 1,000 tokens in and 100 out, at claude-sonnet-4-6's $3 and $15 for a million.
const TRIP_USD: f64 = 0.0045;

fn calls(calls: &[(&str, Value)]) -> Value {
    let call = |(id, (name, arguments)): (usize, &(&str, Value))| {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), String::from);
        json!({"id": format!("c{id}"), "type": "function", "function": {"name": name, "arguments": arguments}})
    };
    json!({"role": "assistant", "tool_calls": Vec::from_iter(calls.iter().enumerate().map(call))})
}

fn finds(ids: &[u32]) -> Value {
    calls(&Vec::from_iter(ids.iter().map(|id| ("find", json!({"id": id})))))
}

fn program(code: &str) -> Value {
    calls(&[(CODE_TOOL, json!({"code": code}))])
}

fn says(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

fn completion(message: &Value, finish: &str, input: u64, output: u64) -> String {
    let choice = json!({"index": 0, "message": message, "finish_reason": finish});
    let usage = json!({"prompt_tokens": input, "completion_tokens": output});
    json!({"object": "chat.completion", "choices": [choice], "usage": usage}).to_string()
}

/// Gives these replies in turn, again and again.
fn model(replies: Vec<Value>) -> Stub {
    Stub::new(move |number, socket| {
        respond(socket, "200 OK", &completion(&replies[number % replies.len()], "stop", 1000, 100));
    })
}

fn holding(trace: &Value) -> Folder {
    let folder = Folder::new();
    folder.write("t.json", trace.to_string());
    folder
}

fn line(input: &str, model: &Stub, flags: &str) -> String {
    format!("trial {input} --url {}/v1/chat/completions {flags}", model.url)
}

fn last_said(model: &Stub, request: usize) -> String {
    let body = &model.seen()[request].body;
    body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().to_owned()
}

fn offered(model: &Stub, request: usize) -> Vec<String> {
    let tools = model.seen()[request].body["tools"].as_array().unwrap().clone();
    tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 1e-6, "{found} is not {expected}");
}

#[test]
fn a_model_that_strays_writes_a_failing_program_and_overruns_the_cap() {
    let folder = holding(&rounds(&[2]));
    folder.write("s.toml", "traces = ['t.json']\n[variants.direct]\n[variants.code]\nagent.code_mode = true");
    let direct = [finds(&[0, 7]), says("It ships on Monday, sorry")];
    let code = [program(BROKEN), program(WORKING), says("It ships today.")];
    let model = model([&direct[..], &code, &vec![finds(&[8]); 50]].concat());
    let ran = folder.run(&words(&line("s.toml", &model, "--max-cost 0.05 --repeat 2")));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    assert!(ran.stderr.starts_with("Estimate (modelled): $") && ran.stderr.contains("--max-cost"));
    let result: Value = serde_json::from_str(&folder.read("toolfare-out/result.json")).unwrap();
    let (direct, code) = (variant(&result, "direct"), variant(&result, "code"));

    assert_eq!(last_said(&model, 1), "the trace holds no result of find for these arguments");
    assert_eq!(model.seen()[1].body["messages"][2]["content"], r#"{"found":0}"#);
    let stray = json!([{"tool": "find", "arguments": r#"{"id":7}"#, "count": 1}]);
    let run = &direct["trial"]["runs"][0];
    assert_eq!(run["calls"], json!({"recorded": 2, "made": 2, "shared": 1, "unrecorded": stray}));
    assert_eq!(run["answer"]["shared_words"], 0.5);

    assert_eq!([offered(&model, 0), offered(&model, 2)], [vec!["find"], vec!["find", CODE_TOOL]]);
    assert!(last_said(&model, 3).contains("missing is not defined"), "{}", last_said(&model, 3));
    assert_eq!(last_said(&model, 4), r#"[{"found":0},{"found":1}]"#);
    let run = &code["trial"]["runs"][0];
    assert_eq!([&run["programs"]["written"], &run["programs"]["failed"], &run["calls"]["shared"]], [2, 1, 2]);

    // Even had each reply been as long as its request allowed, the cap would have held.
    let seen = model.seen();
    for (earlier, request) in seen.iter().enumerate() {
        let most = 1000.0 * 3e-6 + request.body["max_tokens"].as_f64().unwrap() * 15e-6;
        assert!(earlier as f64 * TRIP_USD + most <= 0.05, "request {earlier}");
    }
    assert!(seen.len() >= 8 && result["partial"] == true, "{}", seen.len());
    assert_near(&direct["trial"]["spent_usd"], (seen.len() - 3) as f64 * TRIP_USD);
    // The run that was stopped is saved, but is in no mean.
    assert_eq!(direct["trial"]["runs"][1]["outcome"], "stopped");
    assert!(folder.read("toolfare-out/traces/direct/t-2.json").contains("stopped before its end"));
    assert_eq!([mean(direct, "cost_usd"), mean(code, "cost_usd")], [0.009, 0.0135]);
    assert!(["cost_usd", "seconds"].iter().all(|it| code["per_conversation"][it]["basis"] == "recorded"));

    let said = ran.stdout.replace('\n', " ");
    let shown =
        ["$0.0135 under code and $0.00900 under direct (+50%; predicted: ", "stopped after 2 of 4 runs"];
    assert!(
        shown.iter().chain(&["1 of 2 programs failed", r#"find {"id":8}"#]).all(|it| said.contains(it)),
        "{said}"
    );
    assert_eq!(folder.run(&words("report toolfare-out --out again")).stdout, ran.stdout);
}

#[test]
fn the_prediction_is_what_run_gives() {
    let folder = holding(&rounds(&[1, 1, 1]));
    let model = model(vec![says("No idea.")]);
    let tried = folder.json(&words(&line("t.json", &model, "--max-cost 1 --set agent.code_mode=true")));
    let run = folder.json(&words("run t.json --set agent.code_mode=true --set agent.protocol=openai-chat"));
    for metric in ["cost_usd", "input_tokens", "round_trips"] {
        let (predicted, run) =
            (&tried["variants"][0]["trial"]["figures"][metric]["predicted"], &run["variants"][0]);
        assert_near(&predicted["expected"], mean(run, metric));
        assert_near(&predicted["high"], run["range"]["worst"]["means"][metric].as_f64().unwrap());
    }
}

#[test]
fn repeats_give_an_interval() {
    let model = Stub::new(|number, socket| {
        respond(socket, "200 OK", &completion(&says("Soon."), "stop", 1000, [80, 100, 120][number]));
    });
    let result = holding(&rounds(&[1])).json(&words(&line("t.json", &model, "--max-cost 1 --repeat 3")));
    let output = &result["variants"][0]["trial"]["figures"]["output_tokens"];
    // s = 20, and t = 4.303 on two degrees of freedom.
    assert_near(&output["measured"], 100.0);
    assert_near(&output["margin"], 4.303 * 20.0 / 3_f64.sqrt());
}

#[test]
fn saved_runs_replay_at_their_cost_and_their_programs_replace_the_defaults() {
    let folder = holding(&rounds(&[2]));
    let model =
        model(vec![program(BROKEN), program(BROKEN), program(BROKEN), program(WORKING), says("Today.")]);
    let flags = "--max-cost 1 --set agent.code_mode=true --set agent.program_hides_tools=true --out paid";
    for _ in 0..2 {
        folder.json(&words(&line("t.json", &model, flags)));
    }
    assert_eq!(offered(&model, 0), [CODE_TOOL]);
    for flags in ["", "--set agent.code_mode=true"] {
        let replayed = &folder.json(&words(&format!("run paid/traces {flags}")))["variants"][0];
        assert_eq!((&replayed["outcomes"]["completed"], mean(replayed, "cost_usd")), (&json!(2), 0.0225));
        assert_eq!(replayed["per_conversation"]["cost_usd"]["basis"], "recorded");
    }

    let saved: Value = serde_json::from_str(&folder.read("paid/traces/default/t-1.json")).unwrap();
    let [tokens, result] =
        ["tokens", "result_tokens"].map(|it| saved["agent"]["programs"][it].as_f64().unwrap());
    // Four calls with their framing, and one result of 25 characters.
    assert!((60.0..400.0).contains(&tokens) && (8.0..25.0).contains(&result), "{tokens} {result}");
    folder.write("s.toml", "traces = ['t.json']\nresults_from = ['paid/traces']\nagent.code_mode = true");
    let figures = |line: &str| folder.json(&words(line))["variants"][0]["per_conversation"].clone();
    let by_hand = format!(
        "run t.json --set agent.code_mode=true --set agent.program_tokens={} --set agent.program_result_tokens={result}",
        (tokens / 4.0).round()
    );
    let rate = "--set agent.program_failure_rate";
    assert_eq!(figures("run s.toml"), figures(&format!("{by_hand} {rate}=0.75")));
    assert_eq!(figures(&format!("run s.toml {rate}=0")), figures(&format!("{by_hand} {rate}=0")));
    let pooled = folder.json(&words("run t.json paid/traces --set agent.code_mode=true"));
    assert!(pooled["variants"][0]["assumptions"].to_string().contains("Measured on 8 programs"));
}

#[test]
fn no_request_is_sent_that_could_pass_the_cap() {
    let (folder, model) = (holding(&rounds(&[1])), model(vec![says("Soon.")]));
    for cap in ["--max-cost 0.005", "--max-tokens 500"] {
        let result = folder.json(&words(&line("t.json", &model, cap)));
        assert!(result["partial"] == true && result["variants"][0]["conversations"] == 0);
    }
    assert!(folder.refused(&words(&line("t.json", &model, ""))).contains("--max-cost"));
    let unpriced = line("t.json", &model, "--max-cost 1 --set provider.model=home-made");
    assert!(folder.refused(&words(&unpriced)).contains("--max-tokens"));
    assert!(model.seen().is_empty());
}

#[test]
fn bills_beyond_what_was_asked_for_are_expected_again() {
    // Each costs $0.60, whatever the request.
    for (input, output) in [(1000, 39_800), (199_500, 100)] {
        let model = Stub::new(move |_, socket| {
            respond(socket, "200 OK", &completion(&says("Soon."), "stop", input, output));
        });
        holding(&rounds(&[1])).json(&words(&line("t.json", &model, "--max-cost 1 --repeat 5")));
        assert_eq!(model.seen().len(), 1);
    }
}

#[test]
fn a_reply_that_the_cap_cuts_short_is_no_failure_of_the_model() {
    let model =
        Stub::new(|_, socket| respond(socket, "200 OK", &completion(&says("It"), "length", 100, 300)));
    let outcome = |flags| {
        let result = holding(&rounds(&[1])).json(&words(&line("t.json", &model, flags)));
        result["variants"][0]["trial"]["runs"][0]["outcome"].clone()
    };
    assert_eq!([outcome("--max-cost 0.02"), outcome("--max-cost 1 --max-reply 300")], ["stopped", "failed"]);
    assert_eq!(model.seen()[1].body["max_tokens"], 300);
}

#[test]
fn what_a_model_cannot_play_is_refused_by_name() {
    let (folder, model) = (holding(&rounds(&[2])), model(vec![says("Soon.")]));
    let refused = |input: &str, flags: &str| {
        folder.refused(&words(&line(input, &model, &format!("--max-cost 1 {flags}"))))
    };
    for setting in ["agent.fan_out=9", "agent.tool_latency=1s", "provider.cache=off"] {
        let key = setting.split('=').next().unwrap();
        assert!(refused("t.json", &format!("--set {setting}")).contains(&format!("cannot apply `{key}`")));
    }
    folder.write("bare.json", trace(&[], vec![answer()]).to_string());
    assert!(refused("bare.json", "--set agent.code_mode=true").contains("`agent.code_mode` does not apply"));
    assert_eq!(folder.run(&words("import t.json --strip --out stripped")).code, 0);
    assert!(refused("stripped", "").contains("stripped"));

    let mut searching = rounds(&[1]);
    let kind = json!({"protocol": "openai-chat", "kind": "web_search", "definition": {"type": "web_search"}});
    searching["trips"][0]["protocol"] = json!("openai-chat");
    let mut several = searching.clone();
    searching["trips"][0]["tools"] = json!([{"name": "find"}, {"name": "web", "kind": {"built_in": kind}}]);
    several["trips"][0]["settings"] = json!({"other": ["openai-chat", {"n": 3}]});
    folder.write("web.json", searching.to_string()).write("several.json", several.to_string());
    assert!(refused("web.json", "").contains("tools.web.active=false"));
    assert!(refused("several.json", "").contains("several replies"));
    assert!(model.seen().is_empty());
}

#[test]
fn the_model_gets_the_variants_tools_results_and_memory() {
    let long = round(&[("find", json!({}), json!("a".repeat(99)))]);
    let folder = holding(&trace(&["find", "unused"], vec![long, answer()]));
    let note = json!({"command": "create", "path": "/memories/a.md", "file_text": "kept"});
    let model = model(vec![
        calls(&[("find", json!(""))]),
        calls(&[("find", json!("{broken"))]),
        calls(&[("unused", json!({}))]),
        calls(&[("MEMORY", note), ("MEMORY", json!({"command": "view", "path": "/memories/a.md"}))]),
        says("Soon."),
    ]);
    let flags = "--max-cost 1 --set agent.drop_unused_tools=true --set agent.memory=true --set agent.result_max_chars=80";
    folder.json(&words(&line("t.json", &model, flags)));
    assert_eq!(offered(&model, 0), ["find", "MEMORY"]);
    assert_eq!(last_said(&model, 1), "a".repeat(80) + "\n[truncated]");
    assert!(
        last_said(&model, 2).contains("no result") && last_said(&model, 3).contains("not one of the tools")
    );
    assert!(last_said(&model, 4).contains("kept"));
}

#[test]
fn the_agent_hands_over_and_the_user_goes_on_as_recorded() {
    let mut helped = round(&[("refund", json!({}), json!("done"))]);
    (helped["system"], helped["tools"]) = (json!(["You refund."]), json!([{"name": "refund"}]));
    let mut thanked = asked(answer());
    thanked["messages"][0]["text"] = json!("Thanks.");
    let handover = round(&[("transfer", json!({}), json!("ok"))]);
    let folder = holding(&trace(&["find", "transfer"], vec![handover, helped, answer(), thanked]));
    let model =
        model(vec![finds(&[1]), calls(&[("transfer", json!({}))]), says("No."), says("It ships today.")]);
    let result = folder.json(&words(&line("t.json", &model, "--max-cost 1")));
    assert_eq!([offered(&model, 1), offered(&model, 2)], [vec!["find", "transfer"], vec!["refund"]]);
    assert_eq!(last_said(&model, 3), "Thanks.");
    assert_eq!(result["variants"][0]["trial"]["runs"][0]["answer"]["shared_words"], 1.0);
}

#[test]
fn a_model_that_never_answers_meets_the_budget_or_a_bound() {
    let folder = holding(&rounds(&[2]));
    for (flags, outcome, trips) in
        [("--set agent.max_tool_calls=3", "budget_exhausted", 3), ("", "failed", 16)]
    {
        let model = model(vec![finds(&[0])]);
        let tried =
            folder.json(&words(&line("t.json", &model, &format!("--max-cost 1 --out {outcome} {flags}"))));
        for result in [tried, folder.json(&["run", &format!("{outcome}/traces")])] {
            assert_eq!(result["variants"][0]["outcomes"][outcome], 1);
            assert_eq!(mean(&result["variants"][0], "round_trips"), trips as f64);
        }
        assert_eq!(model.seen().len(), trips);
    }
}

#[test]
fn an_endpoints_failures_stay_out_of_the_means() {
    let folder = holding(&rounds(&[1]));
    let failing_from = |first| {
        Stub::new(move |number, socket| match number {
            0 if first > 0 => respond(socket, "429 Too Many Requests\r\nretry-after-ms: 1", "{}"),
            _ if number < first => respond(socket, "200 OK", &completion(&says("Soon."), "stop", 1000, 100)),
            _ => respond(socket, "401 Unauthorized", r#"{"error": {"message": "bad key"}}"#),
        })
    };
    let ran = folder.run(&words(&line("t.json", &failing_from(0), "--max-cost 1")));
    assert!(ran.code == 3 && ran.stderr.contains("bad key"), "{}", ran.stderr);
    let model = failing_from(2);
    let result = folder.json(&words(&line("t.json", &model, "--max-cost 1 --repeat 9")));
    assert_eq!((model.seen().len(), mean(&result["variants"][0], "cost_usd")), (5, TRIP_USD));
    assert!(result["warnings"].to_string().contains("t-2 is left out"));
}

#[test]
fn the_guides_commands_work() {
    let (folder, model) = (with_examples(), model(vec![says("Soon.")]));
    let guide = crate::docs::read("docs/guides/trial.md").replace("\\\n", "");
    let lines = Vec::from_iter(guide.lines().filter_map(|line| line.strip_prefix("toolfare ")));
    assert_eq!(lines.len(), 2);
    for line in lines {
        let line = line.replace("https://api.openai.com", &format!("{}/v1/chat/completions", model.url));
        let ran = folder.run(&words(&line));
        assert_eq!(ran.code, 0, "{}", ran.stderr);
    }
    assert!(!model.seen().is_empty());
}
