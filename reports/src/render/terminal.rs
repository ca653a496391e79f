//! A document as plain text. Every line is made safe last, because wrapping can bring a `::` to its start.

use std::path::Path;

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Width, presets};
use unicode_width::UnicodeWidthStr;

use super::Report;
use crate::analysis::warnings::by_kind;
use crate::document::{AS_A_TABLE, Block, Cell, Column, Document, Headline, Kind, Table};
use crate::format::{self, abridge, counted, list, number, safe, visible};

pub const COLUMNS: usize = 100;
const NAME_COLUMNS: usize = 32;
/// A longer word may be broken to make a table fit.
const WORD_COLUMNS: usize = 22;
const GAP: usize = 2;
/// These keep the answer to one screen.
const MOST_ROWS: usize = 10;
const MOST_WARNINGS: usize = 5;

/// How much of a document is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    Answer,
    Everything,
}

/// All but the warnings, which belong on stderr. Every line ends with a newline.
pub fn text(document: &Document, depth: Depth) -> String {
    let mut screen = Screen { depth, text: paragraph(&document.finding), heading: String::new(), gap: true };
    document.blocks.iter().for_each(|block| screen.add(block, depth == Depth::Everything));
    screen.gap = true;
    screen.add(&Block::Note(document.footer.clone()), depth == Depth::Everything);
    screen.text
}

/// One line for each kind of warning, or for each warning.
pub fn warnings(warnings: &[String], depth: Depth) -> String {
    let line = |text: &str| safe(&format!("warning: {text}")) + "\n";
    if depth == Depth::Everything {
        return warnings.iter().map(|warning| line(warning)).collect();
    }
    let kinds = by_kind(warnings);
    let (shown, rest) =
        kinds.split_at(if kinds.len() > MOST_WARNINGS { MOST_WARNINGS - 1 } else { kinds.len() });
    let lines = shown.iter().map(|&(first, count)| match count {
        1 => line(first),
        _ => line(&format!("{first} (and {} more like it)", number(count as f64 - 1.0))),
    });
    let others = counted(rest.iter().map(|(_, count)| *count as f64).sum(), "other warning");
    lines.chain((!rest.is_empty()).then(|| line(&format!("{others}; --verbose lists all")))).collect()
}

/// The line that says where the files are.
pub fn written(folder: &Path, reports: &[&Report]) -> String {
    let pages = list(reports.iter().map(|report| folder.join(report.page).display().to_string()), 2);
    let files = list(reports.iter().flat_map(|report| report.files()).map(|(name, _)| *name), 2);
    format!("Wrote {pages}, with {files}")
}

/// What `import` or `record` wrote, given the trips of each conversation.
pub fn traces_written(verb: &str, folder: &Path, trips: &[usize]) -> String {
    let all = counted(trips.iter().sum::<usize>() as f64, "trip");
    format!("{verb} {all} of {} in {}", counted(trips.len() as f64, "conversation"), folder.display())
}

/// The lines that suggest a command, quoted and continued as a POSIX shell needs. There are none if it
/// holds text that cannot be shown as it is.
pub fn next_command(purpose: &str, arguments: impl IntoIterator<Item = String>) -> Vec<String> {
    let quoted = |word: String| {
        // shlex would also quote the `=` of every setting.
        let is_bare =
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-+.,:/=".contains(c));
        let quoted = if is_bare { word } else { shlex::try_quote(&word).ok()?.into() };
        (safe(&quoted) == quoted && !quoted.contains('\u{fffd}')).then_some(quoted)
    };
    let Some(words) = arguments.into_iter().map(quoted).collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let (mut lines, mut line) = (vec![format!("Next, to {purpose}:")], "  toolfare".to_owned());
    for flag_and_value in words.chunk_by(|word, _| word.starts_with("--")).map(|words| words.join(" ")) {
        if format!("{line} {flag_and_value} \\").width() > COLUMNS {
            lines.push(std::mem::replace(&mut line, "   ".into()) + " \\");
        }
        line.extend([" ", &flag_and_value]);
    }
    lines.push(line);
    lines
}

struct Screen {
    depth: Depth,
    text: String,
    /// Held back until something is shown under it.
    heading: String,
    /// Whether a blank line is due.
    gap: bool,
}

