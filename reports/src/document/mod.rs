//! Each kind of result, written once as sentences, tables and plots.
//!
//! A document holds everything. The parts marked [`Block::Answer`] and [`Block::Gist`] are what a terminal
//! shows by default, after the finding: one table, and a line or so on each thing that went wrong.

mod advice;
mod bill;
mod budget;
mod calibration;
mod catalogs;
mod comparison;
mod history;
mod hosting;
mod inspection;
mod load;
mod plan;
pub mod plot;
mod purchase;
mod remarks;
mod run;
mod sweep;
mod table;

pub use calibration::calibration;
pub use comparison::{comparison, verdict};
pub use history::history;
pub use inspection::inspection;
pub use plan::{plan, plan_result};
pub use run::run;
pub(crate) use sweep::stop_words;
pub use sweep::sweep;
pub use table::{Cell, Column, Kind, Table};

use crate::analysis::Next;
use crate::format::{counted, number};
use plot::Plot;

/// More would make a page slow to open.
const MOST_WARNINGS: usize = 1000;

/// All text is plain. Each renderer makes it safe in its own way.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub title: String,
    pub subtitle: String,
    /// What the reader most needs to know, in a sentence or two.
    pub finding: String,
    pub warnings: Vec<String>,
    pub blocks: Vec<Block>,
    pub footer: String,
    pub next: Option<Next>,
    /// The models that leave a cost unknown.
    pub unpriced: Vec<String>,
}

/// Texts, each after the name of what it is about. The name is empty where it goes without saying.
pub type Terms = Vec<(String, String)>;

#[derive(Clone, Debug)]
pub struct Headline {
    pub label: String,
    pub value: String,
    /// Its basis, and how it was made.
    pub note: String,
}

impl Headline {
    /// For an output that has no large type.
    pub(crate) fn as_term(&self) -> (String, String) {
        (self.label.clone(), format!("{}. {}", self.value, self.note))
    }
}

/// A block with no content is left out, and so is a heading over nothing.
#[derive(Clone, Debug)]
pub enum Block {
    Text(String),
    /// Small print.
    Note(String),
    Warning(String),
    /// In a fixed-width font, and on one line in a terminal, to be copied.
    Code(String),
    Terms(Terms),
    /// The few figures that a page opens with, in large type.
    Headlines(Vec<Headline>),
    Table(Table),
    /// Up to three abreast on a desktop, and one under another on a phone.
    Plots(Vec<Plot>),
    Section {
        heading: String,
        blocks: Vec<Block>,
    },
    Fold {
        summary: String,
        open: bool,
        blocks: Vec<Block>,
    },
    /// Shown even where detail is left out.
    Answer(Vec<Block>),
    /// Stands in for detail, so it is shown only where that is left out.
    Gist(Vec<Block>),
    /// Stands in for plots, so it is shown only where they cannot be drawn.
    Undrawn(Vec<Block>),
}

impl Block {
    pub(crate) fn children(&self) -> &[Self] {
        match self {
            Self::Section { blocks, .. } | Self::Fold { blocks, .. } => blocks,
            Self::Answer(blocks) | Self::Gist(blocks) | Self::Undrawn(blocks) => blocks,
            _ => &[],
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) | Self::Note(text) | Self::Warning(text) | Self::Code(text) => text.is_empty(),
            Self::Terms(terms) => terms.is_empty(),
            Self::Headlines(all) => all.is_empty(),
            Self::Table(table) => table.len() == 0,
            Self::Plots(plots) => plots.is_empty(),
            _ => self.children().iter().all(Self::is_empty),
        }
    }

    fn answer(self) -> Self {
        Self::Answer(vec![self])
    }

    fn answer_if(self, is_answer: bool) -> Self {
        if is_answer { self.answer() } else { self }
    }

    fn gist(self) -> Self {
        Self::Gist(vec![self])
    }
}

impl Document {
    /// For an output that has no second stream to put them on.
    pub(crate) fn warning_block(&self) -> Block {
        let listed = self.warnings.iter().take(MOST_WARNINGS).cloned().map(Block::Warning);
        let more = Block::Note(more("The JSON", self.warnings.len(), MOST_WARNINGS));
        match self.warnings.len() {
            0..=3 => Block::Answer(listed.collect()),
            many => fold(counted(many as f64, "warning"), listed.chain([more])),
        }
    }
}

fn section(heading: impl Into<String>, blocks: impl IntoIterator<Item = Block>) -> Block {
    Block::Section { heading: heading.into(), blocks: blocks.into_iter().collect() }
}

/// The summary of a fold that holds a plot's figures. Where there is no plot, the table needs no heading.
pub(crate) const AS_A_TABLE: &str = "As a table";

/// A fold that starts closed.
fn fold(summary: impl Into<String>, blocks: impl IntoIterator<Item = Block>) -> Block {
    Block::Fold { summary: summary.into(), open: false, blocks: blocks.into_iter().collect() }
}

/// Says where the rest of a list is, if it is longer than what is `shown`.
fn more(place: &str, all: usize, shown: usize) -> String {
    when(all > shown, format!("{place} has {} more.", number(all.saturating_sub(shown) as f64)))
}

/// Those of the plots that there was something to draw for.
fn plots(plots: impl IntoIterator<Item = Option<Plot>>) -> Block {
    Block::Plots(plots.into_iter().flatten().collect())
}

/// The sentences that apply, as a paragraph.
fn sentences(all: impl IntoIterator<Item = Option<String>>) -> String {
    Vec::from_iter(all.into_iter().flatten().filter(|text| !text.is_empty())).join(" ")
}

/// Names a variant, where it is one `of` several.
fn within(of: usize, variant: &str) -> String {
    when(of > 1, format!(" in {variant}"))
}

/// Words that are there only on a condition.
fn when(holds: bool, words: impl Into<String>) -> String {
    if holds { words.into() } else { String::new() }
}
