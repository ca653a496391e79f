use std::collections::BTreeMap;

use super::reply::{IN_CONTENT, is_content_block};
use crate::shared::draft::{Draft, Growing, ReplyReader, extras_of, other_finish};
use crate::shared::history::{History, role};
use crate::shared::node::{Node, Read};
use crate::shared::openai_decode as openai;
use crate::shared::openai_usage;
use crate::shared::unread::{Known, Paths, rest_of};
use crate::shared::values::{join, opaque, other_members, text_part, tool_result, typed_blocks};
use crate::{
    CallKind, Extras, Finish, Json, Level, Opaque, Part, Protocol, Reasoning, Request, Role, Settings, Text,
    ToolCall,
};

const PROTOCOL: Protocol = Protocol::OpenAiResponses;
const READ: Paths = &["input", "instructions", "previous_response_id", "max_output_tokens"];
const KNOWN: Known = Known {
    protocol: PROTOCOL,
    tool: &["type", "name", "description", "parameters", "strict", "format", "defer_loading"],
    block: openai::read_of_block,
    in_result: |_| &[],
};
/// An item's id and status are left out: the id means something only to the account that stored it.
const READ_OF_MESSAGE: Paths = &["role", "content", "type", "id", "status"];

/// What is unread of an item that is not a message.
fn rest_of_item(item: &Node) -> Option<Json> {
    let is_plain =
        |list| item.get(list).items().iter().all(|block| rest_of(block, &["type", "text"]).is_none());
    let read: Paths = match item.kind() {
        "function_call" | "custom_tool_call" => {
            &["type", "call_id", "name", "arguments", "input", "namespace", "caller", "id", "status"]
        }
        "function_call_output" | "custom_tool_call_output" => &["type", "call_id", "output", "id", "status"],
        "reasoning" if is_plain("summary") && is_plain("content") => {
            &["type", "id", "encrypted_content", "status", "summary", "content"]
        }
        "reasoning" => &["type", "id", "encrypted_content", "status"],
        _ => return None,
    };
    rest_of(item, read)
}

pub(crate) fn request(body: &Node) -> Read<Request> {
    // A stored prompt or response may stand in for the input.
    if body
        .get("prompt")
        .or(body.get("previous_response_id"))
        .or(body.get("conversation"))
        .present()
        .is_none()
    {
        body.need("input")?;
    }
    let mut history = History::new(&KNOWN);
    openai::read_tools(PROTOCOL, body.get("tools"), &mut history)?;
    history.extend(Role::System, text_part(body.get("instructions").str()));
    history.add_items(PROTOCOL, body.get("input").items(), add_item)?;
    let format = body.get("text").get("format");
    let settings = Settings {
        max_output_tokens: body.get("max_output_tokens").as_count(),
        other: other_members(PROTOCOL, body, &openai::read_of_body(body, "text.format", format, READ)),
        ..openai::read_settings(body, format)
    };
    Ok(history.into_request(body, settings))
}

fn read_block(block: &Node) -> Read<Option<Part>> {
    Ok(openai::read_block(PROTOCOL, block)?.map(|part| match part {
        Part::Opaque(block) if !is_content_block(&block) => {
            Part::Opaque(Opaque { kind: format!("{IN_CONTENT}{}", block.kind).into(), ..block })
        }
        part => part,
    }))
}

fn add_item(item: &Node, history: &mut History) -> Read<()> {
    if let Some(text) = item.as_str() {
        history.extend(Role::User, text_part(text));
        return Ok(());
    }
    match item.object()?.kind() {
        "message" | "" if item.get("role").or(item.get("content")).present().is_some() => {
            let role = role(item)?;
            if role != Role::Assistant {
                history.begin(None);
            }
            history.keep_message(item, READ_OF_MESSAGE);
            history.add_content(role, item.get("content"), read_block)?;
        }
        "function_call_output" | "custom_tool_call_output" => {
            let result = tool_result(item.get("call_id"), item.get("output"), read_block)?;
            history.keep_in_result(typed_blocks(item.get("output")).unwrap_or_default(), read_block);
            history.add_with(
                Role::Tool,
                Part::Result(result),
                rest_of_item(item).map(|rest| (Level::Block, rest)),
            );
            history.mark(item);
        }
        kind => {
            let answers = kind.ends_with("_output") || kind.ends_with("_response");
            let from_client = answers && kind != "program_output" && item.get("execution").str() != "server";
            let author = if from_client { Role::User } else { Role::Assistant };
            let role =
                if item.get("role").present().is_some() { role(item).unwrap_or(author) } else { author };
            for part in output_parts(item)? {
                history.add_with(role, part, rest_of_item(item).map(|rest| (Level::Block, rest)));
            }
        }
    }
    Ok(())
}

fn output_parts(item: &Node) -> Read<Vec<Part>> {
    let call = |kind, arguments| {
        Ok(vec![Part::Call(ToolCall {
            id: item.get("call_id").or(item.get("id")).text(),
            name: item.need_str("name")?.into(),
            arguments: item.get(arguments).text_or_json(),
            kind,
            namespace: item.get("namespace").nonempty(),
            caller: Some(item.get("caller")).filter(|caller| caller.kind() != "direct").and_then(Node::json),
            ..ToolCall::default()
        })])
    };
    match item.kind() {
        "message" => {
            item.get("content").items().iter().filter_map(|block| read_block(block).transpose()).collect()
        }
        "function_call" => call(CallKind::Function, "arguments"),
        "custom_tool_call" => call(CallKind::Custom, "input"),
        "reasoning" => {
            let blocks = item.get("summary").items().iter().chain(item.get("content").items());
            // Even an empty item shows that the model's reasoning was sent back.
            Ok(vec![Part::Reasoning(Reasoning {
                text: join(blocks.map(|block| block.get("text").str()), "\n\n").into(),
                signature: item.get("encrypted_content").nonempty(),
                id: item.get("id").nonempty(),
                redacted: false,
            })])
        }
        kind => Ok(vec![opaque(PROTOCOL, kind, item)]),
    }
}

