//! The one split of a prompt into its sources. Each request of a thread costs only what it adds.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolfare_mock_providers::tokens::Counter;
use toolfare_results::{Section, SectionKind, Source, SourceKind};
use toolfare_wire::{Message, Part, Protocol, Request, Role, Text, Tool};

use super::overhead;
use crate::agent::{MemoryTools, memory};

/// A section, and its tool if it has one.
type Name = (SectionKind, Text);

/// A section's name, and whether these of its tokens are memory's.
type Key = (Name, bool);

/// The requests of one thread to one model.
#[derive(Default)]
pub(super) struct Split<'a> {
    counter: Counter,
    /// The last request's tools, output schema and system text.
    head: Vec<(Key, u64)>,
    /// What its provider is known to add.
    added: [(&'static str, u64); 2],
    /// Each part of its history, and their sums: tokens, then parts.
    parts: Vec<(Key, u64)>,
    history: BTreeMap<Key, (u64, u64)>,
    /// What each of these tools takes without its description.
    bare: Option<(Protocol, Arc<[Tool]>, Vec<u64>)>,
    requests: Vec<&'a Request>,
    sections: BTreeMap<Name, Sum>,
}

/// One section over all the requests.
#[derive(Default)]
struct Sum {
    total: u64,
    /// The tokens and parts in the last request to hold most of it, and that request's place.
    largest: (u64, u64, usize),
}

impl<'a> Split<'a> {
    /// `model` is the one that is billed, which the request may know by another name.
    pub(super) fn handle(
        &mut self,
        protocol: Protocol,
        model: &Text,
        request: &'a Request,
        memory: &MemoryTools,
    ) {
        self.bare.take_if(|(before, tools, _)| *before != protocol || *tools != request.tools);
        let count_bare = || (protocol, request.tools.clone(), bare_sizes(protocol, model, request));
        let bare = &self.bare.get_or_insert_with(count_bare).2;
        let (estimate, kept) = self.counter.count(protocol, model, request);

        self.added = overhead::known(request, estimate);
        self.head.clear();
        let mut add =
            |kind, tool: Text, is_memory, tokens| self.head.push((((kind, tool), is_memory), tokens));
        for ((tool, &whole), &bare) in request.tools.iter().zip(&estimate.tools).zip(bare) {
            let is_memory = memory.contains(&tool.name);
            add(SectionKind::Description, tool.name.clone(), is_memory, whole.saturating_sub(bare));
            add(SectionKind::Schema, tool.name.clone(), is_memory, whole.min(bare));
        }
        if request.settings.output_schema.is_some() {
            add(SectionKind::OutputSchema, Text::default(), false, estimate.output_schema);
        }
        for (block, &tokens) in request.system.iter().zip(&estimate.system) {
            add(SectionKind::System, Text::default(), *block == memory::PROMPT, tokens);
        }

        let new = Vec::from_iter(parts_of(&request.messages[kept..]));
        let first_new = estimate.history.len() - new.len();
        for (key, tokens) in self.parts.drain(first_new..) {
            self.history.entry(key).and_modify(|sum| *sum = (sum.0 - tokens, sum.1 - 1));
        }
        for ((name, part), &tokens) in new.into_iter().zip(&estimate.history[first_new..]) {
            let tool = part.as_call().map(|call| &call.name).or(part.as_result().map(|result| &result.name));
            let key = (name, tool.is_some_and(|tool| memory.contains(tool)));
            let sum = self.history.entry(key.clone()).or_default();
            *sum = (sum.0 + tokens, sum.1 + 1);
            self.parts.push((key, tokens));
        }
        self.history.retain(|_, (_, parts)| *parts > 0);
        self.add_to_sections(request);
    }

    /// The last request's tokens and parts. A key may come more than once.
    fn shares<'s>(
        head: &'s [(Key, u64)],
        history: &'s BTreeMap<Key, (u64, u64)>,
    ) -> impl Iterator<Item = (&'s Key, (u64, u64))> {
        let history = history.iter().map(|(key, sum)| (key, *sum));
        head.iter().map(|(key, tokens)| (key, (*tokens, 0))).chain(history)
    }

    fn add_to_sections(&mut self, request: &'a Request) {
        let mut sizes: BTreeMap<&Name, (u64, u64)> = BTreeMap::new();
        for ((name, _), (tokens, parts)) in Self::shares(&self.head, &self.history) {
            let size = sizes.entry(name).or_default();
            *size = (size.0 + tokens, size.1 + parts);
        }
        for (name, (tokens, parts)) in sizes {
            let sum = self.sections.entry(name.clone()).or_default();
            sum.total += tokens;
            if tokens >= sum.largest.0 {
                sum.largest = (tokens, parts, self.requests.len());
            }
        }
        self.requests.push(request);
    }

    /// Shares out the `billed` tokens of the last request, so that they add up exactly. `rest` names what is left.
    pub(super) fn sources(&self, billed: u64, rest: &str) -> Vec<Source> {
        let mut sources: BTreeMap<(SourceKind, &str), u64> = BTreeMap::new();
        for (((kind, tool), is_memory), (tokens, _)) in Self::shares(&self.head, &self.history) {
            let source = if *is_memory { (SourceKind::Memory, "") } else { (kind.source(), tool.as_str()) };
            *sources.entry(source).or_default() += tokens;
        }
        let source = |((kind, name), tokens): ((_, &str), _)| Source { kind, name: name.to_owned(), tokens };
        let (sources, mut left) = fit(sources.into_iter().map(source).collect(), billed);
        let overhead = self.added.into_iter().chain([(rest, u64::MAX)]).map(|(name, tokens)| {
            let tokens = tokens.min(left);
            left -= tokens;
            source(((SourceKind::Overhead, name), tokens))
        });
        overhead.chain(sources).filter(|source| source.tokens > 0).collect()
    }

    /// As counted, and never scaled to the bill.
    pub(super) fn sections(self) -> Vec<Section> {
        let mut digests: BTreeMap<usize, BTreeMap<Name, String>> = BTreeMap::new();
        let section = |(name, Sum { total, largest: (size, parts, request) }): (Name, Sum)| Section {
            digest: digests.entry(request).or_insert_with(|| digests_of(self.requests[request]))[&name]
                .clone(),
            fields: Default::default(),
            kind: name.0,
            tool: name.1.to_string(),
            size,
            pieces: if name.0.is_prompt() { 0 } else { parts },
            total: (total != size * self.requests.len() as u64).then_some(total),
        };
        self.sections.into_iter().map(section).collect()
    }
}

