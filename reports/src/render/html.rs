//! A document as one self-contained page with no scripts, and its plots as files.

use std::collections::HashSet;

use askama::Template;

use super::svg;
use crate::document::plot::Plot;
use crate::document::{Block, Document, Kind};
use crate::format::visible;

/// The widths that `style.css` gives to plots on a desktop and on a phone.
const DESKTOP_PIXELS: u32 = 960;
/// Scaling a picture down would shrink its text, so each is drawn at both widths.
const PHONE_PIXELS: u32 = 358;
const GUTTER_PIXELS: u32 = 12;
const FILE_PIXELS: u32 = 760;

#[derive(Template)]
#[template(path = "page.html")]
struct PageView<'a> {
    page: &'a Document,
    body: String,
}

#[derive(Template)]
#[template(path = "block.html")]
struct BlockView<'a> {
    block: &'a Block,
    /// The HTML of the blocks inside it.
    inner: String,
}

pub fn html(document: &Document) -> String {
    let body = blocks(&[document.warning_block()]) + &blocks(&document.blocks);
    PageView { page: document, body }.render().expect("memory takes every write")
}

/// Each plot outside a fold as a standalone SVG, with a file name made from its title.
pub fn plot_files(document: &Document) -> Vec<(String, String)> {
    let (mut taken, mut files) = (HashSet::new(), Vec::new());
    for plot in unfolded_plots(&document.blocks) {
        let words = plot.title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let stem = words.take(8).collect::<Vec<_>>().join("-").to_lowercase();
        let name = if taken.insert(stem.clone()) { stem } else { format!("{stem}_{}", files.len() + 1) };
        files.push((format!("{name}.svg"), svg(plot, FILE_PIXELS)));
    }
    files
}

fn unfolded_plots(blocks: &[Block]) -> Vec<&Plot> {
    let plots = blocks.iter().flat_map(|block| match block {
        Block::Plots(plots) => plots.iter().collect(),
        Block::Fold { .. } => Vec::new(),
        _ => unfolded_plots(block.children()),
    });
    plots.collect()
}

fn blocks(blocks: &[Block]) -> String {
    let is_shown = |it: &&Block| !it.is_empty() && !matches!(it, Block::Gist(_) | Block::Undrawn(_));
    let view = |block| BlockView { block, inner: self::blocks(block.children()) };
    blocks.iter().filter(is_shown).map(|it| view(it).render().expect("memory takes every write")).collect()
}

fn desktop_pixels(plots: &[Plot]) -> u32 {
    (DESKTOP_PIXELS + GUTTER_PIXELS) / abreast(plots) - GUTTER_PIXELS
}

fn abreast(plots: &[Plot]) -> u32 {
    match plots.len() {
        1 => 1,
        2 | 4 => 2,
        _ => 3,
    }
}
