use std::time::Duration;

use toolfare_fixtures::{Timing, Trace};
use toolfare_mock_providers::{Basis, Cause, Pace};
use toolfare_wire::Usage;

use crate::support::*;

fn millis(pace: Pace) -> (u128, u128, Basis) {
    (pace.first_token.as_millis(), pace.done.as_millis(), pace.basis)
}

fn timed_refund() -> Trace {
    let mut trace = refund(CLAUDE);
    trace.trips[2].timing = Timing { first_token_ms: Some(300.0), total_ms: Some(900.0), gap_ms: None };
    trace
}

#[test]
fn the_default_is_the_recorded_time_then_the_preset_then_a_stated_guess() {
    let answers = play(&timed_refund(), "");
    assert_eq!(millis(answers[2].pace), (300, 900, Basis::Recorded));
    assert_eq!(millis(answers[0].pace), (2500, 2500 + 420, Basis::Modelled));
    assert!(assumption(&provider(&[&timed_refund()], ""), "provider.latency").contains("UC AI published"));
    let said = |model| assumption(&provider(&[&refund(model)], ""), "provider.latency");
    assert!(said(GPT).contains("463 short calls") && said(GPT).contains("0.6 to 2.2 times"));
    assert!(said("claude-opus-4-6").contains("not measured on this model, so the preset of claude-opus-5"));
    assert!(said("my-own-model").contains("a guess"));
}

#[test]
fn a_presets_first_token_grows_with_the_uncached_prompt() {
    let first =
        |model, usage, toml| play(&usage_only(model, &[usage]), toml)[0].pace.first_token.as_secs_f64();
    assert_near(first("gpt-5.6-terra", tokens(500_000, 1), ""), 0.65 + 5.5 * 0.5 + 8.0 * 0.25, 1e-6);
    let mostly_cached = Usage { cache_read: 400_000, ..tokens(500_000, 1) };
    assert_near(first("us.anthropic.claude-sonnet-5-v1:0", mostly_cached, ""), 0.49 + 1.29, 1e-6);
    let whole = "latency = { first_token = '1s', per_output_token = '1ms' }";
    assert_near(first("gpt-5.6-terra", tokens(500_000, 1), whole), 1.0, 1e-9);
}

#[test]
fn a_changed_trip_is_timed_by_a_fit_to_the_recording() {
    let usages = (1..=12).map(|n| Usage { cache_read: 2000, ..tokens(2000 + 500 * n, 7 * n * n % 90) });
    let mut trace =
        timed(usages.map(|it| (it, 400.0 + 0.5 * it.plain_input() as f64 + 20.0 * it.output as f64)));
    trace.trips[1].timing = Timing::default();
    assert_near(play(&trace, "")[1].pace.done.as_secs_f64(), 0.4 + 0.5 + 0.02 * 28.0, 1e-6);
    assert_eq!(millis(play(&trace, "")[0].pace), (790, 790, Basis::Recorded));
    // 2,000 more tokens are read.
    let uncached = play(&trace, "cache = 'off'")[0].pace;
    assert_near(uncached.done.as_secs_f64(), 0.79 + 1.0, 1e-6);
    assert_eq!(uncached.basis, Basis::Modelled);
    assert!(assumption(&provider(&[&trace], ""), "provider.latency").contains("fitted to 11 recorded trips"));
}

#[test]
fn times_that_are_only_noise_leave_the_preset_in_place() {
    let mut trace =
        timed((0..20).map(|n| (tokens(500 + n, 40 + n), if n % 2 == 0 { 900.0 } else { 3000.0 })));
    trace.trips[0].timing = Timing::default();
    assert_near(play(&trace, "")[0].pace.done.as_secs_f64(), 0.43 + 0.0125 * 40.0, 1e-6);
}

#[test]
fn a_setting_replaces_the_recorded_time() {
    let pace = |toml| millis(play(&timed_refund(), toml)[2].pace);
    assert_eq!(pace("latency = 'none'"), (0, 0, Basis::Modelled));
    assert_eq!(pace("latency = 'claude-sonnet-4-6'"), (2500, 2920, Basis::Modelled));
    assert_eq!(pace("latency.first_token = '1s'"), (1000, 1420, Basis::Modelled));
    let table = "latency = { first_token = '200ms', per_output_token = '20ms', per_input_token = '1ms' }";
    assert_eq!(pace(table), (200 + 1200, 200 + 1200 + 800, Basis::Modelled));
    assert_eq!(pace("model = 'gpt-4o'\nlatency = 'recorded'").2, Basis::Modelled);
}

