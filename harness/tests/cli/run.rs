use serde_json::Value;

use crate::support::{Folder, mean, recordings, variant};

#[test]
fn run_writes_a_result_and_a_report_that_can_be_rendered_again() {
    let folder = Folder::new();
    let result = folder.json(&["run", "cold-chain"]);
    assert_eq!(serde_json::from_str::<Value>(&folder.read("toolfare-out/result.json")).unwrap(), result);
    assert_eq!(mean(variant(&result, "classic"), "tool_calls"), 26.0);

    assert_eq!(folder.run(&["report", "toolfare-out/result.json", "--out", "again"]).code, 0);
    assert_eq!(folder.read("again/report.html"), folder.read("toolfare-out/report.html"));
    assert_eq!(folder.read("again/result.json"), folder.read("toolfare-out/result.json"));
}

#[test]
fn a_result_is_read_to_its_end_however_large() {
    let folder = Folder::new();
    folder.json(&["run", "cold-chain"]);
    // A hole takes no room on disk. It reads as zeros, which only the parser can object to.
    let path = folder.path().join("toolfare-out/result.json");
    std::fs::File::options().write(true).open(path).unwrap().set_len((1 << 30) + 1).unwrap();
    assert!(folder.refused(&["report", "toolfare-out"]).contains("trailing characters"));
}

#[test]
fn a_missing_file_is_named() {
    assert!(Folder::new().refused(&["run", "gone.yaml"]).contains("gone.yaml"));
}

#[test]
#[ignore = "needs TOOLFARE_RECORDINGS"]
fn every_recording_replays_with_its_recorded_usage() {
    let expected: Value =
        serde_json::from_slice(&std::fs::read(recordings().join("expected.json")).unwrap()).unwrap();
    let files = expected["files"].as_object().unwrap();
    assert!(!files.is_empty());
    for (file, expected) in files {
        let result = Folder::new().json(&["run", recordings().join(file).to_str().unwrap()]);
        let records = result["variants"][0]["records"].as_array().unwrap();
        let trips: Vec<&Value> =
            records.iter().flat_map(|record| record["trips"].as_array().unwrap()).collect();
        assert_eq!(trips.len() as u64, expected["totals"]["calls"], "{file}");
        for (ours, theirs) in [
            ("input", "input_total"),
            ("cache_read", "cache_read"),
            ("cache_write", "cache_write"),
            ("output", "output_total"),
            ("reasoning", "reasoning"),
        ] {
            let recorded = trips.iter().filter(|trip| trip["basis"]["input"] == "recorded");
            let sum: u64 = recorded.map(|trip| trip["tokens"][ours].as_u64().unwrap()).sum();
            assert_eq!(sum, expected["totals"][theirs], "{file}: {ours}");
        }
    }
}
