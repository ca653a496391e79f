use serde_json::{Value, json};

use super::Run;
use crate::support::{Folder, recordings};
use crate::traces::{answer, finds, round, rounds, trace};

const PROTOCOL: &str = "Always view your memory directory first.\n1. Save your progress.\n2. Keep it tidy.";

fn with_system(mut trace: Value, system: &str) -> Value {
    trace["trips"][0]["system"] = json!([system]);
    trace
}

#[test]
fn added_memory_looks_first_and_spreads_its_writes() {
    let run = Run::of(&rounds(&[1, 1, 1]), "agent.memory=true");
    assert_eq!(run.rounds(), "MEMORY | find | MEMORY | find | MEMORY | find | MEMORY");
    assert!(
        run.trips()
            .iter()
            .flat_map(|trip| trip["calls"].as_array().unwrap())
            .all(|call| call["status"] == "ok")
    );
    assert_eq!(run.record()["budget"]["memory_calls"], 4);
    assert!(run.source(0, "memory", "") > 600 && run.assumes("agent.memory_writes"));
    assert_eq!(Run::of(&rounds(&[1]), "agent.memory=true agent.memory_writes=0").rounds(), "MEMORY | find");
}

#[test]
fn removed_memory_leaves_the_conversation_that_never_had_it() {
    let plain = Run::of(&with_system(rounds(&[1]), "Be brief. Be kind."), "");
    let remembers = trace(
        &["find", "save_note"],
        vec![round(&[("save_note", json!({}), json!("saved"))]), finds(1), answer()],
    );
    for (system, more) in [
        (format!("Be brief. Be kind.\n\n{PROTOCOL}"), ""),
        ("Be brief. Call save_note often. Be kind.".to_owned(), ""),
        ("Be brief. Be kind.Jot!".to_owned(), "agent.memory_prompt=Jot!"),
    ] {
        let settings = format!("agent.memory=false agent.memory_tools=save_note {more}");
        let removed = Run::of(&with_system(remembers.clone(), &system), &settings);
        assert_eq!(removed.tokens("input"), plain.tokens("input"), "{system}");
    }
}

#[test]
fn a_fuller_store_lengthens_the_listing_and_adds_one_read() {
    let filled = |count| {
        Run::bundled(
            "payables-desk --variant memory",
            &format!("agent.max_tool_calls=none agent.memory_conversations={count}"),
        )
    };
    let runs = [0, 1, 101, 201, 1000].map(filled);
    assert_eq!(runs.each_ref().map(|run| run.mean("round_trips")), [9.0, 10.0, 10.0, 10.0, 10.0]);
    let [_, one, hundred, two_hundred, _] = runs.each_ref().map(|run| run.tokens("input")[1]);
    assert!(hundred > one + 500 && (two_hundred - hundred).abs_diff(hundred - one) < 10);
    assert!(runs[4].warnings.contains("store is full"));
}

#[test]
#[ignore = "needs TOOLFARE_RECORDINGS"]
fn anthropics_memory_tool_is_recognised() {
    let folder = Folder::new();
    folder.write(
        "t.yaml",
        std::fs::read(recordings().join("vcr-python/pydantic-ai--anthropic-memory-tool.yaml")).unwrap(),
    );
    let removed = Run::in_folder(&folder, "t.yaml", "agent.memory=false");
    // All that is left is a question of a few words.
    assert!(removed.rounds().is_empty() && removed.mean("input_tokens") < 40.0);
    assert_eq!(Run::in_folder(&folder, "t.yaml", "agent.memory_conversations=3").rounds(), "memory | memory");
    assert_eq!(Run::in_folder(&folder, "t.yaml", "provider.model=gpt-5").rounds(), "MEMORY");
}
