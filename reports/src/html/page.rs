//! The shell of every report: a title, a finding and blocks of content, in one file with no scripts.

use crate::words::*;
use std::collections::HashSet;

use askama::Template;

use crate::format::visible;
use crate::plot::Plot;
use crate::{RenderError, Table};

/// The widths that `style.css` gives to plots on a desktop and on a phone.
const DESKTOP_PIXELS: u32 = 960;
const PHONE_PIXELS: u32 = 358;
const GUTTER_PIXELS: u32 = 12;
const FILE_PIXELS: u32 = 760;

/// All text is plain, and is escaped when the page is rendered.
#[derive(Clone, Debug, Default)]
pub struct Page {
    pub title: String,
    pub subtitle: String,
    /// What the reader most needs to know, in a sentence or two.
    pub finding: String,
    pub blocks: Vec<Block>,
    pub footer: String,
}

/// A block with no content is left out.
#[derive(Clone, Debug)]
pub enum Block {
    Heading(String),
    Text(String),
    /// Small print.
    Note(String),
    Warning(String),
    /// In a fixed-width font.
    Code(String),
    /// Terms, each with its text. A term may be empty.
    Terms(Vec<(String, String)>),
    Table(Table),
    /// Up to three abreast on a desktop, and one under another on a phone.
    Plots(Vec<Plot>),
    Fold {
        summary: String,
        open: bool,
        blocks: Vec<Block>,
    },
}

#[derive(Template)]
#[template(path = "page.html")]
struct PageView<'a> {
    page: &'a Page,
    body: String,
}

#[derive(Template)]
#[template(path = "block.html")]
struct BlockView<'a> {
    block: &'a Block,
    /// The HTML of a fold's blocks.
    inner: String,
    figures: Vec<Figure<'a>>,
}

/// Scaling a picture down would shrink its text, so each is drawn at both widths.
struct Figure<'a> {
    title: &'a str,
    desktop: String,
    phone: String,
}

impl Page {
    pub fn render(&self) -> Result<String, RenderError> {
        PageView { page: self, body: render_blocks(&self.blocks)? }.render().map_err(RenderError::new)
    }

    /// Each plot outside a fold as a standalone SVG, with a file name made from its title.
    pub fn plot_files(&self) -> Result<Vec<(String, String)>, RenderError> {
        let plots = self.blocks.iter().flat_map(|block| match block {
            Block::Plots(plots) => plots.as_slice(),
            _ => &[],
        });
        let mut taken = HashSet::new();
        let mut files = Vec::new();
        for plot in plots {
            let words =
                plot.title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            let stem = words.take(8).collect::<Vec<_>>().join("-").to_lowercase();
            let name = if taken.insert(stem.clone()) { stem } else { format!("{stem}_{}", files.len() + 1) };
            files.push((format!("{name}.svg"), plot.svg(FILE_PIXELS)?));
        }
        Ok(files)
    }
}

impl Block {
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Heading(text)
            | Self::Text(text)
            | Self::Note(text)
            | Self::Warning(text)
            | Self::Code(text) => text.is_empty(),
            Self::Terms(terms) => terms.is_empty(),
            Self::Table(table) => table.is_empty(),
            Self::Plots(plots) => plots.is_empty(),
            Self::Fold { blocks, .. } => blocks.iter().all(Self::is_empty),
        }
    }

    fn render(&self) -> Result<String, RenderError> {
        let mut view = BlockView { block: self, inner: String::new(), figures: Vec::new() };
        match self {
            Self::Fold { blocks, .. } => view.inner = render_blocks(blocks)?,
            Self::Plots(plots) => {
                let width = (DESKTOP_PIXELS + GUTTER_PIXELS) / abreast(plots) - GUTTER_PIXELS;
                for plot in plots {
                    let (desktop, phone) = (plot.svg(width)?, plot.svg(PHONE_PIXELS)?);
                    view.figures.push(Figure { title: &plot.title, desktop, phone });
                }
            }
            _ => {}
        }
        view.render().map_err(RenderError::new)
    }
}

fn render_blocks(blocks: &[Block]) -> Result<String, RenderError> {
    blocks.iter().filter(|block| !block.is_empty()).map(Block::render).collect()
}

fn abreast(plots: &[Plot]) -> u32 {
    match plots.len() {
        1 => 1,
        2 | 4 => 2,
        _ => 3,
    }
}
