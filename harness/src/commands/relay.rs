use clap::Args;

use crate::experiments::record::Target;
use crate::experiments::relay;
use crate::failure::Failure;

/// What the pytest plugin needs beside `run` and `record`. It may change with any release
#[derive(Args)]
#[command(after_help = "Example:\n  toolfare relay --upstream https://api.openai.com")]
pub(super) struct Relay {
    /// Those that `record` will be given [default: none, for replay]
    #[arg(long = "upstream", value_name = "[SDK=]URL")]
    upstreams: Vec<String>,
    /// Stand in for a test, as the command of `run` or `record`
    #[arg(long, exclusive = true)]
    stand_in: bool,
}

impl Relay {
    pub(super) fn execute(self) -> Result<(), Failure> {
        match self.stand_in {
            true => relay::stand_in(),
            false => relay::relay(&Target::all(&self.upstreams, &[], !self.upstreams.is_empty())?),
        }
    }
}
