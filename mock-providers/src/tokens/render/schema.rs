//! Reading a JSON Schema.

use std::collections::HashSet;

use serde_json::{Map, Value};

/// Definitions that refer to each other can expand without end, or double at every level.
const MAX_EXPANSIONS: usize = 256;
const MAX_OPEN: usize = 8;

/// Follows `$ref`s, since providers write each definition out where it is used.
pub(super) struct References<'a> {
    root: &'a Value,
    /// How many times a definition is written inside itself.
    max_repeats: usize,
    open: Vec<&'a str>,
    expansions: usize,
}

impl<'a> References<'a> {
    pub(super) fn new(root: &'a Value, max_repeats: usize) -> Self {
        Self { root, max_repeats, open: Vec::new(), expansions: 0 }
    }

    /// The definition that `schema` refers to, if it is to be written out. `leave` it afterwards.
    pub(super) fn enter(&mut self, schema: &'a Value) -> Option<&'a Value> {
        let pointer = schema["$ref"].as_str()?.strip_prefix('#')?;
        let repeats = self.open.iter().filter(|&&open| open == pointer).count();
        if repeats > self.max_repeats || self.open.len() == MAX_OPEN || self.expansions == MAX_EXPANSIONS {
            return None;
        }
        let definition = self.root.pointer(pointer)?;
        self.open.push(pointer);
        self.expansions += 1;
        Some(definition)
    }

    pub(super) fn leave(&mut self) {
        self.open.pop();
    }
}

pub(super) fn properties(schema: &Value) -> Option<&Map<String, Value>> {
    schema["properties"].as_object().filter(|properties| !properties.is_empty())
}

pub(super) fn required(schema: &Value) -> HashSet<&str> {
    list(&schema["required"]).iter().filter_map(Value::as_str).collect()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string without its quotes, or any other value as JSON.
pub(super) fn bare(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Drops what OpenAI enforces while decoding and does not show to the model.
pub(super) fn remove_constraints(schema: &mut Value) {
    match schema {
        Value::Object(members) => {
            members.retain(|key, value| {
                value.is_object() || !matches!(key.as_str(), "required" | "additionalProperties" | "$schema")
            });
            members.values_mut().for_each(remove_constraints);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_constraints),
        _ => {}
    }
}
