//! From the command line's inputs to a scenario.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolfare_fixtures::{
    InputFile, ReadError, Remarks, Trace, Workload, files_in, read_bytes, read_files, read_text,
};

use super::file::{ScenarioFile, VariantFile};
use super::overrides::merge;
use super::{Scenario, Variant, read_config};
use crate::failure::Failure;
use crate::progress::Progress;

pub(crate) const DEFAULT_FILE: &str = "toolfare.toml";
/// The one variant of a scenario that names none.
const PLAIN_VARIANT: &str = "default";

/// What a command line names.
pub(crate) enum Input {
    Scenario(Scenario),
    /// Traces and recordings that are yet to be read, and a name for them all.
    Files(String, Vec<InputFile>),
}

impl Input {
    pub(crate) fn of(inputs: &[PathBuf]) -> Result<Self, Failure> {
        let default = [PathBuf::from(DEFAULT_FILE)];
        if inputs.is_empty() && !default[0].exists() {
            return Err(Failure::Input(format!(
                "no input, and no {DEFAULT_FILE} here; give a scenario, a recording or a bundled workload ({})",
                workload_names()
            )));
        }
        let inputs = if inputs.is_empty() { &default } else { inputs };
        match inputs.iter().find_map(|input| Some((input, Home::of_scenario(input)?))) {
            Some((input, home)) if inputs.len() == 1 => {
                home.scenario(input)?.with_measured_programs().map(Self::Scenario)
            }
            Some((input, _)) => Err(Failure::Input(format!(
                "{} is a scenario, so it must be the only input; list more recordings in its `traces`",
                input.display()
            ))),
            None => Self::pooled(inputs),
        }
    }

    fn pooled(inputs: &[PathBuf]) -> Result<Self, Failure> {
        if let Some(missing) = inputs.iter().find(|input| !input.exists()) {
            return Err(Failure::Input(format!(
                "{}: no such file or folder, and not a bundled workload ({})",
                missing.display(),
                workload_names()
            )));
        }
        let name = match inputs {
            [only] => stem(only),
            _ => format!("{} recordings", inputs.len()),
        };
        Ok(Self::Files(name, Home::Folder(PathBuf::new()).files(inputs)?))
    }
}

impl Scenario {
    /// One scenario file or bundled workload; or traces, recordings and folders, pooled into one variant.
    pub(crate) fn from_inputs(inputs: &[PathBuf]) -> Result<Self, Failure> {
        let (name, files) = match Input::of(inputs)? {
            Input::Scenario(scenario) => return Ok(scenario),
            Input::Files(name, files) => (name, files),
        };
        let (sets, Remarks { skipped, warnings }) = Home::Folder(PathBuf::new()).read(&files)?;
        let traces =
            with_unique_names(sets.into_iter().flat_map(|(_, traces)| traces).map(Arc::new).collect());
        Self { warnings, skipped, ..Self::of_traces(name, traces) }.with_measured_programs()
    }

    /// These traces, to be run as recorded.
    pub(crate) fn of_traces(name: String, traces: impl Into<Arc<[Arc<Trace>]>>) -> Self {
        let variants =
            vec![Variant { name: PLAIN_VARIANT.to_owned(), traces: traces.into(), ..Variant::default() }];
        Self { name, variants, ..Self::default() }
    }
}

impl Variant {
    /// The settings at the top of a scenario file, then each variant's own. Its traces need not exist
    /// yet. With no file given, those of the default file, if there is one.
    pub(crate) fn without_traces(input: Option<&Path>) -> Result<Vec<Self>, Failure> {
        let default = Some(Path::new(DEFAULT_FILE)).filter(|file| file.exists());
        let Some(input) = input.or(default) else { return Ok(Vec::new()) };
        let path = scenario_path(input);
        let file = ScenarioFile::parse(&path.display().to_string(), &read_text(&path)?)?;
        let tables = std::iter::once(file.settings).chain(file.variants.into_values().map(|it| it.settings));
        let variant = |settings| Ok(Self { config: read_config(&settings)?, settings, ..Self::default() });
        tables.map(variant).collect::<Result<_, _>>().map_err(Failure::Input)
    }
}

fn scenario_path(input: &Path) -> PathBuf {
    if input.is_dir() { input.join(DEFAULT_FILE) } else { input.to_owned() }
}

/// Where a scenario's files are.
enum Home {
    Folder(PathBuf),
    Bundled(&'static Workload),
}

impl Home {
    fn of_scenario(input: &Path) -> Option<Self> {
        if input.join(DEFAULT_FILE).is_file() {
            return Some(Self::Folder(input.to_owned()));
        }
        if input.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            return Some(Self::Folder(input.parent()?.to_owned()));
        }
        // A folder of that name is most likely the workload's own output.
        let workload = Workload::named(&input.to_str()?.to_lowercase());
        workload.filter(|_| !input.is_file()).map(Self::Bundled)
    }

