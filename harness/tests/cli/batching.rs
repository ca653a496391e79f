//! A batching server under `load`, `plan` and `serve`, against sums on paper.

use serde_json::Value;
use toolfare_fixtures::{Prompt, Trace, Trip};
use toolfare_wire::{Message, Part, Protocol, Reply, Role, Usage};

use crate::plan::assert_near;
use crate::serve::Serving;
use crate::support::{Folder, mean, words};

/// A step takes 10 ms, 1 ms for each request that writes and 0.1 ms for each prompt token.
pub(crate) const SERVER: &str = include_str!("samples/server-1.toml");

/// Two turns of 1,000 and 2,000 tokens, each answered with 11, on the server with some lines changed.
fn chat(changes: &[(&str, &str)]) -> Folder {
    let trip = |turn: u64| Trip {
        messages: vec![Message::text(Role::User, format!("Question {turn}.{}", " and".repeat(990)))],
        usage: Some(Usage { input: 1000 * turn, output: 11, ..Usage::default() }),
        ..Trip::new(
            Prompt { stream: true, ..Prompt::new(Protocol::OpenAiChat, "gpt-4o") },
            Reply::of([Part::Text("An answer.".into())]),
        )
    };
    let (folder, trace) = (Folder::new(), Trace { trips: vec![trip(1), trip(2)], ..Trace::default() });
    let server = changes.iter().fold(SERVER.to_owned(), |text, (old, new)| text.replace(old, new));
    folder.write("chat.json", trace.to_json()).write("server.toml", server);
    folder
}

fn result(folder: &Folder, command: &str, flags: &str) -> Value {
    let line = format!("{command} chat.json --set provider.server=server.toml {flags}");
    folder.json(&words(&line))["variants"][0].take()
}

#[test]
fn a_later_trip_reads_only_what_it_adds() {
    // Each trip is a step with 1,000 tokens and ten of 11 ms.
    let alone = result(&chat(&[]), "run", "");
    assert_eq!((mean(&alone, "cache_read_tokens"), mean(&alone, "seconds")), (1000.0, 0.44));
    let uncached = result(&chat(&[]), "run", "--set provider.cache=off");
    assert_eq!((mean(&uncached, "cache_read_tokens"), mean(&uncached, "seconds")), (0.0, 0.55));
}

#[test]
fn a_history_is_evicted_from_its_end_while_its_user_thinks() {
    let two = "--rate 1/s --arrivals constant --conversations 2 --set load.think_time=10s";
    let reads =
        |kv| result(&chat(&[("100000", kv)]), "load", two)["load"]["requests"]["cache_read_tokens"].take();
    assert_eq!(reads("100000"), 2000);
    // The first needs 1,005 more where 600 are free, which leaves the second 595.
    assert_eq!(reads("2600"), 1595);
}

#[test]
fn a_history_is_found_up_to_a_message_that_is_not_sent_again() {
    let message = |turn: usize| Message::text(Role::User, format!("Part {turn}.{}", " and".repeat(1000)));
    let trip = |parts: usize| Trip {
        restart: true,
        messages: (0..parts)
            .map(message)
            .chain([Message::text(Role::User, format!("Reminder {parts}."))])
            .collect(),
        ..Trip::new(Prompt::new(Protocol::OpenAiChat, "gpt-4o"), Reply::of([Part::Text("An answer.".into())]))
    };
    let folder = chat(&[]);
    folder.write(
        "chat.json",
        Trace { trips: vec![trip(40), trip(41), trip(42)], ..Trace::default() }.to_json(),
    );
    // The second reads 40 parts of a little over 1,000 tokens, and the third 41.
    assert!((81_000.0..82_000.0).contains(&mean(&result(&folder, "run", ""), "cache_read_tokens")));
}

#[test]
fn a_model_that_waits_for_cache_marks_is_compared_with_them() {
    let flags = "--sample 200 --set provider.replica_hour_usd=3 --against claude-opus-5";
    let cost = |more| {
        let plan = result(&chat(&[]), "plan", &format!("{flags} {more}"));
        assert!(plan["assumptions"].to_string().contains("At the API: claude-opus-5"));
        plan["hosting"]["against"]["cost_usd_per_conversation"].as_f64().unwrap()
    };
    assert_eq!(cost(""), cost("--set agent.cache_marks=history"));
    assert!(cost("") < cost("--set agent.cache_marks=none"));
}

#[test]
fn random_routing_finds_a_history_on_one_replica_in_four() {
    let traffic = "--rate 1/s --conversations 2000 --set provider.replicas=4";
    let reads = |flags| mean(&result(&chat(&[]), "load", &format!("{traffic} {flags}")), "cache_read_tokens");
    assert_eq!(reads(""), 1000.0);
    assert!((220.0..280.0).contains(&reads("--set provider.routing=random")));
}

#[test]
fn a_request_that_times_out_in_the_queue_is_never_served() {
    // Three at once, one at a time: first tokens come at 110, 330 and 550 ms.
    let flags = "--concurrency 3 --conversations 3 --set agent.timeout=400ms --set agent.retries=0";
    let load = result(&chat(&[("= 64", "= 1")]), "load", flags)["load"].take();
    assert_eq!((&load["served"], &load["setbacks"]["timeout"]["requests"]), (&2.into(), &1.into()));
    assert_eq!(load["requests"]["input_tokens"], 6000);
}

