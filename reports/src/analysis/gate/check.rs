//! One limit, judged on one variant.

use serde::Serialize;
use toolfare_results::gate::{Conversation, Figure, Figures, Limit, Measure, Summary};

use super::pairing::Pairing;
use super::significance::{FEWEST_SAMPLES, is_higher, size};
use crate::format::{Formatted, change, list};

/// A value this close to its limit, as a share of it, is on the limit: 100 + 7% is 107.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Check {
    pub figure: Figure,
    /// `figure`, or the same in steady traffic.
    pub judged: Figure,
    /// As the user wrote it.
    pub bound: String,
    pub passed: bool,
    /// The value that was judged, and the worst that passes. `None` where the limit cannot be judged.
    pub value: Option<f64>,
    pub allowed: Option<f64>,
    /// The verdict in a sentence.
    pub text: String,
}

impl Check {
    pub(super) fn new(limit: &Limit, new: &Summary, pairing: Option<&Pairing<'_>>) -> Self {
        let judged = match pairing {
            _ if !limit.is_relative() => absolute(limit, new, &new.figures).map(|of_all| {
                let of_paired = pairing.filter(|_| of_all.passed).and_then(|it| without_the_new(limit, it));
                of_paired.unwrap_or(of_all)
            }),
            Some(pairing) => relative(limit, pairing),
            None => Err("there is no baseline for this variant".into()),
        };
        judged.unwrap_or_else(|why| Self {
            text: format!("{limit} cannot be judged: {why}"),
            ..Self::of(limit, false, None, None)
        })
    }

    fn of(limit: &Limit, passed: bool, value: Option<f64>, allowed: Option<f64>) -> Self {
        Self {
            figure: limit.figure,
            judged: limit.figure,
            bound: limit.bound().into(),
            passed,
            value,
            allowed,
            text: String::new(),
        }
    }

    fn against(limit: &Limit, value: f64, allowed: f64) -> Self {
        let excess = if limit.figure.measure.lower_is_worse() { allowed - value } else { value - allowed };
        Self::of(limit, excess <= allowed.abs() * ROUNDING, Some(value), Some(allowed))
    }

    pub(crate) fn name(&self) -> String {
        format!("{}={}", self.figure, self.bound)
    }

    fn verdict(&self) -> String {
        format!("{} the limit of {}", if self.passed { "within" } else { "past" }, self.bound)
    }
}

/// The limit, if it breaks once the new conversations no longer lower the figure.
fn without_the_new(limit: &Limit, pairing: &Pairing<'_>) -> Option<Check> {
    let check = absolute(limit, pairing.new, &pairing.new_figures).ok().filter(|check| !check.passed)?;
    Some(Check { text: format!("{}, leaving out the new conversations", check.text), ..check })
}

fn absolute(limit: &Limit, new: &Summary, figures: &Figures) -> Result<Check, String> {
    let measure = limit.figure.measure;
    // A baseline may hold its steady figures alone.
    let known = measure.steady().filter(|_| !new.knows(measure)).unwrap_or(measure);
    let judged = Figure { measure: known, ..limit.figure };
    let (value, allowed) =
        figures.get(judged).zip(limit.worst_allowed(None)).ok_or_else(|| unknown(measure, new, "run"))?;
    let check = Check::against(limit, value, allowed);
    let detail = match new.conversations.iter().find(|it| it.budget.is_some_and(|it| it.headroom() == value))
    {
        Some(Conversation { name, budget: Some(budget), .. }) if measure == Measure::Headroom => {
            format!(" ({name} needs {} of a tool budget of {})", budget.needed, budget.limit)
        }
        _ => String::new(),
    };
    let text = format!("{}: {}{detail}, {}", judged.label(), measure.format(Some(value)), check.verdict());
    Ok(Check { text, judged, ..check })
}

