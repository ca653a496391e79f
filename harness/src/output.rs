//! What commands print and write.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use toolfare_fixtures::write_atomically;
use toolfare_reports::format;
use toolfare_reports::html;
use toolfare_reports::terminal;
use toolfare_reports::words::*;
use toolfare_results::RunResult;
use toolfare_results::sweep::SweepResult;

use crate::failure::Failure;

/// The flags of every command that gives a result.
#[derive(Args, Clone, Debug)]
pub(crate) struct OutputArgs {
    /// Where to write result.json and report.html
    #[arg(long, value_name = "DIR", default_value = "toolfare-out")]
    pub out: PathBuf,
    /// Print the content of result.json, and nothing else
    #[arg(long)]
    pub json: bool,
}

impl OutputArgs {
    /// Fails now, not after a long run, if the folder cannot be made.
    pub(crate) fn prepare(&self) -> Result<(), Failure> {
        std::fs::create_dir_all(&self.out).map_err(|error| cannot_write(&self.out, &error))
    }

    pub(crate) fn deliver(&self, result: &RunResult) -> Result<(), Failure> {
        result.warnings.iter().for_each(|warning| warn(warning));
        self.deliver_rendered(&result.to_json(), &html::render(result)?, &terminal::render(result))
    }

    pub(crate) fn deliver_sweep(&self, sweep: &SweepResult) -> Result<(), Failure> {
        sweep.run.warnings.iter().for_each(|warning| warn(warning));
        let table = self.out.join("sweep.csv");
        write(&table, sweep.to_csv())?;
        self.deliver_rendered(&sweep.json(), &sweep.page().render()?, &sweep.to_text())?;
        note(&format!("Wrote {}", table.display()));
        Ok(())
    }

    /// Writes the two files, then prints `text` or, with `--json`, `json`.
    pub(crate) fn deliver_rendered(&self, json: &str, page: &str, text: &str) -> Result<(), Failure> {
        let (result_path, report_path) = (self.out.join("result.json"), self.out.join("report.html"));
        write(&result_path, json)?;
        write(&report_path, page)?;
        print(if self.json { json } else { text })?;
        note(&format!("Wrote {} and {}", report_path.display(), result_path.display()));
        Ok(())
    }
}

pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Failure> {
    write_atomically(path, content).map_err(|error| cannot_write(path, &error))
}

pub(crate) fn cannot_write(path: &Path, error: &std::io::Error) -> Failure {
    Failure::Input(format!("cannot write {}: {error}; choose another place", path.display()))
}

/// Prints text that is already safe for a terminal. A reader that has left, such as `head`, is no error.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Run(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn warn(text: &str) {
    note(&format!("warning: {text}"));
}

/// Prints one line on stderr, made safe for a terminal.
pub(crate) fn note(text: &str) {
    // There is nowhere left to report a failure of stderr.
    let _ = writeln!(std::io::stderr(), "{}", format::safe(text));
}
