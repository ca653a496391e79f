//! Holds a run to its limits and its baseline.

use std::env;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Args;

use toolfare_reports::analysis::gate::{Comparison, FEWEST_SAMPLES, baseline_of, read_baseline, unrecorded};
use toolfare_reports::document;
use toolfare_reports::render::{Report, annotations, markdown};
use toolfare_results::gate::{Baseline, Limit};
use toolfare_results::{Keep, RunResult};

use super::deliver::OutputArgs;
use super::stored;
use crate::failure::Failure;
use crate::output;
use crate::scenario::Scenario;

/// The flags of every command that measures and judges in one step.
#[derive(Args, Clone, Debug)]
pub(crate) struct GateArgs {
    /// Exit 1 past this limit: input_tokens=+5% from the baseline, or cost_usd=0.05; may be repeated
    #[arg(long = "limit", value_name = "METRIC=BOUND")]
    limits: Vec<Limit>,
    /// Compare with this baseline or result, and name the cause of each difference
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write this run to the baseline file, which accepts every change
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// Take this field or header of the requests to be harmless; may be repeated
    #[arg(long = "ignore-field", value_name = "NAME", requires = "baseline")]
    ignored: Vec<String>,
}

pub(crate) enum Gate {
    /// Only absolute limits apply.
    Alone,
    /// With the fields to ignore.
    Against(Baseline, Vec<String>),
    /// With the file as it was, if this run is to replace only some of its variants.
    Updating(PathBuf, Option<Baseline>),
}

impl GateArgs {
    /// Adds the command line's limits to the scenario's, and fails now if they could not be judged.
    /// `repeats` is how often the user's command will run.
    pub(crate) fn prepare(
        &self,
        scenario: &mut Scenario,
        selected: &[String],
        repeats: u32,
    ) -> Result<Gate, Failure> {
        let refuse =
            |limit: &Limit, need: &str| Err(Failure::Input(format!("the limit {limit} needs {need}")));
        let is_wall_clock = |limit: &Limit| limit.figure.measure.is_wall_clock();
        for limit in &self.limits {
            if limit.is_relative() && self.baseline.is_none() {
                return refuse(limit, "a baseline; add --baseline FILE");
            }
            if is_wall_clock(limit) && repeats == 0 {
                return refuse(limit, "your own agent; add `-- CMD` to `run`");
            }
        }
        for limits in scenario.variants.iter_mut().map(|variant| &mut variant.config.limits) {
            limits.override_with(&self.limits);
            if repeats == 0 && limits.iter().any(is_wall_clock) {
                limits.retain(|limit| !is_wall_clock(limit));
                output::warn("limits on own_seconds and peak_memory_bytes apply only with `run -- CMD`");
            }
            let is_short = self.baseline.is_some() && u64::from(repeats) < FEWEST_SAMPLES;
            if let Some(limit) =
                limits.iter().find(|limit| is_short && limit.is_relative() && is_wall_clock(limit))
            {
                return refuse(limit, &format!("at least {FEWEST_SAMPLES} runs; add --repeat 10"));
            }
        }
        self.gate(selected)
    }

    fn gate(&self, selected: &[String]) -> Result<Gate, Failure> {
        let Some(path) = &self.baseline else { return Ok(Gate::Alone) };
        let read = || stored::read(path, read_baseline);
        if self.update_baseline {
            check_replaceable(path)?;
            let earlier = (!selected.is_empty() && path.exists()).then(read).transpose()?;
            return Ok(Gate::Updating(path.clone(), earlier));
        }
        if !path.exists() {
            let remedy = "add --update-baseline to write it";
            return Err(Failure::Input(format!("there is no baseline at {}; {remedy}", path.display())));
        }
        let mut baseline = read()?;
        if !selected.is_empty() {
            baseline.keep_variants(selected);
        }
        baseline.ignore_fields(&self.ignored);
        Ok(Gate::Against(baseline, self.ignored.clone()))
    }
}

impl Gate {
    /// What a run must keep of many conversations, for each to be judged.
    pub(crate) fn needs(&self) -> Keep {
        if let Self::Alone = self { Keep::Few } else { Keep::FewAndSummaries }
    }