    /// The files that `paths` stand for.
    fn files(&self, paths: &[impl AsRef<Path>]) -> Result<Vec<InputFile>, ReadError> {
        let mut all = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            let path = if let Self::Folder(folder) = self { folder.join(path) } else { path.to_owned() };
            let in_folder = matches!(self, Self::Folder(_)) && path.is_dir();
            let files = if in_folder { files_in(&path)? } else { vec![path] };
            all.extend(files.into_iter().map(|path| InputFile { path, in_folder }));
        }
        Ok(all)
    }

    /// The traces of each set of files that belong together, under the paths of those.
    fn read(&self, files: &[InputFile]) -> Result<(Vec<FileSet>, Remarks), ReadError> {
        let set =
            |places: &[usize], traces| (places.iter().map(|&at| files[at].path.clone()).collect(), traces);
        let Self::Bundled(workload) = self else {
            let progress = Progress::start("reading files", files.len());
            return read_files(files, || progress.advance(1), set);
        };
        let (mut sets, mut remarks) = (Vec::new(), Remarks::default());
        for (at, file) in files.iter().enumerate() {
            let name = file.path.to_string_lossy();
            let mut recording = read_bytes(&name, workload.file(&name).unwrap_or_default())?;
            sets.push(set(&[at], std::mem::take(&mut recording.traces)));
            remarks.add(file, recording);
        }
        Ok((sets, remarks))
    }

    fn scenario(self, input: &Path) -> Result<Scenario, Failure> {
        let path = scenario_path(input);
        let shown = path.display().to_string();
        let file = match &self {
            Self::Bundled(workload) => ScenarioFile::parse(&shown, workload.scenario())?,
            Self::Folder(_) => ScenarioFile::parse(&shown, &read_text(&path)?)?,
        };
        let mut library = Library::new(self);
        let plain = VariantFile::default();
        let mut named: Vec<_> =
            file.variant_order.iter().map(|name| (name.as_str(), &file.variants[name])).collect();
        if named.is_empty() {
            named.push((PLAIN_VARIANT, &plain));
        }
        let variants = named.into_iter().map(|(name, variant)| {
            let in_variant = |failure| Failure::Input(format!("{shown}: variant `{name}`: {failure}"));
            library.variant(name, variant, &file).map_err(in_variant)
        });
        Ok(Scenario {
            variants: variants.collect::<Result<_, _>>()?,
            name: file.name.unwrap_or_else(|| stem(input)),
            description: file.description,
            credit: file.credit,
            seed: file.seed,
            warnings: library.remarks.warnings,
            skipped: library.remarks.skipped,
        })
    }
}

type FileSet = (Vec<PathBuf>, Vec<Trace>);

/// Variants that name the same files share their traces.
struct Library {
    home: Home,
    by_list: HashMap<Vec<PathBuf>, Arc<[Arc<Trace>]>>,
    by_set: HashMap<Vec<PathBuf>, Vec<Arc<Trace>>>,
    remarks: Remarks,
}

impl Library {
    fn new(home: Home) -> Self {
        Self { home, by_list: HashMap::new(), by_set: HashMap::new(), remarks: Remarks::default() }
    }

    fn variant(
        &mut self,
        name: &str,
        variant: &VariantFile,
        file: &ScenarioFile,
    ) -> Result<Variant, Failure> {
        let mut settings = file.settings.clone();
        merge(&mut settings, &variant.settings);
        let traces = self.traces(variant.traces.as_ref().unwrap_or(&file.traces))?;
        for conversation in variant.published.iter().filter_map(|row| row.conversation.as_ref()) {
            if !traces.iter().any(|trace| trace.name == *conversation) {
                return Err(Failure::Input(format!(
                    "`published` names `{conversation}`, which is none of its traces"
                )));
            }
        }
        let variant = Variant {
            name: name.to_owned(),
            description: variant.description.clone(),
            traces,
            results_from: self.traces(variant.results_from.as_ref().unwrap_or(&file.results_from))?,
            config: read_config(&settings).map_err(Failure::Input)?,
            published: variant.published.clone(),
            as_published: None,
            program: None,
            catalogs: Arc::default(),
            folder: if let Home::Folder(folder) = &self.home { folder.clone() } else { PathBuf::new() },
            settings,
            measured: Default::default(),
        };
        variant.with_files()
    }

    fn traces(&mut self, paths: &[impl AsRef<Path>]) -> Result<Arc<[Arc<Trace>]>, Failure> {
        let list = Vec::from_iter(paths.iter().map(|path| path.as_ref().to_owned()));
        if let Some(known) = self.by_list.get(&list) {
            return Ok(known.clone());
        }
        let (sets, mut remarks) = self.home.read(&self.home.files(paths)?)?;
        let (skipped, warned): (HashSet<_>, HashSet<_>) = (
            self.remarks.skipped.iter().map(|(file, _)| file).collect(),
            self.remarks.warnings.iter().collect(),
        );
        remarks.skipped.retain(|(file, _)| !skipped.contains(file));
        remarks.warnings.retain(|warning| !warned.contains(warning));
        self.remarks.skipped.append(&mut remarks.skipped);
        self.remarks.warnings.append(&mut remarks.warnings);
        let shared = |(files, traces): FileSet| {
            self.by_set.entry(files).or_insert_with(|| traces.into_iter().map(Arc::new).collect()).clone()
        };
        let traces: Arc<[_]> = with_unique_names(sets.into_iter().flat_map(shared).collect()).into();
        self.by_list.insert(list, traces.clone());
        Ok(traces)
    }
}

/// Results pair conversations by name, so a repeated name gets a number.
#[derive(Default)]
pub(crate) struct UniqueNames {
    taken: HashSet<String>,
    last_numbers: HashMap<String, u64>,
}

impl UniqueNames {
    pub(crate) fn next(&mut self, base: &str) -> String {
        let mut name = base.to_owned();
        while !self.taken.insert(name.clone()) {
            let number = self.last_numbers.entry(base.to_owned()).or_insert(1);
            *number += 1;
            name = format!("{base}-{number}");
        }
        name
    }
}

fn with_unique_names(mut traces: Vec<Arc<Trace>>) -> Vec<Arc<Trace>> {
    let mut names = UniqueNames::default();
    for trace in &mut traces {
        let name = names.next(&trace.name);
        if name != trace.name {
            Arc::make_mut(trace).name = name;
        }
    }
    traces
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

fn workload_names() -> String {
    Workload::ALL.iter().map(|workload| workload.name).collect::<Vec<_>>().join(", ")
}
