//! Writes a request.

use super::reply::message;
use crate::shared::outgoing::{Thinking, parameters_schema, thinking, with_other};
use crate::shared::raw::{Raw, if_any, nonempty, object};
use crate::{Part, Protocol, Request, Role, ToolKind};

pub(crate) fn encode(request: &Request) -> Raw {
    let mut messages: Vec<_> =
        request.system.iter().map(|text| object! { "role": "system", "content": text }).collect();
    for turn in &request.messages {
        if turn.role == Role::Tool {
            messages.extend(turn.parts.iter().filter_map(Part::as_result).map(|result| {
                let names =
                    object! { "tool_name": nonempty(&result.name), "tool_call_id": nonempty(&result.id) };
                object! { "role": "tool", "content": result.content }.and(names)
            }));
        } else {
            messages.push(message(turn.role, &turn.parts));
        }
    }
    let tools =
        request.tools.iter().filter(|tool| !matches!(tool.kind, ToolKind::BuiltIn { .. })).map(|tool| {
            let named = object! { "name": tool.name, "description": nonempty(&tool.description) };
            object! { "type": "function", "function": named.with("parameters", &parameters_schema(tool)) }
        });
    object! { "model": request.model, "messages": messages, "tools": if_any(tools) }.and(with_other(
        settings(request),
        request,
        Protocol::Ollama,
    ))
}

fn settings(request: &Request) -> Raw {
    let output = request.settings.output_schema.as_ref();
    object! {
        "stream": request.stream,
        "format": output.map(|output| output.schema.as_ref().map_or_else(|| Raw::of("json"), Raw::of)),
        "think": thinking(request).map(|thinking| match thinking {
            Thinking::Off => Raw::of(&false),
            Thinking::Adaptive | Thinking::Budget(_) => Raw::of(&true),
            Thinking::Effort(level) => Raw::of(level),
        }),
        "options": object! { "num_predict": request.settings.max_output_tokens }.if_any(),
    }
}
