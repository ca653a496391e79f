use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::failure::Failure;
use crate::output;

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "Example:\n  \
    toolfare completions bash > ~/.local/share/bash-completion/completions/toolfare")]
pub(super) struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub(super) fn execute(self) -> Result<(), Failure> {
        // Written straight to a closed pipe, the generator would panic.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "toolfare", &mut script);
        output::print(&String::from_utf8_lossy(&script))
    }
}
