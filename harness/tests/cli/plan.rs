//! `plan`, against sums on paper and queueing theory.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::support::{Folder, variant};
use crate::traces::rounds;

/// A trace whose trips each take a second and are billed `usage`.
fn billed(trips: usize, model: &str, usage: &Value) -> Value {
    let mut trace = rounds(&vec![1; trips - 1]);
    trace["trips"][0]["model"] = json!(model);
    for trip in trace["trips"].as_array_mut().unwrap() {
        trip["usage"] = usage.clone();
        trip["timing"] = json!({"total_ms": 1000});
    }
    trace
}

/// Holds `t.json`: trips of 1,000 input and 100 output tokens, which cost $0.0045 each on Sonnet.
fn with_trace(trips: usize, model: &str) -> Folder {
    let folder = Folder::new();
    folder.write("t.json", billed(trips, model, &json!({"input": 1000, "output": 100})).to_string());
    folder
}

const SONNET: &str = "claude-sonnet-4-6";
const LOCAL: &str = "my-own-model";

/// `KEY=VALUE` words with a dot in the key are settings, and the rest go as they are.
fn arguments(line: &str) -> Vec<&str> {
    let is_setting =
        |word: &str| ["provider.", "agent.", "load.", "plan."].iter().any(|it| word.starts_with(it));
    let words = line
        .split_whitespace()
        .flat_map(|word| is_setting(word).then_some("--set").into_iter().chain([word]));
    ["plan"].into_iter().chain(words).collect()
}

/// The first variant's plan. A small sample is enough unless the line gives its own.
pub(crate) fn plan(folder: &Folder, line: &str) -> Value {
    folder.json(&arguments(&format!("plan.sample=300 {line}")))["variants"][0].take()
}

pub(crate) fn rate(plan: &Value) -> f64 {
    plan["max_rate_per_minute"].as_f64().unwrap()
}

fn answer(plan: &Value) -> (f64, &str) {
    (rate(plan), plan["limited_by"].as_str().unwrap())
}

#[track_caller]
pub(crate) fn assert_near(ours: f64, expected: f64, share: f64) {
    assert!((ours / expected - 1.0).abs() <= share, "{ours} is not within {share} of {expected}");
}

#[test]
fn a_quota_allows_its_limit_over_what_a_conversation_takes_less_two_percent() {
    let folder = with_trace(3, SONNET);
    let by_requests =
        plan(&folder, "t.json --slo p95=30s --per-user 12/day --peak-factor 2 provider.quota.rpm=600");
    assert_eq!(answer(&by_requests), (196.0, "rpm"));
    assert_eq!(by_requests["ceilings"][0]["rate_per_minute"], 200.0);
    assert_near(by_requests["in_flight"].as_f64().unwrap(), 196.0 / 60.0 * 3.0, 0.02);
    assert_eq!(by_requests["users"], 196 * 1440 / 24);
    assert_eq!(by_requests["tier"], Value::Null);

    let all = "t.json provider.quota.rpm=6000 provider.quota.input_tpm=900000";
    assert_eq!(answer(&plan(&folder, all)), (294.0, "input_tpm"));
    assert_eq!(
        answer(&plan(&folder, &format!("{all} provider.quota.output_tpm=75000"))),
        (245.0, "output_tpm")
    );
    assert_eq!(
        answer(&plan(&folder, &format!("{all} provider.quota.other_traffic=0.5"))),
        (147.0, "input_tpm")
    );
    assert_eq!(answer(&plan(&folder, &format!("{all} provider.quota.rpd=43200"))), (9.8, "rpd"));
    assert_eq!(answer(&plan(&folder, "t.json provider.quota.rpm=30000000")), (9_800_000.0, "rpm"));
}

#[test]
fn overload_is_measured_after_the_full_bucket_has_drained() {
    let plan = plan(&with_trace(1, SONNET), "t.json provider.quota.rpm=200 agent.retries=0 plan.sample=2000");
    let overload = plan["curve"].as_array().unwrap().last().unwrap();
    assert_eq!(overload["rate_per_minute"], 250.0);
    assert_near(overload["completed"].as_f64().unwrap(), 200.0 / 250.0, 0.01);
}

