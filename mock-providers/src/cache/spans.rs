//! A value for each index of a range, stored once for each run of indices that share it.

use std::ops::Range;

pub(super) struct Spans<T> {
    start: usize,
    /// Each run's end, in order.
    runs: Vec<(usize, T)>,
}

impl<T: Clone> Spans<T> {
    pub(super) fn starting_at(start: usize) -> Self {
        Self { start, runs: Vec::new() }
    }

    pub(super) fn range(&self) -> Range<usize> {
        self.start..self.start_of(self.runs.len())
    }

    pub(super) fn get(&self, index: usize) -> &T {
        &self.runs[self.run_of(index)].1
    }

    /// The runs within `range`, cut to it, the last first.
    pub(super) fn backwards(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, &T)> {
        let count = if range.is_empty() { 0 } else { self.run_of(range.end - 1) + 1 };
        let cut = move |run| self.start_of(run).max(range.start)..self.runs[run].0.min(range.end);
        (0..count)
            .rev()
            .map(move |run| (cut(run), &self.runs[run].1))
            .take_while(|(part, _)| !part.is_empty())
    }

    /// Extends the range to `end`.
    pub(super) fn push(&mut self, end: usize, value: T) {
        if end > self.range().end {
            self.runs.push((end, value));
        }
    }

    /// Calls `change` for each run within `range`, which is first made to start and end between runs.
    pub(super) fn change(&mut self, range: Range<usize>, mut change: impl FnMut(Range<usize>, &mut T)) {
        if range.is_empty() {
            return;
        }
        let (first, last) = (self.cut(range.start), self.cut(range.end));
        let mut start = range.start;
        for (end, value) in &mut self.runs[first..last] {
            change(std::mem::replace(&mut start, *end)..*end, value);
        }
    }

    /// Puts `runs`, each with its end, in place of `range`.
    pub(super) fn replace(&mut self, range: Range<usize>, runs: impl Iterator<Item = (usize, T)>) {
        let (first, last) = (self.cut(range.start), self.cut(range.end));
        self.runs.splice(first..last, runs);
    }

    /// Swaps all from the start of `other` on with `other`.
    pub(super) fn swap_tail(&mut self, other: &mut Self) {
        let first = self.cut(other.start);
        other.runs = self.runs.splice(first.., std::mem::take(&mut other.runs)).collect();
    }

    pub(super) fn join_equal(&mut self)
    where
        T: PartialEq,
    {
        self.runs.dedup_by(|later, earlier| (later.1 == earlier.1).then(|| earlier.0 = later.0).is_some());
    }

    /// Makes a run start at `index`, and gives its number.
    fn cut(&mut self, index: usize) -> usize {
        let run = self.run_of(index);
        if run == self.runs.len() || self.start_of(run) == index {
            return run;
        }
        self.runs.insert(run, (index, self.runs[run].1.clone()));
        run + 1
    }

    fn run_of(&self, index: usize) -> usize {
        // Nearly all the work is at the end.
        match self.runs.len().checked_sub(1) {
            Some(last) if index >= self.start_of(last) => last + usize::from(index >= self.runs[last].0),
            _ => self.runs.partition_point(|(end, _)| *end <= index),
        }
    }

    fn start_of(&self, run: usize) -> usize {
        run.checked_sub(1).map_or(self.start, |before| self.runs[before].0)
    }
}
