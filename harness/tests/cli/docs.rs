//! Runs the commands that the manual shows.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Folder;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The `toolfare` lines of a page's `sh` blocks. A block marked `sh ci` needs more than Rust, so a CI step runs it.
fn commands(page: &str) -> Vec<Vec<String>> {
    let page = page.replace("\\\n", " ");
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("sh\n"));
    let arguments = |line: &str| {
        let line = line.strip_prefix("toolfare ").or(line.strip_prefix("cargo run --release -- "))?;
        shlex::split(line)
    };
    blocks.flat_map(str::lines).filter_map(arguments).collect()
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (name, kind) = (entry.file_name(), entry.file_type().unwrap());
        if kind.is_file() {
            fs::copy(entry.path(), to.join(name)).unwrap();
        } else if kind.is_dir() && !name.to_string_lossy().starts_with('.') {
            copy_folder(&entry.path(), &to.join(name));
        }
    }
}

/// A folder that holds a copy of the examples.
pub(crate) fn with_examples() -> Folder {
    let folder = Folder::new();
    copy_folder(&root().join("examples"), &folder.path().join("examples"));
    folder
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([root().join("README.md")])
}

#[test]
fn every_command_in_the_manual_succeeds() {
    let mut ran = 0;
    for page in pages() {
        let folder = Folder::new();
        copy_folder(&root().join("examples"), &folder.path().join("examples"));
        // No shell expands the tilde, so this stands in for the reader's own logs.
        folder.write("~/.claude/projects/shop/session.jsonl", crate::bill::log::reading("session").text());
        for command in commands(&fs::read_to_string(&page).unwrap()) {
            let outcome = folder.run(&command.iter().map(String::as_str).collect::<Vec<_>>());
            assert_eq!(outcome.code, 0, "{}: {command:?}: {}", page.display(), outcome.stderr);
            ran += 1;
        }
    }
    assert!(ran > 0);
}

/// Checks that a file of the repository holds `made`, or rewrites it when `TOOLFARE_BLESS` is set.
pub(crate) fn assert_current(file: &str, made: &str) {
    let path = root().join(file);
    if std::env::var_os("TOOLFARE_BLESS").is_some() {
        toolfare_fixtures::write_atomically(&path, made).unwrap();
    }
    let stored = fs::read_to_string(path).unwrap();
    assert!(stored == made, "{file} is out of date; run this test with TOOLFARE_BLESS=1");
}

#[test]
fn the_readme_shows_the_table_and_plot_that_the_product_makes() {
    let folder = Folder::new();
    let printed = folder.run(&["run", "cold-chain"]).stdout;
    let finding_and_table = printed.split("\n\n").take(2).collect::<Vec<_>>().join("\n\n");
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    let (before, rest) = readme.split_once("```text\n").unwrap();
    let (_, after) = rest.split_once("```").unwrap();
    assert_current("README.md", &format!("{before}```text\n{finding_and_table}\n```{after}"));

    assert_eq!(folder.run(&["report", "toolfare-out", "--plots", "plots"]).code, 0);
    assert_current("docs/plots/cold-chain.svg", &folder.read("plots/input-tokens-by-source.svg"));
}

/// A `text` block holds the opening paragraphs of what the command before it prints. A plot
/// `plots/OUT/NAME.svg` is the one that `report --plots` makes of the result in `OUT`.
fn assert_shows_what_it_prints_and_plots(page: &str) {
    let (folder, guide) = (Folder::new(), fs::read_to_string(root().join(page)).unwrap());
    copy_folder(&root().join("examples"), &folder.path().join("examples"));
    let mut printed = String::new();
    let mut refresh = |part: &str| {
        for command in commands(&format!("```{part}")) {
            printed = folder.run(&command.iter().map(String::as_str).collect::<Vec<_>>()).stdout;
        }
        let Some(shown) = part.strip_prefix("text\n") else { return part.to_owned() };
        let opening: Vec<&str> = printed.split("\n\n").take(shown.split("\n\n").count()).collect();
        format!("text\n{}\n", opening.join("\n\n"))
    };
    assert_current(page, &Vec::from_iter(guide.split("```").map(&mut refresh)).join("```"));
    for link in guide.split("](plots/").skip(1) {
        let plot = link.split(')').next().unwrap();
        let out = plot.split('/').next().unwrap();
        assert_eq!(folder.run(&["report", out, "--plots", out]).code, 0);
        assert_current(&format!("docs/plots/{plot}"), &folder.read(plot));
    }
}

#[test]
fn the_what_if_guide_shows_what_its_commands_print_and_plot() {
    assert_shows_what_it_prints_and_plots("docs/what-if.md");
}

#[test]
fn the_capacity_guide_shows_what_its_command_prints() {
    assert_shows_what_it_prints_and_plots("docs/capacity.md");
}

/// The nth `text` block holds the nth command's table of published figures.
#[test]
fn the_calibration_tables_are_those_that_the_workloads_print() {
    let (folder, page) = (Folder::new(), fs::read_to_string(root().join("docs/workloads.md")).unwrap());
    let mut commands = commands(&page).into_iter();
    let mut refresh = |part: &str| {
        if !part.starts_with("text\n") {
            return part.to_owned();
        }
        let command = [commands.next().unwrap(), vec!["--verbose".into()]].concat();
        let printed = folder.run(&command.iter().map(String::as_str).collect::<Vec<_>>()).stdout;
        let table = &printed[printed.find("Ours / published").unwrap()..];
        format!("text\n{}\n", Vec::from_iter(table.split("\n\n").take(2)).join("\n"))
    };
    assert_current("docs/workloads.md", &Vec::from_iter(page.split("```").map(&mut refresh)).join("```"));
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_heading() {
    let anchor = |heading: &str| -> String {
        let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https://")) {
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

#[test]
fn the_server_guide_shows_what_its_commands_print() {
    assert_shows_what_it_prints_and_plots("docs/own-server.md");
}
