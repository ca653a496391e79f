use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;
use toolfare_wire::Protocol::{self, Anthropic, Gemini, Ollama, OpenAiChat, OpenAiResponses};
use toolfare_wire::{
    CacheMark, MarkAt, Message, Part, Quota, QuotaState, RateLimit, Refusal, Request, Role, retry_after,
};

use crate::samples::{call, parse, result, text};

/// A request with one message for each part.
fn history(parts: impl IntoIterator<Item = Part>) -> Request {
    let message = |part: Part| match part {
        Part::Call(_) => Message::new(Role::Assistant, [part]),
        Part::Result(_) => Message::new(Role::Tool, [part]),
        _ => Message::new(Role::User, [part]),
    };
    Request {
        system: ["s".into()].into(),
        messages: parts.into_iter().map(message).collect(),
        ..Request::default()
    }
}

fn assert_refused(protocol: Protocol, request: &Request, words: &str, param: &str) {
    let error = protocol.validate(request).unwrap_err();
    assert!(error.message.contains(words), "{protocol}: {}", error.message);
    assert_eq!((error.status, error.param.as_str()), (400, param));
}

#[test]
fn a_result_needs_its_call() {
    let request = history([text("Go"), result("c", "f", "1")]);
    assert_refused(OpenAiChat, &request, "must be a response to a preceeding message", "messages.[2].role");
    assert_refused(
        OpenAiResponses,
        &request,
        "No tool call found for function call output with call_id c.",
        "input",
    );
    assert_refused(Anthropic, &request, "messages.1.content.0: unexpected `tool_use_id`", "");
    assert_refused(Gemini, &request, "comes immediately after a function call turn", "");
    assert_eq!(Ollama.validate(&request), Ok(()));
    assert_eq!(
        OpenAiResponses.validate(&Request { previous_response_id: Some("r".into()), ..request }),
        Ok(())
    );
}

#[test]
fn a_call_needs_its_result() {
    let request = history([text("Go"), call("c", "f", "{}"), text("Well?")]);
    assert_refused(OpenAiChat, &request, "must be followed by tool messages", "messages");
    assert_refused(OpenAiResponses, &request, "No tool output found for function call c.", "input");
    assert_refused(
        Anthropic,
        &request,
        "messages.1: `tool_use` ids were found without `tool_result` blocks",
        "",
    );
    assert_refused(Gemini, &request, "number of function response parts is equal", "");
}

#[test]
fn anthropic_takes_no_text_ahead_of_results() {
    let request = history([text("Go"), call("c", "f", "{}"), text("Here:"), result("c", "f", "1")]);
    assert_refused(Anthropic, &request, "immediately after: c", "");
    assert_eq!(OpenAiResponses.validate(&request), Ok(()));
}

#[test]
fn anthropic_takes_four_marks_with_the_longest_lived_first() {
    let marked = |ttls: &[u32]| {
        let mark = |(i, ttl): (usize, &u32)| CacheMark { at: MarkAt::FromEnd(i), ttl_seconds: Some(*ttl) };
        Request {
            cache_marks: ttls.iter().rev().enumerate().map(mark).collect(),
            ..history(vec![text("a"); 5])
        }
    };
    assert_eq!(Anthropic.validate(&marked(&[3600, 300, 300, 300])), Ok(()));
    assert_refused(Anthropic, &marked(&[300; 5]), "A maximum of 4 blocks", "");
    assert_refused(Anthropic, &marked(&[300, 3600]), "must not come after", "");
}

fn token_limit(wait: Option<Duration>) -> Refusal<'static> {
    Refusal::RateLimit(RateLimit {
        model: "m",
        quota: Quota::InputTokens,
        limit: 30_000,
        used: 29_937,
        requested: 385,
        wait,
    })
}

#[test]
fn a_rate_limit_is_worded_as_its_provider_words_it() {
    let body = |protocol: Protocol, millis: Option<u64>| {
        parse(&protocol.encode_error(&protocol.refuse(token_limit(millis.map(Duration::from_millis)))))["error"].take()
    };
    for (millis, ending) in [
        (Some(644), "(TPM): Limit 30000, Used 29937, Requested 385. Please try again in 644ms."),
        (Some(18_642), " 18.642s."),
        (Some(3890), " 3.89s."),
        (Some(86_400), " 1m26.4s."),
        (None, "(TPM): Limit 30000, Requested 385."),
    ] {
        let error = body(OpenAiChat, millis);
        assert!(error["message"].as_str().unwrap().ends_with(ending), "{error}");
        assert_eq!((&error["type"], &error["code"]), (&json!("tokens"), &json!("rate_limit_exceeded")));
    }
    let message =
        "This request would exceed the rate limit for your organization of 30,000 input tokens per minute.";
    assert_eq!(body(Anthropic, Some(1)), json!({"type": "rate_limit_error", "message": message}));
    let error = body(Gemini, Some(47_000));
    assert_eq!(
        (&error["status"], &error["details"][0]["retryDelay"]),
        (&json!("RESOURCE_EXHAUSTED"), &json!("47s"))
    );
}

