//! Finds calls and results that do not pair up, for protocols that want the results straight after
//! the calls.

use std::collections::HashSet;

use super::outgoing::{Block, Turn};
use crate::{CallKind, Role};

pub(crate) enum Unpaired<'a> {
    /// The result at `block` of the turn at `turn` answers no call of the model's last turn.
    Result { turn: usize, block: usize, id: &'a str },
    /// The turn at `turn` has calls with these ids, and no results for them.
    Calls { turn: usize, ids: String },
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
