//! Gathers a request's blocks into the shape that every protocol shares.

use std::collections::VecDeque;

use super::HashMap;
use super::node::{Node, Read};
use super::resent::{Bookmark, Decoded, Reading};
use super::unread::{Known, rest_of};
use super::values::ttl_seconds;
use crate::{
    CacheMark, Extra, Holder, Json, Level, MarkAt, Message, Messages, Part, Protocol, Request, Role,
    Settings, Text, Tool, ToolKind, ToolResult,
};

#[derive(Default)]
pub(crate) struct History {
    known: Option<&'static Known>,
    system: Vec<Text>,
    tools: Vec<Tool>,
    /// The first messages, where an earlier request had the same.
    resent: Messages,
    /// Those after them.
    messages: Vec<Message>,
    /// The message being gathered.
    role: Option<Role>,
    name: Option<Text>,
    parts: Vec<Part>,
    extras: Vec<Extra>,
    /// Those of system blocks and marks.
    head_extras: Vec<Extra>,
    /// Unread members that wait for the next part.
    waiting: Vec<(Level, Json)>,
    part_count: usize,
    /// Until `into_request`, `FromEnd` holds the number of parts up to and including the marked one.
    marks: Vec<CacheMark>,
    names_by_id: HashMap<Text, Text>,
    /// That map lacks the calls in `resent` until a result asks for one.
    lacks_resent_names: bool,
    /// The names of the last turn's calls that no result has followed yet.
    names_in_order: VecDeque<Text>,
    reading: Option<Reading>,
}

impl History {
    pub(crate) fn new(known: &'static Known) -> Self {
        Self { known: Some(known), ..Self::default() }
    }

    pub(crate) fn add_tool(&mut self, mut tool: Tool, definition: &Node) {
        if let Some(known) = self.known.filter(|_| !matches!(tool.kind, ToolKind::BuiltIn { .. })) {
            self.keep(Level::Block, definition, known.tool);
        }
        tool.extras = self.take_waiting((Holder::Tool, 0)).collect();
        self.mark_at(MarkAt::Tool(self.tools.len()), definition);
        self.tools.push(tool);
    }

    /// Keeps what `read` leaves of `object`, with the next part that is added.
    #[inline]
    pub(crate) fn keep(&mut self, level: Level, object: &Node, read: &[&str]) {
        if let Some(rest) = rest_of(object, read) {
            self.waiting.push((level, rest));
        }
    }

    /// The same for a message. The role `developer` is read as `system`, which a model may weigh otherwise.
    #[inline]
    pub(crate) fn keep_message(&mut self, message: &Node, read: &[&str]) {
        if message.get("role").str() != "developer" {
            return self.keep(Level::Message, message, read);
        }
        self.keep(Level::Message, message, &Vec::from_iter(read.iter().copied().filter(|it| *it != "role")));
    }

    /// The same for the blocks inside the result that is added next.
    pub(crate) fn keep_in_result(
        &mut self,
        blocks: &[Node],
        read_block: impl Fn(&Node) -> Read<Option<Part>>,
    ) {
        let Some(known) = self.known else { return };
        let rest = |block: &Node| rest_of(block, (known.block)(block)?);
        if blocks.iter().all(|block| rest(block).is_none()) {
            return;
        }
        let mut attachments = 0;
        for block in blocks {
            let is_attachment = matches!(read_block(block), Ok(Some(part)) if part.as_text().is_none());
            attachments += usize::from(is_attachment);
            let level = Level::Content(if is_attachment { attachments } else { 0 });
            self.waiting.extend(rest(block).map(|rest| (level, rest)));
        }
    }

    /// Adds a part with the unread members that a decoder has found for it.
    pub(crate) fn add_with(
        &mut self,
        role: Role,
        part: Part,
        rests: impl IntoIterator<Item = (Level, Json)>,
    ) {
        self.waiting.extend(rests);
        self.add(role, part);
    }

