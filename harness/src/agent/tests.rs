//! What the agent's callers rely on when they hold many traces.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use toolfare_fixtures::{Prompt, Trace, Trip};
use toolfare_reports::format::list;
use toolfare_wire::{Message, Part, Protocol, Reply, Role, Tool, ToolCall, ToolResult};

use super::{Agent, Notes, Script};
use crate::scenario::{CODE_TOOL, Override, Scenario};

/// Plays each trace, and merges the notes of each `batch` before those of the batches.
fn play(traces: &[Arc<Trace>], setting: &str, batch: usize) -> (Vec<Script>, Vec<String>) {
    let settings: Vec<Override> = setting.split_whitespace().map(|text| text.parse().unwrap()).collect();
    let variant = Scenario::of_traces(String::new(), traces).variants[0].with(&settings).unwrap();
    let (agent, mut scripts, mut all) = (Agent::new(&variant, 0), Vec::new(), Notes::default());
    for traces in traces.chunks(batch) {
        let mut of_batch = Notes::default();
        for trace in traces {
            let (script, notes) = agent.play(agent.prepare(trace), agent.cases().nearest()).unwrap();
            scripts.push(script);
            of_batch.merge(notes);
        }
        all.merge(of_batch);
    }
    (scripts, agent.explain(all).1)
}

fn usage_only(name: String) -> Arc<Trace> {
    let trips = vec![Trip::new(Prompt::new(Protocol::OpenAiChat, "gpt-4o"), Reply::default())];
    Arc::new(Trace { name, usage_only: true, trips, ..Trace::default() })
}

#[test]
fn usage_alone_is_copied_only_when_changed_and_then_keeps_its_bill() {
    let traces = [usage_only("a".into())];
    for setting in ["", "provider.model=claude-haiku-4-5", "agent.code_mode=false", "agent.memory=true"] {
        assert!(Arc::ptr_eq(&play(&traces, setting, 1).0[0].trace, &traces[0]), "{setting}");
    }
    for setting in ["agent.stream=true", "agent.protocol=gemini"] {
        let trip = &play(&traces, setting, 1).0[0].trace.trips[0];
        let billed = trip.billed_as.as_ref().unwrap();
        assert_ne!(trip.prompt, traces[0].trips[0].prompt);
        assert_eq!((billed.protocol, billed.request.stream), (Protocol::OpenAiChat, false));
    }
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_warning_names_the_same_traces_however_they_are_batched(count in 1..9_usize, batch in 1..5_usize) {
        let names = Vec::from_iter((0..count).map(|number| format!("t{number}")));
        let traces = Vec::from_iter(names.iter().cloned().map(usage_only));
        let reason = "the recording holds usage but no content";
        let expected = format!("`agent.fan_out` does not apply to {}: {reason}", list(names, 3));
        prop_assert_eq!(play(&traces, "agent.fan_out=2", batch).1, [expected]);
    }

    #[test]
    fn each_turn_folds_into_its_own_programs_which_take_its_tools_time(turns in prop::collection::vec(2..6_u32, 1..6)) {
        let tools = [Tool { name: "read".into(), ..Tool::default() }].into();
        let prompt = Prompt { tools, ..Prompt::new(Protocol::OpenAiChat, "gpt-4o") };
        let mut trace = Trace::default();
        for &rounds in &turns {
            for round in 0..=rounds {
                let call = ToolCall { id: format!("c{}", trace.trips.len()).into(), name: "read".into(), ..ToolCall::default() };
                let mut trip = Trip::new(prompt.clone(), Reply::of(vec![Part::Text("Done.".into())]));
                if round < rounds {
                    (trip.results, trip.reply) = (vec![ToolResult::answering(&call, "ok")], Reply::of(vec![Part::Call(call)]));
                }
                trip.messages.extend((round == 0).then(|| Message::text(Role::User, "Read on.")));
                trip.timing.gap_ms = Some(1000.0);
                trace.trips.push(trip);
            }
        }
        let (scripts, _) = play(&[trace.into()], "agent.code_mode=true", 1);
        let steps = scripts[0].steps.iter().map(|step| (step.turn, step.calls.first().map(|call| &*call.tool), step.pause.as_secs()));
        // By default one program fails before the one that works.
        let expected = (1..).zip(turns).flat_map(|(turn, rounds)| {
            let program = (turn, Some(CODE_TOOL), u64::from(rounds));
            [program, program, (turn, None, 0)]
        });
        prop_assert_eq!(Vec::from_iter(steps), Vec::from_iter(expected));
    }
}
