//! The memory tool: text files under `/memories` that the model keeps between conversations.
//!
//! It follows UC AI's `MEMORY`, which follows Anthropic's memory tool. The texts are ours, at the sizes
//! of UC AI's, because they are billed on every trip.

mod lines;
mod path;
mod store;
#[cfg(test)]
mod tests;

use serde_json::json;
use toolfare_wire::{Protocol, Text, Tool};

pub(crate) use store::{MAX_FILES, Store};

use crate::scenario::MEMORY_TOOL;
use crate::what_if::MemoryFiles;

pub(crate) const TAG: &str = "memory";

/// Follows the system prompt, after a blank line.
pub(crate) const PROMPT: &str = "You have a memory directory that outlasts this conversation. Always follow these rules:\n\
    1. Before you do anything else, view /memories with the MEMORY tool and read any file that bears on the \
    task.\n\
    2. Write down your progress, findings and decisions as you go, and do not leave that until the end.\n\
    3. Expect to be interrupted. The conversation may be reset at any moment, and whatever you have not \
    saved to memory by then is lost.\n\
    4. Keep the directory in order. Update a file that exists instead of starting another, correct what has \
    gone out of date, and delete the notes that will be of no use to you in a later conversation.";

const DESCRIPTION: &str = "Stores and edits text files in one directory, /memories, that is kept from one \
    conversation to the next. Each call carries out exactly one of the six commands below.\n\
    view: lists a directory two levels deep with sizes, or shows a file with line numbers. Set path, and \
    view_range for part of a file.\n\
    create: writes file_text to path, and overwrites a file that is already there.\n\
    str_replace: replaces old_str with new_str in the file at path. old_str must occur exactly once. Leave \
    out new_str to delete it.\n\
    insert: adds insert_text to the file at path after line insert_line, where 0 is the top.\n\
    delete: removes the file at path, or a directory with everything in it.\n\
    rename: moves a file or directory from old_path to new_path, which must not exist yet.\n\
    Every path starts with /memories. Look at the directory before you start a task, since an earlier \
    conversation may have left notes on it. Save your progress while you work, so that it survives an \
    interruption. Keep the files short, current and well named, and remove those that are no longer needed. \
    Results are plain text, and so are the errors.";

pub(crate) fn definition(protocol: Protocol) -> Tool {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let mut schema = json!({
        "type": "object",
        "properties": {
            "command": {
                "type": "string",
                "description": "The operation to carry out in the memory directory.",
                "enum": ["view", "create", "str_replace", "insert", "delete", "rename"],
            },
            "path": text("The file or directory, such as /memories/notes.md. Used by every command but rename."),
            "view_range": {
                "type": "array",
                "description": "For view: the first and last line to show, counted from 1. A last line of -1 means the end.",
                "items": { "type": "integer" },
                "minItems": 2,
                "maxItems": 2,
            },
            "file_text": text("For create: the entire content of the new file."),
            "old_str": text("For str_replace: the exact text to replace, which must occur once."),
            "new_str": text("For str_replace: the text to put in its place. Leave it out to delete the old text."),
            "insert_line": { "type": "integer", "description": "For insert: the line that the text is to follow." },
            "insert_text": text("For insert: the text to add, as one or more whole lines."),
            "old_path": text("For rename: the file or directory to move."),
            "new_path": text("For rename: the path that it is to take."),
        },
        "required": ["command"],
    });
    if protocol != Protocol::Gemini {
        schema["additionalProperties"] = false.into();
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    }
    Tool {
        name: MEMORY_TOOL.into(),
        description: DESCRIPTION.into(),
        parameters: Some(schema.into()),
        ..Tool::default()
    }
}

/// The result of each command, from a store of these files. `None` if they do not fit.
pub(super) fn results(files: &MemoryFiles, commands: &[Text]) -> Option<Vec<String>> {
    let mut store = Store::with_files(files).ok()?;
    Some(commands.iter().map(|command| store.execute(command)).collect())
}

/// Whether a result of [`Store::execute`] says that the command failed.
pub(crate) fn is_failure(result: &str) -> bool {
    result.starts_with("Error: ") || result.starts_with("No replacement")
}

/// Displays as the result that the model reads.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("Error: {0}")]
    Refused(String),
    #[error("No replacement was made: old_str {0}.")]
    NoReplacement(String),
}
