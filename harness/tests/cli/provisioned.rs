//! `plan` and `load` on provisioned capacity, against sums on paper.

use serde_json::{Value, json};

use crate::plan::assert_near;
use crate::support::Folder;
use crate::traces::{answer, trace};

/// 60 requests a minute.
const STEADY: &str = "--users 60 --per-user 1/min --arrivals constant";

/// One trip of 2.5 s, with an output limit of 4,096.
fn one_trip(model: &str, [input, cache_read, output]: [u64; 3]) -> Value {
    let mut trace = trace(&[], vec![answer()]);
    let trip = &mut trace["trips"][0];
    trip["model"] = json!(model);
    trip["protocol"] = json!(if model.starts_with("claude") { "anthropic" } else { "openai-chat" });
    trip["settings"] = json!({"max_output_tokens": 4096});
    trip["usage"] = json!({"input": input, "cache_read": cache_read, "output": output});
    trip["timing"] = json!({"total_ms": 2500});
    trace
}

fn holding(model: &str, usage: [u64; 3]) -> Folder {
    let folder = Folder::new();
    folder.write("traces/t.json", one_trip(model, usage).to_string());
    folder
}

fn typical(model: &str) -> Folder {
    holding(model, [10_000, 8_000, 300])
}

/// A word with `=` in it is a key of `provider.provisioned`.
fn arguments(command: &str, line: &str) -> Vec<String> {
    let word = |word: &str| match word.contains('=') {
        true => vec!["--set".into(), format!("provider.provisioned.{word}")],
        false => vec![word.to_owned()],
    };
    [command, "traces"].into_iter().chain(line.split_whitespace()).flat_map(word).collect()
}

fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

fn purchase(folder: &Folder, line: &str) -> Value {
    folder.json(&borrowed(&arguments("plan", line)))["variants"][0]["provisioned"].take()
}

fn size<'a>(purchase: &'a Value, which: &str) -> &'a Value {
    purchase["sizes"].as_array().unwrap().iter().find(|size| size["units"] == purchase[which]).unwrap()
}

#[track_caller]
fn assert_is(value: &Value, expected: f64, within: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() <= within, "{value} is not {expected} ± {within}");
}

#[test]
fn microsofts_own_example_takes_110_ptus_and_80_when_half_is_cached() {
    for (cached, need, units) in [(0, 105.88, 110.0), (100, 76.47, 80.0)] {
        let it =
            purchase(&holding("gpt-5.2", [200, cached, 20]), "kind=azure-ptu --users 1000 --per-user 1/min");
        assert_is(&it["peak_need"], need, 0.005);
        assert_eq!(it["units_for_peak"], units);
    }
}

#[test]
fn ptus_cost_and_break_even_as_on_paper() {
    for (term, break_even) in [("month", 0.829), ("year", 0.704), ("hour", 2.295)] {
        let it = purchase(&typical("gpt-5.4"), &format!("kind=azure-ptu term={term} {STEADY}"));
        assert_is(&it["break_even_utilisation"], break_even, 0.0005);
        assert_is(&it["per_token_monthly_usd"], 29_808.0, 0.01);
        assert_eq!((&it["units_for_peak"], &it["units_to_buy"]), (&json!(95.0), &json!(95.0)));
        assert!(term != "month" || size(&it, "units_to_buy")["monthly_usd"] == 24_700.0);
    }
    let it = purchase(&typical("gpt-6-sol"), &format!("kind=azure-ptu {STEADY}"));
    assert_eq!((&it["peak_need"], &it["units_for_peak"]), (&json!(86.0), &json!(90.0)));
    assert_is(&it["break_even_utilisation"], 1.003, 0.0005);
    let other_mix = purchase(&holding("gpt-6-sol", [700, 0, 900]), &format!("kind=azure-ptu {STEADY}"));
    assert_is(&other_mix["break_even_utilisation"], 1.003, 0.0005);
}

#[test]
fn gsus_cost_and_break_even_as_on_paper() {
    let folder = typical("gemini-3.5-flash");
    let it = purchase(&folder, &format!("kind=vertex-gsu {STEADY}"));
    assert_is(&it["peak_need"], 6.81, 0.005);
    assert_eq!(
        (&it["units_for_peak"], &size(&it, "units_for_peak")["monthly_usd"]),
        (&json!(7.0), &json!(18_900.0))
    );
    assert_is(&it["per_token_monthly_usd"], 17_885.0, 0.5);
    assert_is(&it["break_even_utilisation"], 1.029, 0.0005);
    let yearly = purchase(&folder, &format!("kind=vertex-gsu term=year {STEADY}"));
    assert_is(&yearly["break_even_utilisation"], 0.762, 0.0005);
}

#[test]
fn bedrocks_quota_must_hold_the_requests_in_flight_too() {
    let it = purchase(&typical("claude-sonnet-4-6"), &format!("kind=bedrock-quota {STEADY}"));
    assert_eq!((&it["units_for_peak"], &it["held_per_request"]), (&json!(210_000.0), &json!(10_596.0)));
    assert_is(&it["units_to_buy"], 210_000.0 + 3.0 * 10_596.0, 1_300.0);
    assert_eq!(it["break_even_utilisation"], Value::Null);
}

