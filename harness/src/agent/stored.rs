//! The tool results that a trace holds, looked up by tool and arguments for calls inside programs.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};
use toolfare_fixtures::{ProgramResult, Trace};
use toolfare_wire::{Text, ToolCall};

const CONTEXT: &str = "_ctx";

type Key = (Text, String);

pub(crate) struct StoredResults {
    /// A call made twice may have had two results. They are served in order, and the last repeats.
    results: HashMap<Key, (Vec<ProgramResult>, usize)>,
}

impl StoredResults {
    /// Results stored for another run context are left out, and those for this one come first.
    pub(crate) fn new(trace: &Trace, context: &Map<String, Value>) -> Self {
        let context = canonical(&Value::Object(context.clone()));
        let (mut bound, mut unbound) = (HashMap::new(), HashMap::new());
        for result in all_results(trace) {
            let arguments = parse(&result.arguments);
            let results: &mut HashMap<Key, (Vec<_>, usize)> = match arguments.get(CONTEXT) {
                Some(stored) if canonical(stored) == context => &mut bound,
                Some(_) => continue,
                None => &mut unbound,
            };
            results.entry(key(&result.tool, &arguments)).or_default().0.push(result);
        }
        unbound.extend(bound);
        Self { results: unbound }
    }

    /// The same for two calls that ask the same.
    pub(crate) fn key_of(call: &ToolCall) -> Key {
        key(&call.name, &parse(&call.arguments))
    }

    /// Arguments without the run context.
    pub(crate) fn as_written(arguments: &Map<String, Value>) -> Text {
        let mut arguments = arguments.clone();
        arguments.shift_remove(CONTEXT);
        Value::Object(arguments).to_string().into()
    }

    pub(crate) fn next(&mut self, tool: &str, arguments: &Map<String, Value>) -> Option<&ProgramResult> {
        let (results, served) = self.results.get_mut(&key(tool, arguments))?;
        *served += 1;
        results.get(*served - 1).or(results.last())
    }
}

/// Gives `trace` the results of the calls that `lender` can answer and it cannot.
pub(crate) fn borrow_results(trace: &mut Trace, lender: &Trace) {
    let key_of = |result: &ProgramResult| key(&result.tool, &parse(&result.arguments));
    let own: HashSet<Key> = all_results(trace).map(|result| key_of(&result)).collect();
    trace.program_results.extend(all_results(lender).filter(|result| !own.contains(&key_of(result))));
}

fn all_results(trace: &Trace) -> impl Iterator<Item = ProgramResult> + '_ {
    let direct = trace.trips.iter().flat_map(|trip| trip.exchanges()).filter_map(|(call, result)| {
        // A `_ctx` that the model wrote never reached the tool.
        result.map(|result| ProgramResult {
            tool: call.name.clone(),
            arguments: StoredResults::as_written(&parse(&call.arguments)),
            content: result.content.clone(),
            is_error: result.is_error,
        })
    });
    trace.program_results.iter().cloned().chain(direct)
}

fn parse(arguments: &str) -> Map<String, Value> {
    serde_json::from_str(arguments).unwrap_or_default()
}

fn key(tool: &str, arguments: &Map<String, Value>) -> Key {
    let own = arguments.iter().filter(|(name, _)| *name != CONTEXT);
    let own = own.map(|(name, value)| (name.clone(), value.clone())).collect();
    (tool.into(), canonical(&Value::Object(own)).to_string())
}

/// The same value whatever its key order, and whether a number was written `1` or `1.0`.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Object(members) => {
            let mut sorted: Map<_, _> =
                members.iter().map(|(name, value)| (name.clone(), canonical(value))).collect();
            sorted.sort_keys();
            Value::Object(sorted)
        }
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() && float == (float as i64) as f64 => (float as i64).into(),
            _ => value.clone(),
        },
        _ => value.clone(),
    }
}
