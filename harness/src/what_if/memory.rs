//! The same conversation without its memory tool.

use toolfare_fixtures::Trace;

use super::{Notes, edit};
use crate::agent::{MemoryTools, set_tools};
use crate::scenario::AgentConfig;

const KEY: &str = "agent.memory";

pub(super) fn apply(trace: &mut Trace, config: &AgentConfig, notes: &mut Notes) {
    if config.memory == Some(false) {
        remove(trace, &MemoryTools::of(trace, config), notes);
    }
}

fn remove(trace: &mut Trace, tools: &MemoryTools, notes: &mut Notes) {
    let before = trace.clone();
    trace.agent.memory = false;
    edit::remove_calls(trace, |name| tools.contains(name));
    for trip in &mut trace.trips {
        let others = trip.prompt.tools.iter().filter(|tool| !tools.contains(&tool.name)).cloned().collect();
        set_tools(&mut trip.prompt, others);
    }
    if *trace != before {
        notes.assume(
            trace,
            KEY,
            "Without memory the model makes the same other calls and gives the same answer.",
        );
    }
}
