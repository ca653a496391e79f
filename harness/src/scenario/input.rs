//! From the command line's inputs to a scenario.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolfare_fixtures::{Recording, Skipped, Trace, Workload, files_in, read_bytes, read_file, read_text};

use super::file::{ScenarioFile, VariantFile};
use super::overrides::merge;
use super::{Scenario, Variant, read_config};
use crate::failure::Failure;

pub(crate) const DEFAULT_FILE: &str = "toolfare.toml";
/// The one variant of a scenario that names none.
const PLAIN_VARIANT: &str = "default";

impl Scenario {
    /// One scenario file or bundled workload; or traces, recordings and folders, pooled into one variant.
    pub(crate) fn from_inputs(inputs: &[PathBuf]) -> Result<Self, Failure> {
        let default = [PathBuf::from(DEFAULT_FILE)];
        if inputs.is_empty() && !default[0].exists() {
            return Err(Failure::Input(format!(
                "no input, and no {DEFAULT_FILE} here; give a scenario, a recording or a bundled workload ({})",
                workload_names()
            )));
        }
        let inputs = if inputs.is_empty() { &default } else { inputs };
        match inputs.iter().find_map(|input| Some((input, Home::of_scenario(input)?))) {
            Some((input, home)) if inputs.len() == 1 => home.scenario(input),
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
        let mut library = Library::new(Home::Folder(PathBuf::new()));
        let traces = library.traces(inputs)?;
        let name = match inputs {
            [only] => stem(only),
            _ => format!("{} recordings", inputs.len()),
        };
        Ok(Self { warnings: library.warnings, skipped: library.skipped, ..Self::of_traces(name, traces) })
    }

    /// These traces, to be run as recorded.
    pub(crate) fn of_traces(name: String, traces: Vec<Arc<Trace>>) -> Self {
        let variants = vec![Variant { name: PLAIN_VARIANT.to_owned(), traces, ..Variant::default() }];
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
            warnings: library.warnings,
            skipped: library.skipped,
        })
    }
}

/// Reads each file once, however many variants name it.
struct Library {
    home: Home,
    read: HashMap<PathBuf, Vec<Arc<Trace>>>,
    warnings: Vec<String>,
    skipped: Vec<(String, Skipped)>,
}

impl Library {
    fn new(home: Home) -> Self {
        Self { home, read: HashMap::new(), warnings: Vec::new(), skipped: Vec::new() }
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
            lenders: self.traces(variant.results_from.as_ref().unwrap_or(&file.results_from))?,
            config: read_config(&settings).map_err(Failure::Input)?,
            published: variant.published.clone(),
            as_published: None,
            program: None,
            folder: if let Home::Folder(folder) = &self.home { folder.clone() } else { PathBuf::new() },
            settings,
        };
        variant.with_program()
    }

    fn traces(&mut self, paths: &[impl AsRef<Path>]) -> Result<Vec<Arc<Trace>>, Failure> {
        let mut traces = Vec::new();
        for path in paths {
            let path = match &self.home {
                Home::Folder(folder) => folder.join(path),
                Home::Bundled(_) => path.as_ref().to_owned(),
            };
            let in_folder = matches!(self.home, Home::Folder(_)) && path.is_dir();
            for file in if in_folder { files_in(&path)? } else { vec![path] } {
                traces.extend_from_slice(self.file(file, in_folder)?);
            }
        }
        Ok(with_unique_names(traces))
    }

    fn file(&mut self, path: PathBuf, in_folder: bool) -> Result<&[Arc<Trace>], Failure> {
        if !self.read.contains_key(&path) {
            let shown = path.display().to_string();
            let recording = match &self.home {
                Home::Bundled(workload) => {
                    read_bytes(&shown, workload.file(&shown).unwrap_or_default().as_bytes())
                }
                Home::Folder(_) => read_file(&path),
            };
            let Recording { traces, skipped, warnings } = match recording {
                Err(error) if in_folder && error.is_not_a_recording() => Recording {
                    warnings: vec!["skipped: not a trace or a recording".into()],
                    ..Recording::default()
                },
                recording => recording?,
            };
            self.skipped.extend(skipped.into_iter().map(|part| (shown.clone(), part)));
            self.warnings.extend(warnings.iter().map(|warning| format!("{shown}: {warning}")));
            let pinned = traces.into_iter().map(|mut trace| {
                trace.pin_bills();
                Arc::new(trace)
            });
            self.read.insert(path.clone(), pinned.collect());
        }
        Ok(&self.read[&path])
    }
}

/// Results pair conversations by name, so a repeated name gets a number.
fn with_unique_names(mut traces: Vec<Arc<Trace>>) -> Vec<Arc<Trace>> {
    let (mut taken, mut last_number) = (HashSet::new(), HashMap::new());
    for trace in &mut traces {
        let base = trace.name.clone();
        while !taken.insert(trace.name.clone()) {
            let number: &mut u64 = last_number.entry(base.clone()).or_insert(1);
            *number += 1;
            Arc::make_mut(trace).name = format!("{base}-{number}");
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
