//! The series of a chart of input tokens by source.

use crate::plot::Colour;
use crate::sources::{self, SourceKey};
use crate::words::*;
use crate::{SourceKind, TripRecord};

/// The tools with the most result tokens get one of these each, and the rest share a colour.
const TOOL_COLOURS: [Colour; 3] = [Colour::ORANGE, Colour::RED, Colour::YELLOW];

pub(super) struct Stacks<'a> {
    /// In the order of a prompt. The results of the remaining tools have an empty name.
    keys: Vec<SourceKey<'a>>,
    /// The tool that has each of `TOOL_COLOURS`.
    tools: [Option<&'a str>; 3],
}

impl<'a> Stacks<'a> {
    /// Colours are those of `like`, unless it has none for the largest tool here.
    pub(super) fn new(trips: impl IntoIterator<Item = &'a TripRecord>, like: Option<&Self>) -> Self {
        let ranked: Vec<SourceKey<'a>> =
            sources::largest_first(trips).into_iter().map(|(key, _)| key).collect();
        let mut named = ranked.iter().map(|key| key.1).filter(|tool| !tool.is_empty());
        let own = TOOL_COLOURS.map(|_| named.next());
        let tools = like.map(|like| like.tools).filter(|tools| tools.contains(&own[0])).unwrap_or(own);
        let mut stacks = Self { keys: Vec::new(), tools };
        let mut keys: Vec<_> = ranked.into_iter().map(|key| stacks.pool(key)).collect();
        keys.sort_by_key(|&(kind, tool)| (kind, stacks.slot(tool).unwrap_or(usize::MAX)));
        keys.dedup();
        stacks.keys = keys;
        stacks
    }

    pub(super) fn series(&self) -> Vec<(String, Colour)> {
        let entry = |&(kind, tool): &SourceKey<'_>| match (kind, self.slot(tool)) {
            (_, Some(slot)) => (kind.label(tool), TOOL_COLOURS[slot]),
            (SourceKind::ToolResult, None) => ("other tool results".into(), Colour::BROWN),
            (SourceKind::Overhead, _) => (kind.label(""), Colour::GREY),
            (SourceKind::ToolDefinition, _) => (kind.label(""), Colour::BLUE),
            (SourceKind::System, _) => (kind.label(""), Colour::SKY),
            (SourceKind::Memory, _) => (kind.label(""), Colour::PINK),
            (SourceKind::User, _) => (kind.label(""), Colour::INK),
            (SourceKind::ModelOutput, _) => (kind.label(""), Colour::GREEN),
            (SourceKind::Unknown, _) => (kind.label(""), Colour::SLATE),
        };
        self.keys.iter().map(entry).collect()
    }

    /// The tokens of each series, in order.
    pub(super) fn tokens(&self, trips: impl IntoIterator<Item = &'a TripRecord>) -> Vec<f64> {
        let totals = sources::totals(trips);
        let of = |key| {
            totals.iter().filter(|(source, _)| self.pool(**source) == key).fold(0.0, |sum, part| sum + part.1)
        };
        self.keys.iter().copied().map(of).collect()
    }

    fn slot(&self, tool: &str) -> Option<usize> {
        self.tools.iter().position(|&coloured| coloured == Some(tool))
    }

    fn pool(&self, (kind, tool): SourceKey<'a>) -> SourceKey<'a> {
        (kind, if self.slot(tool).is_some() { tool } else { "" })
    }
}