fn parts_of(messages: &[Message]) -> impl Iterator<Item = (Name, &Part)> {
    let parts = messages.iter().flat_map(|message| message.parts.iter().map(|part| (message.role, part)));
    parts.map(|(role, part)| {
        let kind = match (role, part) {
            (_, Part::Result(result)) => return ((SectionKind::Results, result.name.clone()), part),
            (Role::System, _) => SectionKind::System,
            (Role::User, _) => SectionKind::User,
            (Role::Assistant, _) => SectionKind::ModelOutput,
            (Role::Tool, _) => SectionKind::Results,
        };
        ((kind, Text::default()), part)
    })
}

fn without_description(tool: &Tool) -> Tool {
    Tool { description: Text::default(), ..tool.clone() }
}

fn bare_sizes(protocol: Protocol, model: &Text, request: &Request) -> Vec<u64> {
    let bare = Request { tools: request.tools.iter().map(without_description).collect(), ..request.clone() };
    Counter::default().count(protocol, model, &bare).0.tools.clone()
}

/// The visible blocks, and what they leave of the bill. If they exceed it, all shrink alike.
fn fit(mut sources: Vec<Source>, billed: u64) -> (Vec<Source>, u64) {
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
    (sources, billed.saturating_sub(visible))
}

fn digests_of(request: &Request) -> BTreeMap<Name, String> {
    let mut texts: BTreeMap<Name, Vec<&str>> = BTreeMap::new();
    if let Some(output) = &request.settings.output_schema {
        let schema = output.schema.as_ref().map_or("", |schema| schema.text());
        texts.insert((SectionKind::OutputSchema, Text::default()), vec![schema]);
    }
    texts.insert((SectionKind::System, Text::default()), request.system.iter().map(Text::as_str).collect());
    for (name, part) in parts_of(&request.messages) {
        let of_tool = part.as_result().map(|it| &it.content).or(part.as_call().map(|it| &it.arguments));
        texts.entry(name).or_default().push(of_tool.or(part.as_text()).map_or("", Text::as_str));
    }
    let definitions = request.tools.iter().flat_map(|tool| {
        let rest = serde_json::to_vec(&without_description(tool)).unwrap_or_default();
        [(SectionKind::Description, tool.description.as_bytes()), (SectionKind::Schema, &rest)]
            .map(|(kind, bytes)| ((kind, tool.name.clone()), short_digest(bytes)))
    });
    texts.into_iter().map(|(name, texts)| (name, digest_without_digits(texts))).chain(definitions).collect()
}

/// Digits are left out, so that a date or a counter does not change it.
pub(super) fn digest_without_digits<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let bytes = texts.into_iter().flat_map(str::bytes).filter(|byte| !byte.is_ascii_digit());
    short_digest(&Vec::from_iter(bytes))
}

fn short_digest(bytes: &[u8]) -> String {
    format!("{:08x}", xxhash_rust::xxh3::xxh3_64(bytes) as u32)
}
