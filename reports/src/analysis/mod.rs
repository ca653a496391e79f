//! What a result shows: findings, crossings, causes and verdicts, as values.

mod binomial;
pub mod budget;
pub mod gate;
mod shards;

pub use shards::{MergeError, merge_shards};
