//! What Anthropic refuses.

use super::request::shares_message;
use crate::shared::outgoing::{mark_at, turns};
use crate::shared::pairing::{Unpaired, first_unpaired, is_plainly_paired};
use crate::{ApiError, CacheMark, MarkAt, Protocol, Request};

const MAX_MARKS: usize = 4;
const DEFAULT_TTL_SECONDS: u32 = 300;

pub(crate) fn check(request: &Request) -> Result<(), ApiError> {
    match unpaired(request).or_else(|| misplaced_marks(request)) {
        Some(message) => Err(Protocol::Anthropic.invalid("", &message)),
        None => Ok(()),
    }
}

/// Text ahead of the results is a turn between them and their calls, so it is refused here too.
fn unpaired(request: &Request) -> Option<String> {
    if is_plainly_paired(request) {
        return None;
    }
    let turns = turns(request);
    let message_index =
        |turn: usize| turns[..=turn].chunk_by(|a, b| shares_message(a.role, b.role)).count() - 1;
    Some(match first_unpaired(&turns)? {
        Unpaired::Result { turn, block, id } => format!(
            "messages.{}.content.{block}: unexpected `tool_use_id` found in `tool_result` blocks: {id}. Each \
             `tool_result` block must have a corresponding `tool_use` block in the previous message.",
            message_index(turn)
        ),
        Unpaired::Calls { turn, ids } => format!(
            "messages.{}: `tool_use` ids were found without `tool_result` blocks immediately after: {ids}. Each \
             `tool_use` block must have a corresponding `tool_result` block in the next message.",
            message_index(turn)
        ),
    })
}

fn misplaced_marks(request: &Request) -> Option<String> {
    let ttl = |mark: &CacheMark| mark.ttl_seconds.unwrap_or(DEFAULT_TTL_SECONDS);
    let on_last_block = mark_at(request, MarkAt::FromEnd(0)).zip(mark_at(request, MarkAt::Automatic));
    let mut marks = request.cache_marks.clone();
    marks.sort_by_key(|mark| match mark.at {
        MarkAt::Tool(index) => (0, index),
        MarkAt::System(index) => (1, index),
        MarkAt::FromEnd(distance) => (2, usize::MAX - distance),
        MarkAt::Automatic => (3, 0),
    });
    if marks.len() > MAX_MARKS {
        Some(format!(
            "A maximum of {MAX_MARKS} blocks with cache_control may be provided. Found {}.",
            marks.len()
        ))
    } else if on_last_block.is_some_and(|(own, automatic)| ttl(own) != ttl(automatic)) {
        Some("cache_control: the last block already has a cache_control with a different ttl.".to_owned())
    } else if !marks.is_sorted_by(|earlier, later| ttl(earlier) >= ttl(later)) {
        Some("a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.".to_owned())
    } else {
        None
    }
}
