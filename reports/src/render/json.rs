//! The JSON that holds more than a result's own fields.

use serde_json::{Value, json};
use toolfare_results::sweep::SweepResult;

use crate::analysis::History;
use crate::analysis::sweep::{Figure, Pair, Panel, panels};

pub(super) fn of_sweep(sweep: &SweepResult, finding: &str) -> String {
    sweep.to_json(finding.into(), panels(sweep).iter().flat_map(crossings).collect())
}

fn crossings(panel: &Panel<'_>) -> Vec<Value> {
    let span = |(from, to)| json!([panel.value(from), panel.value(to)]);
    let entry = |pair: Pair<'_>, figure: Figure| {
        let wins = pair.wins(figure);
        let [expected, best, worst] =
            wins.each_ref().map(|wins| Vec::from_iter(wins.runs().into_iter().map(span)));
        json!({
            "variant": pair.curve.points[0].result.name, "curve": pair.curve.name, "against": pair.base.name,
            "along": panel.along.map(|key| &key.key), "metric": figure.0, "cache": figure.1,
            "compared": wins[0].extent().map(span),
            "lower": {"expected": expected, "best": best, "worst": worst},
        })
    };
    let figures = panel.figures();
    let pairs = panel.pairs();
    pairs.iter().flat_map(|&pair| figures.iter().map(move |&figure| entry(pair, figure))).collect()
}

pub(super) fn of_history(history: &History) -> String {
    let points = history.0.iter().map(|point| {
        let variants = point.run.variants.iter().map(|it| json!({ "name": it.name, "figures": it.figures }));
        let mut value = json!(point);
        value["variants"] = variants.collect();
        value
    });
    format!("{:#}\n", json!({ "version": 1, "results": Vec::from_iter(points) }))
}
