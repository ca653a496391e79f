//! Keeps the scenario's JSON Schema, and the tables of its reference page, as the product has them.

use serde_json::Value;

use crate::docs::{assert_current, read};
use crate::support::Folder;
use crate::traces::rounds;

const PAGE: &str = "docs/reference/scenario.md";
const MARK: &str = "<!-- The tables below are made from the JSON Schema. -->\n";

fn schema_file() -> String {
    let folder = Folder::new();
    assert_eq!(folder.write("a.json", rounds(&[1]).to_string()).run(&["init"]).code, 0);
    folder.read("toolfare.schema.json")
}

#[test]
fn the_published_schema_is_current() {
    assert_current("docs/toolfare.schema.json", &schema_file());
}

#[test]
fn the_reference_describes_every_key() {
    let schema: Value = serde_json::from_str(&schema_file()).unwrap();
    let (tables, plain): (Vec<_>, Vec<_>) = members(&schema).partition(|(_, key)| !below("", key).is_empty());
    let mut text = section("Top level", "", plain.iter().map(|(name, key)| ((*name).to_owned(), *key)));
    for (name, table) in tables {
        // A variant repeats the other tables.
        let is_repeated = |path: &str| {
            let first = path.strip_prefix("variants.NAME.").and_then(|rest| rest.split('.').next());
            first.is_some_and(|first| !below("", &schema["properties"][first]).is_empty())
        };
        let keys = below(name, table).into_iter().filter(|(path, _)| !is_repeated(path));
        text += &section(&format!("`{name}`"), &format!("{}\n\n", meaning(name, table)), keys);
    }
    let page = read(PAGE);
    let (prose, _) = page.split_once(MARK).unwrap();
    assert_current(PAGE, &format!("{prose}{MARK}{text}"));
}

#[test]
fn the_example_in_the_reference_merges_as_it_says() {
    let page = read(PAGE);
    let example = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let folder = Folder::new();
    folder.write("toolfare.toml", example).write("traces/a.json", rounds(&[1, 1]).to_string());
    let seconds = |flags: &[&str]| {
        let result = folder.json(&[&["run"], flags].concat());
        ["today", "slow"].map(|name| crate::support::mean(crate::support::variant(&result, name), "seconds"))
    };
    // Three trips, each with the same time for its output.
    let [today, slow] = seconds(&[]);
    assert!(today > 3.0 * 0.5 && (slow - today - 3.0 * 1.5).abs() < 0.01, "{today} {slow}");
    assert_eq!(seconds(&["--set", "provider.latency.first_token=2s"]), [slow, slow]);
}

fn section<'a>(title: &str, opening: &str, keys: impl Iterator<Item = (String, &'a Value)>) -> String {
    let row =
        |(path, key): (String, &Value)| format!("| `{path}` | {} | {} |\n", kind(key), meaning(&path, key));
    format!(
        "\n### {title}\n\n{opening}| Key | Value | Meaning |\n|---|---|---|\n{}",
        String::from_iter(keys.map(row))
    )
}

fn meaning(path: &str, key: &Value) -> String {
    let text = key["description"].as_str().unwrap_or_else(|| panic!("`{path}` has no description"));
    format!("{}.", Vec::from_iter(text.split_whitespace()).join(" ").trim_end_matches('.'))
        .replace('|', "\\|")
}

/// A schema and its alternatives.
fn forms(key: &Value) -> Vec<&Value> {
    let others = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|it| key[it].as_array()).flatten();
    [key].into_iter().chain(others.flat_map(forms)).collect()
}

fn members(key: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let tables = forms(key).into_iter().filter_map(|form| form["properties"].as_object());
    tables.flatten().map(|(name, member)| (name.as_str(), member))
}

/// Every key below this one, with its path.
fn below<'a>(path: &str, key: &'a Value) -> Vec<(String, &'a Value)> {
    let mut keys = Vec::new();
    for (name, member) in members(key) {
        let path = format!("{path}.{name}");
        keys.push((path.clone(), member));
        keys.extend(below(&path, member));
    }
    for form in forms(key) {
        keys.extend(form.get("items").into_iter().flat_map(|item| below(path, item)));
        let named = form.get("additionalProperties").into_iter();
        keys.extend(named.flat_map(|member| below(&format!("{path}.NAME"), member)));
    }
    keys
}

/// The values that a key takes, in TOML's words.
fn kind(key: &Value) -> String {
    if key["type"].as_array().is_some_and(|types| types.len() > 2) {
        return "bound".into();
    }
    let mut kinds: Vec<String> = Vec::new();
    for form in forms(key) {
        let names = form["enum"].as_array().into_iter().flatten().chain(form.get("const"));
        let names = Vec::from_iter(names.filter_map(Value::as_str).map(|name| format!("`{name}`")));
        let json_type = form["type"].as_str().or(form["type"][0].as_str()).filter(|_| names.is_empty());
        kinds.extend(match (json_type, form["examples"][0].as_str()) {
            (Some("string"), Some(example)) if example.contains('/') => Some("rate".into()),
            (Some("string"), Some(_)) => Some("duration".into()),
            (Some("string"), None) => Some("text".into()),
            (Some("array"), _) => {
                Some(format!("list of {}", kind(&form["items"]).replace("table", "tables")))
            }
            (Some("object"), _) => Some("table".into()),
            (other, _) => other.filter(|it| *it != "null").map(String::from),
        });
        kinds.extend(names);
    }
    kinds.dedup();
    kinds.join(", ")
}