#[derive(Default)]
pub(crate) struct Reader {
    /// The parts of each output item, by its index.
    items: BTreeMap<u64, Vec<Growing>>,
}

impl Reader {
    fn set_item(&mut self, index: u64, item: &Node, draft: &mut Draft) -> Read<()> {
        let parts = output_parts(item)?;
        draft.has_answer |= parts.iter().any(|part| matches!(part, Part::Text(_) | Part::Call(_)));
        draft.has_token |= draft.has_answer;
        let mut parts: Vec<_> = parts.into_iter().map(Growing::new).collect();
        if item.kind() == "message" {
            let blocks = item.get("content").items().iter();
            let blocks = blocks.filter(|block| matches!(read_block(block), Ok(Some(_))));
            for (part, block) in parts.iter_mut().zip(blocks) {
                let rest = openai::read_of_block(block).and_then(|read| rest_of(block, read));
                part.rests.extend(rest_of(item, READ_OF_MESSAGE).map(|rest| (Level::Message, rest)));
                part.rests.extend(rest.map(|rest| (Level::Block, rest)));
            }
        } else if let Some(part) = parts.first_mut() {
            part.rests.extend(rest_of_item(item).map(|rest| (Level::Block, rest)));
        }
        self.items.insert(index, parts);
        Ok(())
    }

    fn add_delta(&mut self, index: u64, delta: &str, head: impl FnOnce() -> Part, draft: &mut Draft) {
        draft.has_token |= !delta.is_empty();
        let parts = self.items.entry(index).or_default();
        if parts.is_empty() {
            parts.push(Growing::new(head()));
        }
        if let Some(last) = parts.last_mut() {
            draft.has_answer |= !delta.is_empty() && !matches!(last.head, Part::Reasoning(_));
            last.deltas.push_str(delta);
        }
    }

    fn end(&mut self, response: &Node, draft: &mut Draft) -> Read<()> {
        // A background response has its output and its bill in a later body.
        if matches!(response.get("status").str(), "queued" | "in_progress")
            && response.get("usage").present().is_none()
        {
            return Ok(());
        }
        let is_compaction = response.get("object").str() == "response.compaction";
        // Some hosts leave the output out of the last event, having streamed it.
        let output = response.get("output").items();
        if !output.is_empty() {
            self.items.clear();
        }
        for (index, item) in (0..).zip(output) {
            match is_compaction {
                // These are the client's own items, which it is to send again as they are.
                true => _ = self.items.insert(index, vec![Growing::new(opaque(PROTOCOL, item.kind(), item))]),
                false => self.set_item(index, item, draft)?,
            }
        }
        draft.fail(response.get("error"));
        openai_usage::read(response, response.get("usage"), draft);
        let parts = self.items.values().flatten().map(|part| &part.head);
        openai_usage::read_tool_parts(response, parts, &mut draft.charges);
        draft.has_ended = true;
        draft.finish = Some(match response.get("incomplete_details").get("reason").str() {
            "" if response.get("status").str() == "incomplete" => Finish::Cut,
            "" => other_finish(response.get("status").str()),
            "content_filter" => Finish::Filtered,
            reason if other_finish(reason) == Finish::Cut => Finish::Cut,
            _ => Finish::Length,
        });
        Ok(())
    }
}

impl ReplyReader for Reader {
    fn read(&mut self, event: &Node, draft: &mut Draft) -> Read<bool> {
        let response = event.get("response").or(event);
        draft.identify(response.get("id"), response.get("model"));
        let (index, delta) = (event.get("output_index").count(), event.get("delta").str());
        let Some(kind) = event.kind().strip_prefix("response.") else {
            if event.kind() == "error" {
                draft.fail(event.get("error").or(event));
            }
            let is_whole = event.get("output").present().is_some() || event.get("object").str() == "response";
            return if is_whole { self.end(event, draft).map(|()| true) } else { Ok(false) };
        };
        match kind {
            "output_item.added" | "output_item.done" => self.set_item(index, event.get("item"), draft)?,
            "output_text.delta" | "refusal.delta" => {
                self.add_delta(index, delta, || Part::Text(Text::default()), draft);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.add_delta(index, delta, || Part::Reasoning(Reasoning::default()), draft);
            }
            "function_call_arguments.delta" | "custom_tool_call_input.delta" => {
                self.add_delta(index, delta, || Part::Call(ToolCall::default()), draft);
            }
            "completed" | "incomplete" | "done" => self.end(response, draft)?,
            "failed" | "cancelled" => {
                self.end(response, draft)?;
                draft.finish = Some(Finish::Cut);
            }
            _ => {}
        }
        Ok(true)
    }

    fn extras(&self) -> Extras {
        extras_of(PROTOCOL, self.items.values().flatten()).into_iter().collect()
    }

    fn into_parts(self: Box<Self>) -> Vec<Part> {
        self.items.into_values().flatten().filter_map(Growing::into_part).collect()
    }
}