impl Screen {
    fn add(&mut self, block: &Block, is_shown: bool) {
        let text = match block {
            Block::Answer(blocks) => return blocks.iter().for_each(|it| self.add(it, true)),
            Block::Gist(_) if self.depth == Depth::Everything => return,
            Block::Gist(blocks) => return blocks.iter().for_each(|it| self.add(it, true)),
            Block::Fold { summary, blocks, .. } if summary == AS_A_TABLE => {
                return blocks.iter().for_each(|it| self.add(it, is_shown));
            }
            Block::Section { heading, blocks } | Block::Fold { summary: heading, blocks, .. } if is_shown => {
                let outer = self.heading.len();
                self.heading += &paragraph(heading);
                blocks.iter().for_each(|it| self.add(it, true));
                self.gap |= self.heading.is_empty();
                return self.heading.truncate(outer);
            }
            Block::Text(text) | Block::Note(text) | Block::Warning(text) if is_shown => paragraph(text),
            Block::Code(text) if is_shown && !text.is_empty() => safe(&format!("  {text}")) + "\n",
            Block::Terms(terms) if is_shown => self::terms(terms),
            Block::Headlines(all) if is_shown => terms(&Vec::from_iter(all.iter().map(Headline::as_term))),
            Block::Table(it) if is_shown && !block.is_empty() => table(it, self.depth),
            _ => return block.children().iter().for_each(|it| self.add(it, is_shown)),
        };
        if text.is_empty() {
            return;
        }
        let is_table = matches!(block, Block::Table(_));
        if !self.text.is_empty() && (self.gap || is_table || !self.heading.is_empty()) {
            self.text.push('\n');
        }
        self.text += &(std::mem::take(&mut self.heading) + &text);
        self.gap = is_table;
    }
}

fn paragraph(text: &str) -> String {
    wrap(text, COLUMNS).into_iter().map(|line| line + "\n").collect()
}

fn wrap(text: &str, columns: usize) -> Vec<String> {
    format::wrap(&visible(text), |line| line.width() <= columns).iter().map(|line| safe(line)).collect()
}

/// Terms in one column and texts in the next. A term too long for its column gets a line of its own.
fn terms(terms: &[(String, String)]) -> String {
    let widths = terms.iter().map(|(term, _)| safe(term).width());
    let column = widths.filter(|&width| width <= NAME_COLUMNS).max().unwrap_or(0);
    let indent = if terms.iter().all(|(term, _)| term.is_empty()) { 0 } else { column + GAP };
    let mut lines = String::new();
    for (term, text) in terms {
        let mut beside = safe(term);
        if beside.width() > column {
            lines.extend(wrap(term, COLUMNS - GAP).iter().map(|line| format!("  {line}\n")));
            beside.clear();
        }
        let mut hang = "";
        for line in wrap(text, COLUMNS - indent - 2 * GAP) {
            lines += &format!("  {beside}{}{hang}{line}\n", " ".repeat(indent - beside.width()));
            (beside, hang) = (String::new(), "  ");
        }
    }
    lines
}

/// Where it would be too wide, text wraps between words inside its column. Numbers never do.
fn table(table: &Table, depth: Depth) -> String {
    let shown = |(column, cell): (&Column, &Cell)| match (column.kind, depth) {
        (Kind::Name, Depth::Answer) => {
            abridge(&visible(&cell.text), NAME_COLUMNS as f64, |it| it.width() as f64)
        }
        (_, Depth::Answer) => visible(&cell.text),
        (_, Depth::Everything) => visible(&column.inline(cell)),
    };
    let most = if depth == Depth::Answer && table.len() > MOST_ROWS + 1 { MOST_ROWS } else { table.len() };
    let rows: Vec<Vec<String>> = table.rows().take(most).map(|row| row.map(shown).collect()).collect();
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    grid.set_width((COLUMNS + GAP) as u16).set_header(table.columns.iter().map(|it| visible(&it.heading)));
    grid.add_rows(&rows);
    for (index, (drawn, column)) in grid.column_iter_mut().zip(&table.columns).enumerate() {
        drawn.set_padding((0, GAP as u16));
        let cells = rows.iter().map(|row| row[index].as_str());
        let words = cells.clone().chain([column.heading.as_str()]).flat_map(str::split_whitespace);
        let mut least = words.map(UnicodeWidthStr::width).max().unwrap_or(0).min(WORD_COLUMNS);
        if column.kind == Kind::Number {
            least = cells.map(UnicodeWidthStr::width).fold(least, usize::max).min(COLUMNS);
            drawn.set_cell_alignment(CellAlignment::Right);
        }
        drawn.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed((least + GAP) as u16)));
    }
    let rest = counted((table.len() - most) as f64, "more row");
    let cut = if most < table.len() { format!("--verbose shows {rest}.") } else { String::new() };
    let lines: String = grid.lines().map(|line| safe(line.trim_end()) + "\n").collect();
    lines + &paragraph(&format!("{cut} {}", table.note))
}
