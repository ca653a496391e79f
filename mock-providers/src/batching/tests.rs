use proptest::prelude::*;
use toolfare_results::benchmark::{Lengths, Load, Run};
use toolfare_results::server::StepTimes;

use super::*;

/// A step takes 10 ms, 1 ms for each request that writes and 0.1 ms for each prompt token.
fn simple() -> ServerModel {
    let ms = StepTimes { step: 10.0, request: 1.0, prompt_token: 0.1, ..StepTimes::default() };
    ServerModel { version: 1, max_running: None, kv_tokens: None, step_tokens: 1000, ms, measured: None }
}

/// Each job is its arrival in milliseconds, its input and its output. Gives their first and last tokens.
fn serve(model: ServerModel, jobs: &[(u64, u64, u64)]) -> Vec<[f64; 2]> {
    let mut server =
        Batcher::new(&Fleet { model, replicas: 1, routing: Routing::Conversation, is_idle: false });
    for &(at, input, output) in jobs {
        server.accept(Duration::from_millis(at), 0, [input, output], Prefix::Given(0));
    }
    let mut times = vec![[0.0; 2]; jobs.len()];
    server.poll(Duration::MAX, |Progress { ticket, first_token, done, .. }| {
        times[ticket.0 as usize] =
            [first_token, done.unwrap_or_default()].map(|it| it.as_micros() as f64 / 1e3);
    });
    times
}

#[test]
fn a_long_prompt_is_read_in_chunks_and_its_last_gives_the_first_token() {
    // Three steps and 2,500 tokens, and then four steps of 11 ms.
    assert_eq!(serve(simple(), &[(0, 2500, 5)]), [[280.0, 324.0]]);
}

#[test]
fn a_prompt_holds_up_the_requests_that_are_writing() {
    // The first writes from 20 ms. The second comes in its second step, which ends at 42. The next takes 11 + 50
    // and ends at 103, two with both take 24, and the first has 4 left.
    assert_eq!(serve(simple(), &[(0, 100, 10), (35, 500, 3)]), [[20.0, 171.0], [68.0, 92.0]]);
}

#[test]
fn a_request_waits_for_room_in_the_batch_or_in_memory() {
    let jobs = [(0, 100, 10), (5, 100, 10)];
    let one_by_one = [[20.0, 119.0], [134.0, 233.0]];
    assert_eq!(serve(ServerModel { max_running: Some(1), ..simple() }, &jobs), one_by_one);
    assert_eq!(serve(ServerModel { kv_tokens: Some(209), ..simple() }, &jobs), one_by_one);
    assert_eq!(serve(ServerModel { kv_tokens: Some(210), ..simple() }, &jobs), serve(simple(), &jobs));
}

/// The rules as the manual states them, a step at a time.
fn step_by_step(model: &ServerModel, jobs: &[(u64, u64, u64)]) -> Vec<[f64; 2]> {
    let (ms, mut times, mut now, mut next) = (model.ms, vec![[0.0; 2]; jobs.len()], 0.0_f64, 0);
    // The job, and its tokens read and written.
    let mut running: Vec<(usize, u64, u64)> = Vec::new();
    let ready = |job: usize| jobs[job].0 as f64 + ms.delay;
    while next < jobs.len() || !running.is_empty() {
        now = if running.is_empty() { now.max(ready(next)) } else { now };
        let writing = Vec::from_iter(running.iter().filter(|it| it.2 > 0).map(|it| (it.1 + it.2) as f64));
        let mut took =
            ms.step + ms.request * writing.len() as f64 + ms.context_token * writing.iter().sum::<f64>();
        took += ms.doubling * (writing.len().max(1) as f64).log2();
        let (mut budget, mut at) = (model.step_tokens - writing.len() as u64, writing.len());
        while budget > 0 {
            let held = |job: usize| jobs[job].1 + jobs[job].2 / 2;
            let has_room = || {
                let taken = running.iter().map(|it| held(it.0)).sum::<u64>();
                model.max_running.is_none_or(|most| running.len() < most as usize)
                    && (running.is_empty() || model.kv_tokens.is_none_or(|all| taken + held(next) <= all))
            };
            if at == running.len() {
                if next == jobs.len() || ready(next) > now || !has_room() {
                    break;
                }
                running.push((next, 0, 0));
                next += 1;
            }
            let (job, read, _) = &mut running[at];
            let chunk = budget.min(jobs[*job].1 - *read);
            took += (*read..*read + chunk)
                .map(|it| ms.prompt_token + ms.token_pair * (it as f64 + 0.5))
                .sum::<f64>();
            (*read, budget, at) = (*read + chunk, budget - chunk, at + 1);
        }
        now += took + if at > writing.len() { ms.prompt_step } else { 0.0 };
        for (job, _, written) in running.iter_mut().filter(|it| it.1 == jobs[it.0].1) {
            *written += 1;
            times[*job][usize::from(*written > 1)..].fill(now - jobs[*job].0 as f64);
        }
        running.retain(|it| it.2 < jobs[it.0].2);
    }
    times
}

fn uneven() -> ServerModel {
    let ms = StepTimes::of([6.37, 0.113, 0.41, 0.000_73, 1.93, 0.0217, 0.000_003_1, 4.19]);
    ServerModel { ms, step_tokens: 512, ..simple() }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn stretches_give_the_times_of_single_steps(
        mut jobs in prop::collection::vec((0..1500_u64, 1..1500_u64, 1..80_u64), 1..20),
        max_running in prop::option::of(1..8_u32),
        kv_tokens in prop::option::of(500..5000_u64),
    ) {
        // Of two that come to an idle server at the same instant, the first begins alone.
        jobs.sort();
        jobs.dedup_by_key(|job| job.0);
        let model = ServerModel { max_running, kv_tokens, ..uneven() };
        let (expected, found) = (step_by_step(&model, &jobs), serve(model, &jobs));
        for (expected, found) in expected.concat().into_iter().zip(found.concat()) {
            prop_assert!((expected - found).abs() < 0.01, "{expected} and {found}");
        }
    }
}

#[test]
fn a_fit_finds_the_limit_of_a_server_and_predicts_another_shape() {
    let load = |input_tokens, output_tokens, clients| {
        let lengths = Lengths::Uniform([0.3; 2]);
        Load { concurrency: Some(clients), input_tokens, output_tokens, lengths, ..Load::default() }
    };
    for (max_running, kv_tokens) in [(Some(8), None), (None, Some(20_000))] {
        let real = ServerModel { max_running, kv_tokens, step_tokens: 8192, ..uneven() };
        let loads = [1, 6, 40]
            .into_iter()
            .flat_map(|clients| [load(4000.0, 50.0, clients), load(300.0, 400.0, clients)]);
        let runs =
            Vec::from_iter(loads.map(|load| Run { measured: predict(&real, &load), load, ..Run::default() }));
        let fitted = fit(&runs, None, None);
        assert_eq!((fitted.max_running, fitted.kv_tokens.is_some()), (max_running, kv_tokens.is_some()));
        let [expected, found] =
            [&real, &fitted].map(|it| predict(it, &load(1500.0, 200.0, 20)).mean[2].unwrap());
        assert!((found / expected - 1.0).abs() < 0.08, "{expected} and {found}");
    }
}
