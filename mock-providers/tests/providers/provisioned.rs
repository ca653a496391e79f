//! Bought and capped capacity, against the sellers' rules worked out on paper.

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use toolfare_fixtures::Trace;
use toolfare_mock_providers::{Cause, Claim, Offer, Provider, ProviderSettings, Provisioned};
use toolfare_wire::Usage;

use crate::client::serve_provider;
use crate::support::*;

const TYPICAL: Usage = Usage {
    input: 10_000,
    cache_read: 8_000,
    cache_write: 0,
    cache_write_long: 0,
    output: 300,
    reasoning: 0,
};

fn table(keys: &str) -> Provisioned {
    toml::from_str(&keys.replace(", ", "\n")).unwrap()
}

fn offer(kind: &str, model: &str) -> Offer {
    Offer::new(&table(&format!("kind = '{kind}'")), model).unwrap()
}

fn with_units(traces: &[&Trace], keys: &str, others: &str) -> Provider {
    let mut settings = ProviderSettings::from(config(others));
    settings.provisioned = Some(table(keys));
    Provider::new(traces.iter().map(|&trace| Arc::new(trace.clone())).collect(), &settings, 7).unwrap()
}

/// The share that the units serve of a trace's first trip, sent at each of these milliseconds.
fn shares(trace: &Trace, keys: &str, times: impl IntoIterator<Item = u64>) -> Vec<Result<f64, Cause>> {
    let provider =
        with_units(&[trace], keys, "latency = { first_token = '2500ms', per_output_token = '0ms' }");
    let send = |at| send_at(&provider, at, &request(trace, 0), 0);
    times.into_iter().map(|at| send(at).map(|it| it.cover.unwrap().share).map_err(|it| it.cause)).collect()
}

