//! Worked examples of each provider's published rules. A block's text ends in its size in tokens.

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use toolfare_wire::{
    CacheMark, MarkAt, Message, ModelName, Part, Protocol, Request, Role, Settings, Text, ToolCall,
    ToolChoice,
};

use super::plan::{AtMarks, Write};
use super::*;
use crate::tokens::Estimate;
use crate::{ModelRef, PriceList};

const CLAUDE: &str = "claude-sonnet-4-6";
const HOUR: Option<u32> = Some(3600);

fn request(model: &str, system: &[&str], user: &[&str], marks: &[(MarkAt, Option<u32>)]) -> Request {
    Request {
        model: model.into(),
        system: system.iter().map(|&text| text.into()).collect(),
        messages: user.iter().map(|&text| Message::text(Role::User, text)).collect(),
        cache_marks: marks.iter().map(|&(at, ttl_seconds)| CacheMark { at, ttl_seconds }).collect(),
        ..Request::default()
    }
}

fn sizes(request: &Request) -> Sizes {
    let size = |text: &Text| text.rsplit(' ').next().unwrap().parse().unwrap();
    let estimate = Estimate {
        system: request.system.iter().map(size).collect(),
        history: request.history().map(|part| part.as_text().map_or(10, size)).collect(),
        ..Estimate::default()
    };
    Sizes::given(request, estimate)
}

/// Each response begins 2 s after its request.
fn send_as(store: &mut Store, second: u64, owner: Option<u64>, request: &Request) -> Usage {
    let (now, sizes) = (Duration::from_secs(second), sizes(request));
    let rules = CacheRules::of(&ModelName::parse(&request.model), true);
    let plan = Plan::of(rules, &request.model, request, &sizes, sizes.total());
    let found = store.look_up(now, owner, &plan);
    store.keep(now, now + Duration::from_secs(2), owner, &plan, found);
    found.split.applied_to(Usage { input: sizes.total(), ..Usage::default() })
}

/// Read, written and plain tokens, and their listed cost in plain tokens.
fn send(store: &mut Store, second: u64, request: &Request) -> [u64; 4] {
    let usage = send_as(store, second, None, request);
    let (asked, protocol) = (&request.model, Protocol::OpenAiChat);
    let tariff =
        PriceList::default().tariff(ModelRef { protocol, host: None, asked, answered: asked }).unwrap();
    let cost = tariff.cost_usd(&usage) / tariff.cost_usd(&Usage { input: 1, ..Usage::default() });
    [usage.cache_read, usage.cache_write, usage.plain_input(), cost.round() as u64]
}

fn marked_system(size: &str) -> Request {
    request(CLAUDE, &[size], &["50"], &[(MarkAt::System(0), None)])
}

#[test]
fn a_mark_is_written_then_renewed_by_each_read_and_expires_five_minutes_after_the_last() {
    let (store, request) = (&mut Store::default(), marked_system("2000"));
    assert_eq!(send(store, 0, &request), [0, 2000, 50, 2550]);
    assert_eq!(send(store, 200, &request), [2000, 0, 50, 250]);
    assert_eq!(send(store, 450, &request), [2000, 0, 50, 250]);
    assert_eq!(send(store, 751, &request), [0, 2000, 50, 2550]);
}

#[test]
fn an_entry_cannot_be_read_before_its_writers_response_begins() {
    let (store, request) = (&mut Store::default(), marked_system("2000"));
    send(store, 0, &request);
    assert_eq!(send(store, 1, &request), [0, 2000, 50, 2550]);
    assert_eq!(send(store, 2, &request), [2000, 0, 50, 250]);
}

#[test]
fn a_prefix_under_the_minimum_or_without_a_mark_is_not_cached() {
    let store = &mut Store::default();
    for second in [0, 10] {
        assert_eq!(send(store, second, &marked_system("900")), [0, 0, 950, 950]);
        assert_eq!(send(store, second, &request(CLAUDE, &["2000"], &["50"], &[])), [0, 0, 2050, 2050]);
    }
}

#[test]
fn a_mark_looks_back_twenty_blocks() {
    let blocks = |count| request(CLAUDE, &[], &vec!["100"; count], &[(MarkAt::Automatic, None)]);
    for (mark, expected) in [(34, [1500, 1900, 0, 2525]), (35, [0, 3500, 0, 4375])] {
        let store = &mut Store::default();
        send(store, 0, &blocks(15));
        assert_eq!(send(store, 10, &blocks(mark)), expected);
    }
}

