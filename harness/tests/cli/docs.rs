//! Follows the manual as a reader would, and keeps what it shows as the product has it.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use crate::support::{Folder, mean, variant};

const TUTORIAL: &str = "docs/tutorial.md";
/// No shell expands the tilde, so a folder of that name stands in for the reader's own logs.
const OWN_LOGS: &str = "~/.claude/projects";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub(crate) fn read(file: &str) -> String {
    fs::read_to_string(root().join(file)).unwrap()
}

/// Checks that a file of the repository holds `made`, or rewrites it when `TOOLFARE_BLESS` is set.
pub(crate) fn assert_current(file: &str, made: &str) {
    if std::env::var_os("TOOLFARE_BLESS").is_some() {
        toolfare_fixtures::write_atomically(&root().join(file), made).unwrap();
    }
    assert!(read(file) == made, "{file} is out of date; run this test with TOOLFARE_BLESS=1");
}

/// Relative to `top`, and without hidden ones.
fn files_below(top: &Path) -> impl Iterator<Item = PathBuf> {
    let is_shown =
        |it: &walkdir::DirEntry| it.depth() == 0 || !it.file_name().to_string_lossy().starts_with('.');
    let all = WalkDir::new(top).into_iter().filter_entry(is_shown).map(Result::unwrap);
    all.filter(|it| it.file_type().is_file()).map(move |it| it.path().strip_prefix(top).unwrap().to_owned())
}

fn copy(from: &Path, folder: &Folder, to: &str) {
    for file in files_below(from) {
        folder.write(&format!("{to}/{}", file.display()), fs::read(from.join(&file)).unwrap());
    }
}

/// A folder that holds a copy of the examples.
pub(crate) fn with_examples() -> Folder {
    let folder = Folder::new();
    copy(&root().join("examples"), &folder, "examples");
    folder
}

fn pages() -> Vec<String> {
    let docs = root().join("docs");
    let docs = files_below(&docs).map(|file| format!("docs/{}", file.display()).replace('\\', "/"));
    docs.filter(|file| file.ends_with(".md")).chain(["README.md".into()]).collect()
}

/// Someone who types what a page shows.
struct Reader {
    folder: Folder,
    /// Within the folder.
    place: String,
    /// By the last command. `None` if it read made-up logs in place of the real ones that the page shows.
    printed: Option<String>,
    has_real_logs: bool,
    ran: usize,
}

impl Reader {
    fn new(logs: Option<&Path>) -> Self {
        let folder = with_examples();
        match logs {
            Some(logs) => copy(logs, &folder, OWN_LOGS),
            None => _ = folder.write(&format!("{OWN_LOGS}/a/b.jsonl"), crate::bill::log::reading("b").text()),
        }
        Self { folder, place: ".".into(), printed: None, has_real_logs: logs.is_some(), ran: 0 }
    }

    /// A command must succeed, unless its comment says that it exits 1.
    fn types(&mut self, line: &str) {
        let words = shlex::split(line).unwrap();
        match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["cd", place] => self.place = place.into(),
            ["toolfare", ref arguments @ ..] => {
                let mut command = self.folder.command(arguments);
                let ran = command.current_dir(self.folder.path().join(&self.place)).output().unwrap();
                let [stdout, stderr] = [ran.stdout, ran.stderr].map(|it| String::from_utf8(it).unwrap());
                assert_eq!(
                    ran.status.code(),
                    Some(line.ends_with("# exits 1").into()),
                    "{line}: {stdout}{stderr}"
                );
                self.ran += 1;
                self.printed = Some(stdout).filter(|_| self.has_real_logs || !line.contains(OWN_LOGS));
            }
            _ => panic!(
                "`{line}` needs more than toolfare: mark its block `sh ci`, and run it in a step of CI"
            ),
        }
    }

    /// `diff` names its file, and then has pairs of a line and its replacement.
    fn edits(&self, diff: &str) {
        let marked = |mark| diff.lines().skip(1).filter_map(move |line| line.strip_prefix(mark));
        let file = format!("{}/{}", self.place, diff.lines().next().unwrap().trim_start_matches("--- "));
        for (old, new) in marked('-').zip(marked('+')) {
            let text = self.folder.read(&file);
            assert_eq!(text.matches(old).count(), 1, "{old}");
            self.folder.write(&file, text.replace(old, new));
        }
    }

    /// The block as it should be. A `text` block holds the opening paragraphs of what was last printed.
    fn follows(&mut self, block: &str) -> String {
        match (block.split_once('\n'), &self.printed) {
            (Some(("sh", lines)), _) => lines.replace("\\\n", " ").lines().for_each(|line| self.types(line)),
            (Some(("diff", diff)), _) => self.edits(diff),
            (Some(("text", shown)), Some(printed)) => {
                let opening =
                    Vec::from_iter(printed.trim_end().split("\n\n").take(shown.split("\n\n").count()));
                return format!("text\n{}\n", opening.join("\n\n"));
            }
            _ => {}
        }
        block.into()
    }
}

