//! The recorded tool results, for an agent whose tools are stubbed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::Deserialize;
use serde_json::{Map, Value};
use toolfare_wire::{ApiError, Protocol, Refusal, Text};

use super::{Response, bad_request};
use crate::Place;
use crate::locate::{arguments_key, value_key};
use crate::provider::script::Script;
use crate::shared::digest::{DigestMap, digest};

/// Set on a result that was recorded as an error.
const ERROR_HEADER: &str = "toolfare-tool-error";

#[derive(Deserialize)]
struct Asked {
    name: Text,
    /// An object, or the text that the model wrote.
    #[serde(default)]
    arguments: Value,
    /// The call's id, which tells apart equal calls of conversations that run at once.
    id: Option<Text>,
}

#[derive(Default)]
pub(super) struct ToolResults {
    calls: Vec<Repeats>,
    /// Indices into `calls`, by tool and arguments.
    by_key: DigestMap<usize>,
    by_tool: HashMap<Text, Vec<usize>>,
    /// For each trace and trip: its calls, each with the position of its first result there.
    of_trip: HashMap<(usize, usize), DigestMap<usize>>,
}

/// Every result of one tool for the same arguments, in recorded order.
struct Repeats {
    arguments: Text,
    results: Vec<Recorded>,
    next: AtomicUsize,
}

struct Recorded {
    id: Text,
    content: Text,
    is_error: bool,
}

impl ToolResults {
    pub(super) fn new(scripts: &[Script]) -> Self {
        let mut all = Self::default();
        for (trace, script) in scripts.iter().enumerate() {
            for (position, trip) in script.trace.trips.iter().enumerate() {
                for (call, result) in trip.exchanges() {
                    let Some(result) = result else { continue };
                    let (id, content) = (call.id.clone(), result.content.clone());
                    let recorded = Recorded { id, content, is_error: result.is_error };
                    let (key, nth) = all.add(&call.name, &call.arguments, recorded);
                    all.of_trip.entry((trace, position)).or_default().entry(key).or_insert(nth);
                }
            }
        }
        all
    }

    fn add(&mut self, tool: &Text, arguments: &Text, result: Recorded) -> (u64, usize) {
        let key = digest((tool, arguments_key(arguments)));
        let index = *self.by_key.entry(key).or_insert_with(|| {
            self.by_tool.entry(tool.clone()).or_default().push(self.calls.len());
            self.calls.push(Repeats { arguments: arguments.clone(), results: Vec::new(), next: 0.into() });
            self.calls.len() - 1
        });
        self.calls[index].results.push(result);
        (key, self.calls[index].results.len() - 1)
    }

    /// A call that was made more than once now gets the result that it had after this trip.
    pub(super) fn expect_calls_of(&self, place: Place) {
        for (key, &nth) in self.of_trip.get(&(place.trace, place.trip)).into_iter().flatten() {
            self.calls[self.by_key[key]].next.store(nth, Relaxed);
        }
    }

    pub(super) fn respond(&self, body: &[u8]) -> Result<Response, ApiError> {
        let protocol = Protocol::OpenAiChat;
        let asked: Asked = serde_json::from_slice(body).map_err(|error| {
            bad_request(protocol, format!(r#"Send {{"name": TOOL, "arguments": {{...}}}}: {error}."#))
        })?;
        let Repeats { results, next, .. } = self.find(&asked).ok_or_else(|| {
            let problem =
                format!("No trace holds a result of {:?} for these arguments.", asked.name.as_str());
            protocol.refuse(Refusal::NotFound(&problem))
        })?;
        let in_order = &results[next.fetch_add(1, Relaxed).min(results.len() - 1)];
        // Some models reuse ids, so the order comes first where it agrees.
        let by_id = asked.id.and_then(|id| [in_order].into_iter().chain(results).find(|it| it.id == id));
        let Recorded { content, is_error, .. } = by_id.unwrap_or(in_order);
        let response = Response {
            content_type: "text/plain; charset=utf-8",
            ..Response::json(content.as_bytes().into())
        };
        Ok(response.with_headers(Vec::from_iter(is_error.then(|| (ERROR_HEADER, "true".to_owned())))))
    }

    fn find(&self, asked: &Asked) -> Option<&Repeats> {
        let key = match &asked.arguments {
            Value::Null => arguments_key(""),
            Value::String(text) => arguments_key(text),
            value => value_key(value),
        };
        let exact = self.by_key.get(&digest((&asked.name, key))).map(|&index| &self.calls[index]);
        exact.or_else(|| self.find_with_defaults(&asked.name, asked.arguments.as_object()?))
    }

    /// Frameworks fill in defaults that the model left out, so the fullest recorded subset matches.
    fn find_with_defaults(&self, tool: &Text, given: &Map<String, Value>) -> Option<&Repeats> {
        let shared = |call: &Repeats| {
            let recorded: Map<String, Value> = serde_json::from_str(&call.arguments).ok()?;
            let is_given = |(name, value)| given.get::<String>(name).map(value_key) == Some(value_key(value));
            recorded.iter().all(is_given).then_some(recorded.len())
        };
        let calls = self.by_tool.get(tool)?.iter().map(|&index| &self.calls[index]);
        let fits = calls.filter_map(|call| Some((shared(call)?, call)));
        fits.max_by_key(|(shared, _)| *shared).map(|(_, call)| call)
    }
}
