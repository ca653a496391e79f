//! What OpenAI refuses in a Responses request. A result may come any time after its call.

use std::collections::HashSet;

use crate::shared::outgoing::turns;
use crate::shared::pairing::is_plainly_paired;
use crate::{ApiError, Part, Protocol, Request};

pub(crate) fn check(request: &Request) -> Result<(), ApiError> {
    if is_plainly_paired(request) {
        return Ok(());
    }
    let refuse = |message: String| Err(Protocol::OpenAiResponses.invalid("input", &message));
    let turns = turns(request);
    let blocks = || turns.iter().flat_map(|turn| &turn.blocks);
    let (mut called, mut answered) = (HashSet::new(), HashSet::new());
    for block in blocks() {
        let id = block.id();
        match block.part {
            Part::Call(_) => called.insert(id),
            Part::Result(_) if called.contains(id) || continues_stored_history(request) => {
                answered.insert(id)
            }
            Part::Result(_) => {
                return refuse(format!("No tool call found for function call output with call_id {id}."));
            }
            _ => continue,
        };
    }
    match blocks().find(|block| block.part.as_call().is_some() && !answered.contains(block.id())) {
        Some(call) => refuse(format!("No tool output found for function call {}.", call.id())),
        None => Ok(()),
    }
}

/// Whether the provider holds calls that the request only points to.
fn continues_stored_history(request: &Request) -> bool {
    let is_reference = |part: &Part| matches!(part, Part::Opaque(item) if item.kind == "item_reference" || item.kind.is_empty());
    request.previous_response_id.is_some()
        || request
            .settings
            .other
            .as_ref()
            .is_some_and(|(_, other)| other.text().contains(r#""conversation":"#))
        || request.history().any(is_reference)
}
