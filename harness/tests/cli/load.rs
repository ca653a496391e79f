//! `load` in simulation, against queueing theory and sums on paper.

use serde_json::{Value, json};

use crate::support::{Folder, mean, words};
use crate::traces::{answer, asked, rounds, trace};

/// Trips of 1,000 tokens in and 101 out, which take 500 ms with the first token at 100 ms.
pub(crate) fn spans(trips: usize) -> String {
    let trip = json!({
        "protocol": "openai-chat", "model": "gpt-4o", "usage": {"input": 1000, "output": 101},
        "timing": {"first_token_ms": 100, "total_ms": 500}, "reply": {},
    });
    json!({"toolfare_trace": 1, "usage_only": true, "trips": vec![trip; trips]}).to_string()
}

/// At gpt-4o's $2.50 and $10 for a million tokens.
const TRIP_USD: f64 = 0.003_51;

fn load(trips: usize, flags: &str) -> Value {
    let folder = Folder::new();
    folder.write("t.json", spans(trips)).json(&words(&format!("load t.json {flags}")))["variants"][0].take()
}

/// The number at a path such as `load.latency.trip.p50`.
pub(crate) fn at(variant: &Value, path: &str) -> f64 {
    let value = path.split('.').fold(variant, |value, key| &value[key]);
    value.as_f64().unwrap_or_else(|| panic!("{path} is {value}"))
}

#[track_caller]
fn assert_within(share: f64, value: f64, expected: f64) {
    assert!((value - expected).abs() <= share * expected, "{value} is not within {share} of {expected}");
}

#[test]
fn one_slot_under_poisson_arrivals_is_an_m_d_1_queue() {
    let variant = load(1, "--rate 1/s --conversations 150000 --warm-up 1m --set provider.slots=1");
    // Pollaczek and Khinchine: utilisation × service ÷ 2 (1 − utilisation).
    assert_within(0.02, at(&variant, "load.waiting.slot.mean"), 0.5 * 0.5 / (2.0 * 0.5));
    // Little: in flight = rate × time in the system.
    assert_within(0.02, at(&variant, "load.rates.mean_in_flight"), 1.0 * 0.75);
    assert_within(0.02, at(&variant, "load.rates.throughput_per_minute"), 60.0);
}

#[test]
fn latency_counts_from_when_a_conversation_was_due() {
    for (limit, wait) in [("provider.slots", "slot"), ("load.workers", "worker")] {
        let variant = load(1, &format!("--rate 10/s --arrivals constant --conversations 8 --set {limit}=1"));
        assert_eq!(at(&variant, "load.latency.conversation.mean"), 1.9);
        assert_eq!(at(&variant, "per_conversation.seconds.max"), 3.3);
        assert_eq!(at(&variant, &format!("load.waiting.{wait}.mean")), 1.4);
        assert_eq!(at(&variant, "load.rates.throughput_per_minute"), 120.0);
    }
}

#[test]
fn an_exceeded_quota_admits_its_steady_rate_and_is_named() {
    let flags = "--rate 4/s --warm-up 3m --duration 20m --set provider.quota.input_tpm=90000 --set provider.quota.rpm=5000";
    let variant = load(1, flags);
    assert_within(0.02, at(&variant, "load.rates.steady_throughput_per_minute"), 90.0);
    assert_eq!(Vec::from_iter(variant["load"]["setbacks"].as_object().unwrap().keys()), ["input_tpm"]);
    assert_eq!(at(&variant, "load.setbacks.input_tpm.conversations"), at(&variant, "outcomes.failed"));
    assert_within(0.02, variant["load"]["quota"][1]["charged"].as_f64().unwrap(), 20.0 * 90_000.0);
}

#[test]
fn a_throttled_trip_waits_as_long_as_it_was_told() {
    // Two requests a minute: the third, due at 1 s, finds room at 30 s.
    let variant = load(3, "--concurrency 1 --conversations 1 --set provider.quota.rpm=2");
    assert_within(1e-4, at(&variant, "load.waiting.throttle.mean"), 29.0);
    assert_within(1e-4, mean(&variant, "seconds"), 30.5);
    assert_eq!([at(&variant, "load.requests.sent"), at(&variant, "load.requests.retries")], [4.0, 1.0]);
    assert_eq!(variant["per_conversation"]["seconds"]["basis"], "modelled");
}

