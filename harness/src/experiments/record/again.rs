//! A recording that is to take the place of another. It grows in a hidden folder, where it stays if it fails.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use toolfare_fixtures::{Trace, files_in, may_be_recording, read_file, read_text};
use toolfare_mock_providers::Reusable;
use toolfare_reports::format::counted;
use toolfare_wire::Embedding;

use crate::accounting::undated_task;
use crate::experiments::import::{is_trace, paths_in};
use crate::failure::Failure;
use crate::output;

/// Holds a numbered folder for each attempt since the last that succeeded.
const UNFINISHED: &str = ".unfinished";
const COLD_CACHE: &str = "Some replies were reused from an earlier recording. The provider's cache had not seen \
    those trips again, so the next one may be billed as a cache miss.";

pub(super) struct Again<'a> {
    out: &'a Path,
    /// Where the new recording's journal goes.
    pub attempt: PathBuf,
    /// The traces and journals to replace.
    files: Vec<PathBuf>,
    traces: Vec<Trace>,
    /// Of each trace, the place of its file.
    homes: Vec<usize>,
    pub reusable: Arc<Reusable>,
}

impl<'a> Again<'a> {
    pub(super) fn begin(out: &'a Path, reuses: bool) -> Result<Self, Failure> {
        let (hidden, cannot_write) = (out.join(UNFINISHED), |error| output::cannot_write(out, &error));
        output::write(&hidden.join(".gitignore"), "*\n")?;
        let mut files = entries(out).map_err(cannot_write)?;
        files.retain(|path| is_replaced(path));
        let (mut traces, mut homes) = (Vec::new(), Vec::new());
        for (place, path) in files.iter().enumerate() {
            match read_file(path) {
                Ok(recording) => traces.extend(recording.traces),
                Err(error) if reuses => {
                    return Err(Failure::Input(format!("{error}\nOr record it all afresh, with --replace")));
                }
                Err(_) => {}
            }
            homes.resize(traces.len(), place);
        }
        let attempts = entries(&hidden).map_err(cannot_write)?;
        let mut numbers =
            Vec::from_iter(attempts.iter().filter_map(|it| it.file_name()?.to_str()?.parse::<u32>().ok()));
        numbers.sort_unstable();
        let mut unfinished = Vec::new();
        for number in numbers.iter().filter(|_| reuses) {
            for path in files_in(&hidden.join(number.to_string()))? {
                unfinished.extend(read_file(&path)?.traces);
            }
        }
        let reusable =
            Arc::new(if reuses { Reusable::new(&traces, &unfinished) } else { Reusable::default() });
        let attempt = hidden.join(numbers.last().map_or(1, |last| u64::from(*last) + 1).to_string());
        Ok(Self { out, attempt, files, traces, homes, reusable })
    }

    /// An agent may swallow a refusal, as of a wrong key, and exit as if all were well.
    pub(super) fn check(&self, new: &[Trace]) -> Result<(), Failure> {
        let error = |trace: &Trace| trace.trips.last()?.reply.error.clone();
        let errors = Vec::from_iter(new.iter().filter_map(error));
        match errors.last() {
            _ if new.is_empty() => Err(Failure::Run("nothing was recorded".into())),
            Some(last)
                if !self.traces.is_empty() && errors.len() > self.traces.iter().filter_map(error).count() =>
            {
                let count = counted(errors.len() as f64, "conversation");
                Err(Failure::Run(format!("{count} ended in an error: HTTP {} {}", last.status, last.message)))
            }
            _ => Ok(()),
        }
    }

    /// Leaves the old recording as it is, and adds to `failure` where the new one is.
    pub(super) fn give_up(self, new: &[Trace], failure: &Failure) -> Failure {
        let (out, hidden) = (self.out.display(), self.out.join(UNFINISHED));
        if new.is_empty() {
            // What is left behind is hidden, and the next success removes it.
            let _ = fs::remove_dir(&self.attempt);
            if entries(&hidden).is_ok_and(|all| all.len() == 1) {
                let _ = fs::remove_dir_all(&hidden);
            }
            return Failure::Run(format!("{failure}\nNothing in {out} was replaced."));
        }
        Failure::Run(format!(
            "{failure}\nNothing in {out} was replaced. The new trips are in {}, where --resume reuses them; delete \
             that folder to ask the model afresh.",
            hidden.display()
        ))
    }