    /// Writes and prints the result and the verdict on it.
    pub(crate) fn deliver(self, result: RunResult, output: &OutputArgs) -> Result<(), Failure> {
        let mut result = without_secrets(with_commit(result), output)?;
        if !matches!(self, Self::Against(..)) {
            result.warnings.extend(unrecorded(&result));
        }
        let report = Report::of_run(&result);
        let limits = || result.variants.iter().flat_map(|variant| variant.limits.iter());
        let comparison = match &self {
            Self::Against(base, ignored) => {
                let mut run = baseline_of(&result);
                run.ignore_fields(ignored);
                Some(Comparison::new(Some(base), &run))
            }
            _ if limits().all(Limit::is_relative) => None,
            _ => {
                let mut run = baseline_of(&result);
                run.limits().for_each(|limits| limits.retain(|limit| !limit.is_relative()));
                Some(Comparison::new(None, &run))
            }
        };
        let verdict = comparison.as_ref().map(Report::of_comparison);
        let found = comparison.as_ref().map(document::verdict);
        let shown = match (&self, &verdict) {
            (Self::Against(..), Some(verdict)) => vec![&verdict.document],
            _ => found.iter().chain([&report.document]).collect(),
        };
        let has_failed = comparison.as_ref().is_some_and(|comparison| !comparison.passed);
        let present = if has_failed { OutputArgs::present_failure } else { OutputArgs::present };
        let is_read = present(output, &report, verdict.as_ref(), &shown)?;
        match self {
            Self::Updating(path, earlier) => update(&path, earlier, &result)?,
            Self::Alone if limits().any(Limit::is_relative) => {
                output::note("Relative limits are not checked without --baseline.")
            }
            _ => {}
        }
        output.suggest_after(&report, is_read);
        comparison
            .zip(verdict)
            .map_or(Ok(()), |(comparison, verdict)| conclude(&comparison, &verdict, output))
    }

    /// For a run that ended with `failure`. Against a baseline, an agent that `has_changed` fails the gate.
    pub(crate) fn deliver_broken(
        self,
        has_changed: bool,
        result: RunResult,
        output: &OutputArgs,
        failure: Failure,
    ) -> Result<(), Failure> {
        if !matches!(self, Self::Against(..)) {
            return output.deliver(&Report::of_run(&with_commit(result))).and(Err(failure));
        }
        match self.deliver(result, output) {
            Err(Failure::Limit(finding)) if has_changed => {
                // The verdict has told the rest.
                let failure = failure.to_string();
                let news = failure.lines().filter(|line| !finding.contains(line)).take(2);
                Err(Failure::Limit(Vec::from_iter([finding.as_str()].into_iter().chain(news)).join("\n")))
            }
            _ => Err(failure),
        }
    }
}

/// Gives a comparison to GitHub's summary and annotations, and to the exit code.
pub(super) fn conclude(comparison: &Comparison, report: &Report, output: &OutputArgs) -> Result<(), Failure> {
    if let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
        let summary = OpenOptions::new().create(true).append(true).open(&path);
        if let Err(error) = summary.and_then(|mut file| file.write_all(markdown(&report.document).as_bytes()))
        {
            output::warn(&format!("cannot add to the step summary {}: {error}", path.display()));
        }
    }
    match env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        // The runner reads commands from both streams, and there is nowhere to report a failure of stderr.
        true if output.json => drop(std::io::stderr().write_all(annotations(comparison).as_bytes())),
        true => output::print(&annotations(comparison))?,
        false => {}
    }
    if comparison.passed { Ok(()) } else { Err(Failure::Limit(comparison.finding.clone())) }
}

/// A slip of the path must not cost a recording. A damaged baseline, as after a merge, may be replaced.
fn check_replaceable(path: &Path) -> Result<(), Failure> {
    let is_ours = |text: String| {
        text.trim().is_empty() || text.contains("\"toolfare_baseline\"") || read_baseline(&text).is_ok()
    };
    if !path.exists() || (path.is_file() && is_ours(stored::text(path)?)) {
        return Ok(());
    }
    let remedy = "name another file";
    Err(Failure::Input(format!("{} is not a baseline, so it is not replaced; {remedy}", path.display())))
}

fn update(path: &Path, earlier: Option<Baseline>, result: &RunResult) -> Result<(), Failure> {
    let (mut run, shown) = (baseline_of(result), path.display());
    if let Some(defect) = run.defects().next() {
        return Err(Failure::Run(format!("{shown} is left as it was: {defect}")));
    }
    earlier.map_or(Ok(()), |earlier| run.add_missing(earlier)).map_err(|why| {
        Failure::Input(format!("cannot update part of {shown}: {why}; delete it, or update every variant"))
    })?;
    output::write(path, run.to_json())?;
    output::note(&format!("Wrote the baseline {shown}"));
    Ok(())
}

fn without_secrets(result: RunResult, output: &OutputArgs) -> Result<RunResult, Failure> {
    let Some(mut censored) = output.censored(&result.to_json(), RunResult::from_json)? else {
        return Ok(result);
    };
    // The file leaves these out, and the verdict needs them.
    for (variant, whole) in censored.variants.iter_mut().zip(result.variants) {
        if let Some((left_out, whole)) = variant.left_out.as_mut().zip(whole.left_out) {
            left_out.summaries = whole.summaries;
        }
    }
    Ok(censored)
}

/// Names the commit that is checked out in the current folder, where there is one.
fn with_commit(result: RunResult) -> RunResult {
    let log = Command::new("git").args(["log", "-1", "--no-show-signature", "--format=%H %ct"]).output();
    let line = log.ok().and_then(|log| String::from_utf8(log.stdout).ok()).unwrap_or_default();
    let Some((commit, at)) = line.trim().split_once(' ') else { return result };
    RunResult { commit: Some(commit.into()), committed_at: at.parse().ok(), ..result }
}
