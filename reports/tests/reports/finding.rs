use toolfare_reports::document::{self, Block};
use toolfare_results::Outcome::{BudgetExhausted, Completed, Failed};
use toolfare_results::*;

use crate::sample::{answer, conversation, order, result, trip, variant};

trait Told {
    fn finding(&self) -> String;
    fn caveat(&self) -> String;
}

impl Told for RunResult {
    fn finding(&self) -> String {
        crate::sample::finding(self)
    }

    fn caveat(&self) -> String {
        let Block::Note(caveat) = document::run(self).blocks.remove(0) else { panic!("no caveat opens it") };
        assert!(answer(self).replace('\n', " ").contains(&caveat));
        caveat
    }
}

fn done(name: &str, inputs: &[u64]) -> VariantResult {
    variant(name, [order(Completed, inputs)])
}

#[test]
fn one_variant_says_where_the_tokens_go() {
    assert_eq!(
        result([done("only", &[500, 1500])]).finding(),
        "The conversation takes 2 trips, $0.0200 and 2,000 input tokens; 90% of the input goes to search results \
         and 10% to tool definitions."
    );
}

#[test]
fn a_variant_that_stops_early_is_never_the_cheapest() {
    let cut = variant("cut", [order(BudgetExhausted, &[200])]);
    assert_eq!(
        result([cut, done("long", &[1000, 3000]), done("short", &[1000])]).finding(),
        "For the same task, short costs 75% less than long: $0.0100 against $0.0400, 1,000 input tokens against \
         4,000, 2.0 seconds against 4.0. The cut variant exhausts its tool budget, wasting $0.00200 and 210 tokens."
    );
}

#[test]
fn one_failure_among_many_keeps_a_variant_out_of_the_ranking() {
    let flaky = variant("flaky", [order(Completed, &[200]), order(Failed, &[200])]);
    let steady = variant("steady", [order(Completed, &[900]), order(Completed, &[900])]);
    let finding = result([flaky, steady]).finding();
    assert!(finding.starts_with("The average conversation in steady takes"), "{finding}");
    assert!(
        finding.ends_with("1 of 2 conversations in flaky fails, wasting $0.00200 and 210 tokens."),
        "{finding}"
    );
}

#[test]
fn only_variants_with_the_same_task_are_ranked() {
    let asked = |name: &str, task: &str, input| {
        let record = conversation(name, Completed, vec![trip(input, &[])]);
        variant(name, [ConversationRecord { task: Some(task.into()), ..record }])
    };
    let finding =
        result([asked("a", "sum", 4000), asked("b", "sum", 2000), asked("c", "greet", 200)]).finding();
    assert!(finding.starts_with("For the same task, b costs 50% less than a:"), "{finding}");
    let unlike = result([asked("a", "sum", 4000), asked("c", "greet", 200)]);
    assert!(!unlike.finding().contains("less") && unlike.caveat().contains("different work"));
}

#[test]
fn an_unpriced_variant_is_ranked_by_tokens() {
    let mut record = order(Completed, &[2000]);
    record.trips[0].cost_usd = None;
    let finding = result([variant("local", [record]), done("hosted", &[1000])]).finding();
    assert!(
        finding.starts_with("For the same task, hosted uses 50% fewer input tokens than local"),
        "{finding}"
    );
    assert!(!finding.contains('$'));
}

#[test]
fn a_tie_has_no_winner() {
    assert_eq!(
        result([done("a", &[1000]), done("b", &[1000])]).finding(),
        "For the same task, a and b cost the same: $0.0100 a conversation."
    );
}

#[test]
fn memory_is_priced_only_against_an_otherwise_equal_variant() {
    let with = conversation("order", Completed, vec![trip(500, &["memory"]), trip(1000, &["search"])]);
    let mut more_tools = with.clone();
    more_tools.trips[0].sources[0].name = "refund".into();
    assert_eq!(
        result([variant("more", [more_tools]), variant("with", [with]), done("without", &[500])]).finding(),
        "On the same conversation (with against without), memory adds $0.0100 (+200%), 1,000 input tokens \
         (+200%), 1 trip and 2.0 s."
    );
}

#[test]
fn a_partial_or_empty_run_says_so() {
    let stopped = RunResult { partial: true, ..result([VariantResult::new("v")]) };
    assert_eq!(stopped.finding(), "The run was stopped early. No conversation ran.");
}

#[test]
fn a_recording_that_ends_early_or_holds_only_an_error_says_so() {
    assert!(result([variant("v", [order(Outcome::RecordingEnded, &[200])])]).caveat().contains("ends early"));
    let refused = ConversationRecord { reason: Some("the key is wrong".into()), ..order(Failed, &[]) };
    assert_eq!(result([variant("v", [refused])]).finding(), "The conversation fails: the key is wrong.");
}

#[test]
fn a_refusal_a_missing_tool_or_a_broken_program_does_not_pass_for_a_saving() {
    let refusals = vec![Refusal { tool: "search".into(), reason: "not offered".into(), count: 1 }];
    let refused = ConversationRecord { refusals, ..order(Completed, &[200]) };
    let mut broken = order(Completed, &[300]);
    broken.trips[0].calls[0].program =
        Some(ProgramRecord { error: Some("too many calls".into()), ..Default::default() });
    let unoffered = conversation("order", Completed, vec![trip(200, &["refund"])]);
    let all = result([
        done("a", &[4000]),
        done("b", &[2000]),
        variant("c", [refused]),
        variant("d", [broken]),
        variant("e", [unoffered]),
    ]);
    assert!(all.finding().starts_with("For the same task, b costs 50% less than a"), "{}", all.finding());
    assert!(all.caveat().starts_with("Not ranked, for doing different work: c, d and e."));
}