    fn take_waiting(&mut self, (of, nth): (Holder, usize)) -> impl Iterator<Item = Extra> + use<> {
        let protocol = self.known.map(|known| known.protocol);
        let waiting = std::mem::take(&mut self.waiting).into_iter();
        waiting
            .filter_map(move |(level, members)| Some(Extra { protocol: protocol?, of, nth, level, members }))
    }

    /// Adds the request's list of messages, which must be the last thing added. What `add` does with an item
    /// may depend on nothing but the item.
    pub(crate) fn add_items(
        &mut self,
        protocol: Protocol,
        items: &[Node],
        add: impl Fn(&Node, &mut Self) -> Read<()>,
    ) -> Read<()> {
        self.add_runs(protocol, items, |_, _| false, |run, history| add(&run[0], history))
    }

    /// The same, where a turn of the model may be a run of items, each of which `continues` the one before.
    pub(crate) fn add_runs(
        &mut self,
        protocol: Protocol,
        items: &[Node],
        continues: impl Fn(&Node, &Node) -> bool,
        add: impl Fn(&[Node], &mut Self) -> Read<()>,
    ) -> Read<()> {
        self.waiting.clear();
        if self.part_count == 0 {
            self.reading = Reading::of(items, (protocol, &self.system, &self.marks, &self.head_extras));
        }
        let earlier = self.reading.as_mut().and_then(Reading::resume);
        let mut done = earlier.map_or(0, |(decoded, bookmark)| self.go_to(bookmark, &decoded));
        for run in items[done..].chunk_by(continues) {
            let parts_before = self.part_count;
            add(run, self)?;
            self.waiting.clear();
            done += run.len();
            // Elsewhere, what comes next may join this run, or depend on more than a bookmark holds.
            let is_settled = self.role.is_some_and(|role| role != Role::Assistant)
                && self.part_count > parts_before
                && self.names_in_order.is_empty();
            if let Some(reading) = self.reading.as_mut().filter(|_| is_settled) {
                reading.add(Bookmark {
                    items: done,
                    closed_messages: self.resent.len() + self.messages.len(),
                    open_parts: self.parts.len(),
                    open_extras: self.extras.len(),
                    head_extras: self.head_extras.len(),
                    parts: self.part_count,
                    marks: self.marks.len(),
                });
            }
        }
        Ok(())
    }

    /// Takes up the state that an earlier request was in at `bookmark`. Gives the number of items before it.
    fn go_to(&mut self, bookmark: Bookmark, earlier: &Decoded) -> usize {
        let open = &earlier.messages[bookmark.closed_messages];
        self.system.clone_from(&earlier.system);
        self.marks = earlier.marks[..bookmark.marks].to_vec();
        self.resent = earlier.messages.prefix(bookmark.closed_messages);
        (self.role, self.name) = (Some(open.role), open.name.clone());
        self.parts = open.parts[..bookmark.open_parts].to_vec();
        self.extras = open.extras[..bookmark.open_extras].to_vec();
        self.head_extras = earlier.head_extras[..bookmark.head_extras].to_vec();
        self.part_count = bookmark.parts;
        self.names_by_id.extend(self.parts.iter().filter_map(id_and_name));
        self.lacks_resent_names = true;
        bookmark.items
    }

    /// Starts a message. Without this, parts of one role run together.
    pub(crate) fn begin(&mut self, name: Option<Text>) {
        self.close();
        self.name = name;
    }

    pub(crate) fn add(&mut self, role: Role, part: Part) {
        match part {
            Part::Text(text) if role == Role::System && self.part_count == 0 => {
                let extras = self.take_waiting((Holder::System, self.system.len()));
                self.head_extras.extend(extras);
                self.system.push(text);
            }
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
            if let Some(part) = read_block(block)? {
                if let Some(known) = self.known {
                    (known.block)(block).inspect(|read| self.keep(Level::Block, block, read));
                    if part.as_result().is_some() {
                        self.keep_in_result((known.in_result)(block), &read_block);
                    }
                }
                self.add(role, part);
            }
            self.mark(block);
        }
        Ok(())
    }

