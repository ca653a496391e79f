//! Tests that run the real binary.

mod agent;
mod budget;
mod count;
mod docs;
mod import;
mod inspect;
mod own_agent;
mod record;
mod run;
mod scenario;
#[cfg(unix)]
mod serve;
mod shop_agent;
mod live;
mod load;
mod shards;
mod stub;
mod support;
mod traces;
mod what_if;
mod workloads;
