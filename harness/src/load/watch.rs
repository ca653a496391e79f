//! The person at the terminal: their Ctrl-C, and the line of progress that they see.

use std::cell::Cell;
use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use toolfare_reports::Outcome;
use toolfare_reports::format::{self, money, number};

use super::engine::Engine;
use crate::child::Signals;
use crate::failure::Failure;

const REDRAW_EVERY: Duration = Duration::from_millis(200);
/// A line that wrapped could not be drawn over.
const COLUMNS: usize = 79;
/// What shells report for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

pub(super) struct Watch {
    pub interrupted: Arc<AtomicBool>,
    /// `None` when stderr is no terminal.
    next_redraw: Cell<Option<Instant>>,
}

impl Watch {
    /// From now on the first Ctrl-C asks the run to stop, and the second ends the process.
    pub(super) fn start() -> Result<Self, Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
        let runtime = runtime.map_err(|error| Failure::Run(format!("cannot catch Ctrl-C: {error}")))?;
        let mut signals = runtime.block_on(async { Signals::catch() })?;
        let interrupted = Arc::new(AtomicBool::new(false));
        let flag = interrupted.clone();
        std::thread::spawn(move || {
            runtime.block_on(signals.next());
            flag.store(true, Ordering::Relaxed);
            runtime.block_on(signals.next());
            std::process::exit(INTERRUPTED);
        });
        let next_redraw = std::io::stderr().is_terminal().then(|| Instant::now() + REDRAW_EVERY).into();
        Ok(Self { interrupted, next_redraw })
    }

    pub(super) fn goes_on(&self) -> bool {
        !self.interrupted.load(Ordering::Relaxed)
    }

    /// `time` is on the run's own clock.
    pub(super) fn show(&self, engine: &Engine<'_>, time: Duration) {
        if self.next_redraw.get().is_none_or(|next| Instant::now() < next) {
            return;
        }
        self.next_redraw.set(Some(Instant::now() + REDRAW_EVERY));
        let tally = engine.tally.borrow();
        let line = format!(
            "{} s: {} served, {} failed, {} in flight{} ({})",
            number(time.as_secs() as f64),
            number(tally.load.served as f64),
            number(tally.variant.outcomes.get(Outcome::Failed) as f64),
            number(engine.in_flight.get() as f64),
            tally.load.requests.cost_usd().map(|usd| format!(", {}", money(usd))).unwrap_or_default(),
            engine.name(),
        );
        self.draw(&format::shorten(&format::safe(&line), COLUMNS));
    }

    pub(super) fn clear(&self) {
        if self.next_redraw.get().is_some() {
            self.draw("");
        }
    }

    fn draw(&self, line: &str) {
        // There is nowhere left to report a failure of stderr.
        let _ = write!(std::io::stderr(), "\r{:COLUMNS$}\r{line}", "");
    }
}