    /// Puts any cache mark that `block` or its own content carries on the part added last.
    pub(crate) fn mark(&mut self, block: &Node) {
        let Some(at) = self.newest_part() else { return };
        let inner = block.get("content").or(block.get("output")).items();
        inner.iter().chain([block]).for_each(|block| self.mark_at(at, block));
    }

    /// Marks the part added last or, ahead of all parts, the last tool.
    pub(crate) fn mark_newest(&mut self, ttl: &Node, rest: Option<Json>) {
        if let Some(at) = self.newest_part().or(self.tools.len().checked_sub(1).map(MarkAt::Tool)) {
            self.add_mark(CacheMark { at, ttl_seconds: ttl_seconds(ttl) }, rest);
        }
    }

    fn newest_part(&self) -> Option<MarkAt> {
        match self.part_count {
            0 => self.system.len().checked_sub(1).map(MarkAt::System),
            count => Some(MarkAt::FromEnd(count)),
        }
    }

    pub(crate) fn mark_at(&mut self, at: MarkAt, block: &Node) {
        if let Some(mark) = block.get("cache_control").or(block.get("prompt_cache_breakpoint")).present() {
            let rest = rest_of(mark, &["type", "ttl", "mode"]);
            self.add_mark(CacheMark { at, ttl_seconds: ttl_seconds(mark.get("ttl")) }, rest);
        }
    }

    fn add_mark(&mut self, mark: CacheMark, rest: Option<Json>) {
        if self.marks.last().is_some_and(|last| last.at == mark.at) {
            return;
        }
        if let Some((known, members)) = self.known.zip(rest) {
            let (protocol, nth) = (known.protocol, self.marks.len());
            self.head_extras.push(Extra {
                protocol,
                of: Holder::CacheMark,
                nth,
                level: Level::Block,
                members,
            });
        }
        self.marks.push(mark);
    }

    pub(crate) fn into_request(mut self, body: &Node, settings: Settings) -> Request {
        self.close();
        let messages = self.take_messages();
        if let Some(reading) = self.reading.take() {
            let (system, marks, head_extras) = (&self.system, &self.marks, &self.head_extras);
            reading.finish(|| Decoded {
                system: system.clone(),
                marks: marks.clone(),
                head_extras: head_extras.clone(),
                messages: messages.share(),
            });
        }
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
            messages,
            settings: Settings { extras: self.head_extras.into_iter().collect(), ..settings }.into(),
            cache_marks: self.marks,
            stream: body.get("stream").is_true(),
            stream_usage: body.get("stream_options").get("include_usage").is_true(),
            previous_response_id: body.get("previous_response_id").nonempty(),
        }
    }

    /// A view of the earlier request's list, if that holds them all.
    fn take_messages(&mut self) -> Messages {
        let (own, earlier) = (std::mem::take(&mut self.messages), self.resent.whole());
        match earlier[self.resent.len()..].starts_with(&own) {
            true => earlier.prefix(self.resent.len() + own.len()),
            false => self.resent.followed_by(own),
        }
    }

    fn name_of(&mut self, id: &Text) -> Option<Text> {
        if !self.names_by_id.contains_key(id) && std::mem::take(&mut self.lacks_resent_names) {
            let parts = self.resent.iter().flat_map(|message| message.parts.iter());
            for (id, name) in parts.filter_map(id_and_name).rev() {
                self.names_by_id.entry(id).or_insert(name);
            }
        }
        self.names_by_id.get(id).cloned()
    }

    fn named(&mut self, mut result: ToolResult) -> ToolResult {
        let next = self.names_in_order.pop_front();
        if result.name.is_empty() {
            let name = if result.id.is_empty() { next } else { self.name_of(&result.id) };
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
        if !self.waiting.is_empty() {
            let extras = self.take_waiting(Holder::place(&part, &self.parts));
            self.extras.extend(extras);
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
                extras: self.extras.drain(..).collect(),
            });
        }
    }
}

fn id_and_name(part: &Part) -> Option<(Text, Text)> {
    part.as_call().map(|call| (call.id.clone(), call.name.clone()))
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
