//! What `inspect` shows: the bill as it was recorded, and then what replaying it tells.

mod catalogs;
mod contents;
mod files;
mod log;
mod recorded;
mod selection;

use toolfare_fixtures::InputFile;
use toolfare_results::inspection::{Inspection, Shard, Skipped};
use toolfare_results::{Basis, Keep, Metric};

use super::advice::{Adviser, client_of};
use super::run::{self, Detail, Measured};
use crate::engine::Batches;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::scenario::Scenario;
use files::Needed;
use recorded::Biller;
pub(crate) use selection::Selection;

pub(crate) struct Options<'a> {
    pub selection: Selection,
    pub keep: Keep,
    pub advises: bool,
    /// Asks for the messages of the named conversation, or of the first.
    pub log: Option<Option<&'a str>>,
}

/// Of a scenario whose traces are at hand.
pub(crate) fn inspect(scenario: &mut Scenario, options: &Options<'_>) -> Result<Inspection, Failure> {
    let (progress, mut inspection) = (Progress::start("the recorded bill", 0), Inspection::new());
    let traces =
        Vec::from_iter(scenario.distinct_traces().filter(|(_, trace)| options.selection.owns(trace)));
    for same in traces.chunk_by(|(a, _), (b, _)| std::ptr::eq(*a, *b)) {
        let biller = Biller::new(same[0].0, options.selection, options.keep)?;
        inspection.merge(biller.bill(&Vec::from_iter(same.iter().map(|(_, trace)| *trace))), options.keep);
    }
    drop(progress);
    for variant in &mut scenario.variants {
        let own = variant.traces.iter().filter(|trace| options.selection.owns(trace));
        variant.traces = own.filter(|trace| options.selection.meets(trace)).cloned().collect();
    }
    replay(inspection, scenario, options)
}

/// Of files that need not fit in memory. `scenario` has one variant, and is given the traces that are kept.
pub(crate) fn inspect_files(
    files: &[InputFile],
    scenario: &mut Scenario,
    options: &Options<'_>,
) -> Result<Inspection, Failure> {
    let needed = match (options.log, options.advises) {
        (Some(_), _) => Needed::All,
        (None, true) => Needed::Sample,
        (None, false) => Needed::None,
    };
    let biller = Biller::new(&scenario.variants[0], options.selection, options.keep)?;
    let billed = files::bill(files, &biller, needed);
    if !billed.as_ref().is_ok_and(|(inspection, ..)| inspection.count() > 0)
        && !options.selection.has_period()
    {
        let variants = catalogs::of(files, &scenario.variants[0], billed.is_ok())?;
        if !variants.is_empty() {
            let (name, made_with) = (scenario.name.clone(), run::empty_result(scenario)?.made_with);
            return Ok(Inspection { name, made_with, variants, ..Inspection::new() });
        }
    }
    let (inspection, traces, remarks) = billed?;
    (scenario.variants[0].traces, scenario.skipped, scenario.warnings) =
        (traces.into(), remarks.skipped, remarks.warnings);
    if options.advises {
        scenario.warnings.extend(scenario.stray_tools());
    }
    replay(inspection, scenario, options)
}

fn replay(
    mut inspection: Inspection,
    scenario: &Scenario,
    options: &Options<'_>,
) -> Result<Inspection, Failure> {
    inspection.finish();
    inspection.name.clone_from(&scenario.name);
    inspection.made_with = run::empty_result(scenario)?.made_with;
    let shard = Some(options.selection.shard).filter(|shard| shard.count > 1);
    inspection.shards.extend(shard.map(|shard| Shard { index: shard.offset + 1, count: shard.count }));
    inspection.skipped =
        scenario.skipped.iter().cloned().map(|(file, part)| Skipped { file, part }).collect();
    inspection.warnings.clone_from(&scenario.warnings);
    if let undated @ 1.. = inspection.undated_calls_left_out {
        let calls = toolfare_reports::format::counted(undated as f64, "call");
        inspection.warnings.push(format!("--since and --until leave out {calls} with no recorded date"));
    }
    if inspection.count() == 0 && options.selection.has_period() {
        inspection.warnings.push("no call falls between --since and --until".into());
    }
    for (doubt, &calls) in &inspection.spend.doubts {
        let calls = toolfare_reports::format::counted(calls as f64, "call");
        inspection.warnings.push(format!("for {calls}, {doubt}"));
    }
    inspection.log = options.log.map(|name| log::find(scenario, name)).transpose()?;
    let is_sample = scenario.distinct_traces().count() < inspection.count();
    for variant in scenario.variants.iter().filter(|variant| options.advises && !variant.traces.is_empty()) {
        let (mut adviser, mut contents) = (Adviser::default(), contents::Tally::default());
        let (batches, detail) =
            (Batches::new(variant, scenario.seed), if is_sample { Detail::Billed } else { Detail::Sources });
        let Measured { result, warnings } = run::measure(&batches, detail, &mut |scripts, _| {
            scripts.iter().for_each(|script| adviser.add(script));
            scripts.iter().filter(|_| !is_sample).for_each(|script| contents.add(script));
        })?;
        inspection.warnings.extend(warnings);
        let mut advice = adviser.advise(variant, &result, &inspection.by_client, scenario.seed)?;
        if is_sample {
            // An agent that the sample missed is taken to save nothing.
            let is_tried = |client: &str| variant.traces.iter().any(|trace| client_of(trace) == client);
            let missed: f64 = inspection.by_client.0.iter().filter(|it| !is_tried(it.0)).map(|it| it.1).sum();
            advice.dilute(1.0 - missed / inspection.spend.usd.max(f64::MIN_POSITIVE));
        }
        // Conversations are replayed whole, though a period may hold only a part of one.
        if is_sample || options.selection.has_period() {
            advice.conversations = inspection.count();
            advice.cost_usd = inspection.totals.cost_usd.map(|usd| usd / inspection.count() as f64);
            (advice.cost_basis, advice.steady_cost_usd) = (Basis::Recorded, None);
        }
        inspection.variants.extend((!is_sample).then(|| contents.finish(&result)));
        // A share of a changed agent's cost is no share of the recorded bill.
        let is_as_recorded = !variant.changes_the_agent() && variant.config.provider.model.is_none();
        if scenario.variants.len() == 1
            && variant.config.provider.pricing().tier.is_none()
            && (is_as_recorded || result.basis(Metric::InputTokens) == Basis::Recorded)
        {
            advice.scale_to(inspection.spend.usd);
        }
        inspection.advice.push(advice);
    }
    Ok(inspection)
}
