//! `toolfare record`, on loopback.
#![cfg(unix)]

mod again;
mod command;
mod features;
mod rig;
mod secrets;

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Folder, mean};
use rig::{Listening, Peer, Upstream};

const CHAT: &str = "POST /v1/chat/completions";

fn question(text: &str, stream: bool) -> String {
    json!({"model": "gpt-4o", "stream": stream, "messages": [{"role": "user", "content": text}]}).to_string()
}

fn completion(message: Value, input: u64, output: u64) -> String {
    let usage = json!({"prompt_tokens": input, "completion_tokens": output});
    json!({"model": "gpt-4o", "choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})
        .to_string()
}

fn answer(text: &str) -> String {
    completion(json!({"role": "assistant", "content": text}), 10, 5)
}

fn delta(text: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {"role": "assistant", "content": text}}]})
}

/// Ends the events, but not the HTTP response.
fn end_events(provider: &mut Peer) {
    provider.event(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}));
    provider.event(json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}));
    provider.event("[DONE]");
}

fn trips(folder: &Folder, name: &str) -> Value {
    serde_json::from_str::<Value>(&folder.read(&format!("traces/{name}.json"))).unwrap()["trips"].take()
}

fn started() -> (Folder, Upstream, Listening) {
    let (folder, upstream) = (Folder::new(), Upstream::new());
    let proxy = Listening::recorder(&folder, &upstream.url(), &[]);
    (folder, upstream, proxy)
}

#[test]
fn each_event_reaches_the_client_before_the_next_is_sent() {
    let (folder, upstream, proxy) = started();
    let mut client = proxy.send(CHAT, &question("Count.", true));
    let (mut provider, _) = upstream.accept();
    provider.begin_stream();
    client.until("\r\n\r\n");
    for word in ["", "one ", "two"] {
        provider.event(delta(word));
        client.until(&format!("{}\n", delta(word)));
    }
    end_events(&mut provider);
    client.until("[DONE]\n");
    proxy.stop();

    let trip = &trips(&folder, "recording1")[0];
    assert_eq!(trip["reply"], json!({"text": "one two"}));
    assert_eq!(trip["usage"], json!({"input": 10, "output": 5}));
    let time = |name: &str| trip["timing"][name].as_f64().unwrap();
    assert!(0.0 < time("first_token_ms") && time("first_token_ms") < time("total_ms"), "{trip}");
}

#[test]
fn a_client_that_hangs_up_stops_the_provider_and_a_role_is_no_first_token() {
    let (folder, upstream, proxy) = started();
    let mut client = proxy.send(CHAT, &question("Count.", true));
    let (mut provider, _) = upstream.accept();
    provider.begin_stream();
    provider.event(delta(""));
    client.until("}\n");
    drop(client);
    assert_eq!(provider.rest(), "");
    proxy.stop();

    let trip = &trips(&folder, "recording1")[0];
    assert_eq!((&trip["reply"]["finish"], &trip["timing"]["first_token_ms"]), (&json!("cut"), &Value::Null));
}

#[test]
fn a_stream_that_breaks_off_is_not_passed_on_as_whole() {
    let (folder, upstream, proxy) = started();
    let mut client = proxy.send(CHAT, &question("Count.", true));
    let (mut provider, _) = upstream.accept();
    provider.begin_stream();
    provider.event(delta("one"));
    client.until("}\n\n\r\n");
    drop(provider);
    assert_eq!(client.rest(), "", "a last chunk would mean that the reply is whole");
    proxy.stop();
    assert_eq!(trips(&folder, "recording1")[0]["reply"], json!({"text": "one", "finish": "cut"}));
}

#[test]
fn a_killed_recorder_keeps_every_reply_that_a_client_has_and_the_next_one_adds_to_them() {
    let (folder, upstream, proxy) = started();
    let mut plain = proxy.send(CHAT, &question("Name a river.", false));
    upstream.answer("200 OK", answer("The Elbe."));
    plain.message();
    let _waiting = (proxy.send(CHAT, &question("Who is still thinking?", false)), upstream.accept());
    let mut streamed = proxy.send(CHAT, &question("Count to one, please.", true));
    let (mut provider, _) = upstream.accept();
    provider.begin_stream();
    provider.event(delta("one"));
    end_events(&mut provider);
    streamed.until("[DONE]\n");
    assert_eq!(proxy.end(libc::SIGKILL).0, None);

    let measured = |conversations: u64| {
        let variant = &folder.json(&["run", "traces"])["variants"][0];
        assert_eq!(variant["outcomes"]["completed"], conversations, "{variant}");
        assert_eq!(variant["conversations"], conversations);
        assert_eq!(mean(variant, "input_tokens"), 10.0);
    };
    measured(2);
    for conversations in [3, 4] {
        let proxy = Listening::recorder(&folder, &upstream.url(), &[]);
        let mut client = proxy.send(CHAT, &question("Name a river.", false));
        upstream.answer("200 OK", answer("The Oder."));
        client.message();
        proxy.stop();
        measured(conversations);
    }
}

