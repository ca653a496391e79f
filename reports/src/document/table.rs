//! Tables, built a column at a time. A basis is said once for all the figures that share it.

use std::collections::{BTreeMap, BTreeSet};

use toolfare_results::{Basis, Metric};

use super::{Block, sentences};
use crate::format::{Formatted, list, money_first};

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Of equal length.
    pub columns: Vec<Column>,
    /// Small print under the table.
    pub note: String,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub heading: String,
    pub kind: Kind,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Text that may be abridged where room is short.
    Name,
    Text,
    Number,
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub text: String,
    /// Detail: small print under the text on a page.
    pub note: String,
    basis: Option<Basis>,
}

impl Cell {
    pub(super) fn noted(text: impl Into<String>, note: impl Into<String>) -> Self {
        Self { text: text.into(), note: note.into(), basis: None }
    }

    pub(super) fn figure(text: String, basis: impl Into<Option<Basis>>) -> Self {
        Self { text, note: String::new(), basis: basis.into() }
    }

    /// A value that is unknown has no basis.
    pub(super) fn of(measured: impl Formatted, value: Option<f64>, basis: Basis) -> Self {
        Self::figure(measured.format(value), value.map(|_| basis))
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::noted(text, "")
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::noted(text, "")
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(cell: Option<T>) -> Self {
        cell.map(Into::into).unwrap_or_default()
    }
}

impl Column {
    /// A cell and its note, on one line.
    pub(crate) fn inline(&self, Cell { text, note, .. }: &Cell) -> String {
        match self.kind {
            _ if note.is_empty() => text.clone(),
            Kind::Number => format!("{text} {note}"),
            _ => format!("{text} ({note})"),
        }
    }
}

impl Table {
    pub(super) fn of<T>(rows: impl IntoIterator<Item = T>) -> Builder<T> {
        Builder { rows: rows.into_iter().collect(), columns: Vec::new(), basis: None }
    }

    pub(crate) fn len(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.len())
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = (&Column, &Cell)>> {
        (0..self.len()).map(|row| self.columns.iter().map(move |column| (column, &column.cells[row])))
    }
}

/// Each method adds a column from what it reads in each row. A column with nothing in it is left out.
pub(super) struct Builder<T> {
    rows: Vec<T>,
    columns: Vec<Column>,
    /// The basis that all rows share.
    basis: Option<String>,
}

impl<T> Builder<T> {
    fn column<C: Into<Cell>>(mut self, heading: &str, kind: Kind, read: impl Fn(&T) -> C) -> Self {
        let cells: Vec<Cell> = self.rows.iter().map(|row| read(row).into()).collect();
        if cells.iter().any(|cell| !cell.text.is_empty()) {
            self.columns.push(Column { heading: heading.into(), kind, cells });
        }
        self
    }

    pub(super) fn name<C: Into<Cell>>(self, heading: &str, read: impl Fn(&T) -> C) -> Self {
        self.column(heading, Kind::Name, read)
    }

    pub(super) fn text<C: Into<Cell>>(self, heading: &str, read: impl Fn(&T) -> C) -> Self {
        self.column(heading, Kind::Text, read)
    }

    pub(super) fn number<C: Into<Cell>>(self, heading: &str, read: impl Fn(&T) -> C) -> Self {
        self.column(heading, Kind::Number, read)
    }

    /// A column of numbers for each key, under the heading beside it.
    pub(super) fn numbers<K, C: Into<Cell>>(
        self,
        keys: impl IntoIterator<Item = (impl AsRef<str>, K)>,
        read: impl Fn(&T, &K) -> C,
    ) -> Self {
        keys.into_iter()
            .fold(self, |table, (heading, key)| table.number(heading.as_ref(), |it| read(it, &key)))
    }

    /// A column for each of the main metrics.
    pub(super) fn metrics<C: Into<Cell>>(self, read: impl Fn(&T, Metric) -> C) -> Self {
        let keys = money_first(Metric::MAIN, Metric::dimension).into_iter().map(|it| (it.label(), it));
        self.numbers(keys, |row, &metric| read(row, metric))
    }

    /// Each row's basis: a column where they differ, and a sentence under the table where they do not.
    pub(super) fn basis(self, read: impl Fn(&T) -> String) -> Self {
        let mut bases = BTreeSet::from_iter(self.rows.iter().map(&read).filter(|basis| !basis.is_empty()));
        if bases.len() > 1 { self.text("basis", read) } else { Self { basis: bases.pop_first(), ..self } }
    }

    pub(super) fn block(self) -> Block {
        self.noted("")
    }

    /// Each column rests on the firmest basis of its cells, and a weaker figure is marked.
    pub(super) fn noted(mut self, note: impl Into<String>) -> Block {
        let (mut headings, mut marked) = (BTreeMap::<Basis, Vec<String>>::new(), BTreeSet::new());
        for column in &mut self.columns {
            let Some(firmest) = column.cells.iter().filter_map(|cell| cell.basis).min() else { continue };
            headings.entry(firmest).or_default().push(column.heading.clone());
            for cell in &mut column.cells {
                let Some(weaker) = cell.basis.filter(|&basis| basis > firmest) else { continue };
                cell.text.insert(0, mark(weaker));
                marked.insert(weaker);
            }
        }
        let basis = self.basis.or(in_words(headings)).map(|basis| format!("Basis: {basis}."));
        let marks = Vec::from_iter(marked.iter().map(|&basis| format!("{} {basis}", mark(basis))));
        let exceptions = (!marks.is_empty()).then(|| format!("Exceptions: {}.", marks.join(", ")));
        Block::Table(Table { columns: self.columns, note: sentences([Some(note.into()), basis, exceptions]) })
    }
}

fn mark(basis: Basis) -> char {
    if basis == Basis::Modelled { '~' } else { '*' }
}

/// Such as `recorded`, or `modelled for seconds; recounted for the rest`.
fn in_words(headings: BTreeMap<Basis, Vec<String>>) -> Option<String> {
    let mut groups = Vec::from_iter(headings);
    groups.sort_by_key(|(_, headings)| headings.len());
    let (commonest, _) = groups.pop()?;
    let named: String = groups.iter().map(|(basis, it)| format!("{basis} for {}; ", list(it, 9))).collect();
    Some(if named.is_empty() { commonest.to_string() } else { format!("{named}{commonest} for the rest") })
}