#[test]
fn input_and_output_are_sized_apart_where_they_are_sold_apart() {
    for (folder, kind, units) in [
        (typical("claude-sonnet-4-6"), "bedrock-reserved", [120_000.0, 18_000.0]),
        (typical("claude-sonnet-4-6"), "anthropic-priority", [168_000.0, 18_000.0]),
        (holding("gpt-5", [10_000, 0, 300]), "openai-scale", [24.0, 8.0]),
    ] {
        let it = purchase(&folder, &format!("kind={kind} {STEADY}"));
        let peak = size(&it, "units_for_peak");
        assert_eq!(
            [&peak["units"], &peak["output_units"], &peak["spilled"]],
            [units[0], units[1], 0.0],
            "{kind}"
        );
        if kind == "openai-scale" {
            assert_is(&peak["monthly_usd"], 30.0 * 2_280.0, 0.01);
            assert_is(&it["per_token_monthly_usd"], 30.0 * 1_339.0, 15.0);
            assert_is(&it["break_even_utilisation"], 1.67, 0.005);
        }
    }
}

#[test]
fn an_unknown_price_is_asked_for() {
    let (folder, line) = (typical("claude-sonnet-4-6"), format!("kind=vertex-gsu {STEADY}"));
    let ran = folder.run(&borrowed(&arguments("plan", &line)));
    assert!(ran.stderr.contains("provider.provisioned.unit_price"), "{}", ran.stderr);
    assert_eq!(size(&purchase(&folder, &line), "units_to_buy")["monthly_usd"], Value::Null);
    assert_eq!(
        size(&purchase(&folder, &format!("{line} unit_price=1000")), "units_to_buy")["monthly_usd"],
        25_000.0
    );
}

#[test]
fn on_a_daily_curve_it_pays_to_buy_the_base_and_spill_the_peak() {
    // Half of the day takes 50 PTUs and half 140. One that is busy half of the time does not pay.
    for times in [1, 100] {
        let line = format!(
            "kind=azure-ptu spillover=true --daily-curve 5,14 --users {} --per-user 1/min",
            60 * times
        );
        let it = purchase(&typical("gpt-5.4"), &line);
        assert_eq!(it["units_for_peak"], 140.0 * f64::from(times));
        assert_near(it["units_to_buy"].as_f64().unwrap(), 50.0 * f64::from(times), 0.02);
        let chosen = size(&it, "units_to_buy");
        assert_is(&chosen["spilled"], 90.0 / 190.0, 0.015);
        let bill = f64::from(times) * (50.0 * 260.0 + 29_808.0 * 90.0 / 190.0);
        assert_near(chosen["monthly_usd"].as_f64().unwrap(), bill, 0.015);
    }
}

#[test]
fn recorded_arrivals_are_sized_for_their_own_bursts() {
    let folder = Folder::new();
    for (index, second) in (0..20).chain([3_600]).enumerate() {
        let mut trace = one_trip("gemini-3.5-flash", [10_000, 8_000, 300]);
        trace["trips"][0]["started_ms"] = json!(1_790_000_000_000_u64 + 1000 * second);
        folder.write(&format!("traces/{index}.json"), trace.to_string());
    }
    let it = purchase(&folder, "kind=vertex-gsu units=1 --arrivals recorded");
    // The busiest minute has 20 × 4,600 tokens. One GSU serves 81,000 in its window, which is 17 requests.
    assert_is(&it["peak_need"], 92_000.0 / 40_500.0, 1e-6);
    assert_is(&size(&it, "units_set")["spilled"], 3.0 / 21.0, 1e-9);
}

#[test]
fn plan_and_load_agree_on_what_spills_and_on_the_bill() {
    let (folder, keys) = (typical("gpt-5.4"), "kind=azure-ptu spillover=true units=60");
    let it = purchase(&folder, &format!("{keys} --users 60 --per-user 1/min"));
    let planned = size(&it, "units_set");
    let load = folder.json(&borrowed(&arguments("load", &format!("{keys} --rate 60/min --duration 8h"))));
    let used = &load["variants"][0]["load"]["provisioned"];
    let [served, spilled] = ["served", "spilled"].map(|key| used[key].as_f64().unwrap());
    assert_is(&planned["spilled"], 35.0 / 95.0, 0.005);
    assert_is(&planned["spilled"], spilled / (served + spilled), 0.01);
    assert_near(planned["monthly_usd"].as_f64().unwrap(), 60.0 * 260.0 + 29_808.0 * 35.0 / 95.0, 0.005);
}

#[test]
fn units_that_refuse_limit_the_rate() {
    let plan = typical("gpt-5.4").json(&borrowed(&arguments("plan", "kind=azure-ptu units=95 --sample 300")));
    let plan = &plan["variants"][0];
    assert_eq!(
        (&plan["limited_by"], &plan["ceilings"][0]["rate_per_minute"]),
        (&json!("provisioned"), &json!(60.0))
    );
}

#[test]
fn what_is_missing_is_asked_for() {
    for (command, line, words) in [
        ("plan", "kind=azure-ptu", "say what traffic"),
        ("plan", "kind=azure-ptu --arrivals recorded", "has no date"),
        ("plan", "kind=azure-ptu model=gpt-4o", "the calls go to gpt-5.4"),
        ("plan", "kind=azure-ptu --per-user 1/day --daily-curve 0,0", "not all of them 0"),
        ("load", "kind=azure-ptu --rate 1/s --duration 1m", "set provider.provisioned.units"),
    ] {
        let message = typical("gpt-5.4").refused(&borrowed(&arguments(command, line)));
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_trip_that_follows_a_reply_finds_its_hold_released() {
    let flags = "cold-chain --variant classic --rate 1/hour --arrivals constant --set provider.model=gpt-5.4 \
        --set provider.provisioned.kind=azure-ptu --set provider.provisioned.units=15";
    let result = |line: String| Folder::new().json(&crate::support::words(&line))["variants"][0].take();
    assert_eq!(result(format!("load {flags} --conversations 100"))["load"]["requests"]["throttled"], 0);
    assert_eq!(size(&result(format!("plan {flags}"))["provisioned"], "units_set")["refused"], 0.0);
}
