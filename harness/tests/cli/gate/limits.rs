use super::*;
use crate::support::words;

#[test]
fn a_figure_on_its_limit_passes_and_one_past_it_fails() {
    let folder = shop();
    // 300 tokens in and 30 out cost $0.0006. The calls need a budget of 3, as the rule is `raise`.
    let limits = [
        ("input_tokens=300", "input_tokens=299"),
        ("cost_usd=$0.0006", "cost_usd=0.00059"),
        ("Seconds.P95=3s", "seconds.p95=2999ms"),
        ("round_trips.max=3", "round_trips.max=2"),
        ("headroom=2", "headroom=3"),
        ("cache_hit_rate=0", "cache_hit_rate=1%"),
    ];
    for (on, past) in limits {
        let codes = [on, past].map(|limit| folder.run(&["run", "--limit", limit]).code);
        assert_eq!(codes, [0, 1], "{on}");
    }
    let exhausted = ["run", "--set", "agent.max_tool_calls=1"];
    assert_eq!(folder.run(&exhausted).code, 0);
    assert_eq!(folder.run(&[&exhausted[..], &["--limit", "completion_rate=99%"]].concat()).code, 1);
}

#[test]
fn a_relative_limit_is_a_share_or_a_step() {
    let (folder, longer) = (shop(), longer(7));
    // 21 more tokens are 7% of 300.
    for (limit, code) in [("+7%", 0), ("+6.9%", 1), ("+21", 0), ("+20", 1)] {
        finding(&folder, &["--set", &longer, "--limit", &format!("input_tokens={limit}")], code);
    }
}

#[test]
fn a_scenario_sets_limits_for_each_variant_and_the_command_line_overrides_them() {
    let (folder, longer) = (shop(), longer(7));
    let limits = "[limits]\ninput_tokens = [\"+5%\", 400]\n\"seconds.p95\" = \"1m\"\ncost_usd.max = 1\n";
    folder.write("toolfare.toml", format!("{SCENARIO}{limits}"));
    assert_has(&finding(&folder, &[], 0), "4 limits held");
    finding(&folder, &["--set", &longer], 1);
    finding(&folder, &["--set", &longer, "--limit", "input_tokens=+10%"], 0);
    finding(&folder, &["--set", &longer, "--set", "limits.input_tokens=+21"], 0);

    // A result brings its limits to `compare`.
    let alone = folder.run(&["run", "--set", &longer, "--out", "new"]);
    assert_eq!(alone.code, 0);
    assert_has(&alone.stderr, "Relative limits are not checked without --baseline");
    assert_eq!(folder.run(&["compare", "base.json", "new"]).code, 1);

    folder.write(
        "toolfare.toml",
        format!("{SCENARIO}{limits}[variants.a]\n[variants.b]\nlimits.input_tokens = 1\n"),
    );
    assert_has(&folder.run(&["run"]).stderr, "Failed in b: input tokens: 300");
}

#[test]
fn a_limit_that_makes_no_sense_is_refused_before_anything_runs() {
    let folder = shop();
    let refusals = [
        ("input_token=+5%", "did you mean `input_tokens`"),
        ("input_tokens=5%", "needs its sign"),
        ("input_tokens=+5%", "add --baseline"),
        ("input_tokens=NaN", "write a number"),
        ("seconds.p90=1", "unknown statistic"),
        ("p95=30s", "as in seconds.p95"),
        ("cache_hit_rate=+5%", "lower is worse"),
        ("completion_rate=99", "at most 1"),
        ("own_seconds=1", "your own agent"),
    ];
    for (limit, message) in refusals {
        assert_has(&folder.refused(&["run", "--out", "none", "--limit", limit]), message);
    }
    assert_has(&folder.refused(&["run", "--out", "none", "--baseline", "no.json"]), "--update-baseline");
    let timed = ["run", "--baseline", "base.json", "--limit", "own_seconds=+10%", "--", "no-such-program"];
    assert_has(&folder.refused(&timed), "--repeat");
    assert!(!folder.path().join("none").exists());

    for (line, message) in [("round_trips = +2", "in quotes"), ("cost = 1", "did you mean `cost_usd`")] {
        folder.write("toolfare.toml", format!("{SCENARIO}[limits]\n{line}\n"));
        let refusal = folder.refused(&["run"]);
        assert_has(&refusal, message);
        assert_has(&refusal, "toolfare.toml:");
    }
}

#[test]
fn a_load_test_passes_against_another_seed_and_fails_when_it_is_slower() {
    let folder = shop();
    let load = |seed: &str, first_token: &str, flags: &[&str]| {
        let latency =
            format!("provider.latency={{first_token='{first_token}',per_output_token='0ms',jitter=0.3}}");
        let load = ["load", "--rate", "5/s", "--conversations", "200", "--baseline", "load.json"];
        let limit = ["--limit", "seconds=+0%", "--seed", seed, "--set", &latency];
        folder.run(&[&load[..], &limit, flags].concat())
    };
    let first = load("1", "1s", &["--update-baseline"]);
    assert_eq!(first.code, 0, "{}", first.stderr);
    for seed in ["2", "3", "4"] {
        assert_eq!([load(seed, "1s", &[]).code, load(seed, "1200ms", &[]).code], [0, 1], "{seed}");
    }
    assert_has(&folder.run(&["compare", "base.json", "toolfare-out"]).stderr, "one side is a load test");
}

#[test]
fn under_another_seed_the_mix_of_traces_breaks_no_limit_and_a_longer_description_does() {
    let (folder, longer) = (shop(), longer(10));
    folder.write("traces/cheap.json", order(&[]).to_string());
    let load = words("load --rate 5/s --conversations 200 --baseline load.json --limit input_tokens=+0");
    let load = |flags: &[&str]| folder.run(&[&load[..], flags].concat());
    assert_eq!(load(&["--update-baseline"]).code, 0);
    let others = ["1", "2", "3", "4", "5", "6"].map(|seed| load(&["--seed", seed]));
    assert!(others.iter().all(|ran| ran.code == 0));
    assert!(others.iter().any(|ran| ran.stdout.contains("chance") && ran.stdout.contains("Held: input")));
    assert_eq!(load(&["--seed", "1", "--set", &longer]).code, 1);
}
