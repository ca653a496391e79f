//! The scenario file.

use std::collections::BTreeMap;
use std::ops::Range;

use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toolfare_results::Published;

use super::Config;
use super::keys::{Key, schema_of};
use crate::failure::Failure;

const VERSION: i64 = 1;

/// A toolfare scenario: traces, and the variants of the agent and provider to run them under.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "toolfare scenario")]
pub(super) struct ScenarioFile {
    /// The version of this format: 1.
    version: Option<i64>,
    /// Heads the report. The file's name by default.
    pub name: Option<String>,
    /// A sentence under the report's heading.
    pub description: String,
    /// Whose data or published figures the scenario uses.
    pub credit: Option<String>,
    /// The same seed gives the same result.
    pub seed: u64,
    /// Traces, recordings, or folders of them, relative to this file.
    pub traces: Vec<String>,
    /// Traces that lend their tool results to the programs of the others.
    pub results_from: Vec<String>,
    /// Configurations to compare, by name. Each overrides the keys at the top of the file.
    pub variants: BTreeMap<String, VariantFile>,
    #[serde(flatten)]
    #[schemars(with = "Config")]
    pub settings: toml::Table,
    #[serde(skip)]
    pub variant_order: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct VariantFile {
    /// What sets this variant apart, for the report.
    pub description: String,
    /// Replaces the scenario's traces.
    pub traces: Option<Vec<String>>,
    /// Replaces the scenario's `results_from`.
    pub results_from: Option<Vec<String>>,
    /// Figures measured elsewhere, shown beside ours with the difference.
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    pub published: Vec<Published>,
    #[serde(flatten)]
    #[schemars(with = "Config")]
    pub settings: toml::Table,
}

#[derive(Deserialize)]
struct VariantSettings {
    #[serde(default, rename = "variants")]
    _variants: BTreeMap<String, Config>,
}

impl ScenarioFile {
    pub(super) fn schema() -> Schema {
        schema_of::<Self>()
    }

    pub(super) fn parse(file_name: &str, text: &str) -> Result<Self, Failure> {
        let schema = Self::schema();
        let root = Key(schema.as_value());
        let source = Source { file_name, text };
        let mut tree = DeTable::parse(text).map_err(|error| source.problem(error.span(), error.message()))?;
        respell(tree.get_mut(), root);
        let document: toml::Table = source.read(&tree)?;
        if let Some(version) = document.get("version").and_then(toml::Value::as_integer)
            && version != VERSION
        {
            return Err(Failure::Input(format!(
                "{file_name}: this is a version {version} scenario, and this toolfare reads version {VERSION}; \
                 upgrade toolfare"
            )));
        }
        source.check_keys(tree.get_ref(), root)?;
        // The settings are kept as tables to merge, which have no line numbers: check them first.
        source.read::<Config>(&tree)?;
        source.read::<VariantSettings>(&tree)?;
        let variants = document.get("variants").and_then(toml::Value::as_table);
        let variant_order = variants.into_iter().flat_map(|table| table.keys().cloned()).collect();
        Ok(Self { variant_order, ..source.read(&tree)? })
    }
}

/// The scenario's JSON Schema, as a file for editors.
pub(crate) fn json_schema() -> String {
    let mut schema = ScenarioFile::schema();
    // The reader refuses every key that is not listed, which serde cannot say of a flattened table.
    let close = |table: &mut Schema| {
        if table.get("properties").is_some() && table.get("additionalProperties").is_none() {
            table.insert("additionalProperties".into(), false.into());
        }
    };
    RecursiveTransform(close).transform(&mut schema);
    format!("{:#}\n", schema.as_value())
}

struct Source<'a> {
    file_name: &'a str,
    text: &'a str,
}

impl Source<'_> {
    fn read<T: DeserializeOwned>(&self, tree: &Spanned<DeTable<'_>>) -> Result<T, Failure> {
        T::deserialize(toml::Deserializer::from(tree.clone()))
            .map_err(|error| self.problem(error.span(), error.message()))
    }

    /// Lists every unknown key at once.
    fn check_keys(&self, document: &DeTable<'_>, root: Key<'_>) -> Result<(), Failure> {
        const MOST_LISTED: usize = 20;
        let mut unknown = Vec::new();
        if let Some(span) = super::limits::signed_number(document, self.text) {
            let number = &self.text[span.clone()];
            let remedy = format!("write a change from the baseline in quotes, as \"{number}\"");
            return Err(self.problem(Some(span), &remedy));
        }
        find_unknown(&DeValue::Table(document.clone()), root, &mut Vec::new(), &mut unknown);
        let describe = |(path, span): &(Vec<String>, Range<usize>)| {
            let path: Vec<&str> = path.iter().map(String::as_str).collect();
            self.problem(Some(span.clone()), &root.unknown(&path)).to_string()
        };
        let problems: Vec<String> = unknown.iter().take(MOST_LISTED).map(describe).collect();
        if problems.is_empty() { Ok(()) } else { Err(Failure::Input(problems.join("\n"))) }
    }

    fn problem(&self, span: Option<Range<usize>>, message: &str) -> Failure {
        let before = span.and_then(|span| self.text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let shown: String =
            self.text.lines().nth(line - 1).unwrap_or_default().trim().chars().take(100).collect();
        Failure::Input(format!("{}:{line}:{column}: {}\n    {shown}", self.file_name, message.trim()))
    }
}

/// Writes each word that a key lists as the list spells it.
fn respell(table: &mut DeTable<'_>, key: Key<'_>) {
    for (name, value) in table.iter_mut() {
        match (value.get_mut(), key.child(name.get_ref())) {
            (DeValue::Table(table), Some(key)) => respell(table, key),
            (DeValue::String(typed), Some(key)) => {
                if let Some(word) = key.choice(typed) {
                    *typed = word.to_owned().into();
                }
            }
            _ => {}
        }
    }
}

fn find_unknown(
    value: &DeValue<'_>,
    key: Key<'_>,
    path: &mut Vec<String>,
    unknown: &mut Vec<(Vec<String>, Range<usize>)>,
) {
    match value {
        DeValue::Array(items) => {
            items.iter().for_each(|item| find_unknown(item.get_ref(), key, path, unknown))
        }
        DeValue::Table(table) => {
            for (name, member) in table {
                path.push(name.get_ref().to_string());
                match key.child(name.get_ref()) {
                    Some(child) => find_unknown(member.get_ref(), child, path, unknown),
                    None => unknown.push((path.clone(), name.span())),
                }
                path.pop();
            }
        }
        _ => {}
    }
}
