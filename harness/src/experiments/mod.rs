//! The questions that commands ask. Each gives a result, and prints none of it.

pub(crate) mod advice;
pub(crate) mod calibrate;
mod host;
pub(crate) mod import;
pub(crate) mod init;
pub(crate) mod inspect;
pub(crate) mod load;
pub(crate) mod own_agent;
pub(crate) mod plan;
pub(crate) mod record;
pub(crate) mod relay;
pub(crate) mod run;
pub(crate) mod serve;
pub(crate) mod sweep;
pub(crate) mod trial;
#[cfg(test)]
mod what_if_tests;
