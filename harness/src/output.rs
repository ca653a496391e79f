//! The two streams, and writing a file.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use toolfare_fixtures::write_atomically;
use toolfare_reports::format;
use toolfare_reports::render::terminal::{self, Depth};

use crate::failure::Failure;

static VERBOSE: AtomicBool = AtomicBool::new(false);

pub(crate) fn set_verbose(is_verbose: bool) {
    VERBOSE.store(is_verbose, Ordering::Relaxed);
}

pub(crate) fn depth() -> Depth {
    if VERBOSE.load(Ordering::Relaxed) { Depth::Everything } else { Depth::Answer }
}

pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Failure> {
    write_atomically(path, content).map_err(|error| cannot_write(path, &error))
}

pub(crate) fn cannot_write(path: &Path, error: &std::io::Error) -> Failure {
    Failure::Input(format!("cannot write {}: {error}; choose another place", path.display()))
}

/// Prints text that is already safe for a terminal. A reader that has left, such as `head`, is no error.
pub(crate) fn print(text: &str) -> Result<(), Failure> {
    print_to_reader(text).map(drop)
}

/// As [`print`], and tells whether the reader is still there.
pub(crate) fn print_to_reader(text: &str) -> Result<bool, Failure> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Run(format!("cannot print: {error}")))
        }
        written => Ok(written.is_ok()),
    }
}

/// One line for each kind of warning, or with `--verbose` for each warning.
pub(crate) fn warn_of_all(warnings: &[String]) {
    let _ = std::io::stderr().write_all(terminal::warnings(warnings, depth()).as_bytes());
}

pub(crate) fn warn(text: &str) {
    note(&format!("warning: {text}"));
}

/// Prints one line on stderr, made safe for a terminal.
pub(crate) fn note(text: &str) {
    // There is nowhere left to report a failure of stderr.
    let _ = writeln!(std::io::stderr(), "{}", format::safe(text));
}
