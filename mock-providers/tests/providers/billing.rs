use std::sync::Arc;

use serde_json::json;
use toolfare_fixtures::Trace;
use toolfare_mock_providers::Basis::{Modelled, Recorded, Recounted};
use toolfare_mock_providers::{Answer, Basis, Block, Cause, prefix_break, tokens::estimate};
use toolfare_wire::{
    CacheMark, Finish, MarkAt, Part, Placeholder, Protocol, Request, Role, Settings, Text, Usage,
};

use crate::support::*;

fn bases(answer: &Answer) -> [Basis; 3] {
    [answer.bill.input_basis, answer.bill.output_basis, answer.bill.cost_basis]
}

fn with_longer_description(mut trace: Trace, extra: usize) -> Trace {
    trace.pin_bills();
    for trip in &mut trace.trips {
        Arc::make_mut(&mut trip.prompt.tools)[0].description =
            format!("Finds an order.{}", filler(extra)).into();
    }
    trace
}

/// Each trip reads what the one before sent, and writes the rest.
fn cached_refund() -> Trace {
    let mut trace = refund(CLAUDE);
    let mut cache_read = 0;
    for (trip, request) in trace.trips.iter_mut().zip(refund(CLAUDE).requests()) {
        let sizes = estimate(Protocol::Anthropic, &request);
        let cached = sizes.total() - sizes.closing;
        trip.usage =
            Some(Usage { cache_read, cache_write: cached - cache_read, ..tokens(sizes.total(), 40) });
        trip.prompt.cache_marks = vec![CacheMark { at: MarkAt::Automatic, ttl_seconds: None }];
        cache_read = cached;
    }
    trace
}

#[test]
fn an_unchanged_trip_keeps_its_recorded_usage() {
    let trace = cached_refund();
    for (answer, trip) in play(&trace, "").iter().zip(&trace.trips) {
        assert_eq!((Some(answer.bill.usage), &answer.reply), (trip.usage, &trip.reply));
        assert_eq!(bases(answer), [Recorded; 3]);
    }
}

#[test]
fn what_costs_no_tokens_leaves_a_trip_unchanged() {
    let trace = refund(GPT);
    let mut request = Request { stream: true, stream_usage: true, ..request(&trace, 2) };
    let other = Some((Protocol::OpenAiChat, json!({ "temperature": 0 }).into()));
    request.settings = Arc::new(Settings { max_output_tokens: Some(900), other, ..Settings::default() });
    Arc::make_mut(&mut request.tools)[0].parameters =
        Some(json!({ "properties": { "order": { "type": "integer" } }, "type": "object" }).into());
    edit_history(&mut request, |part| match part {
        Part::Call(call) => call.id = "other".into(),
        Part::Result(result) => result.id = "other".into(),
        _ => {}
    });
    let answer = send(&provider(&[&trace], ""), &request, 2);
    assert_eq!((answer.bill.usage, bases(&answer)), (tokens(1200, 40), [Recorded; 3]));
}

#[test]
fn a_longer_tool_description_is_paid_for_on_every_trip() {
    let answers = play(&with_longer_description(refund(GPT), 1000), "");
    let input: u64 = answers.iter().map(|answer| answer.bill.usage.input).sum();
    assert_near((input - 3300) as f64, 3000.0, 0.05);
    assert_eq!(bases(&answers[0]), [Recounted, Recorded, Recounted]);
}

/// What the last trip saves when its first result is emptied. Each step is a result, and the tokens by which
/// the bill grew.
fn saved_by_a_cut(model: &str, steps: &[(Text, u64)]) -> f64 {
    let mut trace = refund(model);
    let (round, answer) = (trace.trips[1].clone(), trace.trips[2].clone());
    trace.trips.splice(1.., vec![round; steps.len() - 1].into_iter().chain([answer]));
    // Most of the first bill is for text that the trace lacks.
    let mut billed = 30_000;
    for (trip, (result, growth)) in trace.trips.iter_mut().zip(steps) {
        (trip.results[0].content, trip.usage) = (result.clone(), Some(tokens(billed, 0)));
        billed += growth;
    }
    trace.trips[steps.len()].usage = Some(tokens(billed, 0));
    trace.pin_bills();
    trace.trips[0].results[0].content = "".into();
    (billed - play(&trace, "")[steps.len()].bill.usage.input) as f64
}

