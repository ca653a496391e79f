//! Conversations are paired by task.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::support::words;

const COUNT: &str = "Count every crate in the yard";
const HOURS: &str = "When do you open?";

/// One trip for each question and its input tokens, named by their order as older recordings are.
fn recordings(folder: &Folder, side: &str, conversations: &[(&str, u64)]) {
    let _ = std::fs::remove_dir_all(folder.path().join(side));
    for ((question, input), number) in conversations.iter().zip(1..) {
        let mut trace = order(&[]);
        trace["trips"][0]["messages"][0]["text"] = json!(question);
        trace["trips"][0]["usage"] = json!({"input": input, "output": 0});
        let name = if number == 1 { "recording1".into() } else { format!("recording1-{number}") };
        folder.write(&format!("{side}/{name}.json"), trace.to_string());
    }
}

fn compare(folder: &Folder, before: &[(&str, u64)], after: &[(&str, u64)], limit: &str) -> Ran {
    recordings(folder, "before", before);
    recordings(folder, "after", after);
    folder.run(&["compare", "before", "after", "--limit", limit])
}

#[test]
fn a_new_question_in_front_is_listed_apart_and_hides_no_rise() {
    let folder = Folder::new();
    let ran = compare(&folder, &[(COUNT, 900)], &[(HOURS, 20), (COUNT, 1800)], "input_tokens=+5%");
    assert_verdict(&folder, &ran, 1, "900 → 1,800 (+100%)");
    let apart = json!({"new": ["recording1"], "gone": [], "ambiguous": []});
    assert_eq!(comparison(&folder)["variants"][0]["unpaired"], apart);

    // The same against a baseline, and against one that is older than tasks.
    accept(&folder, &["before"]);
    let whole = folder.read("base.json");
    for base in [whole.replace("\"task\"", "\"unread\""), whole] {
        let ran = gate(folder.write("base.json", base), &words("after --limit input_tokens=+5%"));
        assert_verdict(&folder, &ran, 1, "(+100%)");
    }
}

#[test]
fn what_cannot_be_paired_is_named() {
    let (folder, dated) = (Folder::new(), ["Today is 2026-03-01. Count", "Today is 2026-04-17. Count"]);
    let cases: [(&[_], &[_], _, _); 6] = [
        (&[(COUNT, 900), (HOURS, 20)], &[(HOURS, 20), (COUNT, 900)], 0, "the figures are the same"),
        (&[(COUNT, 900), (COUNT, 700)], &[(COUNT, 700), (COUNT, 900)], 0, "the figures are the same"),
        (&[(dated[0], 900)], &[(HOURS, 20), (dated[1], 990)], 1, "(+10%)"),
        (&[(COUNT, 900)], &[(HOURS, 20)], 1, "missing, and another task has its name (recording1)"),
        (&[(COUNT, 900)], &[(COUNT, 900), (COUNT, 1800)], 1, "Failed: ambiguous"),
        (&[(COUNT, 900), (COUNT, 700)], &[(COUNT, 700)], 1, "Failed: ambiguous"),
    ];
    for (before, after, code, named) in cases {
        assert_verdict(&folder, &compare(&folder, before, after, "input_tokens=+5%"), code, named);
    }
    let ran = compare(&folder, &[(COUNT, 900)], &[(HOURS, 20), (COUNT, 1800)], "input_tokens=1000");
    assert_verdict(&folder, &ran, 1, "1,800, past the limit of 1000, leaving out the new conversations");
    assert_has(&folder.refused(&words("compare before nowhere")), "nowhere");
}

#[test]
fn a_guessed_latency_is_not_compared_with_a_recorded_one() {
    let (folder, limit) = (shop(), ["--limit", "seconds=+1000%"]);
    let guessed = finding(&folder, &[&limit[..], &["--set", "provider.latency=generic"]].concat(), 1);
    assert_has(&guessed, "the latency is recorded in the baseline and guessed here");
    finding(&folder, &["--set", "provider.model=gpt-4o-mini"], 1);
    assert_has(&comparison(&folder)["notes"].to_string(), "Seconds are not compared");
    finding(&folder, &[&limit[..], &["--set", &longer(9)]].concat(), 0);

    let mut untimed = order(&[found(), found()]);
    untimed["trips"].as_array_mut().unwrap().iter_mut().for_each(|trip| trip["timing"] = json!({}));
    finding(folder.write("traces/order.json", untimed.to_string()), &[], 0);
    let rows = comparison(&folder)["variants"][0]["figures"].take();
    assert!(rows.as_array().unwrap().iter().any(|row| row["figure"] == "seconds" && row["base"].is_null()));
    accept(&folder, &[]);
    folder.write("traces/order.json", order(&[found(), found()]).to_string());
    assert_has(&finding(&folder, &limit, 1), "guessed in the baseline and recorded here");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    /// The first task doubles. The others may repeat, and differ only by a number.
    #[test]
    fn no_order_addition_or_removal_turns_a_failure_into_a_pass(
        before in prop::collection::vec((1..4_usize, 100..1000_u64), 0..4),
        added in prop::collection::vec((0..6_usize, 1..300_u64), 0..4),
        is_removed in prop::collection::vec(prop::bool::weighted(0.2), 4),
        places in prop::collection::vec(any::<u8>(), 8),
    ) {
        let (folder, tasks) = (Folder::new(), Vec::from_iter((0..6).map(|it| format!("Find crate {it}"))));
        let asked = |all: &[(usize, u64)]| Vec::from_iter(all.iter().map(|&(task, input)| (tasks[task].as_str(), input)));
        let [before, risen] = [1000, 2000].map(|input| asked(&[&[(0, input)], &before[..]].concat()));
        prop_assert_eq!(compare(&folder, &before, &risen, "input_tokens=+5%").code, 1);
        // Taking a conversation away and giving its task again is a new recording of it.
        let (gone, kept): (Vec<_>, Vec<_>) = risen.iter().zip(&is_removed).partition(|(_, is_removed)| **is_removed);
        let added = asked(&added).into_iter().filter(|(task, _)| gone.iter().all(|(it, _)| it.0 != *task));
        let mut after = Vec::from_iter(places.iter().zip(kept.into_iter().map(|(it, _)| *it).chain(added)));
        after.sort();
        let after = Vec::from_iter(after.into_iter().map(|(_, it)| it).chain([(HOURS, 1)]));
        prop_assert_eq!(compare(&folder, &before, &after, "input_tokens=+5%").code, 1, "{:?} {:?}", before, after);
    }
}
