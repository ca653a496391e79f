//! A whole conversation: what-ifs, agent, provider and record.

use std::hint::black_box;

use criterion::{Criterion, criterion_group, criterion_main};

fn conversations(criterion: &mut Criterion) {
    for (workload, variant) in
        [("cold-chain", "classic"), ("cold-chain", "code-mode-hidden"), ("payables-desk", "memory")]
    {
        let measure = toolfare::bench::conversation(workload, variant);
        criterion.bench_function(&format!("conversation/{workload}/{variant}"), |bencher| {
            bencher.iter(|| black_box(measure()))
        });
    }
}

criterion_group!(benches, conversations);
criterion_main!(benches);
