//! The changes that are tried, each against a run that differs in nothing else.

use rayon::prelude::*;
use toolfare_mock_providers::CacheMode;
use toolfare_results::sweep::{Estimate, Stop};
use toolfare_results::{Basis, Choice, Lever, LeverKind, LeverVerdict, MIX, Metric, Saving};

use super::NO_LIMIT;
use super::changes::{self, CODE_MODE, Change, Setting};
use super::remedies::Client;
use crate::engine::Batches;
use crate::experiments::run::Detail;
use crate::experiments::sweep::{MODELLED_CACHE, Run};
use crate::failure::Failure;
use crate::progress::Progress;
use crate::scenario::{MODEL_KEY, Override, Variant, key};

/// Far inside the error of any estimate.
const NEGLIGIBLE_SHARE: f64 = 1e-4;
/// A change joins a combination only if it saves this much more of the bill.
const WORTHWHILE_SHARE: f64 = 0.01;

pub(super) struct Tried {
    pub lever: Lever,
    pub budget_needed: u32,
    /// Without those that only make the two sides comparable.
    settings: Vec<Setting>,
}

/// Every change at its best setting, those advised first and the largest saving first among them. Then the
/// best combination of each kind with the safer kinds.
pub(super) fn try_all(variant: &Variant, seed: u64) -> Result<(Vec<Tried>, Vec<Lever>), Failure> {
    let client = Client::of(variant.traces.iter().map(|trace| &**trace));
    let changes = changes::of(variant, client);
    let progress = Progress::start("trying what would save", changes.len());
    let baseline = Trial::baseline(variant, seed)?;
    let search = |change| search(change, &baseline, client).inspect(|_| progress.advance(1));
    let mut all =
        Vec::from_par_iter(changes.par_iter().map(search)).into_iter().collect::<Result<Vec<_>, _>>()?;
    all.sort_by(|a, b| a.lever.best_first(&b.lever));
    let combinations = combine(&all, &baseline)?;
    Ok((all, combinations))
}

fn search(change: &Change, baseline: &Trial<'_>, client: Client) -> Result<Tried, Failure> {
    let attempt = |settings: &Vec<Setting>| attempt(change, settings, baseline);
    let mut all = vec![attempt(&change.choices[0])?];
    if all[0].lever.verdict < LeverVerdict::NoEffect {
        all.extend(
            Vec::from_par_iter(change.choices[1..].par_iter().map(attempt))
                .into_iter()
                .collect::<Result<Vec<_>, _>>()?,
        );
    }
    let comparable = all.iter().filter(|it| all.len() > 1 && it.lever.verdict != LeverVerdict::Incomparable);
    let tried = comparable
        .map(|it| Choice { set: flags(&it.settings), saved_share: it.lever.saved.saved_share })
        .collect();
    all.sort_by(|a, b| a.lever.best_first(&b.lever));
    let mut best = all.swap_remove(0);
    (best.lever.tried, best.lever.remedy) = (tried, client.remedy(&best.settings));
    Ok(best)
}

/// Savings do not add, so each change is measured on top of those already chosen, the safer ones first.
fn combine(all: &[Tried], baseline: &Trial<'_>) -> Result<Vec<Lever>, Failure> {
    let is_worthwhile = |it: &&Tried| {
        it.lever.verdict == LeverVerdict::Advised && it.lever.saved.saved_share >= WORTHWHILE_SHARE
    };
    let mut advised = Vec::from_iter(all.iter().filter(is_worthwhile));
    advised.sort_by_key(|it| it.lever.kind);
    let (mut chosen, mut share, mut found) = (Vec::<&Tried>::new(), 0.0, Vec::<Lever>::new());
    for next in advised {
        let others = chosen.iter().copied().filter(|it| it.settings[0].0 != next.settings[0].0);
        let mut with = Vec::from_iter(others.chain([next]));
        let mut together = None;
        if with.len() > 1 {
            let settings = Vec::from_iter(with.iter().flat_map(|it| it.settings.clone()));
            let change =
                Change { name: "", kind: next.lever.kind, choices: Vec::new(), risk: "that of each change." };
            let lever = attempt(&change, &settings, baseline)?.lever;
            let adds = lever.saved.saved_share >= next.lever.saved.saved_share + WORTHWHILE_SHARE;
            together = Some(lever).filter(|lever| adds && lever.verdict == LeverVerdict::Advised);
        }
        with.drain(..if together.is_some() { 0 } else { with.len() - 1 });
        let new_share = together.as_ref().unwrap_or(&next.lever).saved.saved_share;
        if new_share >= share + WORTHWHILE_SHARE {
            found.retain(|earlier| earlier.kind != next.lever.kind);
            let name = Vec::from_iter(with.iter().map(|it| &*it.lever.name)).join(MIX).into();
            found.extend(together.map(|lever| Lever { name, ..lever }));
            (chosen, share) = (with, new_share);
        }
    }
    Ok(found)
}

