//! The cost of answering one request, without I/O.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use toolfare_fixtures::{Prompt, Trace, Trip};
use toolfare_mock_providers::{Call, Place, Provider};
use toolfare_wire::{Message, Part, Protocol, Reply, Role, ToolCall, ToolResult, Usage};

const ROUNDS: usize = 20;
const TRACES: usize = 1000;

/// About 60 KB by its last trip.
fn conversation(number: usize) -> Arc<Trace> {
    let prompt = Prompt {
        protocol: Protocol::OpenAiChat,
        host: None,
        model: "gpt-5".into(),
        system: ["Audit the ledger, one page at a time. ".repeat(200).into()].into(),
        tools: Arc::default(),
        settings: Arc::default(),
        cache_marks: Vec::new(),
        stream: false,
    };
    let round = |page: usize| {
        let (id, arguments) =
            (format!("call_{number}_{page}").into(), format!(r#"{{"page":{page}}}"#).into());
        let call = ToolCall { id, name: "read_page".into(), arguments, ..ToolCall::default() };
        Trip {
            results: vec![ToolResult::answering(&call, format!("entry {page}, 41.50 EUR; ").repeat(130))],
            usage: Some(Usage { input: 2000 + 1300 * page as u64, output: 20, ..Usage::default() }),
            ..Trip::new(prompt.clone(), Reply::of([Part::Call(call)]))
        }
    };
    let mut trips: Vec<Trip> = (0..ROUNDS).map(round).collect();
    trips[0].messages = vec![Message::text(Role::User, format!("Audit ledger {number}."))];
    Arc::new(Trace { trips, ..Trace::default() })
}

fn replay(criterion: &mut Criterion) {
    let traces: Vec<_> = (0..TRACES).map(conversation).collect();
    let pressed = "cache = 'modelled'\nslots = 64\nquota.tpm = 1_000_000_000\nlatency.jitter = 0.3";
    let cases = [
        ("placed", "", ROUNDS - 1, true),
        ("placed, with cache, quota and slots", pressed, ROUNDS - 1, true),
        ("found by its last turn", "", ROUNDS - 1, false),
        ("found by its prompt", "", 0, false),
    ];
    for (name, config, trip, placed) in cases {
        let config: toolfare_mock_providers::ProviderConfig = toml::from_str(config).unwrap();
        let provider = Provider::new(traces.clone(), &config.into(), 1).unwrap();
        let request = &traces[TRACES / 2].requests().nth(trip).unwrap();
        let mut conversation = 0;
        criterion.bench_function(&format!("replay/{name}"), |bencher| {
            bencher.iter(|| {
                conversation += 1;
                let place = placed.then_some(Place { trace: TRACES / 2, trip, conversation });
                let call = Call { protocol: Protocol::OpenAiChat, request, place, attempt: 0 };
                provider.handle(Duration::from_secs(conversation), black_box(call)).unwrap()
            });
        });
    }
}

criterion_group!(benches, replay);
criterion_main!(benches);
