use proptest::collection::vec;
use proptest::prelude::*;
use toolfare_reports::render::terminal::{self, Depth};
use toolfare_reports::{document, render};
use toolfare_results::Outcome::Completed;
use toolfare_results::*;
use unicode_width::UnicodeWidthStr;

use crate::sample::{self, conversation, order, result, trip, variant};

fn squeezed(result: &RunResult) -> String {
    sample::verbose(result).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_table_gives_each_figure_its_basis() {
    let mut changed = order(Completed, &[2000]);
    changed.trips[0].basis =
        TripBasis { input: Basis::Recounted, seconds: Basis::Modelled, ..TripBasis::default() };
    let both = result([variant("before", [order(Completed, &[1000, 3000])]), variant("after", [changed])]);
    assert_eq!(
        sample::answer(&both).split("\n\n").nth(1).unwrap(),
        "\
variant  outcome       cost  input tokens  output tokens  tool calls  trips  seconds
before   completed  $0.0400         4,000             20           2      2      4.0
after    completed  $0.0200        *2,000             10           1      1     ~2.0
Basis: recorded. Exceptions: * recounted, ~ modelled."
    );
}

#[test]
fn a_basis_is_said_once_for_the_columns_that_share_it_in_every_output() {
    let mut timed = order(Completed, &[2000]);
    timed.trips[0].basis.seconds = Basis::Modelled;
    let run = result([variant("a", [timed.clone()]), variant("b", [timed])]);
    for output in [sample::answer(&run), sample::page(&run), render::markdown(&document::run(&run))] {
        assert!(output.contains("Basis: modelled for seconds; recorded for the rest."), "{output}");
        assert!(!output.contains("<small>recorded</small>"));
    }
}

#[test]
fn the_answer_counts_the_assumptions_that_the_detail_lists() {
    let assumptions =
        ["Rain", "Shine"].map(|text| Assumption { key: "a.b".into(), text: text.into() }).into();
    let run = result([VariantResult { assumptions, ..variant("v", [order(Completed, &[200])]) }]);
    let answer = sample::answer(&run);
    assert!(answer.contains("2 assumptions") && !answer.contains("Rain"), "{answer}");
    for output in [sample::verbose(&run), sample::page(&run), render::markdown(&document::run(&run))] {
        assert!(output.contains("Rain") && output.contains("Shine") && !output.contains("2 assumptions"));
    }
}

#[test]
fn warnings_of_one_kind_are_one_line_with_a_count() {
    let mut warnings =
        Vec::from_iter((0..100_000).map(|n| format!("my logs/{n}.json: skipped line {n}: it is cut short")));
    warnings.insert(1, "`agent.memory` does not apply: no tool is called".into());
    warnings.push("`agent.fan_out` does not apply: no tool is called".into());
    assert_eq!(
        terminal::warnings(&warnings, Depth::Answer),
        "warning: my logs/0.json: skipped line 0: it is cut short (and 99,999 more like it)\n\
         warning: `agent.memory` does not apply: no tool is called\n\
         warning: `agent.fan_out` does not apply: no tool is called\n"
    );
    assert_eq!(terminal::warnings(&warnings, Depth::Everything).lines().count(), 100_002);
}

#[test]
fn the_budget_shows_memory_and_headroom() {
    let said = |needed, needed_is_lower_bound| {
        let rule = "cut-off".into();
        let budget =
            BudgetRecord { limit: Some(8), rule, used: 8, memory_calls: 4, needed, needed_is_lower_bound };
        squeezed(&result([variant(
            "v",
            [ConversationRecord { budget: Some(budget), ..order(Completed, &[200]) }],
        )]))
    };
    assert!(said(8, false).contains("4 of 8 calls on memory, no headroom"));
    assert!(said(6, true).contains("headroom at most 2"));
    assert!(said(9, true).contains("needs a limit of at least 9"));
}

#[test]
fn a_published_figure_stands_beside_ours_of_the_same_scope() {
    let said = |scope, conversation: Option<&str>| {
        let conversation = conversation.map(String::from);
        let published =
            vec![Published { conversation, scope, input_tokens: Some(2500), ..Published::default() }];
        squeezed(&result([VariantResult { published, ..variant("v", [order(Completed, &[1000, 3000])]) }]))
    };
    assert!(said(Scope::Sum, None).contains("4,000 / 2,500 +60%"));
    assert!(said(Scope::LastTrip, Some("order")).contains("3,000 / 2,500 +20%"));
    assert!(said(Scope::Sum, Some("another")).contains("not run / 2,500"));
}

#[test]
fn hostile_names_stay_text_in_a_terminal() {
    let pushed_to_a_line_start = "::error::x ".repeat(30);
    for name in
        ["::error::x", "a\n::stop-commands::b", "\u{1b}]0;title\u{7}\u{202e}", &pushed_to_a_line_start]
    {
        let text = sample::answer(&sample::full(name)) + &sample::verbose(&sample::full(name));
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{202e}']), "{text}");
        assert!(text.lines().all(|line| !line.trim_start().starts_with("::")), "{text}");
    }
}

#[test]
fn long_names_keep_a_terminal_report_narrow() {
    let run = sample::full(&"東京".repeat(150));
    let text = sample::answer(&run) + &sample::verbose(&run);
    assert!(text.lines().all(|line| line.width() <= 110), "{text}");
}

#[test]
fn hostile_names_stay_text_in_a_page_and_its_plots() {
    let page = document::run(&sample::full("\"><script>alert(1)</script>\u{1b}\u{202e}"));
    let plots = render::plot_files(&page);
    assert!(
        plots
            .iter()
            .any(|(name, svg)| name == "input-tokens-by-source.svg" && svg.contains("&lt;script&gt;"))
    );
    for markup in plots.into_iter().map(|(_, svg)| svg).chain([render::html(&page)]) {
        assert!(!markup.contains("<script") && !markup.contains(['\u{1b}', '\u{202e}']));
    }
}

#[test]
fn a_page_refers_to_nothing_outside_itself() {
    let page = sample::page(&sample::full("name"));
    assert!(["src=", "href=", "url(", "@import"].iter().all(|reference| !page.contains(reference)));
}

#[test]
fn a_large_run_gives_a_bounded_page_that_says_what_it_left_out() {
    let long = conversation("long", Completed, (0..200).map(|index| trip(200 + index, &[])).collect());
    let short = (0..499).map(|index| conversation(&format!("c{index}"), Completed, vec![trip(200, &[])]));
    let page = sample::page(&result([variant("v", short.chain([long]))]));
    for said in ["24 of 500 conversations are drawn", "long: 200 trips", "One trip in 3 is shown", "trip 200"]
    {
        assert!(page.contains(said), "{said}");
    }
    assert!(page.len() < 1_000_000, "{} bytes", page.len());
}

proptest! {
    #![proptest_config(crate::seeded(128))]

    #[test]
    fn a_shell_reads_the_next_command_as_its_arguments(words in vec("[ -\"$-9;-~é]{0,40}", 0..8)) {
        let lines = terminal::next_command("go on", words.clone());
        let read = shlex::split(&lines[1..].join("\n").replace("\\\n", "")).unwrap();
        prop_assert_eq!(&read[1..], words);
    }
}