#[test]
fn each_seller_weighs_tokens_in_its_own_way() {
    let written = Usage { input: 1_000, cache_write: 1_000, cache_write_long: 400, ..Usage::default() };
    for (kind, model, usage, takes) in [
        ("azure-ptu", "gpt-5.4-2026-03-05", TYPICAL, [3_800.0, 0.0]),
        ("azure-ptu", "gpt-6-sol", TYPICAL, [4_300.0, 0.0]),
        ("azure-ptu", "gpt-6-sol", written, [1_250.0, 0.0]),
        ("azure-ptu", "gpt-6-sol", tokens(300_000, 100), [600_750.0, 0.0]),
        ("vertex-gsu", "gemini-3.5-flash", TYPICAL, [4_600.0, 0.0]),
        ("vertex-gsu", "gemini-3.1-pro-preview", tokens(200_001, 100), [400_902.0, 0.0]),
        ("vertex-gsu", "claude-haiku-4-5@20251001", written, [1_550.0, 0.0]),
        ("bedrock-quota", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", TYPICAL, [3_500.0, 0.0]),
        ("bedrock-quota", "claude-opus-4-8", TYPICAL, [6_500.0, 0.0]),
        ("bedrock-quota", "claude-sonnet-5", TYPICAL, [5_000.0, 0.0]),
        ("bedrock-quota", "amazon.nova-pro-v1:0", TYPICAL, [2_300.0, 0.0]),
        ("bedrock-reserved", CLAUDE, written, [1_000.0, 0.0]),
        ("anthropic-priority", CLAUDE, TYPICAL, [2_800.0, 300.0]),
    ] {
        assert_eq!(offer(kind, model).claim(&usage, None, None).takes, takes, "{kind} {model}");
    }
}

#[test]
fn sizes_are_rounded_up_to_those_on_sale() {
    let sold = |keys, model, units| Offer::new(&table(keys), model).unwrap().on_sale([units, 0.0])[0];
    assert_eq!([1.0, 15.1, 95.0].map(|units| sold("kind = 'azure-ptu'", "gpt-5", units)), [15.0, 20.0, 95.0]);
    let regional = "kind = 'azure-ptu', regional = true";
    assert_eq!(["gpt-5", "gpt-5-mini"].map(|model| sold(regional, model, 51.0)), [100.0, 75.0]);
    let claudes = [CLAUDE, "claude-opus-4-6", "claude-haiku-4-5"];
    assert_eq!(claudes.map(|model| sold("kind = 'vertex-gsu'", model, 1.0)), [25.0, 35.0, 8.0]);
}

#[test]
fn azure_admits_until_it_is_full_and_says_how_long_it_takes_to_drain() {
    // Two of these are 7,600 over the 228,000 a minute of 95 PTUs.
    let trace = usage_only("gpt-5.4", &[tokens(117_800, 0)]);
    let provider = with_units(&[&trace], "kind = 'azure-ptu', units = 95", "");
    let send = |at| send_at(&provider, at, &request(&trace, 0), 0);
    assert!(send(0).is_ok() && send(0).is_ok());
    let refused = send(0).unwrap_err();
    assert_eq!((refused.cause, refused.error.status), (Cause::Provisioned, 429));
    let headers = protocol(GPT).retry_headers(refused.retry_after.unwrap());
    assert!(headers.contains(&("retry-after-ms", "2000".into())), "{headers:?}");
    assert!(send(1999).is_err() && send(2000).is_ok());
}

#[test]
fn azure_holds_max_tokens_until_the_reply_ends() {
    // 2,000 + 6 × 8,000 is held of 36,000, and 3,800 is kept.
    let trace = usage_only("gpt-5.4", &[TYPICAL]);
    let served = shares(&trace, "kind = 'azure-ptu', units = 15, max_tokens = 8000", [0, 2499, 2500]);
    assert_eq!(served, [Ok(1.0), Err(Cause::Provisioned), Ok(1.0)]);
}

#[test]
fn a_prompt_that_no_ptu_serves_is_refused_or_spills() {
    let (trace, keys) = (usage_only("gpt-5.4", &[tokens(128_001, 1)]), "kind = 'azure-ptu', units = 1000");
    assert_eq!(shares(&trace, keys, [0]), [Err(Cause::ContextWindow)]);
    assert_eq!(shares(&trace, &format!("{keys}, spillover = true"), [0]), [Ok(0.0)]);
}

#[test]
fn bedrock_needs_what_settles_in_a_minute_and_what_requests_in_flight_hold() {
    let claim = offer("bedrock-quota", CLAUDE).claim(&TYPICAL, Some(4_096), None);
    assert_eq!(claim, Claim { holds: 14_096.0, takes: [3_500.0, 0.0], is_too_long: false });
    // At one a second, each lasting 2.5 s, three are in flight.
    let refused = |quota: u64| {
        let keys = format!("kind = 'bedrock-quota', units = {quota}, max_tokens = 4096");
        let sent = shares(&usage_only(CLAUDE, &[TYPICAL]), &keys, (0..200).map(|second| 1000 * second));
        sent.iter().any(Result::is_err)
    };
    assert_eq!([210_000 + 3 * 10_596, 210_000 + 3 * 10_596 - 1].map(refused), [false, true]);
}

#[test]
fn bedrock_has_a_daily_cap() {
    let keys = "kind = 'bedrock-quota', units = 1000000, daily_tokens = 7000";
    let served = shares(&usage_only(CLAUDE, &[TYPICAL]), keys, [0, 1, 2, 24].map(|hour| hour * 3_600_000));
    assert_eq!(served, [Ok(1.0), Ok(1.0), Err(Cause::Provisioned), Ok(1.0)]);
}

#[test]
fn seven_gsus_serve_141_750_tokens_in_each_half_minute() {
    let served = |input| {
        let trace = usage_only("gemini-3.5-flash", &[tokens(input, 0)]);
        shares(&trace, "kind = 'vertex-gsu', units = 7", [0, 29_999, 29_999, 30_000])
    };
    assert_eq!(served(141_750 / 2), [Ok(1.0), Ok(1.0), Ok(0.0), Ok(1.0)]);
    assert_eq!(served(141_750 / 2 + 1), [Ok(1.0), Ok(0.0), Ok(0.0), Ok(1.0)]);
}

#[test]
fn a_minute_of_2_75_dollars_on_a_reserve_of_2_bills_0_75_more() {
    // Each costs $0.55 at $2.50 a million.
    let served =
        shares(&usage_only("gpt-5.4", &[tokens(220_000, 0)]), "kind = 'openai-reserved', units = 2", 0..5);
    assert_near(served.iter().map(|share| 0.55 * (1.0 - share.unwrap())).sum(), 0.75, 1e-9);
}

#[test]
fn only_what_spills_takes_from_the_ordinary_quota_except_in_the_priority_tier() {
    let passed = |model, keys| {
        let trace = usage_only(model, &[TYPICAL]);
        let provider = with_units(&[&trace], keys, "quota.rpm = 1");
        (0..20).filter(|_| send_at(&provider, 0, &request(&trace, 0), 0).is_ok()).count()
    };
    // The tenth takes 15 PTUs past their 36,000.
    assert_eq!(passed("gpt-5.4", "kind = 'azure-ptu', units = 15, spillover = true"), 10 + 1);
    assert_eq!(passed(CLAUDE, "kind = 'anthropic-priority', units = 1e6, output_units = 1e6"), 1);
}

#[test]
fn the_units_are_for_the_model_that_is_sent_most() {
    let (small, large) = (usage_only(GPT, &[tokens(10, 1)]), usage_only("gpt-5.4", &[TYPICAL]));
    let provider = with_units(&[&small, &large], "kind = 'azure-ptu', units = 15", "");
    assert_eq!(provider.offer().unwrap().model_name, "gpt-5.4");
    assert_eq!(send(&provider, &request(&small, 0), 0).cover, None);
}

#[tokio::test]
async fn a_requests_headers_choose_whether_it_spills() {
    let ask = async |keys, model: &str, tries: &[(&str, &str)], shown| {
        let (client, _) = serve_provider(with_units(&[], keys, "").unpaced());
        let body = format!(r#"{{"model": "{model}", "messages": [{{"role": "user", "content": "Hello"}}]}}"#);
        let mut seen = Vec::new();
        for &(name, value) in tries {
            let response =
                client.post("/v1/chat/completions", body.clone()).header(name, value).send().await.unwrap();
            let has = |name: &str| response.headers().contains_key(name);
            seen.push((response.status().as_u16(), has("retry-after-ms"), has(shown)));
        }
        seen
    };
    let (plain, vertex) = (("accept", "*/*"), "x-vertex-ai-llm-request-type");
    let tries = [plain, plain, ("x-ms-spillover-deployment", "standard")];
    let seen = ask("kind = 'azure-ptu', units = 0.001", GPT, &tries, "x-ms-spillover-from-deployment").await;
    assert_eq!(seen, [(200, false, false), (429, true, false), (200, false, true)]);
    // The window has room for one reply of 100 tokens.
    let tries = [(vertex, "shared"), plain, plain, (vertex, "dedicated")];
    let seen = ask("kind = 'vertex-gsu', units = 0.01", "gemini-3.5-flash", &tries, vertex).await;
    assert_eq!(seen, [(200, false, false), (200, false, true), (200, false, false), (429, false, false)]);
}

#[test]
fn a_wrong_key_or_a_missing_figure_is_named() {
    for (keys, model, words) in [
        ("units = 5", GPT, "kind is missing"),
        ("kind = 'azure-ptu', units = 0", GPT, "units must be a number above 0"),
        ("kind = 'azure-ptu', output_units = 5", GPT, "does not apply to azure-ptu"),
        ("kind = 'azure-ptu'", CLAUDE, "unit_tpm and provider.provisioned.output_weight"),
        ("kind = 'bedrock-quota'", "claude-opus-5-5", "set provider.provisioned.output_weight"),
        ("kind = 'bedrock-quota', spillover = true", CLAUDE, "spillover cannot be chosen"),
        ("kind = 'openai-scale', units = 5", "gpt-5", "go together"),
        ("kind = 'anthropic-priority'", "claude-sonnet-5", "does not cover"),
    ] {
        let error = Offer::new(&table(keys), model).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(64) })]

    #[test]
    fn no_minute_settles_to_more_than_bedrocks_quota(
        requests in prop::collection::vec((0..3_000u64, 1..20_000u64, 0..800u64, 0..90u64), 1..200),
    ) {
        let offer = offer("bedrock-quota", CLAUDE);
        let (mut meter, mut now, mut taken) = (offer.meter([100_000.0, 0.0]), Duration::ZERO, Vec::new());
        for (gap, input, output, lasts) in requests {
            now += Duration::from_millis(gap);
            let claim = offer.claim(&tokens(input, output), Some(4_096), None);
            if meter.room(now.as_secs_f64(), &claim).is_ok() {
                meter.take(&claim, lasts as f64);
                taken.push((now, input + 5 * output));
            }
            let recent = taken.iter().filter(|(at, _)| (now - *at).as_secs() < 60);
            prop_assert!(recent.map(|(_, tokens)| tokens).sum::<u64>() <= 100_000);
        }
        prop_assert!(!taken.is_empty());
    }
}
