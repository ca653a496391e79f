use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const STRICT: [&str; 2] = ["--limit", "input_tokens=+0"];

#[test]
fn a_longer_description_is_counted_on_every_trip_and_a_shorter_one_passes() {
    let (folder, longer) = (shop(), longer(412));
    let cause = "description of find: +412 tokens × 3 trips";
    assert_has(
        &finding(&folder, &[&STRICT[..], &["--set", &longer]].concat(), 1),
        &format!("Failed: {cause}."),
    );
    assert_eq!(causes(&folder, "input_tokens"), [(cause.to_owned(), 1236.0)]);
    let [(_, usd)] = causes(&folder, "cost_usd")[..] else { panic!() };
    assert!((usd - 0.001236).abs() < 1e-12, "{usd}");

    accept(&folder, &["--set", &longer]);
    assert_has(&finding(&folder, &STRICT, 0), "description of find: -412 tokens × 3 trips");
}

#[test]
fn new_tools_and_one_more_trip_are_named() {
    let folder = shop();
    let tools = ["--set", "tools.a.description=Adds.", "--set", "tools.b.description=Bills."];
    assert_has(
        &finding(&folder, &[&STRICT[..], &tools].concat(), 1),
        "Failed: 2 tools newly offered: a and b.",
    );
    folder.write("traces/order.json", order(&[found(), found(), found()]).to_string());
    finding(&folder, &STRICT, 1);
    assert_eq!(causes(&folder, "input_tokens"), [("one more trip".to_owned(), 100.0)]);
}

#[test]
fn a_new_price_list_is_shown_apart_and_hides_no_change_of_the_agent() {
    let (folder, longer) = (shop(), longer(100));
    let price = |usd: &str| format!("provider.prices.gpt-4o.input={usd}");
    finding(&folder, &["--limit", "cost_usd=+0%", "--set", &price("2.0")], 0);
    let [(ref text, usd)] = causes(&folder, "cost_usd")[..] else { panic!() };
    assert!(text == "the price list, not the agent" && (usd - 0.0003).abs() < 1e-12, "{text} {usd}");
    // Twice the tokens at half the price cost the same.
    let flags = ["--limit", "cost_usd=+5%", "--set", &price("0.5"), "--set", &longer];
    assert_has(&finding(&folder, &flags, 1), "Failed: description of find");
    finding(&folder, &["--limit", "cost_usd=0.0006", "--set", &price("2.0")], 1);
}

#[test]
fn a_new_estimator_is_shown_apart() {
    let (folder, edit) = (shop(), ["--set", &longer(10)]);
    accept(&folder, &edit);
    let mut base: Value = serde_json::from_str(&folder.read("base.json")).unwrap();
    base["estimator"] = json!("0");
    base["variants"][0]["conversations"][0]["threads"][0]["tokens"]["input"] = json!(300);
    folder.write("base.json", base.to_string());
    finding(&folder, &[STRICT, edit].concat(), 0);
    assert_eq!(causes(&folder, "input_tokens"), [("the token estimator, not the agent".to_owned(), 30.0)]);

    // A recorded reply is not the estimator's doing.
    base["variants"][0]["conversations"][0]["threads"][0]["tokens"]["output"] = json!(20);
    folder.write("base.json", base.to_string());
    let flags = [["--limit", "output_tokens=+5%"], edit].concat();
    assert_has(&finding(&folder, &flags, 1), "Failed: the model's replies");
}

#[test]
fn a_new_estimator_cannot_excuse_a_recorded_bill() {
    let (folder, mut dearer) = (shop(), order(&[found(), found()]));
    // Another conversation is recounted, so only the threads tell which bills are recorded.
    let mut unbilled = order(&[]);
    unbilled["trips"][0]["messages"][0]["text"] = json!("When do you open?");
    unbilled["trips"][0].as_object_mut().unwrap().remove("usage");
    dearer["trips"].as_array_mut().unwrap().iter_mut().for_each(|trip| trip["usage"]["input"] = json!(200));
    let older = folder.read("base.json").replace("\"sent\"", "\"unread\"");
    accept(folder.write("traces/unbilled.json", unbilled.to_string()), &[]);
    for (base, conversations) in [(older, 1.0), (folder.read("base.json"), 2.0)] {
        let mut base: Value = serde_json::from_str(&base).unwrap();
        base["estimator"] = json!("0");
        base["prompts"][0][0]["size"] = json!(50);
        folder.write("base.json", base.to_string()).write("traces/order.json", dearer.to_string());
        finding(&folder, &["--limit", "cost_usd=+5%"], 1);
        let cause = "input that the new recording was billed beyond its visible content";
        assert_eq!(causes(&folder, "input_tokens")[0], (cause.into(), 300.0 / conversations));
    }
}

