//! `calibrate`: its readers, its messages and its own runs.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::batching::SERVER;
use crate::serve::Serving;
use crate::support::{Folder, words};

/// One request at a time takes 20 ms to its first token and 10 for each later one; the rest wait.
const RUNS: &str = "concurrency,input_tokens,output_tokens,ttft_mean_ms,tpot_mean_ms,throughput_rps\n\
    1,1200,11,20,10,8.333\n2,1200,11,134,10,8.333\n8,1200,11,807.5,10,8.333\n";

fn calibrated(name: &str, content: impl AsRef<[u8]>) -> Value {
    Folder::new().write(name, content).json(&["calibrate", name])
}

#[test]
fn a_table_gives_a_server_that_predicts_its_rows_again() {
    let folder = Folder::new();
    folder
        .write("runs.csv", RUNS)
        .write("ask.csv", "input_tokens,output_tokens,concurrency,requests\n1200,11,4,4000\n");
    let ran = folder.run(&words("calibrate runs.csv --out server.toml"));
    assert!(ran.stderr.contains("only one shape") && !ran.stderr.contains("saturation"), "{}", ran.stderr);
    assert!(folder.read("server.html").contains("dots recorded, lines modelled"));
    let [fresh, stored] =
        ["runs.csv", "server.toml"].map(|it| folder.json(&["calibrate", it, "--predict", "ask.csv"]));
    assert_eq!(fresh["rows"], stored["rows"]);
    // Four clients each wait for the other three.
    assert!((fresh["rows"][0]["e2e_ms"].as_f64().unwrap() / 480.0 - 1.0).abs() < 0.03, "{fresh}");
    assert!(!folder.path().join("toolfare-out").exists());
}

#[test]
fn short_runs_show_a_small_running_limit() {
    let folder = Folder::new();
    let loads = [1, 2, 4, 8, 16, 32].map(|clients| format!("130,16,{clients},{}", (3 * clients).min(50)));
    let names = "input_tokens,output_tokens,concurrency,requests";
    folder
        .write("real.toml", SERVER.replace("= 64", "= 4"))
        .write("ask.csv", format!("{names}\n{}", loads.join("\n")));
    let rows = folder.json(&words("calibrate real.toml --predict ask.csv"))["rows"].take();
    let row = |at: usize| {
        format!(
            "{},{},{},{}\n",
            loads[at], rows[at]["ttft_ms"], rows[at]["tpot_ms"], rows[at]["throughput_rps"]
        )
    };
    let runs =
        format!("{names},ttft_mean_ms,tpot_mean_ms,throughput_rps\n{}", String::from_iter((0..6).map(row)));
    assert_eq!(calibrated("runs.csv", runs)["server"]["max_running"], 4);
    folder.write("ask.csv", format!("{names}\n100001,16,1,1"));
    assert!(
        folder.refused(&words("calibrate real.toml --predict ask.csv")).contains("do not fit in KV memory")
    );
}

#[test]
fn a_prediction_is_what_load_simulates() {
    let folder = Folder::new();
    let request = json!({ "timestamp": 0, "input_length": 700, "output_length": 30 });
    folder.write("server.toml", SERVER).write("one.jsonl", request.to_string());
    folder.write("ask.csv", "loop,rate,requests,input_tokens,output_tokens\nconstant,7,300,700,30\n");
    let predicted =
        folder.json(&words("calibrate server.toml --predict ask.csv"))["rows"][0]["e2e_ms"].take();
    let load =
        "load one.jsonl --rate 7/s --arrivals constant --conversations 300 --set provider.server=server.toml";
    let simulated = folder.json(&words(load))["variants"][0]["load"]["latency"]["trip"]["mean"].take();
    assert!(
        (predicted.as_f64().unwrap() - 1e3 * simulated.as_f64().unwrap()).abs() < 0.5,
        "{predicted} {simulated}"
    );
}

#[test]
fn a_table_from_a_spreadsheet_gives_the_same_server() {
    let german = RUNS.replace(',', ";").replace('.', ",").replace("1200", "1.200");
    let titled = format!("Runs of Monday\r\n\r\n{}", RUNS.to_uppercase().replace('\n', "\r\n,,\r\n"));
    for text in [german, titled, RUNS.replace(',', "\t"), RUNS.replace("1200", "\"1,200\"")] {
        assert_eq!(calibrated("runs.csv", &text)["server"], calibrated("runs.csv", RUNS)["server"], "{text}");
    }
}

