//! A result as one self-contained page.
//!
//! [`page`] lays a result out as a [`Page`] of [`Block`]s, which other kinds of report build too.

pub(crate) mod conversations;
pub(crate) mod overview;
pub(crate) mod page;
pub(crate) mod stacks;

pub use page::{Block, Page};

use crate::words::*;
use crate::{RunKind, RunResult, clients, load, notes};

/// A page or a plot could not be drawn.
#[derive(Debug, thiserror::Error)]
#[error("cannot draw the report: {0}")]
pub struct RenderError(String);

impl RenderError {
    pub(crate) fn new(cause: impl std::error::Error) -> Self {
        Self(cause.to_string())
    }
}

pub fn render(result: &RunResult) -> Result<String, RenderError> {
    page(result).render()
}

pub fn page(result: &RunResult) -> Page {
    let mut blocks = vec![Block::Note(result.caveat()), Block::Warning(notes::unpriced(result))];
    blocks.extend(warnings(result));
    blocks.extend(if result.kind == RunKind::Load { load::blocks(result) } else { figures(result) });
    blocks.extend(section("Assumptions", vec![assumptions(result)]));
    blocks.extend(section("What the figures rest on", vec![bases()]));
    Page {
        title: result.name.clone(),
        subtitle: result.description.clone(),
        finding: result.finding(),
        blocks,
        footer: footer(result),
    }
}

fn figures(result: &RunResult) -> Vec<Block> {
    [
        section("Variants", overview::variants(result)),
        section(crate::Range::TITLE, vec![Block::Terms(crate::Range::notes(result))]),
        section("The command, by the wall clock", vec![Block::Terms(clients::wall_clock(result))]),
        section("Requests not answered", vec![Block::Terms(clients::unanswered(result))]),
        section("Where the input tokens go", overview::sources(result)),
        section("Unfinished conversations", vec![Block::Terms(notes::unfinished(result))]),
        section("Tool budget", overview::budgets(result)),
        section("Context, cache and programs", overview::peaks(result)),
        section("Refusals", vec![Block::Terms(notes::refusals(result))]),
        section("Trip by trip", conversations::blocks(result)),
        section("Beside the published figures", overview::published(result)),
    ]
    .concat()
}

/// Blocks under a heading; nothing if they are all empty.
pub fn section(heading: &str, mut blocks: Vec<Block>) -> Vec<Block> {
    blocks.retain(|block| !block.is_empty());
    if !blocks.is_empty() {
        blocks.insert(0, Block::Heading(heading.into()));
    }
    blocks
}

pub(crate) fn warnings(result: &RunResult) -> Vec<Block> {
    let blocks: Vec<Block> = result.warnings.iter().cloned().map(Block::Warning).collect();
    match blocks.len() {
        0..=3 => blocks,
        many => vec![Block::Fold { summary: format!("{many} warnings"), open: false, blocks }],
    }
}

pub(crate) fn assumptions(result: &RunResult) -> Block {
    let notes = notes::assumptions(result, usize::MAX);
    match notes.len() {
        0..=20 => Block::Terms(notes),
        many => Block::Fold {
            summary: format!("{many} assumptions"),
            open: false,
            blocks: vec![Block::Terms(notes)],
        },
    }
}

pub(crate) fn bases() -> Block {
    let terms = [
        ("recorded", "The provider's own figure, for a request that is unchanged."),
        ("recounted", "Counted from the request that was really sent. The split by source always is."),
        ("modelled", "Rests on an assumption, such as a latency model or a derived trace."),
    ];
    Block::Terms(terms.map(|(basis, meaning)| (basis.into(), meaning.into())).into())
}

pub(crate) fn footer(result: &RunResult) -> String {
    let made = &result.made_with;
    let seed = result.seed.to_string();
    let commit = result.commit.clone().unwrap_or_default();
    let facts = [
        ("Made with toolfare", &made.toolfare),
        ("estimator", &made.estimator),
        ("prices", &made.prices),
        ("seed", &seed),
        ("commit", &commit),
    ];
    let known =
        facts.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("{name} {value}"));
    let credit = result.credit.as_deref().unwrap_or_default();
    format!("{credit} {}.", known.collect::<Vec<_>>().join(", ")).trim_start().into()
}
