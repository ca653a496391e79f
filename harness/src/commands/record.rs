use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;

use super::deliver;
use super::serve::socket_address;
use crate::experiments::record::{Earlier, Recorder, Sdk, Target};
use crate::failure::Failure;
use crate::scenario::{Override, Variant};

/// Pass an agent's calls on to a real provider, and write them as traces
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    toolfare record --upstream https://api.openai.com --out traces -- python agent.py\n  \
    toolfare record --upstream https://api.openai.com --out traces --resume -- python agent.py\n  \
    toolfare record --upstream http://localhost:11434 --out traces --listen 8080")]
pub(super) struct Record {
    /// A scenario whose record.redact applies [default: toolfare.toml, if there is one]
    scenario: Option<PathBuf>,
    /// The provider's base URL, with or without /v1, perhaps after the SDKs to send there; may be repeated
    #[arg(long = "upstream", value_name = "[SDK=]URL", required = true)]
    upstreams: Vec<String>,
    /// Where to write the traces. Earlier ones are kept, unless --replace or --resume is given
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Put the new recording in place of the traces in DIR, if it succeeds
    #[arg(long)]
    replace: bool,
    /// As --replace, but a request that is the same as a recorded one gets its reply, and costs nothing
    #[arg(long)]
    resume: bool,
    /// HOST:PORT, or a port on loopback; port 0 takes a free one. Further upstreams take the next ports
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = socket_address)]
    listen: SocketAddr,
    /// An SDK of CMD whose calls, and key, go to the upstream; may be repeated [default: the upstream's own]
    #[arg(long = "sdk", value_name = "NAME", requires = "command", ignore_case = true)]
    sdks: Vec<Sdk>,
    /// Add to the scenario's patterns, such as 'record.redact=\d{16}'; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<Override>,
    /// Your agent, with its real keys and tools. Without one, record until Ctrl-C
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Record {
    pub(super) fn execute(self) -> Result<(), Failure> {
        // Parsed here, because clap would quote a URL that holds a key.
        let targets = Target::all(&self.upstreams, &self.sdks, !self.command.is_empty())?;
        // A pattern that replaced another would let through what that one hides, so all of them apply.
        let mut variants = Variant::without_traces(self.scenario.as_deref())?;
        for change in self.overrides.chunks(1) {
            variants.push(Variant::default().with(change)?);
        }
        let patterns = variants.into_iter().flat_map(|variant| variant.config.record.redact).map(|it| it.0);
        let Self { listen, out, command, .. } = &self;
        let earlier = match (self.resume, self.replace) {
            (true, _) => Earlier::Reused,
            (_, true) => Earlier::Replaced,
            _ => Earlier::Kept,
        };
        let recorder =
            Recorder { targets, listen: *listen, out, earlier, patterns: patterns.collect(), command };
        let runtime = tokio::runtime::Runtime::new();
        let runtime = runtime.map_err(|error| Failure::Run(format!("cannot start: {error}")))?;
        if runtime.block_on(recorder.record())? > 0 {
            deliver::suggest_inspecting(out);
        }
        Ok(())
    }
}