#[test]
fn results_of_vllm_are_read_and_one_with_failures_is_left_out() {
    let run = |clients: u64, ttft: f64, completed: u64| {
        json!({
            "num_prompts": 10 * clients, "completed": completed, "request_rate": "inf", "max_concurrency": clients,
            "total_input_tokens": 1200 * completed, "total_output_tokens": 11 * completed,
            "request_throughput": 8.333, "mean_ttft_ms": ttft, "mean_tpot_ms": 10,
        })
    };
    let lines =
        [run(1, 20.0, 10), run(2, 134.0, 20), run(8, 807.5, 80), run(9, 1.0, 45)].map(|it| it.to_string());
    let found = calibrated("vllm.json", lines.join("\n"));
    assert_eq!(found["server"], calibrated("runs.csv", RUNS)["server"]);
    assert_eq!(found["warnings"][0], "vllm.json: run 4: left out, as 50% of its requests failed");
}

#[test]
fn what_cannot_be_fitted_is_refused_with_what_to_run() {
    let refused = |name, content: &str| Folder::new().write(name, content).refused(&["calibrate", name]);
    for (name, content, cause) in [
        ("notes.txt", "Nothing to see.", "holds no benchmark result"),
        ("package.json", r#"{"name": "shop"}"#, "holds no benchmark result"),
        ("runs.csv", &RUNS.replace("\n8,", "\n2,"), "too few points"),
    ] {
        let message = refused(name, content);
        assert!(message.contains(cause) && message.contains("toolfare calibrate --url"), "{message}");
    }
    assert!(
        refused("runs.csv", &RUNS.replace("134", "slow"))
            .contains("runs.csv: line 3: `slow` under ttft_mean_ms")
    );
    assert!(refused("runs.csv", &RUNS.replace("\n8,", "\n,")).contains("line 4: a run needs its rate or"));
    assert!(
        refused("runs.csv", &RUNS.replace(",134,", ",,")).contains("line 3: a run needs two of its times")
    );
    assert!(
        Folder::new().refused(&words("calibrate --url https://gpu.example")).contains("give --max-tokens")
    );
}

#[test]
fn its_own_runs_stay_within_their_tokens_and_can_be_fitted_again() {
    let folder = Folder::new();
    folder.write("real.toml", SERVER);
    let server = Serving::start(folder.command(&words("serve --set provider.server=real.toml")));
    let line = format!("calibrate --url {} --shape 200x8 --max-tokens 6000 --out own.toml", server.origin);
    let own = folder.json(&words(&line));
    let clients =
        Vec::from_iter(own["runs"].as_array().unwrap().iter().map(|it| it["load"]["concurrency"].clone()));
    assert_eq!(clients, [1, 2, 4]);
    assert!(own["warnings"][0].as_str().unwrap().ends_with("8 clients: it would pass --max-tokens"), "{own}");
    assert_eq!(folder.json(&words("calibrate own.runs.csv"))["server"], own["server"]);
    let served = server.stop(&folder, libc::SIGTERM);
    let sum =
        |metric: &str| crate::support::mean(&served, metric) * served["conversations"].as_f64().unwrap();
    assert!((4500.0..6000.0).contains(&(sum("input_tokens") + sum("output_tokens"))), "{served}");
}

#[test]
#[ignore = "needs TOOLFARE_SERVING"]
fn real_result_files_give_the_figures_of_their_rows_in_the_table() {
    let results =
        PathBuf::from(std::env::var_os("TOOLFARE_SERVING").expect("TOOLFARE_SERVING")).join("results");
    let read = |names: &[&str]| {
        let paths = Vec::from_iter(names.iter().map(|name| results.join(name).display().to_string()));
        Folder::new().json(&Vec::from_iter(["calibrate"].into_iter().chain(paths.iter().map(String::as_str))))
    };
    let assert_run = |run: &Value, concurrency: std::ops::RangeInclusive<u64>, means: [f64; 3]| {
        assert!(concurrency.contains(&run["load"]["concurrency"].as_u64().unwrap_or(0)), "{run}");
        let is_near =
            |at: usize| (run["measured"]["mean"][at].as_f64().unwrap() / means[at] - 1.0).abs() < 0.03;
        assert!((0..3).all(is_near), "{run}");
    };
    assert_run(&read(&["guidellm/sweep-i1024-o256.json"])["runs"][1], 512..=512, [6792.3, 71.969, 25197.0]);
    let stages = read(&["inference-perf"]);
    assert_run(&stages["runs"][1], 0..=0, [50.549, 15.408, 1021.3]);
    // Its client held 440 at most, which the file does not say. The server ran 128.
    assert_run(&stages["runs"][2], 420..=440, [2943.2, 19.044, 4143.0]);
    assert!((120..=135).contains(&stages["server"]["max_running"].as_u64().unwrap()), "{stages}");
    let light = read(&["aiperf"]);
    assert_run(&light["runs"][1], 2..=2, [36.455, 18.653, 3747.7]);
    assert!(light["warnings"][0].as_str().unwrap().contains("never reached saturation"));
    assert_run(
        &read(&["guidellm/report-v2.json", "aiperf"])["runs"][0],
        10240..=10240,
        [11.481, 1.1508, 19.789],
    );
}
