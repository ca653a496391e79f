//! A table of text, for the terminal or a page.

use crate::words::*;
use std::fmt;

use comfy_table::{CellAlignment, presets};

use crate::format;

/// Cells are plain text, and each output makes them safe in its own way. `Display` gives the terminal form.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: Vec<Vec<Cell>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Column {
    pub(crate) heading: String,
    pub(crate) numeric: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub text: String,
    /// Small print under the text on a page, and in brackets after it in a terminal.
    pub note: String,
}

impl Cell {
    pub fn noted(text: impl Into<String>, note: impl fmt::Display) -> Self {
        Self { text: text.into(), note: note.to_string() }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::noted(text, "")
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.note.is_empty() {
            out.write_str(&self.text)
        } else {
            write!(out, "{} ({})", self.text, self.note)
        }
    }
}

impl Table {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds left-aligned columns.
    pub fn text(self, headings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with_columns(headings, false)
    }

    /// Adds right-aligned columns.
    pub fn numbers(self, headings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with_columns(headings, true)
    }

    /// Missing cells are left blank, and extra ones dropped.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        let mut row: Vec<Cell> = cells.into_iter().map(Into::into).collect();
        row.resize(self.columns.len(), Cell::default());
        self.rows.push(row);
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn with_columns(mut self, headings: impl IntoIterator<Item = impl Into<String>>, numeric: bool) -> Self {
        self.columns.extend(headings.into_iter().map(|heading| Column { heading: heading.into(), numeric }));
        self
    }
}

/// Every line ends with a newline.
impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING);
        table.set_header(self.columns.iter().map(|column| format::safe(&column.heading)));
        table.add_rows(self.rows.iter().map(|row| row.iter().map(|cell| format::safe(&cell.to_string()))));
        for (drawn, column) in table.column_iter_mut().zip(&self.columns) {
            drawn.set_padding((0, 2));
            drawn.set_cell_alignment(if column.numeric { CellAlignment::Right } else { CellAlignment::Left });
        }
        table.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }
}
