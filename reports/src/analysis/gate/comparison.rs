//! The verdict on a run, and all that the outputs show of it.

use std::collections::BTreeSet;

use serde::Serialize;
use toolfare_results::gate::{Baseline, Figure, Measure, Summary};
use toolfare_results::{Basis, Metric, RunKind};

use super::causes::break_only_in;
use super::check::Check;
use super::ledger::{Cause, Explanation};
use super::pairing::Pairing;
use super::{faults, renames};
use crate::format::{capitalised, counted, list};

const VERSION: u32 = 1;
const REPLACE: &str = "To price it, record again: toolfare record --replace";
const RESUME: &str = "To record again, paying only for what no longer fits: toolfare record --resume";
const STEADY: &str =
    "Steady figures have the warm cache of steady traffic. Relative limits are judged on them.";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    version: u32,
    pub(crate) name: String,
    pub passed: bool,
    /// The verdict in a sentence, with the first cause of a failure.
    pub finding: String,
    pub(crate) has_baseline: bool,
    pub(crate) notes: Vec<String>,
    /// The commands that would cure a failure, besides accepting it.
    pub(crate) remedies: BTreeSet<String>,
    pub(crate) variants: Vec<Compared>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Compared {
    pub name: String,
    /// What never passes, whatever the limits.
    pub faults: Vec<String>,
    /// What else differs in the requests. The figures show what it costs.
    pub changes: Vec<String>,
    pub unpaired: Unpaired,
    pub checks: Vec<Check>,
    pub figures: Vec<Row>,
    /// The one that best explains a failure comes first.
    pub explanations: Vec<Explanation>,
    /// The paired conversations whose input or cost differs, the largest change of input first.
    pub conversations: Vec<Changed>,
    /// It fails in a way that a new baseline would not cure.
    #[serde(skip)]
    pub is_broken: bool,
    /// Every figure that the baseline knows is the same.
    #[serde(skip)]
    pub is_unchanged: bool,
    /// The run did not do its work, so its figures would pass for a saving.
    #[serde(skip)]
    pub has_no_figures: bool,
    #[serde(skip)]
    remedies: Vec<String>,
}

/// The names of the conversations that are in no relative figure.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Unpaired {
    new: Vec<String>,
    gone: Vec<String>,
    ambiguous: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Row {
    pub figure: Figure,
    pub base: Option<f64>,
    pub new: Option<f64>,
    pub basis: Basis,
    /// Where a cost is not known: what it is at least, in the baseline and now.
    #[serde(skip)]
    pub floors: [Option<f64>; 2],
}

/// Each figure in the baseline, then now.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Changed {
    pub name: String,
    pub input_tokens: [Option<f64>; 2],
    pub cost_usd: [Option<f64>; 2],
    #[serde(skip)]
    pub priced_usd: [f64; 2],
}

impl Comparison {
    /// Judges each variant of `new` by its limits.
    pub fn new(base: Option<&Baseline>, new: &Baseline) -> Self {
        let mut notes = base.map(|base| differences_of_setup(base, new)).unwrap_or_default();
        let mut variants = Vec::new();
        for variant in &new.variants {
            let before =
                base.and_then(|base| Some((base, base.variants.iter().find(|it| it.name == variant.name)?)));
            let renames = before.map(|(_, before)| renames::between(before, variant)).unwrap_or_default();
            let renamed = before.map(|(base, before)| (base, renames::applied(&renames, before)));
            let pairing =
                renamed.as_ref().map(|(base, before)| Pairing::new((base, before), (new, variant), &renames));
            let mut compared = Compared::new(variant, pairing.as_ref());
            if before.is_some_and(|(base, _)| (base.kind == RunKind::Load) != (new.kind == RunKind::Load)) {
                compared.faults.insert(0, "one side is a load test and the other is not".into());
            }
            match &pairing {
                Some(pairing) => notes
                    .extend([unpaired(pairing), few_paired(pairing), untimed(pairing)].into_iter().flatten()),
                None if base.is_some() => compared.faults.push("this variant is not in the baseline".into()),
                None => {}
            }
            variants.push(compared);
        }
        let missing = base.iter().flat_map(|base| base.variant_names());
        for name in missing.filter(|&name| !new.variant_names().any(|it| it == name)) {
            variants.push(Compared::faulty(name, "this variant of the baseline is missing"));
        }
        if variants.is_empty() {
            variants.push(Compared::faulty(&new.name, "the run is empty: it has no variant"));
        }
        if new
            .variants
            .iter()
            .zip(&variants)
            .any(|(side, it)| !it.has_no_figures && differs_when_steady(side))
        {
            notes.push(STEADY.into());
        }
        let (passed, finding) = (variants.iter().all(Compared::passed), finding(&variants, base.is_some()));
        Self {
            version: VERSION,
            name: new.name.clone(),
            passed,
            finding,
            has_baseline: base.is_some(),
            notes,
            remedies: variants.iter().flat_map(|variant| variant.remedies.clone()).collect(),
            variants,
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a comparison holds no map") + "\n"
    }
}

impl Compared {
    fn faulty(name: &str, fault: &str) -> Self {
        Self { name: name.into(), faults: vec![fault.into()], ..Self::default() }
    }

