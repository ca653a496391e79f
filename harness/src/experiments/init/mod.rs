//! Starts a project off: a scenario, its schema, and a workflow that gates pull requests.

mod address;
mod search;
mod source;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use toolfare_reports::format::{Formatted, counted, list, safe};
use toolfare_results::{Keep, Metric, VariantResult};

use crate::experiments::run;
use crate::failure::Failure;
use crate::output;
use crate::scenario::{DEFAULT_FILE, Scenario, json_schema};

pub(crate) use source::Source;

const SCHEMA_FILE: &str = "toolfare.schema.json";
const BASELINE_FILE: &str = "toolfare-baseline.json";
const WORKFLOW_FILE: &str = ".github/workflows/toolfare.yml";

pub(crate) fn write(inputs: &[PathBuf], command: &[String], source: &Source) -> Result<(), Failure> {
    if Path::new(DEFAULT_FILE).exists() {
        return Err(Failure::Input(format!(
            "{DEFAULT_FILE} exists already; edit it, or delete it to start again"
        )));
    }
    let paths = search::recordings(inputs)?;
    let result = run::scenario(&Scenario::from_inputs(&paths)?, Keep::Few)?;
    let here = std::env::current_dir()
        .map_err(|error| Failure::Input(format!("cannot read this folder: {error}")))?;
    let name = here.file_name().map_or("agent".into(), |name| name.to_string_lossy());
    let run = run_line(command)?;
    output::write(Path::new(DEFAULT_FILE), scenario(&name, &paths, &result.variants[0]))?;
    output::write(Path::new(SCHEMA_FILE), json_schema())?;
    let conversations = counted(result.variants[0].conversations as f64, "conversation");
    let mut report =
        format!("Wrote {DEFAULT_FILE} for {conversations}, and {SCHEMA_FILE} for your editor.\n");

    // GitHub reads workflows only at the top of a repository.
    let top = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    let below = here.strip_prefix(top).unwrap_or(Path::new(""));
    let path = PathBuf::from_iter(below.components().map(|_| "..")).join(WORKFLOW_FILE);
    if path.exists() {
        report += &format!("Left {} as it is, with the toolfare that it installs.\n", path.display());
    } else {
        output::write(&path, workflow(&slashed(below), &run(""), source))?;
        report += &format!("Wrote {}. Add the steps that install your agent.\n", path.display());
        report.extend(source.describe().lines().map(|line| safe(line) + "\n"));
    }
    let update = safe(&run(" --update-baseline"));
    output::print(&format!(
        "{report}\nNext, to write the baseline, which you commit with these files:\n  {update}\n"
    ))
}

/// Makes the gate's command line, given more flags.
fn run_line(command: &[String]) -> Result<impl Fn(&str) -> String, Failure> {
    let agent = shlex::try_join(command.iter().map(String::as_str)).ok().filter(|line| !line.contains("${{"));
    let agent = agent
        .ok_or_else(|| Failure::Input("GitHub would expand the `${{` in CMD; put it in a script".into()))?;
    let agent = if command.is_empty() { agent } else { format!(" -- {agent}") };
    Ok(move |flags: &str| format!("toolfare run --baseline {BASELINE_FILE}{flags}{agent}"))
}

/// A first scenario, with what the recordings show in its comments.
fn scenario(name: &str, paths: &[PathBuf], measured: &VariantResult) -> String {
    let traces: String = paths.iter().map(|path| format!("  {},\n", quoted(&slashed(path)))).collect();
    let trips = measured.records.iter().flat_map(|record| &record.trips);
    let models = safe(&list(BTreeSet::from_iter(trips.map(|trip| &trip.model)), 5));
    let now = |metric: Metric| {
        let spread = measured.per_conversation.get(metric);
        format!("now {} ({})", metric.format(spread.mean()), spread.basis())
    };
    let budgets = measured.records.iter().filter_map(|record| record.budget.as_ref());
    let needed = budgets.map(|budget| budget.needed).max().unwrap_or(0);
    let prices: String = (measured.unpriced_models.iter())
        .map(|model| format!("# [provider.prices.{}]\n# input = 1.00\n# output = 4.00\n", quoted(model)))
        .collect();
    let (cost, prices) = match measured.mean(Metric::CostUsd) {
        Some(_) => (format!("cost_usd = \"+5%\" # {}", now(Metric::CostUsd)), prices),
        None => (
            "# cost_usd = \"+5%\" # once every model has a price".into(),
            format!(
                "\n# These models have no known price. Give it in US dollars for a million tokens.\n{prices}"
            ),
        ),
    };
    format!(
        include_str!("scenario.toml"),
        schema = SCHEMA_FILE,
        name = quoted(name),
        conversations = counted(measured.conversations as f64, "conversation"),
        models = models,
        traces = traces,
        needed = needed,
        suggested = needed + 2,
        input = now(Metric::InputTokens),
        trips = now(Metric::RoundTrips),
        cost = cost,
        prices = prices,
    )
}

fn workflow(folder: &str, run: &str, source: &Source) -> String {
    let out = slashed(&Path::new(folder).join("toolfare-out"));
    format!(
        include_str!("workflow.yml"),
        revision = source.revision,
        install = quoted(&source.install_command()),
        folder = quoted(if folder.is_empty() { "." } else { folder }),
        out = quoted(&out),
        run = quoted(run),
    )
}

/// A string on one line, for TOML or YAML. Both read JSON's, but for the delete character.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

/// A path as every system reads it.
fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