#[test]
fn other_rates_from_the_same_price_list_count_against_the_agent() {
    let folder = shop();
    let mut base: Value = serde_json::from_str(&folder.read("base.json")).unwrap();
    let thread = &mut base["variants"][0]["conversations"][0]["threads"][0];
    (thread["rates"]["input"], thread["cost_usd"]) = (json!(0.5), json!(0.00045));
    folder.write("base.json", base.to_string());
    assert_has(&finding(&folder, &["--limit", "cost_usd=+5%"], 1), "Failed: another host's rates");
}

#[test]
fn a_prompt_that_conversations_no_longer_share_is_named_though_its_size_is_the_same() {
    let folder = shop();
    let write = |name: &str, customer: &str| {
        let mut order = order(&[]);
        order["trips"][0]["system"] = json!([format!("You serve {customer}.{}", " the".repeat(2000))]);
        order["trips"][0].as_object_mut().unwrap().remove("usage");
        folder.write(name, order.to_string());
    };
    ["traces/order.json", "traces/other.json"].into_iter().for_each(|name| write(name, "them"));
    accept(&folder, &[]);
    write("traces/other.json", "him");
    finding(&folder, &STRICT, 0);
    let cause = "Failed: cache prefix now breaks in the system prompt, from conversation to conversation.";
    assert_has(&finding(&folder, &["--limit", "cost_usd=+5%"], 1), cause);
    assert_has(&finding(&folder, &["--limit", "cache_hit_rate=-10%"], 1), cause);
}

#[test]
fn a_longer_prompt_that_reaches_the_next_step_of_the_cache_is_no_saving() {
    let folder = shop();
    let write = |tokens: usize| {
        let mut order = order(&[]);
        order["trips"][0]["system"] = json!([" the".repeat(tokens)]);
        order["trips"][0].as_object_mut().unwrap().remove("usage");
        folder.write("traces/order.json", order.to_string());
    };
    write(2000);
    accept(&folder, &[]);
    // OpenAI caches in steps of 128 tokens, so one of these is past a step.
    let is_cheaper = |longer: &usize| {
        write(2000 + longer);
        gate(&folder, &["--limit", "cost_usd=-0.1%"]).code == 0
    };
    (16..=128).step_by(16).find(is_cheaper).unwrap();
    let [(ref first, saved), (ref second, spent)] = causes(&folder, "steady_cost_usd")[..] else { panic!() };
    assert!(first.contains("cached") && saved < 0.0 && second.starts_with("system prompt: +") && spent > 0.0);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_causes_add_up_to_the_difference(padding in 1..1500_usize, rounds in 0..4_usize, price in 1..4_u8) {
        let folder = shop();
        folder.write("traces/order.json", order(&vec![found(); rounds]).to_string());
        let price = format!("provider.prices.gpt-4o.input={price}");
        gate(&folder, &["--set", &longer(padding), "--set", &price, "--set", "tools.more.description=More."]);
        let comparison = comparison(&folder);
        for row in comparison["variants"][0]["figures"].as_array().unwrap() {
            let figure = row["figure"].as_str().unwrap();
            if ["input_tokens", "output_tokens", "cost_usd", "round_trips", "tool_calls"].contains(&figure) {
                let causes = causes(&folder, figure);
                let difference = row["new"].as_f64().unwrap() - row["base"].as_f64().unwrap();
                let sum: f64 = causes.iter().map(|(_, amount)| amount).sum();
                prop_assert!((sum - difference).abs() < 1e-9, "{}: {:?}", figure, causes);
                prop_assert!(!causes.iter().any(|(text, _)| text.contains("chance")), "{:?}", causes);
            }
        }
    }
}
