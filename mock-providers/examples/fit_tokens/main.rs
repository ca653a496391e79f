//! Fits the token estimator's weights on real bills, and prints its cross-validated error.
//!
//!     cargo run -p toolfare-mock-providers --example fit_tokens -- BILLS.jsonl
//!
//! Each line of the file is `{id, prev, repo, protocol, model, request, input_tokens}`, where `prev`
//! is the id of the conversation's previous trip or null, and `repo` names the request's source.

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
