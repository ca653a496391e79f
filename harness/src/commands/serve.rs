use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use clap::Args;
use toolfare_reports::render::Report;
use toolfare_results::{Keep, RunResult};

use super::deliver::OutputArgs;
use super::{KeepArgs, ScenarioArgs};
use crate::experiments::serve::serve;
use crate::failure::Failure;
use crate::output;
use crate::scenario::Scenario;

/// Serve the mock providers over HTTP, until Ctrl-C writes the result
#[derive(Args)]
#[command(
    mut_arg("inputs", |inputs| inputs.help(
        "A scenario or a bundled workload, or any traces, recordings and folders of them; with none, \
         every request gets generated text"
    )),
    after_help = "Examples:\n  toolfare serve cassette.yaml --listen 127.0.0.1:8080\n  \
                  toolfare serve --set provider.latency=none --set provider.reply_tokens=20"
)]
pub(super) struct Serve {
    #[command(flatten)]
    scenario: ScenarioArgs,
    #[command(flatten)]
    keep: KeepArgs,
    /// HOST:PORT, or a port on loopback; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = socket_address)]
    listen: SocketAddr,
    #[command(flatten)]
    output: OutputArgs,
}

impl Serve {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let scenario = match self.scenario.inputs.is_empty() {
            true => self.scenario.adjust(Scenario::of_traces("generated text".into(), Vec::new()))?,
            false => self.scenario.read()?,
        };
        if !self.scenario.inputs.is_empty() && scenario.variants.iter().all(|it| it.traces.is_empty()) {
            output::warn("the input holds no conversation, so every request gets generated text");
        }
        let output = self.output.prepare(self.scenario.as_typed(&scenario), &scenario)?;
        let censor = output.clone();
        let to_json = move |result: &RunResult| {
            let json = result.to_json();
            Ok(censor.censored(&json, RunResult::from_json)?.map_or(json, |censored| censored.to_json()))
        };
        let result = serve(&scenario, self.listen, self.keep.or(Keep::Few), Box::new(to_json))?;
        let mut report = Report::of_run(&result);
        // With no input, another command would look for toolfare.toml.
        report.document.next.take_if(|_| self.scenario.inputs.is_empty());
        output.deliver(&report)
    }
}

pub(super) fn socket_address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.strip_prefix(':').unwrap_or(text).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "write HOST:PORT, such as 127.0.0.1:8080".into())
}