#[test]
fn a_cut_is_scaled_by_the_conversations_bills_where_the_tokenizer_is_not_ours() {
    let steps = [13_000, 13_000, 13_000].map(|growth| (filler(10_000).into(), growth));
    assert_near(saved_by_a_cut(CLAUDE, &steps), 13_000.0, 0.01);
    assert_near(saved_by_a_cut(GPT, &steps), 10_000.0, 0.0);
}

#[test]
fn text_that_an_agent_added_unseen_does_not_scale_a_cut() {
    let steps = [14_000, 10_070, 10_070, 19_000].map(|growth| (filler(10_000).into(), growth));
    assert_near(saved_by_a_cut(CLAUDE, &steps[..1]), 10_000.0, 0.03);
    assert_near(saved_by_a_cut(CLAUDE, &steps), 10_000.0, 0.01);
}

#[test]
fn a_placeholder_saves_what_it_states_whatever_the_scale() {
    let mut steps = [8_000, 13_000, 13_000].map(|growth| (filler(10_000).into(), growth));
    steps[0].0 = Placeholder { name: "result", tokens: 8_000, bytes: None }.into();
    assert_near(saved_by_a_cut(CLAUDE, &steps), 8_000.0, 0.0);
}

#[test]
fn a_request_is_counted_afresh_after_another_for_the_same_trip() {
    let trace = refund(GPT);
    let provider = provider(&[&trace], "");
    let (same, longer) = (request(&trace, 0), request(&with_longer_description(trace.clone(), 500), 0));
    let inputs = [&same, &longer, &same].map(|request| send(&provider, request, 0).bill.usage.input);
    assert_eq!([inputs[0], inputs[2]], [1000, 1000]);
    assert_near(inputs[1] as f64, 1500.0, 0.01);
}

#[test]
fn growth_inside_a_cached_prefix_is_written_once_and_then_read() {
    let recorded = cached_refund();
    let answers = play(&with_longer_description(recorded.clone(), 1000), "");
    let [first, second] = [0, 1].map(|trip| (recorded.trips[trip].usage.unwrap(), answers[trip].bill.usage));
    let growth = first.1.input - first.0.input;
    assert_eq!((first.1.cache_read, first.1.cache_write), (0, first.0.cache_write + growth));
    assert_eq!((second.1.cache_read, second.1.cache_write), (first.1.cache_write, second.0.cache_write));
    assert_eq!(answers[1].bill.cost_basis, Modelled);
}

#[test]
fn the_cache_can_be_switched_off() {
    let trace = cached_refund();
    let answer = &play(&trace, "cache = 'off'")[1];
    assert_eq!(answer.bill.usage, tokens(trace.trips[1].usage.unwrap().input, 40));
    assert_eq!(bases(answer), [Recorded, Recorded, Modelled]);
}

#[test]
fn a_modelled_cache_shows_a_timestamp_breaking_the_prefix() {
    let mut trace = with_longer_description(cached_refund(), 2000);
    let steady = play(&trace, "cache = 'modelled'");
    assert_eq!(steady[1].bill.usage.cache_read, steady[0].bill.usage.cache_write);
    assert!(steady[1].bill.usage.cache_read > 2000);
    assert_eq!(prefix_break(&request(&trace, 0), &request(&trace, 1)), None);

    for (second, trip) in trace.trips.iter_mut().enumerate() {
        trip.prompt.system = [format!("It is 09:00:0{second}. You handle returns.").into()].into();
    }
    assert_eq!(play(&trace, "cache = 'modelled'")[1].bill.usage.cache_read, 0);
    assert_eq!(
        prefix_break(&request(&trace, 0), &request(&trace, 1)).unwrap().to_string(),
        r#"the system prompt: "It is 09:00:00. You handle returns." became "It is 09:00:01. You handle returns.""#
    );
}

