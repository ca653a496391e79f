//! Judges a run against limits and a baseline, and says what caused each difference.
//!
//! A [`Baseline`] is the part of a result that a comparison needs, and both sides are reduced to one.
//! [`Comparison::new`] pairs them and checks each [`Limit`]. Every output is drawn from the comparison.

mod baseline;
mod causes;
mod check;
mod comparison;
mod faults;
mod figure;
mod history;
mod ledger;
mod limit;
mod pairing;
mod render;
mod significance;
mod summary;

pub use baseline::{Baseline, BaselineError};
pub use comparison::Comparison;
pub use figure::{Figure, Measure, Statistic};
pub use history::History;
pub use limit::{Limit, Limits};
pub use significance::FEWEST_SAMPLES;
