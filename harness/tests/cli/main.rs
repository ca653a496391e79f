//! Tests that run the real binary.

mod run;
mod support;
