//! Recording again: `--replace`, `--resume`, renamed tools and several upstreams.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;

use serde_json::{Value, json};

use super::rig::{Listening, Upstream};
use super::{CHAT, answer, completion, question};
use crate::support::{Folder, mean};

const RESPONSES: &str = "POST /v1/responses";
const RESUME: &[&str] = &["--resume"];

/// A recorder whose upstream is told, call by call, whether it is to be asked.
struct Take {
    proxy: Listening,
    upstream: Upstream,
}

impl Take {
    fn new(folder: &Folder, flags: &[&str]) -> Self {
        let upstream = Upstream::new();
        Self { proxy: Listening::recorder(folder, &upstream.url(), flags), upstream }
    }

    /// Fails if the call was answered from a recording.
    fn pays(&self, line: &str, request: &str, reply: &str) -> &Self {
        let mut client = self.proxy.send(line, request);
        std::thread::scope(|scope| {
            let asked = scope.spawn(|| self.upstream.answer("200 OK", reply));
            let got = client.text();
            if !got.ends_with(reply) {
                drop(std::net::TcpStream::connect(self.upstream.0.local_addr().unwrap()));
            }
            assert!(asked.join().is_ok(), "{request} was answered with {got}");
        });
        self
    }

    fn reuses(&self, line: &str, request: &str) -> String {
        self.proxy.send(line, request).text()
    }
}

fn files(folder: &Folder) -> BTreeMap<String, String> {
    let paths = fs::read_dir(folder.path().join("traces")).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| {
        Some((path.file_name()?.to_str()?.to_owned(), fs::read_to_string(path).ok()?))
    };
    paths.filter_map(read).collect()
}

fn only_trace(folder: &Folder) -> Value {
    let files = Vec::from_iter(files(folder).into_values());
    assert_eq!(files.len(), 1);
    serde_json::from_str(&files[0]).unwrap()
}

fn recorded(questions: &[&str]) -> Folder {
    let folder = Folder::new();
    let take = Take::new(&folder, &[]);
    for text in questions {
        take.pays(CHAT, &question(text, false), &answer(&format!("On {text}")));
    }
    take.proxy.stop();
    folder
}

/// The two requests of a tool loop, and their replies.
fn tool_loop(tool: &str, result: &str) -> [(String, String); 2] {
    let call =
        json!({"id": "call_7", "type": "function", "function": {"name": tool, "arguments": "{\"sku\": 4}"}});
    let calling = json!({"role": "assistant", "tool_calls": [call]});
    let mut request = json!({
        "model": "gpt-4o",
        "tools": [{"type": "function", "function": {"name": tool, "parameters": {"type": "object"}}}],
        "messages": [{"role": "user", "content": "Is item 4 in stock?"}],
    });
    let first = request.to_string();
    let returned = json!({"role": "tool", "tool_call_id": "call_7", "content": result});
    request["messages"].as_array_mut().unwrap().extend([calling.clone(), returned]);
    let saying = json!({"role": "assistant", "content": format!("There are {result}.")});
    [(first, completion(calling, 431, 17)), (request.to_string(), completion(saying, 977, 3))]
}

fn recorded_loop() -> Folder {
    let folder = Folder::new();
    let take = Take::new(&folder, &[]);
    tool_loop("stock", "12").iter().for_each(|(request, reply)| _ = take.pays(CHAT, request, reply));
    take.proxy.stop();
    folder
}

