//! Finds calls and results that do not pair up, for protocols that want the results straight after
//! the calls.

use std::collections::HashSet;

use super::outgoing::{Block, Turn};
use crate::{CallKind, Message, Part, Request, Role};

pub(crate) enum Unpaired<'a> {
    /// The result at `block` of the turn at `turn` answers no call of the model's last turn.
    Result { turn: usize, block: usize, id: &'a str },
    /// The turn at `turn` has calls with these ids, and no results for them.
    Calls { turn: usize, ids: String },
}

/// Whether each turn's calls are answered at once, by id and in order. Nearly every request is so, and
/// then [`first_unpaired`], which costs far more, has nothing to find.
pub(crate) fn is_plainly_paired(request: &Request) -> bool {
    let messages = &request.messages;
    let count = |all: &[Message], earlier: Option<(&PlainlyPaired, usize)>| {
        let known = earlier.map_or(0, |(paired, shared)| paired.0.min(shared));
        let is_plain = |&at: &usize| answers_plainly(all[..at].last(), &all[at]);
        PlainlyPaired(known + (known..all.len()).take_while(is_plain).count())
    };
    messages.table(0, count).0 >= messages.len() && !messages.last().is_some_and(has_calls)
}

/// How many leading messages each answer the one before plainly.
struct PlainlyPaired(usize);

fn answers_plainly(before: Option<&Message>, message: &Message) -> bool {
    let mut results = message.parts.iter().filter_map(Part::as_result);
    let is_answered = before.iter().flat_map(|it| it.parts.iter()).filter_map(Part::as_call).all(|call| {
        let is_plain = message.role == Role::Tool && !call.id.is_empty() && call.kind != CallKind::Legacy;
        is_plain && results.next().is_some_and(|result| result.id == call.id)
    });
    is_answered && results.next().is_none() && (message.role == Role::Assistant || !has_calls(message))
}

fn has_calls(message: &Message) -> bool {
    message.parts.iter().any(|part| part.as_call().is_some())
}

pub(crate) fn first_unpaired<'a>(turns: &'a [Turn]) -> Option<Unpaired<'a>> {
    let mut start = 0;
    // Each round is what the model wrote and the results that follow; any other turn stands alone.
    for round in turns.chunk_by(|a, b| {
        matches!(
            (a.role, b.role),
            (Role::Assistant, Role::Assistant) | (Role::Assistant | Role::Tool, Role::Tool)
        )
    }) {
        let blocks = round
            .iter()
            .zip(start..)
            .flat_map(|(turn, at)| turn.blocks.iter().enumerate().map(move |block| (at, block)));
        let calls =
            blocks.clone().filter(|(_, (_, block))| is_paired(block) && block.part.as_call().is_some());
        let mut results =
            blocks.filter(|(_, (_, block))| is_paired(block) && block.part.as_result().is_some());
        let called: HashSet<_> = calls.clone().map(|(_, (_, call))| call.id()).collect();
        let answered: HashSet<_> = results.clone().map(|(_, (_, result))| result.id()).collect();
        if let Some((turn, (block, result))) = results.find(|(_, (_, result))| !called.contains(result.id()))
        {
            return Some(Unpaired::Result { turn, block, id: result.id() });
        }
        let open: Vec<_> = calls.filter(|(_, (_, call))| !answered.contains(call.id())).collect();
        if let Some((turn, _)) = open.first() {
            let ids: Vec<_> = open.iter().map(|(_, (_, call))| call.id()).collect();
            return Some(Unpaired::Calls { turn: *turn, ids: ids.join(", ") });
        }
        start += round.len();
    }
    None
}

/// Chat's older `function_call` and its results are not checked.
fn is_paired(block: &Block) -> bool {
    block.kind() != CallKind::Legacy
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shared::outgoing::turns;
    use crate::{ToolCall, ToolResult};

    #[test]
    fn no_history_of_up_to_three_turns_is_plainly_paired_and_unpaired() {
        let call = |id: &str, kind| Part::Call(ToolCall { id: id.into(), kind, ..ToolCall::default() });
        let result = |id: &str| Part::Result(ToolResult { id: id.into(), ..ToolResult::default() });
        let contents = [
            vec![Part::Text("text".into())],
            vec![call("a", CallKind::Function)],
            vec![call("", CallKind::Function)],
            vec![call("a", CallKind::Function), call("b", CallKind::Custom)],
            vec![call("a", CallKind::Function), call("a", CallKind::Legacy)],
            vec![result("a")],
            vec![result("")],
            vec![result("a"), result("a")],
            vec![result("a"), result("b")],
            vec![result("a"), call("b", CallKind::Function)],
        ];
        let roles = [Role::User, Role::Assistant, Role::Tool];
        let all = roles.iter().flat_map(|role| contents.iter().map(|it| Message::new(*role, it.clone())));
        let all: Vec<_> = all.collect();
        let mut plain_with_calls = 0;
        for (length, number) in (1..=3).flat_map(|it| (0..all.len().pow(it)).map(move |number| (it, number)))
        {
            let message = |place| all[number / all.len().pow(place) % all.len()].clone();
            let request = Request { messages: (0..length).map(message).collect(), ..Request::default() };
            if is_plainly_paired(&request) {
                assert!(first_unpaired(&turns(&request)).is_none(), "{:?}", request.messages);
                plain_with_calls += usize::from(request.history().any(|part| part.as_call().is_some()));
            }
        }
        // Two ways to call and answer: alone, or with a text of any role before or after.
        assert_eq!(plain_with_calls, 2 * (1 + 2 * roles.len()));
    }
}
