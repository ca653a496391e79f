//! The size of each part of a thread's requests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use toolfare_mock_providers::tokens;
use toolfare_results::{Section, SectionKind};
use toolfare_wire::{Part, Protocol, Request, Role, Text, Tool};

use super::{Asked, digest_without_digits, short_digest};

/// Remembers what it has worked out of each list of tools.
#[derive(Default)]
pub(super) struct Splitter(HashMap<Offer, Vec<Definition>>);

/// A list of tools, with the protocol and model that it is offered to.
type Offer = (Protocol, Text, Arc<[Tool]>);

struct Definition {
    /// The tokens that the tool takes without its description.
    bare: u64,
    /// Of its description, and of the rest.
    digests: [String; 2],
}

/// One section of one request.
#[derive(Default)]
struct Share<'a> {
    tokens: u64,
    texts: Vec<&'a str>,
    digest: Option<String>,
}

impl Splitter {
    /// `model` is the one that is billed, which the requests may know by another name.
    pub(super) fn split(&mut self, model: &str, trips: &[&Asked<'_>]) -> Vec<Section> {
        let mut sections: BTreeMap<_, (u64, Share)> = BTreeMap::new();
        for asked in trips {
            for (key, share) in self.shares(asked.protocol, model.into(), &asked.request) {
                let (total, largest) = sections.entry(key).or_default();
                *total += share.tokens;
                if share.tokens >= largest.tokens {
                    *largest = share;
                }
            }
        }
        let section = |((kind, tool), (total, largest)): ((SectionKind, &str), (u64, Share))| Section {
            kind,
            tool: tool.into(),
            size: largest.tokens,
            pieces: if kind.is_prompt() { 0 } else { largest.texts.len() as u64 },
            total: (total != largest.tokens * trips.len() as u64).then_some(total),
            digest: largest.digest.unwrap_or_else(|| digest_without_digits(largest.texts)),
        };
        sections.into_iter().map(section).collect()
    }

    fn shares<'a>(
        &mut self,
        protocol: Protocol,
        model: Text,
        sent: &'a Request,
    ) -> BTreeMap<(SectionKind, &'a str), Share<'a>> {
        let request = Request { model: model.clone(), ..sent.clone() };
        let estimate = tokens::estimate(protocol, &request);
        let mut shares: BTreeMap<_, Share> = BTreeMap::new();
        let key = (protocol, model, sent.tools.clone());
        let definitions = self.0.entry(key).or_insert_with(|| definitions(protocol, &request));
        for ((tool, &whole), Definition { bare, digests }) in
            sent.tools.iter().zip(&estimate.tools).zip(&*definitions)
        {
            let parts = [
                (SectionKind::Description, whole.saturating_sub(*bare)),
                (SectionKind::Schema, whole.min(*bare)),
            ];
            for ((kind, tokens), digest) in parts.into_iter().zip(digests) {
                let share = shares.entry((kind, tool.name.as_str())).or_default();
                (share.tokens, share.digest) = (share.tokens + tokens, Some(digest.clone()));
            }
        }
        let mut add = |key, tokens: u64, text: &'a str| {
            let share = shares.entry(key).or_default();
            share.tokens += tokens;
            share.texts.push(text);
        };
        if let Some(output) = &sent.settings.output_schema {
            let schema = output.schema.as_ref().map_or("", |schema| schema.text());
            add((SectionKind::OutputSchema, ""), estimate.output_schema, schema);
        }
        for (text, &tokens) in sent.system.iter().zip(&estimate.system) {
            add((SectionKind::System, ""), tokens, text);
        }
        let parts =
            sent.messages.iter().flat_map(|message| message.parts.iter().map(|part| (message.role, part)));
        for ((role, part), &tokens) in parts.zip(&estimate.history) {
            let kind = match role {
                Role::System => SectionKind::System,
                Role::User => SectionKind::User,
                Role::Assistant => SectionKind::ModelOutput,
                Role::Tool => SectionKind::Results,
            };
            match part {
                Part::Result(result) => {
                    add((SectionKind::Results, result.name.as_str()), tokens, &result.content)
                }
                Part::Call(call) => add((kind, ""), tokens, &call.arguments),
                other => add((kind, ""), tokens, other.as_text().map_or("", Text::as_str)),
            }
        }
        shares
    }
}

fn definitions(protocol: Protocol, request: &Request) -> Vec<Definition> {
    let tools = request.tools.iter().map(|tool| Tool { description: Text::default(), ..tool.clone() });
    let bare = Request { tools: tools.collect(), ..request.clone() };
    let sizes = tokens::estimate(protocol, &bare).tools;
    let definition = |((tool, rest), bare): ((&Tool, &Tool), u64)| {
        let rest = serde_json::to_vec(rest).unwrap_or_default();
        Definition { bare, digests: [short_digest(tool.description.as_bytes()), short_digest(&rest)] }
    };
    request.tools.iter().zip(bare.tools.iter()).zip(sizes).map(definition).collect()
}
