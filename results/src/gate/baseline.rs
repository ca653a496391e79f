//! The baseline file.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::summary::{Conversation, Summary};
use super::{Limits, Measure};
use crate::{ReadError, RunKind, RunResult, Section};

const VERSION: u32 = 1;
/// A value that fits in this many characters takes one line of the file.
const LINE_CHARS: usize = 130;

/// What a later run is compared with. It holds names, settings, sizes and digests, and no prompt or result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    toolfare_baseline: u32,
    pub name: String,
    pub kind: RunKind,
    pub seed: u64,
    pub estimator: String,
    pub prices: String,
    pub variants: Vec<Summary>,
    /// In a file, each distinct prompt once. In memory the threads hold them.
    #[serde(default)]
    prompts: Vec<Vec<Section>>,
}

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("not a toolfare baseline or result: {0}")]
    Malformed(String),
    #[error(
        "this is a version {0} baseline, and this toolfare reads up to version {VERSION}; upgrade toolfare"
    )]
    Newer(u32),
    #[error("this is a sweep, which cannot be compared; give a baseline, or the result of `run` or `load`")]
    Sweep,
    #[error(transparent)]
    Result(#[from] ReadError),
}

impl Baseline {
    /// Takes all but the variants from `result`.
    pub fn new(result: &RunResult, variants: Vec<Summary>) -> Self {
        Self {
            toolfare_baseline: VERSION,
            name: result.name.clone(),
            kind: result.kind,
            seed: result.seed,
            estimator: result.made_with.estimator.clone(),
            prices: result.made_with.prices.clone(),
            variants,
            prompts: Vec::new(),
        }
    }

    /// Reads a baseline, or a result that `summarise` makes one of.
    pub fn from_json(text: &str, summarise: fn(&RunResult) -> Self) -> Result<Self, BaselineError> {
        #[derive(Deserialize)]
        #[serde(expecting = "a JSON object")]
        struct Header {
            toolfare_baseline: Option<u32>,
        }
        let text = text.trim_start_matches('\u{feff}');
        let malformed = |error: serde_json::Error| BaselineError::Malformed(error.to_string());
        match serde_json::from_str::<Header>(text).map_err(malformed)?.toolfare_baseline {
            None => match RunResult::from_json(text)? {
                RunResult { kind: RunKind::Sweep, .. } => Err(BaselineError::Sweep),
                result => Ok(summarise(&result)),
            },
            Some(version) if version > VERSION => Err(BaselineError::Newer(version)),
            Some(_) => serde_json::from_str::<Self>(text).map_err(malformed)?.unpacked(),
        }
    }

    /// The file's content. A figure that differs from run to run is kept only if a limit names it.
    pub fn to_json(&self) -> String {
        let mut stored = self.clone().with_prompts_shared();
        for variant in &mut stored.variants {
            let limits = std::mem::take(&mut variant.limits);
            for measure in Measure::all().filter(|&measure| !limits.names(measure)) {
                // A variant kept from an earlier file stays as it was.
                if !variant.is_fresh {
                    break;
                }
                variant.samples.remove(measure.key());
                if measure.is_wall_clock() || (variant.live && measure == Measure::SECONDS) {
                    variant.figures.remove(measure);
                }
            }
            if variant.live {
                variant.conversations.iter_mut().for_each(|conversation| conversation.seconds = 0.0);
            }
        }
        let value = serde_json::to_value(stored).expect("every map in a baseline has string keys");
        indented(&value, 0) + "\n"
    }

    pub fn variant_names(&self) -> impl Iterator<Item = &str> {
        self.variants.iter().map(|variant| variant.name.as_str())
    }

    pub fn keep_variants(&mut self, names: &[String]) {
        self.variants.retain(|variant| names.contains(&variant.name));
    }

    /// Forgets these fields of the requests, and what lies below them.
    pub fn ignore_fields(&mut self, names: &[String]) {
        let is_kept = |field: &str| {
            let is_within = |rest: &str| rest.is_empty() || rest.starts_with(['.', ' ']);
            let field = field.strip_prefix("header ").unwrap_or(field);
            !names.iter().any(|name| field.strip_prefix(name).is_some_and(is_within))
        };
        for thread in Self::conversations(&mut self.variants).flat_map(|it| &mut it.threads) {
            thread.prompt.iter_mut().for_each(|section| section.fields.retain(|name, _| is_kept(name)));
            if let Some(sent) = &mut thread.sent {
                sent.fields.retain(|name, _| is_kept(name));
                sent.unrecorded.retain(|change| is_kept(&change.field));
            }
        }
    }