    fn new(new: &Summary, pairing: Option<&Pairing<'_>>) -> Self {
        let limits = &new.limits;
        let checks = Vec::from_iter(limits.iter().map(|limit| Check::new(limit, new, pairing)));
        let mut compared = Self {
            name: new.name.clone(),
            faults: new.defects.clone(),
            figures: rows(new, pairing, &checks),
            checks,
            ..Self::default()
        };
        if let Some(pairing) = pairing {
            let differences = faults::between(pairing, limits);
            compared.faults.extend(differences.faults);
            (compared.changes, compared.has_no_figures) = (differences.priced, differences.has_broken);
            compared.remedies.extend(differences.needs_recording.then(|| REPLACE.into()));
            if !pairing.lacks_some() {
                let apart = &pairing.apart;
                let [new, gone, ambiguous] = [&apart.added, &apart.gone, &apart.ambiguous[1]]
                    .map(|all| all.iter().map(|it| it.name.clone()).collect());
                compared.unpaired = Unpaired { new, gone, ambiguous };
            }
            let of_base = pairing.base.defects.iter().chain(&pairing.base.gaps);
            compared.faults.extend(of_base.map(|defect| format!("in the baseline, {defect}")));
            let mut seen = BTreeSet::new();
            let measures = compared.measures_to_explain(pairing).filter(|&measure| seen.insert(measure));
            compared.explanations = measures.filter_map(|measure| pairing.explain(measure)).collect();
            compared.conversations = changed(pairing);
            let mut known = compared.figures.iter().filter(|row| pairing.base.knows(row.figure.measure));
            compared.is_unchanged = known.all(|row| row.base == row.new) && compared.changes.is_empty();
        }
        // A tool that has gone leaves gaps, and is all there is to say of them.
        compared.faults.extend(new.gaps.iter().filter(|_| new.withdrawn.is_empty()).cloned());
        let fails_alone =
            limits.iter().zip(&compared.checks).any(|(limit, it)| !it.passed && !limit.is_relative());
        let is_unsound = !new.defects.is_empty() || !new.gaps.is_empty();
        compared.is_broken = fails_alone || is_unsound;
        compared.remedies.extend(remedy(new));
        compared.has_no_figures |= is_unsound;
        if compared.has_no_figures {
            compared.changes.retain(|_| !is_unsound);
            compared.checks.retain(|check| !check.passed);
            (compared.figures, compared.explanations, compared.conversations) = Default::default();
        }
        compared
    }

    pub(crate) fn passed(&self) -> bool {
        self.faults.is_empty() && self.broken().next().is_none()
    }

    pub(crate) fn broken(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| !check.passed)
    }

    /// Those behind the broken limits, then the rest.
    fn measures_to_explain(&self, pairing: &Pairing<'_>) -> impl Iterator<Item = Measure> + use<> {
        let judged = |measure: Measure| pairing.judged(measure.into()).measure;
        let mut broken: Vec<Measure> =
            self.broken().filter_map(|it| explained_by(it.judged.measure)).collect();
        broken.retain(|&measure| measure != Measure::SECONDS || pairing.timed_on_one_side().is_none());
        // Cost is explained by everything that explains tokens, and by the cache as well.
        broken.sort_by_key(|&measure| measure.as_billed() != Measure::COST);
        let cache_broke =
            pairing.pairs.iter().flat_map(|pair| pair.threads()).any(
                |threads| matches!(threads, (Some(base), Some(new)) if break_only_in(new, base).is_some()),
            );
        if cache_broke && broken.first() == Some(&Measure::INPUT) {
            broken.insert(0, judged(Measure::COST));
        }
        let counts = [Metric::OutputTokens, Metric::RoundTrips, Metric::ToolCalls].map(Measure::Metric);
        // Without a cost, nothing else would show a change of the cache.
        let cache = (!pairing.new_figures.has(Measure::COST)).then(|| judged(Measure::CACHE_READS));
        let first = [Measure::INPUT, judged(Measure::COST), Measure::COST];
        broken.into_iter().chain(first).chain(counts).chain(cache).chain([Measure::Headroom])
    }