#[test]
fn cache_reads_count_by_the_providers_rule_and_each_model_has_its_own_bucket() {
    let folder = Folder::new();
    let cached = json!({"input": 10_000, "cache_read": 8000, "output": 100});
    folder.write("a.json", billed(1, SONNET, &cached).to_string());
    folder.write("b.json", billed(1, "claude-haiku-4-5", &json!({"input": 1000, "output": 100})).to_string());
    let quota = "provider.quota.input_tpm=1000000";
    assert_eq!(rate(&plan(&folder, &format!("a.json {quota}"))), 490.0);
    assert_eq!(rate(&plan(&folder, &format!("a.json {quota} provider.quota.count_cache_reads=true"))), 98.0);

    // A quarter of conversations take 2,000 of Sonnet's tokens, and three quarters 1,000 of Haiku's.
    let mixed = plan(&folder, &format!("a.json b.json {quota} load.weights.b=3"));
    let ceilings = mixed["ceilings"].as_array().unwrap().iter();
    let each: Vec<_> = ceilings
        .map(|it| (it["model"].as_str().unwrap(), it["per_conversation"].as_f64().unwrap()))
        .collect();
    assert_eq!(each, [("claude-haiku-4-5", 750.0), (SONNET, 500.0)]);
    assert_eq!(rate(&mixed), 1300.0);
}

#[test]
fn one_slot_or_worker_follows_the_md1_queue() {
    // The mean time is 1 + ρ / 2(1 − ρ) seconds, which is 1.75 at ρ = 0.6, or 36 a minute.
    let folder = with_trace(1, LOCAL);
    for (setting, limit) in [("provider.slots=1", "slots"), ("load.workers=1", "workers")] {
        let plan = plan(&folder, &format!("t.json --slo mean=1.75s {setting} plan.sample=4000"));
        assert_near(rate(&plan), 36.0, 0.04);
        assert_eq!(plan["limited_by"], limit);
        // Throughput over latency, ρ(1 − ρ) / (2 − ρ), peaks at ρ = 2 − √2.
        assert_near(plan["knee_per_minute"].as_f64().unwrap(), 60.0 * (2.0 - 2f64.sqrt()), 0.1);
    }
    let even = plan(&folder, "t.json --slo p99=1s provider.slots=5 load.arrivals=constant");
    assert_eq!(answer(&even), (294.0, "slots"));
}

#[test]
fn long_conversations_follow_the_same_queue() {
    // 40 seconds each, so the mean is 70 at ρ = 0.6, or 0.9 a minute.
    let plan = plan(&with_trace(40, LOCAL), "t.json --slo mean=70s load.workers=1 plan.sample=2000");
    assert_near(rate(&plan), 0.9, 0.05);
}

#[test]
fn the_search_for_long_conversations_ends_within_a_standard_error_of_a_miss() {
    let line = "t.json --completion 90% provider.quota.rpm=30 agent.retries=0 plan.sample=400";
    let plan = plan(&with_trace(40, SONNET), line);
    let curve = plan["curve"].as_array().unwrap();
    let answer = curve.iter().position(|point| point["rate_per_minute"] == rate(&plan)).unwrap();
    let [met, missed] = [answer, answer + 1].map(|place| curve[place]["completed"].as_f64().unwrap());
    // √(0.9 × 0.1 ÷ 400)
    assert!(met >= 0.9 && missed < 0.9 && met - missed < 0.015, "{met}, then {missed}");
}

#[test]
fn a_bucket_of_one_request_loses_what_erlangs_formula_says() {
    // ρ / (1 + ρ) of conversations are turned away, which is a third at ρ = 0.5.
    let line = "t.json --completion 66.7% provider.quota.rpm=1 agent.retries=0 plan.sample=4000";
    let plan = plan(&with_trace(1, SONNET), line);
    assert_near(rate(&plan), 0.5, 0.06);
    assert_eq!(plan["limited_by"], "rpm");
}

