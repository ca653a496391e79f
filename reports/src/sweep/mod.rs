pub(crate) mod budget;
pub(crate) mod crossing;
pub(crate) mod csv;
pub(crate) mod curves;
pub(crate) mod page;
pub(crate) mod tables;
pub(crate) mod text;
pub(crate) mod words;
use crate::Metric;
use crate::words::*;
use serde_json::Value;
use toolfare_results::sweep::*;
/// A value as it is typed after `--set KEY=`.
fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub trait MeasuredWords29: Sized {
    fn input_share_of(&self, other: &Self) -> Option<Estimate>;
}

impl MeasuredWords29 for Measured {
    fn input_share_of(&self, other: &Self) -> Option<Estimate> {
        let tokens =
            |point: &Self| Estimate::of(&point.result, Metric::InputTokens).filter(|_| point.is_whole());
        let whole = tokens(other)?.expected;
        let [expected, best, worst] = tokens(self)?.cases().map(|tokens| tokens / whole);
        (whole > 0.0).then_some(Estimate { expected, best, worst })
    }
}

pub trait SweepResultWords30: Sized {
    fn json(&self) -> String;
}

impl SweepResultWords30 for SweepResult {
    fn json(&self) -> String {
        self.to_json(
            self.finding(),
            self.panels().iter().flat_map(curves::Panel::crossings_as_json).collect(),
        )
    }
}