/// A plot `plots/OUT/NAME.svg` is the one that `report --plots` makes of the result in `OUT`. Gives how many
/// commands ran.
fn follow(page: &str, logs: Option<&Path>) -> usize {
    let (mut reader, text) = (Reader::new(logs), read(page));
    let parts = text.split("```").enumerate();
    let parts = parts.map(|(at, part)| if at % 2 == 1 { reader.follows(part) } else { part.into() });
    assert_current(page, &Vec::from_iter(parts).join("```"));
    let plots = links(&text).filter_map(|link| Some(link.split_once("plots/")?.1));
    for plot in plots.filter(|plot| plot.ends_with(".svg")) {
        let (out, _) = plot.split_once('/').unwrap();
        reader.types(&format!("toolfare report {out} --plots {out}"));
        assert_current(
            &format!("docs/plots/{plot}"),
            &reader.folder.read(&format!("{}/{plot}", reader.place)),
        );
    }
    reader.ran
}

fn links(page: &str) -> impl Iterator<Item = &str> {
    page.split("](").skip(1).filter_map(|rest| rest.split(')').next())
}

#[test]
fn every_command_succeeds_and_prints_what_its_page_shows() {
    let ran: usize = pages().par_iter().filter(|page| *page != TUTORIAL).map(|page| follow(page, None)).sum();
    assert!(ran > 0);
}

#[test]
fn the_readmes_comparisons_give_the_figures_that_the_product_does() {
    let (folder, readme) = (Folder::new(), read("README.md"));
    let (chain, desk) = (folder.json(&["run", "cold-chain"]), folder.json(&["run", "payables-desk"]));
    let cost = |result, name| mean(variant(result, name), "cost_usd");
    let saved = |name| 100.0 * (1.0 - cost(&chain, name) / cost(&chain, "classic"));
    for figure in [
        format!("costs {:.0}% less", saved("code-mode-hidden")),
        format!("and {:.0}% less", saved("code-mode")),
        format!("wastes ${:.3}", cost(&chain, "classic-default-limit")),
        format!("adds {:.0}%", 100.0 * (cost(&desk, "memory") / cost(&desk, "no-memory") - 1.0)),
    ] {
        assert!(readme.contains(&figure), "{figure}");
    }
}

#[test]
#[ignore = "needs python3"]
fn the_tutorial_can_be_followed_to_its_end() {
    assert!(follow(TUTORIAL, None) > 0);
}

#[test]
#[ignore = "needs TOOLFARE_LOGS"]
fn the_readme_shows_the_bill_of_real_logs() {
    let logs = PathBuf::from(std::env::var("TOOLFARE_LOGS").expect("TOOLFARE_LOGS is not set"));
    assert!(follow("README.md", Some(&logs.join("claude-code"))) > 0);
}

#[test]
fn the_manual_stays_short() {
    let words = |page: &str| read(page).split_whitespace().count();
    let sizes = [words("README.md"), words(TUTORIAL), pages().iter().map(|page| words(page)).sum()];
    assert!(sizes[0] < 900 && sizes[1] < 1500 && sizes[2] < 25_000, "{sizes:?}");
}

#[test]
fn every_link_leads_to_a_file_and_heading() {
    let anchor = |heading: &str| -> String {
        let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in pages() {
        let (text, page) = (read(&page), root().join(page));
        for link in links(&text).filter(|link| !link.starts_with("https://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading =
                |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            if !target.exists() || !(heading.is_empty() || has_heading(fs::read_to_string(target).unwrap())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
