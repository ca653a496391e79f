//! Where input tokens come from, added up over trips.

use crate::words::*;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::{SourceKind, TripRecord};

/// A kind of source and, for results, the tool. Definitions are pooled: `inspect` lists them one by one.
pub(crate) type SourceKey<'a> = (SourceKind, &'a str);

/// Tokens by source, in the order of a prompt. Whatever a trip's sources leave out counts as unknown.
pub(crate) fn totals<'a>(trips: impl IntoIterator<Item = &'a TripRecord>) -> BTreeMap<SourceKey<'a>, f64> {
    let mut totals = BTreeMap::new();
    for trip in trips {
        let mut rest = trip.tokens.input;
        for source in &trip.sources {
            let tool = if source.kind == SourceKind::ToolResult { source.name.as_str() } else { "" };
            *totals.entry((source.kind, tool)).or_default() += source.tokens as f64;
            rest = rest.saturating_sub(source.tokens);
        }
        *totals.entry((SourceKind::Unknown, "")).or_default() += rest as f64;
    }
    totals.retain(|_, tokens| *tokens > 0.0);
    totals
}

pub(crate) fn largest_first<'a>(
    trips: impl IntoIterator<Item = &'a TripRecord>,
) -> Vec<(SourceKey<'a>, f64)> {
    let mut ranked: Vec<_> = totals(trips).into_iter().collect();
    ranked.sort_by_key(|&(_, tokens)| Reverse(tokens as u64));
    ranked
}

pub trait SourceKindWords4: Sized {
    fn label(self, tool: &str) -> String;
}

impl SourceKindWords4 for SourceKind {
    /// Its name for people. `tool` is the one whose results these are, or empty.
    fn label(self, tool: &str) -> String {
        match self {
            Self::Overhead => "provider overhead",
            Self::ToolDefinition => "tool definitions",
            Self::System => "system prompt",
            Self::Memory => "memory",
            Self::User => "user messages",
            Self::ModelOutput => "earlier model output",
            Self::ToolResult if tool.is_empty() => "tool results",
            Self::ToolResult => return format!("{tool} results"),
            Self::Unknown => "unknown source",
        }
        .into()
    }
}
