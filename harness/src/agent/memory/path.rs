//! Paths inside the memory directory.

use std::fmt;

use serde::Deserialize;

const ROOT: &str = "/memories";

/// The root or a path below it, with no empty, `.` or `..` segment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Path(String);

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(given: String) -> Result<Self, String> {
        let segments: Vec<&str> = given.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
        let path = Self(format!("/{}", segments.join("/")));
        let is_inside = Self(ROOT.to_owned()).holds(&path) && !segments.contains(&"..");
        if given.starts_with('/') && is_inside {
            Ok(path)
        } else {
            Err(format!("the path {given} must start with {ROOT} and stay inside it"))
        }
    }
}

impl Path {
    pub(super) fn is_root(&self) -> bool {
        self.0 == ROOT
    }

    /// Whether `other` is this path or lies below it.
    pub(super) fn holds(&self, other: &Self) -> bool {
        other.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// This path, then each step from it down to `file`, which it holds.
    pub(super) fn steps_to<'a>(&self, file: &'a Self) -> impl Iterator<Item = &'a str> + use<'a> {
        let start = self.0.len();
        let slashes = file.0[start..].match_indices('/').map(move |(at, _)| start + at);
        slashes.chain([file.0.len()]).map(|end| &file.0[..end])
    }

    /// Where this path is once `from`, which holds it, has become `to`.
    pub(super) fn moved(&self, from: &Self, to: &Self) -> Self {
        Self(self.0.replacen(&from.0, &to.0, 1))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
