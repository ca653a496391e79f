//! The cost of counting tokens, beside bpe-openai on the same text.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use toolfare_mock_providers::tokens::{estimate, estimate_text};
use toolfare_wire::{Message, Protocol, Request, Role};

fn readings(page: usize) -> String {
    let reading = |at: usize| {
        format!(
            r#"{{"ts":"2026-08-{:02}T{:02}:00","temp_c":-{}.{}}},"#,
            1 + page % 28,
            at % 24,
            15 + at % 9,
            at % 7
        )
    };
    (0..75).map(reading).collect()
}

fn text(criterion: &mut Criterion) {
    let samples = [
        ("json", (0..20).map(readings).collect::<String>()),
        ("code", [include_str!("../src/tokens/layout.rs"), include_str!("../src/tokens/model.rs")].concat()),
        ("unbroken", "abcdefghij".repeat(6_000)),
    ];
    for (name, text) in &samples {
        let mut group = criterion.benchmark_group(format!("count/{name}"));
        group.throughput(Throughput::Bytes(text.len() as u64));
        group.bench_function("toolfare", |b| b.iter(|| estimate_text("gpt-5", black_box(text))));
        group.bench_function("bpe-openai", |b| {
            b.iter(|| bpe_openai::o200k_base().count(black_box(text.as_str())))
        });
        group.finish();
    }
}

fn seen_request(criterion: &mut Criterion) {
    let messages = (0..20).map(|page| Message::text(Role::User, readings(page))).collect();
    let request = Request { model: "gpt-5".into(), messages, ..Request::default() };
    criterion.bench_function("count/60 KB request seen before", |b| {
        b.iter(|| estimate(Protocol::OpenAiChat, black_box(&request)));
    });
}

criterion_group!(benches, text, seen_request);
criterion_main!(benches);
