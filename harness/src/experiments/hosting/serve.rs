//! The mock alone, until it is told to stop.

use std::net::SocketAddr;
use std::sync::Arc;

use toolfare_mock_providers::{ModelRef, Provider};
use toolfare_results::{Assumption, RunKind, RunResult};
use toolfare_wire::Protocol;

use super::ledger::Ledger;
use super::tally::Tally;
use super::{Host, listen, only_variant, real_clock};
use crate::engine::child::Signals;
use crate::failure::Failure;
use crate::output;
use crate::scenario::Scenario;

pub(crate) fn serve(scenario: &Scenario, address: SocketAddr) -> Result<RunResult, Failure> {
    let Host { provider, plans, mut result, variant } = Host::new(scenario, only_variant(scenario)?, true)?;
    let shadows = plans.iter().filter_map(|plan| plan.shadow_warning("serve it alone to measure it"));
    result.warnings.extend(shadows);
    let ledger = Arc::new(Ledger::new(Tally::new(plans, variant), true));
    allow_many_connections();
    load_prices(&provider);
    real_clock(async {
        let (server, mut signals) = (listen(address)?, Signals::catch()?);
        output::print(&format!("{}\n", server.origin()))?;
        if !address.ip().is_loopback() {
            output::warn("anyone who can reach this address can read the traces: the mock checks no key");
        }
        output::note("Serving. Ctrl-C stops and writes the result.");
        tokio::select! {
            never = server.serve(provider.clone(), ledger.clone()) => never,
            () = signals.next() => Ok(()),
        }
    })?;
    let (tally, requests) = ledger.close();
    let mut variant = tally.finish();
    // Some assumptions arise only with traffic, such as that of a full cache.
    for (key, text) in provider.assumptions() {
        if !variant.assumptions.iter().any(|known| known.text == text) {
            variant.assumptions.push(Assumption { key: key.to_owned(), text });
        }
    }
    variant.requests = Some(requests);
    result.variants.push(variant);
    Ok(RunResult { kind: RunKind::Serve, ..result })
}

/// The list is read at its first use, which would hold up the first clients for tens of milliseconds.
fn load_prices(provider: &Provider) {
    let any = &"gpt-4o".into();
    provider.prices().tariff(ModelRef {
        protocol: Protocol::OpenAiChat,
        host: None,
        asked: any,
        answered: any,
    });
}

/// Many systems start a process with 1,024 descriptors, and let it ask for more.
pub(crate) fn allow_many_connections() {
    // SAFETY: both calls only read or write `limit`. If they fail, the limit stays as it was.
    #[cfg(unix)]
    unsafe {
        // macOS refuses more than this, whatever its hard limit says.
        let most = if cfg!(target_vendor = "apple") { 10_240 } else { libc::RLIM_INFINITY };
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(most));
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
