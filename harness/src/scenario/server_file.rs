//! The file that `calibrate` writes and `provider.server` names.

use std::path::Path;

use toolfare_fixtures::read_text;
use toolfare_results::server::{ServerModel, StepTimes};

use crate::failure::Failure;

/// No step's term is longer, which keeps every sum of times far from overflow.
const LONGEST_MS: f64 = 1e6;
const MEANINGS: [&str; 8] = [
    "every step",
    "for each request that is writing",
    "for each doubling of those requests",
    "for each token in their contexts",
    "once, in a step that reads a prompt",
    "for each prompt token that it reads",
    "for each pair of such a token and one before it",
    "before a request reaches the queue; no part of a step",
];

pub(crate) fn read(path: &Path) -> Result<ServerModel, Failure> {
    let refuse = |problem: &str| Failure::Input(format!("{}: {problem}", path.display()));
    parse(&read_text(path)?).map_err(|problem| refuse(&problem))
}

fn parse(text: &str) -> Result<ServerModel, String> {
    let malformed = |error: toml::de::Error| {
        let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        format!("line {line}: {}; `toolfare calibrate` writes this file", error.message().trim())
    };
    let version =
        text.parse::<toml::Table>().map_err(malformed)?.get("version").and_then(toml::Value::as_integer);
    if let Some(newer) = version.filter(|version| *version > ServerModel::VERSION.into()) {
        return Err(format!("this is a version {newer} server; upgrade toolfare"));
    }
    let server: ServerModel = toml::from_str(text).map_err(malformed)?;
    let mut times = StepTimes::NAMES.into_iter().zip(server.ms.all());
    match times.find(|(_, ms)| !(0.0..=LONGEST_MS).contains(ms)) {
        Some((name, _)) => Err(format!("ms.{name} must be from 0 to 1,000,000")),
        None if server.ms.step < 1e-6 => Err("ms.step must be above 0".into()),
        None if server.max_running == Some(0) || server.kv_tokens == Some(0) => {
            Err("max_running and kv_tokens must be at least 1; leave one out for no limit".into())
        }
        None if server.step_tokens < 16 => Err("step_tokens must be at least 16".into()),
        None => Ok(server),
    }
}

pub(crate) fn write(server: &ServerModel) -> String {
    let line = |key: &str, value: Option<String>, meaning: &str| match value {
        Some(value) => format!("{:<26} # {meaning}\n", format!("{key} = {value}")),
        None => format!("{:<26} # {meaning}; no limit is known\n", format!("# {key} =")),
    };
    let mut text = format!(
        "# One replica of a batching server, fitted by `toolfare calibrate`. Name it in provider.server.\n\
         version = {}\n",
        server.version
    );
    text += &line("max_running", server.max_running.map(|it| it.to_string()), "requests in a batch");
    text += &line("kv_tokens", server.kv_tokens.map(|it| it.to_string()), "tokens in KV memory");
    text += &line("step_tokens", Some(server.step_tokens.to_string()), "tokens that one step takes in");
    text += "\n# A step takes the sum of these, in milliseconds.\n[ms]\n";
    for ((name, ms), meaning) in StepTimes::NAMES.into_iter().zip(server.ms.all()).zip(MEANINGS) {
        text += &line(name, Some(format!("{ms:?}")), meaning);
    }
    if let Some(reach) = server.measured {
        text += "\n# How far the runs went. A plan says when it goes further.\n[measured]\n";
        text += &toml::to_string(&reach).expect("numbers and a flag are valid TOML");
    }
    text
}
