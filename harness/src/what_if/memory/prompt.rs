//! Finds the memory instructions in a recorded system prompt.

use toolfare_fixtures::Prompt;
use toolfare_wire::{MarkAt, Text};

use crate::what_if::words::mentions;

/// The words of Anthropic's instructions, which most agents with a memory tool copy or reword.
const PHRASES: [&str; 4] = ["/memories", "memory directory", "memory protocol", "memory tool"];

/// Takes out the text `given`, or else whatever speaks of memory or names one of `tools`.
pub(super) fn remove(prompt: &mut Prompt, given: Option<&str>, tools: &[Text]) {
    let without = |block: &Text| match given {
        Some(given) => block.replace(given.trim(), ""),
        None => without_memory(block, tools),
    };
    let blocks: Vec<String> = prompt.system.iter().map(without).collect();
    let is_kept =
        |index: &usize| !blocks[*index].trim().is_empty() || prompt.system[*index] == *blocks[*index];
    let kept: Vec<usize> = (0..blocks.len()).filter(is_kept).collect();
    // A mark on a block that goes moves to the block before.
    prompt.cache_marks.retain_mut(|mark| {
        let MarkAt::System(index) = &mut mark.at else { return true };
        kept.iter().rposition(|kept| kept <= index).inspect(|moved| *index = *moved).is_some()
    });
    prompt.cache_marks.dedup_by_key(|mark| mark.at);
    prompt.system = kept.into_iter().map(|index| blocks[index].as_str().into()).collect();
}

/// A paragraph that opens on memory goes whole. Elsewhere only the sentences about it go.
fn without_memory(block: &str, tools: &[Text]) -> String {
    let is_about_memory = |sentence: &str| {
        let lower = sentence.to_lowercase();
        // A tool called `memory` or `remember` is also a plain word.
        let is_named = |tool: &Text| match tool.chars().all(|character| character.is_ascii_lowercase()) {
            true => sentence.contains(&format!("`{tool}`")) || lower.contains(&format!("{tool} tool")),
            false => mentions(sentence, tool),
        };
        PHRASES.iter().any(|phrase| lower.contains(phrase)) || tools.iter().any(is_named)
    };
    let sentences =
        |paragraph| str::split_inclusive(paragraph, '\n').flat_map(|line| line.split_inclusive(". "));
    let blank_line = if block.contains("\r\n") { "\r\n\r\n" } else { "\n\n" };
    let kept =
        block.split(blank_line).filter(|paragraph| !sentences(paragraph).next().is_some_and(is_about_memory));
    let trimmed =
        |paragraph| sentences(paragraph).filter(|sentence| !is_about_memory(sentence)).collect::<String>();
    kept.map(trimmed).collect::<Vec<_>>().join(blank_line)
}