#[test]
fn a_run_of_calls_is_one_block_to_look_back_over() {
    let (store, mut request) =
        (&mut Store::default(), request(CLAUDE, &[], &["2000"], &[(MarkAt::FromEnd(0), None)]));
    send(store, 0, &request);
    request.messages.push(Message::new(Role::Assistant, vec![Part::Call(ToolCall::default()); 30]));
    assert_eq!(send(store, 10, &request), [2000, 300, 0, 575]);
}

#[test]
fn an_hours_mark_costs_double_and_outlives_a_five_minute_one() {
    let marks = [(MarkAt::System(0), HOUR), (MarkAt::System(1), None)];
    let (store, request) = (&mut Store::default(), request(CLAUDE, &["1800", "200"], &["50"], &marks));
    assert_eq!(send(store, 0, &request), [0, 2000, 50, 3900]);
    assert_eq!(send(store, 600, &request), [1800, 200, 50, 480]);
}

#[test]
fn another_tool_choice_loses_the_messages_but_not_the_system_prompt() {
    let marks = [(MarkAt::System(0), None), (MarkAt::FromEnd(0), None)];
    let (store, mut request) = (&mut Store::default(), request(CLAUDE, &["2000"], &["1000"], &marks));
    send(store, 0, &request);
    request.settings = Arc::new(Settings { tool_choice: ToolChoice::Required, ..Settings::default() });
    assert_eq!(send(store, 10, &request), [2000, 1000, 0, 1450]);
}

#[test]
fn earlier_openai_models_read_in_steps_of_128_and_write_for_free() {
    let (store, request) = (&mut Store::default(), request("gpt-5", &[], &["2006"], &[]));
    assert_eq!(send(store, 0, &request), [0, 0, 2006, 2006]);
    assert_eq!(send(store, 10, &request), [1920, 0, 86, 278]);
}

#[test]
fn a_date_at_the_end_of_a_system_prompt_loses_little_and_at_the_start_all() {
    let body = "x".repeat(10 * 512);
    let read_after = |prompt: fn(&str, &str) -> String| {
        let store = &mut Store::default();
        send(store, 0, &request("gpt-5", &[&prompt("Monday", &body)], &["50"], &[]));
        send(store, 10, &request("gpt-5", &[&prompt("Friday", &body)], &["50"], &[]))[0]
    };
    assert_eq!(read_after(|day, body| format!("{body} {day} 2000")), 1920);
    assert_eq!(read_after(|day, body| format!("{day} {body} 2000")), 0);
}

#[test]
fn later_openai_models_write_at_the_end_of_the_newest_message() {
    let store = &mut Store::default();
    send(store, 0, &request("gpt-5.6-sol", &[], &["12000"], &[]));
    assert_eq!(
        send(store, 10, &request("gpt-5.6-sol", &[], &["12000", "3000"], &[])),
        [12000, 3000, 0, 4950]
    );

    send(store, 20, &request("gpt-5.6-sol", &["8000"], &["first 2000"], &[]));
    assert_eq!(
        send(store, 30, &request("gpt-5.6-sol", &["8000"], &["second 2000"], &[])),
        [0, 10000, 0, 12500]
    );
}

#[test]
fn later_openai_models_can_be_told_to_cache_only_at_marks() {
    let store = &mut Store::default();
    let marks_only = |marks| Request {
        settings: Arc::new(Settings { cache_marks_only: true, ..Settings::default() }),
        ..request("gpt-5.6-sol", &["8000"], &["2000"], marks)
    };
    assert_eq!(send(store, 0, &marks_only(&[])), [0, 0, 10000, 10000]);
    assert_eq!(send(store, 10, &marks_only(&[(MarkAt::System(0), None)])), [0, 8000, 2000, 12000]);
    assert_eq!(send(store, 20, &marks_only(&[(MarkAt::System(0), None)])), [8000, 0, 2000, 2800]);
}

#[test]
fn each_model_has_its_own_minimum() {
    let minimums = [
        ("claude-opus-5", 512),
        ("claude-sonnet-5-5", 512),
        ("claude-sonnet-5", 1024),
        ("claude-opus-4-8", 1024),
        ("claude-sonnet-4-20250514", 1024),
        ("anthropic/claude-opus-4.7", 2048),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 4096),
        ("gpt-5-2025-08-07", 1024),
        ("gemini-2.5-flash", 2048),
        ("gemini-3-pro-preview", 4096),
        ("mistral-small-latest", 128),
    ];
    for (model, minimum) in minimums {
        for (size, read) in [(minimum - 1, 0), (minimum, minimum)] {
            let request = request(model, &[], &[&size.to_string()], &[(MarkAt::Automatic, None)]);
            let store = &mut Store::default();
            send_as(store, 0, None, &request);
            assert_eq!(send_as(store, 10, None, &request).cache_read, read, "{model}");
        }
    }
}

