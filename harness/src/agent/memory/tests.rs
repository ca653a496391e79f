use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;

const NOTE: &str = "/memories/a.md";

fn store_of(files: &[(&str, &str)]) -> Result<Store, String> {
    Store::with_files(&files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect())
}

fn sample() -> Store {
    let note = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";
    store_of(&[
        (NOTE, note),
        ("/memories/d/b.md", "bbb"),
        ("/memories/d/e/c.md", "ccc"),
        ("/memories/d2", "x"),
    ])
    .unwrap()
}

fn succeed(store: &mut Store, command: Value) -> String {
    let result = store.execute(&command.to_string());
    assert!(!is_failure(&result), "{command}: {result}");
    result
}

/// The lines after the heading.
fn viewed(store: &mut Store, path: &str) -> Vec<String> {
    let result = succeed(store, json!({ "command": "view", "path": path }));
    result.lines().skip(1).map(|line| line.trim_start().to_owned()).collect()
}

#[test]
fn the_definition_and_prompt_are_as_large_as_uc_ais() {
    let tool = definition(Protocol::OpenAiResponses);
    assert_eq!(
        (PROMPT.len(), tool.description.len(), tool.parameters.unwrap().text().len()),
        (628, 1_100, 1_325)
    );
    let for_gemini = definition(Protocol::Gemini).parameters.unwrap().to_value();
    assert_eq!(
        for_gemini.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["type", "properties", "required"]
    );
}

#[test]
fn results_are_as_large_as_uc_ais() {
    let mut store = Store::default();
    let other = "/memories/b.md";
    for (command, bytes) in [
        (json!({ "command": "view", "path": "/memories" }), 80),
        (json!({ "command": "create", "path": NOTE, "file_text": "" }), 30 + NOTE.len()),
        (json!({ "command": "view", "path": NOTE }), 41 + NOTE.len()),
        (json!({ "command": "insert", "path": NOTE, "insert_line": 0, "insert_text": "x" }), 26 + NOTE.len()),
        (json!({ "command": "str_replace", "path": NOTE, "old_str": "x" }), 32),
        (json!({ "command": "rename", "old_path": NOTE, "new_path": other }), 25 + NOTE.len() + other.len()),
        (json!({ "command": "delete", "path": other }), 21 + other.len()),
    ] {
        assert_eq!(succeed(&mut store, command.clone()).len(), bytes, "{command}");
    }
    assert_eq!(store, Store::default());
}

#[test]
fn a_directory_is_listed_two_levels_deep() {
    let expected = [
        "41B\t/memories",
        "34B\t/memories/a.md",
        "6B\t/memories/d",
        "3B\t/memories/d/b.md",
        "3B\t/memories/d/e",
        "1B\t/memories/d2",
    ];
    assert_eq!(viewed(&mut sample(), "/memories/"), expected);
}

#[test]
fn a_range_counts_from_one_and_minus_one_is_the_end() {
    let view =
        |range| succeed(&mut sample(), json!({ "command": "view", "path": NOTE, "view_range": range }));
    assert!(view([2, 3]).ends_with(":\n     2\ttwo\n     3\tthree\n"));
    assert!(view([7, -1]).ends_with(":\n     7\tseven\n"));
}

#[test]
fn a_replacement_shows_two_lines_on_each_side() {
    let command = json!({ "command": "str_replace", "path": NOTE, "old_str": "four", "new_str": "é" });
    let result = succeed(&mut sample(), command);
    assert!(result.ends_with(":\n     2\ttwo\n     3\tthree\n     4\té\n     5\tfive\n     6\tsix"));
}

