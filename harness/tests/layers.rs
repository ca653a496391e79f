//! No folder of `harness` or `reports` uses a later one.
//!
//! Loose files at a crate's root come before every folder, and its entry points after them all.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use walkdir::WalkDir;

const HARNESS: [&str; 7] =
    ["scenario", "what_if", "agent", "engine", "accounting", "experiments", "commands"];
const REPORTS: [&str; 3] = ["analysis", "document", "render"];
const ENTRY_POINTS: [&str; 3] = ["lib", "main", "bench"];

/// A file's path below `src`, and its text.
type Source = (String, String);

/// A path that the source spells out, from the crate's root.
struct Mention {
    path: Vec<String>,
    /// The name that a `use` of it would bring in.
    name: String,
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    matches!(token, Some(word @ (TokenTree::Ident(_) | TokenTree::Punct(_))) if word.to_string() == text)
}

fn tokens_of(code: &str) -> Vec<TokenTree> {
    code.parse::<TokenStream>().unwrap().into_iter().collect()
}

/// Finds every path that may lead out of `module`. Tokens are searched, not items, to see into macros too.
fn find_mentions(tokens: &[TokenTree], module: &[String], found: &mut Vec<Mention>) {
    let mut at = 0;
    while at < tokens.len() {
        let before = |back: usize| tokens.get(at.checked_sub(back)?);
        match &tokens[at] {
            TokenTree::Ident(word) if word == "crate" && is(before(1), "extern") => {}
            TokenTree::Ident(word) if word == "crate" || word == "super" || is(before(1), "use") => {
                at += follow(&tokens[at..], module.to_vec(), found);
                continue;
            }
            TokenTree::Group(group)
                if group.delimiter() == Delimiter::Parenthesis && is(before(1), "pub") => {}
            TokenTree::Group(group) => {
                let inline = before(1).filter(|_| is(before(2), "mod")).map(TokenTree::to_string);
                let module: Vec<String> = module.iter().cloned().chain(inline).collect();
                find_mentions(&Vec::from_iter(group.stream()), &module, found);
            }
            // As in `#[serde(with = "crate::…")]`.
            TokenTree::Literal(literal) => {
                let text = literal.to_string();
                if text.starts_with("\"crate::") || text.starts_with("\"super::") {
                    find_mentions(&tokens_of(text.trim_matches('"')), module, found);
                }
            }
            _ => {}
        }
        at += 1;
    }
}

/// Follows the path, or the tree of paths, with which `tokens` begin. Returns how many tokens that is.
fn follow(tokens: &[TokenTree], mut path: Vec<String>, found: &mut Vec<Mention>) -> usize {
    let mut at = 0;
    loop {
        match tokens.get(at) {
            Some(TokenTree::Group(group)) => {
                for branch in Vec::from_iter(group.stream()).split(|token| is(Some(token), ",")) {
                    if !branch.is_empty() {
                        follow(branch, path.clone(), found);
                    }
                }
                return at + 1;
            }
            word if is(word, "crate") => path.clear(),
            word if is(word, "super") => drop(path.pop()),
            word if is(word, "self") => {}
            word => path.extend(word.map(TokenTree::to_string)),
        }
        let goes_on =
            is(tokens.get(at + 1), ":") && is(tokens.get(at + 2), ":") && !is(tokens.get(at + 3), "<");
        if !goes_on {
            let alias = tokens.get(at + 2).filter(|_| is(tokens.get(at + 1), "as")).map(TokenTree::to_string);
            let name = alias.or(path.last().cloned()).unwrap_or_default();
            found.push(Mention { path, name });
            return at + 1;
        }
        at += 3;
    }
}

fn module_of(file: &str) -> Vec<String> {
    let names = file.trim_end_matches(".rs").trim_end_matches("/mod").split('/');
    if file == "lib.rs" { Vec::new() } else { names.map(str::to_owned).collect() }
}

fn mentions((file, code): &Source) -> Vec<Mention> {
    let mut found = Vec::new();
    find_mentions(&tokens_of(code), &module_of(file), &mut found);
    found
}

