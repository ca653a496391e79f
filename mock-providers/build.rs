//! Writes the o200k vocabulary as a hash table that `tokens::text::vocabulary` reads in place, so
//! that the program loads nothing at start.

use std::path::PathBuf;
use std::{env, fs, io};

use xxhash_rust::xxh3::xxh3_64;

fn main() -> io::Result<()> {
    let vocabulary = &bpe_openai::o200k_base().bpe;
    let mut spellings = Vec::new();
    let mut slots = vec![0u64; 2 * vocabulary.num_tokens()];
    for rank in 0..vocabulary.num_tokens() as u32 {
        let token = vocabulary.token_bytes(rank);
        let hash = xxh3_64(token);
        let mut at = hash as u32 as usize % slots.len();
        while slots[at] != 0 {
            at = (at + 1) % slots.len();
        }
        let (offset, length) = (spellings.len() as u64, token.len() as u64);
        slots[at] = hash >> 48 << 48 | length << 40 | offset << 18 | u64::from(rank);
        spellings.extend_from_slice(token);
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("o200k.spellings"), spellings)?;
    fs::write(out.join("o200k.slots"), slots.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>())?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