#[test]
fn a_client_reads_back_the_refusal_that_was_sent() {
    let refusals = [
        Refusal::ContextOverflow { tokens: 9, limit: 8 },
        token_limit(None),
        Refusal::Overloaded,
        Refusal::ServerError,
        Refusal::TooLarge,
        Refusal::BadRequest("bad"),
        Refusal::NotFound("gone"),
    ];
    for (protocol, overloaded) in
        [(OpenAiChat, 503), (OpenAiResponses, 503), (Anthropic, 529), (Gemini, 503), (Ollama, 503)]
    {
        for (refusal, status) in refusals.into_iter().zip([400, 429, overloaded, 500, 413, 400, 404]) {
            let error = protocol.refuse(refusal);
            assert_eq!(
                protocol.decode_response(status, &protocol.encode_error(&error)).unwrap().0.error,
                Some(error)
            );
        }
    }
}

#[test]
fn quotas_are_reported_in_each_providers_headers() {
    let state = |quota, limit, remaining, millis| QuotaState {
        quota,
        limit,
        remaining,
        until_full: Duration::from_millis(millis),
    };
    let quotas = [
        state(Quota::Requests, 500, 499, 120),
        state(Quota::InputTokens, 30_000, 29_889, 222),
        state(Quota::OutputTokens, 8000, 6400, 12_000),
    ];
    for (protocol, name, value) in [
        (OpenAiChat, "x-ratelimit-reset-requests", "120ms"),
        (OpenAiChat, "x-ratelimit-remaining-tokens", "29889"),
        (Anthropic, "anthropic-ratelimit-requests-remaining", "499"),
        (Anthropic, "anthropic-ratelimit-output-tokens-remaining", "6000"),
        (Anthropic, "anthropic-ratelimit-tokens-limit", "38000"),
        (Anthropic, "anthropic-ratelimit-tokens-reset", "1970-01-01T00:00:12Z"),
    ] {
        assert!(protocol.quota_headers(&quotas, UNIX_EPOCH).contains(&(name, value.into())), "{name}");
    }
}

#[test]
fn a_client_learns_the_limits_that_are_advertised() {
    let header = |name: &str| match name {
        "x-ratelimit-limit-requests" => Some("500"),
        "x-ratelimit-limit-tokens" => Some("0"),
        "anthropic-ratelimit-input-tokens-limit" => Some("2000000"),
        "anthropic-ratelimit-output-tokens-limit" => Some("many"),
        _ => None,
    };
    assert_eq!(Protocol::OpenAiChat.advertised_limits(header), [(Quota::Requests, 500)]);
    assert_eq!(Protocol::Anthropic.advertised_limits(header), [(Quota::InputTokens, 2_000_000)]);
}

#[test]
fn a_client_learns_the_wait_that_is_advertised() {
    let wait = Duration::from_micros(1_200_400);
    for (protocol, millis) in [(OpenAiChat, Some(1201)), (Anthropic, Some(2000)), (Gemini, None)] {
        let headers = protocol.retry_headers(wait);
        let header =
            |name: &str| headers.iter().find(|(key, _)| *key == name).map(|(_, value)| value.as_str());
        assert_eq!(retry_after(header, UNIX_EPOCH), millis.map(Duration::from_millis));
        assert_eq!(protocol.advertised_wait(wait), millis.map(Duration::from_millis));
    }
}

#[test]
fn retry_after_may_be_a_date_or_rubbish() {
    for (value, seconds) in
        [("Thu, 01 Jan 1970 00:01:00 GMT", Some(60)), ("-1", None), ("NaN", None), ("soon", None)]
    {
        let wait = retry_after(|name| (name == "retry-after").then_some(value), UNIX_EPOCH);
        assert_eq!(wait, seconds.map(Duration::from_secs), "{value}");
    }
}
