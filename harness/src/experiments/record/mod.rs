//! Recording real traffic through the proxy.

mod again;
mod keys;
mod sdks;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use regex::Regex;
use toolfare_fixtures::{Journal, Recording, Secrets};
use toolfare_mock_providers::{Proxy, Server, Tally};
use toolfare_reports::format::{self, counted};
use toolfare_reports::render::terminal::traces_written;
use toolfare_wire::Protocol;

use crate::engine::child::{self, Signals};
use crate::failure::Failure;
use crate::output;
use again::Again;
pub(crate) use sdks::{Sdk, Target};

pub(crate) struct Recorder<'a> {
    pub targets: Vec<Target>,
    pub listen: SocketAddr,
    pub out: &'a Path,
    pub earlier: Earlier,
    pub patterns: Vec<Regex>,
    /// With none, record until Ctrl-C.
    pub command: &'a [OsString],
}

/// What becomes of the traces that the folder holds already.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Earlier {
    Kept,
    Replaced,
    /// Replaced, after they have answered what they can.
    Reused,
}

impl Recorder<'_> {
    /// Returns how many conversations were written.
    pub(crate) async fn record(self) -> Result<usize, Failure> {
        let mut signals = Signals::catch()?;
        let servers = (0..).zip(&self.targets).map(|(at, _)| self.bind(at)).collect::<Result<Vec<_>, _>>()?;
        let origins = Vec::from_iter(servers.iter().map(Server::origin));
        let replaces = self.earlier != Earlier::Kept;
        let again = replaces.then(|| Again::begin(self.out, self.earlier == Earlier::Reused)).transpose()?;
        let folder = again.as_ref().map_or(self.out, |again| &again.attempt);
        let cannot_write = |error| output::cannot_write(self.out, &error);
        let mut journal = Journal::create(folder, self.patterns.clone()).map_err(cannot_write)?;
        journal.keep_out(&Secrets::of_environment());
        let mut command =
            (!self.command.is_empty()).then(|| Target::command(&self.targets, &origins, self.command));
        let has_bedrock = self.targets.iter().any(|target| target.protocols().contains(&Protocol::Bedrock));
        let keys = keys::find(command.as_mut().filter(|_| has_bedrock), &mut journal);
        let upstreams = servers.into_iter().zip(self.targets.iter().map(|target| target.upstream.clone()));
        let proxy = Proxy::new(upstreams, keys, output::warn, journal)
            .map_err(|error| Failure::Run(format!("cannot set up HTTPS: {error}")))?
            .reusing(again.as_ref().map(|again| again.reusable.clone()).unwrap_or_default());
        output::print(&(origins.join("\n") + "\n"))?;
        let (outcome, journal, tally) = proxy.serve_during(self.work(command, &mut signals)).await;
        let recording = journal.close().map_err(cannot_write)?;
        output::warn_of_all(&recording.warnings);
        let mut verdict = outcome.and(self.verdict(&recording, tally));
        if let Some(again) = again {
            verdict = verdict.and_then(|()| again.check(&recording.traces));
            match &verdict {
                Ok(()) => again.replace_with(&recording.traces)?,
                Err(failure) => return Err(again.give_up(&recording.traces, failure)),
            }
        }
        self.summarise(&recording, tally);
        verdict.map(|()| recording.traces.len())
    }

    /// The port for the target at this place.
    fn bind(&self, place: u16) -> Result<Server, Failure> {
        let mut address = self.listen;
        if address.port() != 0 {
            address.set_port(address.port().saturating_add(place));
        }
        Server::bind(address).map_err(|error| {
            Failure::Input(format!("cannot listen on {address}: {error}; choose another address"))
        })
    }

    fn upstreams(&self) -> Vec<String> {
        self.targets.iter().map(|target| target.upstream.origin()).collect()
    }

    async fn work(&self, command: Option<Command>, signals: &mut Signals) -> Result<(), Failure> {
        let Some(command) = command else {
            output::note(&format!(
                "Recording calls to {} until Ctrl-C. Use its URL above as your agent's base URL, with /v1 for \
                 OpenAI's SDKs.",
                format::list(self.upstreams(), usize::MAX)
            ));
            signals.next().await;
            return Ok(());
        };
        let exit = child::run(command, signals).await?;
        // Ctrl-C is how a recording of a chat or a service ends, but half of one must not replace a whole one.
        let is_end = exit.interrupted && self.earlier == Earlier::Kept;
        exit.problem().filter(|_| !is_end).map_or(Ok(()), |problem| Err(Failure::Run(problem)))
    }

    fn summarise(&self, recording: &Recording, tally: Tally) {
        let trips = Vec::from_iter(recording.traces.iter().map(|trace| trace.trips.len()));
        output::note(&traces_written("Recorded", self.out, &trips));
        if tally.passed_on > 0 {
            output::note(&format!(
                "Passed on {}, unrecorded",
                counted(tally.passed_on as f64, "other request")
            ));
        }
    }

    fn verdict(&self, recording: &Recording, tally: Tally) -> Result<(), Failure> {
        let problem = if tally.lost > 0 {
            format!("{} could not be written", counted(tally.lost as f64, "trip"))
        } else if !recording.traces.is_empty() && (self.earlier == Earlier::Kept || tally.unreachable == 0) {
            return Ok(());
        } else if tally.unreachable > 0 {
            format!("{} could not be reached; check --upstream", self.upstreams().join(" or "))
        } else if self.command.is_empty() {
            return Ok(());
        } else {
            "the command called no model through the proxy; if its code sets a base URL, have it use \
             $TOOLFARE_URL (with /v1 for OpenAI's SDKs)"
                .to_owned()
        };
        Err(Failure::Run(problem))
    }
}
