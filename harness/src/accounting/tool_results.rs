//! What a thread's tools returned, without the content.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use toolfare_results::ResultRecord;
use toolfare_wire::{Part, Role, ToolResult};

use super::split::digest_without_digits;
use super::steady::Asked;

/// Only Anthropic's protocol flags an error. Elsewhere, frameworks and tools begin one like this.
static ERROR_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let openings =
        r"\w*(error|exception)|an (\w+ )?error|traceback|failed|timed out|timeout|unable to|could not";
    Regex::new(&format!(r"(?i-u)^[[:punct:]\s]*({openings})\b")).expect("the pattern is valid")
});

/// The results that each trip brought after the model's last turn, in the order of the calls.
pub(super) fn of(trips: &[Asked<'_>]) -> Vec<ResultRecord> {
    let mut records = Vec::new();
    for tries in trips.chunk_by(|a, b| a.event.trip == b.event.trip) {
        let messages = &tries[0].request.messages;
        let Some(turn) = messages.iter().rposition(|message| message.role == Role::Assistant) else {
            continue;
        };
        let calls = messages[turn].parts.iter().filter_map(Part::as_call);
        let order: HashMap<&str, usize> = calls.map(|call| call.id.as_str()).zip(0..).collect();
        let parts = messages[turn..].iter().flat_map(|message| message.parts.iter());
        let mut results: Vec<&ToolResult> = parts.filter_map(Part::as_result).collect();
        results.sort_by_key(|result| order.get(result.id.as_str()));
        records.extend(results.into_iter().map(record));
    }
    records
}

fn record(result: &ToolResult) -> ResultRecord {
    let json =
        serde_json::from_str::<Value>(&result.content).ok().filter(|it| it.is_object() || it.is_array());
    // Compact JSON is the same whether or not it was written with escapes and indents.
    let text = json.as_ref().map_or_else(|| result.content.to_string(), Value::to_string);
    let shape = json.as_ref().map_or("text".into(), shape);
    ResultRecord {
        tool: if result.name.is_empty() { "an unnamed tool".into() } else { result.name.to_string() },
        bytes: text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count() as u64,
        shape: if result.attachments.is_empty() { shape } else { format!("{shape} with attachments") },
        error: result.is_error || json.as_ref().map_or_else(|| ERROR_TEXT.is_match(&text), reports_an_error),
    }
}

fn reports_an_error(result: &Value) -> bool {
    let is_set = |value: &Value| match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::Bool(true) | Value::Object(_) => true,
    };
    result.as_object().into_iter().flatten().any(|(key, value)| match key.to_lowercase().as_str() {
        "error" | "errors" | "iserror" | "is_error" | "exception" => is_set(value),
        "ok" | "success" => *value == false,
        "status" => {
            value.as_str().is_some_and(|it| ["error", "failed", "refused"].contains(&&*it.to_lowercase()))
        }
        // Gemini takes only objects, so its SDKs wrap a tool's text.
        "result" | "output" => value.as_str().is_some_and(|text| ERROR_TEXT.is_match(text)),
        _ => false,
    })
}

/// A digest of the paths to its values, and of their types. Order and repetition are left out.
fn shape(result: &Value) -> String {
    let (mut paths, mut pending) = (BTreeSet::new(), vec![(String::new(), result)]);
    while let Some((path, value)) = pending.pop() {
        let leaf = match value {
            Value::Object(members) => {
                pending.extend(members.iter().map(|(key, member)| (format!("{path}.{key}"), member)));
                continue;
            }
            Value::Array(items) => {
                pending.extend(items.iter().map(|item| (format!("{path}[]"), item)));
                continue;
            }
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
        };
        paths.insert(format!("{}:{leaf};", path.replace(|it: char| it.is_ascii_digit(), "")));
    }
    let kind = if result.is_object() { "object" } else { "array" };
    format!("{kind} {}", digest_without_digits(paths.iter().map(String::as_str)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_text(content: &str) -> ResultRecord {
        record(&ToolResult { content: content.into(), ..ToolResult::default() })
    }

    #[test]
    fn layout_and_key_order_change_nothing() {
        let pretty = "{\n  \"b\": [1, 2],\n  \"a\": \"K\\u00f6ln\"\n}";
        assert_eq!(of_text(r#"{"a":"Köln","b":[1,2]}"#), of_text(pretty));
        for other in [r#"{"a":"Köln","b":[]}"#, r#"{"a":null,"b":[1]}"#, r#"{"b":[1]}"#, "Köln"] {
            assert_ne!(of_text(other).shape, of_text(pretty).shape, "{other}");
        }
    }

    #[test]
    fn errors_are_known_by_how_they_begin_or_by_their_keys() {
        let errors = [
            "An error occurred while running the tool. Please try again.",
            "Error: no such order",
            "KeyError('A-1')",
            "[ERROR] down",
            r#"{"error":"down"}"#,
            r#"{"ok":false}"#,
            r#"{"result":"Error: down"}"#,
        ];
        errors.into_iter().for_each(|text| assert!(of_text(text).error, "{text}"));
        let others = ["No error was found", "Errors: 0", r#"{"error":null,"errors":[]}"#, r#"{"ok":true}"#];
        others.into_iter().for_each(|text| assert!(!of_text(text).error, "{text}"));
    }
}