#[test]
fn a_break_names_the_first_block_that_differs() {
    let trace = refund(GPT);
    let broken = |edit: &dyn Fn(&mut Request)| {
        let mut next = request(&trace, 2);
        edit(&mut next);
        prefix_break(&request(&trace, 1), &next).unwrap().block
    };
    let added = |next: &mut Request| next.tools = [&[tool("email", "")], &next.tools[..]].concat().into();
    assert_eq!(broken(&added), Block::Tool { index: 0, name: "email".into() });
    assert_eq!(broken(&|next| next.model = "gpt-5".into()), Block::Model);
    assert_eq!(
        broken(&|next| _ = next.messages.to_mut().drain(1..3)),
        Block::Message { index: 1, role: Role::Assistant }
    );
}

#[test]
fn new_cache_marks_are_modelled_though_the_recording_had_none() {
    let mut trace = with_longer_description(refund(CLAUDE), 2000);
    for trip in &mut trace.trips {
        trip.prompt.cache_marks = vec![CacheMark { at: MarkAt::Tool(1), ttl_seconds: None }];
    }
    let usages: Vec<Usage> = play(&trace, "").iter().map(|answer| answer.bill.usage).collect();
    assert!(usages[0].cache_write > 2000);
    assert_eq!((usages[2].cache_read, usages[2].cache_write), (usages[0].cache_write, 0));
}

#[test]
fn an_unpaced_provider_reads_what_was_written_an_instant_ago() {
    let trace = with_longer_description(cached_refund(), 2000);
    let second_read = |provider| {
        [0, 1].map(|trip| send_unplaced(&provider, &request(&trace, trip)).unwrap().bill.usage.cache_read)[1]
    };
    assert_eq!(second_read(provider(&[&trace], "cache = 'modelled'")), 0);
    assert!(second_read(provider(&[&trace], "cache = 'modelled'").unpaced()) > 2000);
}

#[test]
fn an_unpaced_provider_ages_its_cache_by_the_recorded_time_in_every_conversation() {
    // An entry lasts 300 s from the start of the request that wrote it.
    for (reply_ms, is_read) in [(5_000.0, true), (20_000.0, false)] {
        let mut trace = with_longer_description(cached_refund(), 2000);
        (trace.trips[0].timing.total_ms, trace.trips[1].timing.gap_ms) = (Some(reply_ms), Some(290_000.0));
        let provider = provider(&[&trace], "cache = 'modelled'").unpaced();
        let read = |trip| send_unplaced(&provider, &request(&trace, trip)).unwrap().bill.usage.cache_read;
        let [_, first, _, second] = [0, 1, 0, 1].map(read);
        assert_eq!([first > 0, second > 0], [is_read; 2]);
    }
}

#[test]
fn a_changed_reply_is_billed_by_its_difference() {
    let mut trace = refund(GPT);
    trace.pin_bills();
    trace.trips[2].reply = text(&format!("Your order has been refunded.{}", filler(200)));
    let answer = &play(&trace, "")[2];
    assert_eq!((answer.bill.usage, bases(answer)), (tokens(1200, 240), [Recorded, Recounted, Recounted]));
}

#[test]
fn another_family_or_a_trip_without_usage_is_estimated_alone() {
    let mut trace = refund(GPT);
    let as_claude = Request { model: CLAUDE.into(), ..request(&trace, 0) };
    let answer = &play(&trace, "model = 'claude-sonnet-4-6'")[0];
    assert_eq!(answer.bill.usage.input, estimate(Protocol::OpenAiChat, &as_claude).total());
    assert_eq!((answer.bill.model.as_str(), bases(answer)), (CLAUDE, [Recounted, Modelled, Modelled]));

    trace.trips[0].usage = None;
    let answer = &play(&trace, "")[0];
    assert_eq!(answer.bill.usage.input, estimate(Protocol::OpenAiChat, &request(&trace, 0)).total());
    assert_eq!(bases(answer), [Recounted; 3]);
}

#[test]
fn naming_the_recorded_model_changes_nothing() {
    let mut trace = refund("my-deployment");
    trace.trips[0].reply.model = "gpt-4o-2024-08-06".into();
    for toml in ["", "model = 'gpt-4o'"] {
        let answer = &play(&trace, toml)[0];
        assert_eq!(bases(answer), [Recorded; 3]);
        assert_near(answer.bill.cost_usd.unwrap(), (1000.0 * 2.5 + 40.0 * 10.0) / 1e6, 1e-9);
    }
}