    /// The largest cause that made a broken limit's figure worse.
    pub(crate) fn first_cause(&self) -> Option<&Cause> {
        self.broken().find(|check| check.value.is_some() && explained_by(check.judged.measure).is_some())?;
        let explanation = self.explanations.first()?;
        let broken = |measure| self.broken().any(|check| explained_by(check.judged.measure) == Some(measure));
        let measure = explanation.figure.measure;
        let is_relevant = broken(measure) || (measure.as_billed() == Measure::COST && broken(Measure::INPUT));
        let is_worse = |cause: &&Cause| (cause.amount < 0.0) == measure.lower_is_worse();
        explanation.causes.iter().find(is_worse).filter(|_| is_relevant)
    }

    /// Why it failed, in a sentence or two.
    pub(crate) fn failure(&self) -> Option<String> {
        if let Some(fault) = self.faults.first() {
            return Some(format!("{fault}."));
        }
        let cause = self.first_cause();
        let explained = |check: &&Check| {
            cause.is_some()
                && explained_by(check.judged.measure) == self.explanations.first().map(|it| it.figure.measure)
        };
        let check = self.broken().find(explained).or(self.broken().next())?;
        Some(match cause {
            Some(cause) => format!("{}. {}.", cause.text, capitalised(&check.text)),
            None => format!("{}.", check.text),
        })
    }
}

/// The measure whose causes are shown when a limit on this one breaks.
fn explained_by(measure: Measure) -> Option<Measure> {
    match measure {
        Measure::Metric(_) | Measure::Headroom => Some(measure),
        Measure::CacheHitRate => Some(Measure::CACHE_READS),
        Measure::SteadyCacheHitRate => Some(Measure::STEADY_CACHE_READS),
        Measure::CompletionRate => Some(Measure::Headroom),
        Measure::OwnSeconds | Measure::PeakMemoryBytes => None,
    }
}

fn differs_when_steady(side: &Summary) -> bool {
    let [billed, steady] = [Measure::CacheHitRate, Measure::SteadyCacheHitRate].map(Figure::from);
    side.steady && side.figures.get(billed) != side.figures.get(steady)
}

fn rows(new: &Summary, pairing: Option<&Pairing<'_>>, checks: &[Check]) -> Vec<Row> {
    let limited = checks.iter().flat_map(|check| [check.figure, check.judged]);
    let figures: BTreeSet<Figure> = Measure::main().map(Figure::from).chain(limited).collect();
    let after = pairing.map_or(&new.figures, |pairing| &pairing.new_figures);
    let row = |figure: Figure| {
        let is_comparable =
            |it: &&Pairing| figure.measure != Measure::SECONDS || it.timed_on_one_side().is_none();
        let before = pairing.filter(is_comparable).map(|pairing| &pairing.base_figures);
        let basis =
            after.basis(figure.measure).max(before.map(|it| it.basis(figure.measure)).unwrap_or_default());
        let floors = [pairing.and_then(|pairing| pairing.base.priced_usd), new.priced_usd];
        let floors = floors.map(|floor| floor.filter(|_| figure == Figure::from(Measure::COST)));
        Row { figure, base: before.and_then(|it| it.get(figure)), new: after.get(figure), basis, floors }
    };
    let is_shown = |row: &Row| row.base.or(row.new).is_some() || row.figure.measure == Measure::COST;
    figures.into_iter().map(row).filter(is_shown).collect()
}

