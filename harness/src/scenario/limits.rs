//! The `[limits]` table.

use std::ops::Range;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toolfare_reports::Metric;
use toolfare_reports::gate::{Measure, Statistic};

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
        Measure::Metric(Metric::ToolCalls) => "The most tool calls in a conversation, such as 12 or \"+0\".",
        Measure::Metric(Metric::RoundTrips) => "The most trips in a conversation, such as 6 or \"+0\".",
        Measure::Metric(Metric::InputTokens) => "The most input tokens in a conversation, such as \"+5%\".",
        Measure::Metric(Metric::OutputTokens) => "The most output tokens in a conversation.",
        Measure::Metric(Metric::CostUsd) => "The most that a conversation costs, such as 0.05 or \"+5%\".",
        Measure::Metric(Metric::Seconds) => "The longest that a conversation takes, such as \"30s\".",
        Measure::Metric(Metric::CacheReadTokens) => {
            "The fewest tokens read from the cache, such as \"-10%\"."
        }
        Measure::Metric(Metric::CacheWriteTokens) => "The most tokens written to the cache.",
        Measure::Metric(Metric::PeakContextTokens) => "The most tokens in one request and its reply.",
        Measure::CompletionRate => "The least share of conversations that complete, such as \"99%\".",
        Measure::CacheHitRate => "The least share of input read from the cache, such as \"80%\" or \"-5%\".",
        Measure::Headroom => "The least that any conversation leaves of its tool budget, such as 1.",
        Measure::OwnSeconds => "The most time that the command takes between trips, such as \"+10%\".",
        Measure::PeakMemoryBytes => "The most memory that the command takes, such as \"500MB\".",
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
