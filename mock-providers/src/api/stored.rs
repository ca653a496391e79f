//! The histories that `previous_response_id` points to.

use std::collections::HashMap;
use std::sync::Mutex;

use toolfare_wire::{Message, Messages, Part, Reply, Request, Role, Text, ToolCall, ToolResult};

use crate::lock;
use crate::provider::script::Script;
use crate::shared::digest::digest;

/// A response is kept until at least this much other history has been stored after it.
const GENERATION_BYTES: usize = 48 << 20;
/// What an entry or a part takes besides its text.
const OVERHEAD_BYTES: usize = 256;

pub(super) struct StoredResponses {
    issued: Mutex<Generations>,
    /// A client may have saved an id while it was being recorded. These are its trace and trip.
    recorded: HashMap<Text, (usize, usize)>,
}

#[derive(Default)]
struct Generations {
    young: HashMap<Text, Messages>,
    old: HashMap<Text, Messages>,
    young_bytes: usize,
}

/// What the first messages of a history take.
#[derive(Clone, Default)]
struct Bytes(usize);

impl StoredResponses {
    pub(super) fn new(scripts: &[Script]) -> Self {
        let mut recorded = HashMap::new();
        for (trace, script) in scripts.iter().enumerate() {
            let trips = script.trace.trips.iter().enumerate();
            recorded.extend(trips.map(|(index, trip)| (trip.reply.id.clone(), (trace, index))));
        }
        Self { issued: Mutex::default(), recorded }
    }

    /// Replaces the request's pointer with the history it points to, if that is known.
    pub(super) fn write_out(&self, request: &mut Request, scripts: &[Script]) {
        let Some(id) = &request.previous_response_id else { return };
        let issued = lock(&self.issued).get(id).cloned();
        let recorded = || {
            let &(trace, trip) = self.recorded.get(id)?;
            Some(history(scripts[trace].history(trip), &scripts[trace].trace.trips[trip].reply))
        };
        let Some(before) = issued.or_else(recorded) else { return };
        let calls = before.last().into_iter().flat_map(|turn| turn.parts.iter()).filter_map(Part::as_call);
        let names: HashMap<&Text, &Text> = calls.map(|call| (&call.id, &call.name)).collect();
        let named = |part: &Part| match part.as_result().and_then(|it| Some((it, names.get(&it.id)?))) {
            Some((result, &name)) => Part::Result(ToolResult { name: name.clone(), ..result.clone() }),
            None => part.clone(),
        };
        let own = std::mem::take(&mut request.messages).into_iter();
        let own = own.map(|message| Message { parts: message.parts.iter().map(named).collect(), ..message });
        request.messages = before.followed_by(own);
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
        let history = history(&request.messages, &reply);
        let mut issued = lock(&self.issued);
        if reply.id.is_empty() || issued.get(&reply.id).is_some_and(|other| *other != history) {
            reply.id = format!("resp_{key:016x}").into();
        }
        issued.insert(reply.id.clone(), history);
        reply
    }
}

impl Generations {
    fn get(&self, id: &Text) -> Option<&Messages> {
        self.young.get(id).or_else(|| self.old.get(id))
    }

    fn insert(&mut self, id: Text, history: Messages) {
        if self.young.contains_key(&id) {
            return;
        }
        if self.young_bytes > GENERATION_BYTES {
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        let add = |so_far: &Bytes, message: &Message| {
            Bytes(so_far.0 + message.parts.iter().map(bytes).sum::<usize>())
        };
        self.young_bytes += OVERHEAD_BYTES + history.running(add)[history.len()].0;
        self.young.insert(id, history);
    }
}

fn history(before: &Messages, reply: &Reply) -> Messages {
    let said = (!reply.parts.is_empty()).then(|| Message::new(Role::Assistant, reply.parts.clone()));
    before.followed_by(said)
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
