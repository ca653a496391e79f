//! One run of a benchmark on a server: what was sent, and what was measured.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Its file, and its place there.
    pub source: String,
    pub load: Load,
    pub measured: Figures,
}

/// It starts on an empty server. A request's time counts from when it is sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    /// Requests a second. With none, each of `concurrency` clients sends when its last request ends.
    pub rate: Option<f64>,
    /// Requests come evenly, and not at random.
    pub is_even: bool,
    /// Under a rate, requests are held back while so many are under way.
    pub concurrency: Option<u32>,
    pub requests: Option<u64>,
    /// Only what ends within it is counted.
    pub duration_s: Option<f64>,
    /// Means.
    pub input_tokens: f64,
    pub output_tokens: f64,
    /// Of the input, those that the server's cache held.
    pub shared_prefix_tokens: f64,
    #[serde(skip)]
    pub lengths: Lengths,
    pub replicas: Option<u32>,
    pub max_running: Option<u32>,
}

/// How lengths vary around their means.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Lengths {
    #[default]
    Fixed,
    /// Evenly within these shares of the mean input and output.
    Uniform([f64; 2]),
    /// As these pairs of input and output do.
    Listed(Arc<[[f64; 2]]>),
}

/// In milliseconds: to the first token, for each later one, and to the last.
pub type Times = [Option<f64>; 3];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub mean: Times,
    pub median: Times,
    pub p95: Times,
    pub throughput_rps: Option<f64>,
}

impl Load {
    pub fn replicas(&self) -> u32 {
        self.replicas.unwrap_or(1)
    }

    /// Whether their mean lengths are within a quarter of each other.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        let is_near = |a: f64, b: f64| a.max(b) <= 1.25 * a.min(b);
        is_near(self.input_tokens, other.input_tokens) && is_near(self.output_tokens, other.output_tokens)
    }
}

impl Figures {
    pub const LABELS: [&str; 4] = ["first token", "per output token", "end to end", "throughput"];

    pub fn needs_medians(&self) -> bool {
        self.mean.iter().zip(self.median).any(|(mean, median)| mean.is_none() && median.is_some())
    }
}

impl Run {
    /// What was measured beside `other`, in the order of [`Figures::LABELS`]: means, or else medians.
    pub fn beside(&self, other: &Figures) -> [Option<(f64, f64)>; 4] {
        let (ours, gaps) = (&self.measured, self.load.output_tokens - 1.0);
        let [first, each, whole] =
            [0, 1, 2].map(|at| ours.mean[at].zip(other.mean[at]).or(ours.median[at].zip(other.median[at])));
        let summed = first.zip(each).map(|(first, each)| (first.0 + gaps * each.0, first.1 + gaps * each.1));
        [first, each, whole.or(summed), ours.throughput_rps.zip(other.throughput_rps)]
    }

    /// Means, or else medians. One that is missing follows from the other two.
    pub fn times(&self) -> Times {
        let [first, each, whole] = [0, 1, 2].map(|at| self.measured.mean[at].or(self.measured.median[at]));
        let gaps = (self.load.output_tokens - 1.0).max(1.0);
        [
            first.or_else(|| Some(whole? - each? * gaps)),
            each.or_else(|| Some((whole? - first?) / gaps)),
            whole.or_else(|| Some(first? + each? * gaps)),
        ]
        .map(|time| time.filter(|ms| *ms > 0.0))
    }

    /// The mean number of requests under way on a replica, by Little's law.
    pub fn under_way(&self) -> f64 {
        let Load { rate, concurrency, .. } = self.load;
        let sent = rate.map(|rate| self.measured.throughput_rps.unwrap_or(rate));
        let open = sent.map_or(f64::INFINITY, |rate| rate * self.times()[2].unwrap_or(0.0) / 1e3);
        open.min(concurrency.map_or(f64::INFINITY, f64::from)) / f64::from(self.load.replicas())
    }

    /// The mean tokens in a request's context while it writes.
    pub fn context_tokens(&self) -> f64 {
        self.load.input_tokens + self.load.output_tokens / 2.0
    }
}