#[test]
fn a_prompt_that_memory_cannot_hold_is_refused() {
    let run = result(&chat(&[("100000", "1500")]), "run", "");
    assert_eq!(run["records"][0]["past_context_window"], true);
}

#[test]
fn plan_names_the_limit() {
    let unlimited = [("max_running = 64", ""), ("kv_tokens = 100000", "")];
    // A conversation adds 220 ms to steps, and is in 22 of them. Those take 10 ms for each batch.
    for (changes, limit, ceiling) in [
        (&unlimited[..], "compute", 60.0 / 0.220_22),
        (&[("= 64", "= 1")], "running_limit", 60.0 / 0.44),
        (&[("100000", "3011")], "kv_memory", 60.0 / 0.33),
    ] {
        let plan = result(&chat(changes), "plan", "--slo first_token.p95=2s --sample 1000");
        assert_eq!((&plan["limited_by"], &plan["ceilings"][0]["limit"]), (&limit.into(), &limit.into()));
        assert_near(plan["ceilings"][0]["rate_per_minute"].as_f64().unwrap(), ceiling, 1e-6);
        assert!((0.3 * ceiling..ceiling).contains(&plan["max_rate_per_minute"].as_f64().unwrap()));
    }
}

#[test]
fn plan_sizes_and_prices_replicas_against_an_api() {
    let folder = chat(&[]);
    let flags = "--slo p95=2s --rate 600/min --peak-factor 2 --set provider.replica_hour_usd=3.6 --set provider.cache=off";
    let plan = result(&folder, "plan", flags);
    let replicas = plan["demand"]["smallest_replicas"].as_f64().unwrap();
    assert_near(plan["demand"]["monthly_cost_usd"].as_f64().unwrap(), replicas * 3.6 * 720.0, 1e-9);
    assert_near(
        plan["demand"]["cost_usd_per_conversation"].as_f64().unwrap(),
        replicas * 3.6 / 36_000.0,
        1e-9,
    );
    // 3,000 tokens at $2.50 a million and 22 at $10, against 6 cents a minute.
    assert_near(plan["hosting"]["against"]["break_even_per_minute"].as_f64().unwrap(), 0.06 / 0.00772, 1e-6);
    assert_eq!(plan["hosting"]["beyond_measured"], true);
    assert!(folder.read("toolfare-out/report.html").contains("beyond the heaviest run"));
    // At $0.05 and $0.40 it would take 378 a minute, which no replica carries.
    let cheap = result(&folder, "plan", &format!("{flags} --against gpt-5-nano"));
    assert_eq!(cheap["hosting"]["against"]["break_even_per_minute"], Value::Null);

    let p95 = |replicas: f64| {
        let traffic = format!(
            "--rate 1200/min --conversations 4000 --set provider.cache=off --set provider.replicas={replicas}"
        );
        result(&folder, "load", &traffic)["load"]["latency"]["conversation"]["p95"].as_f64().unwrap()
    };
    assert!(p95(replicas) <= 2.0 && p95(replicas - 1.0) > 2.0);
}

#[test]
fn random_routing_needs_more_replicas() {
    let needs = |routing: &str| {
        let flags = format!("--slo p95=2s --rate 2000/min --sample 2000 --set provider.routing={routing}");
        result(&chat(&[]), "plan", &flags)["demand"]["smallest_replicas"].as_u64().unwrap()
    };
    assert!(needs("random") > needs("conversation"));
}

#[test]
fn serve_tells_its_clients_what_the_server_had_cached() {
    for stream in ["true", "false"] {
        let (folder, stream) = (chat(&[]), format!("--set agent.stream={stream}"));
        let server = Serving::start(
            folder.command(&words(&format!("serve chat.json --set provider.server=server.toml {stream}"))),
        );
        let live = format!(
            "load chat.json --concurrency 3 --conversations 3 --out live {stream} --url {}",
            server.origin
        );
        let live = folder.json(&words(&live))["variants"][0].take();
        assert_eq!((mean(&live, "input_tokens"), mean(&live, "cache_read_tokens")), (3000.0, 1000.0));
        // No reply is early.
        assert!(mean(&live, "seconds") > 0.44);
        assert_eq!(mean(&server.stop(&folder, libc::SIGTERM), "cache_read_tokens"), 1000.0);
    }
}

#[test]
fn a_server_that_cannot_be_is_refused_with_its_cause() {
    let refused = |changes, flags: &str| chat(changes).refused(&words(&format!("run chat.json {flags}")));
    let named = "--set provider.server=server.toml";
    assert!(refused(&[("version = 1", "version = 2")], named).contains("upgrade toolfare"));
    assert!(refused(&[("request = 1.0", "requests = 1.0")], named).contains("server.toml: line 8"));
    assert!(refused(&[("step = 10.0", "step = -1.0")], named).contains("ms.step must be"));
    assert!(refused(&[], &format!("{named} --set provider.slots=2")).contains("leave out provider.slots"));
    assert!(refused(&[], "--set provider.replicas=2").contains("need provider.server"));
}
