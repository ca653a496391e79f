//! The `[limits]` table.

use std::ops::Range;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toolfare_results::gate::{Measure, Statistic};

pub(super) fn schema(_: &mut SchemaGenerator) -> Schema {
    let statistics = Statistic::ALL.map(Statistic::key);
    let bound = |measure: Measure| match measure.has_statistics() {
        true => json!({
            "description": describe(measure),
            "type": ["number", "string", "array", "object"],
            "propertyNames": { "enum": statistics },
        }),
        false => json!({ "description": describe(measure), "type": ["number", "string", "array"] }),
    };
    let metrics: Map<String, Value> = Measure::all().map(|it| (it.key().into(), bound(it))).collect();
    let names = Vec::from_iter(Measure::all().map(Measure::key)).join("|");
    json_schema!({
        "type": "object",
        "properties": metrics,
        // A key in quotes, such as "seconds.p95".
        "additionalProperties": { "type": ["number", "string", "array"] },
        "propertyNames": { "pattern": format!("^({names})(\\.({}))?$", statistics.join("|")) },
    })
}

fn describe(measure: Measure) -> &'static str {
    match measure {
        Measure::Metric(metric) => metric.limit_help(),
        Measure::CompletionRate => "The least share of conversations that complete, such as \"99%\".",
        Measure::CacheHitRate => "The least share of input read from the cache, such as \"80%\" or \"-5%\".",
        Measure::SteadyCacheHitRate => "The same in steady traffic.",
        Measure::Headroom => "The least that any conversation leaves of its tool budget, such as 1.",
        Measure::OwnSeconds => "A ceiling on your command's mean time between trips, such as \"+10%\".",
        Measure::PeakMemoryBytes => "A ceiling on your command's peak memory, such as \"500MB\".",
    }
}

/// A limit written `+2` without quotes, which TOML reads as 2: an absolute limit.
pub(super) fn signed_number(scenario: &DeTable<'_>, text: &str) -> Option<Range<usize>> {
    let variants = scenario.get("variants").and_then(|variants| variants.get_ref().as_table());
    let variants = variants.into_iter().flat_map(DeTable::values).filter_map(|it| it.get_ref().as_table());
    let mut pending: Vec<&Spanned<DeValue<'_>>> =
        variants.chain([scenario]).filter_map(|table| table.get("limits")).collect();
    while let Some(value) = pending.pop() {
        match value.get_ref() {
            DeValue::Table(table) => pending.extend(table.values()),
            DeValue::Array(items) => pending.extend(items.iter()),
            _ if text[value.span()].starts_with(['+', '-']) => return Some(value.span()),
            _ => {}
        }
    }
    None
}
