use std::fs::File;

use serde_json::{Value, json};

use crate::support::Folder;

/// 3 tokens to open the reply, 4 around the message, and 1 for each of these words.
fn chat(words: &str) -> Value {
    json!({"protocol": "openai-chat", "model": "gpt-4o", "request": {"messages": [{"role": "user", "content": words}]}})
}

fn answers(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["input_tokens"].clone()).collect()
}

#[test]
fn answers_each_line_of_a_file_or_of_stdin_however_it_was_saved() {
    let folder = Folder::new();
    let text = format!("\u{feff}{}\r\n\r\n{}", chat("Hello"), chat("Hello café"));
    folder.write("utf8.jsonl", &text);
    folder.write("utf16.jsonl", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let expected = "{\"input_tokens\":8}\n{\"input_tokens\":9}\n";
    for name in ["utf8.jsonl", "utf16.jsonl"] {
        let ran = folder.run(&["count", name]);
        assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (0, expected, ""));
    }
    let stdin = File::open(folder.path().join("utf8.jsonl")).unwrap();
    assert_eq!(folder.command(&["count"]).stdin(stdin).output().unwrap().stdout, expected.as_bytes());
}

#[test]
fn an_anchor_leaves_only_the_difference_to_estimate() {
    let mut line = chat("Hello there again");
    line["anchor"] = json!({"request": chat("Hello")["request"], "input_tokens": 500});
    let folder = Folder::new();
    assert_eq!(answers(&folder.write("in", line.to_string()).run(&["count", "in"]).stdout), [502]);
}

#[test]
fn a_bad_line_is_named_and_the_rest_stay_in_step() {
    let no_model = json!({"protocol": "gemini", "request": {"contents": []}});
    let wrong_shape =
        json!({"protocol": "anthropic", "model": "claude-sonnet-4-6", "request": {"input": "Hi"}});
    let folder = Folder::new();
    let ran = folder
        .write("in", format!("{{\n{no_model}\n{wrong_shape}\n{}\n", chat("Hello")))
        .run(&["count", "in"]);
    assert_eq!(ran.code, 2);
    assert_eq!(answers(&ran.stdout), [Value::Null, Value::Null, Value::Null, json!(8)]);
    for message in
        ["in, line 1: EOF", "in, line 2: missing field `model`", "in, line 3: request:", "messages"]
    {
        assert!(ran.stderr.contains(message), "{}", ran.stderr);
    }
    assert!(folder.refused(&["count", "absent.jsonl"]).contains("absent.jsonl"));
}

#[test]
fn an_unknown_model_is_counted_with_one_warning() {
    let mut line = chat("Hello");
    line["model"] = "support-bot".into();
    let folder = Folder::new();
    let ran = folder.write("in", format!("{line}\n{line}\n")).run(&["count", "in"]);
    assert_eq!((ran.code, answers(&ran.stdout)), (0, vec![json!(8); 2]));
    assert_eq!(ran.stderr.matches("support-bot is not a known model").count(), 1);
}
