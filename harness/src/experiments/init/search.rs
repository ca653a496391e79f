//! Finds the recordings among a project's files.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use toolfare_fixtures::{files_in, read_file};
use walkdir::{DirEntry, WalkDir};

use crate::failure::Failure;
use crate::output;

/// These hold other people's files, or toolfare's own output.
const SKIPPED_FOLDERS: [&str; 6] =
    ["node_modules", "site-packages", "target", "toolfare-out", "vendor", "venv"];

/// Each recording, or its folder where that holds nothing else, so that later ones are picked up.
pub(super) fn recordings(inputs: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut found = Vec::new();
    for input in inputs {
        if !input.is_dir() {
            read_file(input)?;
            found.push(input.clone());
            continue;
        }
        let folders = by_folder(input);
        let all: HashSet<&PathBuf> = folders.values().flatten().collect();
        for (folder, files) in &folders {
            let whole = folder != Path::new(".")
                && files_in(folder)?.iter().all(|file| all.contains(file))
                && !folder.join("toolfare.toml").exists();
            found.extend_from_slice(if whole { std::slice::from_ref(folder) } else { files });
        }
    }
    let mut found =
        Vec::from_iter(found.iter().map(|path| path.strip_prefix(".").unwrap_or(path).to_owned()));
    found.sort();
    found.dedup_by(|later, earlier| later.starts_with(earlier));
    if found.is_empty() {
        return Err(Failure::Input(
            "found no recording of model calls; name the folder that holds your cassettes, HAR files or spans, \
             or make one with `toolfare record`"
                .into(),
        ));
    }
    Ok(found)
}

fn by_folder(top: &Path) -> BTreeMap<PathBuf, Vec<PathBuf>> {
    let is_searched = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name))
    };
    let mut folders: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry in WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(is_searched) {
        match entry.map(DirEntry::into_path) {
            Ok(path) if is_recording(&path) => {
                folders.entry(path.parent().unwrap_or(top).into()).or_default().push(path)
            }
            Ok(_) => {}
            Err(error) => output::warn(&format!("skipped: {error}")),
        }
    }
    folders
}

fn is_recording(path: &Path) -> bool {
    if !(path.is_file() && toolfare_fixtures::may_be_recording(path)) {
        return false;
    }
    match read_file(path) {
        Ok(recording) => !recording.traces.is_empty(),
        Err(error) => {
            if !error.is_not_a_recording() {
                output::warn(&format!("skipped {error}"));
            }
            false
        }
    }
}
