//! Limits, the figures that they name, and the baseline that a run is compared with.

mod baseline;
mod figure;
mod limit;
mod summary;

pub use baseline::{Baseline, BaselineError};
pub use figure::{Figure, Measure, Statistic};
pub use limit::{Limit, Limits};
pub use summary::{Behaviour, Budget, Conversation, Figures, Losses, Sample, Summary, distribution};
