//! What `calibrate` gives.

use serde::Serialize;

use crate::benchmark::{Figures, Load, Run};
use crate::server::ServerModel;

#[derive(Clone, Debug, Serialize)]
pub struct Calibration {
    pub server: ServerModel,
    /// Empty for a server that was fitted before.
    pub runs: Vec<Fitted>,
    /// One for each load that was asked about, in order.
    pub rows: Vec<Prediction>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Fitted {
    #[serde(flatten)]
    pub run: Run,
    pub fitted: Figures,
}

/// Times are means, unless they name a percentile.
#[derive(Clone, Debug, Serialize)]
pub struct Prediction {
    pub ttft_ms: Option<f64>,
    pub tpot_ms: Option<f64>,
    pub e2e_ms: Option<f64>,
    pub throughput_rps: Option<f64>,
    pub ttft_p95_ms: Option<f64>,
    pub e2e_p50_ms: Option<f64>,
    pub e2e_p95_ms: Option<f64>,
    /// Its load is heavier, or its prompts are longer, than in any run that was measured.
    pub beyond_measured: bool,
    pub load: Load,
}

impl Calibration {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a calibration has no maps") + "\n"
    }

    /// The median and the largest of the errors in one of [`Figures::LABELS`], as shares.
    pub fn error(&self, figure: usize) -> Option<(f64, f64)> {
        let pairs = self.runs.iter().filter_map(|it| it.run.beside(&it.fitted)[figure]);
        let mut errors = Vec::from_iter(pairs.map(|(measured, fitted)| (fitted / measured - 1.0).abs()));
        errors.sort_by(f64::total_cmp);
        Some((*errors.get(errors.len() / 2)?, *errors.last()?))
    }
}