fn violations(order: &[&str], sources: &[Source]) -> Vec<String> {
    let top = |file: &str| file.split(['/', '.']).next().unwrap().to_owned();
    let mut ranks: HashMap<String, usize> = sources.iter().map(|(file, _)| (top(file), 0)).collect();
    ranks.retain(|name, _| !ENTRY_POINTS.contains(&name.as_str()));
    ranks.extend(order.iter().map(|folder| (*folder).to_owned()).zip(1..));
    let modules = ranks.clone();
    for Mention { path, name } in sources.iter().filter(|(file, _)| file == "lib.rs").flat_map(mentions) {
        if let Some(&rank) = path.first().and_then(|home| modules.get(home)).filter(|_| name != "*") {
            let known = ranks.entry(name).or_insert(rank);
            *known = rank.max(*known);
        }
    }

    let mut found = Vec::new();
    for source @ (file, _) in sources {
        if file.contains('/') && !order.contains(&top(file).as_str()) {
            found.push(format!("{file} is in a folder that has no place in the order"));
        } else if let Some(&own) = modules.get(&top(file)) {
            // Whatever else the root holds may stand for anything in the crate.
            let rank =
                |path: &[String]| path.first().and_then(|name| ranks.get(name)).map_or(order.len(), |at| *at);
            let later = mentions(source).into_iter().filter(|mention| rank(&mention.path) > own);
            found.extend(later.map(|mention| format!("{file} uses crate::{}", mention.path.join("::"))));
        }
    }
    found
}

fn assert_in_order(folder: &str, order: &[&str]) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(folder).join("src");
    let files = WalkDir::new(&root).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let source = |path: &Path| {
        let name = path.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
        (name, fs::read_to_string(path).unwrap())
    };
    let sources: Vec<Source> = files
        .filter(|path| path.extension().is_some_and(|it| it == "rs"))
        .map(|path| source(&path))
        .collect();
    for name in order {
        assert!(root.join(name).is_dir(), "{folder}/src has no folder {name}");
    }
    let found = violations(order, &sources);
    assert!(found.is_empty(), "the order in {folder}/src is {order:?}, but:\n{}", found.join("\n"));
}

#[test]
fn the_folders_of_harness_are_in_order() {
    assert_in_order("harness", &HARNESS);
}

#[test]
fn the_folders_of_reports_are_in_order() {
    assert_in_order("reports", &REPORTS);
}

/// What is wrong with a small crate once it has this file too.
fn with_file(file: &str, code: &str) -> Vec<String> {
    let lib =
        "pub use low::Plain; pub use self::high::{Page, draw as paint}; pub use high::more::*; fn own() {}";
    let sources = [("lib.rs", lib), ("units.rs", ""), ("bench.rs", "use crate::high::Page;"), (file, code)];
    violations(&["low", "middle", "high"], &sources.map(|(file, code)| (file.to_owned(), code.to_owned())))
}

#[test]
fn every_way_to_reach_a_later_folder_is_caught() {
    let cases = [
        ("use crate::high::Page;", "high::Page"),
        ("use crate::{low::Plain, high::{more::Line}};", "high::more::Line"),
        ("use {std::fmt, crate::high};", "high"),
        ("use super::super::high::Page;", "high::Page"),
        ("use self::super::{super::high::Page};", "high::Page"),
        ("mod tests { use super::super::super::high; }", "high"),
        ("fn f() { println!(\"{}\", crate::high::draw::<u8>()); }", "high::draw"),
        ("#[serde(with = \"crate::high::form\")] struct S;", "high::form"),
        ("use crate::Page;", "Page"),
        ("fn f() { crate::paint() }", "paint"),
        ("use crate::Line;", "Line"),
        ("use crate::own;", "own"),
        ("use crate::bench::Page;", "bench::Page"),
        ("use crate::*;", "*"),
        ("use crate as root;", ""),
    ];
    for (code, path) in cases {
        assert_eq!(with_file("middle/a.rs", code), [format!("middle/a.rs uses crate::{path}")], "{code}");
    }
    assert_eq!(with_file("low/mod.rs", "use super::middle;"), ["low/mod.rs uses crate::middle"]);
    assert_eq!(with_file("loose.rs", "use crate::Plain;"), ["loose.rs uses crate::Plain"]);
    assert_eq!(with_file("other/a.rs", ""), ["other/a.rs is in a folder that has no place in the order"]);
}

#[test]
fn earlier_folders_comments_and_visibility_are_allowed() {
    let code = "//! See [`crate::high`].
        use crate::{Plain, low::Other, middle::b, units};
        use super::high::Neighbour;
        use std::fmt::{self, Debug};
        pub(crate) fn f() {} // crate::high::Page
        mod tests { use super::*; use super::super::high; }";
    assert_eq!(with_file("middle/a.rs", code), Vec::<String>::new());
}
