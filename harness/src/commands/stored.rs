//! Reads back a result or a baseline.

use std::fmt::Display;
use std::path::Path;

use toolfare_fixtures::read_text;

use crate::failure::Failure;

/// A folder stands for the result that it holds.
pub(super) fn read<T, E: Display>(path: &Path, parse: impl Fn(&str) -> Result<T, E>) -> Result<T, Failure> {
    let path = if path.is_dir() { path.join("result.json") } else { path.to_owned() };
    parse(&text(&path)?).map_err(|error| Failure::Input(format!("{}: {error}", path.display())))
}

/// What toolfare wrote may be of any size. A file since gzipped or re-encoded is read as an input is.
pub(super) fn text(path: &Path) -> Result<String, Failure> {
    let plain = path.is_file().then(|| std::fs::read_to_string(path).ok()).flatten();
    match plain.filter(|text| !text.starts_with('\u{feff}')) {
        Some(text) => Ok(text),
        None => Ok(read_text(path)?),
    }
}
