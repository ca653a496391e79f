//! Gathers a request's blocks into the shape that every protocol shares.

use std::collections::VecDeque;

use super::HashMap;
use super::node::{Node, Read};
use super::values::ttl_seconds;
use crate::{CacheMark, MarkAt, Message, Part, Request, Role, Settings, Text, Tool, ToolResult};

#[derive(Default)]
pub(crate) struct History {
    system: Vec<Text>,
    tools: Vec<Tool>,
    messages: Vec<Message>,
    /// The message being gathered.
    role: Option<Role>,
    name: Option<Text>,
    parts: Vec<Part>,
    part_count: usize,
    /// Until `into_request`, `FromEnd` holds the number of parts up to and including the marked one.
    marks: Vec<CacheMark>,
    names_by_id: HashMap<Text, Text>,
    /// The names of the last turn's calls that no result has followed yet.
    names_in_order: VecDeque<Text>,
}

impl History {
    pub(crate) fn add_tool(&mut self, tool: Tool, definition: &Node) {
        self.mark_at(MarkAt::Tool(self.tools.len()), definition);
        self.tools.push(tool);
    }

    /// Starts a message. Without this, parts of one role run together.
    pub(crate) fn begin(&mut self, name: Option<Text>) {
        self.close();
        self.name = name;
    }

    pub(crate) fn add(&mut self, role: Role, part: Part) {
        match part {
            Part::Text(text) if role == Role::System && self.part_count == 0 => self.system.push(text),
            Part::Result(result) => {
                let result = self.named(result);
                self.push(Role::Tool, Part::Result(result));
            }
            part => self.push(role, part),
        }
    }

    pub(crate) fn extend(&mut self, role: Role, parts: impl IntoIterator<Item = Part>) {
        parts.into_iter().for_each(|part| self.add(role, part));
    }

    /// Adds content that is a string or a list of blocks, with the cache marks on them.
    pub(crate) fn add_content(
        &mut self,
        role: Role,
        content: &Node,
        read_block: impl Fn(&Node) -> Read<Option<Part>>,
    ) -> Read<()> {
        for block in content.items() {
            self.extend(role, read_block(block)?);
            self.mark(block);
        }
        Ok(())
    }

    /// Puts any cache mark that `block` or its own content carries on the part added last.
    pub(crate) fn mark(&mut self, block: &Node) {
        let at = match (self.part_count, self.system.len().checked_sub(1)) {
            (0, Some(last)) => MarkAt::System(last),
            (0, None) => return,
            (count, _) => MarkAt::FromEnd(count),
        };
        let inner = block.get("content").or(block.get("output")).items();
        inner.iter().chain([block]).for_each(|block| self.mark_at(at, block));
    }

    pub(crate) fn mark_at(&mut self, at: MarkAt, block: &Node) {
        if let Some(mark) = block.get("cache_control").or(block.get("prompt_cache_breakpoint")).present()
            && self.marks.last().is_none_or(|last| last.at != at)
        {
            self.marks.push(CacheMark { at, ttl_seconds: ttl_seconds(mark.get("ttl")) });
        }
    }

    pub(crate) fn into_request(mut self, body: &Node, settings: Settings) -> Request {
        self.close();
        self.mark_at(MarkAt::Automatic, body);
        for mark in &mut self.marks {
            if let MarkAt::FromEnd(count) = &mut mark.at {
                *count = self.part_count - *count;
            }
        }
        Request {
            model: body.get("model").text(),
            system: self.system.into(),
            tools: self.tools.into(),
            messages: self.messages.into(),
            settings: settings.into(),
            cache_marks: self.marks,
            stream: body.get("stream").is_true(),
            stream_usage: body.get("stream_options").get("include_usage").is_true(),
            previous_response_id: body.get("previous_response_id").nonempty(),
        }
    }

    fn named(&mut self, mut result: ToolResult) -> ToolResult {
        let next = self.names_in_order.pop_front();
        if result.name.is_empty() {
            let name = if result.id.is_empty() { next } else { self.names_by_id.get(&result.id).cloned() };
            result.name = name.unwrap_or(result.name);
        }
        result
    }

    fn push(&mut self, role: Role, part: Part) {
        if self.role != Some(role) {
            self.close();
            self.role = Some(role);
            if role == Role::Assistant {
                self.names_in_order.clear();
            }
        }
        if let Part::Call(call) = &part {
            self.names_by_id.insert(call.id.clone(), call.name.clone());
            self.names_in_order.push_back(call.name.clone());
        }
        self.parts.push(part);
        self.part_count += 1;
    }

    fn close(&mut self) {
        if let Some(role) = self.role.take() {
            self.messages.push(Message {
                role,
                name: self.name.take(),
                parts: self.parts.drain(..).collect(),
            });
        }
    }
}

/// A message's role. Gateways pass on other vendors' names for them.
pub(crate) fn role(message: &Node) -> Read<Role> {
    match message.need_str("role")? {
        "system" | "developer" => Ok(Role::System),
        "user" => Ok(Role::User),
        "assistant" | "model" => Ok(Role::Assistant),
        "tool" | "function" => Ok(Role::Tool),
        _ => Err(message.get("role").wrong_shape("expected system, developer, user, assistant or tool")),
    }
}
