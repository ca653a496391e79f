//! The rounds that a memory tool adds. The defaults follow UC AI's published payables run.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolfare_reports::format::counted;
use toolfare_wire::{Part, Text, ToolCall, ToolResult};

use super::{GROWTH_KEY, KEY, has_memory};
use crate::agent::MemoryTools;
use crate::agent::memory::{self, Store};
use crate::what_if::{Draft, Skip, edit, filler};

const WRITES: u32 = 3;
const READS: u32 = 1;
const NOTE_TOKENS: u32 = 80;
const ROOT: &str = "/memories";
const OWN_FILE: &str = "/memories/this-conversation.md";
const NOTE: &str = "- This line stands in for a note on the task, its progress and what was decided.\n";

/// Offers the tool, looks at the store first, and spreads the writes evenly up to the last trip.
pub(in crate::what_if) fn add(draft: &mut Draft) -> Result<(), Skip> {
    if draft.config.memory != Some(true)
        || has_memory(&draft.trace, &MemoryTools::of(&draft.trace, draft.config))
    {
        return Ok(());
    }
    draft.needs_content()?;
    let places = draft.answered_trips();
    let first = *places.first().ok_or("no request of its main thread was answered")?;
    edit::check_not_rewritten(&draft.trace, first)?;
    let (writes, note) =
        (draft.config.memory_writes.map_or(WRITES, |set| set.0) as usize, note(draft, first));
    let status = |step: usize| format!("- Status: step {step} is done.");
    let write = |step: usize| match step {
        1 => json!({ "command": "create", "path": OWN_FILE, "file_text": format!("{note}\n{}", status(1)) }),
        _ => json!({
            "command": "str_replace", "path": OWN_FILE,
            "old_str": status(step - 1), "new_str": format!("{note}\n{}", status(step)),
        }),
    };
    let commands =
        (1..=writes).map(|step| (places[(step * (places.len() - 1)).div_ceil(writes)], write(step)));
    let commands: Vec<_> = [(first, view(ROOT))].into_iter().chain(commands).collect();
    // From the end, so that the earlier places stay where they are.
    for (serial, (place, command)) in commands.into_iter().enumerate().rev() {
        let call = edit::new_call("memory", serial, memory::TOOL_NAME.into(), command.to_string().into());
        edit::insert_round(&mut draft.trace, place, vec![(call, None)]);
    }
    draft.trace.agent.memory = true;
    draft.assume(KEY, "With memory the model first looks at the store, then makes the same calls and gives the same answer.");
    draft.assume(
        "agent.memory_writes",
        format!("A conversation writes {}, each in a trip of its own.", counted(writes as f64, "note")),
    );
    Ok(())
}

/// Leaves one file for each earlier conversation. The model sees them listed, and reads a few.
pub(in crate::what_if) fn fill(draft: &mut Draft) -> Result<(), Skip> {
    let Some(earlier) = draft.config.memory_conversations.map(|set| set.0).filter(|&count| count > 0) else {
        return Ok(());
    };
    draft.needs_content()?;
    let tools = MemoryTools::of(&draft.trace, draft.config);
    if !has_memory(&draft.trace, &tools) {
        return Err("it has no memory tool; add one with `agent.memory=true`");
    }
    let lists_store = |call: &ToolCall| tools.contains(&call.name) && is_root_view(call);
    let listing = |&index: &usize| {
        Some((index, draft.trace.trips[index].reply.calls().find(|call| lists_store(call))?))
    };
    let (index, call) =
        draft.answered_trips().iter().find_map(listing).ok_or("the model never lists /memories")?;
    let (tool, next) = (call.name.clone(), edit::next_in_thread(&draft.trace, index));
    let next = next.ok_or("the recording ends before the model reads its memory")?;
    edit::check_not_rewritten(&draft.trace, index)?;

    let note = note(draft, index);
    let files = (1..=earlier).map(|number| (format!("{ROOT}/conversation-{number:04}.md"), note.clone()));
    let files: BTreeMap<String, String> = files.collect();
    let mut store = Store::with_files(&files).map_err(|_| "the notes do not fit in the store")?;
    extend_recorded_listings(draft, &store.execute(&view(ROOT).to_string()), lists_store);
    let reads = draft.config.memory_reads.map_or(READS, |set| set.0).min(earlier) as usize;
    let read = |(serial, path): (usize, &String)| {
        let call = edit::new_call("recall", serial, tool.clone(), view(path).to_string().into());
        let result = ToolResult::answering(&call, store.execute(&call.arguments));
        (call, Some(result))
    };
    if reads > 0 {
        edit::insert_round(&mut draft.trace, next, files.keys().take(reads).enumerate().map(read).collect());
    }
    if files.len() == memory::MAX_FILES && draft.trace.agent.memory {
        draft
            .notes
            .warnings
            .push(format!("the memory store is full at {earlier} files, so a new file is refused"));
    }
    draft.staging.memory_files = files;
    let held = counted(f64::from(earlier), "file");
    draft.assume(
        GROWTH_KEY,
        format!("The store holds {held}, one from each earlier conversation, and none was tidied away."),
    );
    draft.assume(
        "agent.memory_reads",
        format!("After listing the store the model reads {}.", counted(reads as f64, "file")),
    );
    Ok(())
}

fn view(path: &str) -> Value {
    json!({ "command": "view", "path": path })
}

fn is_root_view(call: &ToolCall) -> bool {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    arguments["command"] == "view"
        && arguments["path"].as_str().is_some_and(|path| path.trim_end_matches('/') == ROOT)
}

fn note(draft: &mut Draft, index: usize) -> String {
    let tokens = draft.config.memory_note_tokens.map_or(NOTE_TOKENS, |set| set.0);
    draft.assume("agent.memory_note_tokens", format!("A note in memory takes {tokens} tokens."));
    let trip = &draft.trace.trips[index];
    filler::sized((trip.prompt.protocol, draft.model(trip)), tokens.into(), NOTE, |text| {
        Part::Text(text.into())
    })
}

/// A recorded listing keeps its own entries, and gains those of `listing`.
fn extend_recorded_listings(draft: &mut Draft, listing: &str, lists_store: impl Fn(&ToolCall) -> bool) {
    // The first two lines are the heading and the root itself.
    let entries = listing.splitn(3, '\n').last().unwrap_or_default();
    for trip in draft.trace.trips.iter_mut().filter(|trip| trip.reply.calls().any(&lists_store)) {
        let extended = |(call, mut result): edit::Exchange| {
            if let Some(result) = result.as_mut().filter(|_| lists_store(&call)) {
                result.content = Text::from(format!("{}\n{entries}", result.content));
            }
            result
        };
        trip.results = edit::round_of(trip).into_iter().filter_map(extended).collect();
    }
}
