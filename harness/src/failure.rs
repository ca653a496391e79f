//! Why a command did not succeed, and the exit code that says so.

use std::process::ExitCode;

use toolfare_fixtures::ReadError;
use toolfare_mock_providers::ConfigError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// A limit was exceeded, or something changed that never passes.
    #[error("{0}")]
    Limit(String),
    /// Bad usage or input. The message gives the file, the place and the remedy.
    #[error("{0}")]
    Input(String),
    /// The run itself broke: the user's command, a divergence, an unreachable URL.
    #[error("{0}")]
    Run(String),
}

impl Failure {
    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Limit(_) => 1,
            Self::Input(_) => 2,
            Self::Run(_) => 3,
        })
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Input(error.to_string())
    }
}