#[test]
fn create_overwrites_and_insert_adds_whole_lines() {
    let mut store = sample();
    succeed(&mut store, json!({ "command": "create", "path": NOTE, "file_text": "b", "old_str": null }));
    for (line, text) in [(0, "a\n"), (2, "d"), (2, "c")] {
        succeed(
            &mut store,
            json!({ "command": "insert", "path": NOTE, "insert_line": line, "insert_text": text }),
        );
    }
    assert_eq!(viewed(&mut store, NOTE), ["1\ta", "2\tb", "3\tc", "4\td"]);
}

#[test]
fn rename_and_delete_take_a_whole_directory_and_not_its_namesakes() {
    let mut store = sample();
    succeed(&mut store, json!({ "command": "rename", "old_path": "/memories/d", "new_path": "/memories/a" }));
    assert_eq!(viewed(&mut store, "/memories/a/e/c.md"), ["1\tccc"]);
    succeed(&mut store, json!({ "command": "delete", "path": "/memories/a" }));
    assert_eq!(
        viewed(&mut store, "/memories"),
        ["35B\t/memories", "34B\t/memories/a.md", "1B\t/memories/d2"]
    );
}

#[test]
fn a_failed_command_says_why_and_changes_nothing() {
    let create = |path: &str| json!({ "command": "create", "path": path, "file_text": "" });
    let view = |range: [i64; 2]| json!({ "command": "view", "path": NOTE, "view_range": range });
    let insert = |line: i64, text: &str| json!({ "command": "insert", "path": NOTE, "insert_line": line, "insert_text": text });
    let rename = |from: &str, to: &str| json!({ "command": "rename", "old_path": from, "new_path": to });
    for (command, reason) in [
        (json!({ "command": "list" }), "unknown variant"),
        (json!({ "command": "create", "path": NOTE }), "file_text"),
        (json!({ "command": "view", "path": "/memories/x" }), "does not exist"),
        (json!({ "command": "delete", "path": "/memories/x" }), "does not exist"),
        (json!({ "command": "delete", "path": "/memories" }), "cannot be deleted"),
        (json!({ "command": "str_replace", "path": "/memories/d", "old_str": "b" }), "no file"),
        (create("/memories"), "already exists"),
        (create("/memories/a.md/x"), "inside a file"),
        (create("/memories2/x"), "must start with /memories"),
        (create("/memories/../x"), "stay inside"),
        (view([0, 1]), "lines 1 to 7"),
        (view([3, 2]), "lines 1 to 7"),
        (view([1, 8]), "lines 1 to 7"),
        (insert(8, "x"), "to 7"),
        (insert(-1, "x"), "from 0"),
        (insert(0, &"x".repeat(99_966)), "100000 characters"),
        (rename(NOTE, "/memories/d"), "already exists"),
        (rename("/memories/x", "/memories/y"), "does not exist"),
        (rename("/memories", "/memories/y"), "cannot be deleted or renamed"),
        (rename("/memories/d", "/memories/d/y"), "into itself"),
    ] {
        let mut store = sample();
        let result = store.execute(&command.to_string());
        assert!(result.starts_with("Error: ") && result.contains(reason), "{result}");
        assert_eq!(store, sample());
    }
}

#[test]
fn a_replacement_needs_exactly_one_match() {
    for old in ["", "z", "b", "bb"] {
        let command = json!({ "command": "str_replace", "path": "/memories/d/b.md", "old_str": old });
        let result = sample().execute(&command.to_string());
        assert!(result.starts_with("No replacement") && is_failure(&result), "{old}: {result}");
    }
}

#[test]
fn the_first_files_keep_to_the_same_rules() {
    let many =
        |count| -> BTreeMap<_, _> { (0..count).map(|n| (format!("/memories/{n}"), String::new())).collect() };
    assert!(Store::with_files(&many(1_000)).is_ok());
    assert!(Store::with_files(&many(1_001)).unwrap_err().contains("at most 1000 files"));
    assert!(store_of(&[(NOTE, &"é".repeat(100_000))]).is_ok());
    assert!(store_of(&[("notes.md", "")]).unwrap_err().contains("notes.md must start with /memories"));
}