#[test]
fn replacing_pays_again_and_removes_only_the_traces() {
    let folder = recorded(&["Rivers?", "Hills?"]);
    folder.write("traces/notes.json", "{}").write("traces/deeper/kept.json", r#"{"toolfare_trace": 1}"#);
    let take = Take::new(&folder, &["--replace"]);
    take.pays(CHAT, &question("Hills?", false), &answer("The Harz."));
    assert!(take.proxy.stop().contains("Paid for 1 trip, reused 0, and replaced 2 earlier conversations"));
    fs::remove_file(folder.path().join("traces/notes.json")).unwrap();
    fs::remove_file(folder.path().join("traces/deeper/kept.json")).unwrap();
    assert_eq!(only_trace(&folder)["trips"][0]["reply"]["text"], "The Harz.");
    assert!(!folder.path().join("traces/.unfinished").exists());
}

#[test]
fn an_attempt_that_fails_replaces_nothing_and_is_not_paid_for_twice() {
    let folder = recorded(&["Rivers?"]);
    let before = files(&folder);
    let url = Upstream::new().url();
    for script in ["exit 7", "true"] {
        let ran = folder.run(&[
            "record",
            "--upstream",
            &url,
            "--out",
            "traces",
            "--replace",
            "--",
            "sh",
            "-c",
            script,
        ]);
        assert!(ran.code == 3 && ran.stderr.contains("Nothing in traces was replaced"), "{}", ran.stderr);
    }
    let killed = Take::new(&folder, &["--replace"]);
    killed.pays(CHAT, &question("Hills?", false), &answer("The Harz."));
    killed.proxy.end(libc::SIGKILL);

    let refused = Take::new(&folder, RESUME);
    refused.pays(CHAT, &question("Lakes?", false), &answer("The Müritz."));
    let mut client = refused.proxy.send(CHAT, &question("Seas?", false));
    refused.upstream.answer("401 Unauthorized", r#"{"error": {"message": "Wrong key."}}"#);
    client.message();
    let (code, stderr) = refused.proxy.end(libc::SIGINT);
    assert!(code == Some(3) && stderr.contains("HTTP 401 Wrong key."), "{stderr}");
    assert_eq!(files(&folder), before);
    assert_eq!(folder.json(&["run", "traces"])["variants"][0]["conversations"], 1);

    let last = Take::new(&folder, RESUME);
    for (text, reply) in [("Rivers?", "On Rivers?"), ("Hills?", "The Harz."), ("Lakes?", "The Müritz.")] {
        assert!(last.reuses(CHAT, &question(text, false)).contains(reply));
    }
    last.pays(CHAT, &question("Seas?", false), &answer("The Baltic."));
    assert!(last.proxy.stop().contains("Paid for 1 trip, reused 3"));
    assert_eq!(folder.json(&["run", "traces"])["variants"][0]["outcomes"]["completed"], 4);
}

#[test]
fn resuming_leaves_the_file_of_an_unchanged_conversation_as_it_is() {
    let folder = recorded(&["Rivers?", "Hills?"]);
    let hills = files(&folder).into_iter().find(|(_, text)| text.contains("Hills")).unwrap();
    let take = Take::new(&folder, RESUME);
    take.reuses(CHAT, &question("Hills?", false));
    take.pays(CHAT, &question("Lakes?", false), &answer("The Müritz."));
    take.pays(CHAT, &question("Hills?", false), &answer("Each reply is used once."));
    take.proxy.stop();
    let after = files(&folder);
    assert_eq!((after.len(), &after[&hills.0]), (3, &hills.1));
    assert!(!after.values().any(|text| text.contains("Rivers")));
}

#[test]
fn a_reused_trip_keeps_its_usage_and_time_and_the_rest_is_paid_for() {
    let folder = recorded_loop();
    let (name, mut trace) = (files(&folder).pop_first().unwrap().0, only_trace(&folder));
    // Longer than the test would wait.
    trace["trips"][0]["timing"]["total_ms"] = json!(3e6);
    folder.write(&format!("traces/{name}"), trace.to_string());
    let (take, [first, second]) = (Take::new(&folder, RESUME), tool_loop("stock", "none"));
    assert!(take.reuses(CHAT, &first.0).contains("\"prompt_tokens\":431"));
    take.pays(CHAT, &second.0, &second.1.replace("977", "979"));
    take.proxy.stop();
    let new = only_trace(&folder);
    for member in ["reply", "usage", "timing"] {
        assert_eq!(new["trips"][0][member], trace["trips"][0][member]);
    }
    assert_eq!(new["trips"][1]["usage"]["input"], 979);
    assert!(new["trips"][1]["timing"]["gap_ms"].as_f64().unwrap() > 0.0);
    assert!(new["notes"][0].as_str().unwrap().contains("cache miss"));
}

#[test]
fn any_difference_in_a_request_is_paid_for() {
    let folder = recorded(&["Rivers?"]);
    let (take, same) = (Take::new(&folder, RESUME), question("Rivers?", false));
    for (member, value) in [
        ("model", json!("gpt-4o-mini")),
        ("temperature", json!(0.5)),
        ("max_tokens", json!(5)),
        ("reasoning_effort", json!("high")),
        ("service_tier", json!("flex")),
        ("prompt_cache_key", json!("a")),
        ("never_heard_of", json!(true)),
        ("messages", json!([{"role": "user", "content": "Rivers? "}])),
        ("messages", json!([{"role": "user", "content": "Rivers?", "never_heard_of": 1}])),
        ("tools", json!([{"type": "function", "function": {"name": "map"}}])),
    ] {
        let mut request: Value = serde_json::from_str(&same).unwrap();
        request[member] = value;
        take.pays(CHAT, &request.to_string(), &answer("Another."));
    }
    take.pays(&format!("{CHAT}\r\nanthropic-beta: longer"), &same, &answer("Another."));
    assert!(take.reuses(CHAT, &same).contains("On Rivers?"));

    let folder = recorded(&["Rivers?"]);
    for (name, text) in files(&folder) {
        folder.write(&format!("traces/{name}"), text.replace("127.0.0.1", "another.test"));
    }
    Take::new(&folder, RESUME).pays(CHAT, &same, &answer("From this host."));
}

#[test]
fn a_harmless_field_is_not_paid_for() {
    let folder = recorded(&["Rivers?"]);
    let mut request: Value = serde_json::from_str(&question("Rivers?", false)).unwrap();
    (request["metadata"], request["user"]) = (json!({"run": "7"}), json!("u7"));
    assert!(Take::new(&folder, RESUME).reuses(CHAT, &request.to_string()).contains("On Rivers?"));
}

#[test]
fn a_name_that_the_user_gave_stays_with_its_task() {
    for flag in ["--resume", "--replace"] {
        let folder = recorded(&["Rivers?", "Hills?", "Lakes?"]);
        let rivers = folder.read("traces/recording1.json").replace(r#""rivers""#, r#""Long rivers""#);
        let traces = folder.write("traces/recording1.json", rivers).path().join("traces");
        fs::rename(traces.join("recording1-2.json"), traces.join("high.json")).unwrap();
        let take = Take::new(&folder, &[flag]);
        for text in ["Lakes?", "Hills?", "Rivers?"] {
            take.pays(CHAT, &question(text, false).replace("gpt-4o", "gpt-4.1"), &answer("Anew."));
        }
        take.proxy.stop();
        let names = files(&folder).into_iter().map(|(file, text)| {
            assert!(text.contains("Anew."));
            format!("{file} {}", serde_json::from_str::<Value>(&text).unwrap()["name"])
        });
        let expected = [r#"high.json "hills""#, r#"lakes.json "lakes""#, r#"recording1.json "Long rivers""#];
        assert_eq!(Vec::from_iter(names), expected);
    }
}

#[test]
fn names_hold_no_long_number_and_stripped_files_no_question() {
    let folder = recorded(&["Track order 1, card 4111111111111111", "Call 555 0134 77 about order 202"]);
    let names =
        files(&folder).into_values().map(|it| serde_json::from_str::<Value>(&it).unwrap()["name"].take());
    assert_eq!(Vec::from_iter(names), ["call_about_order_202", "track_order_1_card"]);
    assert_eq!(folder.run(&["import", "traces", "--strip", "--out", "shared/traces"]).code, 0);
    for name in ["conversation", "conversation-2"] {
        assert!(!folder.read(&format!("shared/traces/{name}.json")).contains("order"));
    }
}

#[test]
fn a_stored_response_is_continued_and_a_cache_key_may_be_drawn_anew() {
    let request = |text: &str, key: &str, before: Option<&str>| {
        json!({"model": "gpt-4o", "input": text, "prompt_cache_key": key, "previous_response_id": before})
            .to_string()
    };
    let response = |id: &str| {
        let said =
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": id}]});
        let usage = json!({"input_tokens": 9, "output_tokens": 2});
        json!({"id": id, "object": "response", "status": "completed", "output": [said], "usage": usage})
            .to_string()
    };
    let folder = Folder::new();
    let take = Take::new(&folder, &[]);
    take.pays(RESPONSES, &request("One?", "a", None), &response("resp_1"));
    take.pays(RESPONSES, &request("Two?", "a", Some("resp_1")), &response("resp_2"));
    take.proxy.stop();
    let take = Take::new(&folder, RESUME);
    assert!(take.reuses(RESPONSES, &request("One?", "b", None)).contains("resp_1"));
    take.pays(RESPONSES, &request("Two?", "c", Some("resp_1")), &response("resp_3"));
    assert!(take.reuses(RESPONSES, &request("Two?", "b", Some("resp_1"))).contains("resp_2"));
}

#[test]
fn a_redacted_reply_is_not_handed_to_the_agent() {
    let (folder, flags) = (Folder::new(), ["--resume", "--set", "record.redact=Elbe"]);
    for _ in 0..2 {
        let take = Take::new(&folder, &flags);
        take.pays(CHAT, &question("Rivers?", false), &answer("The Elbe."));
        take.proxy.stop();
    }
}

#[test]
fn a_renamed_tool_replays_and_is_billed_as_if_the_client_had_sent_the_difference() {
    const LONG: &str = "look_up_the_stock_of_one_item_in_every_warehouse";
    let folder = recorded_loop();
    let before = files(&folder);
    assert_eq!(folder.run(&["import", "traces", "--rename-tool", "stock=between"]).code, 0);
    assert_eq!(folder.run(&["import", "traces", "--rename-tool", &format!("between={LONG}")]).code, 0);

    let mock = Listening::start(&folder, &["serve", "traces"]);
    let replies = tool_loop(LONG, "12").map(|(request, _)| mock.send(CHAT, &request).json());
    assert_eq!(replies[0]["choices"][0]["message"]["tool_calls"][0]["function"]["name"], LONG);
    // The name stands once in the tools, and then in the call and its result too.
    let grown = |trip: usize, kind: &str, was: u64| replies[trip]["usage"][kind].as_u64().unwrap() - was;
    let name = grown(0, "prompt_tokens", 431);
    assert!((8..14).contains(&name), "{name}");
    assert!(grown(1, "prompt_tokens", 977) >= 2 * name && grown(0, "completion_tokens", 17) == name);
    let variant = &folder.json(&["run", "traces"])["variants"][0];
    assert_eq!(variant["per_conversation"]["input_tokens"]["basis"], "recounted");
    assert_eq!(mean(variant, "input_tokens") as u64, 431 + 977 + name + grown(1, "prompt_tokens", 977));

    let (take, [(request, reply), _]) = (Take::new(&folder, RESUME), tool_loop(LONG, "12"));
    take.pays(CHAT, &request, &reply);
    take.proxy.end(libc::SIGKILL);
    assert_eq!(folder.run(&["import", "traces", "--rename-tool", &format!("{LONG}=stock")]).code, 0);
    assert_eq!(files(&folder), before);
}

#[test]
fn each_upstream_gets_only_the_calls_of_its_own_sdk() {
    let (folder, first, second) = (Folder::new(), Upstream::new(), Upstream::new());
    let named = [format!("openai={}", first.url()), format!("anthropic={}", second.url())];
    let script =
        r#"echo "$OPENAI_BASE_URL $ANTHROPIC_BASE_URL $TOOLFARE_URL_2" >urls; mv urls told; exec sleep 60"#;
    let mut proxy =
        Listening::recorder(&folder, &named[0], &["--upstream", &named[1], "--", "sh", "-c", script]);
    let mut client = proxy.send(CHAT, &question("Rivers?", false));
    first.answer("200 OK", answer("The Elbe."));
    client.message();
    let told = (0..6000).find_map(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        fs::read_to_string(folder.path().join("told")).ok()
    });
    let urls = Vec::from_iter(told.as_ref().unwrap().split_whitespace());
    assert_eq!((urls[0], urls[1]), (&*format!("{}/v1", proxy.url), urls[2]));

    proxy.url = urls[1].into();
    let mut client = proxy.send("POST /v1/messages\r\nx-api-key: second", &question("Hills?", false));
    let usage = json!({"input_tokens": 7, "output_tokens": 3});
    let reply = json!({"type": "message", "role": "assistant", "content": [{"type": "text", "text": "The Harz."}], "usage": usage});
    assert!(second.answer("200 OK", reply.to_string()).contains("x-api-key: second"));
    client.message();
    first.0.set_nonblocking(true).unwrap();
    assert_eq!(first.0.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert!(proxy.stop().contains("2 trips of 2 conversations"));
}

#[test]
fn serve_gives_and_resets_the_figures_so_far() {
    let folder = recorded_loop();
    let (mock, [(first, _), (second, _)]) =
        (Listening::start(&folder, &["serve", "traces"]), tool_loop("stock", "12"));
    let figures = |line: &str| {
        let variant = &mock.send(line, "").json()["variants"][0];
        let count = |place: &str| variant.pointer(place).and_then(Value::as_u64).unwrap_or(0);
        ["/requests/answered", "/per_conversation/input_tokens/sum", "/outcomes/completed"].map(count)
    };
    for _ in 0..2 {
        assert_eq!(figures("GET /toolfare/result"), [0, 0, 0]);
        mock.send(CHAT, &first).message();
        assert_eq!(figures("GET /toolfare/result"), [1, 431, 0]);
        mock.send(CHAT, &second).message();
        assert!(mock.send("GET /toolfare/reset", "").text().starts_with("HTTP/1.1 404"));
        assert_eq!(figures("POST /toolfare/reset"), [2, 431 + 977, 1]);
    }
    mock.stop();
}
