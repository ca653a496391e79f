//! A comparison as GitHub-flavoured Markdown, for a pull-request comment or a step summary.

use super::{Compared, Comparison};
use crate::Table;
use crate::format::{counted, safe, shorten};
use crate::words::*;

/// GitHub refuses a comment of more than 65,536 characters.
const MOST_BYTES: usize = 55_000;
const LINE_COLUMNS: usize = 500;
const REMARKS_SHOWN: usize = 10;

impl Comparison {
    pub fn markdown(&self) -> String {
        let verdict = if self.passed { "passed" } else { "failed" };
        let mut text =
            format!("### toolfare: {} {verdict}\n\n{}\n\n", escaped(&self.name), escaped(&self.finding));
        let mut variants = Vec::from_iter(&self.variants);
        variants.sort_by_key(|variant| variant.passed());
        for (index, variant) in variants.iter().enumerate() {
            let section = self.variant_markdown(variant);
            if text.len() + section.len() > MOST_BYTES {
                text += &format!(
                    "See comparison.html for {}.\n\n",
                    counted((variants.len() - index) as f64, "more variant")
                );
                break;
            }
            text += &section;
        }
        text.extend(self.remarks().take(REMARKS_SHOWN).map(|remark| format!("{}\n\n", escaped(remark))));
        text
    }

    fn variant_markdown(&self, variant: &Compared) -> String {
        let mut body: String =
            variant.remarks().take(REMARKS_SHOWN).map(|it| format!("- {}\n", escaped(&it))).collect();
        body = format!("{body}\n{}", table(&self.figure_table(variant))).trim_start().into();
        for explanation in &variant.explanations {
            let mut causes = Table::new().text([explanation.title()]).numbers(["share"]);
            explanation.formatted_rows().into_iter().for_each(|(amount, text)| causes.row([text, amount]));
            body += &table(&causes);
        }
        match (variant.passed(), self.variants.len()) {
            (_, 1) => body,
            (false, _) => format!("#### Variant {}\n\n{body}", escaped(&variant.name)),
            (true, _) => format!(
                "<details><summary>\n\nVariant {} passed\n\n</summary>\n\n{body}</details>\n\n",
                escaped(&variant.name)
            ),
        }
    }
}

fn table(table: &Table) -> String {
    if table.is_empty() {
        return String::new();
    }
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let headings = line(table.columns.iter().map(|column| escaped(&column.heading)).collect());
    let rule =
        line(table.columns.iter().map(|column| if column.numeric { "--:" } else { "---" }.into()).collect());
    let rows: String =
        table.rows.iter().map(|row| line(row.iter().map(|cell| escaped(&cell.text)).collect())).collect();
    format!("{headings}{rule}{rows}\n")
}

/// Text that Markdown shows as it is, inside a line or a table cell, and that mentions nobody.
fn escaped(text: &str) -> String {
    let characters: Vec<char> = safe(&shorten(text, LINE_COLUMNS)).chars().collect();
    let mut line = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let [before, after] =
            [index.wrapping_sub(1), index + 1].map(|at| characters.get(at).copied().unwrap_or(' '));
        match character {
            '<' => line += "&lt;",
            '>' => line += "&gt;",
            '&' => line += "&amp;",
            // A zero-width space keeps GitHub from making a mention or a reference of it.
            '@' | '#' => line.extend([character.to_string(), "&#8203;".into()]),
            ':' if after.is_alphanumeric() || after == '/' => line += ":&#8203;",
            '_' if before.is_alphanumeric() && after.is_alphanumeric() => line.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => line.extend(['\\', character]),
            _ => line.push(character),
        }
    }
    line
}
