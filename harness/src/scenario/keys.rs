//! Which keys exist, read from the scenario's JSON Schema so that the two cannot drift apart.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

/// The schema of `T`, with every definition in place.
pub(super) fn schema_of<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>()
}

/// A place in a schema.
#[derive(Clone, Copy)]
pub(super) struct Key<'a>(pub &'a Value);

impl<'a> Key<'a> {
    /// `None` when this is a table that has no such key.
    pub(super) fn child(self, name: &str) -> Option<Self> {
        let named = self.members().find(|(member, _)| *member == name).map(|(_, key)| key);
        let has_no_fixed_keys = || self.members().next().is_none();
        named.or_else(|| self.any_member()).or_else(|| has_no_fixed_keys().then_some(Self(&Value::Null)))
    }

    pub(super) fn accepts(self, json_type: &str) -> bool {
        self.forms().any(|form| match &form["type"] {
            Value::Array(types) => types.iter().any(|name| name == json_type),
            name => name == json_type,
        })
    }

    pub(super) fn accepts_patterns(self) -> bool {
        self.forms().any(|form| form["format"] == "regex")
    }

    pub(super) fn accepts_only_text(self) -> bool {
        let others = ["integer", "number", "boolean", "array", "object"];
        self.accepts("string") && !others.iter().any(|json_type| self.accepts(json_type))
    }

    /// The listed word that `typed` spells in another letter case, or with `_` for `-`.
    pub(super) fn choice(self, typed: &str) -> Option<&'a str> {
        let plain = |word: &str| word.to_ascii_lowercase().replace('_', "-");
        let listed = |form: &'a Value| form["enum"].as_array().into_iter().flatten().chain(form.get("const"));
        self.forms().flat_map(listed).filter_map(Value::as_str).find(|word| plain(word) == plain(typed))
    }

    /// Says that the last name of `path` is no key, and suggests the nearest that is.
    pub(super) fn unknown(self, path: &[&str]) -> String {
        let wrong = path.join(".");
        let name = path.last().map(|name| name.to_lowercase().replace('-', "_")).unwrap_or_default();
        let mut candidates = Vec::new();
        self.collect_candidates(path, "", &mut candidates);
        let likeness = |candidate: &String| {
            let last = candidate.rsplit('.').next().unwrap_or_default();
            strsim::jaro_winkler(&name, last) + strsim::normalized_levenshtein(&wrong, candidate) / 2.0
        };
        match candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) => format!("unknown key `{wrong}`; did you mean `{nearest}`?"),
            None => format!("unknown key `{wrong}`"),
        }
    }

    /// Every fixed key below this one. Names that users choose are taken from `path`.
    fn collect_candidates(self, path: &[&str], prefix: &str, candidates: &mut Vec<String>) {
        let (first, rest) = path.split_first().map_or((None, path), |(first, rest)| (Some(*first), rest));
        for (name, member) in self.members() {
            candidates.push(format!("{prefix}{name}"));
            let rest = if first == Some(name) { rest } else { &[] };
            member.collect_candidates(rest, &format!("{prefix}{name}."), candidates);
        }
        if let (Some(name), Some(member)) = (first, self.any_member()) {
            member.collect_candidates(rest, &format!("{prefix}{name}."), candidates);
        }
    }

    fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let tables = self.forms().filter_map(|form| form["properties"].as_object());
        tables.flatten().map(|(name, schema)| (name.as_str(), Self(schema)))
    }

    fn any_member(self) -> Option<Self> {
        self.forms().map(|form| &form["additionalProperties"]).find(|schema| schema.is_object()).map(Self)
    }

    /// This schema, its alternatives, and the items of its lists.
    fn forms(self) -> impl Iterator<Item = &'a Value> {
        let mut pending = vec![self.0];
        std::iter::from_fn(move || {
            let form = pending.pop()?;
            pending
                .extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|key| form[key].as_array()).flatten());
            pending.extend(form.get("items"));
            Some(form)
        })
    }
}
