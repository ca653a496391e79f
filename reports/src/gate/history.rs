//! Many results of one scenario, as each figure over time.

use crate::words::*;
use serde::Serialize;
use serde_json::json;

use super::Summary;
use super::{Baseline, Measure};
use crate::format::{capitalised, change, counted};
use crate::html::{Block, Page, section};
use crate::plot::{Axis, Chart, Colour, Line, Lines, Mark, Plot, Quantity};
use crate::{RunResult, Table, terminal};

const COMMIT_CHARS: usize = 7;
const COLUMNS: [Measure; 3] = [Measure::INPUT, Measure::COST, Measure::SECONDS];

/// Results in the order of their commits.
#[derive(Default)]
pub struct History(Vec<Point>);

#[derive(Serialize)]
struct Point {
    label: String,
    commit: Option<String>,
    committed_at: Option<i64>,
    #[serde(skip)]
    run: Baseline,
}

impl History {
    /// Adds a result, known by its commit or else by `label`. Results keep the order in which they
    /// were added unless all of them have the time of their commit.
    pub fn add(&mut self, label: String, result: &RunResult) {
        let mut run = super::baseline_of(result);
        run.variants.iter_mut().for_each(|variant| variant.conversations = Vec::new());
        let label =
            result.commit.as_ref().map_or(label, |commit| commit.chars().take(COMMIT_CHARS).collect());
        self.0.push(Point { label, commit: result.commit.clone(), committed_at: result.committed_at, run });
    }

    fn points(&self) -> Vec<&Point> {
        let mut points = Vec::from_iter(&self.0);
        if points.iter().all(|point| point.committed_at.is_some()) {
            points.sort_by_key(|point| point.committed_at);
        }
        points
    }

    /// Each variant's name, and its summary at each point.
    fn variants(&self) -> Vec<(String, Vec<Option<&Summary>>)> {
        let points = self.points();
        let one_scenario = points.iter().all(|point| point.run.name == points[0].run.name);
        let mut variants: Vec<(String, Vec<_>)> = Vec::new();
        for (index, Point { run, .. }) in points.iter().enumerate() {
            for variant in &run.variants {
                let name = if one_scenario {
                    variant.name.clone()
                } else {
                    format!("{}/{}", run.name, variant.name)
                };
                let place = variants.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
                    variants.push((name, vec![None; points.len()]));
                    variants.len() - 1
                });
                variants[place].1[index] = Some(variant);
            }
        }
        variants
    }

    /// The variant whose input moved most between its first and last result.
    fn finding(&self) -> String {
        let moves = self.variants().into_iter().filter_map(|(name, summaries)| {
            let mut inputs = summaries.iter().filter_map(|it| (*it)?.figures.get(Measure::INPUT.into()));
            Some((name, inputs.next()?, inputs.next_back()?)).filter(|(_, first, last)| first != last)
        });
        let size = |(_, first, last): &(String, f64, f64)| (last - first).abs() / first;
        let results = counted(self.0.len() as f64, "result");
        match moves.max_by(|a, b| size(a).total_cmp(&size(b))) {
            None => format!("Over {results}, no variant's input tokens end other than they began."),
            Some((name, first, last)) => {
                let [from, to] = [first, last].map(|tokens| Measure::INPUT.format(Some(tokens)));
                format!(
                    "Over {results}, the input tokens of {name} went from {from} to {to} ({}).",
                    change(first, last)
                )
            }
        }
    }

    fn table(&self) -> Table {
        let mut table = Table::new()
            .text(["variant", "commit"])
            .numbers(COLUMNS.map(|it| super::Figure::from(it).label()));
        let points = self.points();
        for (name, summaries) in self.variants() {
            for (point, summary) in points.iter().zip(summaries) {
                let Some(Summary { figures, .. }) = summary else { continue };
                let cells = COLUMNS
                    .map(|it| crate::Cell::noted(it.format(figures.get(it.into())), figures.basis(it)));
                table.row([name.clone().into(), point.label.clone().into()].into_iter().chain(cells));
            }
        }
        table
    }

    fn plot(&self, measure: Measure) -> Option<Plot> {
        let (points, variants) = (self.points(), self.variants());
        let line = |(index, (name, summaries)): (usize, &(String, Vec<Option<&Summary>>))| {
            let value =
                |it: &Option<&Summary>| it.and_then(|it| it.figures.get(measure.into())).unwrap_or(f64::NAN);
            Line::new(
                name,
                Colour::nth(index),
                (0..).map(f64::from).zip(summaries.iter().map(value)).collect(),
            )
        };
        let lines: Vec<Line> = variants.iter().enumerate().map(line).collect();
        lines.iter().flat_map(|line| &line.points).find(|(_, value)| value.is_finite())?;
        let commits =
            Axis::new("commit", Quantity::Categories(points.iter().map(|it| it.label.clone()).collect()));
        let marks = points.windows(2).zip(1..).filter_map(|(pair, at): (_, u32)| {
            let (before, after) = (&pair[0].run, &pair[1].run);
            let label = match measure {
                Measure::COST if before.prices != after.prices => "another price list",
                Measure::COST | Measure::INPUT if before.estimator != after.estimator => {
                    "another token estimator"
                }
                _ => return None,
            };
            Some(Mark { x: at.into(), y: None, label: label.into() })
        });
        let chart = Lines { marks: marks.collect(), ..Lines::new(commits, measure.axis(), lines) };
        let basis = variants
            .iter()
            .flat_map(|(_, all)| all.iter().flatten())
            .map(|it| it.figures.basis(measure))
            .max()?;
        let note = if measure.is_wall_clock() { "wall clock".into() } else { basis.to_string() };
        Some(Plot::new(capitalised(&super::Figure::from(measure).label()), note, Chart::Lines(chart)))
    }

    pub fn page(&self) -> Page {
        let measures = Measure::main().chain(Measure::all().filter(|measure| measure.is_wall_clock()));
        let plots: Vec<Plot> = measures.filter_map(|measure| self.plot(measure)).collect();
        let rows = plots.chunks(2).map(|pair| Block::Plots(pair.to_vec())).collect();
        Page {
            title: self.0.last().map(|point| point.run.name.clone()).unwrap_or_default(),
            subtitle: "Over time".into(),
            finding: self.finding(),
            blocks: [section("By commit", rows), section("Figures", vec![Block::Table(self.table())])]
                .concat(),
            footer: "Means for one conversation. Cost and cache figures are those that the gate compares."
                .into(),
        }
    }

    pub fn terminal(&self) -> String {
        format!("{}\n{}", terminal::paragraph(&self.finding()), self.table())
    }

    pub fn to_json(&self) -> String {
        let points = self.points().into_iter().map(|point| {
            let variants =
                point.run.variants.iter().map(|it| json!({ "name": it.name, "figures": it.figures }));
            let mut value = json!(point);
            value["variants"] = variants.collect();
            value
        });
        format!("{:#}\n", json!({ "version": 1, "results": Vec::from_iter(points) }))
    }
}
