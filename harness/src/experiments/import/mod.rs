//! Writes traces into a folder.

mod rename;
mod strip;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolfare_fixtures::{Secrets, Trace, read_text};

pub(crate) use self::rename::{Rename, Renames};
use self::strip::Stripper;
use crate::agent::Agent;
use crate::failure::Failure;
use crate::output;
use crate::scenario::Scenario;

/// Leaves room for a number and the extension in a file name of 255 bytes.
const MAX_STEM_BYTES: usize = 200;

/// Writes nothing if a trace would replace a file that is not one, such as its own recording.
pub(crate) fn write_traces(
    scenario: &Scenario,
    folder: &Path,
    renames: &Renames,
    strips: bool,
) -> Result<Vec<PathBuf>, Failure> {
    let traces: Vec<_> = scenario.distinct_traces().map(|(_, trace)| trace).collect();
    if traces.is_empty() {
        return Err(Failure::Input(format!(
            "{} holds no model call, so there is nothing to import",
            scenario.name
        )));
    }
    renames.check(&traces)?;
    let names = traces.iter().map(|trace| if strips { strip::name_of(trace) } else { &trace.name });
    let paths = paths_in(folder, HashSet::new(), names);
    if let Some(other) = paths.iter().find(|path| path.exists() && !is_trace(path)) {
        let other = other.display();
        return Err(Failure::Input(format!(
            "{other} is not a trace and would be replaced; choose another --out"
        )));
    }
    let (mut stripper, mut warnings) = (Stripper::default(), Vec::new());
    let known = Secrets::of_environment();
    for (&trace, path) in traces.iter().zip(&paths) {
        let renamed = renames.applied_to(trace);
        let trace = renamed.as_ref().unwrap_or(trace);
        let mut trace = match strips {
            true if trace.agent.code_mode || trace.agent.memory => stripper.strip(&played(trace)?),
            true => stripper.strip(trace),
            false => Trace::clone(trace),
        };
        warnings.extend(known.clone().clean(&mut trace));
        output::write(path, trace.to_json())?;
    }
    output::warn_of_all(&warnings);
    Ok(paths)
}

/// Whether the file is one of toolfare's own traces, even a damaged one.
pub(super) fn is_trace(path: &Path) -> bool {
    read_text(path).is_ok_and(|text| text.contains("\"toolfare_trace\""))
}

/// With the tools that its agent adds, and the results of its programs and memory commands.
fn played(trace: &Trace) -> Result<Trace, Failure> {
    let alone = Scenario::of_traces(String::new(), [Arc::new(trace.clone())]);
    let agent = Agent::new(&alone.variants[0], alone.seed);
    let (script, _) = agent.play(agent.prepare(&alone.variants[0].traces[0]), agent.cases().shown())?;
    let unplayed = &trace.trips[script.trace.trips.len()..];
    Ok(Trace { trips: [&script.trace.trips, unplayed].concat(), ..trace.clone() })
}

/// A name as a file or folder may have it.
pub(super) fn file_stem(name: &str) -> String {
    let plain = name.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "-");
    let plain = plain[..plain.floor_char_boundary(MAX_STEM_BYTES)].trim_start_matches(['.', '-']);
    if plain.is_empty() { "trace" } else { plain }.to_owned()
}

/// Paths that stay inside the folder and differ even where letter case does not count. `taken` holds stems
/// in lower case.
pub(super) fn paths_in<'a>(
    folder: &Path,
    mut taken: HashSet<String>,
    names: impl Iterator<Item = &'a str>,
) -> Vec<PathBuf> {
    let mut last_numbers = HashMap::new();
    let path = |name: &str| {
        let base = file_stem(name);
        let number = last_numbers.entry(base.to_lowercase()).or_insert(1_u64);
        let mut stem = base.clone();
        while !taken.insert(stem.to_lowercase()) {
            *number += 1;
            stem = format!("{base}-{number}");
        }
        folder.join(stem + ".json")
    };
    names.map(path).collect()
}
