//! Judges a run against limits and a baseline, and says what caused each difference.
//!
//! Both sides are reduced to a baseline by [`baseline_of`]. [`Comparison::new`] pairs them and checks each
//! limit. Every output is drawn from the comparison.

mod causes;
mod changes;
mod check;
mod comparison;
mod faults;
mod ledger;
mod pairing;
mod renames;
mod significance;
mod summary;
mod tasks;

pub use changes::unrecorded;
pub(crate) use check::Check;
pub use comparison::Comparison;
pub(crate) use comparison::{Changed, Compared, Row};
pub use faults::{describe_stray, describe_withdrawn};
pub(crate) use ledger::Explanation;
pub use significance::FEWEST_SAMPLES;
pub use summary::{baseline_of, read_baseline};
