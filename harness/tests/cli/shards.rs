//! `load --shard` and `merge`.

use crate::load::spans;
use crate::support::{Folder, words};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("in/short.json", spans(1)).write("in/long.json", spans(4));
    folder
}

fn shard(folder: &Folder, flags: &str, part: &str, out: &str) {
    folder.json(&words(&format!("load in {flags} --shard {part} --out {out}")));
}

#[test]
fn merged_shards_are_the_unsharded_run_to_the_byte() {
    let luck = "--seed 7 --warm-up 5s --set agent.stream=true --set provider.latency.jitter=0.4 \
                --set provider.faults.overloaded=0.3 --set provider.faults.cut=0.05";
    for traffic in [
        "--rate 40/s --conversations 1500",
        "--stage 1/s:1m --stage 9/s:10s",
        "--concurrency 7 --conversations 100",
    ] {
        let (folder, flags) = (folder(), format!("{traffic} {luck}"));
        folder.json(&words(&format!("load in {flags} --out whole")));
        ["1", "2", "3"].iter().for_each(|index| shard(&folder, &flags, &format!("{index}/3"), index));
        folder.json(&words("merge 3 1/result.json 2 --out merged"));
        assert!(folder.read("merged/result.json") == folder.read("whole/result.json"), "{traffic}");
    }
}

#[test]
fn merge_refuses_missing_repeated_and_mismatched_shards() {
    let (folder, flags) = (folder(), "--rate 1/s --conversations 2");
    shard(&folder, flags, "1/3", "a");
    shard(&folder, flags, "3/3", "c");
    folder.json(&words(&format!("load in {flags} --out whole")));
    assert!(folder.refused(&words("merge a c")).contains("missing shard 2 of 3"));
    assert!(folder.refused(&words("merge a c a")).contains("both shard 1"));
    assert!(folder.refused(&words("merge a whole")).contains("whole is not a shard"));
    for (other, part, difference) in [
        ("--seed 1", "2/3", "the seed"),
        ("", "2/4", "number of shards"),
        ("--warm-up 1s", "2/3", "the traffic"),
        ("--set provider.faults.stall=0.1", "2/3", "settings"),
    ] {
        shard(&folder, &format!("{flags} {other}"), part, "b");
        assert!(folder.refused(&words("merge a b c")).contains(difference), "{difference}");
    }

    shard(&folder, flags, "2/3", "b");
    assert_eq!(folder.json(&words("merge a b c"))["variants"][0]["conversations"], 2);
}

#[test]
fn limits_are_judged_on_the_merged_result_and_not_on_a_shard() {
    let folder = folder();
    for (limit, code) in [("round_trips=4", 0), ("round_trips=0.5", 1)] {
        let flags = format!("--rate 1/s --conversations 20 --limit {limit}");
        shard(&folder, &flags, "1/2", "a");
        shard(&folder, &flags, "2/2", "b");
        assert_eq!(folder.run(&words("merge a b")).code, code, "{limit}");
    }
    let line = "load in --rate 1/s --conversations 2 --shard 1/2 --baseline b.json --update-baseline";
    assert!(folder.refused(&words(line)).contains("cannot be used with"));
}

#[test]
fn shards_merge_wherever_their_inputs_lie() {
    let (here, there) = (folder(), folder());
    for (index, folder) in [(1, &here), (2, &there)] {
        folder.write(
            "toolfare.toml",
            "name = 'shop'\ntraces = ['in']\n[load]\nrate = '1/s'\nconversations = 6",
        );
        let scenario = folder.path().join("toolfare.toml");
        let ran =
            folder.run(&["load", scenario.to_str().unwrap(), "--shard", &format!("{index}/2"), "--json"]);
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        here.write(&format!("{index}.json"), ran.stdout);
    }
    assert_eq!(here.json(&words("merge 1.json 2.json"))["variants"][0]["conversations"], 6);
}

#[test]
fn shards_of_a_simulation_cannot_share_a_limit() {
    for key in ["provider.quota.rpm", "provider.slots", "load.workers"] {
        let message =
            folder().refused(&words(&format!("load in --rate 1/s --duration 1m --shard 1/2 --set {key}=9")));
        assert!(message.contains("cannot share"), "{message}");
    }
}

#[test]
fn an_indexed_job_gives_the_shard() {
    let folder = folder();
    let mut command = folder.command(&words("load in --rate 1/s --conversations 9 --shard auto/4 --json"));
    let output = command.env_remove("SLURM_ARRAY_TASK_ID").env("JOB_COMPLETION_INDEX", "0").output().unwrap();
    let result: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&result["shard"]["index"], &result["variants"][0]["conversations"]], [1, 3]);
}
