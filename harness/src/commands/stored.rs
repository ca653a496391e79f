//! Reads back a result or a baseline.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use toolfare_fixtures::read_text;

use crate::failure::Failure;

pub(crate) struct Stored {
    path: PathBuf,
    text: String,
}

impl Stored {
    /// A folder stands for the result that it holds.
    pub(crate) fn read(path: &Path) -> Result<Self, Failure> {
        let path = if path.is_dir() { path.join("result.json") } else { path.to_owned() };
        Ok(Self { text: read_text(&path)?, path })
    }

    pub(crate) fn parse<T, E: Display>(&self, parse: impl Fn(&str) -> Result<T, E>) -> Result<T, Failure> {
        parse(&self.text).map_err(|error| Failure::Input(format!("{}: {error}", self.path.display())))
    }
}