#[test]
fn a_compressed_reply_is_passed_on_as_it_came_and_recorded_unpacked() {
    let (folder, upstream, proxy) = started();
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(answer("Grüße").as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    let mut client = proxy.send(&format!("{CHAT}\r\naccept-encoding: gzip"), &question("Greet me.", false));
    upstream.answer("200 OK\r\ncontent-encoding: gzip", &packed);
    let (head, body) = client.message();
    assert!(head.contains("content-encoding: gzip") && body == packed, "{head}");
    proxy.stop();
    assert_eq!(trips(&folder, "recording1")[0]["reply"]["text"], "Grüße");
}

#[test]
fn other_traffic_and_redirects_pass_untouched() {
    let (folder, upstream, elsewhere) = (Folder::new(), Upstream::new(), Upstream::new());
    let proxy = Listening::recorder(&folder, &format!("{}/v1", upstream.url()), &[]);

    let mut client = proxy.send("PUT /v1/files/a%2Fb?x=1\r\naccept-encoding: br\r\nx-team: blue", "bytes");
    let request = upstream.answer("418 Teapot\r\nx-kind: pot", "short and stout");
    let host = format!("host: {}", &upstream.url()["http://".len()..]);
    for kept in ["PUT /v1/files/a%2Fb?x=1 ", &host, "accept-encoding: br", "x-team: blue", "\r\n\r\nbytes"] {
        assert!(request.contains(kept), "no {kept} in {request}");
    }
    let response = client.text();
    assert!(
        ["418", "x-kind: pot", "short and stout"].iter().all(|kept| response.contains(kept)),
        "{response}"
    );

    let mut client = proxy.send(CHAT, &question("Where?", false));
    let location = format!("location: {}/v1/chat/completions", elsewhere.url());
    upstream.answer(&format!("307 Temporary Redirect\r\n{location}"), "");
    assert!(client.text().contains(&location));
    elsewhere.0.set_nonblocking(true).unwrap();
    assert!(elsewhere.0.accept().is_err(), "the redirect was followed");

    assert!(proxy.stop().contains("Passed on 1 other request"));
    assert_eq!(std::fs::read_dir(folder.path().join("traces")).unwrap().count(), 0);
}

#[test]
fn an_upgraded_connection_carries_bytes_both_ways() {
    let (_folder, upstream, proxy) = started();
    let upgrade = "connection: upgrade\r\nupgrade: websocket";
    let mut client = proxy.send(&format!("GET /v1/realtime\r\n{upgrade}"), "");
    let (mut provider, request) = upstream.accept();
    assert!(request.contains("upgrade: websocket"), "{request}");
    provider.write(format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}\r\n\r\n"));
    assert!(client.text().starts_with("HTTP/1.1 101"));
    client.write("ping\n");
    assert_eq!(provider.until("\n"), "ping\n");
    provider.write("pong\n");
    assert_eq!(client.until("\n"), "pong\n");
}

#[test]
fn a_dead_upstream_gives_502_and_exit_code_3() {
    let (_folder, upstream, proxy) = started();
    let url = upstream.url();
    drop(upstream);
    let response = proxy.send(&format!("{CHAT}?key=sk-test-CANARY"), &question("Anyone?", false)).text();
    let (code, stderr) = proxy.end(libc::SIGINT);
    assert!(response.starts_with("HTTP/1.1 502") && response.contains(&url), "{response}");
    assert_eq!(code, Some(3));
    assert!(stderr.contains("could not be reached") && !(stderr + &response).contains("CANARY"));
}

#[test]
fn replay_gives_the_recorded_replies_and_usage() {
    let call = json!({"id": "call_7", "type": "function", "function": {"name": "stock", "arguments": "{\"sku\": 4}"}});
    let calling = json!({"role": "assistant", "tool_calls": [call]});
    let mut request = json!({
        "model": "gpt-4o",
        "tools": [{"type": "function", "function": {"name": "stock", "parameters": {"type": "object"}}}],
        "messages": [{"role": "user", "content": "Is item 4 in stock?"}],
    });
    let first = request.to_string();
    let result = json!({"role": "tool", "tool_call_id": "call_7", "content": "12 left"});
    request["messages"].as_array_mut().unwrap().extend([calling.clone(), result]);
    let saying = json!({"role": "assistant", "content": "Yes, 12."});
    let exchanges =
        [(first, completion(calling, 431, 17)), (request.to_string(), completion(saying, 977, 3))];

    let (folder, upstream, proxy) = started();
    for (request, reply) in &exchanges {
        let mut client = proxy.send(CHAT, request);
        assert!(upstream.answer("200 OK", reply).ends_with(request));
        assert!(client.text().ends_with(reply));
    }
    assert!(proxy.stop().contains("2 trips of 1 conversation"));
    assert!(trips(&folder, "recording1")[1]["timing"]["gap_ms"].as_f64().unwrap() > 0.0);

    let mock = Listening::start(&folder, &["serve", "traces"]);
    for (request, reply) in &exchanges {
        let (replayed, real) =
            (mock.send(CHAT, request).json(), serde_json::from_str::<Value>(reply).unwrap());
        for place in ["/usage/prompt_tokens", "/usage/completion_tokens", "/choices/0/message/tool_calls"] {
            assert_eq!(replayed.pointer(place), real.pointer(place), "{place}");
        }
        assert_eq!(replayed["choices"][0]["message"]["content"], real["choices"][0]["message"]["content"]);
    }
}
