use serde_json::json;

use crate::support::Folder;
use crate::traces::rounds;

#[test]
fn names_stay_inside_the_folder_and_differ_in_more_than_case() {
    let folder = Folder::new();
    for (file, name) in [("1.json", "../up"), ("2.json", "Order"), ("3.json", "order")] {
        let mut trace = rounds(&[1]);
        trace["name"] = json!(name);
        folder.write(&format!("in/{file}"), trace.to_string());
    }
    let ran = folder.run(&["import", "in", "--out", "out"]);
    assert_eq!(ran.stdout.replace('\\', "/"), "out/up.json\nout/Order.json\nout/order-2.json\n");
    assert_eq!(folder.json(&["inspect", "out"])["totals"], folder.json(&["inspect", "in"])["totals"]);
    assert_eq!(folder.run(&["import", "in", "--out", "out"]).code, 0, "a trace may be replaced");
}

#[test]
fn a_recording_is_never_replaced_by_its_own_trace() {
    let spans =
        json!([{"span_id": "1", "name": "chat", "attributes": {"gen_ai.usage.input_tokens": 5}}]).to_string();
    let folder = Folder::new();
    let message = folder.write("spans.json", &spans).refused(&["import", "spans.json", "--out", "."]);
    assert!(message.contains("would be replaced"), "{message}");
    assert_eq!(folder.read("spans.json"), spans);
}

#[test]
fn a_recording_without_calls_is_refused() {
    let message = Folder::new()
        .write("a.har", r#"{"log": {"entries": []}}"#)
        .refused(&["import", "a.har", "--out", "out"]);
    assert!(message.contains("nothing to import"), "{message}");
}

#[test]
fn the_export_query_says_that_it_is_untried() {
    let query = Folder::new().run(&["import", "--uc-ai-query"]).stdout;
    assert!(query.contains("UNTRIED ON ORACLE") && query.contains("from uc_ai_agent_executions"), "{query}");
}
