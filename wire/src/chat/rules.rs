//! What OpenAI refuses in a Chat request.

use crate::shared::outgoing::{Turn, turns};
use crate::shared::pairing::{Unpaired, first_unpaired, is_plainly_paired};
use crate::{ApiError, Protocol, Request, Role};

pub(crate) fn check(request: &Request) -> Result<(), ApiError> {
    if is_plainly_paired(request) {
        return Ok(());
    }
    let turns = turns(request);
    let (param, message) = match first_unpaired(&turns) {
        None => return Ok(()),
        Some(Unpaired::Result { turn, block, .. }) => {
            let messages = |turn: &Turn| if turn.role == Role::Tool { turn.blocks.len() } else { 1 };
            let index = request.system.len() + turns[..turn].iter().map(messages).sum::<usize>() + block;
            // The spelling is OpenAI's.
            let rule =
                "messages with role 'tool' must be a response to a preceeding message with 'tool_calls'.";
            (format!("messages.[{index}].role"), format!("Invalid parameter: {rule}"))
        }
        Some(Unpaired::Calls { ids, .. }) => (
            "messages".to_owned(),
            format!(
                "An assistant message with 'tool_calls' must be followed by tool messages responding to each \
                 'tool_call_id'. The following tool_call_ids did not have response messages: {ids}"
            ),
        ),
    };
    Err(Protocol::OpenAiChat.invalid(&param, &message))
}
