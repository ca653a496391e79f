//! Writes a request.

use super::reply::call_members;
use crate::model_name::is_plain_openai_name;
use crate::shared::openai_encode as openai;
use crate::shared::outgoing::{Block, Turn, mark_at, opaque_block, turns, with_other};
use crate::shared::raw::{Raw, object, or_null};
use crate::shared::values::{reasoning_text, split_data_url};
use crate::{CacheMark, CallKind, MarkAt, Media, Part, Protocol, Request, Role, ToolResult};

const PROTOCOL: Protocol = Protocol::OpenAiChat;

pub(crate) fn encode(request: &Request) -> Raw {
    let mut messages = Vec::new();
    for (index, text) in request.system.iter().enumerate() {
        let marked = [(&Part::Text(text.clone()), mark_at(request, MarkAt::System(index)))];
        messages.push(object! { "role": "system", "content": content(request, marked) });
    }
    for turn in turns(request) {
        match turn.role {
            Role::Tool => messages.extend(turn.blocks.iter().filter_map(|block| {
                block.part.as_result().map(|result| tool_message(request, block, result))
            })),
            _ => messages.extend(message(request, &turn)),
        }
    }
    let settings = object! {
        "stream_options": (request.stream && request.stream_usage).then(|| object! { "include_usage": true }),
        "response_format": openai::output_format(PROTOCOL, request),
        "reasoning_effort": openai::effort(request),
    };
    let settings = settings.with(output_limit_name(&request.model), &request.settings.max_output_tokens);
    object! { "model": request.model, "messages": messages, "tools": openai::tools(PROTOCOL, request) }
        .and(with_other(openai::settings(PROTOCOL, request).and(settings), request, PROTOCOL))
}

/// OpenAI's reasoning models refuse the older name, and many other hosts know only that.
fn output_limit_name(model: &str) -> &'static str {
    if is_plain_openai_name(model) { "max_completion_tokens" } else { "max_tokens" }
}

fn message(request: &Request, turn: &Turn) -> Option<Raw> {
    let content = content(request, turn.blocks.iter().map(|block| (block.part, block.mark)));
    let calls = turn.blocks.iter().filter_map(|block| Some((block.part.as_call()?, block.id())));
    let calls = call_members(&calls.collect::<Vec<_>>()).if_any();
    if content.is_none() && calls.is_none() {
        return None;
    }
    let message = object! {
        "role": turn.role.name(),
        "name": turn.name,
        "content": or_null(content),
        "reasoning_content": reasoning_text(turn.blocks.iter().map(|block| block.part)),
    };
    // A call is not a content block, so a mark on one goes on its message.
    let mark = turn.blocks.iter().filter(|block| block.part.as_call().is_some()).find_map(|block| block.mark);
    Some(calls.into_iter().fold(message, Raw::and).and(openai::mark(request, mark)))
}

fn tool_message(request: &Request, block: &Block, result: &ToolResult) -> Raw {
    let text = Part::Text(result.content.clone());
    let attachments = result.attachments.iter().map(|part| (part, None));
    let content = content(request, [(&text, block.mark)].into_iter().chain(attachments));
    match block.kind() {
        CallKind::Legacy => object! { "role": "function", "name": result.name, "content": content },
        _ => object! { "role": "tool", "tool_call_id": block.id(), "content": content },
    }
}

/// A bare string where that will do, since some hosts take nothing else.
fn content<'a>(
    request: &Request,
    parts: impl IntoIterator<Item = (&'a Part, Option<&'a CacheMark>)>,
) -> Option<Raw> {
    let is_content = |part: &Part| match part {
        Part::Opaque(opaque) => opaque.protocol == PROTOCOL,
        part => matches!(part, Part::Text(_) | Part::Media(_)),
    };
    match Vec::from_iter(parts.into_iter().filter(|(part, _)| is_content(part)))[..] {
        [] => None,
        [(Part::Text(text), None)] => Some(Raw::of(text)),
        ref parts => {
            let marked =
                parts.iter().filter_map(|(part, mark)| Some(block(part)?.and(openai::mark(request, *mark))));
            Some(Raw::of(&marked.collect::<Vec<_>>()))
        }
    }
}

fn block(part: &Part) -> Option<Raw> {
    match part {
        Part::Text(text) => Some(object! { "type": "text", "text": text }),
        Part::Media(media) => Some(media_block(media)),
        Part::Opaque(opaque) => opaque_block(opaque, PROTOCOL),
        _ => None,
    }
}

fn media_block(media: &Media) -> Raw {
    let (kind, members) = match (media.media_type.strip_prefix("audio/"), split_data_url(&media.source)) {
        _ if media.media_type.starts_with("image") => ("image_url", object! { "url": media.source }),
        (Some(format), Some((_, data))) => ("input_audio", object! { "data": data, "format": format }),
        (_, Some(_)) => ("file", object! { "filename": "file", "file_data": media.source }),
        (_, None) => ("file", object! { "file_id": media.source }),
    };
    openai::typed(PROTOCOL, kind, members)
}
