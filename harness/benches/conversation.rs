//! A whole conversation (what-ifs, agent, provider and record), alone and under simulated load.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};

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

fn simulations(criterion: &mut Criterion) {
    let traffic = [("load.rate", "20/s"), ("load.conversations", "2000")];
    let cases: [(_, &[_]); 3] = [
        ("as recorded", &[]),
        ("with a modelled cache", &[("provider.cache", "modelled")]),
        ("throttled", &[("provider.quota.rpm", "2000"), ("provider.slots", "200")]),
    ];
    let mut group = criterion.benchmark_group("simulation");
    for (name, settings) in cases {
        let simulate = toolfare::bench::simulation("cold-chain", "classic", &[&traffic, settings].concat());
        group.throughput(Throughput::Elements(simulate()));
        group.bench_function(name, |bencher| bencher.iter(&simulate));
    }
}

criterion_group!(benches, conversations, simulations);
criterion_main!(benches);
