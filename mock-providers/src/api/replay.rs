//! The provider as a wiremock responder, for Rust tests.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use toolfare_fixtures::Trace;
use toolfare_wire::{ApiError, Usage};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use super::{Api, Incoming};
use crate::{Answer, Bill, Call, ConfigError, Observer, Provider, ProviderConfig, Rejection, lock};

/// Traces mounted on a [`MockServer`], and what the code under test has been billed for them.
///
/// Every route of every protocol is served. Replies come at once, streamed ones in one piece.
///
/// ```
/// use toolfare_fixtures::{Workload, read_bytes};
/// use toolfare_mock_providers::Replay;
/// use wiremock::MockServer;
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let file = Workload::named("cold-chain").and_then(|it| it.file("classic.json")).ok_or("no such trace")?;
/// let traces = read_bytes("classic.json", file)?.traces; // or `read_file(path)`
/// # let trace = traces[0].clone();
/// let server = MockServer::start().await;
/// let replay = Replay::mount(&server, traces).await;
///
/// # rustls::crypto::ring::default_provider().install_default().ok();
/// # let run_my_agent = async |base_url: &str| {
/// #     let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
/// #     for (trip, request) in trace.trips.iter().zip(trace.requests()) {
/// #         let (path, body) = trip.prompt.protocol.encode_request(&request);
/// #         client.post(format!("{base_url}{path}")).body(body).send().await?.error_for_status()?;
/// #     }
/// #     Ok::<(), reqwest::Error>(())
/// # };
/// run_my_agent(&server.uri()).await?;
///
/// assert_eq!(replay.refusals(), Vec::<String>::new());
/// assert_eq!(replay.trips(), 3);
/// assert!((31_000..38_000).contains(&replay.usage().input)); // The published run took 34,413.
/// # Ok(())
/// # }
/// ```
pub struct Replay(Arc<Seen>);

#[derive(Default)]
struct Seen {
    bills: Mutex<Vec<Bill>>,
    refusals: Mutex<Vec<String>>,
}

impl Replay {
    /// Mounts `traces`, to be billed as they were recorded.
    pub async fn mount(server: &MockServer, traces: Vec<Trace>) -> Self {
        let mounted = Self::mount_with(server, traces, &ProviderConfig::default()).await;
        mounted.expect("the default configuration is valid")
    }

    /// Mounts `traces` with another model, cache, price list, quota or faults.
    pub async fn mount_with(
        server: &MockServer,
        traces: Vec<Trace>,
        config: &ProviderConfig,
    ) -> Result<Self, ConfigError> {
        let traces = traces.into_iter().map(Arc::new).collect();
        let provider = Provider::new(traces, &config.clone().into(), 0)?.unpaced();
        let seen = Arc::new(Seen::default());
        let api = Api::new(provider.into(), seen.clone());
        let respond = move |Request { url, method, headers, body }: &Request| {
            let url = url.query().map_or(url.path().to_owned(), |query| format!("{}?{query}", url.path()));
            let response =
                api.respond(&Incoming { arrived: Instant::now(), method, url: &url, headers, body });
            ResponseTemplate::new(response.status)
                .append_headers(response.headers)
                .set_body_raw(response.body.into_bytes(), response.content_type)
        };
        // The lowest priority, so that a test's own mocks on the same server come first.
        Mock::given(matchers::any()).respond_with(respond).with_priority(u8::MAX).mount(server).await;
        Ok(Self(seen))
    }

    /// How many requests have been answered.
    pub fn trips(&self) -> usize {
        lock(&self.0.bills).len()
    }

    /// The tokens of all those trips.
    pub fn usage(&self) -> Usage {
        lock(&self.0.bills).iter().map(|bill| bill.usage).sum()
    }

    /// Their cost; `None` if a model has no known price.
    pub fn cost_usd(&self) -> Option<f64> {
        lock(&self.0.bills).iter().map(|bill| bill.cost_usd).sum()
    }

    /// The message of each request that was turned away, such as one that fits no trace.
    pub fn refusals(&self) -> Vec<String> {
        lock(&self.0.refusals).clone()
    }
}

impl Observer for Seen {
    fn served(&self, _: Instant, _: Call<'_>, outcome: &Result<Answer, Rejection>) {
        match outcome {
            Ok(answer) => lock(&self.bills).push(answer.bill.clone()),
            Err(rejection) => self.refused(&rejection.error),
        }
    }

    fn refused(&self, error: &ApiError) {
        lock(&self.refusals).push(error.message.to_string());
    }
}
