//! Small parts that every other folder may use.

pub(crate) mod digest;
pub(crate) mod draws;
pub(crate) mod least_squares;
pub(crate) mod plain_name;
pub(crate) mod recent;
#[cfg(test)]
pub(crate) mod samples;