#[test]
fn the_limit_named_is_the_one_that_breaks_the_goal_not_the_lowest_ceiling() {
    let plan =
        plan(&with_trace(1, LOCAL), "t.json --slo p50=60s,mean=1.5s provider.slots=1 provider.quota.rpm=55");
    assert_eq!((&plan["ceilings"][0]["limit"], &plan["limited_by"]), (&json!("rpm"), &json!("slots")));
}

#[test]
fn no_limit_means_any_rate_unless_the_maker_publishes_a_tier() {
    let folder = with_trace(2, LOCAL);
    let free = plan(&folder, "t.json --slo p95=2s");
    assert_eq!((&free["max_rate_per_minute"], &free["limited_by"]), (&Value::Null, &json!("nothing")));
    assert!(folder.run(&["report", "toolfare-out"]).stdout.contains("nothing limits the rate"));

    let hosted = plan(&with_trace(2, SONNET), "t.json");
    assert_eq!((&hosted["tier"], &hosted["tier_assumed"]), (&json!("anthropic-start"), &json!(true)));
    assert_eq!(answer(&hosted), (490.0, "rpm"));
    let borrowing = with_trace(1, "gpt-4o-mini").run(&arguments("t.json --sample 100"));
    assert!(borrowing.stderr.contains("no figures for gpt-4o-mini"), "{}", borrowing.stderr);
}

#[test]
fn a_demand_is_not_said_to_fit_a_quota_that_is_unknown() {
    let text =
        with_trace(1, "gemini-2.5-flash").run(&arguments("t.json --users 9 --per-user 1/h --sample 100"));
    let text = text.stdout.replace('\n', " ");
    assert!(text.contains("needs the quota that --verbose lists") && text.contains("no limit set"), "{text}");
}

#[test]
fn a_sample_too_small_for_the_goal_is_warned_of() {
    let warned = with_trace(1, LOCAL).run(&arguments("t.json --slo p99.9=5s --sample 100")).stderr;
    assert!(warned.contains("a sample of 100") && warned.contains("takes 40,000"), "{warned}");
}

#[test]
fn a_goal_that_no_rate_meets_gives_zero_and_the_reason() {
    let folder = with_trace(3, SONNET);
    for (line, limit, reason) in [
        ("--slo p95=2s", "latency", "its p95 is 3.0 s"),
        ("--slo trip.mean=900ms", "latency", "its trip mean is 1.0 s"),
        ("agent.max_tool_calls=1", "budget", "tool budget"),
        ("provider.quota.input_tpm=999", "request_size", "100% of its conversations"),
        ("provider.quota.rpm=1 agent.retries=0", "rpm", "100% of its conversations"),
        ("provider.faults.server_error=1", "failures", "HTTP 500"),
    ] {
        let plan = plan(&folder, &format!("t.json {line}"));
        assert_eq!(answer(&plan), (0.0, limit), "{line}");
        assert!(plan["reason"].as_str().unwrap().contains(reason), "{line}: {}", plan["reason"]);
    }
}

#[test]
fn a_demand_is_sized_on_its_peak_and_billed_on_its_mean() {
    // 200 conversations a minute, of 2 requests and $0.009 each. The tiers allow 1,000, 5,000 and 10,000 requests.
    let folder = with_trace(2, SONNET);
    let sized =
        |more: &str| plan(&folder, &format!("t.json --users 72000 --per-user 4/day {more}"))["demand"].take();
    let even = sized("");
    assert_eq!(even["tier_for_peak"], "anthropic-start");
    let peaked = sized("--peak-factor 3");
    assert_eq!(peaked["tier_for_peak"], "anthropic-build");
    let shared = sized("--peak-factor 3 provider.quota.other_traffic=0.8");
    assert_eq!(
        (&shared["tier_for_peak"], &shared["peak_quota"][0]["rpm"]),
        (&json!("anthropic-scale"), &json!(6000.0))
    );
    let beyond = sized("--peak-factor 30");
    assert_eq!((&beyond["smallest_tier"], &beyond["blocked_by"]), (&Value::Null, &json!("rpm")));
    for demand in [even, peaked, shared, beyond] {
        assert_eq!(demand["monthly_cost_usd"], 77_760.0);
    }
}

