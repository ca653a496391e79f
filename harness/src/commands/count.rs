use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;

use clap::Args;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use toolfare_mock_providers::tokens::{self, Anchor, Family};
use toolfare_wire::{Protocol, Route, Text};

use crate::failure::Failure;
use crate::output;

const MAX_LINE_MIB: u64 = 128;
const FORMAT: &str = r#"{"protocol": …, "model": …, "request": {…}}"#;

/// Estimate the input tokens of requests
#[derive(Args)]
#[command(after_help = r#"Example:
  echo '{"protocol":"openai-chat","model":"gpt-4o","request":{"messages":[{"role":"user","content":"Hello"}]}}' | toolfare count"#)]
pub(super) struct Count {
    /// JSON lines of {protocol, model, request, anchor?: {request, input_tokens, output_tokens?}} [default: stdin]
    file: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Line<'a> {
    protocol: Protocol,
    model: Option<Text>,
    #[serde(borrow)]
    request: &'a RawValue,
    #[serde(borrow)]
    anchor: Option<Billed<'a>>,
}

#[derive(Deserialize)]
struct Billed<'a> {
    #[serde(borrow)]
    request: &'a RawValue,
    input_tokens: u64,
    output_tokens: Option<u64>,
}

impl Count {
    /// Answers each line as it is read. A bad one is answered too, so that the rest stay in step.
    pub(super) fn execute(self) -> Result<(), Failure> {
        let file = self.file.filter(|path| path.as_os_str() != "-");
        let name = file.as_ref().map_or("stdin".into(), |path| path.display().to_string());
        let unreadable = |error| Failure::Input(format!("cannot read {name}: {error}"));
        let bytes: Box<dyn Read> = match &file {
            Some(path) => Box::new(File::open(path).map_err(unreadable)?),
            None => Box::new(io::stdin().lock()),
        };
        let mut text = BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes));
        let (mut warned, mut bad_lines) = (HashSet::new(), 0);
        for number in 1.. {
            let place = format!("{name}, line {number}");
            let line = next_line(&mut text).map_err(|error| Failure::Input(format!("{place}: {error}")))?;
            let answer = match line.as_deref().map(str::trim_ascii_end) {
                None => break,
                Some("") => continue,
                Some(line) => count(line, &mut warned).map_or_else(
                    |error| {
                        bad_lines += 1;
                        output::note(&format!("{place}: {error}"));
                        json!({"input_tokens": null, "error": error})
                    },
                    |tokens| json!({"input_tokens": tokens}),
                ),
            };
            output::print(&format!("{answer}\n"))?;
        }
        match bad_lines {
            0 => Ok(()),
            _ => Err(Failure::Input(format!("{bad_lines} not counted; each line must be {FORMAT}"))),
        }
    }
}

fn next_line(text: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = String::new();
    match text.take((MAX_LINE_MIB << 20) + 1).read_line(&mut line)? as u64 {
        0 => Ok(None),
        length if length <= MAX_LINE_MIB << 20 => Ok(Some(line)),
        _ => Err(io::Error::other(format!("longer than {MAX_LINE_MIB} MiB; give one request a line"))),
    }
}

fn count(line: &str, warned: &mut HashSet<Text>) -> Result<u64, String> {
    let line: Line = serde_json::from_str(line).map_err(|error| error.to_string().replace("line 1 ", ""))?;
    let decode = |key: &str, body: &RawValue| {
        let request = Route::from(line.protocol).decode_request(body.get().as_bytes());
        request.map_err(|error| format!("{key}: {error}"))
    };
    let mut request = decode("request", line.request)?;
    let asked = request.model.clone();
    request.model = line.model.unwrap_or(request.model);
    if request.model.is_empty() {
        return Err("missing field `model`".into());
    }
    if Family::of(&request.model) == Family::Unknown && warned.insert(request.model.clone()) {
        let (model, protocol) = (&request.model, line.protocol);
        output::warn(&format!("{model} is not a known model; counted as is usual for {protocol}"));
    }
    let Some(Billed { request: before, input_tokens, output_tokens }) = line.anchor else {
        return Ok(tokens::estimate(line.protocol, &request).total());
    };
    let mut before = decode("anchor.request", before)?;
    if before.model == asked || before.model.is_empty() {
        before.model = request.model.clone();
    }
    let anchor = Anchor { request: &before, input_tokens, output_tokens };
    Ok(tokens::estimate_anchored(line.protocol, &request, &anchor))
}
