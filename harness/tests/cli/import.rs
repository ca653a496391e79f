use serde_json::json;

use crate::support::Folder;
use crate::traces::{answer, finds, rounds, trace};

#[test]
fn a_rename_that_cannot_be_made_everywhere_changes_no_file() {
    let (folder, both) = (Folder::new(), trace(&["find", "fetch"], vec![finds(1), answer()]).to_string());
    let one = rounds(&[1]).to_string();
    folder.write("in/a.json", &one).write("in/b.json", &both).write("in/baseline.json", "{}");
    let refused = |rename: &str| folder.refused(&["import", "in", "--rename-tool", rename]);
    assert!(refused("find=fetch").contains("b would have two tools called fetch"));
    assert!(refused("fnid=seek").contains("they have fetch and find"));
    assert!(refused("find").contains("get_order=read_order"));
    folder.write("in/c.yaml", &one);
    assert!(refused("find=seek").contains("add --out"));
    assert_eq!((folder.read("in/a.json"), folder.read("in/b.json")), (one, both));

    let swap =
        ["import", "in/b.json", "--rename-tool", "find=fetch", "--rename-tool", "fetch=find", "--out", "out"];
    assert_eq!(folder.run(&swap).code, 0);
    let trip = &serde_json::from_str::<serde_json::Value>(&folder.read("out/b.json")).unwrap()["trips"][0];
    let names = ["/tools/0/name", "/tools/1/name", "/reply/calls/0/name", "/results/0/name"];
    assert_eq!(names.map(|place| trip.pointer(place).unwrap()), ["fetch", "find", "fetch", "fetch"]);
}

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
