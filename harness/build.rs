//! Notes the repository and commit that are being built, for the workflow that `init` writes.

#[path = "src/experiments/init/address.rs"]
mod address;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let crate_folder = env::current_dir().expect("cargo runs this in the crate's folder");
    // A packaged crate has no repository, even where it is unpacked inside someone else's.
    let Some(top) = crate_folder.parent().filter(|top| top.join("harness") == crate_folder) else { return };
    let Some(commit) = git(top, &["rev-parse", "HEAD"]).filter(|_| top.join(".git").exists()) else { return };
    let origin = git(top, &["config", "remote.origin.url"]).unwrap_or_else(|| top.display().to_string());
    let origin = fetched_by_cargo(top, &origin).unwrap_or(origin);
    println!("cargo::rustc-env=TOOLFARE_REPOSITORY={}", address::of(&origin));
    println!("cargo::rustc-env=TOOLFARE_COMMIT={commit}");
    // In a debug build, each commit would then cost a developer the whole crate again.
    if env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        let moves_of_head = git(top, &["rev-parse", "--git-path", "logs/HEAD"]).map(|path| top.join(path));
        if let Some(path) = moves_of_head.filter(|path| path.exists()) {
            println!("cargo::rerun-if-changed={}", path.display());
        }
    }
}

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").current_dir(folder).args(arguments).output().ok()?;
    String::from_utf8(output.stdout).ok().filter(|_| output.status.success()).map(|it| it.trim().into())
}

/// `cargo install --git` builds a clone of its own mirror, which knows where it was fetched from.
fn fetched_by_cargo(top: &Path, origin: &str) -> Option<String> {
    let mirror = origin.rsplit('/').next().filter(|_| top.join(".cargo-ok").exists())?;
    let fetched = fs::read_to_string(top.join("../../../db").join(mirror).join("FETCH_HEAD")).ok()?;
    fetched.lines().next()?.split_whitespace().last().map(Into::into)
}
