//! From a toolfare result to what a person reads, in three steps. Each uses only those before it.
//!
//! [`analysis`] finds what a result shows, as values. [`document`] writes each kind of result once, as
//! sentences, tables and plots. [`render`] turns a document into text, a page or Markdown, and a result into
//! the files that other programs read.

pub mod analysis;
pub mod document;
pub mod format;
pub mod render;
