//! The same conversation without its memory tool.

use super::{Draft, Skip, edit};
use crate::agent::{MemoryTools, set_tools};

pub(super) const KEY: &str = "agent.memory";

pub(super) fn apply(draft: &mut Draft) -> Result<(), Skip> {
    if draft.config.memory != Some(false) {
        return Ok(());
    }
    draft.needs_content()?;
    let (before, trace) = (draft.trace.clone(), &mut draft.trace);
    let tools = MemoryTools::of(trace, draft.config);
    trace.agent.memory = false;
    edit::remove_calls(trace, |name| tools.contains(name));
    for trip in &mut trace.trips {
        let others = trip.prompt.tools.iter().filter(|tool| !tools.contains(&tool.name)).cloned().collect();
        set_tools(&mut trip.prompt, others);
    }
    if *trace != before {
        draft.assume(KEY, "Without memory the model makes the same other calls and gives the same answer.");
    }
    Ok(())
}
