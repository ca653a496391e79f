//! Gives recorded tools the names that the agent now has for them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use toolfare_fixtures::{InputFile, Trace, files_in, read_files};
use toolfare_reports::format;
use toolfare_wire::Text;

use super::is_trace;
use crate::failure::Failure;
use crate::output;

const TOOLS_NAMED: usize = 20;

#[derive(Clone)]
pub(crate) struct Rename(Text, Text);

impl FromStr for Rename {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=').map(|(old, new)| (old.trim(), new.trim())) {
            Some((old, new)) if !old.is_empty() && !new.is_empty() && old != new && !new.contains('=') => {
                Ok(Self(old.into(), new.into()))
            }
            _ => Err("write the old name and another, such as get_order=read_order"),
        }
    }
}

/// New names by old. All apply at once, so two tools can swap theirs.
pub(crate) struct Renames(BTreeMap<Text, Text>);

impl Renames {
    pub(crate) fn new(renames: Vec<Rename>) -> Result<Self, Failure> {
        let mut names = BTreeMap::new();
        for Rename(old, new) in renames {
            if names.insert(old.clone(), new.clone()).is_some_and(|other| other != new) {
                return Err(Failure::Input(format!("--rename-tool gives {old} two names; keep one")));
            }
        }
        Ok(Self(names))
    }

    /// Fails on a name that no trace has, and where two tools of one trace would share a name.
    pub(super) fn check(&self, traces: &[&Trace]) -> Result<(), Failure> {
        let mut known = BTreeSet::new();
        for trace in traces.iter().filter(|_| !self.0.is_empty()) {
            let (names, mut after) = (trace.tool_names(), BTreeSet::new());
            let mut renamed = names.iter().map(|name| self.0.get(name).unwrap_or(name));
            if let Some(name) = renamed.find(|name| !after.insert(*name)) {
                let trace = &trace.name;
                return Err(Failure::Input(format!(
                    "{trace} would have two tools called {name}; choose another name"
                )));
            }
            known.extend(names);
        }
        let Some(unknown) = self.0.keys().find(|old| !known.contains(*old)) else { return Ok(()) };
        let known = match known.is_empty() {
            true => "none".into(),
            false => format::list(known.iter().map(Text::as_str), TOOLS_NAMED),
        };
        Err(Failure::Input(format!("no recording has a tool called {unknown}; they have {known}")))
    }

    /// `None` for a trace that has none of the tools.
    pub(super) fn applied_to(&self, trace: &Trace) -> Option<Trace> {
        (!self.0.is_empty() && trace.tool_names().iter().any(|name| self.0.contains_key(name))).then(|| {
            let mut renamed = trace.clone();
            renamed.rename_tools(&self.0);
            renamed
        })
    }

    /// Rewrites the files that have one of the tools, and returns them. Writes none unless all can be.
    pub(crate) fn rewrite(&self, inputs: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
        let mut files = Vec::new();
        for input in inputs {
            if input.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
                return Err(Failure::Input(format!(
                    "{} is a scenario; name its traces, or add --out DIR",
                    input.display()
                )));
            }
            let in_folder = input.is_dir();
            let paths = if in_folder { files_in(input)? } else { vec![input.clone()] };
            files.extend(paths.into_iter().map(|path| InputFile { path, in_folder }));
        }
        let (sets, _) = read_files(&files, || (), |places, traces| (places[0], traces))?;
        let traces =
            sets.iter().flat_map(|(place, traces)| traces.iter().map(|trace| (&files[*place].path, trace)));
        self.check(&Vec::from_iter(traces.clone().map(|(_, trace)| trace)))?;
        let renamed =
            Vec::from_iter(traces.filter_map(|(path, trace)| Some((path, self.applied_to(trace)?))));
        if let Some((other, _)) = renamed.iter().find(|(path, _)| !is_plain_trace(path)) {
            return Err(Failure::Input(format!(
                "{} is not a plain trace, so it cannot be rewritten in place; add --out DIR",
                other.display()
            )));
        }
        for (path, trace) in &renamed {
            // A link stays a link.
            output::write(
                &path.canonicalize().map_err(|error| output::cannot_write(path, &error))?,
                trace.to_json(),
            )?;
        }
        Ok(renamed.into_iter().map(|(path, _)| path.clone()).collect())
    }
}

fn is_plain_trace(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) && is_trace(path)
}
