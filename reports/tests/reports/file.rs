use toolfare_results::{Metric, RunResult};

use crate::sample;

/// Never change this file: it stands for the results that users have kept.
const FROZEN: &str = include_str!("result-v1.json");

fn error(text: &str) -> String {
    RunResult::from_json(text).unwrap_err().to_string()
}

#[test]
fn a_version_1_result_keeps_opening() {
    let result = RunResult::from_json(FROZEN).unwrap();
    assert_eq!(result.variants[0].mean(Metric::InputTokens), Some(1750.0));
    assert_eq!(result.variants[0].mean(Metric::CostUsd), None);
    assert_eq!(result.variants[1].mean(Metric::CostUsd), Some(0.04));
    assert_eq!(result.variants[0].records[0].budget.as_ref().unwrap().headroom(), Some(-1));
    assert!(sample::page(&result).contains("1,750"));
}

#[test]
fn a_result_survives_being_saved_on_windows() {
    let result = sample::full("café");
    let saved = format!("\u{feff}{}", result.to_json().replace('\n', "\r\n"));
    assert_eq!(RunResult::from_json(&saved).unwrap(), result);
}

#[test]
fn a_newer_version_is_refused_by_name() {
    assert!(error(r#"{"variants": "elsewhere", "version": 2}"#).contains("version 2 result"));
}

#[test]
fn a_broken_file_names_the_place() {
    assert!(error("{\n\"version\": 1,\n\"kind\": \"walk\"}").contains("line 3"));
    assert!(
        error(&FROZEN.replace("500:1 3000:1", "500:1")).contains("holds 1 values, but `count` is 2 at line")
    );
    assert!(error(&FROZEN.replace("500:1 3000:1", "500:1 many")).contains("\"many\" is not VALUE:COUNT"));
}
