//! Vertex can stream a call's arguments as values at JSON paths, in parts that follow the call's name.

use serde_json::{Value, json};

use crate::shared::node::Node;

/// No deeper than a JSON parser would go.
const MAX_STEPS: usize = 100;

/// Adds the pieces in one `functionCall` to the arguments so far.
pub(super) fn add(arguments: &mut Value, function: &Node) {
    for piece in function.any_case("partialArgs").items() {
        let path = piece.any_case("jsonPath").str().trim_start_matches('$');
        let slot = path
            .split(['.', '['])
            .filter(|step| !step.is_empty())
            .take(MAX_STEPS)
            .fold(&mut *arguments, enter);
        let value =
            piece.any_case("stringValue").or(piece.any_case("numberValue")).or(piece.any_case("boolValue"));
        match (slot, value.as_str()) {
            (Value::String(begun), Some(more)) => begun.push_str(more),
            (slot, _) => *slot = json!(value),
        }
    }
}

/// The member or item that `step` names, made if it is new. Items come in order.
fn enter<'a>(parent: &'a mut Value, step: &str) -> &'a mut Value {
    let index = step.strip_suffix(']').and_then(|digits| digits.parse::<usize>().ok());
    match (index, &*parent) {
        (Some(_), Value::Array(_)) | (None, Value::Object(_)) => {}
        (Some(_), _) => *parent = json!([]),
        (None, _) => *parent = json!({}),
    }
    match (index, parent) {
        (Some(index), Value::Array(items)) => {
            let index = index.min(items.len());
            items.resize(items.len().max(index + 1), Value::Null);
            &mut items[index]
        }
        (_, object) => &mut object[step.trim_matches(['\'', '"', ']'])],
    }
}