/// A run of a variant under some settings.
struct Trial<'a> {
    variant: &'a Variant,
    seed: u64,
    settings: Vec<Setting>,
    run: Run,
}

impl<'a> Trial<'a> {
    fn new(variant: &'a Variant, seed: u64, settings: Vec<Setting>) -> Result<Self, Failure> {
        let overrides = Override::all(&Vec::from_iter(settings.iter().map(|(key, value)| (*key, &**value))))?;
        // A log's bill was paid in real traffic already.
        let has_logs = variant.traces.iter().any(|trace| trace.agent.from_log);
        let detail = if has_logs { Detail::Billed } else { Detail::Steady };
        let run = Run::of(&Batches::new(&variant.with(&overrides)?, seed), detail)?;
        Ok(Self { variant, seed, settings, run })
    }

    fn adding(&self, (key, value): (&'static str, &str)) -> Result<Self, Failure> {
        Self::new(self.variant, self.seed, [self.settings.as_slice(), &[(key, value.into())]].concat())
    }

    /// A changed request has no recorded cache split, so where a cache is in play both sides model it.
    /// A run that its budget cuts short is too cheap to compare with, so the budget is lifted.
    fn baseline(variant: &'a Variant, seed: u64) -> Result<Self, Failure> {
        let mut baseline = Self::new(variant, seed, Vec::new())?;
        if baseline.run.measured.stops.contains(&Stop::Budget) {
            baseline = baseline.adding(NO_LIMIT)?;
        }
        if variant.config.provider.cache.is_none_or(|cache| cache == CacheMode::Recorded) {
            let modelled = baseline.adding(MODELLED_CACHE)?;
            if baseline.run.uses_cache() || modelled.run.uses_cache() {
                baseline = modelled;
            }
        }
        Ok(baseline)
    }
}

fn attempt(change: &Change, own: &[Setting], baseline: &Trial<'_>) -> Result<Tried, Failure> {
    let settings = [own, &baseline.settings].concat();
    let mut changed = Trial::new(baseline.variant, baseline.seed, settings)?;
    let mut risk = change.risk.to_owned();
    // The baseline finishes within the limit, so lifting it changes only this side.
    let stops = [Stop::Budget, Stop::WorstCase].iter().any(|stop| changed.run.measured.stops.contains(stop));
    if stops && changed.settings.iter().all(|(key, _)| *key != NO_LIMIT.0) {
        changed = changed.adding(NO_LIMIT)?;
        risk += &format!(" It needs a tool budget of {}.", changed.run.budget_needed);
    }
    let Trial { settings, run, .. } = changed;
    if change.name == CODE_MODE {
        risk += &about_programs(&run);
    }
    let [mut saved, worst] = savings(&baseline.run, &run);
    let [before, after] = [&baseline.run, &run].map(|run| run.measured.result.mean(Metric::SteadyCostUsd));
    saved.steady_saved_usd_per_thousand = before.zip(after).map(|(old, new)| per_thousand(old, new));
    // A longer prompt can cost less by reaching the cache's minimum, which is no merit of the change.
    let changes_rates = change.kind == LeverKind::SameInput || own.iter().any(|(key, _)| *key == MODEL_KEY);
    let only_pads = !changes_rates && saved.saved_tokens_per_thousand <= 0.0 && run.uses_cache();
    let lacks_price = changes_rates && saved.saved_usd_per_thousand.is_none();
    let reason = match lacks_price {
        true => Some("it changes only prices, and some are unknown".to_owned()),
        false => why_not_applied(own[0].0, &run).filter(|_| saved.saved_share.abs() < NEGLIGIBLE_SHARE),
    };
    let verdict = match saved.amount() {
        _ if reason.is_some() => LeverVerdict::DoesNotApply,
        _ if !baseline.run.measured.is_whole() || !run.measured.is_whole() => LeverVerdict::Incomparable,
        _ if saved.saved_share.abs() < NEGLIGIBLE_SHARE => LeverVerdict::NoEffect,
        ..0.0 => LeverVerdict::CostsMore,
        _ if worst.amount() <= 0.0 || only_pads => LeverVerdict::Uncertain,
        _ => LeverVerdict::Advised,
    };
    let metric = if saved.saved_usd_per_thousand.is_some() { Metric::CostUsd } else { Metric::InputTokens };
    let bases = [&baseline.run, &run].map(|run| run.measured.result.per_conversation.get(metric).basis());
    let lever = Lever {
        name: change.name.into(),
        verdict,
        set: flags(&settings),
        baseline_set: flags(&baseline.settings),
        saved,
        worst_case: run.measured.result.range.is_some().then_some(worst),
        basis: bases.into_iter().fold(Basis::Recounted, Basis::max),
        risk,
        kind: change.kind,
        setting: if change.name.is_empty() { String::new() } else { changes::in_words(own) },
        reason: reason.unwrap_or_default(),
        saved_usd: None,
        tried: Vec::new(),
        remedy: String::new(),
    };
    Ok(Tried { lever, budget_needed: run.budget_needed, settings: own.to_vec() })
}

fn why_not_applied(key: &str, run: &Run) -> Option<String> {
    let opening = format!("`{key}` does not apply to");
    run.warnings.iter().find_map(|warning| Some(warning.strip_prefix(&opening)?.split_once(": ")?.1.into()))
}

/// Which tools fold, and whether one program is enough.
fn about_programs(run: &Run) -> String {
    let folded = run.assumptions.iter().filter(|assumption| assumption.key == key::program_tools);
    let split = (run.measured.stops.contains(&Stop::CallCap))
        .then_some("The calls pass the 100-call cap, so the model must split them among programs.");
    folded.take(3).map(|assumption| &*assumption.text).chain(split).flat_map(|text| [" ", text]).collect()
}

/// As expected, and in the worst case.
fn savings(before: &Run, after: &Run) -> [Saving; 2] {
    let cases: [fn(Estimate) -> f64; 2] = [|estimate| estimate.expected, |estimate| estimate.worst];
    cases.map(|case| {
        let mean = |run: &Run, metric| Estimate::of(&run.measured.result, metric).map(case);
        let tokens = |run| {
            [Metric::InputTokens, Metric::OutputTokens].iter().filter_map(|&it| mean(run, it)).sum::<f64>()
        };
        // Calls without a price are left out, if they are of the same models on both sides.
        let priced = |run: &Run| {
            let result = &run.measured.result;
            let is_alike = result.unpriced_models == before.measured.result.unpriced_models;
            Some(result.partly_priced().filter(|_| is_alike)?.usd / result.conversations as f64)
        };
        let costs = mean(before, Metric::CostUsd).zip(mean(after, Metric::CostUsd));
        let costs = costs.or_else(|| priced(before).zip(priced(after)));
        let (old, new) = costs.unwrap_or((tokens(before), tokens(after)));
        Saving {
            saved_usd_per_thousand: costs.map(|(old, new)| per_thousand(old, new)),
            steady_saved_usd_per_thousand: None,
            saved_tokens_per_thousand: per_thousand(tokens(before), tokens(after)),
            saved_share: if old > 0.0 { (old - new) / old } else { 0.0 },
        }
    })
}

/// Costs are kept in whole nanodollars, so anything finer is noise.
fn per_thousand(old: f64, new: f64) -> f64 {
    ((old - new) * 1e9).round() / 1e6 + 0.0
}

/// No setting that is tried holds anything that a shell reads.
fn flags(settings: &[Setting]) -> String {
    Vec::from_iter(settings.iter().map(|(key, value)| format!("--set {key}={value}"))).join(" ")
}
