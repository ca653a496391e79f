//! The `[limits]` table.

use std::ops::Range;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toolfare_results::Metric;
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
        Measure::Metric(Metric::ToolCalls) => "A ceiling on mean tool calls, such as 12 or \"+0\".",
        Measure::Metric(Metric::RoundTrips) => "A ceiling on mean trips, such as 6 or \"+0\".",
        Measure::Metric(Metric::InputTokens) => "A ceiling on mean input tokens, such as \"+5%\".",
        Measure::Metric(Metric::OutputTokens) => "A ceiling on mean output tokens.",
        Measure::Metric(Metric::CostUsd) => "A ceiling on mean cost, such as 0.05 or \"+5%\".",
        Measure::Metric(Metric::Seconds) => "A ceiling on mean time, such as \"30s\".",
        Measure::Metric(Metric::CacheReadTokens) => "A floor on mean cache reads, such as \"-10%\".",
        Measure::Metric(Metric::CacheWriteTokens) => "A ceiling on mean cache writes.",
        Measure::Metric(Metric::PeakContextTokens) => "A ceiling on the mean of the largest trip's tokens.",
        Measure::CompletionRate => "The least share of conversations that complete, such as \"99%\".",
        Measure::CacheHitRate => "The least share of input read from the cache, such as \"80%\" or \"-5%\".",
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
