//! Fits the token estimator's weights on real bills, and prints its cross-validated error.
//!
//!     cargo run -p toolfare-mock-providers --example fit_tokens -- BILLS.jsonl
//!
//! Each line of the file is `{id, prev, repo, path, protocol, model, request, input_tokens}`. `prev` is
//! the id of the conversation's previous trip or null; `repo` and `path` name the recording.

mod bills;
mod fit;
mod validate;

use std::error::Error;
use std::path::Path;
use std::{env, fs};

const WEIGHTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tokens/weights.json");

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("usage: fit_tokens BILLS.jsonl")?;
    let bills = bills::read(Path::new(&path))?;
    fs::write(WEIGHTS, serde_json::to_string_pretty(&fit::fit(&bills.iter().collect::<Vec<_>>()))? + "\n")?;
    eprintln!("Wrote {WEIGHTS}. If it changed, raise ESTIMATOR_VERSION.");
    print!("{}", validate::table(&validate::cross_validate(&bills)));
    Ok(())
}

#[cfg(test)]
mod tests {
    use toolfare_mock_providers::tokens::fitting::Weights;

    use super::*;

    fn bills() -> Vec<bills::Bill> {
        let folder = env::var_os("TOOLFARE_RECORDINGS").expect("TOOLFARE_RECORDINGS names the recordings");
        bills::read(&Path::new(&folder).join("tokens.jsonl")).unwrap()
    }

    #[test]
    #[ignore = "needs TOOLFARE_RECORDINGS"]
    fn the_committed_weights_are_what_the_fit_gives() {
        let committed: Weights = serde_json::from_str(&fs::read_to_string(WEIGHTS).unwrap()).unwrap();
        assert_eq!(committed, fit::fit(&bills().iter().collect::<Vec<_>>()));
    }

    #[test]
    #[ignore = "needs TOOLFARE_RECORDINGS"]
    fn errors_on_unseen_sources_are_within_the_targets_and_as_documented() {
        let errors = validate::cross_validate(&bills());
        // Median and 90th percentile, plain and then anchored.
        let targets = [
            ("anthropic", [3.0, 10.0, 1.5, 6.0]),
            ("openai-chat", [3.0, 10.0, 1.5, 6.0]),
            ("openai-responses", [3.0, 10.0, 1.5, 6.0]),
            (validate::GEMINI_BY_HOST, [6.0, 20.0, 3.0, 12.0]),
            // The target of 20% is out of reach while first trips to Vertex AI look like any other.
            ("gemini", [6.0, f64::INFINITY, 3.0, 12.0]),
        ];
        for (row, limits) in targets {
            let found =
                [&errors[row].plain, &errors[row].anchored].map(|it| validate::percentiles(it).unwrap());
            assert!(
                found.as_flattened().iter().zip(limits).all(|(&error, limit)| error <= limit),
                "{row}: {found:?}"
            );
        }
        let manual = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/tokens.md")).unwrap();
        let table = validate::table(&errors);
        assert!(table.lines().all(|line| manual.contains(line)), "docs/tokens.md should show:\n{table}");
    }
}
