use toolfare_reports::{html, terminal};
use toolfare_results::Outcome::Completed;
use toolfare_results::*;
use unicode_width::UnicodeWidthStr;

use crate::sample::{self, conversation, order, result, trip, variant};

fn squeezed(result: &RunResult) -> String {
    terminal::render(result).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_table_gives_each_figure_its_basis() {
    let mut changed = order(Completed, &[2000]);
    changed.trips[0].basis =
        TripBasis { input: Basis::Recounted, seconds: Basis::Modelled, ..TripBasis::default() };
    assert_eq!(
        terminal::table(&result([
            variant("before", [order(Completed, &[1000, 3000])]),
            variant("after", [changed])
        ])),
        "\
variant  outcome       calls     trips  tokens in  tokens out      cost   seconds
before   completed         2         2      4,000          20   $0.0400       4.0
after    completed         1         1     *2,000          10   $0.0200      ~2.0
         basis:     recorded  recorded   recorded    recorded  recorded  recorded
Exceptions: * recounted, ~ modelled.
"
    );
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
        let text = terminal::render(&sample::full(name));
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{202e}']), "{text}");
        assert!(text.lines().all(|line| !line.trim_start().starts_with("::")), "{text}");
    }
}

#[test]
fn long_names_keep_a_terminal_report_narrow() {
    let text = terminal::render(&sample::full(&"東京".repeat(150)));
    assert!(text.lines().all(|line| line.width() <= 110), "{text}");
}

#[test]
fn hostile_names_stay_text_in_a_page_and_its_plots() {
    let page = html::page(&sample::full("\"><script>alert(1)</script>\u{1b}\u{202e}"));
    let plots = page.plot_files().unwrap();
    assert!(
        plots
            .iter()
            .any(|(name, svg)| name == "input-tokens-by-source.svg" && svg.contains("&lt;script&gt;"))
    );
    for markup in plots.into_iter().map(|(_, svg)| svg).chain([page.render().unwrap()]) {
        assert!(!markup.contains("<script") && !markup.contains(['\u{1b}', '\u{202e}']));
    }
}

#[test]
fn a_page_refers_to_nothing_outside_itself() {
    let page = html::render(&sample::full("name")).unwrap();
    assert!(["src=", "href=", "url(", "@import"].iter().all(|reference| !page.contains(reference)));
}

#[test]
fn a_large_run_gives_a_bounded_page_that_says_what_it_left_out() {
    let long = conversation("long", Completed, (0..200).map(|index| trip(200 + index, &[])).collect());
    let short = (0..499).map(|index| conversation(&format!("c{index}"), Completed, vec![trip(200, &[])]));
    let page = html::render(&result([variant("v", short.chain([long]))])).unwrap();
    for said in ["24 of 500 conversations are drawn", "long: 200 trips", "One trip in 3 is shown", "trip 200"]
    {
        assert!(page.contains(said), "{said}");
    }
    assert!(page.len() < 1_000_000, "{} bytes", page.len());
}
