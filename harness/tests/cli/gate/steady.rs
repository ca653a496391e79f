//! The cost as billed, and beside it the cost in steady traffic.

use super::*;
use crate::support::recordings;

/// One trip with a long system prompt, recorded on a cold cache: 2,000 tokens in and 10 out are $0.0021.
fn cold() -> Folder {
    let mut order = order(&[]);
    order["trips"][0]["system"] = json!([" the".repeat(1900)]);
    order["trips"][0]["usage"] = json!({"input": 2000, "output": 10});
    let folder = shop();
    accept(folder.write("traces/order.json", order.to_string()), &[]);
    folder
}

/// A figure in the baseline and now, and its basis.
fn row(folder: &Folder, figure: &str) -> (Option<f64>, f64, Value) {
    let rows = comparison(folder)["variants"][0]["figures"].take();
    let row = rows.as_array().unwrap().iter().find(|row| row["figure"] == figure).unwrap();
    (row["base"].as_f64(), row["new"].as_f64().unwrap(), row["basis"].clone())
}

/// OpenAI reads 1,920 of the 2,000 from a warm cache, in steps of 128: 192 + 80 + 100 millionths of a dollar.
const STEADY_USD: f64 = 0.000_372;

#[test]
fn each_cost_has_its_own_name_and_its_own_absolute_limit() {
    let folder = cold();
    finding(&folder, &[], 0);
    assert_eq!(row(&folder, "cost_usd"), (Some(0.0021), 0.0021, json!("recorded")));
    assert_eq!(row(&folder, "steady_cost_usd"), (Some(STEADY_USD), STEADY_USD, json!("modelled")));
    for (limit, code) in [
        ("cost_usd=0.0021", 0),
        ("cost_usd=0.002", 1),
        ("steady_cost_usd=0.0004", 0),
        ("steady_cost_usd=0.0003", 1),
    ] {
        finding(&folder, &["--limit", limit], code);
    }
}

#[test]
fn a_version_1_baseline_with_only_the_steady_cost_still_gates() {
    let folder = cold();
    folder.write("base.json", include_str!("../samples/baseline-steady-v1.json"));
    assert_has(&finding(&folder, &["--limit", "cost_usd=+0"], 0), "the same as in the baseline");
    assert_eq!(row(&folder, "cost_usd"), (None, 0.0021, json!("recorded")));
    assert_eq!(row(&folder, "steady_cost_usd").0, Some(STEADY_USD));
    finding(&folder, &["--limit", "cost_usd=+5%", "--set", &longer(600)], 1);
}

#[test]
fn a_version_1_result_is_compared_on_what_it_was_billed() {
    let folder = cold();
    folder.write("old.json", include_str!("../samples/result-steady-v1.json"));
    assert_eq!(folder.run(&["compare", "old.json", "base.json"]).code, 0);
    assert_eq!(row(&folder, "cost_usd"), (Some(0.0021), 0.0021, json!("recorded")));
    assert_eq!(row(&folder, "steady_cost_usd").0, Some(STEADY_USD));
}

#[test]
#[ignore = "needs TOOLFARE_RECORDINGS"]
fn an_unchanged_recording_shows_what_its_provider_charged() {
    for (file, charged) in [
        ("otel/agentevals--tempo-export-with-batches.json", 0.002_07),
        ("vcr-python/pydantic-ai--openrouter-cache-all-settings-real-api.yaml", 0.008_29),
    ] {
        let (folder, path) = (Folder::new(), recordings().join(file));
        accept(&folder, &[path.to_str().unwrap()]);
        finding(&folder, &[path.to_str().unwrap()], 0);
        let (base, now, _) = row(&folder, "cost_usd");
        assert!(base == Some(now) && (now - charged).abs() < 5e-6, "{file}: {now}");
        assert!(row(&folder, "steady_cost_usd").1 < now / 2.0, "{file}");
    }
}
