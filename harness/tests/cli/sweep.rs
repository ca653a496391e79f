//! `sweep`: its points, its crossings and its files.

use serde_json::{Value, json};

use crate::support::{Folder, mean, recordings, words};
use crate::traces::{answer, rounds, trace};

const BREAK_EVEN: &str = "sweep cold-chain --variant classic --over agent.code_mode=false,true";

fn first(point: &Value) -> &Value {
    &point["variants"][0]
}

fn crossing<'a>(result: &'a Value, metric: &str, cache: Value) -> &'a Value {
    let mut crossings = result["crossings"].as_array().unwrap().iter();
    crossings.find(|crossing| crossing["metric"] == metric && crossing["cache"] == cache).unwrap()
}

#[test]
fn each_point_is_the_run_with_its_settings() {
    let folder = Folder::new();
    let sweep = folder.json(&words(&format!("{BREAK_EVEN} --over agent.fan_out=3,30")));
    let points = sweep["points"].as_array().unwrap();
    assert_eq!(points[2]["set"], json!({"agent.code_mode": true, "agent.fan_out": 3}));
    for point in points {
        let (code_mode, items) = (&point["set"]["agent.code_mode"], &point["set"]["agent.fan_out"]);
        let run = |more: &str| {
            let set = format!("--set agent.code_mode={code_mode} --set agent.fan_out={items} {more}");
            first(&folder.json(&words(&format!("run cold-chain --variant classic {set}")))).clone()
        };
        let (plain, cached) = (run(""), run("--set provider.cache=modelled --set agent.cache_marks=history"));
        for field in ["per_conversation", "outcomes", "range"] {
            assert_eq!(first(point)[field], plain[field], "{field} at {}", point["set"]);
        }
        assert_eq!(first(point)["cache"]["on"]["cost_usd"]["expected"], mean(&cached, "cost_usd"));
        assert_eq!(first(point)["cache"]["off"]["cost_usd"]["expected"], mean(&plain, "cost_usd"));
        assert_ne!(mean(&cached, "cost_usd"), mean(&plain, "cost_usd"));
        assert_eq!(first(point)["records"], json!([]));
    }
}

#[test]
fn code_modes_share_falls_with_the_items_and_the_call_cap_is_marked() {
    let folder = Folder::new();
    let over = "--over agent.fan_out=1,12,24,98,99 --set agent.max_tool_calls=none";
    let sweep = folder.json(&words(&format!("{BREAK_EVEN} {over}")));
    let tokens = |index: usize| mean(first(&sweep["points"][index]), "input_tokens");
    let shares: Vec<f64> = (0..4).map(|index| tokens(5 + index) / tokens(index)).collect();
    assert!(shares[0] > 1.0 && shares[2] < 0.7 && shares.is_sorted_by(|a, b| a > b), "{shares:?}");
    // A program also lists the shipments and reads the limits, so 99 items take 101 calls.
    assert_eq!(first(&sweep["points"][8])["stops"], json!([]));
    assert_eq!(first(&sweep["points"][9])["stops"], json!(["call_cap"]));
    assert_eq!(crossing(&sweep, "input_tokens", Value::Null)["lower"]["expected"], json!([[12, 99]]));
    assert_eq!(crossing(&sweep, "cost_usd", json!("off"))["compared"], json!([1, 99]));
    let page = folder.read("toolfare-out/report.html");
    assert!(
        page.contains("99: Code mode passes the 100-call cap")
            && page.contains("12: Code mode starts to beat")
    );
    let share =
        folder.read("toolfare-out/sweep.csv").lines().nth(8).unwrap().rsplit(',').next().unwrap().to_owned();
    assert_eq!(share.parse::<f64>().unwrap(), shares[2]);
}

#[test]
fn a_point_that_stops_early_wins_nothing() {
    let folder = Folder::new();
    let cases = [
        ("agent.max_tool_calls=20", "budget", "Classic exhausts its budget from 24 (not at 12)."),
        (
            "provider.context_window=20000",
            "context_window",
            "Classic overflows the context window from 24 (not at 12).",
        ),
    ];
    for (setting, stop, sentence) in cases {
        let sweep =
            folder.json(&words(&format!("{BREAK_EVEN} --over agent.fan_out=1,12,24 --set {setting}")));
        assert_eq!(first(&sweep["points"][2])["stops"], json!([stop]));
        assert_eq!(crossing(&sweep, "input_tokens", Value::Null)["compared"], json!([1, 12]));
        assert!(sweep["finding"].as_str().unwrap().contains(sentence), "{}", sweep["finding"]);
    }
}

#[test]
fn a_crossing_after_a_coarse_step_names_the_value_before_it() {
    let finding = |items: &str| {
        let command = format!("{BREAK_EVEN} --over agent.fan_out={items} --set agent.max_tool_calls=20");
        Folder::new().json(&words(&command))["finding"].to_string()
    };
    // With the two other calls, 18 items reach a limit of 20.
    assert!(finding("17,18").contains("exhausts its budget from 18."));
    assert!(finding("16,18").contains("exhausts its budget from 18 (not at 16)."));
}

#[test]
fn it_says_so_when_nothing_crosses() {
    let folder = Folder::new();
    folder.write("one.json", rounds(&[1]).to_string());
    let finding = |over: &str| folder.json(&words(&format!("sweep one.json {over}")))["finding"].to_string();
    assert!(finding("--over agent.code_mode=true,false").contains("Code mode costs more than classic"));
    let flat = finding("--over agent.code_mode=false,true --over agent.tool_latency=0s..1s:500ms");
    assert!(flat.contains("never beats classic") && flat.contains("do not cross"), "{flat}");
    assert!(finding("--over agent.fan_out=1..3").contains("nothing crosses"));
    folder.write("one.json", trace(&[], vec![answer()]).to_string());
    assert!(finding("--over agent.code_mode=false,true").contains("Code mode does not apply"));
}

