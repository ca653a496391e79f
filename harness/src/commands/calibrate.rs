use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};

use clap::Args;
use toolfare_mock_providers::TimeSpan;
use toolfare_mock_providers::batching::MOST_REPLICAS;
use toolfare_reports::document;
use toolfare_reports::render::html;
use toolfare_results::benchmark::Run;
use toolfare_results::calibration::Calibration;

use super::deliver::{as_argument, make_folder, show, suggest};
use crate::engine::live::{Cap, Destination, Target};
use crate::experiments::calibrate::{self, Bench, Known, Shape, read};
use crate::failure::Failure;
use crate::output;
use crate::scenario::server_file;

const USUAL_OUT: &str = "toolfare-out/server.toml";
/// Enough to saturate a large GPU server with both usual shapes.
const TOKENS_ON_LOOPBACK: u64 = 50_000_000;

/// Fit a model of your own server, such as vLLM, to benchmark runs
#[derive(Args)]
#[command(after_help = "Examples:\n  toolfare calibrate --url http://127.0.0.1:8000 --out server.toml\n  \
    toolfare calibrate benchmarks.json --kv-tokens 440000 --out server.toml\n  \
    toolfare calibrate server.toml --predict loads.csv")]
pub(super) struct Calibrate {
    /// Results of GuideLLM, AIPerf, inference-perf, `vllm bench serve` or `load --url`, or a table of runs
    #[arg(value_name = "FILE", required_unless_present = "url")]
    files: Vec<PathBuf>,
    /// Where to write the server, with its page beside it [default: toolfare-out/server.toml; with --predict,
    /// nowhere]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Give the figures for each load in this table. FILE may then be a server that was fitted before
    #[arg(long, value_name = "TABLE")]
    predict: Option<PathBuf>,
    /// Print JSON, and nothing else
    #[arg(long)]
    json: bool,
    /// The tokens that a replica's KV memory holds, as the server prints when it starts [default: fitted]
    #[arg(long, value_name = "N")]
    kv_tokens: Option<NonZeroU64>,
    /// The most requests in a batch, such as vLLM's --max-num-seqs [default: fitted]
    #[arg(long, value_name = "N")]
    max_running: Option<NonZeroU32>,
    /// How many replicas shared the runs [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_REPLICAS)))]
    replicas: Option<u32>,
    #[command(flatten)]
    live: LiveArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Runs of its own")]
struct LiveArgs {
    /// Load the server at this origin until it is saturated
    #[arg(long)]
    url: Option<String>,
    /// The model to ask for [default: the first that the server lists]
    #[arg(long, value_name = "NAME", requires = "url")]
    model: Option<String>,
    /// Tokens in and out, such as 60000x300; may be repeated [default: two, as large as the time allows]
    #[arg(long = "shape", value_name = "INxOUT", requires = "url")]
    shapes: Vec<Shape>,
    /// Start no request after this long
    #[arg(long, default_value = "10m", requires = "url")]
    duration: TimeSpan,
    /// Stop before passing this many tokens; required off loopback [default: 50,000,000]
    #[arg(long, value_name = "N", requires = "url")]
    max_tokens: Option<NonZeroU64>,
    /// Send the key in this environment variable
    #[arg(long, value_name = "VARIABLE", requires = "url")]
    key_from: Option<String>,
}

impl Calibrate {
    pub(super) fn execute(self) -> Result<(), Failure> {
        let loads = self.predict.as_deref().map(read::table::loads).transpose()?.unwrap_or_default();
        let out = self
            .out
            .clone()
            .or_else(|| (loads.is_empty() || self.live.url.is_some()).then(|| USUAL_OUT.into()));
        if let Some(out) = &out {
            if !is_server(out) {
                return Err(Failure::Input(format!(
                    "--out names a file that ends in .toml, such as {USUAL_OUT}"
                )));
            }
            make_folder(out.parent().unwrap_or(out))?;
        }
        let mut calibration = self.calibration(out.as_deref())?;
        calibration.rows = calibrate::predictions(&calibration.server, loads)?;
        let document = document::calibration(&calibration);
        output::warn_of_all(&document.warnings);
        if let Some(out) = &out {
            output::write(out, server_file::write(&calibration.server))?;
            output::write(&out.with_extension("html"), html(&document))?;
        }
        let is_read = if self.json {
            output::print(&calibration.to_json()).map(|()| false)?
        } else {
            show(&[&document])?
        };
        let Some(out) = out else { return Ok(()) };
        output::note(&format!("Wrote {} and {}", out.display(), out.with_extension("html").display()));
        if is_read {
            let setting = format!("provider.server={}", as_argument(&out));
            suggest("size it for your agent", ["plan", "TRACES", "--set", &setting].map(String::from));
        }
        Ok(())
    }

    fn calibration(&self, out: Option<&Path>) -> Result<Calibration, Failure> {
        let known = Known {
            max_running: self.max_running.map(Into::into),
            kv_tokens: self.kv_tokens.map(Into::into),
        };
        if let ([file], None, Some(_)) = (&self.files[..], &self.live.url, &self.predict)
            && is_server(file)
        {
            let mut server = server_file::read(file)?;
            (server.max_running, server.kv_tokens) =
                (known.max_running.or(server.max_running), known.kv_tokens.or(server.kv_tokens));
            return Ok(Calibration { server, runs: Vec::new(), rows: Vec::new(), warnings: Vec::new() });
        }
        let mut warnings = Vec::new();
        let mut runs = read::runs(&self.files, &mut warnings)?;
        let from_files = runs.len();
        runs.extend(self.live.run(&mut warnings)?);
        runs.iter_mut().for_each(|run| run.load.replicas = self.replicas.or(run.load.replicas));
        // They took minutes, so they are kept even if the fit is refused.
        if let Some(table) = out.filter(|_| runs.len() > from_files).map(|out| out.with_extension("runs.csv"))
        {
            output::write(&table, read::table::write(&runs[from_files..]))?;
            output::note(&format!("Wrote the runs to {}", table.display()));
        }
        let fitted = calibrate::calibrate(runs, known, warnings.clone());
        fitted.inspect_err(|_| output::warn_of_all(&warnings))
    }
}

impl LiveArgs {
    fn run(&self, warnings: &mut Vec<String>) -> Result<Vec<Run>, Failure> {
        let Some(url) = &self.url else { return Ok(Vec::new()) };
        let (target, most): (Target, _) =
            (url.parse().map_err(Failure::Input)?, self.max_tokens.map(u64::from));
        let cap = Cap::new(None, most, 1);
        cap.allows(&target)
            .map_err(|_| Failure::Input(format!("{target} is not this machine; give --max-tokens")))?;
        let destination =
            Destination { target, cap, key_from: self.key_from.clone(), headers: Vec::new(), start_at: None };
        let (model, tokens) = (self.model.clone(), most.unwrap_or(TOKENS_ON_LOOPBACK));
        Bench { destination, model, shapes: &self.shapes, time: self.duration.0, tokens, warnings }.run()
    }
}

fn is_server(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"))
}
