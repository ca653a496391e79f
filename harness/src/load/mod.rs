//! Many conversations at once.
//!
//! [`Traffic`] says which conversations start and when. The engine starts them, sends each through the
//! one agent loop to an endpoint, and tallies what comes back.

mod config;
mod engine;
mod schedule;
mod tally;
mod traffic;

use toolfare_mock_providers::Provider;
use toolfare_reports::VariantResult;

pub(crate) use config::{Arrivals, LoadConfig, Rate, Stage};
use engine::Engine;
pub(crate) use traffic::{Shard, Traffic};

use crate::measure::Prepared;
use crate::simulated::{NEVER, Simulated, virtual_clock};

/// Without `load.workers`, later conversations wait their turn, so that overload takes bounded memory.
const MOST_SIMULATED_AT_ONCE: usize = 100_000;

/// Runs `traffic` on a virtual clock of this thread's own. `provider` must be new, and replay
/// `prepared`'s scripts. The result has its `load` set, and no records.
pub(crate) fn simulate(prepared: &Prepared<'_>, provider: &Provider, traffic: &Traffic) -> VariantResult {
    let engine = Engine::new(prepared, provider, traffic, MOST_SIMULATED_AT_ONCE);
    let run = virtual_clock(async { engine.run(&Simulated::new(provider, &NEVER), || true).await });
    engine.finish(&run)
}
