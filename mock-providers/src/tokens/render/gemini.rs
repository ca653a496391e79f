//! Gemini takes declarations, arguments and results as structures and writes them out itself, in a
//! syntax that differs between versions. Their names and strings are counted as text, and the syntax
//! by the number of each kind of element.

use serde_json::Value;
use toolfare_wire::Tool;

use super::schema::{References, bare, list, properties, required};
use crate::tokens::model::Style;
use crate::tokens::unit::{Tally, Unit};

/// How many times a recursive definition is written inside itself, going by the bills of one schema.
const RECURSION: usize = 5;

pub(super) fn count_function(tool: &Tool, parameters: &Value, style: Style, tally: &mut Tally) {
    tally.add_text(&tool.name);
    tally.add_text(&tool.description);
    let mut declaration = Declaration { style, tally, references: References::new(parameters, RECURSION) };
    declaration.keywords(parameters);
}

struct Declaration<'a> {
    style: Style,
    tally: &'a mut Tally,
    references: References<'a>,
}

impl<'a> Declaration<'a> {
    fn nested(&mut self, schema: &'a Value) {
        self.tally.add(Unit::NestedObject, usize::from(properties(schema).is_some()));
        self.tally.add(Unit::Type, usize::from(schema.get("type").is_some()));
        self.keywords(schema);
    }

    fn keywords(&mut self, schema: &'a Value) {
        if let Some(definition) = self.references.enter(schema) {
            self.nested(definition);
            self.references.leave();
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match keyword.as_str() {
                "properties" => self.properties(schema),
                "required" if self.style == Style::Gemini25 => {}
                "items" => self.nested(value),
                "anyOf" | "any_of" | "oneOf" | "allOf" | "prefixItems" => {
                    list(value).iter().for_each(|alternative| self.nested(alternative));
                }
                "required" | "enum" => {
                    self.tally.add(Unit::List, usize::from(!list(value).is_empty()));
                    list(value).iter().for_each(|entry| self.element(Unit::ListEntry, &bare(entry)));
                }
                "description" => self.element(Unit::Description, &bare(value)),
                "type"
                | "additionalProperties"
                | "definitions"
                | "propertyOrdering"
                | "property_ordering" => {}
                _ if keyword.starts_with('$') || self.style == Style::GeminiBare => {}
                _ => self.element(Unit::Keyword, &bare(value)),
            }
        }
    }

    fn properties(&mut self, schema: &'a Value) {
        let required = required(schema);
        for (name, property) in properties(schema).into_iter().flatten() {
            self.element(Unit::Property, name);
            self.tally.add(Unit::OptionalProperty, usize::from(!required.contains(name.as_str())));
            if self.style == Style::Gemini25 {
                // As in Python: once in the signature and once in the docstring.
                self.tally.add_text(name);
            }
            self.nested(property);
        }
    }

    fn element(&mut self, unit: Unit, text: &str) {
        self.tally.add(unit, 1);
        self.tally.add_text(text);
    }
}

/// Counts a call's arguments or its result. Anything but an object has to be sent inside one.
pub(super) fn count_object(text: &str, style: Style, tally: &mut Tally) {
    let object = serde_json::from_str(text)
        .unwrap_or_else(|_| serde_json::Map::from_iter([("output".to_owned(), text.into())]));
    count_members(&object, style, tally);
}

fn count_members(members: &serde_json::Map<String, Value>, style: Style, tally: &mut Tally) {
    tally.add(Unit::Member, members.len());
    for (key, value) in members {
        tally.add_text(key);
        count_value(value, style, tally);
    }
}

fn count_value(value: &Value, style: Style, tally: &mut Tally) {
    match value {
        Value::Object(members) => {
            tally.add(Unit::Container, 1);
            count_members(members, style, tally);
        }
        Value::Array(items) => {
            tally.add(Unit::Container, 1);
            tally.add(Unit::FurtherItem, items.len().saturating_sub(1));
            items.iter().for_each(|item| count_value(item, style, tally));
        }
        Value::String(text) => {
            tally.add(Unit::StringValue, 1);
            tally.add_text(text);
        }
        _ if style == Style::GeminiBare => {}
        scalar => tally.add_text(&scalar.to_string()),
    }
}