    /// Adds the variants that only `earlier` has, in its order. It fails if their figures come from
    /// another estimator or kind of run.
    pub fn add_missing(&mut self, mut earlier: Self) -> Result<(), String> {
        let place = |name: &str| earlier.variant_names().position(|it| it == name).unwrap_or(usize::MAX);
        let order: HashMap<String, usize> =
            earlier.variant_names().map(|it| (it.into(), place(it))).collect();
        earlier.variants.retain(|variant| !self.variant_names().any(|name| name == variant.name));
        if !earlier.variants.is_empty() && (&earlier.estimator, earlier.kind) != (&self.estimator, self.kind)
        {
            return Err("its other variants come from another command or token estimator".into());
        }
        if !earlier.variants.is_empty() {
            let lists = BTreeSet::from_iter(self.prices.split("; ").chain(earlier.prices.split("; ")));
            self.prices = Vec::from_iter(lists).join("; ");
        }
        self.variants.append(&mut earlier.variants);
        self.variants.sort_by_key(|variant| order.get(&variant.name).copied().unwrap_or(usize::MAX));
        Ok(())
    }

    /// Each variant's limits, which start as those of its scenario. A baseline file holds none.
    pub fn limits(&mut self) -> impl Iterator<Item = &mut Limits> {
        self.variants.iter_mut().map(|variant| &mut variant.limits)
    }

    /// Why this run is unfit to be a baseline.
    pub fn defects(&self) -> impl Iterator<Item = &str> {
        self.variants
            .iter()
            .flat_map(|variant| variant.defects.iter().chain(&variant.gaps))
            .map(String::as_str)
    }

    fn conversations(variants: &mut [Summary]) -> impl Iterator<Item = &mut Conversation> {
        variants.iter_mut().flat_map(|variant| &mut variant.conversations)
    }

    fn with_prompts_shared(mut self) -> Self {
        let mut places: HashMap<Vec<Section>, usize> = HashMap::new();
        for conversation in Self::conversations(&mut self.variants) {
            for thread in &mut conversation.threads {
                let place = places.entry(std::mem::take(&mut thread.prompt)).or_insert_with_key(|prompt| {
                    self.prompts.push(prompt.clone());
                    self.prompts.len() - 1
                });
                conversation.prompts.push(*place);
            }
        }
        self
    }

    fn unpacked(mut self) -> Result<Self, BaselineError> {
        self.variants.iter_mut().for_each(Summary::name_steady_figures);
        let prompts = std::mem::take(&mut self.prompts);
        for Conversation { name, threads, prompts: places, .. } in Self::conversations(&mut self.variants) {
            if places.len() != threads.len() {
                return Err(BaselineError::Malformed(format!("`{name}` needs one prompt for each thread")));
            }
            for (thread, place) in threads.iter_mut().zip(places.drain(..)) {
                let missing =
                    || BaselineError::Malformed(format!("`{name}` has prompt {place}, which is not listed"));
                thread.prompt = prompts.get(place).ok_or_else(missing)?.clone();
            }
        }
        Ok(self)
    }
}

/// JSON with each small object on one line, so that a diff shows one line for one change.
fn indented(value: &Value, depth: usize) -> String {
    let (members, open, close): (Vec<(String, &Value)>, _, _) = match value {
        Value::Object(map) => (
            map.iter().map(|(key, member)| (format!("{}: ", Value::from(key.as_str())), member)).collect(),
            '{',
            '}',
        ),
        Value::Array(items) => (items.iter().map(|item| (String::new(), item)).collect(), '[', ']'),
        Value::Number(number) => return number.to_string().trim_end_matches(".0").into(),
        plain => return plain.to_string(),
    };
    let lines: Vec<String> =
        members.iter().map(|(key, member)| key.clone() + &indented(member, depth + 1)).collect();
    let one_line = lines.join(", ");
    if one_line.len() <= LINE_CHARS && !members.iter().any(|(_, member)| member.is_object()) {
        return format!("{open}{one_line}{close}");
    }
    let margin = format!("\n{}", "  ".repeat(depth));
    format!("{open}{margin}  {}{margin}{close}", lines.join(&format!(",{margin}  ")))
}