fn relative(limit: &Limit, pairing: &Pairing<'_>) -> Result<Check, String> {
    let (figure, measure) = (pairing.judged(limit.figure), limit.figure.measure);
    same_cache(measure, pairing.base, pairing.new)?;
    if let Some(was_timed) = pairing.timed_on_one_side().filter(|_| measure == Measure::SECONDS) {
        let [before, now] = if was_timed { ["recorded", "guessed"] } else { ["guessed", "recorded"] };
        return Err(format!(
            "the latency is {before} in the baseline and {now} here; make both the same way"
        ));
    }
    if pairing.lacks_some() && pairing.has_outside_cause(measure) {
        return Err(
            "the prices or the estimator changed, and too few conversations are kept to set their share \
                    apart; compare baselines, or results made with --keep-all"
                .into(),
        );
    }
    let value = pairing.agents_value(figure).ok_or_else(|| unknown(measure, pairing.new, "run"))?;
    let base = pairing.base_figures.get(figure);
    let (base, allowed) =
        base.zip(limit.worst_allowed(base)).ok_or_else(|| unknown(measure, pairing.base, "baseline"))?;
    let mut check = Check { judged: figure, ..Check::against(limit, value, allowed) };
    let mut verdict = check.verdict();
    let is_sampled = measure.is_wall_clock() || (measure.has_statistics() && pairing.is_sampled);
    let is_worse = if measure.lower_is_worse() { value < base } else { value > base };
    if pairing.new_figures.get(figure) != Some(value) {
        // The samples hold both changes, so they cannot excuse the agent's.
        verdict += ", leaving out the price list and the estimator";
    } else if is_sampled && !is_significant(figure, pairing)? && !check.passed && is_worse {
        check.passed = true;
        verdict += ", but by no more than chance";
    }
    let (from, to) = (measure.format(Some(base)), measure.format(Some(value)));
    check.text = format!("{}: {from} → {to} ({}), {verdict}", figure.label(), change(base, value));
    Ok(check)
}

/// Too few samples are an error whatever the change, so that the verdict does not hang on chance.
fn is_significant(figure: Figure, pairing: &Pairing<'_>) -> Result<bool, String> {
    let [base, new] = [pairing.base, pairing.new].map(|side| side.samples.get(figure.measure.key()));
    let (base, new) = base.zip(new).ok_or("the baseline holds no sample of it; update it with this limit")?;
    if size(base).min(size(new)) < FEWEST_SAMPLES {
        return Err(format!(
            "a change cannot be told from chance with fewer than {FEWEST_SAMPLES} values on a side; give `run` \
             --repeat 10, or `load` more conversations"
        ));
    }
    let (lower, higher) = if figure.measure.lower_is_worse() { (new, base) } else { (base, new) };
    Ok(is_higher(lower, higher, figure.statistic))
}

/// Steady figures are the same under every cache mode but `off`. Other figures are not.
fn same_cache(measure: Measure, base: &Summary, new: &Summary) -> Result<(), String> {
    let mode = |side: &Summary| match side.cache.as_str() {
        "off" => "off".to_owned(),
        _ if side.steady && measure.steady().is_some() => "modelled in steady traffic".into(),
        "" => "recorded".into(),
        mode => mode.into(),
    };
    let (before, after) = (mode(base), mode(new));
    if before == after || !(measure.steady().is_some() || measure == Measure::SECONDS) {
        return Ok(());
    }
    Err(format!("the cache is {before} in the baseline and {after} here; make both the same way"))
}

fn unknown(measure: Measure, side: &Summary, which: &str) -> String {
    match measure {
        Measure::COST | Measure::STEADY_COST if !side.unpriced_models.is_empty() => format!(
            "{} has no known price in the {which}; set it under provider.prices",
            list(side.unpriced_models.iter().cloned(), 4)
        ),
        Measure::Headroom if side.gaps.is_empty() => {
            format!("the {which} has no tool budget; set agent.max_tool_calls")
        }
        _ if measure.is_wall_clock() => {
            format!("the {which} has no {}; make it with `-- CMD` and this limit", measure.key())
        }
        _ => format!("the {which} has no {} to compare", measure.key()),
    }
}
