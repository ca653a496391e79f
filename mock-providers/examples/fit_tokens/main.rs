//! Fits the token estimator's weights on real bills, and prints its cross-validated error.
//!
//!     cargo run -p toolfare-mock-providers --example fit_tokens -- BILLS.jsonl[.gz]...
//!
//! Each line of a file is `{id, prev, repo, path, protocol, model, request, input_tokens}`. `prev` is
//! the id of the conversation's previous trip or null; `repo` and `path` name the recording. A line of
//! growth is `{file, protocol, model, request, input_tokens, anchor}`, with `anchor` as `count` takes it.
//!
//! The manual's table is of `$TOOLFARE_RECORDINGS/tokens.jsonl`, `$TOOLFARE_LOGS/tokens.jsonl.gz` and
//! `$TOOLFARE_LOGS/growth.jsonl.gz`. A run rewrites `weights.json`.
//!
//! Some rules rest on one repository each, so no other checks them: the larger envelope of signatures since
//! August 2026, how deep Gemini expands a recursive schema, and Claude's preambles when parallel calls are
//! off or thinking is interleaved.

mod bills;
mod fit;
mod validate;

use std::error::Error;
use std::path::Path;
use std::{env, fs};

const WEIGHTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tokens/weights.json");

fn main() -> Result<(), Box<dyn Error>> {
    let mut bills = Vec::new();
    for path in env::args_os().skip(1) {
        bills.extend(bills::read(Path::new(&path))?);
    }
    if bills.is_empty() {
        return Err("usage: fit_tokens BILLS.jsonl[.gz]...".into());
    }
    fs::write(WEIGHTS, serde_json::to_string_pretty(&fit::fit(&bills.iter().collect::<Vec<_>>()))? + "\n")?;
    eprintln!("Wrote {WEIGHTS}. If it changed, raise ESTIMATOR_VERSION.");
    print!("{}", validate::cross_validate(&bills).table());
    Ok(())
}

#[cfg(test)]
mod tests {
    use toolfare_mock_providers::tokens::fitting::Weights;

    use super::validate::Measure::{Anchored, Growth, Large, Small, WithTools};
    use super::validate::{CHAT_SHOWN, GEMINI_BY_HOST, RESPONSES_SHOWN};
    use super::*;

    fn bills() -> Vec<bills::Bill> {
        let files = [
            ("TOOLFARE_RECORDINGS", "tokens.jsonl"),
            ("TOOLFARE_LOGS", "tokens.jsonl.gz"),
            ("TOOLFARE_LOGS", "growth.jsonl.gz"),
        ];
        let read = |(variable, file)| {
            let folder = env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set"));
            bills::read(&Path::new(&folder).join(file)).unwrap()
        };
        files.into_iter().flat_map(read).collect()
    }

    #[test]
    #[ignore = "needs TOOLFARE_LOGS and TOOLFARE_RECORDINGS"]
    fn the_committed_weights_are_what_the_fit_gives() {
        let committed: Weights = serde_json::from_str(&fs::read_to_string(WEIGHTS).unwrap()).unwrap();
        assert_eq!(committed, fit::fit(&bills().iter().collect::<Vec<_>>()));
    }

    #[test]
    #[ignore = "needs TOOLFARE_LOGS and TOOLFARE_RECORDINGS"]
    fn errors_on_unseen_sources_are_within_the_targets_and_as_documented() {
        let errors = validate::cross_validate(&bills());
        let (claude, chat, responses) = ("anthropic", "openai-chat", "openai-responses");
        // Median and 90th percentile. Three of the latter are out of reach, because a request does not show
        // whether the provider searches, keeps reasoning or is Vertex AI. Each holds once that is known.
        let targets: [(_, &[_], _); 10] = [
            (Large, &[claude, chat, RESPONSES_SHOWN], [2.0, 6.0]),
            (Large, &[responses], [2.0, f64::INFINITY]),
            (Growth, &[claude, "gemini", CHAT_SHOWN, responses], [5.0, 20.0]),
            (Growth, &[chat], [5.0, f64::INFINITY]),
            (Small, &[claude, chat, responses], [3.0, 10.0]),
            (WithTools, &[claude, chat, responses], [3.0, 10.0]),
            (WithTools, &[GEMINI_BY_HOST], [6.0, 20.0]),
            (WithTools, &["gemini"], [6.0, f64::INFINITY]),
            (Anchored, &[claude, chat, responses], [1.5, 6.0]),
            (Anchored, &["gemini", GEMINI_BY_HOST], [3.0, 12.0]),
        ];
        for (measure, rows, limits) in targets {
            for row in rows {
                let found = errors.percentiles(measure, row);
                assert!(found[0] <= limits[0] && found[1] <= limits[1], "{measure:?}, {row}: {found:?}");
            }
        }
        let manual = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/method.md")).unwrap();
        let table = errors.table();
        assert!(table.lines().all(|line| manual.contains(line)), "docs/method.md should show:\n{table}");
    }
}