fn changed(pairing: &Pairing<'_>) -> Vec<Changed> {
    let cost = if pairing.base.knows(Measure::COST) { Metric::CostUsd } else { Metric::SteadyCostUsd };
    let mut pairs = pairing.pairs.clone();
    pairs.retain(|pair| pair.difference(Metric::InputTokens) != 0.0 || pair.difference(cost) != 0.0);
    pairs.sort_by_key(|pair| std::cmp::Reverse(pair.difference(Metric::InputTokens).abs() as u64));
    let changed = pairs.iter().map(|pair| Changed {
        name: pair.new.name.clone(),
        input_tokens: pair.values(Metric::InputTokens),
        cost_usd: pair.values(cost),
        priced_usd: [pair.base.priced_usd(), pair.new.priced_usd()],
    });
    changed.collect()
}

fn differences_of_setup(base: &Baseline, new: &Baseline) -> Vec<String> {
    let apart = "Its share is shown apart, and does not count against a relative limit.";
    let facts = [
        ("price list", &base.prices, &new.prices, apart),
        ("token estimator", &base.estimator, &new.estimator, apart),
        ("seed", &base.seed.to_string(), &new.seed.to_string(), "Modelled figures may differ by chance."),
    ];
    let changed = facts.iter().filter(|(_, before, after, _)| before != after);
    changed
        .map(|(what, before, after, effect)| format!("The {what} changed from {before} to {after}. {effect}"))
        .collect()
}

fn unpaired(pairing: &Pairing<'_>) -> Option<String> {
    let names = list(pairing.apart.added.iter().map(|it| &it.name), 4);
    (!names.is_empty() && pairing.new.itemised && pairing.base.left_out.is_none()).then(|| {
        format!("Not in the baseline of {}, so held only to absolute limits: {names}.", pairing.new.name)
    })
}

fn untimed(pairing: &Pairing<'_>) -> Option<String> {
    let text = "Seconds are not compared: the latency is recorded on one side and guessed on the other.";
    pairing.timed_on_one_side().map(|_| text.into())
}

/// For requests that fit no recording.
fn remedy(new: &Summary) -> Option<String> {
    let flags = new.withdrawn.iter().filter_map(|it| Some(format!("{}={}", it.tool, it.successor.as_ref()?)));
    let flags = flags.filter_map(|flag| {
        // shlex would also quote the `=`.
        let is_bare = flag.chars().all(|it| it.is_ascii_alphanumeric() || "_-.=".contains(it));
        Some(format!(" --rename-tool {}", if is_bare { flag } else { shlex::try_quote(&flag).ok()?.into() }))
    });
    match String::from_iter(flags) {
        flags if !flags.is_empty() => {
            Some(format!("To keep the recordings: toolfare import RECORDINGS{flags}"))
        }
        _ => new.has_strays.then(|| RESUME.into()),
    }
}

fn few_paired(pairing: &Pairing<'_>) -> Option<String> {
    pairing.lacks_some().then(|| {
        format!(
            "The figures of {} cover all conversations, but too few are kept in detail to give causes; \
             compare baselines, or results made with --keep-all.",
            pairing.new.name
        )
    })
}

fn finding(variants: &[Compared], has_baseline: bool) -> String {
    let place =
        |variant: &Compared| if variants.len() > 1 { format!(" in {}", variant.name) } else { String::new() };
    let faulty = variants.iter().find(|variant| !variant.faults.is_empty());
    if let Some((variant, failure)) =
        faulty.into_iter().chain(variants).find_map(|it| Some((it, it.failure()?)))
    {
        return format!("Failed{}: {failure}", place(variant));
    }
    let limits = match variants.iter().map(|variant| variant.checks.len()).sum() {
        0 => "no limit is set".into(),
        count => format!("{} held", counted(count as f64, "limit")),
    };
    let largest = variants.iter().find_map(|it| Some((it, it.explanations.first()?.causes.first()?)));
    let changes = Vec::from_iter(variants.iter().flat_map(|variant| &variant.changes));
    match largest {
        Some((variant, cause)) => {
            format!("Passed: {limits}. The largest change{}: {}.", place(variant), cause.text)
        }
        None if !changes.is_empty() => format!("Passed: {limits}. Changed: {}.", list(changes, 2)),
        None if has_baseline && variants.iter().all(|it| it.is_unchanged) => {
            format!("Passed: {limits}, and the figures are the same as in the baseline.")
        }
        None => format!("Passed: {limits}."),
    }
}
