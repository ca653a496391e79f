//! The line on stderr that says what a slow command is doing.

use std::io::{IsTerminal, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use toolfare_reports::format::{number, safe, shorten};

const QUIET_FOR: Duration = Duration::from_secs(2);
const REDRAW_EVERY: Duration = Duration::from_millis(200);
/// Where stderr is no terminal.
const LOG_EVERY: Duration = Duration::from_secs(10);
/// A line that wrapped could not be drawn over.
const COLUMNS: usize = 79;

static LINE: Mutex<Line> = Mutex::new(Line { task: None, is_drawn: false, is_watched: false });
static BEGAN: LazyLock<Instant> = LazyLock::new(Instant::now);

struct Line {
    task: Option<Task>,
    is_drawn: bool,
    is_watched: bool,
}

struct Task {
    text: String,
    done: usize,
    total: usize,
}

/// Shown until it is dropped. One that starts inside another is part of that work, and shows nothing.
pub(crate) struct Progress {
    is_shown: bool,
}

impl Progress {
    /// `total` is the number of steps, or 0 if that is unknown.
    pub(crate) fn start(text: &str, total: usize) -> Self {
        let mut line = line();
        if !std::mem::replace(&mut line.is_watched, true) {
            std::thread::spawn(watch);
        }
        let is_shown = line.task.is_none();
        line.task.get_or_insert_with(|| Task { text: text.into(), done: 0, total });
        Self { is_shown }
    }

    pub(crate) fn advance(&self, steps: usize) {
        self.change(|task| task.done += steps);
    }

    pub(crate) fn set_text(&self, text: String) {
        self.change(|task| task.text = text);
    }

    fn change(&self, change: impl FnOnce(&mut Task)) {
        if self.is_shown {
            line().task.as_mut().map(change);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let mut line = line();
        if line.task.take_if(|_| self.is_shown).is_some() && std::mem::take(&mut line.is_drawn) {
            draw("");
        }
    }
}

fn line() -> MutexGuard<'static, Line> {
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends with the work: while a second thread lives, each of a server's system calls costs more.
fn watch() {
    let is_terminal = std::io::stderr().is_terminal();
    std::thread::sleep(QUIET_FOR.saturating_sub(BEGAN.elapsed()));
    loop {
        let mut line = line();
        let Some(text) = line.task.as_ref().map(|task| task.describe(BEGAN.elapsed())) else {
            line.is_watched = false;
            return;
        };
        if is_terminal {
            draw(&shorten(&text, COLUMNS));
            line.is_drawn = true;
        } else {
            // There is nowhere left to report a failure of stderr.
            let _ = writeln!(std::io::stderr(), "{text}");
        }
        drop(line);
        std::thread::sleep(if is_terminal { REDRAW_EVERY } else { LOG_EVERY });
    }
}

fn draw(text: &str) {
    let _ = write!(std::io::stderr(), "\r{:COLUMNS$}\r{text}", "");
}

impl Task {
    fn describe(&self, elapsed: Duration) -> String {
        let [done, total] = [self.done, self.total].map(|steps| number(steps as f64));
        let steps = if self.total > 1 { format!(": {done} of {total} done") } else { String::new() };
        safe(&format!("working for {} s, {}{steps}", elapsed.as_secs(), self.text))
    }
}
