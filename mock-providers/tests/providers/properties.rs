use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use toolfare_fixtures::{Trace, Trip};
use toolfare_mock_providers::{Call, Provider};
use toolfare_wire::{CacheMark, MarkAt, Part, Protocol, Reply, Route, ToolCall, ToolResult, Usage};

use crate::support::*;

fn model() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&[CLAUDE, GPT, "gpt-5.6-sol", "gemini-2.5-flash"][..])
}

fn usage() -> impl Strategy<Value = Usage> {
    (0..3000u64, 0..3000u64, 0..3000u64, 0..3000u64).prop_map(|(plain, cache_read, short, long)| Usage {
        cache_read,
        cache_write: short + long,
        cache_write_long: long,
        ..tokens(plain + cache_read + short + long, 40)
    })
}

fn mark() -> impl Strategy<Value = CacheMark> {
    let places = (0..4usize).prop_flat_map(|index| {
        prop::sample::select(vec![
            MarkAt::Tool(index),
            MarkAt::System(index),
            MarkAt::FromEnd(index),
            MarkAt::Automatic,
        ])
    });
    (places, prop::option::of(Just(3600))).prop_map(|(at, ttl_seconds)| CacheMark { at, ttl_seconds })
}

/// The refund, with a round for each size of result.
fn with_rounds(model: &str, sizes: &[usize]) -> Trace {
    let mut trace = refund(model);
    let prompt = trace.trips[0].prompt.clone();
    let round = |(number, size): (usize, &usize)| {
        let (id, arguments) = (format!("call_{number}").into(), format!(r#"{{"order":{number}}}"#).into());
        let call = ToolCall { id, name: "find_order".into(), arguments, ..ToolCall::default() };
        let results = vec![ToolResult::answering(&call, filler(*size))];
        Trip { results, ..Trip::new(prompt.clone(), Reply::of([Part::Call(call)])) }
    };
    trace.trips.splice(1..1, sizes.iter().enumerate().map(round));
    trace
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_cached_shares_fit_inside_the_input(
        model in model(),
        usages in prop::collection::vec(prop::option::of(usage()), 3),
        marks in prop::collection::vec(mark(), 0..4),
        sizes in prop::collection::vec(0..3000usize, 3),
        drop_a_round: bool,
        cache in prop::sample::select(&["recorded", "modelled", "off"][..]),
    ) {
        let mut trace = refund(model);
        trace.trips.iter_mut().zip(usages).for_each(|(trip, usage)| trip.usage = usage);
        trace.pin_bills();
        for (trip, size) in trace.trips.iter_mut().zip(&sizes) {
            Arc::make_mut(&mut trip.prompt.system)[0] = filler(sizes[0]).into();
            trip.results.iter_mut().for_each(|result| result.content = filler(*size).into());
            trip.prompt.cache_marks = marks.clone();
        }
        if drop_a_round {
            trace.trips.remove(1);
        }
        for answer in play(&trace, &format!("cache = '{cache}'")) {
            let usage = answer.bill.usage;
            prop_assert!(usage.cache_read + usage.cache_write <= usage.input, "{usage:?}");
            prop_assert!(usage.cache_write_long <= usage.cache_write, "{usage:?}");
        }
    }

    /// A thread remembers the bytes, messages and counts of what it was sent. A new thread has none of them.
    #[test]
    fn a_resent_history_gets_the_answer_and_bill_of_one_never_seen(
        model in model(),
        protocol in prop::sample::select(&Protocol::ALL[..]),
        sizes in prop::collection::vec(1..900usize, 6),
        sends in prop::collection::vec((0..9usize, 0..12usize), 1..12),
        has_trace: bool,
    ) {
        let trace = with_rounds(model, &sizes);
        let traces = Vec::from_iter(has_trace.then_some(&trace));
        let [resent_to, new_to] = [(); 2].map(|()| provider(&traces, "cache = 'modelled'"));
        for (step, (trip, changed_round)) in sends.into_iter().enumerate() {
            let mut sizes = sizes.clone();
            sizes.get_mut(changed_round).into_iter().for_each(|size| *size += 50);
            let mut request = request(&with_rounds(model, &sizes), trip);
            request.cache_marks = vec![CacheMark { at: MarkAt::FromEnd(0), ttl_seconds: None }];
            let (path, body) = protocol.encode_request(&request);
            let answer = |provider: &Provider| {
                let request = Route::of(&path).unwrap().decode_request(&body).unwrap();
                let call = Call { protocol, request: &request, place: None, attempt: 0 };
                let answer = provider.handle(Duration::from_secs(20 * step as u64), call).unwrap();
                (answer.reply, answer.bill.usage, answer.bill.cost_usd, answer.pace.done)
            };
            let afresh = std::thread::scope(|scope| scope.spawn(|| answer(&new_to)).join().unwrap());
            prop_assert_eq!(answer(&resent_to), afresh);
        }
    }

    #[test]
    fn a_quota_admits_no_more_than_it_holds_and_refills(
        model in model(),
        calls in prop::collection::vec((0..4000u64, 1..9000u64), 1..80),
    ) {
        let trace = usage_only(model, &calls.iter().map(|&(_, input)| tokens(input, 1)).collect::<Vec<_>>());
        let (provider, request) = (provider(&[&trace], "quota.input_tpm = 12000"), request(&trace, 0));
        let (mut now, mut admitted) = (0, 0);
        for (trip, (gap, input)) in calls.into_iter().enumerate() {
            now += gap;
            if let Err(rejection) = send_at(&provider, now, &request, trip) {
                now += rejection.retry_after.unwrap().as_micros().div_ceil(1000) as u64;
                prop_assert!(send_at(&provider, now, &request, trip).is_ok(), "refused after the wait it named");
            }
            admitted += input;
            prop_assert!(admitted <= 12_000 + now / 5);
        }
    }

    #[test]
    fn no_more_requests_run_than_there_are_slots_and_none_waits_for_an_idle_one(
        slots in 1..5usize,
        calls in prop::collection::vec((0..300u64, 1..900u64), 1..40),
    ) {
        let trace = usage_only(GPT, &calls.iter().map(|&(_, output)| tokens(1, output)).collect::<Vec<_>>());
        let toml = format!("slots = {slots}\nlatency = {{ first_token = '0ms', per_output_token = '1ms' }}");
        let (provider, request) = (provider(&[&trace], &toml), request(&trace, 0));
        let (mut now, mut ends) = (0, Vec::new());
        for (trip, (gap, _)) in calls.into_iter().enumerate() {
            now += gap;
            let pace = send_at(&provider, now, &request, trip).unwrap().pace;
            let start = now + pace.queued.as_millis() as u64;
            let unfinished = |at: u64| ends.iter().filter(|end| **end > at).count();
            prop_assert!(unfinished(start) < slots);
            prop_assert!(start == now || unfinished(start - 1) >= slots);
            ends.push(now + pace.done.as_millis() as u64);
        }
    }
}
