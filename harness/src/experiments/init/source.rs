//! Where the workflow installs toolfare from.

use std::path::Path;

use super::address;

#[derive(Clone)]
pub(crate) struct Source {
    repository: String,
    /// Holds nothing that a shell or YAML reads.
    pub(super) revision: String,
}

/// The same commit is installed, so that the gate counts as the baseline did.
const REVISION: &str = match option_env!("TOOLFARE_COMMIT") {
    Some(commit) => commit,
    None => concat!("v", env!("CARGO_PKG_VERSION")),
};
const UNKNOWN: &str = "REPOSITORY_URL";

impl Source {
    pub(crate) fn of_this_build() -> Self {
        Self {
            repository: option_env!("TOOLFARE_REPOSITORY").unwrap_or(UNKNOWN).into(),
            revision: REVISION.into(),
        }
    }

    /// From `URL` or `URL#REVISION`.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let (repository, revision) = text.trim().split_once('#').unwrap_or((text.trim(), REVISION));
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "/._-".contains(it);
        if revision.is_empty() || !revision.chars().all(is_plain) {
            return Err("after `#`, name a commit or a tag");
        }
        let folder = Path::new(repository).canonicalize().ok().filter(|it| it.is_dir());
        let is_url = repository.contains('/') && !repository.starts_with(['.', '/', '~']);
        if repository.contains("${{") || !(is_url || folder.is_some()) {
            return Err("give a git URL, or OWNER/NAME on GitHub");
        }
        let repository = address::of(folder.as_deref().and_then(Path::to_str).unwrap_or(repository));
        Ok(Self { repository, revision: revision.into() })
    }

    pub(super) fn install_command(&self) -> String {
        let repository = shlex::try_quote(&self.repository).unwrap_or_default();
        format!("cargo install --locked --git {repository} --rev {} toolfare", self.revision)
    }

    pub(super) fn describe(&self) -> String {
        let Self { repository, revision } = self;
        match repository.as_str() {
            UNKNOWN => format!(
                "This binary does not know which repository it came from.\nReplace {UNKNOWN} in the workflow, \
                 and check that it has {revision}."
            ),
            local if local.starts_with("file://") => format!(
                "It installs toolfare from {local}, which a hosted runner lacks.\nFor one, change that \
                 URL in the workflow."
            ),
            _ => format!("It installs toolfare from {repository}, at {revision:.12}."),
        }
    }
}