#[test]
fn copies_of_a_conversation_share_only_the_system_prompt() {
    let marks = [(MarkAt::System(0), None), (MarkAt::FromEnd(0), None)];
    let (store, request) = (&mut Store::default(), request(CLAUDE, &["2000"], &["1000"], &marks));
    send_as(store, 0, Some(1), &request);
    assert_eq!(send_as(store, 10, Some(2), &request).cache_read, 2000);
    assert_eq!(send_as(store, 10, Some(1), &request).cache_read, 3000);
}

#[test]
fn expired_entries_are_freed_and_live_ones_are_bounded() {
    let request = request(CLAUDE, &[], &["2000"], &[(MarkAt::Automatic, None)]);
    let fill = |conversations: u64, each_second: u64| {
        let mut store = Store::default();
        (0..conversations)
            .for_each(|owner| _ = send_as(&mut store, owner / each_second, Some(owner), &request));
        (store.len(), store.overflowed)
    };
    assert!(matches!(fill(20_000, 1), (..=1024, false)));
    assert!(matches!(fill(280_000, 2_000), (100_000..=262_144, true)));
}

#[test]
fn a_recorded_split_follows_its_blocks_to_their_new_sizes() {
    let sections = |system, user: &[&str]| sizes(&request(CLAUDE, &[system], user, &[]));
    let recorded = sections("2000", &["100", "200", "500"]);
    let split = Split { read: 2300, write: 500, write_long: 0 };
    let carried = |sent: Sizes| {
        carry_over(split, &Sections::of(&recorded, recorded.total()), &Sections::of(&sent, sent.total()))
    };
    assert_eq!(carried(sections("2400", &["100", "200", "900"])), Split { read: 2700, write: 900, ..split });
    assert_eq!(carried(sections("2000", &["100", "500"])), Split { read: 2100, write: 500, ..split });
    assert_eq!(
        carried(sections("2000", &["100", "70", "200", "500"])),
        Split { read: 2370, write: 500, ..split }
    );
}

/// The same plan with an entry of its own for each prefix.
fn spelled_out(plan: &Plan) -> Plan {
    let Plan::AnyPrefix(plan) = plan else { panic!("the rules are those of any prefix") };
    let all = [plan.head, plan.history].into_iter().flat_map(|it| (0..it.len).map(move |at| (it, at)));
    let mut all: Vec<_> = all.map(|(steps, at)| (plan.layout.step(steps.in_head, at), steps, at)).collect();
    let writes = all.iter().filter(|(_, steps, at)| *at >= steps.too_short);
    let writes =
        writes.map(|&(stop, ..)| Write { stop, ttl_seconds: plan.ttl_seconds, long: false }).collect();
    all.sort_by_key(|&(stop, steps, at)| {
        (u64::MAX - stop.tokens, plan.layout.is_within_text(steps.in_head, at))
    });
    Plan::AtMarks(AtMarks { probes: all.into_iter().map(|(stop, ..)| stop).collect(), writes })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn chains_hold_what_an_entry_for_each_prefix_would(
        requests in crate::shared::samples::requests(),
        minimum in select(&[1, 400, 900][..]),
        sends in prop::collection::vec(
            (0..4usize, select(&[0, 1, 3, 40, 70, 200][..]), 0..5u64, 0..3u64, 80..120u64, 0..6u32),
            1..60,
        ),
    ) {
        let (mut chains, mut entries, mut now, mut next) = (Store::default(), Store::default(), 0, 0);
        let (rules, model) = (CacheRules::AnyPrefix { minimum, step: 1, ttl_seconds: 100, published: true }, "gpt-5".into());
        for (skipped, waited, delay, owner, percent, lifetime) in sends {
            (now, next) = (now + waited, next + skipped);
            let settings = Settings { cache_ttl_seconds: (lifetime == 0).then_some(50), ..Settings::default() };
            let request = Request { settings: settings.into(), ..requests[next % requests.len()].clone() };
            let sizes = Sizes::of(Protocol::OpenAiResponses, &model, &request);
            let plan = Plan::of(rules, &model, &request, &sizes, sizes.total() * percent / 100);
            let send = |store: &mut Store, plan: &Plan| {
                let (now, owner) = (Duration::from_secs(now), owner.checked_sub(1));
                let found = store.look_up(now, owner, plan);
                store.keep(now, now + Duration::from_secs(delay), owner, plan, found);
                (found.split.read, store.len())
            };
            prop_assert_eq!(send(&mut chains, &plan), send(&mut entries, &spelled_out(&plan)));
        }
    }
}
