//! Tests that run the real binary.

mod agent;
mod budget;
mod count;
mod import;
mod inspect;
mod run;
mod scenario;
mod support;
mod traces;
mod workloads;
