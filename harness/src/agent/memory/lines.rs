//! Showing and editing one file's text.

use super::Failure;

/// How many lines are shown on each side of an edit.
const CONTEXT_LINES: usize = 2;

/// Lines `first` to `last`, counted from 1, each after a newline and its number.
fn numbered(text: &str, first: usize, last: usize) -> String {
    let shown = (1..=last).zip(text.lines()).skip(first.saturating_sub(1));
    shown.map(|(number, line)| format!("\n{number:>6}\t{line}")).collect()
}

pub(super) fn view(text: &str, range: Option<[i64; 2]>) -> Result<String, Failure> {
    let count = text.lines().count();
    let Some([first, last]) = range else { return Ok(numbered(text, 1, count)) };
    let end = if last == -1 { Ok(count) } else { usize::try_from(last) };
    match (usize::try_from(first), end) {
        (Ok(start @ 1..), Ok(end)) if start <= end && end <= count => Ok(numbered(text, start, end)),
        _ => Err(Failure::Refused(format!("view_range [{first}, {last}] is outside lines 1 to {count}."))),
    }
}

/// The edited text, and the numbered lines around the edit.
pub(super) fn replace(text: &str, old: &str, new: &str) -> Result<(String, String), Failure> {
    let Some((start, first_char)) = text.find(old).zip(old.chars().next()) else {
        return Err(Failure::NoReplacement("does not occur in the file".to_owned()));
    };
    if text[start + first_char.len_utf8()..].contains(old) {
        return Err(Failure::NoReplacement("occurs more than once, so give more of the text".to_owned()));
    }
    let edited = text.replacen(old, new, 1);
    let first = 1 + text[..start].matches('\n').count();
    let last = first + new.matches('\n').count();
    let snippet = numbered(&edited, first.saturating_sub(CONTEXT_LINES), last + CONTEXT_LINES);
    Ok((edited, snippet))
}

pub(super) fn insert(text: &str, after_line: i64, addition: &str) -> Result<String, Failure> {
    let mut lines: Vec<&str> = text.split_terminator('\n').collect();
    let count = lines.len();
    let index = usize::try_from(after_line).ok().filter(|&index| index <= count).ok_or_else(|| {
        Failure::Refused(format!(
            "insert_line {after_line} is not a line of this file. Give a number from 0, for the top, to \
             {count}, for the end."
        ))
    })?;
    lines.insert(index, addition.strip_suffix('\n').unwrap_or(addition));
    Ok(lines.join("\n") + if text.ends_with('\n') { "\n" } else { "" })
}
