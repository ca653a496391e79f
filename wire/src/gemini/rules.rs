//! What Gemini refuses. It pairs results with calls by their number, not by id.

use crate::{ApiError, Message, Protocol, Request, Role};

pub(crate) fn check(request: &Request) -> Result<(), ApiError> {
    let is_model = |message: &Message| message.role == Role::Assistant;
    for round in request.messages.chunk_by(|a, b| is_model(a) || !is_model(b)) {
        let parts = || round.iter().flat_map(|message| message.parts.iter());
        let calls = parts().filter(|part| part.as_call().is_some()).count();
        let results = parts().filter(|part| part.as_result().is_some()).count();
        let rule = match calls {
            _ if calls == results => continue,
            0 => "function response turn comes immediately after a function call turn",
            _ => {
                "the number of function response parts is equal to the number of function call parts of the \
                 function call turn"
            }
        };
        return Err(Protocol::Gemini.invalid("", &format!("Please ensure that {rule}.")));
    }
    Ok(())
}