#[test]
#[ignore = "needs TOOLFARE_RECORDINGS"]
fn on_a_real_recording_of_one_small_call_code_mode_costs_more() {
    let cassette = recordings().join("vcr-python/pydantic-ai--deepseek-responses-function-tool.yaml");
    let sweep =
        Folder::new().json(&["sweep", cassette.to_str().unwrap(), "--over", "agent.code_mode=false,true"]);
    let [classic, code] = [0, 1].map(|index| first(&sweep["points"][index]));
    assert!(mean(code, "cost_usd") > mean(classic, "cost_usd"));
    assert_eq!(mean(code, "round_trips"), mean(classic, "round_trips"));
    assert!(sweep["finding"].as_str().unwrap().starts_with("Code mode costs more than classic"));
    assert!(sweep["assumptions"].to_string().contains("still sent on every trip"));
}

#[test]
fn a_model_without_a_price_is_never_called_cheaper() {
    let folder = Folder::new();
    folder.write("one.json", rounds(&[1]).to_string());
    let sweep = folder.json(&words("sweep one.json --over provider.model=claude-sonnet-4-6,our-own"));
    let finding = sweep["finding"].as_str().unwrap();
    assert!(finding.contains("our-own takes") && !finding.contains("cost"), "{finding}");
}

#[test]
fn warnings_name_an_idle_key_and_the_point_where_they_start() {
    let folder = Folder::new();
    folder.write("two.json", rounds(&[2]).to_string());
    let warnings =
        |over: &str| folder.json(&words(&format!("sweep two.json {over}")))["warnings"].to_string();
    let (idle, busy) = ("--over agent.program_tokens=10,20", "--over agent.fan_out=100,101,102");
    for over in [format!("{idle} {busy}"), format!("{busy} {idle}")] {
        let said = warnings(&over);
        assert!(
            said.contains("`agent.program_tokens` changes no") && !said.contains("`agent.fan_out`"),
            "{said}"
        );
    }
    assert!(warnings("--over load.rate=1/s,2/s").contains("use `load` or `plan`"));
    let said = warnings(&format!("{busy} --set agent.code_mode=true"));
    assert!(said.contains("(first at agent.fan_out=101)") && said.matches("first at").count() == 1, "{said}");
}

#[test]
fn a_sweep_gives_the_same_bytes_again_and_so_does_report() {
    let folder = Folder::new();
    folder.write("trace.json", rounds(&[2, 3]).to_string());
    let sweep = "sweep trace.json --over agent.fan_out=1..9 --over agent.max_tool_calls=1..9 --out";
    let commands = [format!("{sweep} a"), format!("{sweep} b"), "report a --out c".into()];
    let [a, b, c] = commands.map(|command| folder.run(&words(&command)).stdout);
    assert!(a.contains("points stop early") && a == b && a == c, "{a}{c}");
    for file in ["result.json", "report.html", "sweep.csv"] {
        let [a, b, c] = ["a", "b", "c"].map(|out| folder.read(&format!("{out}/{file}")));
        assert!(a == b && a == c, "{file}");
    }
}

#[test]
fn a_frozen_sweep_still_opens_and_a_broken_or_newer_one_is_refused() {
    let (folder, frozen) = (Folder::new(), include_str!("samples/sweep-v1.json"));
    folder.write("sweep.json", format!("\u{feff}{}", frozen.replace('\n', "\r\n")));
    assert!(folder.run(&words("report sweep.json")).stdout.contains("Code mode"));
    let changed = |change: fn(&mut Value)| {
        let mut sweep: Value = serde_json::from_str(frozen).unwrap();
        change(&mut sweep);
        folder.write("changed.json", sweep.to_string()).refused(&words("report changed.json"))
    };
    assert!(changed(|sweep| sweep["version"] = json!(2)).contains("version 2"));
    assert!(changed(|sweep| sweep["points"] = json!([])).contains("do not match"));
}

#[test]
fn names_stay_text_in_the_csv_and_the_page() {
    let folder = Folder::new();
    folder.write("trace.json", rounds(&[1]).to_string());
    folder.write("toolfare.toml", "traces = ['trace.json']\n[variants.'=1+1']\n[variants.'<script>']");
    assert_eq!(folder.run(&words("sweep --over provider.model=@a,-b")).code, 0);
    let table = folder.read("toolfare-out/sweep.csv");
    assert!(table.contains("\n'@a,'=1+1,1,1,") && table.contains("\n'-b,<script>,"), "{table}");
    assert!(table.lines().nth(1).unwrap().contains(",,"), "an unknown cost is an empty cell");
    assert!(!folder.read("toolfare-out/report.html").contains("<script>"));
}

#[test]
fn a_bad_sweep_is_refused_with_its_remedy() {
    let cases = [
        ("--over agent.fanout=1..3", "did you mean `agent.fan_out`"),
        ("--over agent.fan_out=0..3", "not a whole number from 1"),
        ("--over agent.fan_out=1..101 --over agent.max_tool_calls=1..100", "the most is 10000"),
        ("--over agent.fan_out=1 --over agent.fan_out=2", "swept twice"),
        ("--over agent.fan_out=1 --over agent.memory=true --over agent.stream=true", "one or two keys"),
        ("--over agent.completion_target=0.9,1", "from 0.5 to 0.9999"),
    ];
    for (over, remedy) in cases {
        let message = Folder::new().refused(&words(&format!("sweep cold-chain {over}")));
        assert!(message.contains(remedy), "{over}: {message}");
    }
}
