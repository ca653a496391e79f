//! A result as one self-contained page.

use askama::Template;

use crate::{RunResult, terminal};

/// A page or a plot could not be drawn.
#[derive(Debug, thiserror::Error)]
#[error("cannot draw the report: {0}")]
pub struct RenderError(String);

#[derive(Template)]
#[template(source = "<!doctype html><meta charset=\"utf-8\"><pre>{{ text }}</pre>", ext = "html")]
struct Plain {
    text: String,
}

pub fn render(result: &RunResult) -> Result<String, RenderError> {
    Plain { text: terminal::render(result) }.render().map_err(|error| RenderError(error.to_string()))
}
