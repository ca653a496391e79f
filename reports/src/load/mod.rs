pub(crate) mod plots;
pub(crate) mod summary;
use crate::words::*;
pub(crate) use plots::blocks;
pub(crate) use summary::{finding, text};
use toolfare_results::load::*;