#[test]
fn a_peak_with_no_exact_decimal_needs_no_extra_request() {
    // 166⅔ conversations a minute, of 3 requests and 3,000 input tokens each.
    let plan = plan(&with_trace(3, SONNET), "t.json --users 20000 --per-user 3/day --peak-factor 4");
    let need = &plan["demand"]["peak_quota"][0];
    assert_eq!((&need["rpm"], &need["input_tpm"]), (&json!(500.0), &json!(500_000.0)));
}

#[test]
fn a_tier_must_also_allow_the_months_bill() {
    // A user costs 30 × $0.009 a month, and the tiers cap spending at $500, $1,000 and $200,000.
    let folder = with_trace(2, SONNET);
    let sized = |more: &str| plan(&folder, &format!("t.json --per-user 1/day --users {more}"));
    for (users, tier, fits) in [
        ("1851", "anthropic-start", true),
        ("1851 --peak-factor 500", "anthropic-build", false),
        ("1852", "anthropic-build", false),
        ("3704", "anthropic-scale", false),
    ] {
        let demand = &sized(users)["demand"];
        assert_eq!((&demand["smallest_tier"], &demand["fits"]), (&json!(tier), &json!(fits)), "{users}");
    }
    let beyond = sized("750000");
    assert_eq!(beyond["spend_cap"], json!({"usd": 500.0, "conversations": 55_555}));
    assert_eq!(beyond["demand"]["blocked_by"], "spend_cap");
    let text = folder.run(&["report", "toolfare-out"]).stdout.replace('\n', " ");
    assert!(text.contains("The peak fits anthropic-build, but the bill is over its spend cap"), "{text}");
}

#[test]
fn slots_are_sized_as_erlangs_table_says_and_an_unpriced_bill_is_unknown() {
    // With no queue, 3 erlangs lose 11% on 5 slots, 5.2% on 6 and 2.2% on 7.
    let demand = "--users 180 --per-user 1/min --completion 92% plan.sample=2000";
    let line = format!("t.json {demand} provider.slots=1 provider.max_queue=0 agent.retries=0");
    let plan = plan(&with_trace(1, LOCAL), &line);
    assert!(plan["assumptions"].to_string().contains("Slots do not slow one another"));
    let sized = &plan["demand"];
    assert_eq!((&sized["smallest_slots"], &sized["monthly_cost_usd"]), (&json!(6), &Value::Null));
}

#[test]
fn cold_chain_shows_how_many_more_conversations_code_mode_fits_in_a_tier() {
    let folder = Folder::new();
    let run = folder.json(&["run", "cold-chain"]);
    let planned = folder.json(&arguments(
        "cold-chain --slo p95=60s --sample 300 --variant classic --variant code-mode-hidden",
    ));
    for (name, metric, limit) in
        [("classic", "input_tokens", 2e6), ("code-mode-hidden", "output_tokens", 4e5)]
    {
        let ceiling = limit / crate::support::mean(variant(&run, name), metric);
        assert_near(rate(variant(&planned, name)), 0.97 * ceiling, 0.015);
    }
    let text = folder.run(&["report", "toolfare-out"]).stdout.replace('\n', " ");
    assert!(text.contains("code-mode-hidden sustains") && text.contains(" times the "), "{text}");
}

#[test]
fn derived_programs_fail_as_often_under_a_plan_as_in_a_run() {
    let folder = Folder::new();
    let derived = ["cold-chain", "--variant", "classic", "--set", "agent.code_mode=true"];
    let run = folder.json(&[&["run"], &derived[..]].concat());
    let plan = plan(&folder, "cold-chain --variant classic agent.code_mode=true provider.quota.rpm=1000");
    let trips = plan["ceilings"][0]["per_conversation"].as_f64().unwrap();
    assert_near(trips, crate::support::mean(&run["variants"][0], "round_trips"), 1e-6);
    assert!(plan["alone"]["p95_seconds"].as_f64() > plan["alone"]["p50_seconds"].as_f64());
}

