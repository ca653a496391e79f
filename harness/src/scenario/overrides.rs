//! `--set KEY=VALUE`, and the merging of settings.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use schemars::Schema;
use toml::{Table, Value};

use super::Config;
use super::keys::{Key, schema_of};
use crate::failure::Failure;

static CONFIG_SCHEMA: LazyLock<Schema> = LazyLock::new(schema_of::<Config>);

/// One key and its new value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Override {
    path: Vec<String>,
    value: Value,
}

impl Override {
    /// `value` is TOML, or as people type it in a shell: bare text, `a,b` for a list, `True`.
    pub(crate) fn new(key: &str, value: &str) -> Result<Self, String> {
        let path = split_key(key.trim());
        let names: Vec<&str> = path.iter().map(String::as_str).collect();
        let root = Key(CONFIG_SCHEMA.as_value());
        let schema = find(root, root, &names, 0)?;
        // TOML would drop the sign of `+2`, which makes a limit relative.
        let is_signed_limit = names[0] == "limits" && value.trim_start().starts_with(['+', '-']);
        let value = if is_signed_limit { value.into() } else { read_value(value, schema) };
        check_members(root, &value, &names)?;
        Ok(Self { path, value })
    }

    pub(crate) fn key(&self) -> String {
        self.path.join(".")
    }

    pub(crate) fn all(settings: &[(&str, &str)]) -> Result<Vec<Self>, Failure> {
        settings.iter().map(|(key, value)| Self::new(key, value).map_err(Failure::Input)).collect()
    }

    pub(crate) fn value(&self) -> serde_json::Value {
        serde_json::json!(self.value)
    }

    pub(super) fn apply(&self, settings: &mut Table) {
        let nest = |inner, name: &String| Value::Table(Table::from_iter([(name.clone(), inner)]));
        if let Value::Table(nested) = self.path.iter().rev().fold(self.value.clone(), nest) {
            merge(settings, &nested);
        }
    }
}

impl FromStr for Override {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as agent.max_tool_calls=20")?;
        Self::new(key, value)
    }
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Value::String(text) => write!(f, "{}={text}", self.key()),
            value => write!(f, "{}={value}", self.key()),
        }
    }
}

/// Tables merge key by key; any other value replaces the one before.
pub(super) fn merge(base: &mut Table, changes: &Table) {
    for (name, change) in changes {
        match (base.get_mut(name), change) {
            (Some(Value::Table(base)), Value::Table(changes)) => merge(base, changes),
            _ => drop(base.insert(name.clone(), change.clone())),
        }
    }
}

/// Splits at dots, except inside double quotes.
fn split_key(key: &str) -> Vec<String> {
    let mut quoted = false;
    let is_separator = |character| {
        quoted ^= character == '"';
        character == '.' && !quoted
    };
    key.split(is_separator).map(|name| name.trim_matches('"').to_owned()).collect()
}

fn find<'a>(root: Key<'a>, at: Key<'a>, path: &[&str], depth: usize) -> Result<Key<'a>, String> {
    let Some(name) = path.get(depth) else { return Ok(at) };
    let child = at.child(name).ok_or_else(|| {
        // A misspelt table hides the key below it, which says best what was meant.
        let hint =
            if depth > 1 && depth + 1 < path.len() { " Put a name with a dot in double quotes." } else { "" };
        format!("{}{hint}", root.unknown(path))
    })?;
    find(root, child, path, depth + 1)
}

fn check_members(root: Key<'_>, value: &Value, path: &[&str]) -> Result<(), String> {
    for (name, member) in value.as_table().into_iter().flatten() {
        let path = [path, &[name.as_str()]].concat();
        find(root, root, &path, 0)?;
        check_members(root, member, &path)?;
    }
    Ok(())
}

fn read_value(text: &str, schema: Key<'_>) -> Value {
    let trimmed = text.trim();
    if let Some(word) = schema.choice(trimmed).filter(|_| !schema.accepts("array")) {
        return word.into();
    }
    let toml = trimmed.parse::<Value>().ok();
    if schema.accepts("array") && !toml.as_ref().is_some_and(Value::is_array) {
        // Commas and brackets are part of a pattern.
        if schema.accepts_patterns() {
            return Value::Array(vec![toml.filter(Value::is_str).unwrap_or_else(|| text.into())]);
        }
        let items =
            trimmed.trim_matches(['[', ']']).split(',').map(str::trim).filter(|item| !item.is_empty());
        return Value::Array(items.map(|item| item.parse().unwrap_or_else(|_| item.into())).collect());
    }
    match toml {
        Some(value) if value.is_str() || !schema.accepts_only_text() => value,
        _ if schema.accepts("boolean") => trimmed.to_lowercase().parse().map_or(text.into(), Value::Boolean),
        _ => text.into(),
    }
}
