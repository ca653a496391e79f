//! The result of a sweep: every variant at each value of one or two keys.
//!
//! The file holds only [`Point`]s and budget curves. Curves, crossings and words are read from them.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::Error;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use crate::{Assumption, BudgetCurve, Metric, ReadError, RunResult, VariantResult};

pub const CODE_MODE_KEY: &str = "agent.code_mode";
pub const BUDGET_KEY: &str = "agent.max_tool_calls";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SweepResult {
    /// Its kind is `sweep`, and it has no variants of its own.
    #[serde(flatten)]
    pub run: RunResult,
    pub keys: Vec<SweptKey>,
    pub assumptions: Vec<Assumption>,
    pub budget_curves: Vec<BudgetCurve>,
    /// Each combination of values. The last key changes fastest.
    #[serde(skip_serializing)]
    pub points: Vec<Point>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SweptKey {
    pub key: String,
    pub values: Vec<Value>,
    /// Each value's place on an axis, if all are numbers or durations (in seconds).
    pub positions: Option<Vec<f64>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub set: Map<String, Value>,
    pub variants: Vec<Measured>,
}

/// One variant at one point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    /// Without its records and assumptions.
    #[serde(flatten)]
    pub result: VariantResult,
    /// A digest of what the users asked. Variants are compared only if they were asked the same.
    pub task: String,
    pub stops: BTreeSet<Stop>,
    /// Cost and seconds with the prompt cache on and off, where code mode is swept.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cache: BTreeMap<Cache, BTreeMap<Metric, Estimate>>,
}

/// What some conversation ran into that its recording did not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Budget,
    ContextWindow,
    Failure,
    /// Only the worst case of its programs stops early.
    WorstCase,
    /// The work takes more calls than one program may make. Split among several, it is still all done.
    CallCap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cache {
    On,
    Off,
}

/// A mean for a conversation. The three are equal where nothing rests on chance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub expected: f64,
    pub best: f64,
    pub worst: f64,
}

impl Estimate {
    /// `None` where the cost is unknown.
    pub fn of(result: &VariantResult, metric: Metric) -> Option<Self> {
        let expected = result.mean(metric)?;
        Some(match &result.range {
            Some(range) => {
                Self { expected, best: range.best.mean(metric)?, worst: range.worst.mean(metric)? }
            }
            None => Self { expected, best: expected, worst: expected },
        })
    }

    pub fn cases(self) -> [f64; 3] {
        [self.expected, self.best, self.worst]
    }
}

impl Measured {
    /// Whether its figures cover all the work. Those of a conversation that stops early are too low.
    pub fn is_whole(&self) -> bool {
        self.stops.iter().all(|&stop| stop == Stop::CallCap)
    }
}

impl SweepResult {
    /// The file's content, with one point a line, and with the finding and crossings for scripts.
    pub fn to_json(&self, finding: String, crossings: Vec<Value>) -> String {
        #[derive(Serialize)]
        struct File<'a> {
            #[serde(flatten)]
            result: &'a SweepResult,
            finding: String,
            crossings: Vec<Value>,
            points: Vec<Box<RawValue>>,
        }
        let points = self.points.iter().map(to_raw_value).collect::<Result<_, _>>();
        let text = points.and_then(|points| {
            serde_json::to_string_pretty(&File { result: self, finding, crossings, points })
        });
        text.expect("every map in a result has string keys") + "\n"
    }

    /// Call [`RunResult::from_json`] first, which checks the version and tells the kind.
    pub fn from_json(text: &str) -> Result<Self, ReadError> {
        let result: Self = serde_json::from_str(text).map_err(ReadError::Malformed)?;
        if result.is_full_grid() {
            return Ok(result);
        }
        Err(ReadError::Malformed(Error::custom("its points do not match the values of its keys")))
    }

    fn is_full_grid(&self) -> bool {
        let variants = self.points.first().map_or(0, |point| point.variants.len());
        let is_placed =
            |key: &SweptKey| key.positions.as_ref().is_none_or(|all| all.len() == key.values.len());
        (1..=2).contains(&self.keys.len())
            && variants > 0
            && self.keys.iter().all(is_placed)
            && self.keys.iter().map(|key| key.values.len()).product::<usize>() == self.points.len()
            && self.points.iter().all(|point| point.variants.len() == variants)
    }

    pub fn measured(&self) -> impl Iterator<Item = &Measured> + Clone {
        self.points.iter().flat_map(|point| &point.variants)
    }
}
