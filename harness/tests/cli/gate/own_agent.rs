//! The command is this test binary, told to run only the first test, which plays the agent when
//! `GATE_QUIRK` is set.

use std::env;
use std::sync::Arc;

use jiff::Timestamp;
use toolfare_wire::{CacheMark, MarkAt, ToolResult};

use super::*;
use crate::shop_agent::{DESCRIPTION, ORDER, STOCK, ShopAgent, THANKS, traces};

#[test]
fn each_change_to_the_agent_is_named_first() {
    if let Ok(quirk) = env::var("GATE_QUIRK") {
        return play_the_agent(&quirk);
    }
    let folder = accepted("none", &[]);
    let findings = [
        ("none", 0, "Passed: 1 limit held, and the figures are the same"),
        ("dated", 0, "Passed: 1 limit held. The largest change: system prompt"),
        (
            "coarse clock",
            1,
            "Failed: cache prefix now breaks in the system prompt, from trip to trip, at a timestamp",
        ),
        (
            "fine clock",
            1,
            "Failed: cache prefix now breaks in the system prompt, from conversation to conversation",
        ),
        ("broken", 1, "Failed: find now returns an error"),
        ("twice", 1, "Failed: a conversation is now held more often (stock)"),
        ("ponders", 1, "changed from the default to high, and it may choose differently"),
        ("titles", 1, "Failed: new side call"),
        ("quits", 1, "Failed: order diverged from its recording"),
        ("absent", 3, "Failed: the run is empty"),
        ("crashes", 3, "Failed: no longer completes"),
    ];
    for (quirk, code, start) in findings {
        assert_eq!(run(&folder, quirk, &["--limit", "cost_usd=+5%"]), code, "{quirk}");
        assert_has(comparison(&folder)["finding"].as_str().unwrap(), start);
    }
}

#[test]
fn a_run_that_fails_does_not_replace_the_baseline_and_a_sound_one_repeats_it() {
    let folder = accepted("none", &[]);
    let before = folder.read("base.json");
    for (quirk, code) in [("quits", 3), ("crashes", 3), ("none", 0)] {
        assert_eq!(run(&folder, quirk, &["--update-baseline"]), code, "{quirk}");
        assert_eq!(folder.read("base.json"), before);
    }
}

#[test]
#[cfg(unix)]
fn repeats_give_a_sample_of_the_commands_own_figures() {
    let flags = ["--repeat", "5", "--limit", "peak_memory_bytes=+50%"];
    let folder = accepted("light", &flags);
    assert_eq!([run(&folder, "light", &flags), run(&folder, "heavy", &flags)], [0, 1]);
    assert_has(comparison(&folder)["finding"].as_str().unwrap(), "Failed: peak memory");
}

fn accepted(quirk: &str, flags: &[&str]) -> Folder {
    let folder = Folder::new();
    traces().iter().for_each(|(name, trace)| _ = folder.write(name, trace));
    assert_eq!(run(&folder, quirk, &[flags, &["--update-baseline"]].concat()), 0);
    folder
}

fn run(folder: &Folder, quirk: &str, flags: &[&str]) -> i32 {
    let mut command =
        folder.command(&[&["run", "traces", "--baseline", "base.json"], flags, &["--"]].concat());
    command.arg(env::current_exe().unwrap()).env("GATE_QUIRK", quirk);
    command.args(["--exact", "gate::own_agent::each_change_to_the_agent_is_named_first"]);
    command.output().unwrap().status.code().unwrap()
}

fn play_the_agent(quirk: &str) {
    // A peak below toolfare's own is only sampled, and this agent may end between two samples.
    let mebibytes = match quirk {
        "light" => 100,
        "heavy" => 300,
        _ => 0,
    };
    let _ballast = std::hint::black_box(vec![1_u8; mebibytes << 20]);
    let (origin, started) = (env::var("TOOLFARE_URL").unwrap(), Timestamp::now());
    let heading = match quirk {
        "absent" => return,
        "dated" => started.strftime("%F\n").to_string(),
        "coarse clock" => started.strftime("%F %T\n").to_string(),
        "fine clock" => format!("{started:.6}\n"),
        _ => String::new(),
    };
    let tool = |result: ToolResult| ToolResult { is_error: quirk == "broken", ..result };
    for turns in [&[ORDER, THANKS][..], &[STOCK], &[STOCK]].iter().take(if quirk == "twice" { 3 } else { 2 })
    {
        let mut agent = ShopAgent::new(&origin, DESCRIPTION);
        agent.request.system = [format!("{heading}{}", "Be kind. ".repeat(1000)).into()].into();
        agent.request.cache_marks = vec![CacheMark { at: MarkAt::System(0), ttl_seconds: None }];
        Arc::make_mut(&mut agent.request.settings).reasoning = (quirk == "ponders").then(|| "high".into());
        for turn in turns.iter().take(if quirk == "quits" { 1 } else { 2 }) {
            agent.hear(turn);
            while agent.step(tool) {}
        }
    }
    if quirk == "titles" {
        let mut titler = ShopAgent::new(&origin, "");
        (titler.request.tools, titler.request.system) =
            ([].into(), ["Give this chat a title.".into()].into());
        titler.hear(ORDER);
        assert_eq!(titler.send().error, None);
    }
    assert_ne!(quirk, "crashes");
}
