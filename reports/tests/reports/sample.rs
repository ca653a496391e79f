//! Small conversations with round figures.

use toolfare_reports::document;
use toolfare_reports::render::terminal::{self, Depth};
use toolfare_results::*;

/// At $1 for 100,000 input tokens. 100 of them are tool definitions, and the rest results of `search`.
pub(crate) fn trip(input: u64, calls: &[&str]) -> TripRecord {
    let source = |kind, tokens| Source { kind, name: "search".into(), tokens };
    let call =
        |tool: &&str| CallRecord { tool: (*tool).into(), memory: *tool == "memory", ..CallRecord::default() };
    TripRecord {
        model: "model-a".into(),
        tokens: Tokens { input, output: 10, ..Tokens::default() },
        cost_usd: Some(input as f64 / 1e5),
        sources: vec![source(SourceKind::ToolDefinition, 100), source(SourceKind::ToolResult, input - 100)],
        calls: calls.iter().map(call).collect(),
        ..TripRecord::default()
    }
}

/// Each trip takes two seconds.
pub(crate) fn conversation(name: &str, outcome: Outcome, mut trips: Vec<TripRecord>) -> ConversationRecord {
    for (index, trip) in trips.iter_mut().enumerate() {
        trip.sent_at = 2.0 * index as f64;
        trip.first_token_at = trip.sent_at + 0.5;
        trip.done_at = trip.sent_at + 1.5;
        trip.tools_done_at = trip.sent_at + 2.0;
    }
    ConversationRecord { name: name.into(), outcome, trips, ..ConversationRecord::default() }
}

/// A conversation named `order` that calls `search` on each trip.
pub(crate) fn order(outcome: Outcome, inputs: &[u64]) -> ConversationRecord {
    conversation("order", outcome, inputs.iter().map(|&input| trip(input, &["search"])).collect())
}

pub(crate) fn variant(name: &str, records: impl IntoIterator<Item = ConversationRecord>) -> VariantResult {
    let mut variant = VariantResult::new(name);
    records.into_iter().for_each(|record| variant.push(record));
    variant
}

pub(crate) fn result(variants: impl Into<Vec<VariantResult>>) -> RunResult {
    RunResult { variants: variants.into(), ..RunResult::new("shop", 7) }
}

/// A result with every part filled in, and `text` wherever a user's words go.
pub(crate) fn full(text: &str) -> RunResult {
    let own = || text.to_owned();
    let mut first = trip(1000, &[text, "memory"]);
    first.thread = own();
    first.sources[1].name = own();
    first.calls[0].program = Some(ProgramRecord {
        inner_calls: 26,
        peak_heap_bytes: 250_000,
        output: own(),
        ..Default::default()
    });
    let last = TripRecord { model: own(), cost_usd: None, error: Some(own()), ..trip(2000, &[]) };
    let budget = BudgetRecord {
        limit: Some(2),
        rule: own(),
        used: 2,
        memory_calls: 1,
        needed: 3,
        ..Default::default()
    };
    let record = ConversationRecord {
        reason: Some(own()),
        budget: Some(budget),
        refusals: vec![Refusal { tool: own(), reason: own(), count: 2 }],
        ..conversation(text, Outcome::BudgetExhausted, vec![first, last])
    };
    let stopped = VariantResult {
        description: own(),
        assumptions: vec![Assumption { key: own(), text: own() }],
        published: vec![Published {
            input_tokens: Some(2000),
            source: own(),
            note: own(),
            ..Published::default()
        }],
        ..variant(text, [record, order(Outcome::Completed, &[500])])
    };
    RunResult {
        name: own(),
        description: own(),
        credit: Some(own()),
        commit: Some(own()),
        warnings: vec![own()],
        ..result([stopped, variant("plain", [order(Outcome::Completed, &[1000, 3000])])])
    }
}

pub(crate) fn finding(result: &RunResult) -> String {
    document::run(result).finding
}

/// What a terminal shows by default.
pub(crate) fn answer(result: &RunResult) -> String {
    terminal::text(&document::run(result), Depth::Answer)
}

pub(crate) fn verbose(result: &RunResult) -> String {
    terminal::text(&document::run(result), Depth::Everything)
}

pub(crate) fn page(result: &RunResult) -> String {
    toolfare_reports::render::html(&document::run(result))
}
