//! Reads back a result or a baseline.

use std::fmt::Display;
use std::path::Path;

use toolfare_fixtures::read_text;

use crate::failure::Failure;

/// A folder stands for the result that it holds.
pub(super) fn read<T, E: Display>(path: &Path, parse: impl Fn(&str) -> Result<T, E>) -> Result<T, Failure> {
    let path = if path.is_dir() { path.join("result.json") } else { path.to_owned() };
    parse(&read_text(&path)?).map_err(|error| Failure::Input(format!("{}: {error}", path.display())))
}