#[test]
fn a_conversation_that_is_turned_away_keeps_what_it_spent() {
    let variant =
        load(3, "--concurrency 1 --conversations 1 --set provider.quota.rpm=2 --set agent.retries=0");
    assert_eq!([at(&variant, "outcomes.failed"), at(&variant, "load.served")], [1.0, 0.0]);
    assert_within(1e-9, at(&variant, "wasted.cost_usd"), 2.0 * TRIP_USD);
    assert_within(1e-9, mean(&variant, "cost_usd"), 2.0 * TRIP_USD);
}

#[test]
fn two_retries_leave_the_cube_of_the_fault_rate() {
    let variant = load(1, "--rate 10/s --conversations 20000 --set provider.faults.server_error=0.5");
    assert_within(0.05, at(&variant, "outcomes.failed"), 20_000.0 / 8.0);
    // Half wait 0.5 s × 7/8 on average, and a quarter twice that as well.
    assert_within(0.03, at(&variant, "load.waiting.retry.mean"), 0.4375 / 2.0 + 0.875 / 4.0);
}

#[test]
fn the_finding_counts_failures_of_every_cause() {
    // The outage takes the first two, and a quota of one request all but one of the other eight.
    let line = "load t.json --rate 1/s --arrivals constant --conversations 10 --set agent.retries=0 \
                --set provider.quota.rpm=1 --set provider.faults.outage.start=0s \
                --set provider.faults.outage.duration=2s";
    let text = Folder::new().write("t.json", spans(1)).run(&words(line)).stdout.replace('\n', " ");
    assert!(text.contains("9 failed (7 of them: the quota of requests a minute)"), "{text}");
}

#[test]
fn a_broken_stream_is_not_retried_and_a_broken_body_is() {
    let sent = |stream| {
        let flags =
            format!("--rate 1/s --conversations 1 --set provider.faults.cut=1 --set agent.stream={stream}");
        at(&load(1, &flags), "load.requests.sent")
    };
    assert_eq!([sent(true), sent(false)], [1.0, 3.0]);
}

#[test]
fn run_retries_too_and_pays_for_each_request_that_timed_out() {
    let folder = Folder::new();
    let result = folder.write("t.json", spans(2)).json(&words("run t.json --set agent.timeout=200ms"));
    let variant = &result["variants"][0];
    assert_eq!(at(variant, "outcomes.failed"), 1.0);
    assert_within(1e-9, at(variant, "wasted.cost_usd"), 3.0 * TRIP_USD);
    assert!((0.6 + 1.125..=0.6 + 1.5).contains(&mean(variant, "seconds")));
}

#[test]
fn an_error_that_the_trace_recorded_is_not_retried() {
    let refused = json!({"reply": {"error": {"status": 429, "message": "slow down"}}});
    let folder = Folder::new();
    folder.write("t.json", trace(&[], vec![refused, answer()]).to_string());
    let variant = &folder.json(&words("load t.json --rate 1/s --conversations 5"))["variants"][0];
    assert_eq!([at(variant, "outcomes.completed"), at(variant, "load.requests.sent")], [5.0, 10.0]);
}

#[test]
fn a_stream_gives_its_first_token_and_the_time_of_each_later_one() {
    let variant = load(2, "--rate 1/s --conversations 3 --set agent.stream=true");
    assert_eq!(at(&variant, "load.latency.first_token.p50"), 0.1);
    assert_eq!(at(&variant, "load.latency.per_output_token.p50"), 0.004);
    assert_eq!(at(&load(2, "--rate 1/s --conversations 3"), "load.latency.first_token.count"), 0.0);
}

#[test]
fn stages_and_a_warm_up_send_what_they_say() {
    let variant =
        load(1, "--stage 2/s:10s --stage 0/s:5s --stage 30/min:1m --arrivals constant --warm-up 4s");
    assert_eq!(at(&variant, "conversations"), 20.0 + 30.0);
    let periods = variant["load"]["timeline"]["periods"].as_array().unwrap();
    let total = |path| periods.iter().map(|period| at(period, path)).sum::<f64>();
    assert_eq!([total("arrived"), total("served"), total("in_flight_microseconds")], [58.0, 58.0, 29e6]);
    assert!(periods.len() <= 64);
}

