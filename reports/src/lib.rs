//! The toolfare result format, its statistics and its renderings.

mod record;

pub use record::*;
