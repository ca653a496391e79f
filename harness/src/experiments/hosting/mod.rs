//! The mock as a server for clients that toolfare does not drive, and the result of what they send.
//!
//! A `Host` holds one variant's provider and a `Plan` for each trace. The server reports to a
//! `Ledger`, which sorts the `Observed` trips into copies of the traces; a plan makes each copy's record.

mod copies;
mod ledger;
mod observed;
mod own_agent;
mod plan;
mod serve;
mod tally;

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::runtime::Builder;
use toolfare_mock_providers::{Provider, Server};
use toolfare_reports::format;
use toolfare_results::{Assumption, RunResult, VariantResult};

pub(crate) use self::observed::Observed;
pub(crate) use self::own_agent::OwnAgent;
use self::plan::Plan;
pub(crate) use self::serve::{allow_many_connections, serve};
use crate::experiments::measure::{self, Prepared};
use crate::failure::Failure;
use crate::scenario::{CallLimit, Scenario, Variant};

struct Host {
    provider: Arc<Provider>,
    plans: Vec<Arc<Plan>>,
    /// The result and its variant, before any conversation is counted.
    result: RunResult,
    variant: VariantResult,
}

impl Host {
    fn new(scenario: &Scenario, variant: &Variant, paced: bool) -> Result<Self, Failure> {
        // The client keeps its own budget, so every trip is on offer whatever the scenario declares.
        let mut unlimited = variant.clone();
        unlimited.config.agent.budget.max_tool_calls = Some(CallLimit(None));
        let (declared, whole) =
            (Prepared::new(variant, scenario.seed)?, Prepared::new(&unlimited, scenario.seed)?);
        let provider = whole.provider(scenario.seed)?;
        let provider = Arc::new(if paced { provider } else { provider.unpaced() });
        let mut result = measure::empty_result(scenario)?;
        let mut variant = VariantResult { published: Vec::new(), ..whole.empty_result(&provider) };
        variant.assumptions.retain(|assumption| assumption.key != "agent.tool_latency");
        let text = "Seconds are the provider's alone, without the client's time between trips.".into();
        variant.assumptions.push(Assumption { key: String::new(), text });
        result.warnings.extend(whole.warnings);
        let traces: Vec<_> = whole.scripts.iter().map(|script| script.trace.clone()).collect();
        let scripts = whole.scripts.into_iter().zip(declared.scripts).enumerate();
        let plan = |(trace, (whole, declared))| {
            Arc::new(Plan::new(whole, &declared).for_provider(&provider, &traces, trace))
        };
        Ok(Self { plans: scripts.map(plan).collect(), provider, result, variant })
    }
}

fn only_variant(scenario: &Scenario) -> Result<&Variant, Failure> {
    let [variant] = &scenario.variants[..] else {
        let names = format::list(scenario.variants.iter().map(|variant| &variant.name), usize::MAX);
        return Err(Failure::Input(format!(
            "the mock serves one variant; choose among {names} with --variant"
        )));
    };
    Ok(variant)
}

fn listen(address: SocketAddr) -> Result<Server, Failure> {
    Server::bind(address).map_err(|error| {
        Failure::Input(format!("cannot listen on {address}: {error}; port 0 takes any free port"))
    })
}

/// Runs `future` on the real clock, with a thread for each core.
pub(crate) fn real_clock<T>(future: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    // On one core, a worker would only take turns with the thread that accepts connections.
    let is_alone = std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1);
    let mut builder = if is_alone { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = builder.enable_all().build();
    runtime.map_err(|error| Failure::Run(format!("cannot start threads: {error}")))?.block_on(future)
}
