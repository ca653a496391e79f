//! The mock alone, until it is told to stop.

mod figures;
mod tally;

use std::net::SocketAddr;
use std::sync::Arc;

use toolfare_mock_providers::ModelRef;
use toolfare_results::{Keep, Requests, RunResult};
use toolfare_wire::Protocol;

use self::figures::{Figures, ToJson};
use self::tally::Tally;
use super::host::{Host, only_variant};
use crate::engine::child::Signals;
use crate::engine::hosted::{Ledger, allow_many_connections, listen, real_clock};
use crate::failure::Failure;
use crate::output;
use crate::scenario::Scenario;

pub(crate) fn serve(
    scenario: &Scenario,
    address: SocketAddr,
    keep: Keep,
    to_json: ToJson,
) -> Result<RunResult, Failure> {
    let Host { provider, all_expected, mut result, variant } =
        Host::new(scenario, only_variant(scenario)?, true)?;
    let shadows =
        all_expected.iter().filter_map(|expected| expected.shadow_warning("serve it alone to measure it"));
    result.warnings.extend(shadows);
    let empty = Tally::new(all_expected, variant);
    let ledger = Ledger::new(empty.clone(), Requests::default(), true);
    let figures =
        Arc::new(Figures { ledger, empty, heading: result, provider: provider.clone(), keep, to_json });
    allow_many_connections();
    // Prices are read at their first use, which would hold up the first clients for tens of milliseconds.
    let any = &"gpt-4o".into();
    let model = ModelRef { protocol: Protocol::OpenAiChat, host: None, asked: any, answered: any };
    provider.prices().tariff(model);
    real_clock(async {
        let (server, mut signals) = (listen(address)?, Signals::catch()?);
        output::print(&format!("{}\n", server.origin()))?;
        if !address.ip().is_loopback() {
            output::warn("anyone who can reach this address can read the traces: the mock checks no key");
        }
        output::note("Serving. Ctrl-C stops and writes the result.");
        tokio::select! {
            never = server.serve(provider.clone(), figures.clone()) => never,
            () = signals.next() => Ok(()),
        }
    })?;
    Ok(figures.result(figures.ledger.close()))
}