#[test]
fn a_plan_repeats_exactly_and_report_shows_it_again() {
    let folder = with_trace(2, LOCAL);
    let scenario = "traces = ['t.json']\nprovider = { slots = 2, latency.jitter = 0.3 }\n\
        [plan]\nslo = ['p95=5s']\ncompletion = 0.95\nsample = 200\nusers = 100\nper_user = '1/h'\n\
        [variants.'<script>']\n[variants.'::error::']\nprovider.slots = 3";
    folder.write("toolfare.toml", scenario);
    let first = folder.run(&["plan", "--out", "a"]);
    folder.run(&["plan", "--out", "b"]);
    let again = folder.run(&["report", "a", "--out", "c", "--plots", "plots"]);
    assert_eq!((first.code, &first.stdout), (0, &again.stdout), "{}", first.stderr);
    for file in ["result.json", "report.html"] {
        let [a, b, c] = ["a", "b", "c"].map(|out| folder.read(&format!("{out}/{file}")));
        assert!(a == b && a == c, "{file} differs");
    }
    assert!(folder.read("plots/latency-against-rate.svg").contains("Knee"));
    assert!(!folder.read("a/report.html").contains("<script>"));
    assert!(first.stdout.lines().all(|line| !line.trim_start().starts_with("::")));
}

#[test]
fn a_version_1_plan_keeps_opening_and_a_newer_one_is_refused() {
    let (folder, sample) = (Folder::new(), include_str!("samples/plan-v1.json"));
    folder
        .write("old.json", sample)
        .write("new.json", sample.replacen("\"version\": 1", "\"version\": 2", 1));
    assert_eq!(answer(&folder.json(&["report", "old.json"])["variants"][0]), (196.0, "rpm"));
    assert!(folder.refused(&["report", "new.json"]).contains("version 2"));
}

#[test]
fn a_goal_that_cannot_be_read_is_refused_with_the_remedy() {
    let folder = with_trace(1, SONNET);
    folder.write("two.toml", "traces = ['t.json']\n[variants.a]\nplan.completion = '90%'\n[variants.b]");
    for (line, remedy) in [
        ("t.json --slo 30s", "like `p95=30s`"),
        ("t.json --slo p95=30", "not a duration"),
        ("t.json --slo p100=30s", "under 100"),
        ("t.json --slo cost.p95=30s", "use conversation, trip"),
        ("t.json --slo first_token.p99.9=1s --sample 100", "agent.stream=true"),
        ("t.json --slo p99.9999=30s", "99.99% at most"),
        ("t.json --completion 99", "like `99%`"),
        ("t.json --users 10", "--per-user 5/day"),
        ("t.json --per-user 1/day --peak-factor 0.5", "from 1"),
        ("t.json load.weights.t=0", "weight above 0"),
        ("two.toml", "top of the scenario"),
    ] {
        let message = folder.refused(&arguments(line));
        assert!(message.contains(remedy), "{line}: {message}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 6, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_answer_is_never_above_any_limits_arithmetic(rpm in 5..3000u32, tokens in 5000..3_000_000u32, slots in 1..40u32) {
        let limits = format!("provider.quota.rpm={rpm} provider.quota.input_tpm={tokens} provider.slots={slots}");
        let plan = plan(&with_trace(2, SONNET), &format!("t.json --completion 50% --sample 100 {limits}"));
        let ceiling = (f64::from(rpm) / 2.0).min(f64::from(tokens) / 2000.0).min(f64::from(slots) * 30.0);
        prop_assert!((0.96 * ceiling..ceiling).contains(&rate(&plan)), "{} of {ceiling}", rate(&plan));
    }
}
