use serde_json::json;
use toolfare_wire::Protocol::{Anthropic, Gemini, Ollama, OpenAiChat, OpenAiResponses};
use toolfare_wire::{CountRoute, Route, describe_server};

use crate::samples::parse;

const VERTEX: &str = "https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers";

#[test]
fn generations_are_known_under_any_host_or_prefix() {
    for (url, protocol, model, stream) in [
        ("https://api.groq.com/openai/v1/chat/completions", OpenAiChat, None, false),
        ("<API_BASE>/chat/completions/", OpenAiChat, None, false),
        ("/openai/deployments/mine/chat/completions?api-version=1", OpenAiChat, Some("mine"), false),
        ("/v1/responses", OpenAiResponses, None, false),
        ("/v1/messages?beta=true", Anthropic, None, false),
        ("<API_BASE>/messages", Anthropic, None, false),
        ("/model/us.anthropic.claude-v1%3A0/invoke", Anthropic, Some("us.anthropic.claude-v1:0"), false),
        (&format!("{VERTEX}/anthropic/models/claude@1:streamRawPredict"), Anthropic, Some("claude@1"), true),
        (&format!("{VERTEX}/google/models/g:generateContent"), Gemini, Some("g"), false),
        ("/v1beta/models/g%3AstreamGenerateContent?key=k&alt=sse", Gemini, Some("g"), true),
        ("http://localhost:11434/api/generate", Ollama, None, false),
    ] {
        let route = Route::of(url).expect(url);
        assert_eq!(
            (route.protocol, route.model.as_deref(), route.stream),
            (protocol, model, stream),
            "{url}"
        );
    }
}

#[test]
fn other_traffic_is_no_generation() {
    for url in [
        "",
        "http://localhost:11434",
        "/v1/embeddings",
        "/v1/models",
        "/v1/responses/resp_1",
        "/v1/responses/input_tokens",
        "/v1/chat/completions/chatcmpl-1/messages",
        "/v1/threads/thread_1/messages",
        "/v1/messages/count_tokens",
        "/v1/messages/batches",
        "/v1beta/models/g:countTokens",
        "/v1beta/models/g:embedContent",
        &format!("{VERTEX}/anthropic/models/count-tokens:rawPredict"),
    ] {
        assert_eq!(Route::of(url), None, "{url}");
    }
}

#[test]
fn token_counts_are_read_and_answered_in_each_protocols_words() {
    let contents = json!([{"parts": [{"text": "hi"}]}]);
    for (url, body, expected) in [
        (
            "/v1/responses/input_tokens",
            json!({"model": "m", "input": "hi"}),
            json!({"object": "response.input_tokens", "input_tokens": 7}),
        ),
        (
            "/v1/messages/count_tokens",
            json!({"model": "m", "messages": [{"role": "user", "content": "hi"}]}),
            json!({"input_tokens": 7}),
        ),
        ("/v1beta/models/m:countTokens", json!({"contents": contents}), json!({"totalTokens": 7})),
        (
            "/v1beta/models/m:countTokens",
            json!({"generateContentRequest": {"contents": contents}}),
            json!({"totalTokens": 7}),
        ),
    ] {
        let route = CountRoute::of(url).unwrap();
        let request = route.decode_request(body.to_string().as_bytes()).unwrap();
        assert_eq!((request.model.as_str(), request.history().count()), ("m", 1));
        assert_eq!(parse(&route.encode_count(7)), expected);
    }
}

#[test]
fn models_are_listed_where_each_sdk_looks() {
    for (url, place, expected) in [
        ("/v1/models?limit=20", "/data/1/id", "b"),
        ("/v1/models/qwen3:4b", "/id", "qwen3:4b"),
        ("/v1beta/models", "/models/0/name", "models/a"),
        ("/v1beta/models/c", "/name", "models/c"),
        ("/v1/models", "/models/1/name", "models/b"),
        ("/v1/models/c", "/name", "models/c"),
        ("/api/tags", "/models/1/model", "b"),
        ("/api/show", "/capabilities/1", "tools"),
    ] {
        assert_eq!(parse(&describe_server(url, &["a", "b"]).unwrap()).pointer(place).unwrap(), expected);
    }
    assert_eq!(describe_server("/v1/models/g:generateContent", &[]), None);
}

#[test]
fn only_openai_wants_the_version_in_its_base_url() {
    let first = |protocol: toolfare_wire::Protocol| protocol.base_url_variables("http://h:1/").remove(0);
    assert_eq!(first(OpenAiChat), ("OPENAI_BASE_URL", "http://h:1/v1".into()));
    assert_eq!(first(Anthropic), ("ANTHROPIC_BASE_URL", "http://h:1".into()));
}

#[test]
fn a_key_goes_in_its_providers_header() {
    for (protocol, name, value) in [
        (OpenAiResponses, "authorization", "Bearer k"),
        (Anthropic, "x-api-key", "k"),
        (Gemini, "x-goog-api-key", "k"),
    ] {
        assert!(protocol.request_headers(Some("k")).contains(&(name, value.into())));
        assert!(protocol.request_headers(None).iter().all(|(header, _)| *header != name));
    }
}
