//! Where a request's input tokens come from.

use std::collections::BTreeMap;

use toolfare_mock_providers::tokens;
use toolfare_results::{Source, SourceKind};
use toolfare_wire::{Part, Protocol, Request, Role, Text};

use crate::agent::MemoryTools;
use crate::agent::memory;

/// Splits `billed` tokens among the blocks of `request`, so that they add up exactly.
pub(crate) fn split(
    protocol: Protocol,
    request: &Request,
    billed: u64,
    memory_tools: &MemoryTools,
) -> Vec<Source> {
    let estimate = tokens::estimate(protocol, request);
    let mut shares: BTreeMap<(SourceKind, &str), u64> = BTreeMap::new();
    let mut add = |source, tokens| *shares.entry(source).or_default() += tokens;
    let unless_memory =
        |tool: &Text, source| if memory_tools.contains(tool) { (SourceKind::Memory, "") } else { source };

    add((SourceKind::System, ""), estimate.output_schema);
    for (tool, &tokens) in request.tools.iter().zip(&estimate.tools) {
        add(unless_memory(&tool.name, (SourceKind::ToolDefinition, tool.name.as_str())), tokens);
    }
    for (block, &tokens) in request.system.iter().zip(&estimate.system) {
        add((if *block == memory::PROMPT { SourceKind::Memory } else { SourceKind::System }, ""), tokens);
    }
    let parts =
        request.messages.iter().flat_map(|message| message.parts.iter().map(|part| (message.role, part)));
    for ((role, part), &tokens) in parts.zip(&estimate.history) {
        let source = match (role, part) {
            (_, Part::Result(result)) => {
                unless_memory(&result.name, (SourceKind::ToolResult, result.name.as_str()))
            }
            (_, Part::Call(call)) => unless_memory(&call.name, (SourceKind::ModelOutput, "")),
            (Role::Assistant, _) => (SourceKind::ModelOutput, ""),
            (Role::System, _) => (SourceKind::System, ""),
            (Role::User, _) => (SourceKind::User, ""),
            (Role::Tool, _) => (SourceKind::ToolResult, ""),
        };
        add(source, tokens);
    }
    let shares =
        shares.into_iter().map(|((kind, name), tokens)| Source { kind, name: name.to_owned(), tokens });
    fit(shares.collect(), billed)
}

/// What the visible blocks leave of the bill is overhead. If they exceed it, all shrink alike.
fn fit(mut sources: Vec<Source>, billed: u64) -> Vec<Source> {
    let visible: u64 = sources.iter().map(|source| source.tokens).sum();
    if visible > billed {
        // Rounding the running total, not each share, keeps the sum exact.
        let (mut counted, mut given) = (0, 0);
        for source in &mut sources {
            counted += u128::from(source.tokens);
            let due = (counted * u128::from(billed) / u128::from(visible)) as u64;
            (source.tokens, given) = (due - given, due);
        }
    }
    let overhead = billed.saturating_sub(visible);
    sources.insert(0, Source { kind: SourceKind::Overhead, name: String::new(), tokens: overhead });
    sources.retain(|source| source.tokens > 0);
    sources
}