#[test]
fn the_window_ends_at_the_duration_or_the_count_whichever_comes_first() {
    for (stop, started) in
        [("--duration 1m --conversations 1000", 60.0), ("--duration 1h --conversations 30", 30.0)]
    {
        let variant = load(1, &format!("--rate 1/s --arrivals constant {stop}"));
        assert_eq!(at(&variant, "conversations"), started);
        assert_eq!(at(&variant, "load.rates.throughput_per_minute"), 60.0);
        assert_eq!(at(&variant, "load.rates.mean_in_flight"), 0.5);
    }
}

#[test]
fn simulated_rates_are_modelled_though_every_time_was_recorded() {
    let ran = Folder::new().write("t.json", spans(1)).run(&words("load t.json --rate 1/s --duration 9s"));
    assert!(ran.stdout.contains("a minute (modelled)"), "{}", ran.stdout);
}

#[test]
fn users_think_between_turns_and_conversations_outside_the_latency() {
    let folder = Folder::new();
    folder.write("t.json", trace(&[], vec![answer(), asked(answer())]).to_string());
    let flags = "load t.json --concurrency 3 --duration 100s --set load.think_time=4s \
                 --set provider.latency.first_token=1s --set provider.latency.per_output_token=0ms";
    let variant = &folder.json(&words(flags))["variants"][0];
    assert_eq!([at(variant, "conversations"), mean(variant, "seconds")], [30.0, 2.0]);
}

#[test]
fn traces_are_drawn_by_weight_and_slow_ones_miss_goodput() {
    let folder = Folder::new();
    folder.write("short.json", spans(1)).write("long.json", spans(5)).write("never.json", spans(50));
    let scenario = "traces = ['short.json', 'long.json', 'never.json']\n[load]\nrate = '5/s'\nconversations = 8000\n\
                    goodput_within = '1s'\nweights = { short = 3, never = 0 }";
    let variant = &folder.write("toolfare.toml", scenario).json(&["load"])["variants"][0];
    assert_within(0.03, mean(variant, "round_trips"), 2.0);
    assert_within(0.02, at(variant, "load.good"), 6000.0);
    assert_eq!(at(variant, "per_conversation.round_trips.max"), 5.0);
}

#[test]
fn each_conversation_draws_its_own_number_of_failed_programs() {
    let flags = "load t.json --rate 5/s --conversations 8000 --set agent.code_mode=true \
                 --set agent.program_failure_rate=0.2 --set agent.program_max_failures=2";
    let folder = Folder::new();
    let variant = &folder.write("t.json", rounds(&[4]).to_string()).json(&words(flags))["variants"][0];
    assert_within(0.01, mean(variant, "round_trips"), 0.8 * 2.0 + 0.16 * 3.0 + 0.04 * 4.0);
    assert_eq!(at(variant, "per_conversation.round_trips.p99"), 4.0);
}

#[test]
fn the_same_seed_gives_the_same_bytes_and_report_reads_them() {
    let folder = Folder::new();
    folder.write("t.json", rounds(&[1, 2]).to_string());
    let line = "load t.json --rate 2/s --duration 1m --json --set provider.quota.rpm=200 --set provider.faults.cut=0.1";
    let run = |seed| folder.run(&words(&format!("{line} --seed {seed}"))).stdout;
    assert_ne!(run(2), run(1));
    assert_eq!(run(1), folder.read("toolfare-out/result.json"));
    assert_eq!(folder.run(&words("report toolfare-out --out again --json")).stdout, run(1));
    assert!(folder.read("again/report.html").contains("Quota use"));
}

#[test]
fn load_that_cannot_run_is_refused_with_the_remedy() {
    let folder = Folder::new();
    folder.write("t.json", spans(1));
    for (flags, remedy) in [
        ("--duration 1m", "--rate 5/s"),
        ("--rate 5/s", "--duration 10m"),
        ("--rate 5 --duration 1m", "`300/min`"),
        ("--rate 0/s --duration 1m", "above 0"),
        ("--rate 1/day --conversations 100000", "ten years"),
        ("--rate 1/s --duration 1m --set load.weights.t=0", "weight above 0"),
        ("--concurrency 2 --duration 1m --set provider.latency=none", "take no time"),
        ("--rate 1/s --duration 1m --max-cost 1", "--url"),
    ] {
        let message = folder.refused(&words(&format!("load t.json {flags}")));
        assert!(message.contains(remedy), "{flags}: {message}");
    }
}