#[test]
fn tools_that_a_recording_left_out_are_not_paid_for_twice() {
    let (whole, mut spans) = (refund(GPT), refund(GPT));
    spans.trips.iter_mut().for_each(|trip| trip.prompt.tools = Arc::default());
    let answer = send_unplaced(&provider(&[&spans], ""), &request(&whole, 0)).unwrap();
    assert_eq!(answer.bill.usage.input, estimate(Protocol::OpenAiChat, &request(&whole, 0)).total());
}

#[test]
fn a_recorded_error_without_usage_costs_nothing() {
    let mut trace = refund("unlisted-model");
    (trace.trips[0].reply, trace.trips[0].usage) = (failure(429), None);
    let answer = &play(&trace, "")[0];
    assert_eq!((answer.bill.usage, answer.bill.cost_usd), (Usage::default(), Some(0.0)));
    assert_eq!(answer.reply.error.as_ref().unwrap().status, 429);
}

#[test]
fn a_trace_without_content_bills_its_recorded_usage() {
    let usage = Usage { cache_read: 8000, ..tokens(10_000, 100) };
    for (toml, basis) in [("", Recorded), ("cache = 'modelled'", Recorded), ("model = 'gpt-4o'", Modelled)] {
        let answer = &play(&usage_only(CLAUDE, &[usage]), toml)[0];
        assert_eq!((answer.bill.usage, bases(answer)), (usage, [basis; 3]));
    }
}

#[test]
fn among_billed_trips_one_with_neither_content_nor_usage_is_taken_to_be_free() {
    let mut trace = usage_only(CLAUDE, &[tokens(1, 1), tokens(1, 1)]);
    trace.trips[1].usage = None;
    let answer = &play(&trace, "")[1];
    assert_eq!((answer.bill.cost_usd, bases(answer)), (Some(0.0), [Modelled; 3]));
}

#[test]
fn a_trip_with_neither_content_nor_usage_has_an_unknown_cost() {
    let mut trace = usage_only(CLAUDE, &[tokens(1, 1)]);
    trace.trips[0].usage = None;
    let answer = &play(&trace, "")[0];
    assert_eq!((answer.bill.cost_usd, bases(answer)), (None, [Modelled; 3]));
}

#[test]
fn only_a_changed_request_can_overflow_the_window() {
    let trace = refund(GPT);
    let longer = |extra| request(&with_longer_description(trace.clone(), extra), 0);
    let small = provider(&[&trace], "context_window = 500");
    assert!(send_at(&small, 0, &request(&trace, 0), 0).is_ok());
    assert_eq!(send_at(&small, 0, &longer(1), 0).unwrap_err().cause, Cause::ContextWindow);

    let refused = send_at(&provider(&[&trace], ""), 0, &longer(128_000), 0).unwrap_err().error;
    assert_eq!((refused.status, refused.code.as_str()), (400, "context_length_exceeded"));
    assert!(refused.message.contains("128000 tokens"));
}

#[test]
fn without_traces_every_request_gets_generated_text() {
    let (provider, mut request) = (provider(&[], "reply_tokens = 12"), request(&refund(GPT), 1));
    let answer = send_unplaced(&provider, &request).unwrap();
    assert_eq!(answer.reply.parts[0].as_text().unwrap().split(' ').count(), 12);
    assert_eq!(answer.bill.usage, tokens(estimate(Protocol::OpenAiChat, &request).total(), 12));

    request.settings = Arc::new(Settings { max_output_tokens: Some(5), ..Settings::default() });
    let answer = send_unplaced(&provider, &request).unwrap();
    assert_eq!((answer.bill.usage.output, answer.reply.finish), (5, Finish::Length));
}

#[test]
fn a_trace_recorded_on_vertex_is_counted_without_the_syntax_of_its_tools() {
    let input_at = |host: &str| {
        let mut trace = refund("gemini-2.5-flash");
        for trip in &mut trace.trips {
            (trip.usage, trip.prompt.host) = (None, Some(host.into()));
        }
        play(&trace, "")[0].bill.usage.input
    };
    assert!(
        input_at("europe-west4-aiplatform.googleapis.com") < input_at("generativelanguage.googleapis.com")
    );
}
