//! The one way that a result reaches the user: its files, its answer, and the next command to try.

use std::path::{Path, PathBuf};

use clap::Args;
use toolfare_fixtures::Secrets;
use toolfare_reports::analysis::Next;
use toolfare_reports::document::Document;
use toolfare_reports::render::terminal::{self, Depth};
use toolfare_reports::render::{Report, html};
use toolfare_results::ReadError;

use super::report::of_json;
use crate::failure::Failure;
use crate::output;
use crate::scenario::Scenario;

/// The flags of every command that gives a result.
#[derive(Args, Clone, Debug)]
pub(crate) struct OutputArgs {
    /// Where to write result.json and report.html
    #[arg(long, value_name = "DIR", default_value = "toolfare-out")]
    pub out: PathBuf,
    /// Print the content of result.json, and nothing else
    #[arg(long)]
    pub json: bool,
    /// `None` for a command that reads only results.
    #[arg(skip)]
    input: Option<Input>,
    /// What the traces hold that looks like a secret.
    #[arg(skip)]
    secrets: Option<Secrets>,
}

/// The user's scenario, as another command would be given it.
#[derive(Clone, Debug, Default)]
pub(super) struct Input {
    pub arguments: Vec<String>,
    /// Each `KEY=VALUE` of `--set`.
    pub settings: Vec<String>,
    pub has_variants: bool,
}

impl OutputArgs {
    pub(super) fn prepare(&self, input: Input, scenario: &Scenario) -> Result<Self, Failure> {
        make_folder(&self.out)?;
        let mut secrets = Secrets::of_environment();
        // A log is too long to go through twice, and its suspects are mostly names in programs.
        let traces = scenario.distinct_traces().map(|(_, trace)| trace);
        let with_text = traces.filter(|it| !(it.usage_only || it.has_placeholders() || it.is_one_request()));
        with_text.for_each(|trace| secrets.suspect_all_of(trace));
        Ok(Self { input: Some(input), secrets: Some(secrets), ..self.clone() })
    }

    /// The result in `json`, read again without its secrets. `None` if it holds none.
    pub(super) fn censored<T>(&self, json: &str, read: ReadResult<T>) -> Result<Option<T>, Failure> {
        censored(self.secrets.as_ref().unwrap_or(&Secrets::of_environment()), json, read)
    }

    pub(super) fn deliver(&self, report: &Report) -> Result<(), Failure> {
        let (name, json) = &report.json;
        let censored = if *name == "result.json" { self.censored(json, of_json)? } else { None };
        let report = censored.as_ref().unwrap_or(report);
        let is_read = self.present(report, None, &[&report.document])?;
        self.suggest_after(report, is_read);
        Ok(())
    }

    /// Writes the files of a report and of the verdict on it. Prints `shown`, or the report's JSON, and tells
    /// whether a person is reading.
    pub(super) fn present(
        &self,
        report: &Report,
        verdict: Option<&Report>,
        shown: &[&Document],
    ) -> Result<bool, Failure> {
        output::warn_of_all(&report.document.warnings);
        self.write_and(report, verdict, || show(shown))
    }

    /// As [`Self::present`], in few enough lines for a failed gate to fit one screen with its error.
    pub(super) fn present_failure(
        &self,
        report: &Report,
        verdict: Option<&Report>,
        shown: &[&Document],
    ) -> Result<bool, Failure> {
        if output::depth() == Depth::Everything {
            return self.present(report, verdict, shown);
        }
        match &report.document.warnings[..] {
            [first, _, ..] => output::warn(&format!("{first} (--verbose lists the other warnings)")),
            few => output::warn_of_all(few),
        }
        let text = Vec::from_iter(shown.iter().map(|it| terminal::text(it, Depth::Answer))).join("\n");
        self.write_and(report, verdict, || output::print_to_reader(&within(FAILURE_LINES, &text)))
    }

    fn write_and(
        &self,
        report: &Report,
        verdict: Option<&Report>,
        show: impl FnOnce() -> Result<bool, Failure>,
    ) -> Result<bool, Failure> {
        let reports = Vec::from_iter([report].into_iter().chain(verdict));
        if self.replaces_result(report) {
            remove_outdated(&self.out)?;
        }
        reports.iter().try_for_each(|report| write(&self.out, report))?;
        let is_read = if self.json { output::print(&report.json.1).map(|()| false)? } else { show()? };
        output::note(&terminal::written(&self.out, &reports));
        Ok(is_read)
    }

    /// A verdict still stands beside the same result drawn again.
    fn replaces_result(&self, Report { json: (name, json), .. }: &Report) -> bool {
        let is_other = || std::fs::read_to_string(self.out.join(name)).ok().as_ref() != Some(json);
        *name == "result.json" && (self.input.is_some() || is_other())
    }

