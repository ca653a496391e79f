//! Writes a reply, whole or as a stream.

use super::request::text_block;
use crate::shared::frames::{Cutter, Frames};
use crate::shared::outgoing::{arguments_object, opaque_block};
use crate::shared::raw::{EMPTY_LIST, Emit, NULL, Raw, object};
use crate::{Answer, Finish, Part, Phase, Protocol, Reasoning, ToolCall, Usage};

pub(crate) fn whole(answer: &Answer) -> Raw {
    let blocks = answer.reply.parts.iter().enumerate().filter_map(|(index, part)| block(answer, index, part));
    // Clients take usage for granted in this protocol.
    let usage = usage(answer.usage.unwrap_or_default());
    head(answer).with("content", &blocks.collect::<Vec<_>>()).and(stop(answer)).with("usage", &usage)
}

fn head(answer: &Answer) -> Raw {
    object! { "id": answer.id("msg_"), "type": "message", "role": "assistant", "model": answer.model() }
}

fn stop(answer: &Answer) -> Raw {
    let reason = match answer.reply.finish {
        Finish::Length => "max_tokens",
        Finish::Filtered => "refusal",
        Finish::Paused => "pause_turn",
        _ if answer.reply.calls().next().is_some() => "tool_use",
        _ => "end_turn",
    };
    object! { "stop_reason": reason, "stop_sequence": NULL }
}

fn usage(usage: Usage) -> Raw {
    object! {
        "input_tokens": usage.plain_input(),
        "cache_creation_input_tokens": usage.cache_write,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation": object! {
            "ephemeral_5m_input_tokens": usage.cache_write.saturating_sub(usage.cache_write_long),
            "ephemeral_1h_input_tokens": usage.cache_write_long,
        },
        "output_tokens": usage.output,
        "output_tokens_details": (usage.reasoning > 0).then(|| object! { "thinking_tokens": usage.reasoning }),
    }
}

fn block(answer: &Answer, index: usize, part: &Part) -> Option<Raw> {
    match part {
        Part::Text(text) => Some(text_block(text)),
        Part::Reasoning(reasoning) if reasoning.text.is_empty() && reasoning.signature.is_none() => None,
        Part::Reasoning(reasoning) => Some(reasoning_block(reasoning)),
        Part::Call(call) => {
            Some(call_block(call, &answer.call_id("toolu_", index, call), &arguments_object(call)))
        }
        Part::Opaque(opaque) => opaque_block(opaque, Protocol::Anthropic),
        Part::Result(_) | Part::Media(_) => None,
    }
}

pub(super) fn reasoning_block(reasoning: &Reasoning) -> Raw {
    let signature = reasoning.signature.as_deref().unwrap_or_default();
    if reasoning.redacted {
        object! { "type": "redacted_thinking", "data": signature }
    } else {
        object! { "type": "thinking", "thinking": reasoning.text, "signature": signature }
    }
}

pub(super) fn call_block(call: &ToolCall, id: &str, input: &impl Emit) -> Raw {
    object! { "type": "tool_use", "id": id, "name": call.name, "input": input, "caller": call.caller }
}

pub(crate) fn stream(answer: &Answer, cutter: Cutter, frames: &mut Frames) {
    let total = answer.usage.unwrap_or_default();
    let started = object! {
        "content": EMPTY_LIST,
        "stop_reason": NULL,
        "stop_sequence": NULL,
        "usage": usage(Usage { output: total.output.min(1), reasoning: 0, ..total }),
    };
    frames.named("message_start", object! { "message": head(answer).and(started) });
    frames.end_frame(Phase::Opening);
    let carried = answer.reply.parts.iter().enumerate();
    let carried =
        carried.filter_map(|(position, part)| Some((position, part, block(answer, position, part)?)));
    for (index, (position, part, whole)) in carried.enumerate() {
        let mut block = BlockStream { index, cutter, frames };
        match part {
            Part::Text(text) => block.grow(text_block(""), "text_delta", "text", text),
            Part::Reasoning(reasoning) if !reasoning.redacted => {
                block.grow(
                    reasoning_block(&Reasoning::default()),
                    "thinking_delta",
                    "thinking",
                    &reasoning.text,
                );
                reasoning.signature.iter().for_each(|text| block.delta("signature_delta", "signature", text));
            }
            Part::Call(call) => {
                let start = call_block(call, &answer.call_id("toolu_", position, call), &object! {});
                block.grow(start, "input_json_delta", "partial_json", arguments_object(call).text());
            }
            _ => block.start(whole),
        }
        frames.named("content_block_stop", object! { "index": index });
    }
    if answer.is_complete() {
        frames.named("message_delta", object! { "delta": stop(answer), "usage": usage(total) });
        frames.named("message_stop", object! {});
    }
}

struct BlockStream<'a> {
    index: usize,
    cutter: Cutter,
    frames: &'a mut Frames,
}

impl BlockStream<'_> {
    fn start(&mut self, block: Raw) {
        self.frames.named("content_block_start", object! { "index": self.index, "content_block": block });
    }

    fn delta(&mut self, kind: &str, key: &str, piece: &str) {
        let delta = object! { "type": kind }.with(key, piece);
        self.frames.named("content_block_delta", object! { "index": self.index, "delta": delta });
    }

    fn grow(&mut self, start: Raw, kind: &str, key: &str, text: &str) {
        self.start(start);
        for piece in self.cutter.cut(text) {
            self.delta(kind, key, piece);
            self.frames.end_frame(Phase::Content);
        }
    }
}
