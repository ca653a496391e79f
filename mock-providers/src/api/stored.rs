//! The histories that `previous_response_id` points to.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use toolfare_fixtures::BilledAs;
use toolfare_wire::{Message, Part, Reply, Request, Role, Text, ToolCall, ToolResult};

use crate::digest::digest;
use crate::lock;
use crate::script::Script;

/// A response is kept until at least this much other history has been stored after it.
const GENERATION_BYTES: usize = 48 << 20;
/// What an entry or a part takes besides its text.
const OVERHEAD_BYTES: usize = 256;

pub(super) struct StoredResponses {
    issued: Mutex<Generations>,
    /// A client may have saved an id while it was being recorded.
    recorded: HashMap<Text, Arc<BilledAs>>,
}

#[derive(Default)]
struct Generations {
    young: HashMap<Text, Arc<[Message]>>,
    old: HashMap<Text, Arc<[Message]>>,
    young_bytes: usize,
}

impl StoredResponses {
    pub(super) fn new(scripts: &[Script]) -> Self {
        let exchanges = scripts.iter().flat_map(|script| &script.cues).map(|cue| &cue.exchange);
        let recorded = exchanges.map(|exchange| (exchange.reply.id.clone(), exchange.clone())).collect();
        Self { issued: Mutex::default(), recorded }
    }

    /// Replaces the request's pointer with the history it points to, if that is known.
    pub(super) fn write_out(&self, request: &mut Request) {
        let Some(id) = &request.previous_response_id else { return };
        let issued = lock(&self.issued).get(id).cloned();
        let recorded = || self.recorded.get(id).map(|it| history(&it.request, &it.reply));
        let Some(before) = issued.or_else(recorded) else { return };
        let calls = before.last().into_iter().flat_map(|turn| turn.parts.iter()).filter_map(Part::as_call);
        let names: HashMap<&Text, &Text> = calls.map(|call| (&call.id, &call.name)).collect();
        let named = |part: &Part| match part.as_result().and_then(|it| Some((it, names.get(&it.id)?))) {
            Some((result, &name)) => Part::Result(ToolResult { name: name.clone(), ..result.clone() }),
            None => part.clone(),
        };
        let own = std::mem::take(&mut request.messages).into_iter();
        let own = own.map(|message| Message { parts: message.parts.iter().map(named).collect(), ..message });
        request.messages = before.iter().cloned().chain(own).collect();
        request.previous_response_id = None;
    }

    /// Stores a response, and returns its reply with the ids that it is stored under.
    ///
    /// Copies of a trace get the same reply. It keeps its recorded id unless their histories differ.
    pub(super) fn keep(&self, request: &Request, reply: &Reply) -> Reply {
        let key = digest((&request.messages, &reply.parts));
        let identified = |(index, part): (usize, &Part)| match part.as_call() {
            Some(call) if call.id.is_empty() => {
                let id = format!("call_{:016x}", digest((key, index))).into();
                Part::Call(ToolCall { id, ..call.clone() })
            }
            _ => part.clone(),
        };
        let mut reply =
            Reply { parts: reply.parts.iter().enumerate().map(identified).collect(), ..reply.clone() };
        let history = history(request, &reply);
        let mut issued = lock(&self.issued);
        if reply.id.is_empty() || issued.get(&reply.id).is_some_and(|other| digest(other) != digest(&history))
        {
            reply.id = format!("resp_{key:016x}").into();
        }
        issued.insert(reply.id.clone(), history);
        reply
    }
}

impl Generations {
    fn get(&self, id: &Text) -> Option<&Arc<[Message]>> {
        self.young.get(id).or_else(|| self.old.get(id))
    }

    fn insert(&mut self, id: Text, history: Arc<[Message]>) {
        if self.young.contains_key(&id) {
            return;
        }
        if self.young_bytes > GENERATION_BYTES {
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        let parts = history.iter().flat_map(|message| message.parts.iter());
        self.young_bytes += OVERHEAD_BYTES + parts.map(bytes).sum::<usize>();
        self.young.insert(id, history);
    }
}

fn history(request: &Request, reply: &Reply) -> Arc<[Message]> {
    let said = (!reply.parts.is_empty()).then(|| Message::new(Role::Assistant, reply.parts.clone()));
    request.messages.iter().cloned().chain(said).collect()
}

fn bytes(part: &Part) -> usize {
    OVERHEAD_BYTES
        + match part {
            Part::Text(text) => text.len(),
            Part::Reasoning(it) => {
                it.text.len() + it.signature.as_ref().map_or(0, |signature| signature.len())
            }
            Part::Call(call) => call.arguments.len(),
            Part::Result(result) => {
                result.content.len() + result.attachments.iter().map(bytes).sum::<usize>()
            }
            Part::Media(media) => media.source.len(),
            Part::Opaque(opaque) => opaque.block.text().len(),
        }
}
