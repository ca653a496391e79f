//! Tests that run the real binary.

mod agent;
mod budget;
mod count;
mod docs;
mod import;
mod inspect;
mod run;
mod scenario;
mod support;
mod traces;
mod workloads;
