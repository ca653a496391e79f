//! CSV that a spreadsheet shows and does not evaluate.

use crate::words::*;
use serde_json::Value;

use crate::format::visible;

/// Rows of equal length. Numbers stay numbers, null is an empty cell, and text is never a formula.
pub(crate) fn csv(rows: impl IntoIterator<Item = Vec<Value>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(cell)).expect("the rows are of one length, and go to memory");
    }
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes every write")).into_owned()
}

fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::Number(number) => return number.to_string(),
        Value::String(text) => visible(text),
        other => visible(&other.to_string()),
    };
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
