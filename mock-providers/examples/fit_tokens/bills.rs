//! Requests with the input tokens that they were billed.

use std::error::Error;
use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;
use toolfare_mock_providers::tokens::fitting::Units;
use toolfare_wire::{Protocol, Request, Route};

#[derive(Deserialize)]
pub(crate) struct Line {
    pub(crate) id: String,
    pub(crate) prev: Option<String>,
    pub(crate) repo: String,
    pub(crate) path: String,
    pub(crate) protocol: Protocol,
    pub(crate) input_tokens: u64,
    model: String,
    request: Box<RawValue>,
}

pub(crate) struct Bill {
    pub(crate) line: Line,
    pub(crate) request: Request,
    /// One for each host that may have written the bill.
    pub(crate) readings: Vec<Units>,
}

pub(crate) fn read(path: &Path) -> Result<Vec<Bill>, String> {
    let text = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let place = |at: usize, error| format!("{}:{}: {error}", path.display(), at + 1);
    text.lines().enumerate().map(|(at, line)| parse(line).map_err(|error| place(at, error))).collect()
}

fn parse(line: &str) -> Result<Bill, Box<dyn Error>> {
    let line: Line = serde_json::from_str(line)?;
    let mut request = Route::from(line.protocol).decode_request(line.request.get().as_bytes())?;
    request.model = line.model.as_str().into();
    Ok(Bill { readings: Units::of(line.protocol, &request), line, request })
}
