use std::process::Command;

use super::*;

#[test]
fn other_tools_get_the_figures_in_their_own_formats() {
    let folder = shop();
    let flags =
        ["--limit", "input_tokens=+5%", "--limit", "round_trips=+0", "--set", "provider.latency=recorded"];
    finding(&folder, &[&flags[..], &["--set", &longer(10)]].concat(), 1);
    let read = |name: &str| folder.read(&format!("toolfare-out/{name}"));
    assert_has(&read("junit.xml"), r#"<testsuites name="toolfare" tests="3" failures="1""#);
    assert_has(&read("comparison.csv"), "default,input_tokens,,300.0,330.0,30.0,recounted,false");
    assert_has(&read("comparison.md"), "| input tokens | 300 | 330 | +10% | recounted | +5% FAILED |");

    finding(&folder, &flags, 0);
    let parse = |name| serde_json::from_str::<Value>(&read(name)).unwrap();
    let measures = parse("bencher.json")["shop/default"].take();
    assert_eq!(
        [&measures["latency"], &measures["cost-usd"]],
        [&json!({"value": 3e9}), &json!({"value": 0.0006})]
    );
    let entry = json!({"name": "shop/default/cost_usd", "unit": "USD", "value": 0.0006, "extra": "recorded"});
    assert!(parse("benchmark.json").as_array().unwrap().contains(&entry), "{}", read("benchmark.json"));
}

#[test]
fn the_name_of_a_tool_or_variant_stays_text_in_every_output() {
    for name in ["<script>", "=1+1", "a|b", "::error::", "\u{1b}[2J\n::stop-commands::x"] {
        let (folder, key) = (Folder::new(), json!(name));
        folder.write("toolfare.toml", format!("{SCENARIO}[variants.{key}]\n[variants.plain]\n"));
        folder.write("traces/order.json", order_with(name, &[found()]).to_string());
        accept(&folder, &[]);
        folder.write("traces/order.json", order_with(name, &[json!("Error"), found()]).to_string());
        let mut command = folder.command(&["run", "--baseline", "base.json", "--limit", "tool_calls=+0"]);
        command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md");
        folder.write("summary.md", "An earlier step\n");
        let output = command.output().unwrap();
        assert_eq!(output.status.code(), Some(1));

        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let commands =
            Vec::from_iter(printed.lines().map(str::trim_start).filter(|line| line.starts_with("::")));
        assert!(
            !commands.is_empty() && commands.iter().all(|line| line.starts_with("::error title=toolfare::"))
        );
        let read = |name: &str| folder.read(&format!("toolfare-out/{name}"));
        let [page, markdown, junit, csv] =
            ["comparison.html", "comparison.md", "junit.xml", "comparison.csv"].map(read);
        assert_eq!(folder.read("summary.md"), format!("An earlier step\n{markdown}"));
        assert!(![&printed, &page, &markdown, &junit, &csv].iter().any(|text| text.contains('\u{1b}')));
        assert!(![&page, &markdown, &junit].iter().any(|text| text.contains("<script")));
        assert!(!markdown.contains("a|b"));
        for row in csv::Reader::from_reader(csv.as_bytes()).records() {
            assert!(!row.unwrap().iter().any(|cell| cell.starts_with('=')));
        }
        assert_has(comparison(&folder)["finding"].as_str().unwrap(), &format!("{name} now returns an error"));
    }
}

#[test]
fn many_results_are_plotted_in_the_order_of_their_commits() {
    let folder = shop();
    for (commit, at, tokens) in [("ccccccc1", 30, 20), ("aaaaaaa1", 10, 0), ("bbbbbbb1", 20, 10)] {
        let mut result = folder.json(&["run", "--set", &longer(tokens)]);
        (result["commit"], result["committed_at"]) = (json!(commit), json!(at));
        folder.write(&format!("{at}.json"), result.to_string());
    }
    let history = folder.json(&["report", "30.json", "10.json", "20.json", "--plots", "plots"]);
    let point =
        |it: &Value| (it["label"].clone(), it["variants"][0]["figures"]["input_tokens"]["mean"].clone());
    let points = Vec::from_iter(history["results"].as_array().unwrap().iter().map(point));
    assert_eq!(json!(points), json!([["aaaaaaa", 300.0], ["bbbbbbb", 330.0], ["ccccccc", 360.0]]));
    assert_has(&folder.read("toolfare-out/report.html"), "went from 300 to 360 (+20%)");
    assert_has(&folder.read("plots/input-tokens.svg"), "bbbbbbb");
}

#[test]
#[ignore = "needs git"]
fn a_result_names_the_commit_that_is_checked_out() {
    let folder = shop();
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments);
        let output = git.env("GIT_COMMITTER_DATE", "1700000000 +0000").current_dir(folder.path()).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    git(&["init"]);
    git(&["commit", "--allow-empty", "--message", "Start"]);
    let result = folder.json(&["run"]);
    assert_eq!(result["commit"], git(&["rev-parse", "HEAD"]).trim());
    assert_eq!(result["committed_at"], 1_700_000_000);
}