    /// The new files are written before any old one is removed. One that was only replayed is left untouched.
    pub(super) fn replace_with(self, new: &[Trace]) -> Result<(), Failure> {
        let (mut kept, mut changed, mut reused) = (HashSet::new(), Vec::new(), 0);
        for trace in new {
            let sources = self.reusable.sources(trace);
            reused += sources.iter().flatten().count();
            match self.file_that_holds(trace, &sources) {
                Some(file) => _ = kept.insert(file),
                None => {
                    let is_mixed = sources.windows(2).any(|pair| pair[0].is_some() && pair[0] != pair[1]);
                    let notes = trace.notes.iter().cloned().chain(is_mixed.then(|| COLD_CACHE.into()));
                    changed.push(Trace { notes: notes.collect(), ..trace.clone() });
                }
            }
        }
        let mut outdated =
            HashSet::<&PathBuf>::from_iter(self.files.iter().filter(|file| !kept.contains(file)));
        let replaced = self.homes.iter().filter(|home| outdated.contains(&self.files[**home])).count();
        let (mut named, mut unnamed) = (self.named_by_user(&outdated), Vec::new());
        for trace in changed {
            match undated_task(&trace).and_then(|task| named.get_mut(&task)?.pop_front()) {
                Some((name, file)) => {
                    output::write(file, Trace { name: name.into(), ..trace }.to_json())?;
                    outdated.remove(file);
                }
                None => unnamed.push(trace),
            }
        }
        let all = entries(self.out).map_err(|error| output::cannot_write(self.out, &error))?;
        let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let taken = all.iter().filter(|path| !outdated.contains(path)).map(|path| stem(path).to_lowercase());
        let paths = paths_in(self.out, taken.collect(), unnamed.iter().map(|trace| trace.name.as_str()));
        // An old file is overwritten under its own spelling, since letter case may not count.
        let folded = |path: &Path| path.to_string_lossy().to_lowercase();
        let spellings = HashMap::<_, _>::from_iter(outdated.iter().map(|&old| (folded(old), old)));
        for (trace, path) in unnamed.into_iter().zip(&paths) {
            let file = spellings.get(&folded(path)).copied().unwrap_or(path);
            output::write(file, Trace { name: stem(path), ..trace }.to_json())?;
            outdated.remove(file);
        }
        for path in outdated {
            fs::remove_file(path).map_err(|error| output::cannot_write(path, &error))?;
        }
        fs::remove_dir_all(self.out.join(UNFINISHED))
            .map_err(|error| output::cannot_write(self.out, &error))?;
        let trips: usize = new.iter().map(|trace| trace.trips.len()).sum();
        output::note(&format!(
            "Paid for {}, reused {reused}, and replaced {}",
            counted((trips - reused) as f64, "trip"),
            counted(replaced as f64, "earlier conversation")
        ));
        Ok(())
    }

    /// By task, the name and file of each `outdated` trace that does not have both as `record` gives them.
    fn named_by_user(&self, outdated: &HashSet<&PathBuf>) -> HashMap<String, VecDeque<(&str, &PathBuf)>> {
        let mut named = HashMap::<_, VecDeque<_>>::new();
        for (trace, file) in self.traces.iter().zip(self.homes.iter().map(|home| &self.files[*home])) {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let is_count = |it: &str| it.split('-').all(|number| number.parse::<u32>().is_ok());
            let is_own = trace.has_name_of_its_task()
                && (stem == trace.name || stem.strip_prefix("recording").is_some_and(is_count));
            let is_plain = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
            if !is_own && is_plain && outdated.contains(file) && is_trace(file) {
                let task = undated_task(trace).map(|task| named.entry(task).or_default());
                task.into_iter().for_each(|all| all.push_back((trace.name.as_str(), file)));
            }
        }
        named
    }

    /// The trace file that has these very trips, and no others.
    fn file_that_holds(&self, trace: &Trace, sources: &[Option<usize>]) -> Option<&PathBuf> {
        fn embeddings(trace: &Trace) -> impl Iterator<Item = &Embedding> {
            trace.trips.iter().flat_map(|trip| &trip.embeddings)
        }
        let place = (*sources.first()?)?;
        let (old, file) = (self.traces.get(place)?, &self.files[self.homes[place]]);
        let is_same = old.trips.len() == sources.len()
            && sources.iter().all(|source| *source == Some(place))
            && embeddings(old).eq(embeddings(trace));
        (is_same && is_trace(file)).then_some(file)
    }
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Only what toolfare itself writes: a cassette or a baseline beside it is left alone.
fn is_replaced(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_journal = || read_text(path).is_ok_and(|text| text.starts_with("{\"toolfare_journal\""));
    path.is_file() && !is_hidden && may_be_recording(path) && (is_trace(path) || is_journal())
}