    pub(super) fn suggest_after(&self, report: &Report, is_read: bool) {
        match &self.input {
            Some(input) if is_read => input.suggest(report.document.next.as_ref()),
            None if is_read && output::depth() == Depth::Answer => {
                suggest("see everything", ["--verbose".into()].into_iter().chain(typed()));
            }
            _ => {}
        }
    }
}

/// With warnings, the files' names, the next command and the error, a failed gate then takes at most 24.
const FAILURE_LINES: usize = 15;

/// The start of `text`, and its last two lines, which say what to do.
fn within(most: usize, text: &str) -> String {
    let mut lines = Vec::from_iter(text.lines());
    if lines.len() > most {
        lines.retain(|line| !line.is_empty());
    }
    if lines.len() > most {
        lines.splice(most - 3..lines.len() - 2, ["… --verbose shows the rest."]);
    }
    lines.into_iter().flat_map(|line| [line, "\n"]).collect()
}

type ReadResult<T> = fn(&str) -> Result<T, ReadError>;

pub(super) fn censored<T>(secrets: &Secrets, json: &str, read: ReadResult<T>) -> Result<Option<T>, Failure> {
    let unreadable = |error| Failure::Run(format!("cannot take the secrets out of the result: {error}"));
    secrets.censor_json(json).map(|json| read(&json).map_err(unreadable)).transpose()
}

/// Fails now, not after a long run, if the folder cannot be made.
pub(super) fn make_folder(folder: &Path) -> Result<(), Failure> {
    std::fs::create_dir_all(folder).map_err(|error| output::cannot_write(folder, &error))
}

/// Writes a report's page and files.
pub(super) fn write(folder: &Path, report: &Report) -> Result<(), Failure> {
    report.files().try_for_each(|(name, content)| output::write(&folder.join(name), content))?;
    output::write(&folder.join(report.page), html(&report.document))
}

/// Takes away what was written beside an earlier result. A `junit.xml` with no comparison is another
/// program's.
pub(super) fn remove_outdated(folder: &Path) -> Result<(), Failure> {
    let has_verdict = folder.join("comparison.json").is_file();
    let is_outdated = |file: &&str| folder.join(file).is_file() && (has_verdict || *file == "sweep.csv");
    Report::OCCASIONAL_FILES
        .into_iter()
        .filter(is_outdated)
        .map(|file| folder.join(file))
        .try_for_each(|path| std::fs::remove_file(&path).map_err(|error| output::cannot_write(&path, &error)))
}

/// Prints documents, and tells whether their reader is still there.
pub(super) fn show(documents: &[&Document]) -> Result<bool, Failure> {
    let texts = documents.iter().map(|document| terminal::text(document, output::depth()));
    let is_read = output::print_to_reader(&Vec::from_iter(texts).join("\n"))?;
    documents
        .iter()
        .filter(|_| is_read)
        .for_each(|document| super::prices::suggest_pricing(&document.unpriced));
    Ok(is_read)
}

/// After traces were written to `folder`.
pub(super) fn suggest_inspecting(folder: &Path) {
    Input { arguments: vec![as_argument(folder)], ..Input::default() }.suggest(Some(&Next::after_traces()));
}

/// The arguments of this command.
pub(super) fn typed() -> impl Iterator<Item = String> {
    std::env::args_os().skip(1).map(|word| word.to_string_lossy().into())
}

pub(super) fn as_argument(path: &Path) -> String {
    let name = path.to_string_lossy();
    if name.starts_with('-') { format!("./{name}") } else { name.into() }
}

impl Input {
    pub(super) fn suggest(&self, next: Option<&Next>) {
        let Some(Next { purpose, command, variant, flags }) = next else { return };
        let variant = match variant.starts_with('-') {
            _ if !self.has_variants => Vec::new(),
            true => vec![format!("--variant={variant}")],
            false => vec!["--variant".into(), variant.clone()],
        };
        let key = |setting: &String| Some(setting.split_once('=')?.0.to_owned());
        let stays = |typed: &&String| !flags.iter().any(|flag| key(flag) == key(typed));
        let settings =
            Vec::from_iter(self.settings.iter().filter(stays).flat_map(|it| ["--set".into(), it.clone()]));
        suggest(purpose, [&[(*command).into()], &self.arguments[..], &variant, &settings, flags].concat());
    }
}

/// On stderr, because it depends on how the command was typed and stdout depends only on the result.
pub(super) fn suggest(purpose: &str, arguments: impl IntoIterator<Item = String>) {
    terminal::next_command(purpose, arguments).iter().for_each(|line| output::note(line));
}