#[test]
fn a_longer_reply_takes_longer_than_recorded() {
    let mut trace = timed_refund();
    trace.pin_bills();
    trace.trips[2].reply = text(&filler(1000));
    let answer = &play(&trace, "")[2];
    assert_near(answer.pace.done.as_secs_f64(), 0.9 + 0.0105 * (answer.bill.usage.output - 40) as f64, 1e-6);
    assert_eq!(answer.pace.basis, Basis::Modelled);
}

#[test]
fn jitter_keeps_the_mean_and_is_the_same_for_every_variant() {
    let times = |model, first_token: &str| -> Vec<f64> {
        let trace = usage_only(model, &[tokens(10, 0)]);
        let provider =
            provider(&[&trace], &format!("latency = {{ first_token = '{first_token}', jitter = 0.3 }}"));
        let request = request(&trace, 0);
        let answers = (0..20_000).map(|copy| provider.handle(Duration::ZERO, placed(&request, 0, copy)));
        answers.map(|answer| answer.unwrap().pace.done.as_secs_f64()).collect()
    };
    let (base, slow) = (times(GPT, "1s"), times(CLAUDE, "2s"));
    assert_near(base.iter().sum::<f64>() / 20_000.0, 1.0, 0.01);
    assert_near((base.iter().map(|time| (time - 1.0).powi(2)).sum::<f64>() / 20_000.0).sqrt(), 0.3, 0.03);
    base.iter().zip(slow).for_each(|(base, slow)| assert_near(slow, 2.0 * base, 1e-6));
}

fn timed(trips: impl IntoIterator<Item = (Usage, f64)>) -> Trace {
    let (usages, times): (Vec<_>, Vec<_>) = trips.into_iter().unzip();
    let mut trace = usage_only(GPT, &usages);
    trace.trips.iter_mut().zip(times).for_each(|(trip, ms)| trip.timing.total_ms = Some(ms));
    trace
}

#[test]
fn a_fit_recovers_the_line_behind_the_times() {
    let usages = (1..=12).map(|n| tokens(500 * n, 7 * n * n % 90));
    let trace =
        timed(usages.map(|usage| (usage, 400.0 + 0.5 * usage.input as f64 + 20.0 * usage.output as f64)));
    let said = assumption(&provider(&[&trace], "latency = 'fitted'"), "provider.latency");
    let line =
        "0.4 s a trip, 0.5 ms an uncached input token and 20 ms an output token: fitted to 12 recorded";
    assert!(said.contains(line), "{said}");
}

#[test]
fn a_fit_has_no_negative_term_and_states_its_error() {
    let trace = timed([(tokens(9, 10), 3000.0), (tokens(9, 20), 2000.0), (tokens(9, 30), 1000.0)]);
    assert_eq!(play(&trace, "latency = 'fitted'")[0].pace.done, Duration::from_secs(2));
    let said = assumption(&provider(&[&trace], "latency = 'fitted'"), "provider.latency");
    assert!(said.contains("33.3% at the median and 100.0% at the 90th"), "{said}");
}

#[test]
fn a_wrong_setting_is_named() {
    assert!(config_error("latency = 'fast'").contains("unknown latency `fast`; use `none`, `recorded`"));
    assert!(config_error("latency.first = '1s'").contains("unknown field `first`"));
    assert!(config_error("latency.jitter = -1").contains("provider.latency.jitter"));
    assert!(config_error("latency = 'fitted'").contains("needs 3 trips"));
    assert!(config_error("slots = 0").contains("at least 1"));
}

const HALF_A_SECOND: &str = "latency = { first_token = '500ms', per_output_token = '0ms' }";

#[test]
fn requests_wait_in_order_for_a_slot() {
    let (trace, request) = (refund(GPT), request(&refund(GPT), 0));
    let done = |slots: u32| -> Vec<u128> {
        let provider = provider(&[&trace], &format!("slots = {slots}\n{HALF_A_SECOND}"));
        (0..8).map(|n| send_at(&provider, 100 * n, &request, 0).unwrap().pace.done.as_millis()).collect()
    };
    assert_eq!((done(1).iter().sum::<u128>() / 8, done(1)[7]), (1900, 3300));
    assert_eq!(done(2), [500, 500, 800, 800, 1100, 1100, 1400, 1400]);
}

#[test]
fn a_full_queue_refuses_until_it_moves() {
    let (trace, request) = (refund(GPT), request(&refund(GPT), 0));
    let provider = provider(&[&trace], &format!("slots = 1\nmax_queue = 1\n{HALF_A_SECOND}"));
    let queued = [0, 0, 499, 500].map(|at| {
        let response = send_at(&provider, at, &request, 0);
        response.map(|it| it.pace.queued.as_millis()).map_err(|it| (it.cause, it.error.status))
    });
    assert_eq!(queued, [Ok(0), Ok(500), Err((Cause::QueueFull, 503)), Ok(500)]);
}
